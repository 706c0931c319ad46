package sidecar_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"

	"graphquota/internal/router"
	"graphquota/internal/testbed"
)

func limit(requests int) string {
	return fmt.Sprintf("version: 1\nfor_instance:\n  callers: {by: [caller], rules: [{requests: %d, per: 1h}]}\n", requests)
}

func post(t *testing.T, client *http.Client, url, body string) (status, text string) {
	t.Helper()
	response, err := client.Post(url, "application/json", strings.NewReader(body))
	testbed.Must(t, err)
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	testbed.Must(t, err)
	return response.Proto + " " + response.Status, string(reply)
}

func admitted(s *testbed.Sidecar, caller string, tries int) (n int) {
	for range tries {
		if s.Ask(caller) == http.StatusOK {
			n++
		}
	}
	return n
}

func serve(t *testing.T, flags ...string) *testbed.Process {
	return testbed.Start(t, exec.Command(testbed.Binary(t), append([]string{"serve", "--ops-listen", "127.0.0.1:0"}, flags...)...))
}

func TestH2C(t *testing.T) {
	var protocols http.Protocols
	protocols.SetUnencryptedHTTP2(true)
	client := &http.Client{Transport: &http.Transport{Protocols: &protocols}}
	status, body := post(t, client, testbed.StartSidecar(t, limit(1)).URL, testbed.RouterRequest("a", "{ a }"))
	if status != "HTTP/2.0 200 OK" || !strings.Contains(body, `"continue"`) {
		t.Errorf("%s: %s", status, body)
	}
}

func TestAUnixSocketIsTakenOverOnlyFromTheDead(t *testing.T) {
	socket := filepath.Join(t.TempDir(), "s")
	first := serve(t, "--listen", "unix://"+socket)
	first.AwaitLog("listening")
	if rival := serve(t, "--listen", "unix://"+socket); rival.Wait() != 1 || !strings.Contains(rival.Log(), "address already in use") {
		t.Errorf("a second sidecar on a live socket: %s", rival.Log())
	}
	first.Kill()

	second := serve(t, "--listen", "unix://"+socket, "--socket-mode", "0660")
	second.AwaitLog("listening")
	client := &http.Client{Transport: &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) {
		return net.Dial("unix", socket)
	}}}
	info, err := os.Stat(socket)
	testbed.Must(t, err)
	if _, body := post(t, client, "http://sidecar/", testbed.RouterRequest("a", "{ a }")); !strings.Contains(body, `"continue"`) || info.Mode().Perm() != 0o660 {
		t.Errorf("mode %v: %s", info.Mode(), body)
	}
	if status := second.Stop(); status != 0 {
		t.Errorf("exit status %d: %s", status, second.Log())
	}
}

func TestABadPolicyAtStartExits1(t *testing.T) {
	process := serve(t, "--listen", "127.0.0.1:0", "--config", testbed.WriteFile(t, "policy.yaml", "version: 1\nfor_instanse: {}\n"))
	if process.Wait() != 1 || !strings.Contains(process.Log(), "policy.yaml:2:1") {
		t.Error(process.Log())
	}
}

func TestBadCallsChangeNoCount(t *testing.T) {
	s := testbed.StartSidecar(t, limit(1))
	if status, body := post(t, http.DefaultClient, s.URL, `{"query":"{ a }"}`); !strings.Contains(status, "400") || !strings.Contains(body, `"stage" is missing`) {
		t.Errorf("%s: %s", status, body)
	}
	reply, err := s.Call(testbed.RouterRequest("a", strings.Repeat("x", router.MaxCallSize+4<<20)))
	if err != nil || reply.Status != 400 || !strings.Contains(reply.Body, "OPERATION_TOO_LARGE") {
		t.Errorf("%+v, %v", reply, err)
	}
	if admitted(s, "a", 2) != 1 || s.Metric("bad_calls_total") != 1 {
		t.Error(s.Get("/metrics"))
	}
}

