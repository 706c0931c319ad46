//go:build proxy

package proxy

import (
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"testing"

	"graphquota/e2e/live"
	"graphquota/e2e/testgraph"
	"graphquota/internal/policy"
	"graphquota/internal/policy/config"
	"graphquota/internal/router/routerfile"
	"graphquota/internal/testbed"
)

func TestAQuotaOnASubgraphHoldsBehindHiveGateway(t *testing.T) {
	t.Parallel()
	RunSubgraphQuotas(t, func(t *testing.T, text string, around func(http.Handler) http.Handler) *live.Deployment {
		c, err := config.Load(testbed.WriteFile(t, "policy.yaml", "version: 1\n"+text), policy.Options{Offline: true})
		testbed.Must(t, err)
		subgraphs := httptest.NewServer(around(testgraph.Subgraphs(t)))
		t.Cleanup(subgraphs.Close)
		supergraph := testbed.WriteFile(t, "supergraph.graphql", strings.ReplaceAll(testgraph.Supergraph(t), testgraph.URL, subgraphs.URL))

		d := live.Start(t, c, 0, true)
		for range 2 {
			front, gateway := testbed.FreeAddress(t), testbed.FreeAddress(t)
			sidecar := d.AddSidecar(t, "--proxy-listen", front, "--upstream", "http://"+gateway, "--subgraph", "legacy_pricing="+subgraphs.URL+"/legacy_pricing")
			cmd := exec.Command("node", "testdata/servers/build/gateway.js", testbed.Port(gateway), supergraph, routerfile.FetchURL(sidecar.URL, "legacy_pricing"))
			testbed.Start(t, cmd).AwaitLog("listening")
			d.Routers = append(d.Routers, "http://"+front+"/graphql")
		}
		return d
	})
}
