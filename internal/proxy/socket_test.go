package proxy

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"graphquota/internal/proxy/intake"
)

// socketServer answers each query with two items, once it may, and each subscription with one event.
func socketServer(may <-chan struct{}) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		conn, err := websocket.Accept(w, r, &websocket.AcceptOptions{Subprotocols: []string{currentProtocol, legacyProtocol}})
		if err != nil {
			return
		}
		defer func() { _ = conn.CloseNow() }()
		result := map[string]string{currentProtocol: "next", legacyProtocol: "data"}[conn.Subprotocol()]
		send := func(m intake.Message) { _ = conn.Write(r.Context(), websocket.MessageText, m.Text()) }
		for {
			_, text, err := conn.Read(r.Context())
			switch m := intake.SplitMessage(text); {
			case err != nil:
				return
			case m.Type == "connection_init":
				send(intake.Message{Type: "connection_ack"})
			case m.Type == "ping":
				_ = conn.Close(closeBadRequest, "")
			case strings.Contains(string(m.Payload), "subscription"):
				send(intake.Message{Type: result, ID: m.ID, Payload: []byte(twoItems)})
			case m.Payload != nil:
				go func() {
					<-may
					send(intake.Message{Type: result, ID: m.ID, Payload: []byte(twoItems)})
					send(intake.Message{Type: "complete", ID: m.ID})
				}()
			}
		}
	}
}

type testSocket struct {
	*rig
	conn *websocket.Conn
}

func (r *rig) dial(protocol string) testSocket {
	conn, _, err := websocket.Dial(r.Context(), r.url+"/graphql", &websocket.DialOptions{Subprotocols: []string{protocol}}) //nolint:bodyclose // Dial closes it.
	if err != nil {
		r.Fatal(err)
	}
	r.Cleanup(func() { _ = conn.CloseNow() })
	s := testSocket{r, conn}
	s.ask(`{"type":"connection_init"}`, "connection_ack")
	return s
}

// ask sends a message, and requires some text in each of the next messages, or in the error that comes instead.
func (s testSocket) ask(message string, texts ...string) {
	s.Helper()
	if message != "" {
		_ = s.conn.Write(s.Context(), websocket.MessageText, []byte(message))
	}
	for _, want := range texts {
		if _, text, err := s.conn.Read(s.Context()); !strings.Contains(fmt.Sprint(string(text), err), want) {
			s.Fatalf("after %s: got %s and %v, want %q", message, text, err, want)
		}
	}
}

func TestEachOperationOnAWebSocketIsCharged(t *testing.T) {
	always := make(chan struct{})
	close(always)
	for protocol, start := range map[string]string{currentProtocol: "subscribe", legacyProtocol: "start"} {
		s := newRig(t, strings.Replace(budget, "1000", "53", 1)+"cost: {refund: true}", socketServer(always)).dial(protocol)
		operation := `{"id":"x","type":"` + start + `","payload":{"query":` + sized + `,"variables":{"n":50}}}`
		s.ask(operation, `{"id":"x","type":`, "complete")
		s.ask(operation, twoItems, "complete")
		s.expectUsed(4)
		s.ask(operation, "RATE_LIMITED")
	}
}

func TestAStoppedQueryKeepsItsLeaseAndASubscriptionHasNone(t *testing.T) {
	finish := make(chan struct{})
	r := newRig(t, "for_instance: {q: {by: [caller], rules: [{concurrent: 1}]}}", socketServer(finish))
	s := r.dial(currentProtocol)
	s.ask(`{"id":"s","type":"subscribe","payload":{"query":"subscription { a }"}}`, twoItems)
	s.ask(`{"id":"q","type":"subscribe","payload":` + dear + `}`)
	s.ask(`{"id":"q","type":"complete"}`)
	s.ask(`{"id":"q","type":"subscribe","payload":`+dear+`}`, "RATE_LIMITED")
	_ = s.conn.CloseNow()
	r.dial(currentProtocol).ask(`{"id":"q","type":"subscribe","payload":`+dear+`}`, "RATE_LIMITED")
	close(finish)
	r.awaitUsed(0)
}

func TestAQueryKeepsItsLeaseIfItsClientHasTheUpstreamClose(t *testing.T) {
	r := newRig(t, "for_instance: {q: {by: [caller], rules: [{concurrent: 1}]}}", socketServer(t.Context().Done()))
	s := r.dial(currentProtocol)
	s.ask(`{"id":"q","type":"subscribe","payload":` + dear + `}`)
	s.ask(`{"type":"ping"}`, "4400")
	r.front.AwaitSockets(t.Context())
	r.expectUsed(1)
}

func TestWhatClosesAWebSocket(t *testing.T) {
	r := newRig(t, budget, socketServer(nil))
	r.dial(currentProtocol).ask(`{"type":"connection_init"}`, "4429")
	r.dial(currentProtocol).ask(`{"id":"1","type":"Subscribe","payload":`+dear+`}`, "4400")
	s := r.dial(currentProtocol)
	s.ask(`{"id":"s","type":"subscribe","payload":{"query":"subscription { a }"}}`, twoItems)
	r.front.CloseStreams()
	s.ask("", "StatusGoingAway")
}
