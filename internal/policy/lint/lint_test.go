package lint

import (
	"fmt"
	"strings"
	"testing"

	"graphquota/internal/policy"
	"graphquota/internal/policy/config"
)

const (
	graph      = "graph: {schema: supergraph.graphql, persisted_queries: manifest.json}\n"
	safelisted = "graph: {schema: supergraph.graphql, persisted_queries: manifest.json, safelist: true}\n"
	trusting   = "graph: {trust_operation_names: true}\n"
	ten        = "rules: [{requests: 10, per: 1m}]"
	hundred    = "rules: [{requests: 100, per: 1m}]"
)

// load reads a policy as if it stood beside the test graph.
func load(t testing.TB, text string) *config.Config {
	t.Helper()
	c, err := config.Parse("../../../e2e/graph/p.yaml", []byte(text), policy.Options{})
	if err != nil {
		t.Fatalf("%v\nin:\n%s", err, text)
	}
	return c
}

// quota is a policy whose one quota is on line 3, with each override on a line of its own below it.
func quota(keys string, overrides ...string) string {
	return "version: 1\nfor_instance:\n  q: {" + keys + ", overrides: [" + lines(overrides) + "]}\n"
}

func lines(overrides []string) string {
	var text strings.Builder
	for _, override := range overrides {
		text.WriteString("\n    {" + override + "},")
	}
	return text.String()
}

// matching is a quota with overrides that have these conditions, and change no limit.
func matching(whens ...string) string {
	overrides := make([]string, len(whens))
	for i, when := range whens {
		overrides[i] = "when: {" + when + "}, " + ten
	}
	return quota(ten, overrides...)
}

// expect requires one warning for each want, which is "LINE: part of the text".
func expect(t *testing.T, text string, want ...string) {
	t.Helper()
	got := Warnings(load(t, text))
	ok := len(got) == len(want)
	for i := 0; ok && i < len(got); i++ {
		line, part, _ := strings.Cut(want[i], ": ")
		ok = fmt.Sprint(got[i].Line) == line && strings.Contains(got[i].String(), part) && got[i].Remedy != ""
	}
	if !ok {
		t.Errorf("%s got: %v\nwant: %q", text, got, want)
	}
}

func TestTheBuiltInPolicyIsClean(t *testing.T) {
	if got := Warnings(&config.Config{Policy: policy.Default()}); len(got) > 0 {
		t.Error(got)
	}
}

func TestOverridesThatEarlierOnesHide(t *testing.T) {
	const hidden = "5: can never match: the one on line 4 takes all"
	expect(t, matching("tier: pro", "tier: pro"), hidden)
	expect(t, matching("tier: [pro, free]", "tier: pro, caller: a"), hidden)
	expect(t, matching("authenticated: true", "caller: a"), hidden)
	expect(t, matching("authenticated: true", "tier: pro"), hidden)
	expect(t, matching("tier: anonymous", "authenticated: false"), hidden)
	expect(t, matching("claims: {org: [a, b]}", "claims: {org: a, role: c}"), hidden)
	expect(t, matching("cost_above: 10", "cost_above: 20")+graph, hidden)
	expect(t, matching("persisted: true", "operation: Names")+safelisted, hidden)
	expect(t, matching("tier: a", "tier: b", "tier: [a, b]"), "6: those from line 4 to line 5")
	expect(t, quota("when: {kind: query}, "+ten, "when: {kind: query}, "+ten, "when: {tier: a}, "+ten), hidden)

	expect(t, matching("tier: pro, caller: a", "tier: pro", "tier: [pro, free]", "caller: a", "authenticated: true"))
	expect(t, matching("authenticated: true", "tier: [pro, anonymous]", "claims: {org: a}"))
	expect(t, matching("cost_above: 20", "cost_above: 10")+graph)
}

func TestConditionsThatCannotHold(t *testing.T) {
	expect(t, quota("when: {tier: a}, "+ten, "when: {tier: b}, "+ten), "4: its tier is ruled out by the conditions above it")
	expect(t, matching("caller: a, authenticated: false"), "4: rule out what is asked of authenticated")
	expect(t, matching("operation: Names, persisted: false")+safelisted, "4: rule out what is asked of persisted")
	expect(t, matching("persisted: false")+safelisted, "4: the safelist refuses")
	expect(t, quota("when: {cost_above: 50}, "+ten)+graph+"caps: {cost: 50}", "3: quota can never apply: caps.cost refuses")

	expect(t, quota("when: {cost_above: 50}, "+ten)+graph+"caps: {cost: 50}\nmode: shadow")
	expect(t, quota("when: {field: Query.a, claims: {g: x}}, "+ten, "when: {field: Query.b, claims: {g: y}}, "+ten))
	expect(t, quota("mode: disabled, when: {tier: a}, "+ten, "when: {tier: b}, "+ten))
}

func TestDroppedWindows(t *testing.T) {
	const parent = "rules: [{requests: 10, per: 1s}, {requests: 100, per: 1m}, {concurrent: 5}]"
	expect(t, quota(parent, "when: {tier: a}, rules: [{requests: 1000, per: 1m}]"), "4: drops 10 requests per 1s and 5 concurrent")
	expect(t, quota(ten, "when: {tier: a}, overrides: [\n{when: {caller: b}, rules: [{concurrent: 1}]}]"), "5: drops 10 requests per 1m")

	expect(t, quota(parent, "when: {tier: a}, rules: [{requests: 5, per: 1h}, {concurrent: 9, lease: 1s}]"))
	expect(t, quota(parent, "when: {tier: a}, rules: [{requests: 0, per: 1s}]"))
	expect(t, quota(parent, "when: {tier: a}, rules: unlimited"))
}

