package replicas

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"graphquota/internal/testbed"
)

// everyAlgorithm has a quota of 50 for each algorithm, which applies to the caller of that name.
func everyAlgorithm(settings string) string {
	var overrides strings.Builder
	for _, algorithm := range algorithms {
		fmt.Fprintf(&overrides, "      - {when: {caller: %s}, rules: [{requests: 50, per: 365d, algorithm: %[1]s}]}\n", algorithm)
	}
	return sharedPolicy(settings, hourly(50)) + "    overrides:\n" + overrides.String()
}

var algorithms = []string{"sliding_window", "fixed_window", "token_bucket"}

func TestTenSidecarsOnOneStoreAdmitExactlyTheLimit(t *testing.T) {
	t.Parallel()
	fleet := testbed.StartFleet(t, 10, everyAlgorithm("url: "+testbed.StartValkey(t).URL()))
	for _, algorithm := range algorithms {
		expectAdmitted(t, fleet, algorithm, 500, 50)
	}
	expectNoStoreErrors(t, fleet)
}

// This is the control for the test above: counts that are not shared multiply the limit.
func TestSidecarsWithoutAStoreMultiplyTheLimit(t *testing.T) {
	t.Parallel()
	expectAdmitted(t, testbed.StartFleet(t, 3, everyAlgorithm("url: memory")), "sliding_window", 500, 150)
}

func TestTenSidecarsOnAClusterNeverAdmitMore(t *testing.T) {
	t.Parallel()
	const each, everyone = 20, 150
	cluster := testbed.StartCluster(t)
	fleet := testbed.StartFleet(t, 10, sharedPolicy(cluster.Settings(), hourly(each)+", {cost: 1000, per: 1h}")+`
  everyone:
    rules: [`+hourly(everyone)+"]\n")

	total := 0
	for _, caller := range []string{"}{x", "{}", "{a}b", "acme", "globex", "initech", "hooli", "umbrella", "stark", "wayne"} {
		admitted := fleet.Burst(60, caller, query)[http.StatusOK]
		// Charges that span slots may refuse each other, but what they took comes back.
		for i := 0; admitted < each && total+admitted < everyone; i++ {
			testbed.Eventually(t, "room for "+strconv.Quote(caller), func() bool { return fleet[i%10].Ask(caller) == http.StatusOK })
			admitted++
		}
		admitted += fleet.Burst(20, caller, query)[http.StatusOK]
		if total += admitted; admitted > each || total > everyone {
			t.Fatalf("%q got %d of %d, and everyone %d of %d", caller, admitted, each, total, everyone)
		}
	}
	for _, node := range cluster.Nodes {
		if len(node.Keys()) == 0 {
			t.Errorf("the node at %s has no keys: callers are not spread", node.Address)
		}
	}
	expectNoStoreErrors(t, fleet)
}

func TestReplicasOnTwoPolicyVersionsShareCounts(t *testing.T) {
	t.Parallel()
	store := "url: " + testbed.StartValkey(t).URL()
	raised := sharedPolicy(store, "{cost: 1000, per: 1h}, "+hourly(8))
	old, updated := testbed.StartFleet(t, 1, sharedPolicy(store, hourly(5))), testbed.StartFleet(t, 1, raised)
	expectAdmitted(t, updated, "acme", 2, 2)
	expectAdmitted(t, old, "acme", 10, 3)
	expectAdmitted(t, updated, "acme", 2, 2)
	expectAdmitted(t, old, "acme", 10, 0)
	old[0].Reload(raised)
	expectAdmitted(t, append(old, updated...), "acme", 10, 1)
}

func TestAGatedSidecarHandsItsCountsOver(t *testing.T) {
	t.Parallel()
	server := testbed.StartValkey(t)
	gated := testbed.StartFleet(t, 1, sharedPolicy("url: "+server.URL()+", activation_gate: {requests: 100, per: 1h}", hourly(10)))
	expectAdmitted(t, gated, "acme", 30, 10)
	if keys := server.Keys(); len(keys) > 0 || gated.Metric("activation_gate_open") != 0 {
		t.Errorf("the gate opened early: the store has %v", keys)
	}
	expectAdmitted(t, gated, "globex", 7, 7)
	if status := gated[0].Stop(); status != 0 {
		t.Errorf("exit status %d:\n%s", status, gated[0].Log())
	}
	expectAdmitted(t, testbed.StartFleet(t, 1, sharedPolicy("url: "+server.URL(), hourly(10))), "globex", 10, 3)
}

func TestABurstThroughTheGateStaysExact(t *testing.T) {
	t.Parallel()
	store := "url: " + testbed.StartValkey(t).URL() + ", activation_gate: {requests: 30, per: 1h}"
	fleet := testbed.StartFleet(t, 1, sharedPolicy(store, hourly(50)))
	expectAdmitted(t, fleet, "acme", 200, 50)
	if fleet.Metric("activation_gate_open") != 1 {
		t.Error("the gate is still closed")
	}
}

func TestTLSWithAUser(t *testing.T) {
	t.Parallel()
	files := testbed.MakeCertificates(t)
	server := testbed.StartValkeyWithTLS(t, files, "quota", "secret")
	settings := fmt.Sprintf("url: %s, username: quota, password: secret, tls: {ca: %q, cert: %q, key: %q}", server.URL(), files.CA, files.Cert, files.Key)
	fleet := testbed.StartFleet(t, 2, sharedPolicy(settings, hourly(5)))
	expectAdmitted(t, fleet, "acme", 20, 5)
	expectNoStoreErrors(t, fleet)
}
