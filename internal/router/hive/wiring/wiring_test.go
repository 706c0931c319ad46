package wiring

import (
	"os"
	"strings"
	"testing"

	"graphquota/internal/policy"
	apollo "graphquota/internal/router/apollo/wiring"
	"graphquota/internal/router/gaps"
)

const (
	sidecarURL = "http://127.0.0.1:8081"
	withTokens = "callers: {jwt: {jwks: 'https://issuer.invalid/keys', issuer: i, audience: a}}\n"
)

func parse(t *testing.T, text string) *policy.Policy {
	t.Helper()
	p, err := policy.Parse("policy.yaml", []byte("version: 1\n"+text), policy.Options{Offline: true})
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile("../../../../" + path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func quota(rest string) string { return "for_instance: {q: {" + rest + "}}\n" }

var byCaller = quota("by: [caller], rules: [{requests: 1, per: 1s}]")

// features has a policy for each row of the table that is about policies. The rows that begin with
// "Clients" are about requests, and e2e/hive tries them on the real router.
var features = map[string]string{
	"Callers from the router's claims":                 byCaller,
	"Callers from `callers.jwt`":                       withTokens + byCaller,
	"Keys of the context":                              quota("by: [{context: key}], rules: [{requests: 1, per: 1s}]"),
	"Callers by address":                               "callers: {trusted_proxies: 1}\n" + quota("by: [ip], rules: [{requests: 1, per: 1s}]"),
	"Caps":                                             "caps: {depth: 3, cost: 10}\n",
	"`requests`, `cost` and `fields`":                  quota("when: {field: Query.a}, rules: [{requests: 1, per: 1s}, {cost: 9, per: 1s}, {fields: 1, per: 1s}]"),
	"[`subscriptions`](../guides/subscriptions.md)":    quota("rules: [{subscriptions: 1}]"),
	"`events`, and blocks that end open subscriptions": quota("rules: [{events: 1, per: 1s}]"),
	"`concurrent`":                                     quota("rules: [{concurrent: 1}]"),
	"`fetches`, `entities` and `concurrent_fetches`":   quota("when: {subgraph: a}, rules: [{fetches: 1, per: 1s}, {entities: 1, per: 1s}, {concurrent_fetches: 1}]"),
	"`graph.reserve_from_plan`":                        "graph: {reserve_from_plan: true}\n" + quota("rules: [{fetches: 1, per: 1s}]"),
	"`cost.refund`":                                    "cost: {refund: true}\n" + quota("rules: [{cost: 9, per: 1s}]"),
	"`cost.surcharge` and `free_if_returned`":          "cost: {refund: true, surcharge: true}\nfor_instance: {a: {rules: [{cost: 9, per: 1s}]}, b: {when: {field: Query.a}, free_if_returned: b, rules: [{fields: 1, per: 1s}]}}\n",
	"`units` from a header":                            "units: {tokens: {from: {header: x}, hold: {Query.a: 1}}}\n" + quota("rules: [{tokens: 9, per: 1s}]"),
	"`units` from an extension":                        "units: {tokens: {from: {extension: x}, hold: {Query.a: 1}}}\n" + quota("rules: [{tokens: 9, per: 1s}]"),
	"Months, grants and history":                       strings.Replace(withTokens, "{jwt", "{account: org, jwt", 1) + "store: {url: memory}\naccounts: {grants: true, history: 30d}\nfor_environment: {q: {by: [account], rules: [{cost: 9, per: 1mo}]}}\n",
	"Quota headers, cost and quotes":                   "responses: {cost: extensions, quotes: true}\n" + quota("rules: [{cost: 9, per: 1s}]"),
	"`graph.schema_from_router`":                       "graph: {schema_from_router: true}\ncaps: {depth: 3}\n",
	"`chain`":                                          "chain: {url: 'http://127.0.0.1:8090', stages: [RouterRequest]}\ncaps: {depth: 3}\n",
}

func TestTheTableOfRoutersIsTrue(t *testing.T) {
	seen := 0
	for line := range strings.Lines(read(t, "docs/reference/routers.md")) {
		cells := strings.Split(strings.Trim(line, "| \n"), " | ")
		if len(cells) != 4 || cells[0] == "Feature" || strings.HasPrefix(cells[0], "Clients") {
			continue
		}
		text, known := features[cells[0]]
		if !known {
			t.Errorf("no policy tries the row %q", cells[0])
			continue
		}
		seen++
		p := parse(t, text)
		for _, behind := range [][]string{nil, {"a"}} {
			for column, problems := range map[int]policy.Problems{2: CheckPolicy(p, behind...), 3: gaps.OfProxy(p, behind).Problems("")} {
				if works := strings.HasPrefix(cells[column], "Yes") || behind != nil && cells[column] == "With `--subgraph`"; works != (len(problems) == 0) {
					t.Errorf("%s: column %d says %q, and with %v behind us check says %q", cells[0], column, cells[column], behind, problems)
				}
			}
		}
		for _, all := range []bool{false, true} {
			if problems := (CheckOptions{}).Check(p, "hive.yaml", []byte(Generate(p, Options{URL: sidecarURL, All: all}))); len(problems) > 0 {
				t.Errorf("%s: the generated wiring has problems: %v", cells[0], problems)
			}
		}
		// The wiring of a chain also depends on the other coprocessor's, and has tests of its own.
		if p.Chain == nil {
			problems := apollo.CheckOptions{WiringOnly: true}.Check(p, "router.yaml", []byte(apollo.Generate(p, apollo.Options{})))
			problems = append(problems, gaps.OfApollo(p, policy.Error).Problems("")...)
			if (problems.Count(policy.Error) == 0) != strings.HasPrefix(cells[1], "Yes") {
				t.Errorf("%s: the table says %q of Apollo Router, and check says %q", cells[0], cells[1], problems)
			}
		}
	}
	if seen != len(features) {
		t.Errorf("the table has %d of the %d features", seen, len(features))
	}
}

func TestTheExampleIsTheWiringForAnyPolicy(t *testing.T) {
	if want := Generate(policy.Default(), Options{URL: sidecarURL, All: true}); read(t, "config/hive.yaml") != want {
		t.Errorf("config/hive.yaml should be:\n%s", want)
	}
}

func TestAWebSocketMustShowItsAddress(t *testing.T) {
	p := parse(t, "callers: {trusted_proxies: 1}\n"+quota("by: [ip], rules: [{requests: 1, per: 1s}]"))
	good := Generate(p, Options{URL: sidecarURL}) + "websocket: {enabled: true}\n"
	if problems := (CheckOptions{}).Check(p, "hive.yaml", []byte(good)); len(problems) > 0 || strings.Count(good, "body: ") != 2 {
		t.Errorf("got %q for:\n%s", problems, good)
	}
	for want, edit := range map[string][2]string{
		"router.request is missing":                    {"    router:", "    unused:"},
		"router.request.condition lets":                {"GET", "PUT"},
		"graphql.request.include.method does not send": {"context: true\n          method: true", "context: true"},
		"analysis.include.context does not send":       {`"graphquota::upgrade", `, ""},
	} {
		problems := (CheckOptions{}).Check(p, "hive.yaml", []byte(strings.Replace(good, edit[0], edit[1], 1)))
		if problems.Count(policy.Error) != 1 || !strings.Contains(problems.Error(), want) {
			t.Errorf("got %q, want one error with %q", problems, want)
		}
	}
}

func TestCheckFindsEachMistake(t *testing.T) {
	p := parse(t, withTokens+quota("by: [caller], rules: [{cost: 9, per: 1s}]"))
	good := Generate(p, Options{URL: sidecarURL})
	edit := func(from, to string) string { return strings.Replace(good, from, to, 1) }
	noAnalysis := edit("      analysis:", "      unused:")
	for want, configuration := range map[string]string{
		"no coprocessor block":                      "http: {port: 4000}",
		"leave out --router hive":                   "coprocessor: {url: 'http://a', router: {request: {body: true}}}",
		"cannot reach the sidecar":                  edit("http://", "https://"),
		"must be http1 or h2c":                      edit("http1", "http2"),
		"the router waits 500ms":                    edit("timeout: 1s", "timeout: 500ms"),
		"request.include.body does not send":        edit("body: true", "body: [query, operationName]"),
		"analysis.include.context does not send":    edit(`"graphquota::admitted", `, ""),
		"lets requests skip":                        edit("      response:\n", "      response:\n        condition: {expression: 'false'}\n"),
		"graphql.response is missing":               edit("      response:", "      unused:"),
		"graphql.analysis is missing":               noAnalysis + "websocket: {enabled: {from_env: WS}}",
		"is never counted":                          good + "websocket: {enabled: true}\ntraffic_shaping: {router: {dedupe: {enabled: true}}}",
		"fail compressed requests":                  edit("method: true", "body: true"),
		"cannot read retry-after, ratelimit-policy": good + "cors: {enabled: true, allow_any_origin: true, expose_headers: [RateLimit]}",
	} {
		if problems := (CheckOptions{}).Check(p, "hive.yaml", []byte(configuration)); len(problems) != 1 || !strings.Contains(problems.Error(), want) {
			t.Errorf("got %q, want one problem with %q", problems, want)
		}
	}
	for _, configuration := range []string{noAnalysis, "\ufeff" + strings.ReplaceAll(good, "\n", "\r\n"), edit(`"`+sidecarURL+`"`, "{from_env: URL}")} {
		if problems := (CheckOptions{}).Check(p, "hive.yaml", []byte(configuration)); len(problems) > 0 {
			t.Errorf("got %q for:\n%s", problems, configuration)
		}
	}
}

func TestAWebSocketMustNotAvoidACorrectionUpward(t *testing.T) {
	for _, text := range []string{
		"cost: {refund: true, surcharge: true}\n" + quota("rules: [{cost: 9, per: 1s}]"),
		"units: {tokens: {from: {header: x-tokens}, hold: {Query.a: 1}}}\n" + quota("rules: [{tokens: 9, per: 1s}]"),
	} {
		p := parse(t, text)
		problems := (CheckOptions{}).Check(p, "hive.yaml", []byte(Generate(p, Options{URL: sidecarURL})+"websocket: {enabled: true}\n"))
		if problems.Count(policy.Error) != 1 || !strings.Contains(problems.Error(), "never pays") {
			t.Errorf("%s: got %q", text, problems)
		}
	}
}
