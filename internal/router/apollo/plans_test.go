package apollo

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"graphquota/internal/admission"
	"graphquota/internal/caller"
	"graphquota/internal/router/coprocessor"
)

const allowance = "for_instance: {q: {by: [caller], rules: [{cost: 100, per: 1h, algorithm: fixed_window}]}}\n"

func (v *visit) entry(key string) string {
	text, _ := json.Marshal(v.context[key])
	return string(text)
}

func withQuote(query, quoted string) string {
	body, _ := json.Marshal(object{"query": query, "extensions": object{"quote": object{"query": quoted, "variables": object{"n": 30}}}})
	return string(body)
}

func TestAClientIsToldItsCost(t *testing.T) {
	const quotas = `"quotas":[{"limit":100,"name":"q.cost.1h","remaining":60,"resetAt":"2027-01-15T09:00:00Z"}]`
	r := newRig(t, allowance+"cost: {refund: true}\nresponses: {cost: extensions, headers: none}")
	v := r.visit("a")
	v.query("{ items(first: 40) { id } }")
	want(t, "headers", v.entry(coprocessor.KeyHeaders), `{"query-cost":"40"}`)
	want(t, "extensions", v.entry(coprocessor.KeyExtensions), `{"cost":{"estimated":40,`+quotas+`}}`)

	reply := v.call("SupergraphResponse", object{"body": object{"data": object{"items": []object{{"id": 1}, {"id": 2}}}, "extensions": object{"own": 1}}})
	want(t, "measured", string(reply.Body), `{"data":{"items":[{"id":1},{"id":2}]},"extensions":{"own":1,"cost":{"estimated":40,"actual":2,`+quotas+`}}}`)

	refusal := r.visit("a").query("{ items(first: 99) { id } }")
	want(t, "on a refusal", fmt.Sprint(refusal.Headers["query-cost"], strings.Contains(refusal.Text, `\"estimated\":99`)), "[99] true")
}

func TestAQuoteIsPricedAndSpendsNothing(t *testing.T) {
	r := newRig(t, allowance+"caps: {depth: 3}\nresponses: {quotes: true}")
	for quoted, expected := range map[string]string{
		"query($n: Int) { items(first: $n) { id } }": `{"estimated":30}`,
		"{ items(first: 100) { id } }":               `{"code":"RATE_LIMITED","estimated":100}`,
		"{ items(first: 101) { id } }":               `{"code":"QUOTA_TOO_SMALL","estimated":101}`,
		"{ a { b { c { d } } } }":                    `{"code":"OPERATION_TOO_LARGE","estimated":3}`,
		"{":                                          `{"code":"OPERATION_UNREADABLE"}`,
	} {
		v := r.visit(quoted)
		want(t, "status", v.post(withQuote("{ __typename }", quoted)).status(), 200)
		want(t, quoted, v.entry(coprocessor.KeyExtensions), `{"quote":`+expected+"}")
		want(t, "left", r.left(quoted), 99)
	}
}

func TestABatchHasOneQuoteAtMost(t *testing.T) {
	plain, quoting := `{"query":"{ a }"}`, withQuote("{ a }", "{ b }")
	for expected, entries := range map[string][]string{"[false true]": {plain, quoting}, "[true false]": {quoting, quoting}} {
		batch := newRig(t, allowance+"responses: {quotes: true}").visit("a")
		batch.post("[" + strings.Join(entries, ",") + "]")
		var answered []bool
		for i, body := range entries {
			entry := &visit{batch.rig, batch.id + strings.Repeat("'", i), object{coprocessor.KeyRequest: batch.context[coprocessor.KeyRequest]}}
			entry.call("SupergraphRequest", object{"body": json.RawMessage(body)})
			answered = append(answered, entry.context[coprocessor.KeyExtensions] != nil)
		}
		want(t, "answered", fmt.Sprint(answered), expected)
	}
}

func TestUnderASafelistAQuoteGetsOnlyTheCode(t *testing.T) {
	r := newRig(t, "graph: {persisted_queries: ../../../e2e/graph/manifest.json, safelist: true}\nresponses: {quotes: true}")
	v := r.visit("a")
	want(t, "a bare __typename", v.post(withQuote("{ __typename }", "{ secret }")).status(), 200)
	want(t, "its quote", v.entry(coprocessor.KeyExtensions), `{"quote":{"code":"OPERATION_NOT_SAFELISTED"}}`)
	want(t, "without a quote", r.visit("a").query("{ __typename }").status(), 403)
	want(t, "more than that", r.visit("a").post(withQuote("{ __schema { types { name } } }", "{ a }")).status(), 403)
}

func TestARequestThatTheRouterRejectsGetsItsCostBack(t *testing.T) {
	const invalid, failed = `{"errors":[{"message":"no such field"}]}`, `{"data":null,"errors":[{"message":"m"}]}`
	for name, c := range map[string]struct {
		body, kind string
		response   object
		left       int64
	}{
		"invalid":                   {"", "", object{"statusCode": 400, "body": invalid}, 100},
		"invalid, without its body": {"", "", object{"statusCode": 400}, 100},
		"valid, without its body":   {"", "query", object{"statusCode": 400}, 60},
		"with data":                 {"", "query", object{"statusCode": 400, "body": failed}, 60},
		"another status":            {"", "", object{"statusCode": 500, "body": invalid}, 60},
		"a batch":                   {batchOf("{ items(first: 39) { id } }", "{ a }"), "", object{"statusCode": 400, "body": invalid}, 60},
	} {
		r := newRig(t, allowance+"cost: {refund: true}")
		v := r.visit("a")
		if c.body == "" {
			v.query("{ items(first: 40) { id } }")
		} else {
			v.post(c.body)
		}
		if c.kind != "" {
			v.context[KeyKind] = c.kind
		}
		v.call("RouterResponse", c.response)
		want(t, name, r.left("a"), c.left)
	}
}

