//go:build hive

package hive

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"graphquota/e2e/live"
	"graphquota/internal/graphql/operation"
	"graphquota/internal/offline/scenario"
	"graphquota/internal/policy"
	"graphquota/internal/policy/config"
	"graphquota/internal/router/model"
	"graphquota/internal/testbed"
)

// mapping is a JSON object.
type mapping = map[string]any

func load(t *testing.T, file string) (*scenario.Scenario, *config.Config) {
	s, err := scenario.Load(file)
	testbed.Must(t, err)
	s.Router = operation.Hive
	c, err := s.Config()
	testbed.Must(t, err)
	return s, c
}

func TestScenarios(t *testing.T) {
	files, err := scenario.Find([]string{filepath.Join(testbed.Root(t), "e2e", "scenarios")})
	testbed.Must(t, err)
	var scenarios, steps, allSteps int
	for _, file := range files {
		s, c := load(t, file)
		apply, all := s.StepCount()
		allSteps += all
		if why := live.WhySkipped(s); why != "" {
			t.Logf("%s does not apply: %s", filepath.Base(file), why)
			continue
		}
		scenarios, steps = scenarios+1, steps+apply
		t.Run(filepath.Base(file), func(t *testing.T) {
			t.Parallel()
			// Hive Router sends no claims, so it is like an Apollo Router that validates no tokens.
			if setup := string(model.Encode(s.Setup)); setup != "{}" && setup != `{"router":{"authentication":null}}` {
				t.Fatalf("%s sets up Apollo Router; add skip_on: {hive: REASON}", setup)
			}
			live.Run(t, s, func() scenario.Environment { return deploy(t, s.Replicas, c, "") })
		})
	}
	t.Logf("%d of %d scenarios apply, and %d of %d steps", scenarios, len(files), steps, allSteps)
	if scenarios == 0 {
		t.Error("no scenario applies")
	}
}

func TestTheReleasedWiringWorks(t *testing.T) {
	e2e := filepath.Join(testbed.Root(t), "e2e")
	wiring, err := os.ReadFile(filepath.Join(e2e, "release", "testdata", "pinned", "wiring", "hive", "all.yaml"))
	testbed.Must(t, err)
	for _, name := range []string{"concurrent.yaml", "refunds.yaml", "quotes.yaml"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, c := load(t, filepath.Join(e2e, "scenarios", name))
			live.Run(t, s, func() scenario.Environment { return deploy(t, s.Replicas, c, string(wiring)) })
		})
	}
}

// deployment has a Hive Router for each replica.
type deployment struct{ *live.Deployment }

// deploy uses the least wiring for the policy, unless it is given one.
func deploy(t testing.TB, replicas int, c *config.Config, wiring string) *deployment {
	d := &deployment{live.Start(t, c, replicas, true)}
	for _, sidecar := range d.Sidecars {
		d.Routers = append(d.Routers, Start(t, Options{
			Sidecar: sidecar.URL, Policy: c.Policy, Wiring: wiring, KeySet: d.Signer.KeySet, Manifest: c.Policy.Graph.PersistedQueries, Reach: d.reach,
		}))
	}
	t.Cleanup(func() {
		if faults := d.Sidecars.Metric("wiring_faults_total"); faults > 0 {
			t.Errorf("%v calls lacked something that the generated wiring should send", faults)
		}
	})
	return d
}

// deployPolicy is deploy for a policy's text, without its version.
func deployPolicy(t testing.TB, replicas int, text string) *deployment {
	file := testbed.WriteFile(t, "policy.yaml", "version: 1\n"+text)
	c, err := config.Load(file, policy.Options{Offline: true})
	testbed.Must(t, err)
	return deploy(t, replicas, c, "")
}

var bareTypename = regexp.MustCompile(`"query":"(query ?\w*)?\{ ?__typename ?\}"`)

func (d *deployment) reach(fetch *http.Request, subgraph string) {
	// Hive Router asks a subgraph for a bare __typename, which Apollo Router answers itself.
	body, _ := io.ReadAll(fetch.Body) // The subgraph rejects a body that is cut short.
	if fetch.Body = io.NopCloser(bytes.NewReader(body)); bareTypename.Match(body) {
		return
	}
	if sent, found := d.Find(fetch.Header); found {
		sent.Reach(subgraph)
	}
}

func (*deployment) SetSchema(int, []byte) error {
	return errors.New("a scenario that changes the schema does not apply")
}
