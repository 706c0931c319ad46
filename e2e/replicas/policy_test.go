// Package replicas tests real sidecar processes that share real stores.
package replicas

import (
	"crypto/rand"
	"fmt"
	"maps"
	"net/http"
	"strings"
	"testing"

	"graphquota/internal/testbed"
)

const query = "{ orders { id } }"

// sharedPolicy has one quota by caller. The store is so patient that a busy machine is no outage,
// unless the settings name a timeout.
func sharedPolicy(settings, rules string) string {
	if !strings.Contains(settings, "timeout:") {
		settings += ", timeout: 30s"
	}
	return fmt.Sprintf(`version: 1
store: {%s, circuit_breaker: {failures: 3, open_for: 200ms}}
for_environment:
  callers:
    by: [caller]
    rules: [%s]
`, settings, rules)
}

// hourly has no window edge for a test to fall on.
func hourly(limit int) string {
	return fmt.Sprintf("{requests: %d, per: 1h, algorithm: sliding_window}", limit)
}

// expectAdmitted sends calls at once, of which those that are not admitted must get 429.
func expectAdmitted(t *testing.T, fleet testbed.Fleet, caller string, calls, admitted int) {
	t.Helper()
	want := map[int]int{http.StatusOK: admitted, http.StatusTooManyRequests: calls - admitted}
	maps.DeleteFunc(want, func(_, n int) bool { return n == 0 })
	if got := fleet.Burst(calls, caller, query); !maps.Equal(got, want) {
		t.Errorf("%d calls from %q got %v, want %v", calls, caller, got, want)
	}
}

func expectNoStoreErrors(t *testing.T, fleet testbed.Fleet) {
	t.Helper()
	if errors := fleet.Metric("store_errors_total"); errors != 0 {
		t.Errorf("%v store errors; the first sidecar's log:\n%s", errors, fleet[0].Log())
	}
}

// awaitStatus tries new callers until one gets the status.
func awaitStatus(t *testing.T, sidecar *testbed.Sidecar, status int) {
	t.Helper()
	testbed.Eventually(t, http.StatusText(status), func() bool { return sidecar.Ask(rand.Text()) == status })
}
