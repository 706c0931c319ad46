package hive

import (
	"cmp"
	"net/http"
	"testing"

	"graphquota/e2e/live"
	"graphquota/internal/policy"
	"graphquota/internal/policy/config"
	"graphquota/internal/testbed"
)

// StartWithSidecar starts a router and its sidecar, and returns the URL that clients call. startSidecar is given the
// flags of `serve` that the options' Proxying takes.
func StartWithSidecar(t testbed.T, options Options, startSidecar func(flags ...string) *testbed.Sidecar) string {
	t.Helper()
	if options.Subgraphs == "" {
		options.Subgraphs = StartSubgraphs(t, nil)
	}
	var flags []string
	for _, name := range options.Behind {
		flags = append(flags, "--subgraph", name+"="+options.Subgraphs+"/"+name)
	}
	options.Address = testbed.FreeAddress(t)
	clients := options.Address
	if options.InFront {
		clients = testbed.FreeAddress(t)
		flags = append(flags, "--upstream", "http://"+options.Address, "--proxy-listen", clients)
	}
	options.Sidecar = startSidecar(flags...).URL
	Start(t, options)
	return "http://" + clients + "/graphql"
}

// Setup describes a deployment of routers.
type Setup struct {
	// Options are those of each router. Its sidecar, policy, keys, manifest and subgraphs are filled in.
	Options
	// Replicas defaults to one.
	Replicas int
	// Around, if set, wraps the subgraphs, to count their fetches or to change their answers. A fetch's path is /NAME.
	Around func(subgraphs http.Handler) http.Handler
}

// Deploy serves a policy from replicas of a router and a sidecar, on one Valkey if the policy has a store. The
// sidecars verify the tokens of the deployment's Signer.
func Deploy(t testing.TB, c *config.Config, setup Setup) *live.Deployment {
	d, options := live.Start(t, c, 0, true), setup.Options
	options.Policy, options.KeySet, options.Manifest = c.Policy, d.Signer.KeySet, c.Policy.Graph.PersistedQueries
	options.Subgraphs = StartSubgraphs(t, func(subgraphs http.Handler) http.Handler {
		if setup.Around != nil {
			subgraphs = setup.Around(subgraphs)
		}
		return d.Watch(subgraphs)
	})
	for range cmp.Or(setup.Replicas, 1) {
		d.Routers = append(d.Routers, StartWithSidecar(t, options, func(flags ...string) *testbed.Sidecar { return d.AddSidecar(t, flags...) }))
	}
	t.Cleanup(func() {
		if faults := d.Sidecars.Metric("wiring_faults_total"); faults > 0 {
			t.Errorf("%v calls lacked something that the generated wiring should send", faults)
		}
	})
	return d
}

// DeployPolicy is Deploy for a policy's text, without its version. Its store may have any URL.
func DeployPolicy(t testing.TB, text string, setup Setup) *live.Deployment {
	c, err := config.Load(testbed.WriteFile(t, "policy.yaml", "version: 1\n"+text), policy.Options{Offline: true, Proxied: setup.InFront})
	testbed.Must(t, err)
	return Deploy(t, c, setup)
}
