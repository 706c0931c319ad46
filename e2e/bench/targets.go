package main

import (
	"fmt"
	"os/exec"
	"regexp"
	"strings"

	"graphquota/e2e/corpus"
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
	// ours is true for the sidecar, which runs once for each build.
	ours  bool
	start starter
}

type starter func(b *bed, build build) (*server, error)

const ours, peer = true, false

var targets = []target{
	{"plan", callers, ours, startPlan},
	{"valkey", callers, ours, onValkey(roomy, admitted)},
	{"ratelimit", callers, peer, startRatelimitOverHTTP},
	{"ratelimit-grpc", callers, peer, startRatelimitOverGRPC},
	{"valkey-10x-callers", 10 * callers, ours, onValkey(roomy, admitted)},
	{"grants-0", callers, ours, withGrants(0)},
	{"grants-100k", callers, ours, withGrants(manyGrants)},
	{"records-off", callers, ours, withRecords(0)},
	{"records-200k", callers, ours, withRecords(200_000)},
	{"shared", callers, ours, sharedLimit("")},
	{"fair", callers, ours, sharedLimit("fair: {by: [account], reserve: 20%}")},
	{"linear", callers, ours, startLinear},
	{"refused", 1, ours, onValkey(1, refused)},
	{"floor", callers, peer, startFloor},
	{"memory", callers, ours, inMemory(0)},
	{"gubernator", callers, peer, startGubernator},
	{"memory-10x-callers", 10 * callers, ours, inMemory(0)},
	{"overrides-100", callers, ours, inMemory(100)},
	{"overrides-1000", callers, ours, inMemory(1000)},
	{"quotas-1", callers, ours, amongQuotas(1)},
	{"quotas-2000", callers, ours, amongQuotas(2000)},
	{"proxy", proxyCallers, ours, startProxyToFloor},
	{"proxy-bare", proxyCallers, peer, startBareProxy},
	{"proxy-nginx", proxyCallers, peer, startNginx},
	{"yoga-armor", proxyCallers, peer, yoga("armor")},
	{"yoga", proxyCallers, peer, yoga("none")},
	{"yoga-proxy", proxyCallers, ours, startYogaBehindProxy},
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
	// prefixes counts the sidecars on Valkey. Each has its own keys.
	prefixes int
	// behindProxies is nil until a proxy has been started.
	behindProxies *proxied
}

// verdict is how every reply of a round must look, and what the sidecar must have counted for it.
type verdict struct {
	reply, outcome string
}

var (
	admitted = verdict{`"control":"continue"`, "admitted"}
	refused  = verdict{`"break":429`, "refused"}
)

func onValkey(hourlyLimit int, want verdict) starter {
	return func(b *bed, build build) (*server, error) {
		return b.startOnValkey(build, "for_environment:\n"+quota(hourlyLimit, 0), want)
	}
}

func inMemory(overrides int) starter {
	return func(b *bed, build build) (*server, error) {
		return b.startSidecar(build, "for_instance:\n"+quota(roomy, overrides), admitted)
	}
}

// amongQuotas has the quota of the target memory, for one tier. Its other quotas are for other tiers, callers,
// claims, scopes, operations and fields.
func amongQuotas(count int) starter {
	shapes := []string{"tier: t%d", "caller: c%d", "claims: {sub: s%d}", "scope: s%d", "operation: O%d", "field: Query.f%d"}
	var text strings.Builder
	text.WriteString("graph: {trust_operation_names: true}\nfor_instance:\n" + quota(roomy, 0) + "    when: {tier: pro}\n")
	for i := 1; i < count; i++ {
		fmt.Fprintf(&text, "  q%d: {when: {"+shapes[i%len(shapes)]+"}, by: [caller], rules: [{requests: 100, per: 1m}]}\n", i, i)
	}
	return func(b *bed, build build) (*server, error) { return b.startSidecar(build, text.String(), admitted) }
}