func TestSeriesAndLogsDoNotGrowWithTraffic(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	s := testbed.StartSidecar(t, "graph: {trust_operation_names: true}\n"+strings.Replace(limit(1), "[caller]", "[caller, operation]", 1), "--max-counts", "256")
	series := func() int { return strings.Count(s.Get("/metrics"), "\ngraphquota_") }
	before := series()
	for i := range 1000 {
		for _, payload := range []string{testbed.RouterRequest(fmt.Sprint(i), fmt.Sprintf("query Q%d { a }", i)), `{"version":1,"stage":"RouterRequest","body":"{}"}`} {
			_, err := s.Call(payload)
			testbed.Must(t, err)
		}
	}
	// Beyond the cap, a rule's newcomers share one count.
	if after := series(); after != before || s.Metric("memory_counts") > 256+1 {
		t.Errorf("%d series became %d, with %v counts", before, after, s.Metric("memory_counts"))
	}
	const setting = "coprocessor.router.request.context"
	if strings.Count(s.Log(), setting) != 1 || s.Metric("wiring_faults_total", `setting="`+setting+`"`) != 1000 {
		t.Error(s.Log())
	}
	if problems, err := promlint.New(strings.NewReader(s.Get("/metrics"))).Lint(); err != nil || len(problems) > 0 {
		t.Error(problems, err)
	}
}

func TestShutdownAnswersEveryCallThatItTakes(t *testing.T) {
	s := testbed.StartSidecar(t, limit(1_000_000), "--drain-delay", "2s")
	var answered atomic.Int64
	var load sync.WaitGroup
	failures := make(chan error, 4)
	for range cap(failures) {
		load.Go(func() {
			for range 1_000_000 {
				if _, err := s.Call(testbed.RouterRequest("a", "{ a }")); err != nil {
					failures <- err
					return
				}
				answered.Add(1)
			}
		})
	}
	testbed.Eventually(t, "load", func() bool { return answered.Load() > 0 })
	s.Signal(syscall.SIGTERM)
	testbed.Eventually(t, "unready", func() bool {
		response, err := http.Get(s.OpsURL + "/readyz")
		testbed.Must(t, err)
		defer response.Body.Close()
		return response.StatusCode == http.StatusServiceUnavailable
	})
	if len(failures) > 0 || s.Ask("b") != http.StatusOK {
		t.Fatal("stopped answering during the drain delay")
	}
	if status := s.Wait(); status != 0 {
		t.Errorf("exit status %d: %s", status, s.Log())
	}
	load.Wait()
}

func TestSpansContinueTheRoutersTrace(t *testing.T) {
	exported := make(chan string, 10)
	collector := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		exported <- string(body)
	}))
	defer collector.Close()
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", collector.URL)
	s := testbed.StartSidecar(t, limit(1), "--tracing")
	for traceID, flags := range map[string]string{"a sampled trace!": "01", "not sampled, no!": "00"} {
		request, err := http.NewRequest(http.MethodPost, s.URL, strings.NewReader(testbed.RouterRequest("private-caller", "{ a }")))
		testbed.Must(t, err)
		request.Header.Set("traceparent", fmt.Sprintf("00-%x-%x-%s", traceID, "a parent", flags))
		response, err := http.DefaultClient.Do(request)
		testbed.Must(t, err)
		response.Body.Close()
	}
	s.Stop()
	if len(exported) != 1 {
		t.Fatalf("%d exports: %s", len(exported), s.Log())
	}
	spans := <-exported
	for text, wanted := range map[string]bool{
		"a sampled trace!": true, "a parent": true, "graphquota RouterRequest": true, "graphquota.quota.callers": true,
		"not sampled, no!": false, "private-caller": false,
	} {
		if strings.Contains(spans, text) != wanted {
			t.Errorf("%q in the export: want %v", text, wanted)
		}
	}
}