func TestLooserOverridesThatClientsCanChoose(t *testing.T) {
	for when, way := range map[string]string{
		"field: Query.orders": "adding Query.orders to its operation", "cost_above: 5": "padding its operation",
		"persisted: false": "editing its document", "authenticated: false": "leaving out its token", "tier: [anonymous, pro]": "leaving out its token",
	} {
		want := "4: looser than 10 requests per 1m, and a client can choose it by " + way
		expect(t, quota(ten, "when: {"+when+"}, "+hundred)+graph, want)
		expect(t, quota(ten, "when: {"+when+"}, rules: unlimited")+graph, want)
		expect(t, quota(ten, "when: {"+when+"}, overrides: [{when: {kind: query}, "+hundred+"}]")+graph, want)
		expect(t, quota(hundred, "when: {"+when+"}, "+ten)+graph)
	}
	expect(t, quota(ten, "when: {operation: Cheap}, "+hundred)+trusting, "4: renaming its operation", "5: clients choose operation names")

	for _, when := range []string{"tier: pro", "claims: {org: a}", "introspection: true", "persisted: true", "operation: Names, cost_above: 1"} {
		expect(t, quota(ten, "when: {"+when+"}, rules: unlimited")+graph)
	}
}

func TestQuotasThatClientsCanEscape(t *testing.T) {
	for _, text := range []string{quota("when: {operation: Names}, " + ten), quota("by: [operation], " + ten), quota("when: {persisted: true}, " + ten), matching("operation: Names")} {
		expect(t, text+graph, "3: by editing the document")
		expect(t, text+safelisted)
	}
	expect(t, quota("when: {introspection: true}, "+ten))
	expect(t, quota(ten)+"callers: {id: [sub, {context: 'apollo::telemetry::client_name'}]}", "4: the client chooses")
	const jwt = "callers: {jwt: {issuer: i, audience: a, jwks: '%s'}}"
	expect(t, quota(ten)+fmt.Sprintf(jwt, "http://id.example/keys"), "4: plain HTTP")
	expect(t, quota(ten)+fmt.Sprintf(jwt, "http://127.0.0.1:9/keys"))
}

func TestNamesThatTheGraphLacks(t *testing.T) {
	const fetches = "rules: [{fetches: 1, per: 1s}]"
	expect(t, matching("field: [Query.products, Query.prodcts]")+graph, `4: no field "Query.prodcts"; did you mean "Query.products"?`)
	expect(t, quota("when: {subgraph: [orders, legacy-pricing]}, "+fetches)+graph, `3: no subgraph "legacy-pricing"; did you mean "legacy_pricing"?`)
	expect(t, matching("operation: Unheard")+safelisted, `4: no operation "Unheard"; correct the name`)
	expect(t, quota(ten)+graph+"cost:\n  weights:\n    Product.prize: 5", `7: did you mean "Product.price"?`)
	expect(t, quota(ten)+"cost: {weights: {Product.price: 5, Query.a: 1}}", "4: without a schema, the weight of Product.price")
	expect(t, quota("when: {subgraph: any, field: Query.any}, "+fetches))
}

func TestCosts(t *testing.T) {
	const budget = "rules: [{cost: 100, per: 1m}]"
	expect(t, quota(budget, "when: {tier: a}, "+budget), "3: without a schema, a list that nothing slices")
	expect(t, quota(budget)+graph+"caps: {cost: 101}", "3: caps.cost allows 101, but the cost rules of this quota fit at most 100")
	expect(t, quota("rules: [{cost: 500, per: 1m, algorithm: token_bucket, burst: 50}]")+graph+"caps: {cost: 100}", "3: at most 50")
	expect(t, quota("when: {cost_above: 100}, "+budget)+graph, "3: so all get 403")

	expect(t, quota(budget)+graph+"caps: {cost: 100}")
	expect(t, quota(budget, "when: {tier: a}, rules: [{cost: 900, per: 1m}]")+graph+"caps: {cost: 900}")
}

func TestSettingsWithoutEffect(t *testing.T) {
	expect(t, quota(ten)+"cost: {refund: true}\ngraph: {reserve_from_plan: true}", "4: refund has no effect", "5: reserve_from_plan has no effect")
	expect(t, quota("when: {caller: a}, rules: unlimited")+"caps: {batch: 1}", "3: exempts nobody from the other quotas")
	expect(t, quota(ten, "when: {tier: a}"), "4: this override has no rules")
}

// crowded is a policy with n overrides of one shape.
func crowded(shape string, n int) string {
	whens := make([]string, n)
	for i := range whens {
		whens[i] = fmt.Sprintf(shape, n-i)
	}
	return matching(whens...)
}

func TestAHiddenOverrideIsFoundAmongTenThousand(t *testing.T) {
	text := strings.Replace(crowded("tier: pro, caller: c%d", 10_000), "caller: c1}", "caller: c5000}", 1)
	expect(t, text, "10003: the one on line 5004")
}

// Ten times the overrides should take about ten times as long.
func BenchmarkLoadAndCheck(b *testing.B) {
	for name, shape := range map[string]string{"callers": "caller: c%d", "tiers": "tier: [a, b, c], claims: {org: o%d}", "costs": "cost_above: %d"} {
		for _, n := range []int{1_000, 10_000} {
			text := crowded(shape, n)
			b.Run(fmt.Sprint(name, "/", n), func(b *testing.B) {
				for b.Loop() {
					_ = Warnings(load(b, text))
				}
			})
		}
	}
}
