package apollo

import (
	"context"
	"encoding/json"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/dunglas/httpsfv"

	"graphquota/internal/admission"
	"graphquota/internal/router"
	"graphquota/internal/router/coprocessor"
	"graphquota/internal/store/counter"
)

const (
	oneRequest = `for_instance: {callers: {by: [caller], rules: [{requests: 1, per: 10s}]}}`
	costBudget = `for_instance: {budget: {by: [caller], rules: [{cost: 1000, per: 1m}]}}`
)

func TestRepliesByteForByte(t *testing.T) {
	r := newRig(t, oneRequest)
	want(t, "admitted", r.visit("a").query("{ a }").Text,
		`{"version":1,"stage":"RouterRequest","control":"continue","context":{"entries":{`+
			`"graphquota::skip_fetch_requests":true,"graphquota::skip_fetch_responses":true,"graphquota::headers":`+
			`{"ratelimit":"\"callers.requests.10s\";r=0;t=10","ratelimit-policy":"\"callers.requests.10s\";q=1;w=10"}}}}`)
	want(t, "refused", r.visit("a").query("{ a }").Text,
		`{"version":1,"stage":"RouterRequest","control":{"break":429},"headers":{"content-type":["application/json"],"retry-after":["10"],`+
			`"ratelimit":["\"callers.requests.10s\";r=0;t=10"],"ratelimit-policy":["\"callers.requests.10s\";q=1;w=10"]},`+
			`"body":"{\"errors\":[{\"message\":\"Rate limit exceeded: the limit on requests in quota 'callers' is 1 per 10s. Retry in 10 seconds.\",`+
			`\"extensions\":{\"code\":\"RATE_LIMITED\",\"quota\":\"callers\",\"retryAfter\":10}}]}"}`)
}

func TestHeaderStyles(t *testing.T) {
	const quotas = `
for_instance:
  own: {by: [caller], rules: [{requests: 9, per: 500ms}, {requests: 1, per: 60s}, {concurrent: 5}]}
  shared: {rules: [{requests: 100, per: 1s}]}`
	refusal := func(style string) map[string][]string {
		r := newRig(t, "responses: {headers: "+style+"}"+quotas)
		r.visit("a").query("{ a }")
		return r.visit("a").query("{ a }").Headers
	}
	ietf := refusal("ietf")
	for name, text := range map[string]string{
		"ratelimit":        `"own.requests.500ms";r=8;t=1, "own.requests.1m";r=0;t=60, "own.concurrent";r=4`,
		"ratelimit-policy": `"own.requests.500ms";q=9, "own.requests.1m";q=1;w=60, "own.concurrent";q=5;qu="concurrent-requests"`,
	} {
		want(t, name, ietf[name][0], text)
		if list, err := httpsfv.UnmarshalList(ietf[name]); err != nil || len(list) != 3 {
			t.Errorf("%s is no structured list of three: %v", name, err)
		}
	}
	legacy := refusal("x-ratelimit")
	want(t, "x-ratelimit", legacy["x-ratelimit-limit"][0]+" "+legacy["x-ratelimit-remaining"][0]+" "+legacy["x-ratelimit-reset"][0], "1 0 60")
	want(t, "headers under none", len(refusal("none")), 2)
}

func TestClaimsOfBothRouterVersions(t *testing.T) {
	r := newRig(t, oneRequest)
	r.visit("a").query("{ a }")
	for _, context := range []object{{"apollo_authentication::JWT::claims": object{"azp": "a"}}, {"client_id": "a"}} {
		want(t, "status", (&visit{r, "x", context}).query("{ a }").status(), 429)
	}
}

// unpriced is what a request that is left to SupergraphRequest is charged before that.
const unpriced = 0

