package sidecar_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"graphquota/internal/testbed"
)

func TestOnlyCallsWithTheSecretCount(t *testing.T) {
	const secret, old = "the-secret-of-today", "the-secret-of-yesterday"
	t.Setenv("GRAPHQUOTA_STAGE_SECRET", secret+","+old)
	s := testbed.StartSidecar(t, limit(3), "--log-level", "debug")
	var bodies []string
	for _, c := range []struct{ path, status string }{
		{"/", "404"}, {"/chain", "404"}, {"/" + secret[:18], "404"}, {"/" + secret + "x", "404"}, {"/x/" + secret, "404"}, {"/" + secret + "/x", "404"},
		{"/" + secret + "/chain", "502"}, {"/" + secret, "200"}, {"/" + secret + "/", "200"}, {"/" + old, "200"},
	} {
		status, body := post(t, http.DefaultClient, s.URL+c.path, testbed.RouterRequest("a", "{ a }"))
		bodies = append(bodies, body)
		if !strings.Contains(status, c.status) || strings.Contains(body, "break") {
			t.Errorf("%s got %s, want %s: %s", c.path, status, c.status, body)
		}
	}
	if shown := strings.Join(bodies, "") + s.Log() + s.Get("/metrics"); strings.Contains(shown, "the-secret") || s.Metric("bad_calls_total", `reason="wrong_route"`) != 6 {
		t.Errorf("want no secret, and six wrong routes, in:\n%s", shown)
	}
}

// stall opens connections that each send a text and then nothing. It returns how many are still open.
func stall(t *testing.T, url string, connections int, text string) *atomic.Int64 {
	t.Helper()
	var open atomic.Int64
	for range connections {
		conn, err := net.Dial("tcp", strings.TrimPrefix(url, "http://"))
		testbed.Must(t, err)
		t.Cleanup(func() { conn.Close() })
		open.Add(1)
		go func() {
			_, _ = io.WriteString(conn, text)
			_, _ = io.Copy(io.Discard, conn)
			open.Add(-1)
		}()
	}
	return &open
}

func TestPeersThatStallAreClosedAndLockNoOneOut(t *testing.T) {
	if testing.Short() {
		t.Skip("it waits for the read timeout")
	}
	const secret = "a-secret-for-this-test"
	s := testbed.StartSidecar(t, limit(1000), "--stage-secret", secret, "--admin-token", "a-token-for-this-test")
	const head = " HTTP/1.1\r\nHost: a\r\nContent-Length: 1000\r\n"
	var stalled []*atomic.Int64
	for _, text := range []string{
		"", "GET /healthz" + head, "GET /healthz" + head + "\r\n", "POST /admin/reset" + head + "\r\n", "POST /" + secret + head + "\r\n",
		"GET /healthz" + head + "Padding: " + strings.Repeat("x", 30_000) + "\r\n\r\n",
	} {
		// A stage connection that has sent nothing may be one that the router keeps for later.
		if stalled = append(stalled, stall(t, s.OpsURL, 150, text)); text != "" {
			stalled = append(stalled, stall(t, s.URL, 150, text))
		} else {
			stall(t, s.URL, 150, text)
		}
		fresh := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
		if _, body := post(t, fresh, s.URL+"/"+secret, testbed.RouterRequest("a", "{ a }")); !strings.Contains(body, `"continue"`) {
			t.Errorf("beside %.40q, a call got %s", text, body)
		}
		probe, err := fresh.Get(s.OpsURL + "/readyz")
		testbed.Must(t, err)
		probe.Body.Close()
	}
	spare, err := net.Dial("tcp", strings.TrimPrefix(s.URL, "http://"))
	testbed.Must(t, err)
	defer spare.Close()
	for _, open := range append(stalled, stall(t, s.URL, 1, "POST /")) {
		testbed.Eventually(t, "the stalled connections to be closed", func() bool { return open.Load() == 0 })
	}
	late := &http.Client{Transport: &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) { return spare, nil }}}
	if _, body := post(t, late, s.URL+"/"+secret, testbed.RouterRequest("a", "{ a }")); !strings.Contains(body, `"continue"`) {
		t.Errorf("the first call on an old connection got %s", body)
	}
}

