package testbed

import (
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
)

// Fleet is several sidecars, as behind a load balancer.
type Fleet []*Sidecar

// StartFleet starts sidecars that have the same policy.
func StartFleet(t T, size int, policy string, flags ...string) Fleet {
	t.Helper()
	fleet := make(Fleet, size)
	for i := range fleet {
		fleet[i] = StartSidecar(t, policy, flags...)
	}
	return fleet
}

// AwaitEachOther waits until every sidecar knows the size of the fleet.
func (f Fleet) AwaitEachOther() {
	for _, s := range f {
		s.Await("the replicas to count each other", func() bool { return s.Metric("replicas") == float64(len(f)) })
	}
}

// Burst sends a query from a caller so many times at once, spread evenly, and counts the statuses.
func (f Fleet) Burst(calls int, caller, query string) map[int]int {
	f[0].t.Helper()
	var (
		all      errgroup.Group
		mu       sync.Mutex
		statuses = map[int]int{}
	)
	for i := range calls {
		all.Go(func() error {
			reply, err := f[i%len(f)].Call(RouterRequest(caller, query))
			mu.Lock()
			defer mu.Unlock()
			statuses[reply.Status]++
			return err
		})
	}
	Must(f[0].t, all.Wait())
	return statuses
}

// Metric sums [Sidecar.Metric] over the fleet.
func (f Fleet) Metric(name string, labels ...string) (sum float64) {
	for _, s := range f {
		sum += s.Metric(name, labels...)
	}
	return sum
}

// Settings is what a policy's `store` needs to find the cluster, as entries of a flow mapping.
func (c *Cluster) Settings() string {
	return "topology: cluster, addresses: [" + strings.Join(c.Addresses(), ", ") + "]"
}

// Settings is what a policy's `store` needs to find the group, as entries of a flow mapping.
func (g *SentinelGroup) Settings() string {
	return "topology: sentinel, master_name: " + MasterName + ", addresses: [" + strings.Join(g.Addresses(), ", ") + "]"
}
