package wiring

import (
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.yaml.in/yaml/v4"

	"graphquota/internal/policy"
)

func parse(t testing.TB, text string) *policy.Policy {
	t.Helper()
	p, err := policy.Parse("p.yaml", []byte(text), policy.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// quota is a policy with one quota.
func quota(keys string) string { return "version: 1\nfor_instance:\n  q: {" + keys + "}\n" }

var (
	requests        = quota("by: [caller], rules: [{requests: 10, per: 1s}]")
	fetches         = quota("by: [subgraph], rules: [{fetches: 10, per: 1s}]")
	reserved        = fetches + "graph: {reserve_from_plan: true}\n"
	entities        = quota("rules: [{entities: 10, per: 1s}]")
	refunded        = quota("rules: [{cost: 10, per: 1s}]") + "cost: {refund: true}\n"
	leases          = quota("rules: [{concurrent: 10}]")
	fetchLeases     = quota("rules: [{concurrent_fetches: 10}]")
	ownCallers      = requests + "callers: {id: [{context: 'my: \"key\"'}], tier: [{context: plan_tier}], trusted_proxies: 1}\nresponses: {headers: x-ratelimit}\n"
	failsClosed     = "version: 1\nstore: {url: 'redis://h'}\nfor_environment: {q: {on_failure: closed, rules: [{requests: 1, per: 1s}]}}\n"
	leasesAndRefund = quota("rules: [{cost: 10, per: 1s}, {concurrent: 10}]") + "cost: {refund: true}\n"
	followsSchema   = requests + "graph: {schema_from_router: true}\n"
	quotes          = requests + "responses: {quotes: true}\n"
	showsCost       = requests + "responses: {headers: none, cost: extensions}\n"
	readsContext    = quota("when: {not: {context: {a: x}}}, by: [account, {context: b}], rules: [{fetches: {context: c, default: 1}, per: 1s}]") +
		"callers: {account: [org, {context: d}]}\ncaps: {depth: 5, overrides: [{when: {context: {e: x}}, depth: 6}]}\n"
	policies = []string{
		followsSchema, quotes, showsCost, readsContext + "graph: {reserve_from_plan: true}\n", failsClosed,
		leasesAndRefund, requests, fetches, reserved, entities, refunded, leases, fetchLeases, ownCallers,
	}
)

// validation is the part of router.yaml that is not generated.
const validation = "authentication: {router: {jwt: {jwks: [{url: 'file:///k', issuers: [i], audiences: [a]}]}}}\n"

// document is YAML as the library reads it.
type document = map[string]any

func decode(t testing.TB, text string) (d document) {
	t.Helper()
	if err := yaml.Load([]byte(text), &d); err != nil {
		t.Fatalf("%v in:\n%s", err, text)
	}
	return d
}

// stagesOf lists the stages that a fragment switches on.
func stagesOf(t *testing.T, fragment string) string {
	t.Helper()
	root, _ := policy.ReadYAML("", []byte(fragment))
	var found []string
	for _, s := range everything.stages() {
		if (setting{Node: root}).Get("coprocessor." + s.path).Present() {
			found = append(found, strings.Replace(s.path, ".all", "", 1))
		}
	}
	return strings.Join(found, " ")
}

func TestOnlyTheNeededStagesAreWired(t *testing.T) {
	const always = "router.request supergraph.request"
	for text, want := range map[string]string{
		requests:                     always,
		fetches + "mode: disabled\n": always,
		fetches + "mode: shadow\n":   always + " supergraph.response subgraph.request connector.request",
		entities:                     always + " supergraph.response subgraph.request connector.request",
		reserved:                     always + " supergraph.response execution.request connector.request",
		refunded:                     "router.request router.response supergraph.request supergraph.response",
		leases:                       "router.request router.response supergraph.request supergraph.response",
		fetchLeases:                  always + " supergraph.response subgraph.request subgraph.response connector.request connector.response",
	} {
		if got := stagesOf(t, Generate(parse(t, text), Options{})); got != want {
			t.Errorf("%s got: %s\nwant: %s", text, got, want)
		}
	}
	if got := stagesOf(t, Generate(parse(t, requests), Options{Record: true})); got != always+" subgraph.request connector.request" {
		t.Errorf("recording: got %s", got)
	}
}

func TestWhatIsGeneratedPassesTheCheck(t *testing.T) {
	for _, text := range policies {
		p := parse(t, text)
		for _, o := range []Options{{}, {Record: true, URL: "unix:///run/gq.sock"}} {
			for _, fragment := range []string{Generate(p, o), Generate(policy.Default(), Options{All: true})} {
				if got := check(p, "r.yaml", []byte(fragment+validation), o.Record); len(got) > 0 {
					t.Errorf("%s%s\n%v", text, fragment, got)
				}
			}
		}
	}
}

// The fragment is the smallest, and the check complete, only if the check misses each line of it.
func TestEveryGeneratedLineIsNeeded(t *testing.T) {
	for _, text := range policies {
		p := parse(t, text)
		if p.Cost.Refund {
			continue // It is sent the body of a 400, which the check does not ask for.
		}
		p.Graph.TrustOperationNames = true
		lines := strings.SplitAfter(Generate(p, Options{})+validation, "\n")
		for i, line := range lines {
			if needs := p.Needs(); line == "      headers: true\n" && lines[i-2] == "  router:\n" && !needs.Headers && !needs.Leases {
				continue // Only the media type of a refusal depends on it.
			}
			if strings.HasSuffix(line, ": true\n") || strings.HasSuffix(line, "context: all\n") || strings.Contains(line, "  - ") {
				without := strings.Join(lines[:i], "") + strings.Join(lines[i+1:], "")
				if len(check(p, "r.yaml", []byte(without), false)) == 0 {
					t.Errorf("%sline %d is not missed: %s", text, i+1, line)
				}
			}
		}
	}
}

func TestEveryContextKeyThatThePolicyReadsIsSent(t *testing.T) {
	stages, err := Read([]byte(Generate(parse(t, readsContext), Options{})))
	if err != nil {
		t.Fatal(err)
	}
	for _, path := range []string{"router.request", "supergraph.request", "subgraph.all.request"} {
		for _, key := range []string{"a", "b", "c", "d", "e"} {
			if !stages[path].SendsKey(key) {
				t.Errorf("%s does not send %s", path, key)
			}
		}
	}
}

func TestWhenRouterResponseIsCalled(t *testing.T) {
	type call struct{ onSuccess, onHeldSuccess, onFailure, withBody bool }
	for _, c := range []struct {
		policy string
		all    bool
		want   call
	}{
		{leases, false, call{onHeldSuccess: true}},
		{refunded, false, call{onFailure: true, withBody: true}},
		{leasesAndRefund, false, call{onHeldSuccess: true, onFailure: true, withBody: true}},
		{leases, true, call{onHeldSuccess: true, onFailure: true}},
	} {
		stages, err := Read([]byte(Generate(parse(t, c.policy), Options{All: c.all})))
		if err != nil {
			t.Fatal(err)
		}
		s := stages["router.response"]
		called := func(status int, held bool) bool {
			context := map[bool]map[string]string{true: {"graphquota::held": "true"}}[held]
			return s.Called(Facts{Status: status, Value: func(key string) string { return context[key] }})
		}
		if got := (call{called(399, false), called(200, true), called(400, false), s.Sends("body")}); got != c.want {
			t.Errorf("%s--all=%t: got %+v, want %+v", c.policy, c.all, got, c.want)
		}
	}
}

func TestTheWiringForAnyPolicySkipsOnlyWhatItIsTold(t *testing.T) {
	stages, err := Read([]byte(Generate(policy.Default(), Options{All: true})))
	if err != nil {
		t.Fatal(err)
	}
	for path, skipKey := range map[string]string{
		"subgraph.all.request":  "graphquota::skip_fetch_requests",
		"connector.all.request": "graphquota::skip_fetch_requests",
		"subgraph.all.response": "graphquota::skip_fetch_responses",
	} {
		for value, want := range map[string]bool{"": true, "false": true, "true": false} {
			context := map[string]string{skipKey: value}
			if got := stages[path].Called(Facts{Value: func(key string) string { return context[key] }}); got != want {
				t.Errorf("%s is called with %s at %q: %t", path, skipKey, value, got)
			}
		}
	}
}

func TestReadRefusesWhatItCannotFollow(t *testing.T) {
	for text, want := range map[string]string{
		"cors: {}":       "no coprocessor block",
		"coprocessor: [": "router.yaml:",
		"coprocessor: {router: {request: {condition: {exists: {request_header: a}}}}}": "coprocessor.router.request.condition has a form",
	} {
		if _, err := Read([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestRhaiIsWiredOnlyWhereItHasWork(t *testing.T) {
	const silent = "responses: {headers: none}\n"
	for text, want := range map[string]bool{
		followsSchema + silent: true, showsCost: true,
		requests: true, requests + silent: false, requests + silent + "callers: {id: {context: client_id}}": true,
	} {
		if _, got := decode(t, Generate(parse(t, text), Options{}))["rhai"]; got != want {
			t.Errorf("%s: rhai = %v", text, got)
		}
	}
}

func TestTheTimeoutOutlastsTheStore(t *testing.T) {
	for store, want := range map[string]string{"url: memory, timeout: 9s": "1s", "url: 'redis://h'": "1s", "url: 'redis://h', timeout: 2s": "5s"} {
		if got := Generate(parse(t, requests+"store: {"+store+"}"), Options{}); !strings.Contains(got, "  timeout: "+want+"\n") {
			t.Errorf("%s: want a timeout of %s in:\n%s", store, want, got)
		}
	}
}

func TestTheShippedFilesAgree(t *testing.T) {
	t.Chdir("../../../..")
	example, err := os.ReadFile("config/policy.yaml")
	if err != nil {
		t.Fatal(err)
	}
	router, err := os.ReadFile("config/router.yaml")
	if err != nil {
		t.Fatal(err)
	}
	for _, text := range append([]string{string(example)}, policies...) {
		if got := check(parse(t, text), "config/router.yaml", router, true); len(got) > 0 {
			t.Errorf("%s%v", text, got)
		}
	}
	all := Generate(policy.Default(), Options{All: true, URL: "${env.GRAPHQUOTA_URL:-" + DefaultURL + "}"})
	if diff := cmp.Diff(decode(t, all)["coprocessor"], decode(t, string(router))["coprocessor"]); diff != "" {
		t.Errorf("(-router-config --all +config/router.yaml)\n%s", diff)
	}
}

func TestOnlyReportsInExtensionsAskForANewerRouter(t *testing.T) {
	const setting = "body: {extensions: true}"
	for from, want := range map[string]bool{"{header: x-tokens}": false, "{extension: tokens}": true} {
		p := parse(t, "version: 1\nunits: {tokens: {from: "+from+", hold: {Query.a: 1}}}\nfor_instance: {q: {rules: [{tokens: 9, per: 1s}]}}\n")
		for _, all := range []bool{false, true} {
			if wiring := Generate(p, Options{All: all}); strings.Contains(wiring, setting) != want {
				t.Errorf("for %s, got:\n%s", from, wiring)
			}
		}
		problems := check(p, "router.yaml", []byte(Generate(policy.Default(), Options{All: true})), false)
		if strings.Contains(problems.Error(), "write "+setting) != want {
			t.Errorf("for %s, check says %v", from, problems)
		}
	}
}
