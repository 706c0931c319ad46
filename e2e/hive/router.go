// Package hive starts the unmodified Hive Router in front of a sidecar, for the demo and for the tests
// of `make test-hive`. `.ci/hive` builds the router.
package hive

import (
	"cmp"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"graphquota/e2e/live"
	"graphquota/e2e/standin"
	"graphquota/internal/policy"
	"graphquota/internal/router/hive/wiring"
	"graphquota/internal/testbed"
)

// Options configure a router.
type Options struct {
	// Sidecar is the URL that takes stage calls. Without it, the router has no coprocessor.
	Sidecar string
	// Policy, if set, gets its smallest wiring. Otherwise everything is wired.
	Policy *policy.Policy
	// Wiring, if set, is used in place of a generated one. It calls the sidecar at its default URL.
	Wiring string
	// KeySet is the path of a development key set, and Manifest that of a manifest or empty.
	KeySet, Manifest string
	// Supergraph, if set, is the path of a schema to serve in place of the test graph.
	Supergraph string
	// Reach, if set, is called for each fetch that gets to a subgraph, which answers when it returns.
	Reach func(fetch *http.Request, subgraph string)
}

const settings = `
log: {level: warn}
http: {host: 127.0.0.1, port: %s, workers: 1}
supergraph: {source: file, path: %q}
jwt: {enabled: true, jwks_providers: [{source: file, path: %q}]}
headers: {all: {request: [{propagate: {named: %s}}]}}
websocket: {enabled: true}
subscriptions: {enabled: true}
cors:
  enabled: true
  policies: [{origins: ["https://studio.apollographql.com"]}]
  expose_headers: [retry-after, ratelimit, ratelimit-policy, x-ratelimit-limit, x-ratelimit-remaining, x-ratelimit-reset, query-cost]
`

var timeoutLine = regexp.MustCompile(`timeout: \w+`)

// Start serves the test graph on a free port of the loopback address until t ends, and returns the URL
// that takes GraphQL requests.
func Start(t testbed.T, options Options) string {
	t.Helper()
	address := testbed.FreeAddress(t)
	var configuration string
	if options.Sidecar != "" {
		configuration = wiring.Generate(cmp.Or(options.Policy, policy.Default()), wiring.Options{URL: options.Sidecar, All: options.Policy == nil})
		if options.Wiring != "" {
			configuration = strings.ReplaceAll(options.Wiring, "http://127.0.0.1:8081", options.Sidecar)
		}
		// A busy test machine may not answer within the usual second.
		configuration = timeoutLine.ReplaceAllString(configuration, "timeout: 60s")
	}
	if options.Supergraph == "" {
		options.Supergraph = startSubgraphs(t, options.Reach)
	}
	configuration += fmt.Sprintf(settings, testbed.Port(address), options.Supergraph, options.KeySet, strings.ToLower(live.RequestHeader))
	if options.Manifest != "" {
		configuration += fmt.Sprintf("persisted_documents: {enabled: true, storage: {type: file, path: %q, watch: false}}\n", options.Manifest)
	}
	cmd := exec.Command(binary(t))
	cmd.Dir = t.TempDir()
	cmd.Env = []string{"ROUTER_CONFIG_FILE_PATH=" + testbed.WriteFile(t, "router.config.yaml", configuration)}
	testbed.Start(t, cmd).Await("Hive Router to be ready", func() bool {
		response, err := http.Get("http://" + address + "/readiness")
		if err != nil {
			return false
		}
		defer response.Body.Close()
		return response.StatusCode == http.StatusOK
	})
	return "http://" + address + "/graphql"
}

// binary is where .ci/hive puts the router.
func binary(t testbed.T) string {
	path := filepath.Join(testbed.CacheDir(), "hive-0.2.19", "bin", "hive_router")
	if _, err := os.Stat(path); err != nil {
		t.Fatalf("found no Hive Router: run `.ci/hive`: %v", err)
	}
	return path
}

// startSubgraphs serves made-up answers, and returns the path of a supergraph that leads to them.
func startSubgraphs(t testbed.T, reach func(*http.Request, string)) string {
	answers := standin.Subgraphs(t)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if reach != nil {
			reach(r, strings.TrimPrefix(r.URL.Path, "/"))
		}
		answers.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	supergraph, err := os.ReadFile(filepath.Join(testbed.Root(t), "e2e", "graph", "supergraph.graphql"))
	testbed.Must(t, err)
	return testbed.WriteFile(t, "supergraph.graphql", strings.ReplaceAll(string(supergraph), "http://127.0.0.1:4100", server.URL))
}