func TestAStalledCallLeavesItsHTTP2ConnectionToTheOthers(t *testing.T) {
	s := testbed.StartSidecar(t, limit(100))
	var protocols http.Protocols
	protocols.SetUnencryptedHTTP2(true)
	var dials atomic.Int64
	client := &http.Client{Transport: &http.Transport{Protocols: &protocols, DialContext: func(_ context.Context, network, address string) (net.Conn, error) {
		dials.Add(1)
		return net.Dial(network, address)
	}}}
	rest, never := io.Pipe()
	defer never.Close()
	go func() { _, _ = io.WriteString(never, `{"version":1,"stage":"RouterRequest","body":"`) }()
	request, err := http.NewRequest(http.MethodPost, s.URL, rest)
	testbed.Must(t, err)
	request.ContentLength = 9_000_000
	response, err := client.Do(request)
	testbed.Must(t, err)
	refusal, _ := io.ReadAll(response.Body)
	response.Body.Close()

	_, body := post(t, client, s.URL, testbed.RouterRequest("a", "{ a }"))
	if !strings.Contains(string(refusal), "LIMITER_BUSY") || !strings.Contains(body, `"continue"`) || dials.Load() != 1 {
		t.Errorf("on %d connections, the stalled call got %s and the next %s", dials.Load(), refusal, body)
	}
}

func TestHeadersAreBoundedOnBothPorts(t *testing.T) {
	s := testbed.StartSidecar(t, limit(1))
	for _, url := range []string{s.URL, s.OpsURL} {
		conn, err := net.Dial("tcp", strings.TrimPrefix(url, "http://"))
		testbed.Must(t, err)
		defer conn.Close()
		_, err = fmt.Fprintf(conn, "GET /healthz HTTP/1.1\r\nHost: a\r\nPadding: %s\r\n\r\n", strings.Repeat("x", 21<<10))
		testbed.Must(t, errors.Join(err, conn.SetReadDeadline(time.Now().Add(testbed.Patience))))
		if reply, err := io.ReadAll(conn); !strings.Contains(string(reply), " 431 ") || errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("%s answered %q, %v", url, reply, err)
		}
	}
}

func TestTracingFollowsOrNamesEachVariable(t *testing.T) {
	for setting, want := range map[string]struct {
		exported string
		named    bool
	}{
		"OTEL_RESOURCE_ATTRIBUTES=team=a,":          {"application/x-protobuf", true},
		"OTEL_SDK_DISABLED=TRUE":                    {"", true},
		"OTEL_TRACES_EXPORTER=none":                 {"", true},
		"OTEL_TRACES_EXPORTER=zipkin":               {"", true},
		"OTEL_TRACES_EXPORTER=console, otlp":        {"application/x-protobuf", true},
		"OTEL_EXPORTER_OTLP_PROTOCOL=http/json":     {"application/json", false},
		"OTEL_EXPORTER_OTLP_TRACES_PROTOCOL=grpc":   {"application/x-protobuf", true},
		"OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf": {"application/x-protobuf", false},
	} {
		t.Run(setting, func(t *testing.T) {
			types := make(chan string, 10)
			collector := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { types <- r.Header.Get("Content-Type") }))
			defer collector.Close()
			name, value, _ := strings.Cut(setting, "=")
			t.Setenv(name, value)
			t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", collector.URL)
			s := testbed.StartSidecar(t, limit(1), "--tracing")
			s.Ask("a")
			status := s.Stop()
			types <- ""
			if got := <-types; status != 0 || got != want.exported || strings.Contains(s.Log(), name) != want.named {
				t.Errorf("it exported %q and ended with %d, want %+v:\n%s", got, status, want, s.Log())
			}
		})
	}
}
