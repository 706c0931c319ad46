package valkey

import (
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"graphquota/internal/store/counter"
	"graphquota/internal/store/valkey/transport"
	"graphquota/internal/testbed"
)

func observed(o transport.Options, trips *atomic.Int64) transport.Options {
	o.Observe = func(time.Duration, error) { trips.Add(1) }
	return o
}

func TestARetryingCallerCostsNextToNothing(t *testing.T) {
	var trips atomic.Int64
	s := open(t, observed(standalone(testbed.StartValkey(t).Address), &trips))
	cost, shared := counter.Charge{Rule: hourly("cost", 100), Subject: "a", Amount: 70}, one(hourly("all", 9), "")
	look := counter.Charge{Rule: shared.Rule, Subject: "b", Amount: 1, Role: counter.Look}
	mustTake(t, s, cost, shared)
	last := time.Hour
	for range 5000 {
		got := mustTake(t, s, cost, shared)
		if got.Fits || got.Wait > time.Hour || got.Remaining != 30 || !mustTake(t, s, look).Fits {
			t.Fatalf("got %+v", got.Result)
		}
		last = got.Wait
	}
	if trips.Load() >= 100 || last == time.Hour {
		t.Errorf("10,000 calls made %d round trips, and the last wait was %v", trips.Load(), last)
	}
	cost.Amount = 30
	if got := mustTake(t, s, cost, shared); !got.Spent {
		t.Errorf("a cheaper request got %+v", got.Result)
	}
}

func TestManyCopiesAreRecheckedInAFewCalls(t *testing.T) {
	const callers = 2 * recheckSize
	var trips atomic.Int64
	server := testbed.StartValkey(t)
	s, r := open(t, observed(standalone(server.Address), &trips)), hourly("r", 1)
	var charges []counter.Charge
	for i := range callers {
		charges = append(charges, one(r, fmt.Sprint(i)))
	}
	mustTake(t, s, charges...)
	mustTake(t, s, charges...)
	server.Do("flushall")

	// Recall never asks the server, so only a recheck can have brought this news.
	for i := range charges {
		charges[i].Role = counter.Look
	}
	testbed.Eventually(t, "the copies are rechecked", func() bool {
		return s.Recall(charges) && !slices.ContainsFunc(charges, func(c counter.Charge) bool { return !c.Fits })
	})
	if trips.Load() > callers/10 {
		t.Errorf("%d round trips for %d copies", trips.Load(), callers)
	}
}

func TestAnotherReplicasChangeTakesEffectInASecond(t *testing.T) {
	t.Parallel()
	o := standalone(testbed.StartValkey(t).Address)
	here, there, r := open(t, o), open(t, o), hourly("r", 1)
	refunded, reset := mustTake(t, there, one(r, "refunded")), mustTake(t, there, one(r, "reset"))
	if mustTake(t, here, refunded, reset).Fits {
		t.Fatal("the limit is not enforced")
	}
	testbed.Must(t, there.Return(t.Context(), time.Time{}, "token", []counter.Charge{refunded}))
	testbed.Must(t, there.Reset(t.Context(), []counter.Charge{reset}))
	time.Sleep(time.Second)
	if got := mustTake(t, here, refunded, reset); !got.Spent {
		t.Errorf("got %+v", got.Result)
	}
}

func TestALookupIsNotAnsweredFromACopy(t *testing.T) {
	o := standalone(testbed.StartValkey(t).Address)
	here, elsewhere, r := open(t, o), open(t, o), hourly("r", 9)
	for used := range int64(3) {
		looks := []counter.Charge{one(r, "a")}
		if err := counter.Lookup(t.Context(), here, time.Time{}, looks); err != nil || looks[0].Used != used {
			t.Errorf("a lookup shows %d used (%v), want %d", looks[0].Used, err, used)
		}
		mustTake(t, elsewhere, one(r, "a"))
	}
}

func TestALeaseReturnedElsewhereIsUsableAtOnce(t *testing.T) {
	o := standalone(testbed.StartValkey(t).Address)
	here, there := open(t, o), open(t, o)
	lease := mustTake(t, there, one(&counter.Rule{ID: "l", Algorithm: counter.Lease, Limit: 1, Per: time.Hour}, "a"))
	if mustTake(t, here, lease).Fits {
		t.Fatal("the limit is not enforced")
	}
	testbed.Must(t, there.Return(t.Context(), time.Time{}, "holder", []counter.Charge{lease}))
	if got := mustTake(t, here, lease); !got.Spent {
		t.Errorf("got %+v", got.Result)
	}
}

func TestACallerWhoWaitsAsToldByACopyIsAdmitted(t *testing.T) {
	t.Parallel()
	s := open(t, standalone(testbed.StartValkey(t).Address))
	for a := range counter.Lease {
		c := one(&counter.Rule{ID: fmt.Sprint(a), Algorithm: a, Limit: 1, Burst: 1, Per: 200 * time.Millisecond}, "a")
		recalled := []counter.Charge{c}
		testbed.Eventually(t, "a copy refuses", func() bool { return !mustTake(t, s, c).Fits && s.Recall(recalled) })
		time.Sleep(recalled[0].Wait)
		if got := mustTake(t, s, c); !got.Spent {
			t.Errorf("algorithm %d, after %v: %+v", a, recalled[0].Wait, got.Result)
		}
	}
}

func TestCopiesAreBoundedAndDropped(t *testing.T) {
	t.Parallel()
	s := open(t, standalone(testbed.StartValkey(t).Address))
	counts, r := make([]runCount, maxCopies+10), hourly("r", 1)
	for i := range counts {
		counts[i] = runCount{id: keyID{countID: countID{r.ID, fmt.Sprint(i)}}, rule: r, remember: true}
	}
	s.refusals.learn(counts, reading{received: time.Now().Add(-keepFor)})
	s.refusals.mu.Lock()
	kept := len(s.refusals.copies)
	s.refusals.mu.Unlock()
	if kept > maxCopies {
		t.Errorf("%d copies, want at most %d", kept, maxCopies)
	}
	testbed.Eventually(t, "the idle copies are dropped", func() bool { return !s.refusals.active.Load() })
}

func TestACopyRefusesAMemberAndNoOther(t *testing.T) {
	t.Parallel()
	o := standalone(testbed.StartValkey(t).Address)
	here, there, r := open(t, o), open(t, o), &counter.Rule{ID: "r", Limit: 10, Per: time.Hour, Reserve: 2000}
	heavy, light := counter.Charge{Rule: r, Member: "heavy", Amount: 8}, counter.Charge{Rule: r, Member: "light", Amount: 1}
	spent := mustTake(t, there, heavy)
	heavy.Amount = 1
	recalled := []counter.Charge{heavy}
	testbed.Eventually(t, "a copy refuses", func() bool { return !mustTake(t, here, heavy).Fits && here.Recall(recalled) })
	if got := mustTake(t, here, light); !got.Spent || !recalled[0].OverShare {
		t.Errorf("the light member got %+v, and the heavy one %+v", got.Result, recalled[0].Result)
	}
	testbed.Must(t, there.Return(t.Context(), time.Time{}, "token", []counter.Charge{spent}))
	testbed.Eventually(t, "the refund is seen", func() bool { return mustTake(t, here, heavy).Spent })
}
