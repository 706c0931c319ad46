package countertest

import (
	"context"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"graphquota/internal/store/counter"
)

const (
	micro = time.Microsecond
	milli = time.Millisecond
)

var cases = map[string]func(*session){
	"a wait is never rounded down":               each(waitIsExact),
	"a refusal spends nothing":                   each(refusalsAreFree),
	"a cheaper request still fits":               each(cheaperRequestFits),
	"a refund is made once":                      each(refundOnce),
	"a refund stays in its window":               each(refundStaysInWindow),
	"a refund may come late":                     each(lateRefund),
	"rules and subjects keep apart":              each(countsKeepApart),
	"concurrent callers get exactly the limit":   each(exactUnderRace),
	"a new limit keeps what was used":            each(limitChanges),
	"roles":                                      each(roles),
	"the largest limit is exact":                 each(largestLimit),
	"a clock that steps back frees nothing":      each(clockStepsBack),
	"a clock set far back stops nobody":          each(clockSetFarBack),
	"a reset forgets one count":                  each(resetForgets),
	"the wait is that of the longest rule":       longestWait,
	"a slice is freed after its latest charge":   slidingSlices,
	"fine slices are freed sooner":               fineSlices,
	"a count holds when its slices change":       slicesChangeTheirWidth,
	"a refused set does not delay a slice":       refusalKeepsSliceTime,
	"a bucket keeps fractions of a token":        bucketFractions,
	"a bucket's rate is exact at any size":       bucketExtremes,
	"leases expire when they are not returned":   leasesExpire,
	"leases are returned only by their holders":  leasesHaveHolders,
	"leases are renewed":                         leasesAreRenewed,
	"many leases expire together":                manyLeasesExpire,
	"many leases expire under a lower limit":     manyLeasesExpireUnderALowerLimit,
	"many fair leases expire together":           manyFairLeasesExpire,
	"concurrent callers keep their own limits":   concurrentLimitsDiffer,
	"a month ends on its billing day":            monthEnds,
	"a new billing day gives no extra allowance": billingDayMoves,
	"a record moves the billing day":             recordedDay,
	"former counts are carried over":             formerCounts,
	"many top-ups add up":                        manyTopUps,
	"a token without a zone keeps the day":       dayWithoutZone,
	"a new zone gives no extra allowance":        zoneMoves,
	"a refund stays in its month":                refundStaysInMonth,
	"a calendar keeps the count of a plain day":  calendarIsAdded,
	"a lone member gets all but the reserve":     loneMember,
	"a refused member refuses nobody else":       refusedMemberHarmsNobody,
	"the members of a batch are judged together": batchOfMembers,
	"a refund lowers the mark":                   refundLowersMark,
	"the mark falls from a lowered limit":        markFallsFromALoweredLimit,
	"a reset forgets one member":                 resetForgetsMember,
	"concurrent members stay within the limit":   membersUnderRace,
}

// each plays a case once for each algorithm of a window, with rules of its own.
func each(play func(s *session, rule ruleMaker)) func(*session) {
	return func(s *session) {
		for a := range counter.Lease {
			s.at(0)
			play(s, func(id string, limit int64, per time.Duration) *counter.Rule {
				return rule(id+string('0'+rune(a)), a, limit, per)
			})
		}
	}
}

type ruleMaker func(id string, limit int64, per time.Duration) *counter.Rule

func waitIsExact(s *session, rule ruleMaker) {
	one := charge(rule("r", 1, 10*time.Second), "a", 1)
	s.admitted(one)
	for _, wait := range []time.Duration{2400 * milli, 100 * milli, micro} {
		s.at(10*time.Second - wait)
		s.refused(wait, one)
	}
	s.at(10 * time.Second)
	s.admitted(one)
}

func refusalsAreFree(s *session, rule ruleMaker) {
	own, shared := rule("own", 2, time.Minute), charge(rule("all", 10, time.Minute), "", 2)
	s.admitted(shared, charge(own, "a", 2))
	for range 48 {
		s.refused(time.Minute, shared, charge(own, "a", 2))
	}
	s.admitted(shared, charge(own, "b", 2))
	s.remaining(6, shared)

	shared.Amount = 6
	s.admitted(shared)
	shared.Amount = 10
	s.refused(time.Minute, shared, charge(own, "c", 1))
	s.remaining(2, charge(own, "c", 0))
}

func cheaperRequestFits(s *session, rule ruleMaker) {
	r := rule("r", 100, time.Minute)
	s.admitted(charge(r, "a", 70))
	s.refused(time.Minute*time.Duration(byAlgorithm(r, 100, 70))/100, charge(r, "a", 100))
	s.admitted(charge(r, "a", 30))
	s.admitted(charge(r, "a", 0))
	s.remaining(0, charge(r, "a", 1))
}

// byAlgorithm picks the figure for a window or for a bucket.
func byAlgorithm(r *counter.Rule, window, bucket int64) int64 {
	if r.Algorithm == counter.TokenBucket {
		return bucket
	}
	return window
}

func refundOnce(s *session, rule ruleMaker) {
	r := rule("r", 100, time.Minute)
	spent := s.admitted(charge(r, "a", 100))
	s.refused(time.Minute, spent)
	s.giveBack("first", spent, 80)
	s.giveBack("first", spent, 80)
	s.remaining(80, spent)
	s.giveBack("second", spent, 100)
	s.remaining(100, spent)
}

