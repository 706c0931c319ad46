package wiring

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"

	"graphquota/internal/policy"
)

// check is for a whole router.yaml.
func check(p *policy.Policy, file string, data []byte, recording bool) policy.Problems {
	return CheckOptions{Record: recording}.Check(p, file, data)
}

// patched is the generated wiring for a policy, after edits of the form "dotted.path = YAML". Without
// the YAML, an edit removes the key.
func patched(t *testing.T, p *policy.Policy, edits string) []byte {
	t.Helper()
	root := decode(t, Generate(p, Options{})+validation)
	for edit := range strings.SplitSeq(edits, "; ") {
		path, value, set := strings.Cut(edit, " = ")
		keys, parent := strings.Split(path, "."), root
		last := keys[len(keys)-1]
		for _, key := range keys[:len(keys)-1] {
			if parent[key] == nil {
				parent[key] = document{}
			}
			parent = parent[key].(document)
		}
		if delete(parent, last); set {
			parent[last] = decode(t, "value: "+value)["value"]
		}
	}
	data, err := yaml.Dump(root)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// trap is an edit to good wiring, and part of the one problem that it must cause.
type trap struct{ policy, edits, want string }

func expect(t *testing.T, severity policy.Severity, traps []trap) {
	t.Helper()
	for _, c := range traps {
		p := parse(t, c.policy)
		got := check(p, "r.yaml", patched(t, p, c.edits), false)
		if len(got) != 1 || got[0].Severity != severity || !strings.Contains(got[0].String(), c.want) || got[0].Remedy == "" {
			t.Errorf("%s\n got: %v\nwant: one %s with %q", c.edits, got, severity, c.want)
		}
	}
}

const (
	subgraphBatching = "batching = {enabled: true, maximum_size: 5, subgraph: {subgraphs: {orders: {enabled: true}}}}"
	deduplication    = "traffic_shaping.all.deduplicate_query = true"
	onlyOrders       = "coprocessor.subgraph.all.request.condition = {eq: [{subgraph_name: true}, orders]}"
	skipRequests     = "coprocessor.subgraph.all.request.condition = {eq: [{request_context: 'graphquota::skip_fetch_requests', default: false}, false]}"
	slowStore        = "store: {url: 'redis://h', timeout: 500ms}\n"
)

var callersFetches = quota("by: [caller], rules: [{fetches: 10, per: 1s}]")

func TestWiringThatBreaks(t *testing.T) {
	expect(t, policy.Error, []trap{
		{requests, "coprocessor", "there is no coprocessor block"},
		{requests, "coprocessor; router.configuration.coprocessor = {}", "a chart's values"},
		{requests, "coprocessor; edge.router.router.configuration.cors = {}", `nested at edge.router.router.configuration; check that part alone: yq '."edge"."router"."router"."configuration"' FILE`},
		{requests, "coprocessor; kind = Supergraph; spec.routerConfig.cors = {}", `of the kind "Supergraph", not a router.yaml: the router's configuration is nested at spec.routerConfig`},
		{requests, "coprocessor; gateway.settings.coprocessor = {}", "nested at gateway.settings"},
		{requests, "coprocessor.url = unix:///gq.sock; coprocessor.client.http2 = http2only", "fails every request"},
		{requests, "coprocessor.url", "coprocessor has no url"},
		{requests, "coprocessor.url = localhost:8081", "use http://HOST:PORT"},
		{requests, "coprocessor.url = unix://run/gq.sock", "unix:///absolute/path"},
		{requests, "coprocessor.url = http://localhost:8081/graphquota", "remove the path"},
		{requests, "coprocessor.url = unix:///gq.sock?path=/x", "remove the path"},
		{requests, "coprocessor.url = ${env.URL:-unix:///gq.sock}; coprocessor.client.experimental_http2 = http2only", "fails every request"},
		{requests + slowStore, "coprocessor.timeout = 500 millis", "set the router's coprocessor.timeout to 2s"},

		{requests, "coprocessor.router.request = {}", "coprocessor.router.request is not set"},
		{requests, "coprocessor.supergraph", "coprocessor.supergraph.request is not set"},
		{reserved, "coprocessor.execution", "needed to reserve fetches"},
		{fetches, "coprocessor.supergraph.response", "needed to turn a refused fetch into 429"},
		{fetchLeases, "coprocessor.subgraph.all.response", "needed to release concurrent_fetches"},
		{leases, "coprocessor.router.request.headers", "415 or 406"},
		{requests, "coprocessor.router.request.path = false", "sent by GET"},
		{fetches, "coprocessor.supergraph.response.body = {errors: true}", "empties a deferred chunk"},
		{fetches, "coprocessor.subgraph.orders = {request: {body: true}}", `knows no "orders" in coprocessor.subgraph`},
		{requests, "coprocessor.router.request.header = true", `did you mean "headers"?`},
		{reserved, "coprocessor.execution.request.condition = {exists: {request_context: a}}", `knows no "condition"`},

		{requests, "coprocessor.router.request.context = everything", `does not take "everything"`},
		{requests, "coprocessor.router.request.context = false", "context is not sent"},
		{requests, "coprocessor.router.request.context.selective = ['apollo_authentication::JWT::claims', client_id, plan_tier]", `lacks "apollo::authentication::jwt_claims"`},
		{requests, skipRequests, "never counts the fetches of a subscription that is already open"},
		{requests, strings.Replace(skipRequests, "subgraph.", "connector.", 1), "never counts the fetches of a subscription"},
		{fetches, skipRequests, "never counts the fetches of a subscription that is already open"},
		{quota("when: {subgraph: orders}, rules: [{fetches: 1, per: 1s}]") + "  c: {rules: [{cost: 9, per: 1s}]}\n", onlyOrders, "hides the other subgraphs' fetches"},
		{quota("fair: {by: [caller], reserve: 20%}, rules: [{fetches: 10, per: 1s}]"), deduplication, "charges only the first"},
		{readsContext, deduplication, "charges only the first"},
		{callersFetches, deduplication, "charges only the first"},
		{refunded, "coprocessor.router.response", "is needed to refund"},
		{leases, "coprocessor.router.response.context.selective = ['graphquota::*']", "there are no wildcards"},
		{fetches, "coprocessor.supergraph.response.context = {selective: ['graphquota::request']}", "cannot list the key that each fetch leaves"},

		{requests, "coprocessor.router.request.condition = {exists: {request_header: authorization}}", "lets calls skip the stage"},
		{fetches, onlyOrders, "lets calls skip the stage"},
		{fetches, strings.Replace(skipRequests, ", default: false", "", 1), "lets calls skip the stage"},
		{fetches, strings.Replace(skipRequests, "default: false", "default: 'false'", 1), "lets calls skip the stage"},
		{fetches, strings.Replace(skipRequests, "fetch_requests", "fetch_responses", 1), "lets calls skip the stage"},
		{fetches, strings.Replace(skipRequests, "request_context", "response_context", 1), "lets calls skip the stage"},
		{fetchLeases, strings.Replace(skipRequests, "subgraph.all.request", "connector.all.response", 1), "lets calls skip the stage"},
		{requests, "coprocessor.supergraph.request.condition = {exists: {response_context: 'graphquota::unpriced'}}", "may skip calls"},
		{fetches, "coprocessor.supergraph.response.condition = {exists: {response_context: 'graphquota::settle'}}", "write condition: {eq: [{on_graphql_error: true}, true]}"},
		{leases, "coprocessor.router.response.condition = {all: [{exists: {response_context: 'graphquota::held'}}, {exists: {response_header: a}}]}", "may skip calls"},

		{fetches, subgraphBatching, "hangs its whole batch"},
		{requests, "traffic_shaping.subgraphs.orders.experimental_retry = {min_per_sec: 1}", "will not start"},
		{quota("when: {tier: free}, rules: [{requests: 1, per: 1s}]"), "authentication", "the quota q never applies"},
		{quota("when: {scope: admin}, rules: [{requests: 1, per: 1s}]"), "authentication", "the quota q never applies"},
		{quota("when: {account: acme}, rules: [{requests: 1, per: 1s}]") + "callers: {account: org}", "authentication", "the quota q never applies"},
		{followsSchema, "rhai", "the router's schema never reaches the sidecar"},
		{quotes, "rhai", "no extensions.cost or extensions.quote"},
		{quota("by: [{context: client_id}], rules: [{requests: 1, per: 1s}]"), "rhai", "nothing sets the context key"},
		{ownCallers, "rhai", "nothing sets the context key"},
	})
}

func TestWiringThatIsDoubtful(t *testing.T) {
	expect(t, policy.Warning, []trap{
		{fetches, "coprocessor.connector", "add it if the graph has connectors"},
		{requests, "coprocessor.router.request.context = true", "as in 1.x"},
		{requests, "coprocessor.router.request.context = deprecated", "as in 1.x"},
		{requests, "coprocessor.router.request.context.selective = ['apollo::authentication::jwt_claims']", `lacks "client_id", "plan_tier"`},
		{requests, "coprocessor.supergraph.request.url = http://127.0.0.1:9000", "goes to another url"},
		{requests, "coprocessor.client", "keeps idle connections for ever"},
		{requests, "coprocessor.client.pool_idle_timeout = null", "keeps idle connections for ever"},
		{requests, "coprocessor.timeout = 750ms", "which may take 750ms when it is busy"},
		{requests + slowStore, "coprocessor.timeout", "the router waits 1s"},

		{requests, "authentication", "every caller is anonymous"},
		{requests, "authentication.router.jwt.jwks = [{url: u, issuers: [i]}]", "lacks issuers or audiences"},
		{requests, "authentication.router.jwt.jwks = [{url: u, issuers: [i, j], audiences: [a]}]", "add {claim: iss}"},
		{requests, "rhai", "admitted requests get no quota headers"},
		{requests, "cors.expose_headers = [Retry-After]", "cannot read ratelimit, ratelimit-policy"},
		{requests, "cors.policies = [{origins: [a]}, {origins: [b], expose_headers: [x]}]", "add each to cors.policies[1].expose_headers"},

		{failsClosed, "health_check", "after 100 of those in one interval the router reports itself unready"},
		{failsClosed, "health_check.readiness.allowed = 5000", "set health_check.readiness.allowed: 1000000000"},
		{fetches, "circuit_breaker.all = {}", "circuit_breaker.all counts the fetches that the quota q refuses"},
		{entities, "circuit_breaker = {all: {enabled: false}, subgraphs: {orders: {enabled: true}}}", "circuit_breaker.subgraphs.orders counts"},
		{reserved, "circuit_breaker = {all: {}, connector: {sources: {a.b: {}}}}", "circuit_breaker.connector.sources.a.b counts"},

		{requests + "responses: {headers: none, cost: header}", "rhai", "no query-cost header"},
		{showsCost, "cors.expose_headers = [retry-after]", "cannot read query-cost"},
		{quota("when: {not: {tier: free}}, rules: [{requests: 1, per: 1s}]"), "authentication", "every caller is anonymous"},
		{fetches, "response_cache.enabled = true", "the response cache answers"},
		{requests, "batching.enabled = true", "nothing bounds the size of a batch"},
		{requests, "traffic_shaping.router.global_rate_limit = {capacity: 599, interval: 1min}", "below the 10 requests per 1s of the quota q"},
		{fetches, "traffic_shaping.all.global_rate_limit = {capacity: '${env.N:-9}', interval: 1s}", "below the 10 fetches per 1s"},
		{leases, "traffic_shaping.router.timeout = 1m 30s", "may run for 90s, but the quota q stops counting it after 1m"},
		{requests, "limits.router.http_max_request_bytes = 20000000", "at most 16 MiB"},
	})
}

func TestWiringThatIsFine(t *testing.T) {
	for _, c := range []struct{ policy, edits string }{
		{requests, "coprocessor.url = ${env.URL}; coprocessor.timeout = ${env.TIMEOUT}; coprocessor.router.request.body = ${env.BODY}"},
		{requests, "coprocessor.client = {experimental_http2: http2only}"},
		{fetches, skipRequests + "; coprocessor.execution.request.context = all"},
		{requests, "coprocessor.supergraph.request.condition; coprocessor.router.request.sdl = true; cors"},
		{requests, "coprocessor.execution.response = {url: 'http://127.0.0.1:9000/other', body: {errors: true}}"},
		{requests, "cors.expose_headers = ['*']; traffic_shaping.router.global_rate_limit = {capacity: 10, interval: 1s}"},
		{requests + "callers: {jwt: {jwks: k, issuer: i, audience: a}}", "authentication"},
		{requests + "caps: {batch: 5}", "batching.enabled = true"},
		{fetches, "authentication; " + deduplication},
		{fetches, "coprocessor.supergraph.response.condition = {any: [{exists: {response_context: mine}}, {any: [{eq: [true, {on_graphql_error: true}]}]}]}"},
		{fetches + "mode: shadow", subgraphBatching + "; circuit_breaker.all = {}"},
		{requests, "circuit_breaker = {all: {}, connector: {all: {}}}; coprocessor.client.http2 = http2only"},
		{failsClosed, "health_check = {enabled: false}"},
		{failsClosed, "health_check.readiness.allowed = ${env.ALLOWED}"},
		{failsClosed + "mode: shadow", "health_check"},
		{readsContext, "authentication"},
		{refunded, "coprocessor.router.response.body"},
		{requests, "coprocessor.router.request.headers"},
		{quota("when: {subgraph: orders}, rules: [{fetches: 1, per: 1s}]"), onlyOrders},
		{callersFetches + "graph: {reserve_from_plan: true}", subgraphBatching + "; " + deduplication},
	} {
		p := parse(t, c.policy)
		if got := check(p, "r.yaml", patched(t, p, c.edits), false); len(got) > 0 {
			t.Errorf("%s\n%v", c.edits, got)
		}
	}
}

func TestAFragmentNeedNotValidateTokens(t *testing.T) {
	p := parse(t, quota("when: {authenticated: true}, rules: [{requests: 1, per: 1s}]"))
	fragment := []byte(Generate(p, Options{}))
	if got := (CheckOptions{WiringOnly: true}).Check(p, "r.yaml", fragment); len(got) > 0 {
		t.Errorf("as a fragment: %v", got)
	}
	if got := check(p, "r.yaml", fragment, false); got.Count(policy.Error) != 1 {
		t.Errorf("as a whole file: got %v, want one error", got)
	}
}

func TestAScriptOfTheOperatorsOwn(t *testing.T) {
	const hook = "fn router_service(s) { s.map_response(|r| { gq::publish(r); }); }\n"
	for script, want := range map[string]string{
		"// " + hook: "does not call graphquota::publish",
		strings.Replace(hook, "router_", "supergraph_", 1):     "does not call graphquota::publish from router_service",
		hook + `let k = "apollo_authentication::JWT::claims";`: "under their 1.x key",
	} {
		dir := t.TempDir()
		if err := os.WriteFile(filepath.Join(dir, "main.rhai"), []byte(script), 0o600); err != nil {
			t.Fatal(err)
		}
		expect(t, policy.Warning, []trap{{requests, "rhai.scripts = " + dir, want}})
	}
}

func TestAScriptThatLacksTheNewerHooks(t *testing.T) {
	dir := t.TempDir()
	script := "fn router_service(s) { s.map_request(|r| { gq::attribute(r); }); s.map_response(|r| { gq::publish(r); }); }"
	if err := os.WriteFile(filepath.Join(dir, "main.rhai"), []byte(script), 0o600); err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string][]string{requests: nil, quotes: {"extend"}, followsSchema: {"name_schema", "send_schema"}} {
		p := parse(t, text)
		got := check(p, "r.yaml", patched(t, p, "rhai.scripts = "+dir), false)
		if !slices.EqualFunc(got, want, func(problem policy.Problem, function string) bool {
			return strings.Contains(problem.Message, "does not call graphquota::"+function)
		}) {
			t.Errorf("%s got %v, want a warning for each of %v", text, got, want)
		}
	}
}

