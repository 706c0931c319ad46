//go:build hive

package hive

import (
	"encoding/json"
	"os/exec"
	"strings"
	"testing"

	"graphquota/internal/testbed"
)

// outcome is what testdata/apollo-client/query.ts prints.
type outcome struct {
	Data       json.RawMessage
	Extensions struct {
		Code       string
		RetryAfter int
	}
	Failure string
}

func askApolloClient(t *testing.T, url string) (got outcome) {
	t.Helper()
	var complaints strings.Builder
	cmd := exec.CommandContext(t.Context(), "node", "testdata/apollo-client/build/query.js", url, names)
	cmd.Stderr = &complaints
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("the script, which `make test-hive` builds, failed: %v\n%s", err, &complaints)
	}
	testbed.Must(t, json.Unmarshal(output, &got))
	return got
}

func TestApolloClientSeesTheCodeAndTheWaitOfARefusal(t *testing.T) {
	t.Parallel()
	d := deployPolicy(t, 2, callers(hourly("requests", 1)))
	if got := askApolloClient(t, d.Routers[0]); !strings.Contains(string(got.Data), `"name"`) {
		t.Fatalf("the first query got %+v", got)
	}
	if got := askApolloClient(t, d.Routers[1]); got.Extensions.Code != "RATE_LIMITED" || got.Extensions.RetryAfter < 1 {
		t.Errorf("the second query got %+v", got)
	}
}
