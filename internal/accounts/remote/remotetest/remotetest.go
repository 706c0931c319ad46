// Package remotetest gives tests real stores of every topology.
package remotetest

import (
	"crypto/rand"
	"testing"

	"graphquota/internal/store/settings"
	"graphquota/internal/store/valkey"
	"graphquota/internal/store/valkey/transport"
	"graphquota/internal/testbed"
)

// Open connects to a standalone server.
func Open(t testing.TB, address string) *valkey.Store {
	return open(t, settings.Store{Addresses: []string{address}, Prefix: "test"})
}

func open(t testing.TB, o settings.Store) *valkey.Store {
	o.Timeout = testbed.Patience
	store, err := valkey.New(transport.Options{Store: o})
	testbed.Must(t, err)
	t.Cleanup(store.Close)
	return store
}

// Contract runs each case against the memory backend, and against the shared one on a standalone
// server, a Sentinel group and a cluster. Each case gets an empty backend.
func Contract[Backend any](t *testing.T, memory func() Backend, shared func(*valkey.Store) Backend, cases map[string]func(*testing.T, Backend)) {
	run := func(t *testing.T, fresh func(*testing.T) Backend) {
		for name, test := range cases {
			t.Run(name, func(t *testing.T) { test(t, fresh(t)) })
		}
	}
	runOn := func(t *testing.T, o settings.Store) {
		run(t, func(t *testing.T) Backend {
			o.Prefix = rand.Text()
			return shared(open(t, o))
		})
	}
	t.Run("memory", func(t *testing.T) { run(t, func(*testing.T) Backend { return memory() }) })
	t.Run("standalone", func(t *testing.T) {
		t.Parallel()
		runOn(t, settings.Store{Addresses: []string{testbed.StartValkey(t).Address}})
	})
	t.Run("sentinel", func(t *testing.T) {
		t.Parallel()
		group := testbed.StartSentinelGroup(t)
		group.SetDownAfter(testbed.Patience) // A busy machine must not cause a failover.
		runOn(t, settings.Store{Topology: settings.Sentinel, MasterName: testbed.MasterName, Addresses: group.Addresses()})
	})
	t.Run("cluster", func(t *testing.T) {
		t.Parallel()
		runOn(t, settings.Store{Topology: settings.Cluster, Addresses: testbed.StartCluster(t).Addresses()})
	})
}
