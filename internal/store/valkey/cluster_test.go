package valkey

import (
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"graphquota/internal/store/counter"
	"graphquota/internal/store/valkey/transport"
	"graphquota/internal/testbed"
)

// subjectOn finds a subject that node serves.
func subjectOn(node *testbed.Valkey) string {
	for i := 0; ; i++ {
		if _, err := node.Try("get", fmt.Sprint("on-", i)); err == nil {
			return fmt.Sprint("on-", i)
		}
	}
}

func TestSlotsAreTheClustersOwn(t *testing.T) {
	server := testbed.StartValkey(t, "--cluster-enabled", "yes", "--cluster-port", testbed.Port(testbed.FreeAddress(t)))
	for _, subject := range []string{"", "alice", "}{x", "{}", "a\nb", "é"} {
		key := string(appendKey(nil, keyPrefix("a{b}:", keyVersion), countID{"r", subject}))
		if got, want := slotOf(subject), server.Do("cluster", "keyslot", key); int64(got) != want {
			t.Errorf("%s: slot %d, want %v", key, got, want)
		}
	}
}

func TestReshardingLosesAndRepeatsNothing(t *testing.T) {
	t.Parallel()
	cluster := testbed.StartCluster(t)
	s := open(t, clustered(cluster))
	first, second, shared := hourly("first", 1e9), hourly("second", 1e9), hourly("all", 1e9)
	var stop atomic.Bool
	var callers sync.WaitGroup
	var admitted [8]int64
	for i := range admitted {
		subject := fmt.Sprint("caller-", i)
		mustTake(t, s, one(first, subject), one(second, subject), one(shared, ""))
		callers.Go(func() {
			for admitted[i] = 1; !stop.Load(); admitted[i]++ {
				if _, err := try(t, s, one(first, subject), one(second, subject), one(shared, "")); err != nil {
					t.Error(err)
					return
				}
				time.Sleep(time.Millisecond)
			}
		})
	}
	moved := cluster.Reshard(cluster.Nodes[0], cluster.Nodes[1]) + cluster.Reshard(cluster.Nodes[1], cluster.Nodes[2])
	stop.Store(true)
	callers.Wait()
	total := int64(0)
	for i, want := range admitted {
		total += want
		if got := used(t, clustered(cluster), one(second, fmt.Sprint("caller-", i))); got != want {
			t.Errorf("caller %d was charged %d for %d calls", i, got, want)
		}
	}
	if got := used(t, clustered(cluster), one(shared, "")); got != total || moved == 0 {
		t.Errorf("the shared count shows %d for %d calls, after %d slots moved", got, total, moved)
	}
}

func TestAFrozenNodeFailsOnlyItsOwnSlots(t *testing.T) {
	t.Parallel()
	cluster := testbed.StartCluster(t, "--cluster-require-full-coverage", "no")
	longWait, shortWait, r := open(t, clustered(cluster)), open(t, withShortTimeout(clustered(cluster))), hourly("r", 1e9)
	longWait.Connect(t.Context())
	awaitEnforcement(t, shortWait)
	frozen := cluster.Nodes[0]
	lost, alive := one(r, subjectOn(frozen)), one(r, subjectOn(cluster.Nodes[1]))

	frozen.Freeze()
	var stuck sync.WaitGroup
	stuck.Go(func() { _, _ = try(t, longWait, lost) })
	mustTake(t, longWait, alive)
	testbed.Eventually(t, "a set is answered in part, and the part on the frozen node times out", func() bool {
		got, err := try(t, shortWait, alive, lost)
		return isPartial(err) && transport.Reason(err) == "timeout" && got[0].Spent && got[1].Source == counter.FailedOpen
	})
	frozen.Thaw()
	stuck.Wait()
	testbed.Eventually(t, "the node serves again", func() bool {
		_, err := try(t, shortWait, lost)
		return err == nil
	})
}

func TestARefusedCallerNeverHoldsASharedCount(t *testing.T) {
	t.Parallel()
	cluster := testbed.StartCluster(t)
	s, own, shared := open(t, clustered(cluster)), hourly("own", 1), hourly("all", 5)
	mustTake(t, s, one(own, "a"))
	if got := mustTake(t, s, one(shared, ""), one(own, "a")); got.Spent || !got.Fits {
		t.Errorf("the shared charge got %+v", got.Result)
	}
	writes := 0
	for _, node := range cluster.Nodes {
		writes += node.Calls("set")
	}
	if got := mustTake(t, s, counter.Charge{Rule: shared}); writes != 1 || got.Remaining != 5 {
		t.Errorf("%d writes and %d remaining, want 1 and 5", writes, got.Remaining)
	}
}
