//go:build hive

package hive

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"graphquota/e2e/live"
	"graphquota/internal/graphql/operation"
	"graphquota/internal/offline/scenario"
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
	return &deployment{Deploy(t, c, Setup{Replicas: replicas, Options: Options{Wiring: wiring}})}
}

// deployPolicy is deploy for a policy's text, without its version.
func deployPolicy(t testing.TB, replicas int, text string) *deployment {
	return &deployment{DeployPolicy(t, text, Setup{Replicas: replicas})}
}

func (*deployment) SetSchema(int, []byte) error {
	return errors.New("a scenario that changes the schema does not apply")
}
