//go:build hive

package hive

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"graphquota/e2e/live"
	"graphquota/internal/testbed"
)

// scriptRun says how a script is run. Its policy defaults to ten requests an hour for each caller.
type scriptRun struct {
	policy   string
	settings []string
	// capacity, unless zero, is what the script can cut the subgraph to, in two seconds.
	capacity int
}

var scriptRuns = map[string]scriptRun{
	"limit-engages.sh": {policy: callers("{requests: 10, per: 8s, algorithm: sliding_window}")},
	"shared-limit.sh":  {},
	"forged-header.sh": {},
	"load.sh":          {settings: []string{"RATE=25", "DURATION=2", "MAX_P99=60000", "MAX_LAG=60"}},
	"fair-share.sh":    {policy: pricing(hourly("fetches", 10), "fair: {by: [caller]}")},
	"batch-yields.sh":  {policy: pricing("{fetches: 10, per: 1h}", "priorities: [{when: {caller: probe}, up_to: 70%}]")},
	"subgraph-adapts.sh": {
		policy: pricing("{fetches: 30, per: 2s, algorithm: sliding_window}", "adapt: {latency: 10s}"), settings: []string{"LIMIT=30", "WINDOW=2s"}, capacity: 22,
	},
	"subgraph-plateau.sh": {policy: pricing(hourly("fetches", 10))},
}

func TestScripts(t *testing.T) {
	scripts, err := filepath.Glob(filepath.Join(testbed.Root(t), "e2e", "*.sh"))
	testbed.Must(t, err)
	for _, script := range scripts {
		t.Run(filepath.Base(script), func(t *testing.T) {
			t.Parallel()
			run, known := scriptRuns[filepath.Base(script)]
			if !known {
				t.Fatal("scriptRuns does not say how to run this script")
			}
			check := func(t *testing.T, d *deployment) {
				cmd := exec.Command(script)
				cmd.Env = append([]string{
					"PATH=" + os.Getenv("PATH"), "TMPDIR=" + t.TempDir(), "TIMEOUT=60", "ROUTER_URL=" + strings.Join(d.Routers, " "),
					"TOKEN=" + d.token(t, "probe"), "LIGHT_TOKEN=" + d.token(t, "light"), "LIMIT=10", "WINDOW=1h",
				}, run.settings...)
				output, err := cmd.CombinedOutput()
				if t.Logf("%s", output); err != nil {
					t.Error(err)
				}
			}
			switch {
			case run.capacity > 0:
				setup, commands := weakSubgraph(t, run.capacity, 2*time.Second)
				setup.Replicas, setup.Behind, run.settings = 2, []string{"legacy_pricing"}, append(commands, run.settings...)
				check(t, &deployment{DeployPolicy(t, run.policy, setup)})
			case strings.Contains(run.policy, "fetches"):
				eitherWay(t, run.policy, Setup{}, check)
			default:
				check(t, deployPolicy(t, 2, cmp.Or(run.policy, callers(hourly("requests", 10)))))
			}
		})
	}
}

func TestTheDemoDoesWhatItSays(t *testing.T) {
	t.Parallel()
	demo := live.StartDemo(t, "-router", "hive")
	live.TryDemoCommands(t, demo, `"price":1`, "retry-after: ", `"quota":"callers"`, `"quota":"pricing"`, "OPERATION_TOO_LARGE")
}
