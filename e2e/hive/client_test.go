//go:build hive

package hive

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"
	"time"

	"golang.org/x/net/websocket"

	"graphquota/e2e/live"
	"graphquota/internal/router/model"
	"graphquota/internal/testbed"
)

// post sends a body with headers such as "Accept: text/plain". It may be called from any goroutine.
func post(t testing.TB, url, body string, headers ...string) *model.Response {
	t.Helper()
	request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, url, strings.NewReader(body)) // The URL is a router's.
	request.Header.Set("Content-Type", "application/json")
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Add(name, value)
	}
	response, err := live.Exchange(request)
	if err != nil {
		t.Error(err)
		return &model.Response{}
	}
	return response
}

func query(text string) string {
	body, _ := json.Marshal(mapping{"query": text}) // A string always encodes.
	return string(body)
}

func expect(t testing.TB, got *model.Response, status int, text string) {
	t.Helper()
	if got.Status != status || !strings.Contains(string(got.Body), text) {
		t.Errorf("got %d %.300s, want %d and %q", got.Status, got.Body, status, text)
	}
}

func (d *deployment) token(t testing.TB, caller string) string {
	return live.Token(t, d.Signer, caller, "free")
}

func (d *deployment) as(t testing.TB, caller string) string {
	return "Authorization: Bearer " + d.token(t, caller)
}

// socket is a connection that speaks graphql-transport-ws.
type socket struct {
	t    *testing.T
	conn *websocket.Conn
	sent int
}

// dial connects as through a proxy that has seen these addresses, and gives the headers in connection_init.
func dial(t *testing.T, url string, headers mapping, forwardedFor ...string) *socket {
	config, err := websocket.NewConfig("ws"+strings.TrimPrefix(url, "http"), url)
	testbed.Must(t, err)
	config.Protocol, config.Header["X-Forwarded-For"] = []string{"graphql-transport-ws"}, forwardedFor
	conn, err := websocket.DialConfig(config)
	testbed.Must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	testbed.Must(t, conn.SetDeadline(time.Now().Add(testbed.Patience)))
	testbed.Must(t, websocket.JSON.Send(conn, mapping{"type": "connection_init", "payload": headers}))
	var acknowledgement mapping
	testbed.Must(t, websocket.JSON.Receive(conn, &acknowledgement))
	return &socket{t: t, conn: conn}
}

// expect runs an operation, and requires some text in its first result.
func (s *socket) expect(text, document string, variables mapping) {
	s.t.Helper()
	s.sent++
	id := strings.Repeat("i", s.sent)
	testbed.Must(s.t, websocket.JSON.Send(s.conn, mapping{"type": "subscribe", "id": id, "payload": mapping{"query": document, "variables": variables}}))
	var message struct {
		ID      string
		Payload json.RawMessage
	}
	for message.ID != id {
		testbed.Must(s.t, websocket.JSON.Receive(s.conn, &message))
	}
	if !strings.Contains(string(message.Payload), text) {
		s.t.Errorf("%s: got %s, want %q", document, message.Payload, text)
	}
}
