package replicas

import (
	"crypto/rand"
	"net/http"
	"strings"
	"sync"
	"testing"

	"graphquota/internal/testbed"
)

func TestALostReplyIsChargedOnce(t *testing.T) {
	t.Parallel()
	server := testbed.StartValkey(t)
	wire := testbed.StartProxy(t, server.Address)
	direct := testbed.StartFleet(t, 1, sharedPolicy("url: "+server.URL(), hourly(5)))
	sidecar := testbed.StartSidecar(t, sharedPolicy("url: "+wire.URL()+", on_failure: closed, timeout: 2s", hourly(5)))

	// A heartbeat may use up the open connection first, and then the charge never leaves.
	var caller string
	testbed.Eventually(t, "a charge to arrive whose reply is lost", func() bool {
		awaitStatus(t, sidecar, http.StatusOK)
		caller = rand.Text()
		wire.LoseReplies()
		defer wire.Heal()
		if status := sidecar.Ask(caller); status != http.StatusServiceUnavailable {
			t.Fatalf("status %d without a reply from the store, want 503", status)
		}
		return len(server.Strings("KEYS", "*"+caller+"*")) > 0
	})
	awaitStatus(t, sidecar, http.StatusOK)
	expectAdmitted(t, direct, caller, 10, 4)
}

func TestADemotedPrimaryIsLeft(t *testing.T) {
	t.Parallel()
	old := testbed.StartValkey(t)
	promoted := testbed.StartReplica(t, old)
	address := testbed.StartAlias(t, old.Address)
	fleet := testbed.StartFleet(t, 1, sharedPolicy("url: redis://"+address.Address+", on_failure: closed", hourly(5)))
	expectAdmitted(t, fleet, "acme", 3, 3)
	testbed.Eventually(t, "replication", func() bool { return len(promoted.Strings("KEYS", "*acme*")) > 0 })
	old.Do("FAILOVER") // It lets the replica catch up, and then swaps their roles.
	testbed.Eventually(t, "the promotion", func() bool { return promoted.Info("role") == "master" })

	awaitStatus(t, fleet[0], http.StatusServiceUnavailable)
	address.Move(promoted.Address)
	awaitStatus(t, fleet[0], http.StatusOK)
	expectAdmitted(t, fleet, "acme", 10, 2)
}

func TestSentinelFailover(t *testing.T) {
	t.Parallel()
	group := testbed.StartSentinelGroup(t)
	fleet := testbed.StartFleet(t, 2, sharedPolicy(group.Settings()+", on_failure: closed", hourly(5)))
	expectAdmitted(t, fleet, "acme", 3, 3)
	written := group.Primary.Number("master_repl_offset")
	testbed.Eventually(t, "replication", func() bool { return group.Replica.Number("master_repl_offset") >= written })
	group.Primary.Kill()
	for _, sidecar := range fleet {
		awaitStatus(t, sidecar, http.StatusOK)
	}
	expectAdmitted(t, fleet, "acme", 10, 2)
}

func TestEveryKeyExpiresAfterAKill(t *testing.T) {
	t.Parallel()
	server := testbed.StartValkey(t)
	sidecar := testbed.StartSidecar(t, sharedPolicy("url: "+server.URL(), `{requests: 20, per: 100ms}, {concurrent: 5000},
      {requests: 30, per: 100ms, algorithm: sliding_window}, {cost: 40, per: 100ms, algorithm: token_bucket}, `+hourly(1_000_000)))
	var traffic sync.WaitGroup
	for _, caller := range []string{"acme", "globex", "initech", "hooli"} {
		traffic.Go(func() {
			for err := error(nil); err == nil; {
				_, err = sidecar.Call(testbed.RouterRequest(caller, query))
			}
		})
	}
	testbed.Eventually(t, "many window edges", func() bool { return sidecar.Metric("decisions_total", `outcome="admitted"`) > 800 })
	sidecar.Kill()
	traffic.Wait()

	keys := server.Keys()
	if len(keys) < 4 {
		t.Fatalf("keys = %v, want some for each caller", keys)
	}
	for _, key := range keys {
		if server.Text("PTTL", key) == "-1" {
			t.Errorf("%s never expires", key)
		}
	}
}

func TestASidecarServesWithoutItsStore(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]struct {
		reason      string
		begin, stop func(*testbed.Valkey)
	}{
		"absent at start": {"connection", (*testbed.Valkey).Kill, (*testbed.Valkey).Restart},
		"frozen at start": {"timeout", (*testbed.Valkey).Freeze, (*testbed.Valkey).Thaw},
		"wrong password": {"auth",
			func(v *testbed.Valkey) { v.SetPassword("another") },
			func(v *testbed.Valkey) { v.SetPassword("hunter2") }},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := testbed.StartValkeyWithPassword(t, "", "hunter2")
			fault.begin(server)
			fleet := testbed.StartFleet(t, 1, sharedPolicy("url: "+server.URL()+", password: hunter2, timeout: 2s", hourly(5))+`
for_instance:
  valve:
    by: [caller]
    rules: [{requests: 8, per: 1h}]
`)
			sidecar := fleet[0]
			sidecar.Get("/healthz")
			sidecar.Get("/readyz")
			expectAdmitted(t, fleet, "acme", 20, 8)
			testbed.Eventually(t, "the breaker to open", func() bool {
				return sidecar.Ask(rand.Text()) == http.StatusOK && sidecar.Metric("breaker_state") != 0
			})
			if sidecar.Metric("store_errors_total", `reason="`+fault.reason+`"`) == 0 {
				t.Errorf("no store error has the reason %q", fault.reason)
			}

			fault.stop(server)
			testbed.Eventually(t, "the breaker to close", func() bool { return sidecar.Metric("breaker_state") == 0 })
			for i := range 6 {
				if admitted := sidecar.Ask("globex") == http.StatusOK; admitted != (i < 5) {
					t.Errorf("call %d of 5: admitted = %t", i+1, admitted)
				}
			}
			if log := sidecar.Log(); strings.Count(log, "circuit breaker") != 2 || strings.Contains(log, "hunter2") {
				t.Errorf("want one line for each change of the breaker, and no password:\n%s", log)
			}
		})
	}
}

func TestLocalFallbackSharesTheLimit(t *testing.T) {
	t.Parallel()
	server := testbed.StartValkey(t)
	fleet := testbed.StartFleet(t, 3, sharedPolicy("url: "+server.URL()+", on_failure: local", hourly(90)))
	fleet.AwaitEachOther()
	server.Kill()
	for i := range fleet {
		expectAdmitted(t, fleet[i:i+1], "acme", 100, 30)
	}
}