// startPlan has three rules too, with accounts, a month, grants, history and a fair share.
func startPlan(b *bed, build build) (*server, error) {
	return b.startOnValkey(build, fmt.Sprintf(`callers: {id: sub, account: azp}
accounts: {grants: true, history: 400d}
for_environment:
  callers: {by: [caller], rules: [{requests: %d, per: 1m}]}
  allowance: {by: [account], keep_counts: true, calendar: {day: 15}, rules: [{cost: %[1]d, per: 1mo}]}
  everyone: {rules: [{requests: %[1]d, per: 1m}], fair: {by: [account], reserve: 20%%}}
`, roomy), admitted)
}

// operationName finds the name with which a document of the corpus begins.
var operationName = regexp.MustCompile(`^\w+ \w+`)

// startLinear has the policy of the target valkey, with a real schema, and gets each operation of
// the corpus in turn. In every tenth request, load.lua gives the operation a name of its own, which
// makes the document a new one.
func startLinear(b *bed, build build) (*server, error) {
	linear, err := corpus.ReadLinear()
	if err != nil {
		return nil, err
	}
	s, err := b.startOnValkey(build, fmt.Sprintf("graph: {schema: %q}\nfor_environment:\n%s", linear.SchemaFile, quota(roomy, 0)), admitted)
	if err != nil {
		return nil, err
	}
	s.bodies = nil
	for _, document := range linear.Documents {
		named := operationName.ReplaceAllString(document, "${0}@@@@@@@@@@")
		s.bodies = append(s.bodies, routerRequest(`{"query":`+testbed.Quote(named)+`,"variables":{"first":20,"id":"id-######"}}`))
	}
	return s, nil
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

// ownStore returns a policy's `store`, with keys that no other target has.
func (b *bed) ownStore() string {
	b.prefixes++
	return fmt.Sprintf("store: {url: %q, prefix: bench%02d}\n", b.valkey.URL(), b.prefixes)
}

func (b *bed) startOnValkey(build build, policy string, want verdict) (*server, error) {
	s, err := b.startSidecar(build, b.ownStore()+policy, want)
	if err != nil {
		return nil, err
	}
	s.store = b.valkey.Process
	return s, nil
}

func (b *bed) startSidecar(build build, policy string, want verdict, flags ...string) (*server, error) {
	file := testbed.WriteFile(b, "policy.yaml", "version: 1\n"+policy)
	if output, err := exec.Command(build.binary, "check", file).CombinedOutput(); err != nil {
		return nil, fmt.Errorf("the build rejects the policy: %w\n%s", err, output)
	}
	if b.profiling {
		flags = append(flags, "--pprof")
	}
	sidecar := testbed.StartBuild(b, build.binary, file, flags...)
	return &server{process: sidecar.Process, sidecar: sidecar, url: sidecar.URL, bodies: []string{stageCall()}, want: want}, nil
}

// stageCall is what a router wired by `router-config` sends: 1.5 KB, with a price that depends on
// the variables. Each request has its caller's six digits in place of ######.
func stageCall() string { return routerRequest(clientBody()) }

func clientBody() string {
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
	return `{"operationName":"Storefront","query":` + testbed.Quote(query) +
		`,"variables":{"first":20,"related":4,"customer":"customer-######","withOrders":true},` +
		`"extensions":{"clientLibrary":{"name":"@apollo/client","version":"4.0.0"}}}`
}

// routerRequest is the stage call for a client's body.
func routerRequest(body string) string {
	return `{"version":1,"stage":"RouterRequest","control":"continue","id":"5b1f0c7e-93d4-4a6b-8e21-7c40d9######",` +
		`"body":` + testbed.Quote(body) + `,"context":{"entries":{"apollo::authentication::jwt_claims":` +
		`{"iss":"https://issuer.example/","aud":["https://graph.example/"],"iat":1790000000,"exp":4102444800,` +
		`"azp":"client-######","sub":"user-######","tier":"pro","scope":"read:catalog read:orders write:orders"},` +
		`"client_id":"client-######","plan_tier":"pro"}},"method":"POST","path":"/"}`
}
