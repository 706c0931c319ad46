// Package hive starts the unmodified Hive Router beside a sidecar, for the demo and for the tests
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

	"go.yaml.in/yaml/v4"

	"graphquota/e2e/live"
	"graphquota/e2e/testgraph"
	"graphquota/internal/policy"
	"graphquota/internal/router/hive/wiring"
	"graphquota/internal/router/routerfile"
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
	// Subgraphs, if set, is the URL that StartSubgraphs returned.
	Subgraphs string
	// Address, if set, is where the router listens.
	Address string
	// Proxying says whether the sidecar stands in front of the router, and which subgraphs are behind it.
	routerfile.Proxying
	// Settings, if set, is YAML that is merged into the router's configuration.
	Settings string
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
	address := cmp.Or(options.Address, testbed.FreeAddress(t))
	var configuration string
	if options.InFront && len(options.Behind) > 0 {
		configuration = wiring.GenerateBehind(options.Sidecar, options.Behind)
	} else if !options.InFront && options.Sidecar != "" {
		configuration = wiring.Generate(cmp.Or(options.Policy, policy.Default()), wiring.Options{URL: options.Sidecar, All: options.Policy == nil, Behind: options.Behind})
		if options.Wiring != "" {
			configuration = strings.ReplaceAll(options.Wiring, "http://127.0.0.1:8081", options.Sidecar)
		}
		// A busy test machine may not answer within the usual second.
		configuration = timeoutLine.ReplaceAllString(configuration, "timeout: 60s")
	}
	if options.Supergraph == "" {
		if options.Subgraphs == "" {
			options.Subgraphs = StartSubgraphs(t, nil)
		}
		options.Supergraph = testbed.WriteFile(t, "supergraph.graphql", strings.ReplaceAll(testgraph.Supergraph(t), testgraph.URL, options.Subgraphs))
	}
	own := fmt.Sprintf(settings, testbed.Port(address), options.Supergraph, options.KeySet, strings.ToLower(live.RequestHeader))
	if options.Manifest != "" {
		own += fmt.Sprintf("persisted_documents: {enabled: true, storage: {type: file, path: %q, watch: false}}\n", options.Manifest)
	}
	return run(t, testbed.WriteFile(t, "router.config.yaml", mergeYAML(t, own, configuration, options.Settings)), address)
}

// run starts a router whose file has it listen at this address, and returns the URL that takes GraphQL requests.
func run(t testbed.T, file, address string) string {
	cmd := exec.Command(binary(t))
	cmd.Dir = filepath.Dir(file)
	cmd.Env = []string{"ROUTER_CONFIG_FILE_PATH=" + file}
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

// StartSubgraphs serves the test graph's subgraphs until t ends, inside around if that is set. It returns their URL.
func StartSubgraphs(t testbed.T, around func(http.Handler) http.Handler) string {
	subgraphs := testgraph.Subgraphs(t)
	if around != nil {
		subgraphs = around(subgraphs)
	}
	server := httptest.NewServer(subgraphs)
	t.Cleanup(server.Close)
	return server.URL
}

// mergeYAML joins documents key by key. A later value replaces an earlier one, unless both are mappings.
func mergeYAML(t testbed.T, documents ...string) string {
	merged := live.Mapping{}
	for _, text := range documents {
		if text != "" {
			var document live.Mapping
			testbed.Must(t, yaml.Load([]byte(text), &document))
			merge(merged, document)
		}
	}
	text, err := yaml.Dump(merged)
	testbed.Must(t, err)
	return string(text)
}

func merge(into, from live.Mapping) {
	for key, value := range from {
		earlier, wasMapping := into[key].(live.Mapping)
		if later, isMapping := value.(live.Mapping); wasMapping && isMapping {
			merge(earlier, later)
		} else {
			into[key] = value
		}
	}
}
