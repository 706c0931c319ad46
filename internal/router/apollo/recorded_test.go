package apollo

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"
)

// everything needs every stage.
const everything = `
callers: {trusted_proxies: 1}
graph: {reserve_from_plan: true}
cost: {refund: true}
caps: {depth: 9}
for_instance:
  callers: {by: [caller, ip], rules: [{requests: 99, per: 1m}, {cost: 9999, per: 1m}, {concurrent: 99}]}
  subgraphs: {by: [subgraph, kind], rules: [{fetches: 99, per: 1m}, {entities: 99, per: 1m}, {concurrent_fetches: 99}]}`

// recorded returns the calls that Apollo Router 2.17.0 made for some requests.
func recorded(t testing.TB) [][]byte {
	files, _ := filepath.Glob("testdata/*.jsonl")
	var calls [][]byte
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		calls = append(calls, bytes.Split(bytes.TrimSpace(text), []byte("\n"))...)
	}
	if len(calls) == 0 {
		t.Fatal("no recorded calls")
	}
	return calls
}

func TestRecordedCallsAreAdmittedAndRepliesAreDeterministic(t *testing.T) {
	one, other := newRig(t, everything), newRig(t, everything)
	for _, call := range recorded(t) {
		reply := one.send(call)
		want(t, "status", reply.status(), 200)
		want(t, "a second sidecar", other.send(call).Text, reply.Text)
	}
	want(t, "panics", one.panics, 0)
}

func FuzzEveryStageCallGetsAValidReply(f *testing.F) {
	for _, call := range recorded(f) {
		f.Add(call)
	}
	f.Add([]byte(`{"version":1,"stage":"SupergraphResponse","headers":{},"body":{"errors":[{"extensions":{"code":"RATE_LIMITED","graphquota.refusedFetch":{}}}]},` +
		`"context":{"entries":{"graphquota::request":{"v":2,"phase":9,"entryReceipts":[{"rule":"x","amount":-1}],"operation":{"reading":1,"cost":-1}},"graphquota::document":"{}"}}}`))
	r := newRig(f, everything)
	f.Fuzz(func(t *testing.T, payload []byte) {
		r.TB = t
		var call struct{ Stage string }
		_, err := r.Reply(t.Context(), callOf(payload), nil)
		want(t, "panics", r.panics, 0)
		if err != nil || json.Unmarshal(payload, &call) != nil || !utf8.Valid(payload) {
			return
		}
		reply := r.send(payload)
		if strings.HasSuffix(reply.Stage, "Request") {
			want(t, "control at a request stage", reply.Control != nil, true)
		} else {
			want(t, "continue or context at a response stage", string(reply.Control) == `"continue"` || reply.Context != nil, false)
		}
	})
}
