package proxy

import (
	"bufio"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"graphquota/internal/policy"
)

const (
	subscribing = `{"query":"subscription { a }"}`
	event       = "event: next\ndata: {\"data\":{\"a\":1}}\n\n"
)

func streamRules(rules string) string {
	return "for_instance: {q: {by: [caller], rules: [" + rules + "]}}"
}

// streaming answers with some text, and stays open.
func streaming(contentType, text string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", contentType)
		_, _ = io.WriteString(w, text+r.Header.Get("Accept-Encoding"))
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	}
}

// subscribe returns a stream once it has delivered a line.
func (r *rig) subscribe() io.Closer {
	r.Helper()
	response, err := http.Post(r.url+"/graphql", "application/json", strings.NewReader(subscribing))
	if err != nil {
		r.Fatal(err)
	}
	r.Cleanup(func() { _ = response.Body.Close() })
	if line, err := bufio.NewReader(response.Body).ReadString('\n'); err != nil {
		r.Fatalf("got %s, %q and %v", response.Status, line, err)
	}
	return response.Body
}

func TestAStreamHoldsASubscriptionAndNoConcurrent(t *testing.T) {
	r := newRig(t, streamRules("{subscriptions: 2}, {concurrent: 1}"), streaming("text/event-stream", event))
	first := r.subscribe()
	r.subscribe()
	r.expect(r.send("POST /graphql", subscribing), 429, "the limit on open subscriptions in quota 'q' is 2.")
	r.expect(r.send("POST /graphql", "["+subscribing+","+subscribing+"]"), 400, "part of a batch")
	_ = first.Close()
	r.awaitUsed(1)
	r.subscribe()
}

func TestAPlaceIsRenewedAndNotDoubled(t *testing.T) {
	r := newRig(t, streamRules("{subscriptions: 2}"), streaming("text/event-stream", event))
	stream := r.subscribe()
	r.front.checkSubscriptions(time.Now().Add(policy.SubscriptionLease))
	r.expectUsed(1)
	_ = stream.Close()
	r.awaitUsed(0)
}

func TestASubscriptionThatIsAnsweredAtOnceFreesItsPlace(t *testing.T) {
	r := newRig(t, streamRules("{subscriptions: 1}"), answering(`{"errors":[]}`))
	r.expect(r.send("POST /graphql", subscribing), 200, "errors")
	r.awaitUsed(0)
	r.upstream.Close()
	r.expect(r.send("POST /graphql", subscribing), 502, codeUnreachable)
	r.awaitUsed(0)
}

func TestEventsEndAStream(t *testing.T) {
	large := `{"data":{"a":"` + strings.Repeat("x", 100_000) + `"}}`
	for contentType, text := range map[string]string{
		"text/event-stream":                 ":\n\nevent: next\ndata: " + large + "\n\n",
		"multipart/mixed; boundary=graphql": "\r\n--graphql\r\n\r\n{}\r\n--graphql\r\n\r\n" + large,
		"application/jsonl":                 large + "\n",
	} {
		r := newRig(t, streamRules("{events: 3, per: 1h}"), streaming(contentType, strings.Repeat(text, 5)))
		got := r.expect(r.send("POST /graphql", subscribing, "Accept-Encoding: br"), 200, "the limit on events in quota 'q' is 3 per 1h.")
		if events := strings.Count(got.body, large); events != 3 {
			t.Errorf("%s: %d events were delivered", contentType, events)
		}
	}
}

func TestAClientCannotHaveItsEventsCompressed(t *testing.T) {
	r := newRig(t, streamRules("{events: 3, per: 1h}"), func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, "<"+r.Header.Get("Accept-Encoding")+">")
	})
	r.expect(r.send("POST /graphql", subscribing, "Accept-Encoding: gzip"), 200, "<>")
	r.expect(r.send("POST /graphql", dear, "Accept-Encoding: gzip"), 200, "<gzip>")
}

func TestASharedStreamCarriesOnlyWhatJoinedIt(t *testing.T) {
	const token = "X-Graphql-Event-Stream-Token: t"
	r := newRig(t, streamRules("{subscriptions: 1}"), func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		_, _ = io.WriteString(w, "event: next\ndata: {\"id\":\"1\",\"payload\":{\"data\":1}}\n\n:end\n\n")
	})
	for _, path := range []string{"/graphql/stream", "/health"} {
		if got := r.send("GET "+path, "", token); got.body != ":end\n\n" {
			t.Errorf("%s gave %q", path, got.body)
		}
	}
	r.expect(r.send("POST /graphql", `{"query":"subscription { a }","extensions":{"operationId":"1"}}`, token), 404, "same replica")
	r.expect(r.send("GET /persisted/1", "", token), 400, "--pass")
	r.expectUsed(0)
}

func TestSubscriptionsAndEventsOnAWebSocket(t *testing.T) {
	for protocol, words := range map[string][2]string{currentProtocol: {"subscribe", "complete"}, legacyProtocol: {"start", "stop"}} {
		r := newRig(t, streamRules("{subscriptions: 1}, {events: 2, per: 1h}"), socketServer(nil))
		start := func(id string) string {
			return `{"id":"` + id + `","type":"` + words[0] + `","payload":` + subscribing + "}"
		}
		s := r.dial(protocol)
		s.ask(start("a"), twoItems)
		r.dial(protocol).ask(start("b"), "open subscriptions")
		s.ask(`{"id":"a","type":"` + words[1] + `"}`)
		s.ask(start("a"), twoItems)
		_ = s.conn.CloseNow()
		r.awaitUsed(0)
		r.dial(protocol).ask(start("c"), "the limit on events")
		r.expectUsed(0)
	}
}

func TestAStreamsTokenHidesNoPersistedID(t *testing.T) {
	const token = "X-Graphql-Event-Stream-Token: t"
	r := newRig(t, budget, answering(twoItems))
	r.expect(r.send("POST /graphql", `{"query":"{ a }","extensions":{"operationId":"1"}}`, token), 200, twoItems)
	r.expect(r.send("POST /graphql", `{"query":"{ a }","extensions":{"operationId":"1"}}`), 400, "not its own")
	for _, ids := range []string{
		`"extensions":{"operationId":"web/1"}`, `"id":"1","extensions":{"operationId":"1"}`, `"extensions":{"operation_id":"1"}`,
		`"extensions":{"operationId":"1","persistedQuery":{"sha256Hash":"1"}}`,
	} {
		r.expect(r.send("POST /graphql", `{"query":"{ a }",`+ids+"}", token), 400, "not its own")
	}
}
