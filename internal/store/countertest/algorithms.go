package countertest

import (
	"context"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"graphquota/internal/store/counter"
)

func longestWait(s *session) {
	minute := charge(rule("m", counter.FixedWindow, 5, time.Minute), "a", 1)
	hour := charge(rule("h", counter.FixedWindow, 5, time.Hour), "", 1)
	for range 5 {
		s.admitted(minute, hour)
	}
	s.at(45 * time.Second)
	s.refused(15*time.Second, minute)
	s.refused(3555*time.Second, minute, hour)
	s.refused(3555*time.Second, minute, hour)
}

func slidingSlices(s *session) {
	r := rule("r", counter.SlidingWindow, 4, 10*time.Second)
	for _, at := range []time.Duration{100 * milli, 900 * milli, 1000 * milli, 5500 * milli} {
		s.at(at)
		s.admitted(charge(r, "a", 1))
	}
	s.at(10 * time.Second)
	s.refused(900*milli, charge(r, "a", 2))
	s.refused(time.Second, charge(r, "a", 3))
	s.refused(5500*milli, charge(r, "a", 4))
	s.at(10900 * milli)
	s.admitted(charge(r, "a", 2))
}

func fineSlices(s *session) {
	r := rule("r", counter.SlidingWindow, 41, 40*time.Second)
	r.Fine = true
	for i := range 40 {
		s.at(time.Duration(i)*time.Second + 500*milli)
		s.admitted(charge(r, "a", 1))
	}
	s.at(40 * time.Second)
	s.admitted(charge(r, "a", 1))
	s.refused(500*milli, charge(r, "a", 1))
	s.refused(1500*milli, charge(r, "a", 2))
	s.at(41500 * milli)
	s.admitted(charge(r, "a", 2))
	s.refused(time.Second, charge(r, "a", 1))
}

func slicesChangeTheirWidth(s *session) {
	wide, fine := rule("r", counter.SlidingWindow, 10, 40*time.Second), rule("r", counter.SlidingWindow, 10, 40*time.Second)
	fine.Fine = true
	s.admitted(charge(wide, "a", 1))
	s.at(time.Second)
	s.admitted(charge(fine, "a", 2))
	s.at(2 * time.Second)
	spent := s.admitted(charge(wide, "a", 7))
	s.refused(38*time.Second, charge(fine, "a", 1))
	s.giveBack("once", spent, 7)
	s.remaining(7, charge(wide, "a", 1))
	s.remaining(7, charge(fine, "a", 1))
}

func refusalKeepsSliceTime(s *session) {
	own, shared := rule("own", counter.SlidingWindow, 2, 10*time.Second), rule("all", counter.FixedWindow, 1, time.Second)
	s.admitted(charge(own, "a", 1), charge(shared, "", 1))
	s.at(900 * milli)
	s.refused(100*milli, charge(own, "a", 1), charge(shared, "", 1))
	s.at(10 * time.Second)
	s.admitted(charge(own, "a", 2))
}

func bucketFractions(s *session) {
	r := &counter.Rule{ID: "r", Algorithm: counter.TokenBucket, Limit: 3, Burst: 5, Per: time.Second}
	s.admitted(charge(r, "a", 5))
	s.refused(333334*micro, charge(r, "a", 1))
	s.at(333334 * micro)
	s.admitted(charge(r, "a", 1))
	s.refused(333333*micro, charge(r, "a", 1))
	s.at(time.Second)
	s.admitted(charge(r, "a", 2))
	s.at(time.Hour)
	s.remaining(5, charge(r, "a", 1))
}

func bucketExtremes(s *session) {
	fast := rule("fast", counter.TokenBucket, counter.MaxLimit-1, counter.MaxPer)
	slow := &counter.Rule{ID: "slow", Algorithm: counter.TokenBucket, Limit: 1, Burst: counter.MaxLimit, Per: counter.MaxPer}
	s.admitted(charge(fast, "a", fast.Limit), charge(slow, "a", slow.Burst))
	s.refused(counter.MaxPer, charge(slow, "a", 1))
	s.refused(100*counter.MaxPer, charge(slow, "a", slow.Burst))
	s.at(counter.MaxPer / 2)
	s.admitted(charge(fast, "a", counter.MaxLimit/2-1))
	s.refused(micro, charge(fast, "a", 1))
	s.at(counter.MaxPer)
	s.remaining(counter.MaxLimit/2, charge(fast, "a", 1))
}

