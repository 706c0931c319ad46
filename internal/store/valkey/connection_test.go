package valkey

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"graphquota/internal/store/counter"
	"graphquota/internal/store/settings"
	"graphquota/internal/store/valkey/transport"
	"graphquota/internal/testbed"
)

func withTLS(o transport.Options, c *testbed.Certificates, serverName string) transport.Options {
	o.TLS = &settings.TLS{CA: c.CA, Cert: c.Cert, Key: c.Key, ServerName: serverName}
	return o
}

func manySubjects(r *counter.Rule, n int) (charges []counter.Charge) {
	for i := range n {
		charges = append(charges, one(r, fmt.Sprint("subject-", i)))
	}
	return charges
}

func TestAClusterIsRecognisedBeforeTheFirstCall(t *testing.T) {
	t.Parallel()
	cluster := testbed.StartCluster(t)
	var failures, trips atomic.Int64
	o := standalone(cluster.Nodes[0].Address)
	o.Observe = func(_ time.Duration, err error) {
		if trips.Add(1); err != nil {
			failures.Add(1)
		}
	}
	s := open(t, o)
	var callers sync.WaitGroup
	for _, c := range manySubjects(hourly("r", 1), 32) {
		callers.Go(func() {
			if got, err := try(t, s, c); err != nil || !got[0].Spent {
				t.Errorf("got %+v, %v", got[0].Result, err)
			}
		})
	}
	callers.Wait()
	if first := cluster.Nodes[0]; failures.Load() > 0 || first.Info("errorstat_CROSSSLOT")+first.Info("errorstat_MOVED") != "" {
		t.Errorf("%d failures, and the server's errors are %s", failures.Load(), first.Text("INFO", "errorstats"))
	}

	s.Connect(t.Context())
	trips.Store(0)
	mustTake(t, s, append(manySubjects(hourly("batch", 1), 100), one(hourly("all", 9), ""))...)
	if got := trips.Load(); got != 4 {
		t.Errorf("100 slots and a shared count took %d round trips, want one for each of 3 nodes and one more", got)
	}

	o.NeverCluster = true
	if _, err := try(t, open(t, o), manySubjects(hourly("r", 1), 2)...); transport.Reason(err) != "cluster" {
		t.Errorf("topology: standalone gave %v, want the cluster's error", err)
	}
}

func TestNodesThatAnnounceAddressesAreCheckedByName(t *testing.T) {
	t.Parallel()
	certificates := testbed.MakeCertificatesFor(t, "localhost")
	address := testbed.StartClusterWithTLS(t, certificates).Nodes[0].Address
	named := standalone("localhost:" + testbed.Port(address))
	for _, o := range []transport.Options{withTLS(named, certificates, ""), withTLS(standalone(address), certificates, "localhost")} {
		mustTake(t, open(t, o), manySubjects(hourly("r", 9), 12)...)
	}
	wantReason(t, open(t, withTLS(named, certificates, "another")), "tls")
}

func TestALargeSetIsAllOrNoneAndAHugeOneIsBusy(t *testing.T) {
	t.Parallel()
	o := standalone(testbed.StartValkey(t).Address)
	s, r := open(t, o), hourly("r", 1)
	charges := manySubjects(r, maxCharges+100)
	mustTake(t, s, charges[len(charges)-1])
	if got := mustTake(t, s, charges...); got.Spent || got.Remaining != 1 || used(t, o, charges[0]) != 0 {
		t.Errorf("the first charge of a refused set got %+v", got.Result)
	}
	if _, err := try(t, s, manySubjects(r, maxSetSize+1)...); !errors.Is(err, counter.ErrBusy) {
		t.Errorf("got %v, want ErrBusy", err)
	}
}
