// Package work checks that a price is an upper bound on the work. It sends generated operations through a
// real router and a sidecar, to subgraphs that count the objects that they build.
package work

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/vektah/gqlparser/v2"
	"github.com/vektah/gqlparser/v2/ast"

	"graphquota/internal/testbed"
)

// OperationHeader tells operations apart. The router must pass it on to the subgraphs.
const OperationHeader = "x-test-request"

//go:embed supergraph.graphql
var supergraph string

// allowance is what each operation's own caller may spend.
const allowance = 1_000_000

const policyFormat = `
version: 1
graph: {schema: %q}
callers: {trusted_proxies: 1}
caps: {cost: 3000}
responses: {cost: header}
cost:
  refund: true
  list_size: %d
  lists: {Query.top: {size: 2}, Query.byIDs: {arguments: [ids]}, Mutation.moderate: {arguments: [ids]}}
for_instance:
  callers: {by: [ip], rules: [{cost: %d, per: 1d, algorithm: sliding_window}]}
`

// Request is a POST of JSON to the router.
type Request struct {
	Headers map[string]string `json:"headers"`
	Body    string            `json:"body"`
}

// Response is what the router answered. Cost and Quota are the headers query-cost and ratelimit.
type Response struct {
	Status int    `json:"status"`
	Cost   string `json:"cost"`
	Quota  string `json:"quota"`
	Body   string `json:"body"`
}

// Graph is a sidecar and the subgraphs, for a router to stand between.
type Graph struct {
	Sidecar *testbed.Sidecar
	// Supergraph is the path of the schema that leads to the subgraphs.
	Supergraph string

	t         testbed.T
	subgraphs *subgraphs
}

// Start runs a sidecar and the subgraphs until t ends.
func Start(t testbed.T) *Graph {
	schema, err := gqlparser.LoadSchema(&ast.Source{Input: supergraph + entitySchema})
	testbed.Must(t, err)
	g := &Graph{t: t, subgraphs: &subgraphs{schema: schema, done: map[string]done{}}}
	server := httptest.NewServer(g.subgraphs)
	t.Cleanup(server.Close)
	g.Supergraph = testbed.WriteFile(t, "supergraph.graphql", strings.ReplaceAll(supergraph, "http://127.0.0.1:4100", server.URL))
	g.Sidecar = testbed.StartSidecar(t, fmt.Sprintf(policyFormat, g.Supergraph, usualSize, allowance))
	return g
}

// Deferring says whether a router is sent operations with @defer.
type Deferring bool

// The choices.
const (
	WithDefer    Deferring = true
	WithoutDefer Deferring = false
)

// Check sends $OPERATIONS operations (300 by default) of the series $SEED (1 by default), and fails if one
// did more than it was charged for. It returns a summary.
func (g *Graph) Check(send func(Request) Response, deferring Deferring) string {
	count, err := strconv.Atoi(cmp.Or(os.Getenv("OPERATIONS"), "300"))
	testbed.Must(g.t, err)
	seed, err := strconv.ParseUint(cmp.Or(os.Getenv("SEED"), "1"), 10, 64)
	testbed.Must(g.t, err)

	var ran, refunded, overPrice int
	var faults []string
	for number := range count {
		operation := generate(g.subgraphs.schema, seed, number, deferring == WithDefer)
		if number < len(sharedKeys) && (deferring == WithDefer || !strings.Contains(sharedKeys[number], "@defer")) {
			operation = request{Query: sharedKeys[number]}
		}
		o := g.try(send, number, operation)
		if o.work > 0 {
			ran++
		}
		if o.work > 0 && o.charged < o.price {
			refunded++
		}
		if o.work > o.price {
			overPrice++
		}
		if o.work > min(o.price, o.charged) {
			faults = append(faults, fmt.Sprintf("operation %d: price %d, %d after refunds, work %d\n  %s\n  %s\n  response %.400s",
				number, o.price, o.charged, o.work, o.body, strings.Join(o.fetches, "\n  "), o.response))
		}
	}
	summary := fmt.Sprintf("of %d operations, %d were admitted and did work, and %d of those got a refund; %d did more than their price, and %d more than was left after refunds",
		count, ran, refunded, overPrice, len(faults))
	if len(faults) > 0 {
		slices.SortFunc(faults, func(a, b string) int { return len(a) - len(b) })
		g.t.Fatalf("%s. The shortest:\n%s", summary, strings.Join(faults[:min(len(faults), 10)], "\n"))
	}
	if ran < count*2/3 || refunded < count/10 {
		g.t.Fatalf("%s, which is too few to show anything", summary)
	}
	return summary
}

// outcome is what one operation was charged, and what it did.
type outcome struct {
	done
	body, response string
	price, charged int
}

var remaining = regexp.MustCompile(`;r=(\d+)`)

// try sends an operation from an address of its own, and then reads what that address has spent.
func (g *Graph) try(send func(Request) Response, number int, operation request) outcome {
	body, err := json.Marshal(operation)
	testbed.Must(g.t, err)
	id := strconv.Itoa(number)
	headers := map[string]string{
		"accept": "application/json", OperationHeader: id,
		"x-forwarded-for": fmt.Sprintf("10.%d.%d.%d", byte(number>>16), byte(number>>8), byte(number)),
	}
	if strings.Contains(operation.Query, "@defer") {
		headers["accept"] = "multipart/mixed;deferSpec=20220824, application/json"
	}
	response := send(Request{headers, string(body)})
	o := outcome{body: string(body), response: response.Body}

	probe := send(Request{headers, `{"query":"{ __typename }"}`})
	left := remaining.FindStringSubmatch(probe.Quota)
	if probe.Status != http.StatusOK || left == nil {
		g.t.Fatalf("the request after %s got %+v", body, probe)
	}
	balance, _ := strconv.Atoi(left[1]) // The pattern matches only digits.
	const probeCost = 1
	o.charged, o.done = allowance-probeCost-balance, g.subgraphs.doneFor(id)
	if o.price, err = strconv.Atoi(response.Cost); err != nil {
		// A request that was refused or that failed has no such header.
		o.price = o.charged
	}
	return o
}