func TestBodiesArePricedAsTheRouterRunsThem(t *testing.T) {
	const dear, cheap = `"{ a(first: 500) { b } }"`, `"{ a }"`
	const sized = `"query($n: Int) { a(first: $n) { b } }"`
	get := func(query string) object {
		return object{"method": "GET", "path": "/?" + query, "body": `{"query":"{ a }"}`}
	}
	post := func(body string) object { return object{"method": "POST", "path": "/?query={a}", "body": body} }
	escaped := url.QueryEscape(strings.Trim(dear, `"`))
	for name, c := range map[string]struct {
		fields object
		cost   int64
	}{
		"plain":                 {post(`{"query":` + dear + `,"variables":null,"operationName":null}`), 500},
		"a second object":       {post(`{"query":` + dear + `}{"query":` + cheap + `}`), 500},
		"another case":          {post(`{"query":` + dear + `,"Query":` + cheap + `}`), 500},
		"an escaped key":        {post(`{"\u0071uery":` + dear + `}`), 500},
		"twice in a batch":      {post(`[{"query":` + cheap + `,"query":` + dear + `}]`), 500},
		"a batch":               {post(` [{"query":` + dear + `},{"query":` + cheap + `}]`), 501},
		"a variable twice":      {post(`{"query":` + sized + `,"variables":{"n":1,"n":500}}`), 500},
		"text and an id":        {post(`{"query":` + dear + `,"extensions":{"persistedQuery":{"sha256Hash":"x"}}}`), 500},
		"a chosen operation":    {post(`{"query":"query A { a } query B { a(first: 500) { b } }","operationName":"B"}`), 500},
		"a hash alone":          {post(`{"extensions":{"persistedQuery":{"sha256Hash":"x"}}}`), unpriced},
		"a request as an array": {post(`[` + dear + `]`), unpriced},
		"variables as text":     {post(`{"query":` + sized + `,"variables":"{}"}`), unpriced},
		"a torn batch":          {post(`[{"query":` + cheap + `},`), unpriced},
		"an empty batch":        {post(`[]`), unpriced},
		"garbage":               {post(`<html>`), unpriced},
		"no body":               {object{"method": "POST"}, unpriced},
		"GET":                   {get("query=" + escaped), 500},
		"GET twice":             {get("query=%7Ba%7D&%71uery=" + escaped), 500},
		"GET oddly":             {get("x=%zz;y&query=" + escaped + "&z=%4"), 500},
		"GET with variables":    {get("query=" + url.QueryEscape(strings.Trim(sized, `"`)) + "&variables=%7B%22n%22:500%7D"), 500},
		"GET not in UTF-8":      {get("query=%7Ba%7D%23%FF"), unpriced},
	} {
		r := newRig(t, costBudget)
		v := r.visit("a")
		want(t, name+": status", v.call("RouterRequest", c.fields).status(), 200)
		want(t, name+": cost", 1000-r.left("a"), c.cost)
		want(t, name+": left for later", v.context[KeyUnpriced] == true, c.cost == unpriced)

		for range 2 {
			v.call("SupergraphRequest", object{"body": json.RawMessage(`{"query":` + dear + `}`)})
		}
		want(t, name+": cost in the end", 1000-r.left("a"), max(c.cost, 500))
	}
}

func TestSizeLimits(t *testing.T) {
	r := newRig(t, oneRequest)
	huge := `,"body":"` + strings.Repeat("x", router.MaxCallSize)
	for stage, status := range map[string]int{"RouterRequest": 400, "SubgraphRequest": 400, "FutureRequest": 200} {
		want(t, stage, r.send([]byte(`{"version":1,"stage":"`+stage+`"`+huge)).status(), status)
	}
	want(t, "a response", r.send([]byte(`{"version":1,"stage":"SupergraphResponse"`+huge)).Text, `{"version":1,"stage":"SupergraphResponse"}`)
	refusal := r.visit("a").post("[" + strings.Repeat("{},", 100_000) + "{}]")
	want(t, "a huge batch", strings.Contains(refusal.Text, "OPERATION_TOO_LARGE") && strings.Contains(refusal.Text, "more than 1000"), true)
	want(t, "nothing spent", r.left("a"), 1)
}

func TestALongBatchIsPricedEntryByEntry(t *testing.T) {
	v := newRig(t, costBudget).visit("a")
	entry := `{"query":"{ a }` + strings.Repeat(" ", (256<<10)/2) + `"}`
	v.post("[" + entry + "," + entry + "]")
	want(t, "left for later", v.context[KeyUnpriced] == true, true)
}

func TestWhatIsNoStageCall(t *testing.T) {
	r := newRig(t, oneRequest)
	for payload, cause := range map[string]string{
		``: "not a JSON object", `[]`: "not a JSON object", `{"query":"{ a }"}`: `"stage" is missing`,
		`{"version":2,"stage":"RouterRequest"}`: `"version" must be 1`, `{"version":1,"stage":"RouterRequest"`: "not a JSON object",
	} {
		if _, err := r.Reply(t.Context(), callOf([]byte(payload)), nil); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: got %v, want %q", payload, err, cause)
		}
	}
	want(t, "nothing spent", r.left(""), 1)
}

