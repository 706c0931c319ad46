package chain

import (
	"encoding/json"
	"maps"
	"strings"
	"testing"

	"graphquota/internal/policy"
	"graphquota/internal/router/apollo"
	"graphquota/internal/router/coprocessor"
)

const refusal = `{"break":429}`

func TestACallerThatTheyNameIsLimitedByThatName(t *testing.T) {
	var theirs string
	r := newRig(t, oneEach, answering(&theirs))
	for _, step := range []struct{ name, want string }{{"ann", `"continue"`}, {"bob", `"continue"`}, {"ann", refusal}} {
		theirs = `"context":{"entries":{"client_id":"` + step.name + `"}},"headers":{"x-user":["secret"]},"body":"{\"query\":\"{ b }\"}"`
		reply := r.send("RouterRequest", query)
		r.expect(reply["control"], step.want)
		r.expect(entries(reply)["client_id"], `"`+step.name+`"`)
		// The headers and body of a refusal go to the client, so their changes to the request must not be among them.
		text, admitted := encode(reply), step.want != refusal
		if strings.Contains(text, "secret") != admitted || strings.Contains(text, "{ b }") != admitted || admitted && entries(reply)[coprocessor.KeyRequest] == nil && entries(reply)["graphquota::headers"] == nil {
			t.Errorf("%s: %s", step.name, text)
		}
	}
}

