package valkey

import (
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"graphquota/internal/store/counter"
	"graphquota/internal/store/countertest"
	"graphquota/internal/store/settings"
	"graphquota/internal/store/valkey/transport"
	"graphquota/internal/testbed"
)

func standalone(address string) transport.Options {
	return transport.Options{Store: settings.Store{Addresses: []string{address}, Prefix: "test", Timeout: testbed.Patience}}
}

func clustered(c *testbed.Cluster) transport.Options {
	return transport.Options{Store: settings.Store{Topology: settings.Cluster, Addresses: c.Addresses(), Prefix: "test", Timeout: testbed.Patience}}
}

func open(t testing.TB, o transport.Options) *Store {
	s, err := New(o)
	testbed.Must(t, err)
	t.Cleanup(s.Close)
	return s
}

// backends returns what opens stores on a simulated clock, each under a prefix of its own.
func backends(o transport.Options) func(*testing.T) countertest.Backend {
	opened := 0
	return func(t *testing.T) countertest.Backend {
		opened++
		o.Prefix = fmt.Sprint("test", opened)
		s, clock := open(t, o), new(atomic.Int64)
		s.clock = clock.Load
		return countertest.Backend{Store: s, SetClock: func(now time.Time) { clock.Store(now.UnixMicro()) }, Spans: s.IsCluster()}
	}
}

func hourly(id string, limit int64) *counter.Rule {
	return &counter.Rule{ID: id, Limit: limit, Per: time.Hour}
}

func one(r *counter.Rule, subject string) counter.Charge {
	return counter.Charge{Rule: r, Subject: subject, Amount: 1}
}

func try(t testing.TB, s *Store, charges ...counter.Charge) ([]counter.Charge, error) {
	return charges, s.Take(t.Context(), time.Time{}, "holder", charges)
}

// mustTake returns the first charge, answered.
func mustTake(t testing.TB, s *Store, charges ...counter.Charge) counter.Charge {
	t.Helper()
	_, err := try(t, s, charges...)
	testbed.Must(t, err)
	return charges[0]
}

func wantEveryKeyToExpire(t *testing.T, servers ...*testbed.Valkey) {
	t.Helper()
	for _, server := range servers {
		var keys, expiring int
		if _, err := fmt.Sscanf(server.Info("db0"), "keys=%d,expires=%d", &keys, &expiring); err != nil || keys != expiring {
			t.Errorf("%d of %d keys expire (%v)", expiring, keys, err)
		}
	}
}

func TestStandalone(t *testing.T) {
	t.Parallel()
	server := testbed.StartValkey(t)
	open := backends(standalone(server.Address))
	countertest.Run(t, open)
	countertest.Model(t, 24, open)
	wantEveryKeyToExpire(t, server)
}

func TestCluster(t *testing.T) {
	t.Parallel()
	cluster := testbed.StartCluster(t)
	open := backends(clustered(cluster))
	countertest.Run(t, open)
	countertest.Model(t, 8, open)
	wantEveryKeyToExpire(t, cluster.Nodes...)
}

func TestSentinel(t *testing.T) {
	t.Parallel()
	group := testbed.StartSentinelGroup(t)
	countertest.Run(t, backends(transport.Options{Store: settings.Store{Topology: settings.Sentinel, Addresses: group.Addresses(), MasterName: testbed.MasterName, Timeout: testbed.Patience}}))
}

func TestFairSharesMeetTheirTargets(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	t.Parallel()
	countertest.Simulate(t, backends(standalone(testbed.StartValkey(t).Address)))
}