func TestAStageThatIsNotNeededChangesNothing(t *testing.T) {
	v := newRig(t, oneRequest).visit("a")
	for _, level := range []string{"Supergraph", "Execution", "Subgraph", "Connector", "Future"} {
		want(t, level, v.call(level+"Request", nil).Text, `{"version":1,"stage":"`+level+`Request","control":"continue"}`)
		want(t, level, v.call(level+"Response", nil).Text, `{"version":1,"stage":"`+level+`Response"}`)
	}
	want(t, "wiring faults", len(v.missing), 0)
}

func TestMissingWiringIsNamed(t *testing.T) {
	r := newRig(t, "callers: {trusted_proxies: 1}\nfor_instance: {q: {rules: [{entities: 5, per: 1s}]}}")
	want(t, "status", r.send([]byte(`{"version":1,"stage":"RouterRequest"}`)).status(), 200)
	want(t, "status", r.send([]byte(`{"version":1,"stage":"SubgraphRequest"}`)).status(), 200)
	want(t, "settings", strings.ReplaceAll(strings.Join(r.missing, " "), "coprocessor.", ""),
		"router.request.context router.request.headers router.request.body "+
			"subgraph.all.request.service_name subgraph.all.request.body subgraph.all.request.context")
}

type panicking struct{ counter.Store }

func (panicking) Take(context.Context, time.Time, string, []counter.Charge) error { panic("broken") }

func TestOnFailureDecidesAfterAPanic(t *testing.T) {
	for onFailure, status := range map[string]int{"open": 200, "closed": 503} {
		r := newRig(t, "store: {url: 'redis://127.0.0.1:1'}\nfor_environment: {q: {on_failure: "+onFailure+", rules: [{requests: 1, per: 1s}]}}",
			func(o *admission.Options) { o.Environment = panicking{} })
		reply := r.visit("a").query("{ a }")
		want(t, onFailure, reply.status(), status)
		want(t, "control", len(reply.Control) > 0, true)
		want(t, "panics", r.panics, 1)
	}
}

func TestARefusalHasTheMediaTypeThatTheClientAsksFor(t *testing.T) {
	const plain, graphQL = "application/json", "application/graphql-response+json"
	r := newRig(t, "caps: {depth: 1}")
	for accept, expected := range map[string]string{
		"*/*": plain, plain: plain, graphQL: graphQL, graphQL + ", " + plain + ";q=0.9": graphQL, graphQL + ";q=0.5, " + plain: plain,
		"multipart/mixed;deferSpec=20220824,Application/GraphQL-Response+JSON; charset=utf-8": graphQL, graphQL + ";q=0": plain,
	} {
		refusal := r.visit("a").call("RouterRequest", object{"body": `{"query":"{ a { b } }"}`, "headers": object{"accept": []string{accept}}})
		want(t, accept, refusal.Headers["content-type"][0], expected)

		late := r.visit("a")
		late.call("RouterRequest", object{"body": `{}`, "headers": object{"accept": []string{accept}}})
		want(t, accept+", for a later stage", late.context[KeyRefusalType] == graphQL, expected == graphQL)
	}
}

func TestAWiringThatSendsNoBodyRefusesNothing(t *testing.T) {
	v := newRig(t, costBudget+"\ncaps: {depth: 1}").visit("a")
	want(t, "at first", v.call("RouterRequest", object{"method": "POST"}).status(), 200)
	want(t, "without the text", v.call("SupergraphRequest", nil).status(), 200)
	want(t, "reported", strings.Join(v.missing, " "), "coprocessor.router.request.body coprocessor.supergraph.request.body")
}

func TestATicketOfAnotherVersionFailsNoRequest(t *testing.T) {
	v := newRig(t, everything).visit("a")
	v.context[coprocessor.KeyRequest] = object{"id": "x", "caller": object{"id": "b"}, "holds": []object{{"r": "x", "n": 1}}}
	for _, stage := range []string{"SupergraphRequest", "ExecutionRequest", "SubgraphRequest", "SubgraphResponse", "SupergraphResponse", "RouterResponse"} {
		want(t, stage, v.call(stage, object{"body": object{}, "queryPlan": object{}, "serviceName": "orders"}).status(), 200)
	}
	want(t, "wiring faults", len(v.missing), 0)
}
