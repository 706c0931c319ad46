package countertest

import (
	"strconv"
	"strings"
	"time"

	"graphquota/internal/store/counter"
)

// fairRule has a reserve of 20%.
func fairRule(a counter.Algorithm, limit int64, per time.Duration) *counter.Rule {
	r := rule("fair"+strconv.Itoa(int(a)), a, limit, per)
	r.Reserve = counter.WholeLimit / 5
	return r
}

func memberCharge(r *counter.Rule, member string, amount int64) counter.Charge {
	return counter.Charge{Rule: r, Subject: "subgraph", Member: member, Amount: amount}
}

// eachFairRule plays a case for a window and for leases. wait is what a refusal waits for the window
// to pass, which is zero for leases.
func eachFairRule(play func(r *counter.Rule, wait time.Duration)) {
	play(fairRule(counter.SlidingWindow, 100, time.Minute), time.Minute)
	play(fairRule(counter.Lease, 100, time.Minute), 0)
}

func (s *session) overShare(want bool, c counter.Charge) {
	if c = s.take(c)[0]; c.Fits || c.OverShare != want {
		s.failf("%s; want it refused, with OverShare %v", describe(c), want)
	}
}

func loneMember(s *session) {
	eachFairRule(func(r *counter.Rule, wait time.Duration) {
		s.remaining(80, memberCharge(r, "heavy", 0))
		for range 80 {
			s.admitted(memberCharge(r, "heavy", 1))
		}
		s.refused(wait, memberCharge(r, "heavy", 1))
		s.overShare(true, memberCharge(r, "heavy", 1))
		s.admitted(memberCharge(r, "light", 20))
		s.overShare(false, memberCharge(r, "late", 1))
	})
}

func refusedMemberHarmsNobody(s *session) {
	eachFairRule(func(r *counter.Rule, wait time.Duration) {
		s.admitted(memberCharge(r, "a", 80))
		for _, member := range []string{"", "%", "mark", "a}", "{a}", "a}:refund:x", "A", "\xff", strings.Repeat("}", 512)} {
			s.refused(wait, memberCharge(r, "a", 1))
			s.remaining(0, memberCharge(r, "a", 1))
			if got := s.admitted(memberCharge(r, member, 1)); got.MemberUsed != 1 {
				s.failf("%s; want a count of its own", describe(got))
			}
		}
	})
}

func batchOfMembers(s *session) {
	eachFairRule(func(r *counter.Rule, wait time.Duration) {
		s.admitted(memberCharge(r, "a", 10), memberCharge(r, "b", 10), memberCharge(r, "a", 10))
		s.refused(wait, memberCharge(r, "c", 40), memberCharge(r, "d", 40))
		s.refused(wait, memberCharge(r, "a", 30), memberCharge(r, "a", 30))
		if got := s.admitted(memberCharge(r, "a", 26), memberCharge(r, "a", 26)); got.Used != 82 || got.MemberUsed != 72 {
			s.failf("%s; want 82 used, of which 72 by the member", describe(got))
		}
	})
}

func refundLowersMark(s *session) {
	r := fairRule(counter.SlidingWindow, 100, time.Minute)
	spent := s.admitted(memberCharge(r, "a", 80))
	s.admitted(memberCharge(r, "b", 20))
	s.overShare(false, memberCharge(r, "b", 1))
	s.giveBack("once", spent, 70)
	s.giveBack("once", spent, 70)
	s.remaining(52, memberCharge(r, "b", 1))
	s.admitted(memberCharge(r, "b", 52))
}

func markFallsFromALoweredLimit(s *session) {
	s.admitted(memberCharge(fairRule(counter.SlidingWindow, 100, time.Minute), "a", 80))
	lowered := fairRule(counter.SlidingWindow, 20, time.Minute)
	s.at(time.Minute)
	s.admitted(memberCharge(lowered, "a", 1))
	s.admitted(memberCharge(lowered, "a", 7))
	s.overShare(true, memberCharge(lowered, "a", 1))
	s.at(2 * time.Minute)
	s.admitted(memberCharge(lowered, "a", 1))
	s.admitted(memberCharge(lowered, "a", 15))
}

func resetForgetsMember(s *session) {
	eachFairRule(func(r *counter.Rule, wait time.Duration) {
		s.admitted(memberCharge(r, "a", 80))
		s.refused(wait, memberCharge(r, "a", 1))
		s.reset(memberCharge(r, "a", 0))
		s.remaining(20, memberCharge(r, "a", 1))
		s.reset(memberCharge(r, "", 0))
		s.admitted(memberCharge(r, "a", 1))
		s.remaining(79, memberCharge(r, "a", 1))
	})
}

func membersUnderRace(s *session) {
	eachFairRule(func(r *counter.Rule, _ time.Duration) {
		if spent := s.race(300, func(int) counter.Charge { return memberCharge(r, "heavy", 1) }); spent != 80 {
			s.failf("a lone member got %d, want 80", spent)
		}
		if spent := s.race(300, func(i int) counter.Charge { return memberCharge(r, strconv.Itoa(i), 1) }); spent != 20 {
			s.failf("new members got %d, want 20", spent)
		}
	})
}

func manyFairLeasesExpire(s *session) {
	r := fairRule(counter.Lease, 2*manyLeases, time.Minute)
	s.takeLeases(manyLeases, memberCharge(r, "a", 1))
	s.at(time.Second)
	s.takeLeases(100, memberCharge(r, "a", 1))
	s.at(time.Minute)
	s.admitted(memberCharge(r, "a", r.Capacity()-100))
	s.overShare(true, memberCharge(r, "a", 1))
}
