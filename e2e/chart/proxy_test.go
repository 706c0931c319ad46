//go:build chart

package chart

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"graphquota/internal/router/inflight"
	"graphquota/internal/testbed"
)

const onePerAddress = "version: 1\nfor_instance: {addresses: {by: [ip], rules: [{requests: 1, per: 1h}]}}\n"

// serve runs a handler until the test ends, and returns its address.
func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

// get sends a query to where the release's Service leads.
func (n *node) get(path string) (status int) {
	n.t.Helper()
	target := n.release.find(n.t, "Service", release).Spec.Ports[0].Target
	response, err := http.Get("http://" + n.addresses[n.release.pod(n.t).Spec.container(n.t, "graphquota").port(target)] + path)
	testbed.Must(n.t, err)
	defer response.Body.Close()
	return response.StatusCode
}

func (n *node) wantStatuses(path string, statuses ...int) {
	n.t.Helper()
	for i, want := range statuses {
		if got := n.get(path); got != want {
			n.t.Errorf("request %d for %s got %d, want %d", i+1, path, got, want)
		}
	}
}

func TestProxyModeLimitsAServer(t *testing.T) {
	upstream := serve(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"data":{}}`) })
	n := newNode(t, render(t, inMode(t, "proxy", "--set=drainSeconds=0,proxy.upstream=http://"+upstream, setFile(t, "policy", onePerAddress))...))
	if strings.Contains(string(n.release), "router") {
		t.Errorf("proxy mode has something of a router:\n%s", n.release)
	}
	n.start(n.release.pod(t).Spec)
	n.wantStatuses("/graphql?query=%7Ba%7D", 200, 429)
	n.wantStatuses("/health", 200)
	n.wantTestPasses("-check")
	n.wantTestPasses("-serving")
}

func TestASidecarStandsOnBothSidesOfItsRouter(t *testing.T) {
	const policy = "version: 1\nfor_instance: {pricing: {when: {subgraph: pricing}, by: [ip], rules: [{fetches: 1, per: 1h}]}}\n"
	pricing := serve(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"data":{}}`) })
	for _, kind := range []string{"apollo", "hive"} {
		n := newNode(t, render(t, "--set=proxy.inFront=true,router.type="+kind+",proxy.subgraphs.pricing=http://"+pricing, setFile(t, "policy", policy),
			`--set-json=router.configuration={"headers": {"subgraphs": {"pricing": {"request": [{"propagate": {"named": "x-own"}}]}}}}`))
		configuration := n.release.routerYAML(t)
		if strings.Contains(configuration, "coprocessor") || strings.Contains(string(n.release), "rhai") || !strings.Contains(configuration, "x-own") || !strings.Contains(configuration, "127.0.0.1\n") && !strings.Contains(configuration, "127.0.0.1:4000") {
			t.Errorf("%s: want a router on loopback, with its own header rule and no coprocessor or script:\n%s", kind, configuration)
		}
		n.wantTestPasses("-check")

		// What the router does with that configuration is for the tests of each router to show.
		n.addresses["4000"] = serve(t, func(w http.ResponseWriter, r *http.Request) {
			fetch, _ := http.NewRequestWithContext(r.Context(), http.MethodPost, "http://"+n.addresses["8081"]+"/subgraphs/pricing", nil) // The URL is valid.
			fetch.Header.Set(inflight.Header, r.Header.Get(inflight.Header))
			if response, err := http.DefaultClient.Do(fetch); err != nil || response.Body.Close() != nil || response.StatusCode != http.StatusOK {
				fmt.Fprint(w, `{"errors":[{"message":"The fetch failed."}]}`)
			}
		})
		n.start(n.release.pod(t).Spec)
		n.wantStatuses("/graphql?query=%7Ba%7D", 200, 429)
	}
}

func TestHiveRoutersCoprocessorCanHaveSubgraphsBehindIt(t *testing.T) {
	const policy = "version: 1\nfor_instance: {pricing: {when: {subgraph: pricing}, rules: [{fetches: 1, per: 1h}]}}\n"
	n := newNode(t, render(t, "--set=router.type=hive,proxy.subgraphs.pricing=http://pricing:4001/graphql", setFile(t, "policy", policy)))
	if output, err := n.runTest("-check"); err != nil || !strings.Contains(output, ": ok\n") || !strings.Contains(n.release.routerYAML(t), "url: http://127.0.0.1:8081\n") {
		t.Errorf("check ended with %v:\n%s\nfor:\n%s", err, output, n.release.routerYAML(t))
	}
}
