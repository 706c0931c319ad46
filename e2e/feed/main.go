// Command feed is a GraphQL server that has only subscriptions, over graphql-transport-ws and server-sent events.
// Each gets one order at once, and then more if --every says so. It listens on loopback, and prints its address.
package main

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"time"

	"github.com/coder/websocket"
)

var every = flag.Duration("every", 0, "the time between a subscription's events, or 0 for none after the first")

func main() {
	flag.Parse()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("http://%s\n", listener.Addr())
	log.Fatal(http.Serve(listener, http.HandlerFunc(serve)))
}

// deliver sends orders until that fails, or ctx ends.
func deliver(ctx context.Context, send func(result string) error) {
	for order, ticks := 0, time.Tick(*every); send(fmt.Sprintf(`{"data":{"orderPlaced":{"id":"%d"}}}`, order)) == nil; order++ {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
	}
}

func serve(w http.ResponseWriter, r *http.Request) {
	if r.Header["Upgrade"] != nil {
		serveSocket(w, r)
		return
	}
	_, _ = io.Copy(io.Discard, r.Body) // Only then does the server notice a client that hangs up.
	w.Header().Set("Content-Type", "text/event-stream")
	deliver(r.Context(), func(result string) error {
		fmt.Fprintf(w, "event: next\ndata: %s\n\n", result)
		return http.NewResponseController(w).Flush()
	})
}

func serveSocket(w http.ResponseWriter, r *http.Request) {
	conn, err := websocket.Accept(w, r, &websocket.AcceptOptions{Subprotocols: []string{"graphql-transport-ws"}})
	if err != nil {
		return
	}
	defer func() { _ = conn.CloseNow() }()
	for ctx := r.Context(); err == nil; {
		var text []byte
		var message struct{ Type, ID string }
		if _, text, err = conn.Read(ctx); err == nil {
			err = json.Unmarshal(text, &message)
		}
		switch message.Type {
		case "connection_init":
			err = conn.Write(ctx, websocket.MessageText, []byte(`{"type":"connection_ack"}`))
		case "subscribe":
			go deliver(ctx, func(result string) error {
				return conn.Write(ctx, websocket.MessageText, fmt.Appendf(nil, `{"id":%q,"type":"next","payload":%s}`, message.ID, result))
			})
		}
	}
}
