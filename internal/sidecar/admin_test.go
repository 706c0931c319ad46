package sidecar_test

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"graphquota/internal/testbed"
)

func usage(t *testing.T, s *testbed.Sidecar, status int, pattern string, flags ...string) {
	t.Helper()
	cmd := exec.Command(testbed.Binary(t), append([]string{"usage", "--url", s.OpsURL}, flags...)...)
	output, _ := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != status || !regexp.MustCompile(pattern).Match(output) {
		t.Errorf("usage %q exited %d, want %d and %s:\n%s", flags, cmd.ProcessState.ExitCode(), status, pattern, output)
	}
}

func TestTheAdminAPIIsOffWithoutAToken(t *testing.T) {
	usage(t, testbed.StartSidecar(t, limit(1)), 1, "the admin API is off")
}

func TestUsageBalancesAndReset(t *testing.T) {
	shared := "version: 1\nstore: {url: '" + testbed.StartValkey(t).URL() + "', timeout: 5s}\n" +
		"for_environment:\n  callers: {by: [caller], rules: [{requests: 3, per: 1h, algorithm: sliding_window}]}"
	t.Setenv("GRAPHQUOTA_ADMIN_TOKEN", "open sesame")
	s, other := testbed.StartSidecar(t, shared), testbed.StartSidecar(t, shared)
	admitted(s, "acme", 5)
	admitted(s, "odd\x1b[2J", 1)

	usage(t, s, 1, "missing or wrong", "--admin-token", "guess", "--caller", "acme", "--reset")
	usage(t, s, 0, `(?s)REQUESTS.*\n5 +"acme".*\n1 +"odd\\x1b\[2J".*REFUSALS.*\n2 +"acme"`)
	usage(t, s, 0, `"caller": "acme",(?s:.*)"count": 5`, "--format", "json", "--top", "1")
	usage(t, other, 0, `callers.requests.1h +4 +"acme" +0 of 3 +3\d{3}s +in the store`, "--caller", "acme")
	usage(t, s, 2, "say whose balances", "--reset")
	usage(t, s, 1, `"nowhere" is no address`, "--ip", "nowhere")
	usage(t, other, 0, `3 of 3`, "--caller", "acme", "--reset")
	testbed.Eventually(t, "the reset to reach the other replica", func() bool { return s.Ask("acme") == 200 })
}

// startWithKey starts a sidecar that knows one API key, acme/ci, and has admitted a sampled request with it.
func startWithKey(t *testing.T, key string, flags ...string) *testbed.Sidecar {
	t.Helper()
	t.Setenv("GRAPHQUOTA_ADMIN_TOKEN", "open sesame")
	s := testbed.StartSidecar(t, "version: 1\nstore: {url: memory}\naccounts: {records: true, grants: true}\n"+
		"callers: {api_keys: {header: x-api-key}, trusted_proxies: 1}\nfor_instance: {q: {by: [account], when: {account: acme}, rules: [{requests: 1, per: 1h, algorithm: sliding_window}]}}", flags...)
	command(t, s, "account", "set", "acme", "--key", fmt.Sprintf("ci=%x", sha256.Sum256([]byte(key))))
	// The key is admitted, then refused, and then sent with a typing error.
	for i, sent := range []string{key, key, key + "x"} {
		request, err := http.NewRequest(http.MethodPost, s.URL, strings.NewReader(`{"version":1,"stage":"RouterRequest","id":"1","method":"POST","path":"/",`+
			`"headers":{"x-api-key":["`+sent+`"],"x-forwarded-for":["203.0.113.7"]},"body":"{\"query\":\"{a}\"}","context":{"entries":{}}}`))
		testbed.Must(t, err)
		request.Header.Set("traceparent", fmt.Sprintf("00-%x-%x-01", "a sampled trace!", "a parent"))
		response, err := http.DefaultClient.Do(request)
		testbed.Must(t, err)
		reply, _ := io.ReadAll(response.Body)
		if response.Body.Close(); strings.Contains(string(reply), "RATE_LIMITED") != (i == 1) {
			t.Fatalf("request %d got %s", i, reply)
		}
	}
	return s
}

func command(t *testing.T, s *testbed.Sidecar, arguments ...string) string {
	t.Helper()
	output, err := exec.Command(testbed.Binary(t), append(arguments, "--url", s.OpsURL)...).CombinedOutput()
	if err != nil {
		t.Fatalf("%q: %v: %s", arguments, err, output)
	}
	return string(output)
}

func TestAnAPIKeyIsInNoTrace(t *testing.T) {
	const key = "a-private-key"
	exported := make(chan string, 10)
	collector := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		exported <- string(body)
	}))
	defer collector.Close()
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", collector.URL)
	startWithKey(t, key, "--tracing").Stop()
	var spans strings.Builder
	for len(exported) > 0 {
		spans.WriteString(<-exported)
	}
	text := spans.String()
	if strings.Count(text, "graphquota RouterRequest") != 3 || strings.Contains(text, key) || strings.Contains(text, fmt.Sprintf("%x", sha256.Sum256([]byte(key)))) {
		t.Errorf("want three spans without the key or its hash, got %q", text)
	}
}

func TestUsageNamesABlockOnTheCallersAddress(t *testing.T) {
	s := startWithKey(t, "a-private-key")
	command(t, s, "grant", "add", "scraper", "--ip", "203.0.113.0/24", "--block", "--reason", "scraping")
	testbed.Eventually(t, "usage to name the block", func() bool {
		return strings.Contains(command(t, s, "usage", "--caller", "acme/ci"), "Blocked by address: the grant scraper")
	})
	if other := command(t, s, "usage", "--caller", "another"); strings.Contains(other, "Blocked") {
		t.Errorf("another caller got %s", other)
	}
}
