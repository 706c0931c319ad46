//go:build proxy

package proxy

import (
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"graphquota/internal/policy"
	"graphquota/internal/reply"
	"graphquota/internal/testbed"
)

func TestTheGuideForClientsShowsWhatIsRun(t *testing.T) {
	read := func(path string) string {
		text, err := os.ReadFile(path)
		testbed.Must(t, err)
		return string(text)
	}
	guide := read("../../docs/guides/clients.md")
	wanted := []string{"```ts\n" + read("testdata/servers/retry.ts") + "```", "```python\n" + read("testdata/python/retry.py") + "```"}
	for _, header := range reply.HeaderNames(true, policy.HeadersIETF, policy.HeadersXRateLimit) {
		wanted = append(wanted, "`"+header+"`")
	}
	for _, want := range wanted {
		if !strings.Contains(guide, want) {
			t.Errorf("the guide lacks %s", want)
		}
	}
}

func TestClientsWaitForSecondsAndNotForAMonth(t *testing.T) {
	t.Parallel()
	upstream := testbed.FreeAddress(t)
	testbed.Start(t, exec.Command("node", "testdata/servers/build/server.js", "yoga", testbed.Port(upstream), graphFile(t, ""))).AwaitLog("listening")
	for name, command := range map[string][]string{
		"apollo": {"node", "testdata/servers/build/recipes.js", "apollo"},
		"urql":   {"node", "testdata/servers/build/recipes.js", "urql"},
		"gql":    {filepath.Join(testbed.CacheDir(), "python", "bin", "python"), "testdata/python/recipe.py"},
	} {
		// askTwice returns what came of the second query, and how many requests were refused.
		askTwice := func(t *testing.T, rule string) (string, float64) {
			address := testbed.FreeAddress(t)
			sidecar := testbed.StartSidecar(t, "version: 1\nstore: {url: memory}\nfor_environment: {q: {by: [caller], rules: ["+rule+"]}}",
				"--upstream", "http://"+upstream, "--proxy-listen", address)
			ctx, cancel := context.WithTimeout(t.Context(), testbed.Patience)
			defer cancel()
			var complaints strings.Builder
			cmd := exec.CommandContext(ctx, command[0], append(command[1:], "http://"+address+"/graphql", "{ products(first: 1) { name } }")...)
			cmd.Stderr = &complaints
			output, err := cmd.Output()
			var results []string
			if err != nil || json.Unmarshal(output, &results) != nil || len(results) != 2 || results[0] != "data" {
				t.Fatalf("the client, which `make test-proxy` installs, printed %s: %v\n%s", output, err, &complaints)
			}
			return results[1], sidecar.Metric("refusals_total")
		}
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			// A client that came back too early would be refused again.
			if got, refusals := askTwice(t, "{requests: 1, per: 5s, algorithm: token_bucket}"); got != "data" || refusals != 1 {
				t.Errorf("under a limit of seconds, got %q after %v refusals", got, refusals)
			}
			if got, refusals := askTwice(t, "{requests: 1, per: 1mo}"); !strings.HasPrefix(got, "RATE_LIMITED until 2") || refusals != 1 {
				t.Errorf("in a spent month, got %q after %v refusals", got, refusals)
			}
		})
	}
}
