//go:build proxy

package proxy

import (
	"bufio"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/prometheus/procfs"

	"graphquota/internal/testbed"
)

func TestShutdownDrainsRequestsAndClosesStreams(t *testing.T) {
	onEachServer(t, func(t *testing.T, server, origin string) {
		f := startFront(t, origin, withSchema(t), "--shutdown-timeout", "1m")
		socket := testbed.Start(t, exec.Command("node", "testdata/servers/build/clients.js", "listen", f.origin+"/graphql"))
		socket.AwaitLog("order 0")

		// The server's fetch is answered only when the streams have ended.
		reached, release, answer := make(chan struct{}), make(chan struct{}), make(chan string, 1)
		subgraph := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
			close(reached)
			select {
			case <-release:
			case <-t.Context().Done():
			}
		}))
		t.Cleanup(subgraph.Close)
		get := func(query string) (*http.Response, error) {
			request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, f.origin+"/graphql?query="+url.QueryEscape(query), nil) // The URL is valid.
			request.Header.Set("Apollo-Require-Preflight", "true")
			if strings.HasPrefix(query, "subscription") {
				request.Header.Set("Accept", "text/event-stream")
			} else {
				request.Header.Set("X-Test-Subgraphs", subgraph.URL+"/")
			}
			return http.DefaultClient.Do(request)
		}
		go func() {
			defer close(answer)
			if response, err := get("{ products(first: 1) { name } }"); err == nil {
				defer response.Body.Close()
				text, _ := io.ReadAll(response.Body) // A part of it is a wrong answer.
				answer <- string(text)
			}
		}()
		<-reached
		events := bufio.NewScanner(strings.NewReader(""))
		if server == "yoga" { // Apollo Server has no subscriptions over HTTP.
			response, err := get("subscription { orderPlaced { id } }")
			testbed.Must(t, err)
			defer response.Body.Close()
			for events = bufio.NewScanner(response.Body); !strings.Contains(events.Text(), "orderPlaced"); {
				if !events.Scan() {
					t.Fatalf("no event came: %s, %v", response.Status, events.Err())
				}
			}
		}

		f.Signal(syscall.SIGTERM)
		socket.AwaitLog("closed with 1001")
		for events.Scan() {
			t.Log(events.Text())
		}
		testbed.Must(t, events.Err())
		close(release)
		if got := <-answer; !strings.Contains(got, `[{"name":"name"}]`) {
			t.Errorf("the query that was running got %q", got)
		}
		if status := f.Wait(); status != 0 {
			t.Errorf("the sidecar ended with the status %d:\n%s", status, f.Log())
		}
	})
}

type spaces struct{}

func (spaces) Read(buffer []byte) (int, error) {
	for i := range buffer {
		buffer[i] = ' '
	}
	return len(buffer), nil
}

func TestALargeUploadAndALargeResponseStream(t *testing.T) {
	t.Parallel()
	const size = 100_000_000
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if received, _ := io.Copy(io.Discard, r.Body); received > size {
			_, _ = io.CopyN(w, spaces{}, size) // The client counts what arrives.
		}
	}))
	t.Cleanup(upstream.Close)
	f := startFront(t, upstream.URL, withSchema(t)+"cost: {refund: true}")
	peak := func() uint64 {
		process, err := procfs.NewProc(f.PID())
		testbed.Must(t, err)
		status, err := process.NewStatus()
		testbed.Must(t, err)
		return status.VmHWM
	}
	before := peak()

	head := formPart("operations", `{"query":"mutation($f: Upload) { attach(file: $f) { id } }","variables":{"f":null}}`) +
		formPart("map", `{"0":["variables.f"]}`) + formPart("0", "")
	body := io.MultiReader(strings.NewReader(head), io.LimitReader(spaces{}, size), strings.NewReader("\r\n"+formEnd))
	response, err := http.Post(f.origin+"/graphql", formType, body)
	testbed.Must(t, err)
	defer response.Body.Close()
	received, err := io.Copy(io.Discard, response.Body)
	testbed.Must(t, err)
	more := (peak() - before) >> 20
	if t.Logf("the peak rose by %d MiB", more); received != size || more >= 64 {
		t.Errorf("got %s with %d bytes, in %d MiB more memory", response.Status, received, more)
	}
}
