package proxy

import (
	"compress/gzip"
	"crypto/rand"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"graphquota/internal/overload"
	"graphquota/internal/router/inflight"
)

const (
	surcharged = "cost: {refund: true, surcharge: true}\nfor_instance: {q: {by: [caller], rules: [{cost: 1000, per: 1h}]}}\n"
	metered    = "units: {tokens: {from: {extension: tokens}, hold: {Query.ask: 50}}}\nfor_instance: {q: {by: [caller], rules: [{tokens: 1000, per: 1h}]}}\n"
	guarded    = "for_instance: {q: {when: {field: Mutation.login}, by: [caller], free_if_returned: token, rules: [{fields: 5, per: 1h}]}}\n"
)

func items(count int, item string) string {
	return "[" + strings.Repeat(item+",", count-1) + item + "]"
}

func inParts(parts ...string) string {
	return "\r\n---\r\ncontent-type: application/json\r\n\r\n" + strings.Join(parts, "\r\n---\r\ncontent-type: application/json\r\n\r\n") + "\r\n-----\r\n"
}

func TestTheFormOfAResponseDoesNotHideItsOutcome(t *testing.T) {
	const multipart, events, plain = `multipart/mixed; boundary="-"`, "text/event-stream", "application/json"
	first := `{"data":{"a":` + items(20, "{}") + `},"hasNext":true`
	deferred := `{ a(first: 2) { ... @defer { b(first: 2) { id } } } }`
	large := `{"data":{"a":` + items(2*MaxBody/1024, `{"id":"`+strings.Repeat("x", 1014)+`"}`) + `}}`
	for name, c := range map[string]struct {
		policy, query, contentType, body string
		packed                           bool
		least, most                      int64
	}{
		"deferred by path":        {surcharged, deferred, multipart, inParts(first+"}", `{"incremental":[{"path":["a",0],"data":{"b":`+items(30, "{}")+`}},{"path":["a",1],"data":{"b":[{}]}}]}`), false, 51, 51},
		"deferred by id":          {surcharged, deferred, multipart, inParts(first+`,"pending":[{"id":"0","path":["a",0]}]}`, `{"incremental":[{"id":"0","data":{"b":`+items(30, "{}")+`}}]}`), false, 50, 50},
		"a wide list":             {surcharged, `{ a(first: 40) { ... @defer { b { id } } } }`, multipart, inParts(first+"}", `{"incremental":[{"path":["a",0],"data":{"b":`+items(300, "{}")+`}}]}`), false, 320, 320},
		"streamed items":          {surcharged, `{ a(first: 2) @stream { id } }`, multipart, inParts(first+"}", `{"incremental":[{"path":["a",20],"items":`+items(30, "{}")+`}]}`), false, 50, 50},
		"fewer in parts":          {surcharged, `{ a(first: 90) { id } }`, events, "event: next\ndata: " + first + "}\n\n", false, 90, 90},
		"more as an event":        {surcharged, `{ a(first: 2) { id } }`, events, "event: next\ndata: " + first + "}\n\n", false, 20, 20},
		"packed events":           {surcharged, `{ a(first: 2) { id } }`, events, "event: next\ndata: " + first + "}\n\n", true, 20, 20},
		"too large":               {surcharged, `{ a(first: 2) { id } }`, plain, large, false, MaxBody/1024 - 1, MaxBody/1024 + 1},
		"large and packed":        {surcharged, `{ a(first: 2) { id } }`, plain, large, true, MaxBody/1024 - 1, MaxBody/1024 + 1},
		"a report after too much": {metered, `{ ask }`, plain, large[:len(large)-1] + `,"extensions":{"tokens":700}}`, false, 700, 700},
		"an alias after too much": {metered, `{ ask }`, events, "data: " + large[:len(large)-2] + `,"b":{"extensions":{"tokens":0}}}}` + "\n\n", false, 50, 50},
		"a late report":           {metered, `{ ask }`, multipart, inParts(`{"data":{},"hasNext":true}`, `{"hasNext":false,"extensions":{"tokens":7}}`), false, 7, 7},
		"two reports":             {metered, `{ ask }`, multipart, inParts(`{"data":{},"extensions":{"tokens":1}}`, `{"extensions":{"tokens":7}}`), false, 50, 50},
		"a login":                 {guarded, `mutation { login { token } }`, events, "event: next\ndata: " + `{"data":{"login":{"token":"t"}}}` + "\n\n", false, 0, 0},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, c.policy, func(w http.ResponseWriter, _ *http.Request) {
				if w.Header().Set("Content-Type", c.contentType); !c.packed {
					_, _ = io.WriteString(w, c.body)
					return
				}
				w.Header().Set("Content-Encoding", "gzip")
				packer := gzip.NewWriter(w)
				_, _ = io.WriteString(packer, c.body)
				_ = packer.Close()
			})
			if got := r.send("POST /", `{"query":"`+c.query+`"}`); got.body != c.body {
				t.Errorf("the client got %d %.200s", got.status, got.body)
			}
			if name == "a login" {
				for range 9 {
					r.expect(r.send("POST /", `{"query":"`+c.query+`"}`), http.StatusOK, "token")
				}
			} else if used := r.used(); used < c.least || used > c.most {
				t.Errorf("%d are used, want from %d to %d", used, c.least, c.most)
			}
		})
	}
}

