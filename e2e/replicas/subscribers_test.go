package replicas

import (
	"bufio"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/coder/websocket"

	"graphquota/internal/limiter"
	"graphquota/internal/testbed"
)

const (
	subscribing = `{"query":"subscription { prices }"}`
	priceEvent  = `{"data":{"prices":1}}`
	// withoutHeaders is a parameter that has the server send nothing at all.
	withoutHeaders = "silent"
)

var socketProtocols = []string{"graphql-transport-ws"}

// exchange is two proxies on one store, in front of a server that sends an event whenever the test says so.
type exchange struct {
	*testing.T
	fleet              testbed.Fleet
	fronts, recordings []string
	// store is the policy's line for that.
	store  string
	opened int
	// feeds has a channel for each subscription that may reach the server, under its name.
	feeds sync.Map
}

// startExchange gives the account acme the tier free, and the API keys one and two.
func startExchange(t *testing.T, store, quotas string) *exchange {
	x := &exchange{T: t, store: "store: {" + store + ", circuit_breaker: {failures: 1, open_for: 200ms}}\n"}
	server := httptest.NewServer(http.HandlerFunc(x.serve))
	t.Cleanup(server.Close)
	for range 2 {
		front, recording := testbed.FreeAddress(t), filepath.Join(t.TempDir(), "traffic.jsonl")
		flags := []string{"--admin-token", adminToken, "--upstream", server.URL, "--proxy-listen", front, "--drain-delay", "0s"}
		if strings.Contains(quotas, "1mo") {
			flags = append(flags, "--record", recording)
		}
		x.fleet = append(x.fleet, testbed.StartSidecar(t, x.policy(quotas), flags...))
		x.fronts, x.recordings = append(x.fronts, "http://"+front+"/graphql?feed="), append(x.recordings, recording)
	}
	x.putRecord(`"tier": "free"`, "one", "two")
	return x
}

func (x *exchange) policy(quotas string) string {
	accounts := "records: true, grants: true"
	if strings.Contains(quotas, "1mo") {
		accounts += ", history: 30d"
	}
	return "version: 1\ncallers: {api_keys: {header: x-api-key}}\naccounts: {" + accounts + "}\n" + x.store + "for_environment:\n  " + quotas + "\n"
}

func (x *exchange) reload(quotas string) {
	x.Helper()
	for _, s := range x.fleet {
		s.Reload(x.policy(quotas))
	}
}

// putRecord goes through each replica, so that all have the record when it returns.
func (x *exchange) putRecord(members string, keys ...string) {
	x.Helper()
	var listed []string
	for _, key := range keys {
		listed = append(listed, fmt.Sprintf(`{"name": %q, "sha256": "%x"}`, key, sha256.Sum256([]byte(key))))
	}
	x.putEverywhere("accounts/acme", fmt.Sprintf(`{%s, "keys": [%s]}`, members, strings.Join(listed, ",")))
}

func (x *exchange) putEverywhere(route, body string) {
	x.Helper()
	for _, s := range x.fleet {
		callAdmin(x.T, s, http.MethodPut, route, body)
	}
}

func (x *exchange) serve(w http.ResponseWriter, r *http.Request) {
	feed, _ := x.feeds.Load(r.URL.Query().Get("feed"))
	events, ctx := feed.(chan struct{}), r.Context()
	send := func() {
		_, _ = io.WriteString(w, "event: next\ndata: "+priceEvent+"\n\n")
		_ = http.NewResponseController(w).Flush()
	}
	if r.Header.Get("Upgrade") != "" {
		conn, err := websocket.Accept(w, r, &websocket.AcceptOptions{Subprotocols: socketProtocols})
		if err != nil {
			return
		}
		defer func() { _ = conn.CloseNow() }()
		_, _, _ = conn.Read(ctx)
		if _, _, err := conn.Read(ctx); err != nil {
			return
		}
		_ = conn.Write(ctx, websocket.MessageText, []byte(`{"type":"ping"}`))
		ctx = conn.CloseRead(ctx)
		send = func() {
			_ = conn.Write(ctx, websocket.MessageText, []byte(`{"type":"next","id":"1","payload":`+priceEvent+"}"))
		}
	} else if _, _ = io.Copy(io.Discard, r.Body); !r.URL.Query().Has(withoutHeaders) {
		w.Header().Set("Content-Type", "text/event-stream")
		_, _ = io.WriteString(w, "data: {}\n\n")
		_ = http.NewResponseController(w).Flush()
	}
	for {
		select {
		case <-events:
			send()
		case <-ctx.Done():
			return
		}
	}
}

