package sidecar_test

import (
	"fmt"
	"slices"
	"testing"

	"graphquota/internal/testbed"
)

func TestTwoReplicasAdaptThroughGrantsReloadsAndAnOutage(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	t.Setenv("GRAPHQUOTA_ADMIN_TOKEN", "open sesame")
	store := testbed.StartValkey(t)
	policy := func(mode, floor string) string {
		return fmt.Sprintf(`version: 1
mode: %s
store: {url: '%s', timeout: 5s, on_failure: local}
accounts: {grants: true}
for_environment:
  service: {rules: [{requests: 100000, per: 1h}], fair: {by: [caller]}, adapt: {latency: 100ms, floor: %s}}`, mode, store.URL(), floor)
	}
	fleet := testbed.StartFleet(t, 2, policy("shadow", "70%"))
	busy, idle := fleet[0], fleet[1]
	// No answer is ever reported, so every request is bad, and the factor falls to its floor.
	fallsTo := func(factor float64, replicas ...*testbed.Sidecar) {
		t.Helper()
		testbed.Eventually(t, fmt.Sprint("the factor to be ", factor), func() bool {
			admitted(busy, "acme", 5)
			return !slices.ContainsFunc(replicas, func(s *testbed.Sidecar) bool { return s.Metric("adapt_factor") != factor })
		})
	}

	fallsTo(0.7, busy, idle)
	usage(t, idle, 0, `(?s) of 70000 .*in shadow mode.*lowered to 70%, because 100% of the outcomes were bad, mostly for want of an answer in time\.`, "--caller", "acme")
	command(t, idle, "grant", "add", "incident", "--everyone", "--quota", "service", "--times", "0.5", "--for", "1h", "--reason", "failover")
	usage(t, idle, 0, `(?s) of 35000 .*lowered to 70%.*incident`, "--caller", "acme")
	for _, s := range fleet {
		s.Reload(policy("enforce", "49%"))
	}
	if got := idle.Metric("adapt_factor"); got > 0.9 {
		t.Errorf("the factor is %g after a reload", got)
	}

	store.Kill()
	idle.AwaitLog("this replica adapts alone")
	alone := idle.Metric("adapt_factor")
	fallsTo(0.49, busy)
	if got := idle.Metric("adapt_factor"); got < alone {
		t.Errorf("the idle replica's factor fell from %g to %g without the store", alone, got)
	}
	store.Restart()
	fallsTo(0.49, busy, idle)
}