func TestOddFilesAreReportedNotFatal(t *testing.T) {
	p := parse(t, fetchLeases)
	for _, text := range []string{"", "[a]", "coprocessor: [", "coprocessor: {router: [], subgraph: {all: 3}, client: x}\ncors: 1\nrhai: []\nauthentication: {router: {jwt: x}}"} {
		if got := check(p, "r.yaml", []byte(text), false); got.Count(policy.Error) == 0 || got[0].Line == 0 {
			t.Errorf("%q: got %v", text, got)
		}
	}
}

func TestCheckWarnsOfARouterThatTakesAnAPIKeyForAToken(t *testing.T) {
	const jwt = "authentication.router.jwt."
	for _, c := range []struct {
		header, edit string
		warns        bool
	}{
		{"Authorization", "on_error = Error", true},
		{"Authorization", "on_error = Continue", false},
		{"x-api-key", "on_error = Error", false},
		{"x-api-key", "header_name = X-Api-Key", true},
	} {
		p := parse(t, requests+"store: {url: memory}\naccounts: {records: true}\ncallers: {api_keys: {header: "+c.header+"}}\n")
		got := check(p, "r.yaml", patched(t, p, jwt+c.edit), false)
		if strings.Contains(got.Error(), "refuses an API key") != c.warns || got.Count(policy.Error) > 0 {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}
