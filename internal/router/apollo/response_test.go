package apollo

import (
	"cmp"
	"encoding/json"
	"maps"
	"strings"
	"testing"

	"graphquota/internal/graphql/jsonscan"
	"graphquota/internal/overload"
	"graphquota/internal/router/coprocessor"
)

const protected = `for_instance:
  budget: {by: [caller], rules: [{cost: 1000, per: 1m}]}
  subgraphs: {when: {subgraph: pricing}, rules: [{fetches: 1, per: 30s}]}`

// spent returns a rig whose pricing subgraph has no room.
func spent(t *testing.T) *rig {
	r := newRig(t, protected)
	r.visit("other").fetch("pricing")
	return r
}

// asRouted returns a refused fetch's error as it reaches SupergraphResponse.
func asRouted(t *testing.T, refusal answer) object {
	var body struct{ Errors []object }
	if err := json.Unmarshal(refusal.Body, &body); err != nil {
		t.Fatalf("%s: %v", refusal.Text, err)
	}
	routed := body.Errors[0]
	routed["path"] = []any{"a", 0}
	routed["extensions"].(object)["apollo.private.subgraph.name"] = "pricing"
	return routed
}

func (v *visit) respond(body object, more ...object) answer {
	fields := object{"headers": object{"set-cookie": []string{"a", "b"}}, "statusCode": 200, "body": body}
	for _, extra := range more {
		maps.Copy(fields, extra)
	}
	return v.call("SupergraphResponse", fields)
}

const revealed = `{"message":"Rate limit exceeded: quota 'subgraphs' has no room for more fetches. Retry in 30 seconds.",` +
	`"extensions":{"code":"RATE_LIMITED","quota":"subgraphs","retryAfter":30},"path":["a",0]}`

func TestARefusedFetchBecomes429(t *testing.T) {
	v := spent(t).visit("a")
	v.query("{ a(first: 100) { b } }")
	v.fetch("catalog")
	theirs := object{"extensions": object{"apollo.private.subgraph.name": "catalog", "code": "RATE_LIMITED"}, "message": "secret"}
	reply := v.respond(object{"data": nil, "errors": []object{theirs, asRouted(t, v.fetch("pricing"))}})

	want(t, "status", reply.status(), 429)
	want(t, "headers", strings.Join(append(reply.Headers["retry-after"], reply.Headers["set-cookie"]...), " "), "30 a b")
	want(t, "body", string(reply.Body),
		`{"data":null,"errors":[{"extensions":{"apollo.private.subgraph.name":"catalog","code":"RATE_LIMITED"},"message":"secret"},`+revealed+`]}`)
	want(t, "context", reply.Context == nil, true)
	want(t, "cost, since a fetch ran", v.left("a"), 900)
	want(t, "a subgraph's own error", v.respond(object{"errors": []object{theirs}}).Text, `{"version":1,"stage":"SupergraphResponse"}`)
}

func TestCostComesBackIfNoFetchRan(t *testing.T) {
	for data, left := range map[string]int64{`{"a":null}`: 1000, `{"a":null,"shared":[]}`: 900} {
		v := spent(t).visit("a")
		v.query("{ a(first: 100) { b } }")
		v.respond(object{"data": json.RawMessage(data), "errors": []object{asRouted(t, v.fetch("pricing"))}})
		want(t, data, v.left("a"), left)
	}
}

func TestTheStatusStaysWhereARetryWouldRepeatWork(t *testing.T) {
	r := spent(t)
	refusedIn := func(v *visit) object { return object{"errors": []object{asRouted(t, v.fetch("pricing"))}} }

	untouched := r.visit("a")
	untouched.query("mutation { a }")
	want(t, "a mutation of which nothing ran", untouched.respond(refusedIn(untouched)).status(), 429)

	mutation, batch, stream := r.visit("a"), r.visit("a"), r.visit("a")
	mutation.query("mutation { a b }")
	mutation.fetch("orders")
	batch.post(`[{"query":"{ a }"},{"query":"{ b }"}]`)
	stream.query("{ a { ... @defer { b } } }")
	for name, reply := range map[string]answer{
		"mutation": mutation.respond(refusedIn(mutation)),
		"batch":    batch.respond(refusedIn(batch)),
		"stream":   stream.call("SupergraphResponse", object{"hasNext": false, "body": object{"incremental": []object{refusedIn(stream)}}}),
	} {
		if reply.Control != nil || reply.Headers != nil || !strings.Contains(string(reply.Body), revealed) {
			t.Errorf("%s: %s", name, reply.Text)
		}
	}
}