func refundStaysInWindow(s *session, rule ruleMaker) {
	all := charge(rule("r", 100, time.Minute), "a", 100)
	spent := s.admitted(all)
	s.at(time.Minute)
	s.admitted(all)
	s.giveBack("late", spent, 80)
	s.refused(time.Minute, all)
	s.remaining(0, all)
}

func lateRefund(s *session, rule ruleMaker) {
	r := rule("r", 10, 24*time.Hour)
	spent := s.admitted(charge(r, "a", 10))
	s.at(30 * time.Minute)
	s.giveBack("late", spent, 3)
	s.at(30*time.Minute + counter.RefundHorizon)
	s.giveBack("late", spent, 3)
	s.remaining(3, spent)
}

func countsKeepApart(s *session, rule ruleMaker) {
	first, second, shared := rule("a", 1, time.Minute), rule("b", 1, time.Minute), rule("c", 99, time.Minute)
	subjects := []string{"", "%", "%25", "}{x", "{x}", "x", "X", "x}:a0", "a\r\nb", "a\x00", "a", "é", "\xff", strings.Repeat("{", 512)}
	for _, subject := range subjects {
		s.admitted(charge(first, subject, 1), charge(shared, "", 1))
		s.admitted(charge(second, subject, 1))
	}
	for _, subject := range subjects {
		s.refused(time.Minute, charge(first, subject, 1), charge(second, subject, 1), charge(shared, "", 1))
	}
	s.remaining(int64(99-len(subjects)), charge(shared, "", 0))
}

func exactUnderRace(s *session, rule ruleMaker) {
	own, shared := rule("own", 30, time.Hour), rule("all", 50, time.Hour)
	var admitted, failed atomic.Int64
	var callers sync.WaitGroup
	for i := range 500 {
		callers.Go(func() {
			charges := []counter.Charge{charge(own, string(rune('a'+i%5)), 1), charge(shared, "", 1)}
			if s.Store.Take(context.Background(), s.now, "", charges) != nil {
				failed.Add(1)
			} else if charges[0].Spent && charges[1].Spent {
				admitted.Add(1)
			}
		})
	}
	callers.Wait()
	used := int64(0)
	for i := range 5 {
		used += own.Limit - s.admitted(charge(own, string(rune('a'+i)), 0)).Remaining
	}
	if admitted.Load() != 50 || used != 50 || failed.Load() != 0 {
		s.failf("%d admitted, %d charged to callers, %d failed; want 50, 50, 0", admitted.Load(), used, failed.Load())
	}
}

func limitChanges(s *session, rule ruleMaker) {
	s.admitted(charge(rule("r", 5, time.Minute), "a", 5))
	s.refused(time.Minute, charge(rule("r", 5, time.Minute), "a", 5))
	s.admitted(charge(rule("r", 8, time.Minute), "a", 3))
	s.remaining(0, charge(rule("r", 8, time.Minute), "a", 1))
	s.refused(time.Minute, charge(rule("r", 2, time.Minute), "a", 1))
	s.remaining(0, charge(rule("r", 2, time.Minute), "a", 1))
}

func roles(s *session, rule ruleMaker) {
	binding := charge(rule("bind", 3, time.Minute), "a", 1)
	tight := as(counter.Shadow, charge(rule("tight", 1, time.Minute), "", 1))
	loose := as(counter.Shadow, charge(rule("loose", 9, time.Minute), "b", 1))
	look := as(counter.Look, charge(rule("look", 1, time.Minute), "c", 1))
	s.admitted(binding, tight, loose)
	s.admitted(as(counter.Binding, look))
	if got := s.take(binding, loose, tight, look); !got[0].Spent || got[1].Spent || !got[1].Fits || got[2].Fits || got[3].Fits {
		s.failf("a shadow charge that does not fit holds back the shadow ones alone; got %+v", got)
	}
	s.admitted(binding)
	binding.Amount = 3
	s.refused(time.Minute, loose, binding)
	s.remaining(8, loose)
}

func largestLimit(s *session, rule ruleMaker) {
	r := rule("r", counter.MaxLimit, counter.MaxPer)
	s.admitted(charge(r, "a", counter.MaxLimit-2))
	s.admitted(charge(r, "a", 1))
	s.remaining(1, charge(r, "a", 2))
	s.admitted(charge(r, "a", 1))
	s.remaining(0, charge(r, "a", 1))
}

func clockStepsBack(s *session, rule ruleMaker) {
	r := rule("r", 2, time.Second)
	s.at(5 * time.Second)
	s.admitted(charge(r, "a", 1))
	s.at(2 * time.Second)
	s.admitted(charge(r, "a", 1))
	s.refused(4*time.Second, charge(r, "a", 2))
	s.at(6 * time.Second)
	s.admitted(charge(r, "a", 2))
}

func clockSetFarBack(s *session, rule ruleMaker) {
	one := charge(rule("r", 1, time.Second), "a", 1)
	s.at(time.Hour)
	s.admitted(one)
	s.at(0)
	s.admitted(one)
	s.refused(time.Second, one)
}

func resetForgets(s *session, maker ruleMaker) {
	r := maker("r", 1, time.Minute)
	lease := rule("l"+r.ID, counter.Lease, 1, time.Minute)
	s.admitted(charge(r, "a", 1), charge(r, "b", 1), charge(lease, "a", 1))
	s.refused(time.Minute, charge(r, "a", 1))
	s.reset(charge(r, "a", 0), charge(lease, "a", 0), charge(r, "never seen", 0))
	s.admitted(charge(r, "a", 1), charge(lease, "a", 1))
	s.refused(time.Minute, charge(r, "b", 1))
}