func TestAClientsSlowBodiesDoNotKeepItsResponsesFromBeingMeasured(t *testing.T) {
	r := newRig(t, surcharged, answering(`{"data":{"a":`+items(900, `{"id":"`+strings.Repeat("x", 500)+`"}`)+`}}`))
	r.front.bytes.Take(overload.Owner{Name: "127.0.0.1", Anonymous: true}, heldBytes/2)
	r.expect(r.send("POST /", `{"query":"{ a(first: 2) { id } }"}`), http.StatusOK, "data")
	r.expectUsed(900)
}

func TestASubgraphsLargeResponseDoesNotHideItsReport(t *testing.T) {
	var subgraphs *Subgraphs
	large := `{"data":{"ask":"` + strings.Repeat("x", MaxBody+1<<20) + `"},"extensions":{"tokens":700}}`
	subgraph := httptest.NewServer(answering(large))
	defer subgraph.Close()
	r := newRig(t, metered, func(w http.ResponseWriter, request *http.Request) {
		fetch, fetched := httptest.NewRequest(http.MethodPost, "/", strings.NewReader(`{"query":"{ ask }"}`)), httptest.NewRecorder()
		fetch.Header.Set(inflight.Header, request.Header.Get(inflight.Header))
		if subgraphs.Serve(fetched, fetch, "pricing"); fetched.Body.String() == large {
			_, _ = io.WriteString(w, `{"data":{"ask":"whole"}}`)
		}
	}, "pricing")
	subgraphs = NewSubgraphs(r.front.Core, map[string]*url.URL{"pricing": mustParse(subgraph.URL)})
	r.expect(r.send("POST /", `{"query":"{ ask }"}`), http.StatusOK, "whole")
	r.expectUsed(700)
}

func TestAResponseThatFindsNoRoomIsPaidForAsFarAsItGoes(t *testing.T) {
	const size = 500
	r := newRig(t, surcharged, answering(`{"data":{"a":`+items(900, `{"id":"`+strings.Repeat("x", size)+`"}`)+`}}`))
	r.front.bytes.Take(overload.Owner{Name: "127.0.0.1\x00responses", Anonymous: true}, heldBytes/2)
	response, err := http.Post(r.url, "application/json", strings.NewReader(`{"query":"{ a(first: 2) { id } }"}`))
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	got, err := io.Copy(io.Discard, response.Body)
	if used := r.used(); err == nil || used < got/(size+10)-1 {
		t.Errorf("the client got %d bytes and %v, and paid %d", got, err, used)
	}
}

func TestAResponseThatGetsNoTurnPaysItsSurcharge(t *testing.T) {
	r := newRig(t, surcharged, answering(`{"data":{"a":`+items(900, `{"id":"`+strings.Repeat("x", 2000)+`"}`)+`}}`))
	r.front.Guard.SetStoreTimeout(0)
	for range 2 {
		work := r.front.Guard.Begin(t.Context(), time.Now())
		work.Identify(overload.Owner{Name: rand.Text()})
		_ = work.Spend(overload.FreeSteps + 1) // It fails if the first has taken the only turn.
		t.Cleanup(work.End)
	}
	r.expect(r.send("POST /", `{"query":"{ a(first: 2) { id } }"}`), http.StatusOK, "data")
	r.expectUsed(900)
}