// subscriber is a client with one subscription.
type subscriber struct {
	events chan struct{}
	// next returns the next message, or "" if the stream has ended.
	next  func() string
	close func()
}

// subscribe takes turns among the replicas, and then between server-sent events and WebSockets. It also returns
// the first message, which may be a refusal.
func (x *exchange) subscribe(key string) (*subscriber, string) {
	x.Helper()
	ctx, cancel := context.WithTimeout(x.Context(), testbed.Patience)
	s, name := &subscriber{events: make(chan struct{}, 1), close: cancel}, rand.Text()
	x.feeds.Store(name, s.events)
	url, header := x.fronts[x.opened%len(x.fronts)]+name, http.Header{"X-Api-Key": {key}, "Content-Type": {"application/json"}}
	if x.opened++; x.opened/2%2 == 1 {
		conn, _, err := websocket.Dial(ctx, url, &websocket.DialOptions{Subprotocols: socketProtocols, HTTPHeader: header}) //nolint:bodyclose // Dial closes it.
		testbed.Must(x, err)
		for _, message := range []string{`{"type":"connection_init"}`, `{"type":"subscribe","id":"1","payload":` + subscribing + "}"} {
			testbed.Must(x, conn.Write(ctx, websocket.MessageText, []byte(message)))
		}
		messages := make(chan string, 1)
		// A client reads all the time, and so answers a request to close.
		go func() {
			defer close(messages)
			for _, text, err := conn.Read(ctx); err == nil; _, text, err = conn.Read(ctx) {
				messages <- string(text)
			}
		}()
		s.next = func() string { return <-messages }
		return s, s.next()
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, strings.NewReader(subscribing))
	testbed.Must(x, err)
	request.Header = header
	response, err := http.DefaultClient.Do(request) //nolint:bodyclose // The end of the context closes it.
	testbed.Must(x, err)
	lines := bufio.NewScanner(response.Body)
	s.next = func() string {
		for lines.Scan() {
			if strings.Contains(lines.Text(), "{") {
				return lines.Text()
			}
		}
		return ""
	}
	return s, s.next()
}

// open opens so many subscriptions, all of which must be admitted.
func (x *exchange) open(key string, count int) (all []*subscriber) {
	x.Helper()
	for len(all) < count {
		switch s, first := x.subscribe(key); {
		case strings.Contains(first, "LIMITER_BUSY"):
		case first == "" || strings.Contains(first, "message"):
			x.Fatalf("subscription %d of %d got %q", len(all)+1, count, first)
		default:
			all = append(all, s)
		}
	}
	return all
}

// expectFull requires that each replica refuses one more.
func (x *exchange) expectFull(key, words string) {
	x.Helper()
	for range x.fronts {
		s, first := x.subscribe(key)
		if s.close(); !strings.Contains(first, words) {
			x.Fatalf("one more subscription got %q, want %q", first, words)
		}
	}
}

// receive has the server send up to so many events. It returns how many came, and the message that came in place of the next.
func (s *subscriber) receive(events int) (came int, ending string) {
	for ; came < events; came++ {
		s.events <- struct{}{}
		if message := s.next(); !strings.Contains(message, priceEvent) {
			return came, message
		}
	}
	return came, ""
}

func (x *exchange) expectEvents(all []*subscriber, each int) {
	x.Helper()
	for i, s := range all {
		if came, ending := s.receive(each); came != each {
			x.Fatalf("subscription %d got %d of %d events, and then %q", i+1, came, each, ending)
		}
	}
}

// held is what the store counts of the account's subscriptions under its plan.
func (x *exchange) held() int64 {
	for _, line := range fetchAdmin[limiter.Balances](x.T, x.fleet[1], http.MethodGet, "balances?account=acme").Lines {
		if strings.HasSuffix(line.Rule, ".subscriptions") && line.InForce && line.Shared {
			return line.Used
		}
	}
	return -1
}

func closeAll(all []*subscriber) {
	for _, s := range all {
		s.close()
	}
}
