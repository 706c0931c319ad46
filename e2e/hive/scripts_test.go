//go:build hive

package hive

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"graphquota/e2e/live"
	"graphquota/internal/testbed"
)

// scriptRun says how a script is run. Its policy defaults to ten requests an hour for each caller.
type scriptRun struct {
	policy   string
	settings []string
}

var scriptRuns = map[string]scriptRun{
	"limit-engages.sh":    {policy: callers("{requests: 10, per: 8s, algorithm: sliding_window}")},
	"shared-limit.sh":     {},
	"forged-header.sh":    {},
	"load.sh":             {settings: []string{"RATE=25", "DURATION=2", "MAX_P99=60000", "MAX_LAG=60"}},
	"fair-share.sh":       {policy: pricing(hourly("fetches", 10), "fair: {by: [caller]}")},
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
				if output, err := cmd.CombinedOutput(); err != nil {
					t.Errorf("got %v:\n%s", err, output)
				}
			}
			if strings.Contains(run.policy, "fetches") {
				eitherWay(t, run.policy, Setup{}, check)
			} else {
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