func TestARefundIsMeasuredFromTheResponse(t *testing.T) {
	v := newRig(t, "cost: {refund: true}\n"+costBudget).visit("a")
	v.post(`{"query":"query($n: Int, $p: String) { x: a(first: $n, p: $p) { b } }","variables":{"n":100,"p":"secret"}}`)
	want(t, "asks for the response", v.context[coprocessor.KeySettle] == true, true)
	want(t, "keeps other variables", strings.Contains(v.context["graphquota::document"].(string), "secret"), false)
	for range 2 {
		v.respond(object{"data": json.RawMessage(`{"x":[{"b":1},{"b":2},{"b":3}]}`)})
		want(t, "left", v.left("a"), 997)
	}
}

func TestALeaseIsHeldUntilTheLastPart(t *testing.T) {
	r := newRig(t, `for_instance: {q: {by: [caller], rules: [{concurrent: 1}]}}`)
	sent := func(contentType string) object {
		return object{"headers": object{"content-type": []string{contentType}}}
	}

	stream := r.visit("a")
	stream.query("{ ... @defer { a } }")
	stream.respond(object{}, object{"hasNext": true})
	stream.call("RouterResponse", sent("multipart/mixed;boundary=graphql"))
	want(t, "after the first part", r.left("a"), 0)
	stream.call("SupergraphResponse", object{"hasNext": false, "body": object{}})
	want(t, "after the last part", r.left("a"), 1)

	for _, query := range []string{"{ a }", "{ @defer"} {
		v := r.visit("a")
		want(t, query, v.query(query).status(), 200)
		want(t, "reply", v.call("RouterResponse", sent("application/json")).Text, `{"version":1,"stage":"RouterResponse"}`)
		want(t, "after "+query, r.left("a"), 1)
	}
}

func TestPlannedFetches(t *testing.T) {
	fetch := func(name string) string { return `{"kind":"Fetch","serviceName":"` + name + `"}` }
	condition := `{"kind":"Condition","condition":"c","ifClause":{"nodes":[` + fetch("a") + `,` + fetch("b") + `]},` +
		`"elseClause":{"nodes":[` + fetch("a") + `,` + fetch("a") + `]}}`
	for _, c := range [][3]string{
		{`null`, ``, ""},
		{`{"kind":"Sequence","nodes":[` + fetch("a") + `,{"kind":"Flatten","node":` + fetch("b") + `}]}`, ``, "a b"},
		{`{"kind":"Defer","primary":{"node":null},"deferred":[{"node":` + fetch("b") + `}]}`, ``, "b"},
		{`{"kind":"Subscription","primary":{"serviceName":"a"},"rest":` + fetch("b") + `}`, ``, "a"},
		{condition, `{"c":true}`, "a b"},
		{condition, `{"c":false}`, "a a"},
		{condition, `{}`, "a b a"},
	} {
		plan, body := jsonscan.Value(`{"root":`+c[0]+"}"), jsonscan.Value(`{"variables":`+cmp.Or(c[1], "null")+"}")
		want(t, c[0]+c[1], strings.Join(plannedServices(&overload.Work{}, plan, body), " "), c[2])
	}
	known := []string{"shop", "shop_EU_1"}
	want(t, "a connector", plannedFetch("shop_Query_items_0", known).Subgraph, "shop")
	want(t, "a subgraph that looks like one", plannedFetch("shop_EU_1", known).Connector, false)
}

func TestARequestThatMayFailNegotiationTakesItsLeaseLater(t *testing.T) {
	for _, c := range []struct {
		contentType, accept string
		early               int64
	}{
		{"application/json", "*/*", 1},
		{"application/json; charset=UTF-8", "multipart/mixed;deferSpec=20220824, application/json;q=0.9, text/html", 1},
		{"application/xml", "*/*", 0},
		{"application/json", `text/plain;x=",*/*,"`, 0},
	} {
		v := newRig(t, `for_instance: {q: {by: [caller], rules: [{concurrent: 1}]}}`).visit("a")
		v.call("RouterRequest", object{"body": `{"query":"{ a }"}`, "headers": object{"content-type": []string{c.contentType}, "accept": []string{c.accept}}})
		want(t, c.contentType+" "+c.accept, 1-v.left("a"), c.early)
		v.call("SupergraphRequest", object{"body": object{"query": "{ a }"}})
		want(t, "while it runs", v.left("a"), 0)
		v.respond(object{})
		want(t, "when it is done", v.left("a"), 1)
	}
}

func TestReceiptsOfOneRequestNeverLeakIntoAnother(t *testing.T) {
	r := newRig(t, `for_instance:
  own: {when: {caller: a}, by: [caller], rules: [{concurrent: 99}]}
  shared: {when: {caller: b}, rules: [{concurrent: 1}]}`)
	for range 20 {
		v := r.visit("b")
		want(t, "status", v.query("{ a }").status(), 200)
		r.visit("a").query("{ a }")
		v.call("RouterResponse", nil)
	}
}
