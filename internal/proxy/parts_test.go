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
	const many = MaxBody/1024 + 500
	long := items(many, `{"id":"`+strings.Repeat("x", 1014)+`"}`)
	large, deep := `{"data":{"a":`+long+`}}`, strings.Repeat("[", 5000)+strings.Repeat("]", 5000)
	for name, c := range map[string]struct {
		policy, query, contentType, body string
		packed                           bool
		least, most                      int64
	}{
		"deferred by path":            {surcharged, deferred, multipart, inParts(first+"}", `{"incremental":[{"path":["a",0],"data":{"b":`+items(30, "{}")+`}},{"path":["a",1],"data":{"b":[{}]}}]}`), false, 51, 51},
		"deferred by id":              {surcharged, deferred, multipart, inParts(first+`,"pending":[{"id":"0","path":["a",0]}]}`, `{"incremental":[{"id":"0","data":{"b":`+items(30, "{}")+`}}]}`), false, 50, 50},
		"a wide list":                 {surcharged, `{ a(first: 40) { ... @defer { b { id } } } }`, multipart, inParts(first+"}", `{"incremental":[{"path":["a",0],"data":{"b":`+items(300, "{}")+`}}]}`), false, 320, 320},
		"streamed items":              {surcharged, `{ a(first: 2) @stream { id } }`, multipart, inParts(first+"}", `{"incremental":[{"path":["a",20],"items":`+items(30, "{}")+`}]}`), false, 50, 50},
		"fewer in parts":              {surcharged, `{ a(first: 90) { id } }`, events, "event: next\ndata: " + first + "}\n\n", false, 90, 90},
		"more as an event":            {surcharged, `{ a(first: 2) { id } }`, events, "event: next\ndata: " + first + "}\n\n", false, 20, 20},
		"packed events":               {surcharged, `{ a(first: 2) { id } }`, events, "event: next\ndata: " + first + "}\n\n", true, 20, 20},
		"too large":                   {surcharged, `{ a(first: 2) { id } }`, plain, large, false, many, many},
		"large and packed":            {surcharged, `{ a(first: 2) { id } }`, plain, large, true, many, many},
		"a list after a long text":    {surcharged, `{ b a(first: 2) { id } }`, plain, `{"data":{"b":"` + strings.Repeat("x", MaxBody) + `","a":` + items(30, "{}") + `}}`, false, 30, 30},
		"a large deferred part":       {surcharged, deferred, multipart, inParts(first+"}", `{"incremental":[{"data":{"b":`+long+`},"path":["a",0]}]}`, `{"incremental":[{"data":{"b":[{}]},"path":["a",1]}]}`), false, many + 21, many + 21},
		"a path beside the data":      {surcharged, deferred, events, "data: " + first + "}\n\ndata: " + `{"data":{"b":` + items(30, "{}") + `},"path":["a",0]}` + "\n\n", false, 50, 50},
		"increments beside the data":  {surcharged, deferred, multipart, inParts(first + `,"incremental":[{"path":["a",0],"data":{"b":` + items(30, "{}") + `}}]}`), false, 50, 50},
		"an id that is not known":     {surcharged, deferred, multipart, inParts(first+"}", `{"incremental":[{"id":"9","data":{"b":`+items(30, "{}")+`}}]}`), false, 50, 50},
		"a list after deep nesting":   {surcharged, `{ b a(first: 2) { id } }`, plain, `{"data":{"b":` + deep + `,"a":` + items(30, "{}") + `}}`, false, 30, 30},
		"a report after deep nesting": {metered, `{ ask }`, plain, `{"data":{"ask":` + deep + `},"extensions":{"tokens":700}}`, false, 700, 700},
		"a failure after too much":    {guarded, `mutation { login { token } }`, plain, `{"data":{"login":[{"token":"` + strings.Repeat("x", MaxBody) + `"},{"token":null}]}}`, false, 1, 1},
		"a report after too much":     {metered, `{ ask }`, plain, large[:len(large)-1] + `,"extensions":{"tokens":700}}`, false, 700, 700},
		"an alias after too much":     {metered, `{ ask }`, events, "data: " + large[:len(large)-2] + `,"b":{"extensions":{"tokens":0}}}}` + "\n\n", false, 50, 50},
		"a late report":               {metered, `{ ask }`, multipart, inParts(`{"data":{},"hasNext":true}`, `{"hasNext":false,"extensions":{"tokens":7}}`), false, 7, 7},
		"two reports":                 {metered, `{ ask }`, multipart, inParts(`{"data":{},"extensions":{"tokens":1}}`, `{"extensions":{"tokens":7}}`), false, 50, 50},
		"a login":                     {guarded, `mutation { login { token } }`, events, "event: next\ndata: " + `{"data":{"login":{"token":"t"}}}` + "\n\n", false, 0, 0},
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

func TestEachPartOfABatchIsBilledToItsOwnOperation(t *testing.T) {
	const (
		lists  = `[{"query":"{ a(first: 1) { ... @defer { b(first: 1) { id } } } }"},{"query":"{ c(first: 1) { id } }"}]`
		logins = `[{"query":"mutation { login { token } }"},{"query":"mutation { login: guest { token } }"}]`
	)
	thirty := items(30, "{}")
	for name, c := range map[string]struct {
		policy, batch, body string
		want                int64
	}{
		"in order":     {surcharged, lists, inParts(`{"data":{"a":[{}]},"hasNext":true}`, `{"incremental":[{"path":["a",0],"data":{"b":`+thirty+`}}],"hasNext":false}`, `{"data":{"c":`+thirty+`}}`), 61},
		"out of order": {surcharged, lists, inParts(`{"requestIndex":1,"data":{"c":`+thirty+`}}`, `{"requestIndex":0,"data":{"a":`+thirty+`}}`), 60},
		"a late login": {guarded, logins, inParts(`{"requestIndex":1,"data":{"login":{"token":"t"}}}`, `{"requestIndex":0,"data":{"login":null}}`), 1},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, c.policy, func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Content-Type", `multipart/mixed; boundary="-"`)
				_, _ = io.WriteString(w, c.body)
			})
			r.expect(r.send("POST /", c.batch), http.StatusOK, c.body)
			r.expectUsed(c.want)
		})
	}
}

