package wiring

import (
	"reflect"
	"regexp"
	"strings"
	"testing"

	"graphquota/internal/policy"
)

const (
	chainedQuota = "version: 1\nfor_instance: {q: {by: [caller], rules: [{requests: 1, per: 1s}]}}\n"
	chained      = chainedQuota + `chain: {url: "http://127.0.0.1:8090", stages: [RouterRequest, SupergraphRequest, ExecutionResponse], timeout: 500ms}`
)

func TestChainCheckFindsWhatWouldSkipThemOrFail(t *testing.T) {
	expect(t, policy.Error, []trap{
		{chained, "coprocessor.timeout = 1249ms", "coprocessor.timeout to 1500ms"},
		{chained, "coprocessor.timeout", "may take 500ms and then the sidecar 750ms"},
		{chained, "coprocessor.router.request.url", "does not go to /chain"},
		{chained, "coprocessor.execution", "never called at ExecutionResponse"},
		{chained, "coprocessor.supergraph", "never called at SupergraphRequest"},
		{chained, `coprocessor.supergraph.request.condition = {exists: {request_context: "graphquota::unpriced"}}`, "skip the chained coprocessor"},
		{chainedQuota, "coprocessor.router.request.url = http://127.0.0.1:8081/chain", "chain.stages lacks RouterRequest"},
		{chained, "coprocessor.router.response = {url: 'http://127.0.0.1:8081/chain'}", "chain.stages lacks RouterResponse"},
	})
}

var chainBlock = regexp.MustCompile(`(?m)^#\s+(chain: .*)$`)

// merged returns the wiring for a policy and their coprocessor block, once Check has found it good.
func merged(t *testing.T, text, theirs string, o Options) (wiring string, chain string) {
	t.Helper()
	wiring, err := Merge(parse(t, text), "r.yaml", []byte("coprocessor: "+theirs), o)
	if err != nil {
		t.Fatal(err)
	}
	chain = chainBlock.FindStringSubmatch(wiring)[1]
	p := parse(t, text+chain)
	if problems := check(p, "r.yaml", []byte(wiring+validation), o.Record); len(problems) > 0 {
		t.Errorf("%v in:\n%s", problems, wiring)
	}
	again, err := Merge(p, "r.yaml", []byte(wiring), o)
	if err != nil || !reflect.DeepEqual(decode(t, again)["coprocessor"], decode(t, wiring)["coprocessor"]) {
		t.Errorf("merging again gave %v:\n%s", err, again)
	}
	return wiring, chain
}

func TestMergeGivesAStageTheFieldsOfBoth(t *testing.T) {
	wiring, chain := merged(t, chainedQuota, `{url: "unix:///a.sock?path=/auth", timeout: 2 seconds, response_validation: false,
  router: {request: {headers: true, sdl: True, body: false, context: {selective: [user]}}, response: {headers: false}},
  supergraph: {request: {method: true, context: all}}, execution: {response: {body: {errors: true}}}}`, Options{URL: "unix:///q.sock"})
	if want := `chain: {url: "unix:///a.sock?path=/auth", stages: [RouterRequest, SupergraphRequest, ExecutionResponse], timeout: 2s}`; chain != want {
		t.Errorf("got %s, want %s", chain, want)
	}
	want := decode(t, `{url: "unix:///q.sock", timeout: 3s, response_validation: false, client: {pool_idle_timeout: 15s},
  router: {request: {url: "unix:///q.sock?path=/chain", headers: true, sdl: true, body: true, path: true,
    context: {selective: ["apollo::authentication::jwt_claims", client_id, plan_tier, user]}}},
  supergraph: {request: {url: "unix:///q.sock?path=/chain", body: true, method: true, context: all}},
  execution: {response: {url: "unix:///q.sock?path=/chain", body: {errors: true}}}}`)
	if got := decode(t, wiring)["coprocessor"]; !reflect.DeepEqual(got, want) {
		t.Errorf("got:\n%s", wiring)
	}
}

// The sidecar acts on a chained fetch even when the plan has paid for it, and must see that it has.
func TestMergeSendsTheTicketToAChainedStageThatThePolicyCouldDoWithout(t *testing.T) {
	const text = "version: 1\ngraph: {reserve_from_plan: true}\nfor_instance: {q: {when: {subgraph: s}, rules: [{fetches: 1, per: 1s}]}}\n"
	wiring, _ := merged(t, text, `{url: "http://a", subgraph: {all: {request: {headers: true}}}}`, Options{})
	stages, err := Read([]byte(wiring))
	if s := stages["subgraph.all.request"]; err != nil || !s.Sends("headers") || !s.Sends("service_name") || !s.SendsKey("graphquota::request") {
		t.Errorf("%v:\n%s", err, wiring)
	}
}

func TestMergeSaysWhyItCannot(t *testing.T) {
	const request = "router: {request: {headers: true}}"
	for theirs, want := range map[string]string{
		`{url: "http://a", router: {request: {condition: {exists: {request_header: x}}}}}`: "it has a condition",
		`{url: "http://a", ` + request + `, execution: {request: {url: "http://b"}}}`:      "chain has one url",
		`{url: "http://a", supergraph: {response: {body: {errors: true}}}}`:                "needs the whole body",
		`{url: "http://a", client: {experimental_http2: http2only}, ` + request + `}`:      "HTTP/1.1",
		`{url: "http://a", timeout: soon, ` + request + `}`:                                "not a duration",
		`{url: "${file./url}", ` + request + `}`:                                           "cannot call",
		`{url: "http://a", router: {request: {header: true}}}`:                             `did you mean "headers"`,
		`{url: "http://127.0.0.1:8081/", ` + request + `}`:                                 "give the sidecar another with --url",
		`{url: "http://127.0.0.1:8081/chain", ` + request + `}`:                            "merged already",
		`{` + request + `}`: "has no url",
		``:                  "nothing to merge",
	} {
		_, err := Merge(parse(t, "version: 1\ncost: {refund: true}\nfor_instance: {q: {rules: [{cost: 1, per: 1s}]}}"), "r.yaml", []byte("coprocessor: "+theirs), Options{})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", theirs, err, want)
		}
	}
}
