package main

import (
	"fmt"
	"strings"

	"graphquota/internal/testbed"
)

const (
	callers = 10_000
	// roomy is a limit that no round reaches.
	roomy = 1_000_000_000
)

// target is a server and the load that it gets.
type target struct {
	name    string
	callers int
	start   func(b *bed, name string) *server
}

var targets = []target{
	{"floor", callers, startFloor},
	{"valkey", callers, onValkey(roomy, admitted)},
	{"ratelimit", callers, startRatelimit},
	{"valkey-10x-callers", 10 * callers, onValkey(roomy, admitted)},
	{"refused", 1, onValkey(1, refused)},
	{"gubernator", callers, startGubernator},
	{"memory", callers, inMemory(0)},
	{"memory-10x-callers", 10 * callers, inMemory(0)},
	{"overrides-100", callers, inMemory(100)},
	{"overrides-1000", callers, inMemory(1000)},
}

func targetNames() (names []string) {
	for _, target := range targets {
		names = append(names, target.name)
	}
	return names
}

// bed is what the targets share.
type bed struct {
	testbed.T
	valkey    *testbed.Valkey
	profiling bool
}

// verdict is how every reply of a round must look, and what the sidecar must have counted for it.
type verdict struct {
	reply, outcome string
}

var (
	admitted = verdict{`"control":"continue"`, "admitted"}
	refused  = verdict{`"break":429`, "refused"}
)

func onValkey(hourlyLimit int, want verdict) func(*bed, string) *server {
	return func(b *bed, name string) *server {
		policy := fmt.Sprintf("store: {url: %q, prefix: %s}\nfor_environment:\n%s", b.valkey.URL(), name, quota(hourlyLimit, 0))
		s := b.startSidecar(policy, want)
		s.store = b.valkey.Process
		return s
	}
}

func inMemory(overrides int) func(*bed, string) *server {
	return func(b *bed, _ string) *server {
		return b.startSidecar("for_instance:\n"+quota(roomy, overrides), admitted)
	}
}

func quota(hourlyLimit, overrides int) string {
	rules := fmt.Sprintf("[{requests: %d, per: 1m}, {requests: %d, per: 1h}, {cost: %[1]d, per: 1m}]", roomy, hourlyLimit)
	var text strings.Builder
	fmt.Fprintf(&text, "  callers:\n    by: [caller]\n    rules: %s\n", rules)
	if overrides > 0 {
		text.WriteString("    overrides:\n")
	}
	for i := range overrides {
		fmt.Fprintf(&text, "      - {when: {caller: client-%06d}, rules: %s}\n", i, rules)
	}
	return text.String()
}

func (b *bed) startSidecar(policy string, want verdict) *server {
	var flags []string
	if b.profiling {
		flags = append(flags, "--pprof")
	}
	sidecar := testbed.StartSidecar(b, "version: 1\n"+policy, flags...)
	return &server{process: sidecar.Process, sidecar: sidecar, url: sidecar.URL, body: stageCall(), want: want}
}

// stageCall is what a router wired by `router-config` sends: 1.5 KB, with a price that depends on
// the variables. Each request has its caller's six digits in place of ######.
func stageCall() string {
	const query = `query Storefront($first: Int = 10, $related: Int!, $customer: ID!, $withOrders: Boolean!) {
  products(first: $first) {
    ...Tile
    description
    related(first: $related) {
      ...Tile
    }
    reviews(last: 3) {
      rating
      text
      author {
        displayName
      }
    }
  }
  customer(id: $customer) {
    displayName
    orders(first: 5) @include(if: $withOrders) {
      id
      placedAt
      status
      delivery {
        carrier
        trackingNumber
        expectedAt
      }
      total {
        amount
        currency
      }
    }
  }
}

fragment Tile on Product {
  id
  name
  inStock
  image(width: 320) {
    url
    altText
  }
  price {
    amount
    currency
  }
}`
	body := `{"operationName":"Storefront","query":` + testbed.Quote(query) +
		`,"variables":{"first":20,"related":4,"customer":"customer-######","withOrders":true},` +
		`"extensions":{"clientLibrary":{"name":"@apollo/client","version":"4.0.0"}}}`
	return `{"version":1,"stage":"RouterRequest","control":"continue","id":"5b1f0c7e-93d4-4a6b-8e21-7c40d9######",` +
		`"body":` + testbed.Quote(body) + `,"context":{"entries":{"apollo::authentication::jwt_claims":` +
		`{"iss":"https://issuer.example/","aud":["https://graph.example/"],"iat":1790000000,"exp":4102444800,` +
		`"azp":"client-######","sub":"user-######","tier":"pro","scope":"read:catalog read:orders write:orders"},` +
		`"client_id":"client-######","plan_tier":"pro"}},"method":"POST","path":"/"}`
}
