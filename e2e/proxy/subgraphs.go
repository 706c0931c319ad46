package proxy

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"graphquota/e2e/live"
	"graphquota/internal/router/inflight"
	"graphquota/internal/router/model"
	"graphquota/internal/testbed"
)

// DeployGateways starts two replicas of a gateway for the test graph, with legacy_pricing behind their sidecars. It
// is given a policy without its version, and what to wrap the subgraphs in.
type DeployGateways func(t *testing.T, policy string, around func(subgraphs http.Handler) http.Handler) *live.Deployment

// RunSubgraphQuotas shows that quotas on one subgraph hold at their limits across the replicas of a gateway.
func RunSubgraphQuotas(t *testing.T, deploy DeployGateways) {
	// Each tier has a quota of its own, so that one deployment serves all the cases.
	const policy = `
store: {url: "redis://127.0.0.1:6379"}
for_environment:
  all: {when: {subgraph: legacy_pricing, tier: all}, rules: [{fetches: 10, per: 1h, algorithm: sliding_window}]}
  each: {when: {subgraph: legacy_pricing, tier: each}, by: [caller], rules: [{fetches: 5, per: 1h, algorithm: sliding_window}]}
  fair: {when: {subgraph: legacy_pricing, tier: fair}, rules: [{fetches: 10, per: 1h}], fair: {by: [caller], reserve: 20%}}
  entities: {when: {subgraph: legacy_pricing, tier: entities}, rules: [{entities: 9, per: 1h, algorithm: sliding_window}]}
`
	g := &gateways{t: t}
	g.Deployment = deploy(t, policy, func(subgraphs http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, fetch *http.Request) {
			if fetch.Header.Get(inflight.Header) != "" {
				t.Errorf("the header %s has reached %s", inflight.Header, fetch.URL.Path)
			}
			if fetch.URL.Path == "/legacy_pricing" {
				g.fetches.Add(1)
			}
			subgraphs.ServeHTTP(w, fetch)
		})
	})
	g.burst("all", "ada", 6, 6)
	g.burst("all", "bob", 20, 4)
	g.burst("each", "ada", 12, 5)
	g.burst("each", "bob", 12, 5)
	g.burst("fair", "heavy", 20, 8)
	g.burst("fair", "light", 1, 1)
	if got := g.ask(0, "all", "bob", "{ products { name } }"); got.Status != http.StatusOK {
		t.Errorf("an operation that avoids the subgraph got %d %s", got.Status, got.Body)
	}

	// A gateway merges these into one fetch, and then names its variables itself.
	const merged = "{ a: products(first: 3) { price } b: shelf(first: 3) { nodes { cost: price } } c: product(id: 0) { related(first: 3) { sum: price } } }"
	first, last := g.ask(0, "entities", "ada", merged), g.ask(1, "entities", "ada", "{ products(first: 7) { price } }")
	if first.Status != http.StatusOK || last.Status != http.StatusTooManyRequests {
		t.Errorf("under a quota of entities, got %d %s and then %d %s", first.Status, first.Body, last.Status, last.Body)
	}
	if lost := g.Sidecars.Metric("unenforced_total"); lost > 0 {
		t.Errorf("a quota went unenforced %v times:\n%s", lost, g.Sidecars[0].Log())
	}
}

type gateways struct {
	*live.Deployment
	t *testing.T
	// fetches counts those that have reached legacy_pricing.
	fetches atomic.Int64
}

// ask sends a query, with a value of the client's own in the header that names a request.
func (g *gateways) ask(replica int, tier, caller, query string) *model.Response {
	request, _ := http.NewRequest(http.MethodPost, g.Routers[replica], strings.NewReader(`{"query":`+testbed.Quote(query)+"}")) // The URL is a router's.
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Authorization", "Bearer "+live.Token(g.t, g.Signer, caller, tier))
	request.Header.Set(inflight.Header, "the-client's-own")
	response, err := live.Exchange(request)
	if err != nil {
		g.t.Error(err)
		return &model.Response{}
	}
	return response
}

// burst sends requests of one fetch each at once, spread over the replicas. The quota is named as the tier.
func (g *gateways) burst(tier, caller string, requests int, wantAdmitted int64) {
	g.t.Helper()
	var all sync.WaitGroup
	var admitted atomic.Int64
	before := g.fetches.Load()
	for i := range requests {
		all.Go(func() {
			got := g.ask(i%len(g.Routers), tier, caller, fmt.Sprintf(`{ rate(currency: "%d") }`, i))
			wait, _ := strconv.Atoi(got.Header.Get("Retry-After")) // Without one, it is zero.
			if body := string(got.Body); got.Status == http.StatusOK && strings.Contains(body, `"rate":1`) {
				admitted.Add(1)
			} else if got.Status != http.StatusTooManyRequests || wait < 1 || !strings.Contains(body, `"quota":"`+tier+`"`) {
				g.t.Errorf("%s: got %d %v %s, want 429 with Retry-After", tier, got.Status, got.Header, body)
			}
		})
	}
	all.Wait()
	if fetched := g.fetches.Load() - before; admitted.Load() != wantAdmitted || fetched != wantAdmitted {
		g.t.Errorf("%s: of %d requests from %s, %d were admitted and %d reached the subgraph, want %d", tier, requests, caller, admitted.Load(), fetched, wantAdmitted)
	}
}
