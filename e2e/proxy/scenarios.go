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
	"strings"
	"testing"

	"graphquota/e2e/live"
	"graphquota/internal/offline/scenario"
	"graphquota/internal/policy/config"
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
	// Skip, if set, says why a scenario needs something that this server lacks, or returns "".
	Skip func(*scenario.Scenario) string
}

// Site is what the server of one replica must know.
type Site struct {
	Config *config.Config
	// KeySet is the path of the keys that sign the callers' tokens.
	KeySet string
	// SubgraphsURL is where it sends its fetches, with the name of a subgraph added.
	SubgraphsURL string
}

var subgraphNames = []string{"catalog", "legacy_pricing", "orders", "shipping"}

// RunScenarios plays every scenario that applies to the proxy, with a sidecar on both sides of each replica's server.
func RunScenarios(t *testing.T, upstream Upstream) {
	files, err := scenario.Find([]string{filepath.Join(testbed.Root(t), "e2e", "scenarios")})
	testbed.Must(t, err)
	var scenarios, steps, allSteps int
	for _, file := range files {
		s, err := scenario.Load(file)
		testbed.Must(t, err)
		s.Proxied = true
		apply, all := s.StepCount()
		allSteps += all
		why := live.WhySkipped(s)
		if why == "" && upstream.Skip != nil {
			why = upstream.Skip(s)
		}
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
	subgraphs := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, fetch *http.Request) {
		if sent, found := d.Find(fetch.Header); found {
			sent.Reach(strings.TrimPrefix(fetch.URL.Path, "/"))
		}
		upstream.Subgraphs.ServeHTTP(w, fetch)
	}))
	t.Cleanup(subgraphs.Close)
	for range s.Replicas {
		front, behind := testbed.FreeAddress(t), testbed.FreeAddress(t)
		site := Site{c, d.Signer.KeySet, "http://" + behind + "/subgraphs/"}
		flags := []string{"--proxy-listen", front, "--listen", behind, "--upstream", upstream.Start(t, site)}
		for _, name := range subgraphNames {
			flags = append(flags, "--subgraph", name+"="+subgraphs.URL+"/"+name)
		}
		d.AddSidecar(t, flags...)
		d.Routers = append(d.Routers, "http://"+front+"/graphql")
		d.headers = append(d.headers, http.Header{"X-Test-Subgraphs": {site.SubgraphsURL}})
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
