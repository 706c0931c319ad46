package usage

import (
	"flag"
	"fmt"
	"regexp"
	"runtime"
	"strconv"
	"testing"
	"time"

	"graphquota/internal/accounts/remote/remotetest"
	"graphquota/internal/caller"
	"graphquota/internal/reply"
	"graphquota/internal/testbed"
)

var fullFlood = flag.Bool("full-flood", false, "flood a store without maxmemory with a million of each kind of name")

func newcomer(i int) caller.Caller {
	return caller.Caller{
		ID: fmt.Sprintf("user-%032x", i), Account: fmt.Sprintf("org-%016x", i), Tier: "free", Address: fmt.Sprintf("10.%d.%d.%d", i&255, i>>8&255, i>>16),
	}
}

// TestAFloodOfNamesStaysWithinItsSize brings new accounts, callers and addresses, at about the highest rate
// at which a replica passes none over. It measures by the store's own account of its memory.
func TestAFloodOfNamesStaysWithinItsSize(t *testing.T) {
	server, names, size := testbed.StartValkey(t), 1_000_000, MaxShared
	if !*fullFlood {
		names, size = 12_000, 2<<20
		server.Do("CONFIG", "SET", "maxmemory", strconv.Itoa(10*size))
	}
	store := remotetest.Open(t, server.Address)
	stored := func() int {
		info, err := store.OnEachPrimary(t.Context(), "info", "memory")
		testbed.Must(t, err)
		used, err := strconv.Atoi(regexp.MustCompile(`used_memory:(\d+)`).FindStringSubmatch(fmt.Sprint(info))[1])
		testbed.Must(t, err)
		return used
	}
	tracker, at, before, most := fleetOn(store)(), start, stored(), 0
	customer := caller.Caller{ID: "al", Account: "acme", Tier: "pro"}
	tracker.Observe(request(at, customer, 1, reply.RateLimited))
	testbed.Must(t, tracker.Flush(t.Context(), at))
	for i := range names {
		who, code := newcomer(i), []reply.Code{"", reply.RateLimited}[i%2]
		tracker.Observe(request(at, who, 1, code))
		tracker.Observe(request(at, caller.Caller{Tier: caller.AnonymousTier, Address: who.Address}, 1, code))
		if i%2000 == 1999 {
			at = at.Add(flushEvery)
			testbed.Must(t, tracker.Flush(t.Context(), at))
			most = max(most, stored()-before)
		}
	}
	var heap runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&heap)
	kept, began := map[Kind]int{}, time.Now()
	testbed.Must(t, tracker.Subjects(t.Context(), func(s Subject) { kept[s.Kind]++ }))
	t.Logf("%d of each kind took at most %.1f MiB of the store, and left a heap of %.1f MiB; %v are kept, and listed in %v",
		names, float64(most)/(1<<20), float64(heap.HeapAlloc)/(1<<20), kept, time.Since(began))
	if most > size {
		t.Errorf("the store grew by %d bytes, and the bound is %d", most, size)
	}
	for kind, name := range map[Kind]string{Account: "acme", Caller: "al"} {
		if got := activityOf(t, fleetOn(store)(), at, kind, name); got.Caller == nil || got.Caller.Tier != "pro" || len(got.Refusals) != 1 {
			t.Errorf("the %s %s is left with %+v", kind, name, got)
		}
	}
}

func TestAKnownAccountIsNoticedAmongMoreNewOnesThanFit(t *testing.T) {
	tracker := NewTracker(start)
	for range 2 {
		tracker.Observe(request(start, caller.Caller{ID: "al", Account: "acme", Tier: "free"}, 1, ""))
		testbed.Must(t, tracker.Flush(t.Context(), start))
	}
	for i := range 30_000 {
		tracker.Observe(request(start, newcomer(i), 1, reply.RateLimited))
	}
	tracker.Observe(request(start, caller.Caller{ID: "al", Account: "acme", Tier: "pro"}, 1, reply.RateLimited))
	if got := activityOf(t, tracker, start, Account, "acme"); got.Caller.Tier != "pro" || len(got.Refusals) != 1 || len(tracker.accounts.entries) > 15_000 {
		t.Errorf("among %d, it has %+v", len(tracker.accounts.entries), got)
	}
}
