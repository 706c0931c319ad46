//go:build hive

package hive

import (
	"net/http/httptest"
	"testing"

	"graphquota/e2e/live"
	"graphquota/e2e/metered"
	"graphquota/internal/router/routerfile"
	"graphquota/internal/testbed"
)

func TestChargingByOutcome(t *testing.T) {
	t.Parallel()
	const propagates = "headers: {all: {response: [{propagate: {named: x-tokens-used, algorithm: last}}]}}"
	both := []string{"chat", "users"}
	for name, c := range map[string]struct {
		place string
		routerfile.Proxying
	}{
		"the router's header":                 {metered.InHeader, routerfile.Proxying{}},
		"a subgraph's header":                 {metered.InHeader, routerfile.Proxying{Behind: both}},
		"a subgraph's extensions":             {metered.InExtensions, routerfile.Proxying{Behind: both}},
		"a subgraph's header, from the front": {metered.InHeader, routerfile.Proxying{InFront: true, Behind: both}},
		"its extensions, from the front":      {metered.InExtensions, routerfile.Proxying{InFront: true, Behind: both}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			backend := httptest.NewServer(metered.Backend(c.place))
			t.Cleanup(backend.Close)
			config := metered.Policy(t, c.place)
			d, way := live.Start(t, config, 0, true), metered.Way{Place: c.place, SeesFetches: c.Behind != nil, OutlastsClient: c.InFront}
			options := Options{
				Policy: config.Policy, KeySet: d.Signer.KeySet, Proxying: c.Proxying, Subgraphs: backend.URL,
				Supergraph: testbed.WriteFile(t, "supergraph.graphql", metered.Supergraph(backend.URL)),
			}
			if way.Shows = !way.SeesFetches; way.Shows {
				options.Settings, way.MergesHeaders = propagates, true
			}
			for range 2 {
				d.Routers = append(d.Routers, StartWithSidecar(t, options, func(flags ...string) *testbed.Sidecar { return d.AddSidecar(t, flags...) }))
			}
			metered.Run(t, d, way)
			if faults := d.Sidecars.Metric("wiring_faults_total"); faults > 0 {
				t.Errorf("%v calls lacked something that the generated wiring should send", faults)
			}
		})
	}
}
