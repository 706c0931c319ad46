package sidecar_test

import (
	"fmt"
	"strings"
	"testing"

	"graphquota/internal/testbed"
)

func TestAnEditHandsOutNoMonthUnannounced(t *testing.T) {
	t.Parallel()
	store := testbed.StartValkey(t)
	policy := func(name, callers string) string {
		return fmt.Sprintf(`version: 1
store: {url: %q, timeout: 5s}
for_environment:
  %s
    by: [caller]
    overrides: [{when: {caller: [%s]}, rules: [{requests: 3, per: 1mo}]}]
`, store.URL(), name, callers)
	}
	stored := func(text string) {
		testbed.Eventually(t, "the policy's counts in the store", func() bool {
			return strings.Contains(store.Strings("MGET", "graphquota:v1:{policy}:.counts")[0], text)
		})
	}
	expect := func(s *testbed.Sidecar, what string, requests int, alert float64) {
		t.Helper()
		testbed.Eventually(t, what, func() bool { return s.Metric("unenforced_state", `reason="counts_restarted"`) == alert })
		if got := admitted(s, "a", 4); got != requests {
			t.Fatalf("%s: %d admitted, want %d", what, got, requests)
		}
	}
	expect(testbed.StartSidecar(t, policy("monthly:", "a")), "at first", 3, 0)
	stored("monthly")

	s := testbed.StartSidecar(t, policy("monthly:", "a, b"))
	stored("inherited")
	expect(s, "after a restart with another when", 0, 0)
	s.Reload(policy("allowance:\n    was: monthly", "a, b, c"))
	expect(s, "after a reload with was and another when", 0, 0)

	s = testbed.StartSidecar(t, policy("allowance:", "a, b, c"))
	expect(s, "after a restart without was", 3, 1)
	testbed.Eventually(t, "the log line", func() bool { return strings.Contains(s.Log(), "add was: monthly") })
}