func TestWeJudgeWhatTheRouterWillRun(t *testing.T) {
	const deep, shallow = `{ a { b { c } } }`, `{ a }`
	post := func(text string) string { return `"body":` + encode(encode(object{"query": text})) }
	for _, c := range []struct{ name, sent, theirs, want string }{
		{"their body is deep", `"method":"POST",` + post(shallow), post(deep), `{"break":400}`},
		{"their body is shallow", `"method":"POST",` + post(deep), post(shallow), `"continue"`},
		{"null changes nothing", `"method":"POST",` + post(deep), `"body":null,"headers":null,"context":null`, `{"break":400}`},
		{"the router ignores their path", `"method":"GET","path":"/?query={a{b{c}}}"`, `"path":"/?query={a}"`, `{"break":400}`},
	} {
		r := newRig(t, "caps: {depth: 2}", answering(&c.theirs))
		if got := encode(r.send("RouterRequest", c.sent+`,"context":{"entries":{}}`)["control"]); got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}

func TestTheirHeadersCountInAnyCase(t *testing.T) {
	var theirs string
	r := newRig(t, "callers: {trusted_proxies: 1}\nfor_instance: {q: {by: [ip], rules: [{requests: 1, per: 1h}]}}", answering(&theirs))
	for _, step := range []struct{ address, want string }{{"192.0.2.1", `"continue"`}, {"192.0.2.2", `"continue"`}, {"192.0.2.1", refusal}} {
		theirs = `"headers":{"X-Forwarded-For":["` + step.address + `"]}`
		r.expect(r.send("RouterRequest", query+`,"headers":{"x-forwarded-for":["192.0.2.9"]}`)["control"], step.want)
	}
}

func TestTheirBreakIsTheReplyAndSpendsNothing(t *testing.T) {
	theirs := `"control":{"break":401},"headers":{"www-authenticate":["Key"]},"body":"no","context":{"entries":{"why":1}}`
	r := newRig(t, oneEach, answering(&theirs))
	r.expect(r.send("RouterRequest", query), `{"version":1,"stage":"RouterRequest",`+theirs+`}`)
	theirs = ""
	r.expect(r.send("RouterRequest", query)["control"], `"continue"`)
}

func TestTheirChangesSurviveAtEveryStage(t *testing.T) {
	for _, stage := range policy.ChainStages {
		body := `{"data":1}`
		if strings.HasPrefix(stage, "Router") {
			body = `"{\"query\":\"{ b }\"}"`
		}
		theirs := `"headers":{"a":["b"]},"uri":"http://other/","body":` + body + `,"context":{"entries":{"k":1,"graphquota::held":"forged"}}`
		r := newRig(t, oneEach, answering(&theirs))
		reply := r.send(stage, `"method":"POST","headers":{},"context":{"entries":{}}`)
		r.expect([]any{reply["headers"], reply["uri"], reply["body"], entries(reply)["k"], entries(reply)[apollo.KeyHeld]}, `[{"a":["b"]},"http://other/",`+body+`,1,null]`)
		// At a response stage, "continue" would set the status to 200.
		if _, has := reply["control"]; has != isRequest(stage) {
			t.Errorf("%s: %s", stage, encode(reply))
		}
	}
}

func TestOurKeysOutliveWhatTheyDoToTheContext(t *testing.T) {
	const ours = `"graphquota::fetch::1":{},"apollo::supergraph::operation_kind":"query"`
	for _, c := range []struct{ stage, theirs, want string }{
		{"SubgraphResponse", ``, `null`},
		{"SubgraphResponse", `"context":{"entries":{}}`, `{` + ours + `}`},
		{"SubgraphResponse", `"context":{"entries":{"k":2,"graphquota::fetch::1":null}}`, `{"k":2,` + ours + `}`},
		{"SubgraphRequest", `"context":{"entries":{"k":1,"graphquota::fetch::1":{}}}`, `{"k":1}`},
	} {
		r := newRig(t, oneEach, answering(&c.theirs))
		reply := r.send(c.stage, `"context":{"entries":{"k":1,`+ours+`}}`)
		if c.want == `null` {
			r.expect(reply["context"], c.want)
		} else {
			r.expect(entries(reply), c.want)
		}
	}
}

// later returns a member that holds the context which the replies have made.
func later(context object, replies ...object) string {
	for _, reply := range replies {
		maps.Copy(context, entries(reply))
	}
	return `"context":` + encode(object{"entries": context})
}

func TestAStageWithoutOurConditionChargesNothingTwice(t *testing.T) {
	r := newRig(t, "for_instance: {q: {rules: [{cost: 2, per: 1h}, {requests: 2, per: 1h}]}}", echo)
	const request = `"method":"POST","body":"{\"query\":\"{ a { b } }\"}","context":{"entries":{}}`
	for range 2 {
		first := r.send("RouterRequest", request)
		r.expect(first["control"], `"continue"`)
		r.expect(r.send("SupergraphRequest", `"body":{"query":"{ a { b } }"},`+later(object{}, first))["control"], `"continue"`)
	}
	r.expect(r.send("RouterRequest", request)["control"], refusal)
}

func TestALaterPartOfAResponseFreesNoLease(t *testing.T) {
	r := newRig(t, "for_instance: {q: {rules: [{concurrent: 1}]}}", echo)
	const request = `"method":"POST","body":"{\"query\":\"{ a ... @defer { b } }\"}","context":{"entries":{}},` +
		`"headers":{"content-type":["application/json"],"accept":["multipart/mixed;deferSpec=20220824, application/json"]}`
	context := later(object{}, r.send("RouterRequest", request))
	r.send("RouterResponse", `"headers":{"content-type":["multipart/mixed"]},`+context)
	r.send("RouterResponse", context)
	r.expect(r.send("RouterRequest", request)["control"], refusal)
	r.send("SupergraphResponse", `"hasNext":false,"body":{"hasNext":false},`+context)
	r.expect(r.send("RouterRequest", request)["control"], `"continue"`)
}

func TestARefusedFetchStillBecomes429(t *testing.T) {
	var theirs string
	r := newRig(t, "for_instance: {q: {when: {subgraph: s}, rules: [{fetches: 1, per: 1h}]}}", answering(&theirs))
	context := later(object{}, r.send("RouterRequest", query))
	fetch := `"serviceName":"s","subgraphRequestId":"f",` + context
	r.send("SubgraphRequest", fetch)
	theirs = `"uri":"http://other/","body":{"query":"{ b }"},"headers":{"authorization":["secret"]}`
	refused := r.send("SubgraphRequest", fetch)
	r.expect([]any{refused["control"], refused["uri"], refused["headers"]}, `[`+refusal+`,null,null]`)

	for control, want := range map[string]string{`null`: refusal, `"continue"`: refusal, `{"break":418}`: `{"break":418}`} {
		theirs = `"control":` + control + `,"context":{"entries":{}},"headers":{"X-Theirs":["1"]}`
		reply := r.send("SupergraphResponse", `"statusCode":200,"headers":{"old":["1"]},"body":`+encode(refused["body"])+`,`+context)
		r.expect(reply["control"], want)
		headers, _ := reply["headers"].(object)
		if headers["x-theirs"] == nil || headers["retry-after"] == nil || headers["old"] != nil || strings.Contains(encode(reply["body"]), "refusedFetch") {
			t.Errorf("%s: %s", control, encode(reply))
		}
	}
}

// Whatever they answer, a reply that we accept gives valid JSON, and cannot write a key of ours.
func FuzzReply(f *testing.F) {
	f.Add(`{"version":1,"stage":"RouterResponse","control":{"break":400},"headers":{"A":["b"]},"body":"x","context":{"entries":{"graphquota::held":2}}}`)
	sent, _ := readMessage([]byte(`{"version":1,"stage":"RouterResponse","headers":{},"context":{"entries":{"graphquota::held":1}}}`))
	f.Fuzz(func(t *testing.T, text string) {
		theirs, err := readReply([]byte(text), "RouterResponse")
		if err != nil || !json.Valid([]byte(text)) {
			return
		}
		x := chainedCall{stage: "RouterResponse", sent: sent, theirs: theirs}
		for _, written := range [][]byte{x.appendReply(nil), x.changedCall([]byte("{}"))} {
			if m, _ := readMessage(written); !json.Valid(written) || m.has("context") && string(m.entries.Get(apollo.KeyHeld)) != "1" {
				t.Fatalf("%s gave %s", text, written)
			}
		}
	})
}