// costs is an observer that adds up cost.
type costs struct{ sum int64 }

func (c *costs) Observe(r *admission.Result) { c.sum += r.Use.Cost }

func TestTheHistoryHearsOfARefundOnce(t *testing.T) {
	for _, query := range []string{"{ items(first: 40) { id } }", "{ items(first: 40) { ... @defer { id } } }", "subscription { items(first: 40) { id } }"} {
		history := &costs{}
		r := newRig(t, allowance+"store: {url: memory}\ncallers: {account: azp}\ncost: {refund: true}\naccounts: {history: 9d}", func(o *admission.Options) { o.Observers = []admission.Observer{history} })
		v := r.visit("a")
		v.query(query)
		v.context[KeyKind] = "query"
		reply := v.call("SupergraphResponse", object{"statusCode": 400, "body": object{"errors": []object{{"message": "a bad variable"}}}})
		v.call("RouterResponse", object{"statusCode": 400, "body": `{"errors":[{"message":"a bad variable"}]}`})
		want(t, query, fmt.Sprint(history.sum, r.left("a"), len(reply.Body)), "0 100 0")
	}
}

// serve sends an operation through a router that has the given schema, and says whether the schema was asked for.
func (r *rig) serve(id, schema string) (cost string, asked bool) {
	v := r.visit(id)
	v.context[coprocessor.KeySchemaID] = caller.Digest(schema)
	v.query("{ report }")
	if asked = v.context[coprocessor.KeySchemaWanted] != nil; asked {
		v.context[coprocessor.KeySchema] = schema
		v.call("SupergraphRequest", object{"body": object{"query": "{ report }"}})
		want(r, "the text stays in the context", v.context[coprocessor.KeySchema] != nil, false)
	}
	return v.context[coprocessor.KeyHeaders].(object)["query-cost"].(string), asked
}

const followsSchema = "graph: {schema_from_router: true}\nresponses: {cost: header}"

func TestRoutersOnTwoSchemasShareOneSidecar(t *testing.T) {
	const older, newer = "type Query { report: Int @cost(weight: 5) }", "type Query { report: Int @cost(weight: 70) }"
	r := newRig(t, followsSchema)
	for i, c := range [][2]string{{older, "5true"}, {newer, "70true"}, {older, "5false"}, {"type {", "70true"}, {"type {", "70false"}} {
		cost, asked := r.serve("a", c[0])
		want(t, fmt.Sprint("request ", i), fmt.Sprintf("%s%t", cost, asked), c[1])
		want(t, "a problem", r.engine.Schemas().Problem(epoch) != nil, i >= 3)
	}
	want(t, "a minute later", r.engine.Schemas().Problem(epoch.Add(61*time.Second)), nil)

	reloaded := newRig(t, followsSchema, func(o *admission.Options) { o.Previous = r.engine })
	want(t, "after a reload", fmt.Sprint(reloaded.serve("a", older)), "5false")
}

func TestLargeSchemasAreBoundedInBytes(t *testing.T) {
	r, schemas := newRig(t, followsSchema), []string{}
	for weight := range 3 {
		schemas = append(schemas, fmt.Sprintf("type Query { report: Int @cost(weight: %d) } #%s", 5+weight, strings.Repeat("x", 3<<20)))
		r.serve("a", schemas[weight])
	}
	want(t, "the second newest", fmt.Sprint(r.serve("a", schemas[1])), "6false")
	want(t, "the oldest has gone, and is not read again at once", fmt.Sprint(r.serve("a", schemas[0])), "7false")
	want(t, "a problem", r.engine.Schemas().Problem(epoch) != nil, true)
}

func TestInvalidRequestsCannotKeepASchemaAway(t *testing.T) {
	const schema = "type Query { report: Int @cost(weight: 5) }"
	r, asked := newRig(t, followsSchema), 0
	for range 100 {
		v := r.visit("hostile")
		v.context[coprocessor.KeySchemaID] = caller.Digest(schema)
		if v.query("{ invalid }"); v.context[coprocessor.KeySchemaWanted] != nil {
			asked++
		}
	}
	want(t, "asked of one caller", asked, 2)
	want(t, "the next caller", fmt.Sprint(r.serve("b", schema)), "5true")
}

func TestQuotaHeadersStayValidAndShort(t *testing.T) {
	policy := "for_instance:\n  huge: {by: [caller], rules: [{cost: 1000000000000000, per: 1m}]}\n"
	v := newRig(t, policy).visit("a")
	v.query("{ a }")
	want(t, "the largest limit", v.context[coprocessor.KeyHeaders].(object)["ratelimit-policy"], any(`"huge.cost.1m";q=999999999999999;qu="cost";w=60`))

	for i := range 1000 {
		policy += fmt.Sprintf("  q%d: {by: [caller], rules: [{requests: %d, per: 1m}]}\n", i, 1001-i)
	}
	v = newRig(t, policy).visit("a")
	v.query("{ a }")
	items := strings.Split(v.context[coprocessor.KeyHeaders].(object)["ratelimit"].(string), ", ")
	want(t, "the tightest few", fmt.Sprint(len(items), items[0]), `8"q999.requests.1m";r=1;t=60`)
}