func TestALargeBatchThatWeAnswerInPartStillPays(t *testing.T) {
	batch := `[{"extensions":{"persistedQuery":{"version":1,"sha256Hash":"` + strings.Repeat("0", 64) + `"}}},{"query":"{ ask }"}]`
	for status, want := range map[int]int{http.StatusOK: http.StatusBadGateway, http.StatusBadRequest: http.StatusBadRequest} {
		r := newRig(t, metered, func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(status)
			_, _ = io.WriteString(w, `[{"data":{"ask":"`+strings.Repeat("x", MaxBody)+`"},"extensions":{"tokens":700}}]`)
		})
		r.expect(r.send("POST /", batch), want, "")
		r.expectUsed(700)
	}
}

func TestAResponseThatIsBrokenOffStillPaysForItsReport(t *testing.T) {
	r := newRig(t, metered+"cost: {refund: true, surcharge: true}\nstore: {url: memory}\nfor_environment: {work: {rules: [{cost: 9, per: 1h}]}}", answering(`{"data":{"ask":"`+strings.Repeat("x", 1<<20)+`"},"extensions":{"tokens":700}}`))
	r.front.bytes.Take(overload.Owner{Name: "127.0.0.1\x00responses", Anonymous: true}, heldBytes/2)
	if got := r.send("POST /", `{"query":"{ ask }"}`); len(got.body) > 1<<20 {
		t.Error("the response was not broken off")
	}
	r.expectUsed(700)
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
