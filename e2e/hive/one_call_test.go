//go:build hive

package hive

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"graphquota/e2e/testgraph"
	"graphquota/internal/offline/devtoken"
	"graphquota/internal/testbed"
)

const namesAndPrices = "{ products(first: 2) { name price } }"

func stageCalls(s *testbed.Sidecar) int { return int(s.Metric("request_duration_seconds_count")) }

func coprocessor(t *testing.T, args ...string) string {
	t.Helper()
	output, err := exec.CommandContext(t.Context(), testbed.Binary(t), args...).CombinedOutput()
	if err != nil {
		t.Fatalf("%q: %v\n%s", args, err, output)
	}
	return string(output)
}

func TestARequestTakesOneCallWithoutWebSockets(t *testing.T) {
	t.Parallel()
	policy := func(rest, rules string) string {
		return "version: 1\n" + rest + "\nfor_instance: {q: {by: [caller], rules: [" + rules + "]}}\n"
	}
	sidecar := testbed.StartSidecar(t, policy("", hourly("requests", 3)+", "+hourly("cost", 1000)))
	signer, err := devtoken.Open(t.TempDir())
	testbed.Must(t, err)
	url := Start(t, Options{
		Sidecar: sidecar.URL, KeySet: signer.KeySet, Settings: "websocket: {enabled: false}",
		Wiring: coprocessor(t, "router-config", sidecar.PolicyFile, "--router", "hive", "--no-websockets"),
	})

	// Each request brings its own values under the names that the router copies.
	copied := []string{"ratelimit", "ratelimit-policy", "x-ratelimit-limit", "x-ratelimit-remaining", "x-ratelimit-reset", "query-cost"}
	ask := func(status int, forged string, want map[string]string) {
		t.Helper()
		var headers []string
		for _, name := range copied {
			headers = append(headers, "Graphquota-"+name+": "+forged)
		}
		before := stageCalls(sidecar)
		got := post(t, url, query(namesAndPrices), headers...)
		all := strings.ToLower(fmt.Sprint(got.Header))
		if calls := stageCalls(sidecar) - before; got.Status != status || calls != 1 || strings.Contains(all, "forg") || strings.Contains(all, "graphquota") {
			t.Errorf("got %d %v %s after %d calls, want %d after one", got.Status, got.Header, got.Body, calls, status)
		}
		for _, name := range copied {
			lines := got.Header.Values(name)
			if prefix, wanted := want[name]; !wanted && lines != nil || wanted && (len(lines) != 1 || !strings.HasPrefix(lines[0], prefix)) {
				t.Errorf("%s: got the headers %v, want %q", name, got.Header, want)
			}
		}
	}
	for i, forged := range []string{"forged", "forgé", "forged"} {
		ask(200, forged, map[string]string{"ratelimit": fmt.Sprintf(`"q.requests.1h";r=%d;`, 2-i), "ratelimit-policy": `"q.requests.1h";q=3;`})
	}
	ask(429, "forged", map[string]string{"ratelimit": `"q.requests.1h";r=0;`, "ratelimit-policy": `"q.requests.1h";q=3;`})

	sidecar.Reload(policy("responses: {headers: x-ratelimit, cost: header}", "{requests: 9, per: 2h, algorithm: sliding_window}"))
	ask(200, "forged", map[string]string{"x-ratelimit-limit": "9", "x-ratelimit-remaining": "8", "x-ratelimit-reset": "", "query-cost": ""})
	for _, rest := range []string{"responses: {headers: none}", "mode: shadow", "mode: disabled"} {
		sidecar.Reload(policy(rest, hourly("requests", 100)))
		ask(200, "forged", nil)
	}
	if faults := sidecar.Metric("wiring_faults_total"); faults != 0 {
		t.Errorf("%v calls were miswired", faults)
	}

	// Nothing would free a lease, so none is taken, and that is reported.
	sidecar.Reload(policy("", "{concurrent: 1}"))
	ask(200, "forged", nil)
	ask(200, "forged", nil)
	sidecar.AwaitLog("coprocessor.stages.graphql.response")
	if faults := sidecar.Metric("unenforced_total", `reason="wiring"`); faults != 2 {
		t.Errorf("%v requests were reported as not enforced, want 2", faults)
	}
}

var yamlBlock = regexp.MustCompile("(?ms)^```yaml\n(.*?)^```$")

func TestTheGuideHasACompleteConfiguration(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile(filepath.Join(testbed.Root(t), "docs", "guides", "hive.md"))
	testbed.Must(t, err)
	blockWith := func(text string) string {
		for _, block := range yamlBlock.FindAllStringSubmatch(string(page), -1) {
			if strings.Contains(block[1], text) {
				return block[1]
			}
		}
		t.Fatalf("the guide has no block with %q", text)
		return ""
	}
	signer, err := devtoken.Open(t.TempDir())
	testbed.Must(t, err)
	login := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { http.ServeFile(w, r, signer.KeySet) }))
	t.Cleanup(login.Close)

	folder, address, stages := t.TempDir(), testbed.FreeAddress(t), testbed.FreeAddress(t)
	local := strings.NewReplacer(
		"https://login.example/.well-known", login.URL, "127.0.0.1:8081", stages, "port: 4000", "port: "+testbed.Port(address),
		testgraph.URL, StartSubgraphs(t, nil),
		"timeout: 1s", "timeout: 60s", // A busy test machine may not answer within a second.
	)
	write := func(name, text string) string {
		testbed.Must(t, os.WriteFile(filepath.Join(folder, name), []byte(local.Replace(text)), 0o600))
		return filepath.Join(folder, name)
	}
	write("supergraph.graphql", testgraph.Supergraph(t))
	policy, configuration := write("policy.yaml", blockWith("version: 1")), write("router.config.yaml", blockWith("jwks_providers"))
	if report := coprocessor(t, "check", policy, "--router", "hive", "--router-config", configuration); regexp.MustCompile(`router\.config\.yaml:\d`).MatchString(report) {
		t.Errorf("check finds fault with the guide's configuration:\n%s", report)
	}
	sidecar := testbed.StartSidecarWithFile(t, policy, "--listen", stages)
	url := run(t, configuration, address)

	claims := devtoken.NewClaims(time.Now(), time.Hour)
	for name, value := range map[string]string{"iss": "https://login.example/", "aud": "shop-graph", "sub": "ada"} {
		claims.Set(name, value)
	}
	token, err := signer.Sign(claims)
	testbed.Must(t, err)
	testbed.Eventually(t, "both to have fetched the keys", func() bool {
		return post(t, url, query(namesAndPrices), "Authorization: Bearer "+token).Status == http.StatusOK
	})
	before := stageCalls(sidecar)
	got := post(t, url, query(namesAndPrices), "Authorization: Bearer "+token, "Origin: https://shop.example")
	expect(t, got, 200, `"price"`)
	if calls := stageCalls(sidecar) - before; calls != 1 || !strings.Contains(got.Header.Get("Ratelimit"), "callers.cost.1m") ||
		!strings.Contains(got.Header.Get("Access-Control-Expose-Headers"), "retry-after") || sidecar.Metric("anonymous_total") > 0 {
		t.Errorf("got the headers %v after %d calls, and %v tokens named nobody", got.Header, calls, sidecar.Metric("anonymous_total"))
	}
}
