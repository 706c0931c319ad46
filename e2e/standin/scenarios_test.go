package standin

import (
	"net/http"
	"path/filepath"
	"testing"

	"graphquota/e2e/live"
	"graphquota/internal/offline/scenario"
	"graphquota/internal/router/model"
	"graphquota/internal/testbed"
)

// TestScenarios holds the stand-in to the real router, which passes the same files. The stand-in
// plans for itself, and ignores a step's `fetches` and `data`.
func TestScenarios(t *testing.T) {
	files, err := scenario.Find([]string{filepath.Join(testbed.Root(t), "e2e", "scenarios")})
	testbed.Must(t, err)
	for _, file := range files {
		s, err := scenario.Load(file)
		testbed.Must(t, err)
		if s.NeedsRouter || live.WhySkipped(s) != "" {
			continue
		}
		t.Run(filepath.Base(file), func(t *testing.T) {
			t.Parallel()
			live.Run(t, s, func() scenario.Environment { return deploy(t, s) })
		})
	}
}

// deployment has a stand-in for each replica.
type deployment struct {
	*live.Deployment
	standins []*Router
}

func deploy(t *testing.T, s *scenario.Scenario) *deployment {
	c, err := s.Config()
	testbed.Must(t, err)
	d := &deployment{Deployment: live.Start(t, c, s.Sidecars(), false)}
	for i := range s.Replicas {
		router := StartRouter(t, Options{
			Sidecar: d.Sidecars[i%len(d.Sidecars)].URL, KeySet: d.Signer.KeySet, Manifest: c.Manifest, Attribute: d.setContext, Reach: d.reach,
		})
		d.standins, d.Routers = append(d.standins, router), append(d.Routers, router.URL)
	}
	return d
}

func (d *deployment) setContext(request *model.Request) {
	sent, _ := d.Find(request.Header)
	request.Context = sent.Context
}

func (d *deployment) reach(client *http.Request, subgraph string) {
	sent, _ := d.Find(client.Header)
	sent.Reach(subgraph)
}

func (d *deployment) SetSchema(replica int, supergraph []byte) error {
	return d.standins[replica].SetSchema(supergraph)
}