func leasesExpire(s *session) {
	one := charge(rule("r", counter.Lease, 2, time.Minute), "a", 1)
	s.admitted(one)
	s.at(time.Second)
	s.admitted(one)
	s.at(time.Minute - micro)
	s.refused(0, one)
	s.at(time.Minute)
	s.admitted(one)
	s.refused(0, one)
	s.admitted(charge(rule("r", counter.Lease, 3, time.Second), "a", 1))
	s.at(time.Minute + time.Second)
	s.remaining(1, one)
}

func leasesHaveHolders(s *session) {
	r := rule("r", counter.Lease, 5, time.Minute)
	s.holder = "x"
	spent := s.admitted(charge(r, "a", 1))
	s.admitted(charge(r, "a", 2))
	s.holder = "xy"
	s.admitted(charge(r, "a", 2))
	s.giveBack("", spent, 5)
	s.refused(0, spent)
	s.giveBack("x", spent, 2)
	s.remaining(2, spent)
	s.giveBack("x", spent, 5)
	s.giveBack("x", spent, 5)
	s.admitted(charge(r, "a", 3))
	s.refused(0, spent)
}

// manyLeases is more than a store removes in a few calls.
const manyLeases = 5000

// takeLeases takes n leases of one unit, in calls that run together.
func (s *session) takeLeases(n int, c counter.Charge) {
	if spent := s.race(n, func(int) counter.Charge { return c }); spent != n {
		s.failf("%d of %d leases were given", spent, n)
	}
}

// race takes n charges from several goroutines, each for a holder of its own, and returns how many
// were spent.
func (s *session) race(n int, charge func(i int) counter.Charge) int {
	var next, spent, failed atomic.Int64
	var callers sync.WaitGroup
	for range 64 {
		callers.Go(func() {
			for i := int(next.Add(1)) - 1; i < n; i = int(next.Add(1)) - 1 {
				charges := []counter.Charge{charge(i)}
				if s.Store.Take(context.Background(), s.now, "racer"+strconv.Itoa(i), charges) != nil {
					failed.Add(1)
				} else if charges[0].Spent {
					spent.Add(1)
				}
			}
		})
	}
	callers.Wait()
	if failed.Load() > 0 {
		s.failf("%d calls failed", failed.Load())
	}
	return int(spent.Load())
}

func manyLeasesExpire(s *session) {
	r := rule("r", counter.Lease, manyLeases+100, time.Minute)
	s.takeLeases(manyLeases, charge(r, "a", 1))
	s.at(time.Second)
	s.takeLeases(100, charge(r, "a", 1))
	s.at(time.Minute)
	// This holder's lease has expired, but may not have been removed. Only its new one is returned.
	s.holder = "racer" + strconv.Itoa(manyLeases-1)
	all := s.admitted(charge(r, "a", manyLeases))
	s.refused(0, charge(r, "a", 1))
	s.giveBack(s.holder, all, 2)
	s.admitted(charge(r, "a", 2))
	s.refused(0, charge(r, "a", 1))
}

func manyLeasesExpireUnderALowerLimit(s *session) {
	high := rule("r", counter.Lease, manyLeases+100, time.Minute)
	s.takeLeases(manyLeases, charge(high, "a", 1))
	s.at(time.Second)
	s.takeLeases(100, charge(high, "a", 1))
	s.at(time.Minute)
	s.refused(0, charge(rule("r", counter.Lease, 40, time.Minute), "a", 1))
	s.admitted(charge(rule("r", counter.Lease, 101, time.Minute), "a", 1))
	s.refused(0, charge(rule("r", counter.Lease, 101, time.Minute), "a", 1))
}

// concurrentLimitsDiffer has callers with two limits charge one count at once, as after a grant.
func concurrentLimitsDiffer(s *session) {
	for a := range counter.Lease + 1 {
		s.at(0)
		id := strconv.Itoa(int(a))
		low, high := rule(id, a, 10, time.Minute), rule(id, a, 40, time.Minute)
		s.admitted(charge(high, "a", 10))
		if spent := s.race(200, func(i int) counter.Charge { return charge([]*counter.Rule{low, high}[i%2], "a", 1) }); spent != 30 {
			s.failf("algorithm %d admitted %d, want 30", a, spent)
		}
		if a == counter.TokenBucket {
			// Only the higher rate was ever charged, so the bucket is full when that rate says.
			s.at(time.Minute)
			s.remaining(10, charge(low, "a", 1))
		}
	}
}
