// Package proxy tests `serve --upstream` in front of real servers. `make test-proxy` installs them from npm, and
// runs the tests.
package proxy

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"testing"

	"graphquota/e2e/live"
	"graphquota/e2e/testgraph"
	"graphquota/internal/offline/scenario"
	"graphquota/internal/policy/config"
	"graphquota/internal/router/inflight"
	"graphquota/internal/router/model"
	"graphquota/internal/testbed"
)

// Upstream is a kind of server for the test graph.
type Upstream struct {
	// Start returns the origin of a server that answers at /graphql. Its fetches must have the headers
	// graphquota-request and [live.RequestHeader] of their request.
	Start func(t *testing.T, site Site) (origin string)
	// Subgraphs answers those fetches, at /NAME.
	Subgraphs http.Handler
	// Restrict, if set, takes out of a scenario what needs something that this server lacks. It says why it takes
	// out everything, or returns "".
	Restrict func(*scenario.Scenario) string
}

// Site is what the server of one replica must know.
type Site struct {
	Config *config.Config
	// KeySet is the path of the keys that sign the callers' tokens.
	KeySet string
	// Sidecar is the URL under which it sends its fetches.
	Sidecar string
}

// RunScenarios plays every scenario that applies to the proxy, with a sidecar on both sides of each replica's server.
func RunScenarios(t *testing.T, upstream Upstream) {
	files, err := scenario.Find([]string{filepath.Join(testbed.Root(t), "e2e", "scenarios")})
	testbed.Must(t, err)
	var scenarios, steps, allSteps int
	for _, file := range files {
		s, err := scenario.Load(file)
		testbed.Must(t, err)
		s.Proxied = true
		why := live.WhySkipped(s)
		if why == "" && upstream.Restrict != nil {
			why = upstream.Restrict(s)
		}
		apply, all := s.StepCount()
		allSteps += all
		if why != "" {
			t.Logf("%s does not apply: %s", filepath.Base(file), why)
			continue
		}
		scenarios, steps = scenarios+1, steps+apply
		t.Run(filepath.Base(file), func(t *testing.T) {
			t.Parallel()
			live.Run(t, s, func() scenario.Environment { return deploy(t, s, upstream) })
		})
	}
	t.Logf("%d of %d scenarios apply, and %d of %d steps", scenarios, len(files), steps, allSteps)
	if scenarios == 0 {
		t.Error("no scenario applies")
	}
}

type deployment struct {
	*live.Deployment
	// headers has, for each replica, what lets one server play the part of many: its site, and its schema.
	headers []http.Header
}

func deploy(t *testing.T, s *scenario.Scenario, upstream Upstream) *deployment {
	c, err := s.Config()
	testbed.Must(t, err)
	d := &deployment{Deployment: live.Start(t, c, 0, true)}
	subgraphs := httptest.NewServer(d.Watch(upstream.Subgraphs))
	t.Cleanup(subgraphs.Close)
	for range s.Replicas {
		front, behind := testbed.FreeAddress(t), testbed.FreeAddress(t)
		site := Site{c, d.Signer.KeySet, "http://" + behind}
		flags := []string{"--proxy-listen", front, "--listen", behind, "--upstream", upstream.Start(t, site)}
		for _, name := range testgraph.Names {
			flags = append(flags, "--subgraph", name+"="+subgraphs.URL+"/"+name)
		}
		d.AddSidecar(t, flags...)
		d.Routers = append(d.Routers, "http://"+front+"/graphql")
		d.headers = append(d.headers, http.Header{"X-Test-Subgraphs": {site.Sidecar + inflight.SubgraphsPath}})
		for name, code := range s.Setup.Failing {
			d.headers[len(d.headers)-1].Add("X-Test-Failing", name+"="+code)
		}
	}
	return d
}

func (d *deployment) Send(ctx context.Context, replica int, r *scenario.Request, reach func(string)) (*model.Response, error) {
	placed := *r
	placed.Header = r.Header.Clone()
	maps.Copy(placed.Header, d.headers[replica])
	return d.Deployment.Send(ctx, replica, &placed, reach)
}

func (d *deployment) SetSchema(replica int, supergraph []byte) error {
	d.headers[replica].Set("X-Test-Schema", fmt.Sprintf("%x", sha256.Sum256(supergraph)))
	return nil
}
