// Command idle measures the memory and the CPU that the proxy takes for subscriptions that deliver nothing. Each
// has a connection of its own, and a place in Valkey that is renewed. The status is 1 if a target is missed.
package main

import (
	"bufio"
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"net/http"
	"os/exec"
	"strings"
	"time"

	"github.com/coder/websocket"
	"github.com/prometheus/procfs"
	"golang.org/x/sync/errgroup"

	"graphquota/internal/testbed"
)

const (
	mostMiB, mostPercent = 512, 5
	perCaller            = 20
	request              = `{"query":"subscription { orderPlaced { id } }"}`
	policy               = `version: 1
callers: {trusted_proxies: 1}
store: {url: %q, timeout: 1s}
accounts: {grants: true}
for_environment:
  streams: {by: [caller], rules: [{subscriptions: %d}, {events: 600, per: 1m}]}`
)

var (
	count   = flag.Int("subscriptions", 9000, "how many are open")
	idleFor = flag.Duration("for", 130*time.Second, "how long they stay idle; Go collects garbage at least every two minutes")
	overSSE = flag.Bool("sse", false, "use server-sent events, not WebSockets")
	feed    = flag.String("feed", "bin/feed", "the program of e2e/feed")

	errRefused = errors.New("the subscription was refused")
)

func main() {
	flag.Parse()
	if err := testbed.Run(measure); err != nil {
		log.Fatal(err)
	}
}

func measure(t testbed.T) {
	upstream, address := testbed.Start(t, exec.Command(*feed)), testbed.FreeAddress(t)
	upstream.AwaitLog("\n")
	sidecar := testbed.StartSidecar(t, fmt.Sprintf(policy, testbed.StartValkey(t).URL(), perCaller), "--upstream", strings.TrimSpace(upstream.Log()), "--proxy-listen", address)
	process, err := procfs.NewProc(sidecar.PID())
	testbed.Must(t, err)
	cpuSeconds := func() float64 {
		stat, err := process.Stat()
		testbed.Must(t, err)
		return stat.CPUTime()
	}

	subscribe := overSocket
	if *overSSE {
		subscribe = overEvents
	}
	open := func(i int) (func() error, error) {
		caller := i / perCaller
		return subscribe("http://"+address+"/graphql", http.Header{"X-Forwarded-For": {fmt.Sprintf("10.0.%d.%d", caller>>8, caller&255)}})
	}
	var opening errgroup.Group
	opening.SetLimit(16)
	closers := make([]func() error, *count)
	for i := range closers {
		opening.Go(func() (err error) {
			closers[i], err = open(i)
			return err
		})
	}
	testbed.Must(t, opening.Wait())

	before := cpuSeconds()
	time.Sleep(*idleFor)
	percent := 100 * (cpuSeconds() - before) / idleFor.Seconds()
	status, err := process.NewStatus()
	testbed.Must(t, err)
	for i := 0; i+perCaller <= *count; i += perCaller {
		if _, err := open(i); !errors.Is(err, errRefused) {
			t.Fatalf("caller %d has lost a place: one more subscription gave %v", i/perCaller, err)
		}
	}
	for _, closeOne := range closers {
		_ = closeOne() // The program is ending.
	}
	fmt.Printf("%d subscriptions, idle for %v: at most %d MiB resident, and %.1f%% of a core\n", *count, *idleFor, status.VmHWM>>20, percent)
	if status.VmHWM>>20 >= mostMiB || percent >= mostPercent {
		t.Fatalf("the targets are %d MiB and %d%%", mostMiB, mostPercent)
	}
}

// awaitEvent reads until the first event, or a refusal.
func awaitEvent(read func() ([]byte, error)) error {
	for {
		switch text, err := read(); {
		case strings.Contains(string(text), "orderPlaced"):
			return nil
		case strings.Contains(string(text), "RATE_LIMITED"):
			return errRefused
		case err != nil || strings.Contains(string(text), `"message"`):
			return errors.Join(err, fmt.Errorf("no event came, but %q", text))
		}
	}
}

// overSocket and overEvents return the function that closes the subscription.
func overSocket(url string, header http.Header) (func() error, error) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	conn, _, err := websocket.Dial(ctx, url, &websocket.DialOptions{Subprotocols: []string{"graphql-transport-ws"}, HTTPHeader: header}) //nolint:bodyclose // Dial closes it.
	if err != nil {
		return nil, err
	}
	for _, message := range []string{`{"type":"connection_init"}`, `{"id":"1","type":"subscribe","payload":` + request + "}"} {
		_ = conn.Write(ctx, websocket.MessageText, []byte(message)) // Reading fails too.
	}
	return conn.CloseNow, awaitEvent(func() ([]byte, error) {
		_, text, err := conn.Read(ctx)
		return text, err
	})
}

func overEvents(url string, header http.Header) (func() error, error) {
	post, err := http.NewRequestWithContext(context.Background(), http.MethodPost, url, strings.NewReader(request))
	if err != nil {
		return nil, err
	}
	post.Header = header
	header.Set("Content-Type", "application/json")
	header.Set("Accept", "text/event-stream")
	response, err := http.DefaultTransport.RoundTrip(post) //nolint:bodyclose // The caller closes it.
	if err != nil {
		return nil, err
	}
	lines := bufio.NewReader(response.Body)
	return response.Body.Close, awaitEvent(func() ([]byte, error) { return lines.ReadBytes('\n') })
}
