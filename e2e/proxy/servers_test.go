//go:build proxy

package proxy

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"graphquota/e2e/live"
	"graphquota/internal/router/model"
	"graphquota/internal/testbed"
)

var servers = []string{"apollo", "yoga"}

// onEachServer runs a test with a new process of each server.
func onEachServer(t *testing.T, test func(t *testing.T, server, origin string)) {
	t.Parallel()
	for _, server := range servers {
		t.Run(server, func(t *testing.T) {
			t.Parallel()
			address := testbed.FreeAddress(t)
			testbed.Start(t, exec.Command("node", "testdata/servers/build/server.js", server, testbed.Port(address), graphFile(t, ""))).AwaitLog("listening")
			test(t, server, "http://"+address)
		})
	}
}

func graphFile(t *testing.T, name string) string {
	return filepath.Join(testbed.Root(t), "e2e", "graph", name)
}

const budget = 1_000_000_000

// front is a sidecar in front of a server, with one quota on cost.
type front struct {
	*testbed.Sidecar
	t      *testing.T
	origin string
}

// startFront takes the policy's other keys, and further flags.
func startFront(t *testing.T, upstream, policy string, flags ...string) front {
	address := testbed.FreeAddress(t)
	policy += fmt.Sprintf("\nversion: 1\nfor_instance: {q: {by: [caller], rules: [{cost: %d, per: 1d, algorithm: sliding_window}]}}", budget)
	return front{testbed.StartSidecar(t, policy, append(flags, "--upstream", upstream, "--proxy-listen", address)...), t, "http://" + address}
}

func withSchema(t *testing.T) string {
	return fmt.Sprintf("graph: {schema: %q}\n", graphFile(t, "supergraph.graphql"))
}

func post(t *testing.T, url, query string) *model.Response {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, url, strings.NewReader(`{"query":`+testbed.Quote(query)+`}`))
	testbed.Must(t, err)
	request.Header.Set("Content-Type", "application/json")
	response, err := live.Exchange(request)
	testbed.Must(t, err)
	return response
}

// meter returns a function that says how much has been charged since it was last called.
func (f front) meter() func() int {
	left := budget
	return func() int {
		header := post(f.t, f.origin+"/graphql", "{ __typename }").Header.Get("Ratelimit")
		before := left - 1 // Asking costs 1.
		if _, err := fmt.Sscanf(header, `"q.cost.1d";r=%d`, &left); err != nil {
			f.t.Fatalf("the quota header is %q", header)
		}
		return before - left
	}
}

// productsAskedFor is the sum of the sizes with which a server has run Query.products, since it was last asked.
func productsAskedFor(t *testing.T, origin string) int {
	response, err := http.Get(origin + "/ran")
	testbed.Must(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	testbed.Must(t, err)
	count, err := strconv.Atoi(string(text))
	testbed.Must(t, err)
	return count
}

// runClient runs a task of clients.ts, and reads what it prints.
func runClient[Result any](t *testing.T, args ...string) (result Result) {
	t.Helper()
	var complaints strings.Builder
	cmd := exec.CommandContext(t.Context(), "node", append([]string{"testdata/servers/build/clients.js"}, args...)...)
	cmd.Stderr = &complaints
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v: %v\n%s", args, err, &complaints)
	}
	testbed.Must(t, json.Unmarshal(output, &result))
	return result
}

func TestScenarios(t *testing.T) {
	onEachServer(t, func(t *testing.T, _, origin string) {
		RunScenarios(t, Upstream{
			Start: func(*testing.T, Site) string { return origin },
			// The servers make up their own data, once a fetch has been answered.
			Subgraphs: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, `{"data":{}}`) }),
		})
	})
}

func TestTheSchemaIsIntrospected(t *testing.T) {
	onEachServer(t, func(t *testing.T, _, origin string) {
		f := startFront(t, origin, "graph: {schema_from_router: true}\nresponses: {cost: header}")
		// Only the schema says that this is a list, of 10 by default, of lists of 3.
		f.Await("the schema's price", func() bool {
			return post(t, f.origin+"/graphql", "{ products { related { name } } }").Header.Get("Query-Cost") == "40"
		})
	})
}
