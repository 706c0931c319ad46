package adapt

import (
	"cmp"
	"slices"
	"time"

	"graphquota/internal/policy"
)

const (
	// A round of outcomes lasts at least shortestRound, and then until it has enoughOutcomes or has lasted longestRound.
	shortestRound  = time.Second
	longestRound   = 30 * time.Second
	enoughOutcomes = 20

	// fall multiplies the factor after a bad round, and ease after one in which a queue was growing.
	fall, ease = 0.7, 0.85
	// rise is added to it after a good round in which the quota refused something.
	rise = 3 * whole / 100
	// driftTime is how long the factor would take from nothing to the whole, if nothing else moved it.
	driftTime = 4 * time.Minute
	// A queue is growing if answers take longer than usual by more than this part of the latency.
	slowingPart = 0.15
)

// outcomes are one member's in a round. Silent fetches had not ended in time, and late ones are known to have
// ended afterwards.
type outcomes struct {
	good, failed, late, silent int64
	// took is the sum for the good ones, in microseconds.
	took int64
}

// control is the rule that moves one factor.
type control struct {
	status Status
	// from is when the last fall had reached every replica, in Unix microseconds. What began earlier says
	// nothing of the new limit.
	from int64
	// usual is a moving average of the time that good answers take, in microseconds, or zero.
	usual float64

	// The rest is about the running round.
	began   time.Time
	members map[uint16]outcomes
	refused bool
}

func newControl(status Status, now time.Time) control {
	return control{status: status, began: now.Add(-TickEvery), members: map[uint16]outcomes{}}
}

func (c *control) gather(member uint16, o outcomes) {
	if o != (outcomes{}) {
		sum := c.members[member]
		c.members[member] = outcomes{sum.good + o.good, sum.failed + o.failed, sum.late + o.late, sum.silent + o.silent, sum.took + o.took}
	}
}

// summary is a round's outcomes, without those of its worst members.
type summary struct {
	// count includes the worst members.
	count int64
	// bad and failed are shares of 1. took is in microseconds, and zero if no answer was good.
	bad, failed, took float64
}

func (c *control) sumUp(scattered bool) (s summary) {
	var shares, times []summary
	for _, o := range c.members {
		slow := o.silent
		if scattered {
			slow = o.late
		}
		if n := o.good + o.failed + slow; n > 0 {
			s.count += n
			shares = append(shares, summary{bad: float64(o.failed+slow) / float64(n), failed: float64(o.failed) / float64(n)})
		}
		if o.good > 0 {
			times = append(times, summary{took: float64(o.took) / float64(o.good)})
		}
	}
	for _, members := range [][]summary{shares, times} {
		slices.SortFunc(members, func(a, b summary) int {
			return cmp.Or(cmp.Compare(a.bad, b.bad), cmp.Compare(a.failed, b.failed), cmp.Compare(a.took, b.took))
		})
		// Two are left out at least, because a client is one member with its token and another without.
		kept := members[:max(len(members)-max(len(members)/4, 2), min(len(members), 1))]
		for _, m := range kept {
			n := float64(len(kept))
			s.bad, s.failed, s.took = s.bad+m.bad/n, s.failed+m.failed/n, s.took+m.took/n
		}
	}
	return s
}

// decide ends the round if it has had its time, and moves the factor.
func (c *control) decide(terms *policy.Adapt, now time.Time, scattered bool) {
	c.raise(max(terms.Floor-c.status.Factor, 0)) // A reload may have raised the floor.
	lasted := now.Sub(c.began)
	if lasted < shortestRound-TickEvery/2 {
		return
	}
	s := c.sumUp(scattered)
	if s.count < enoughOutcomes && lasted < longestRound {
		return
	}
	drift := int64(whole * lasted.Seconds() / driftTime.Seconds())
	switch slowing := c.usual > 0 && s.took > c.usual+slowingPart*float64(terms.Latency.Microseconds()); {
	case s.bad*whole > float64(terms.Failures) && s.failed >= s.bad/2:
		c.lower(terms, now, fall, Errors, s.bad)
	case s.bad*whole > float64(terms.Failures):
		c.lower(terms, now, fall, Timeouts, s.bad)
	case slowing && c.refused && c.status.Lowered():
		// A queue shows that the limit has risen past the capacity, some seconds before anything times out.
		c.lower(terms, now, ease, Slowing, s.bad)
	case c.refused:
		c.raise(max(rise, drift))
	default:
		c.raise(drift)
	}
	if s.took > 0 {
		c.usual = (3*cmp.Or(c.usual, s.took) + s.took) / 4
	}
	c.began, c.refused = now, false
	clear(c.members)
}

func (c *control) lower(terms *policy.Adapt, now time.Time, by float64, cause Cause, bad float64) {
	s := &c.status
	if !s.Lowered() {
		s.Since = now
	}
	s.Factor = max(int64(float64(s.Factor)*by+0.5), terms.Floor)
	s.Cause, s.Bad, s.LoweredAt, c.from = cause, int64(bad*whole+0.5), now, now.Add(TickEvery).UnixMicro()
}

func (c *control) raise(by int64) {
	if c.status.Factor += by; !c.status.Lowered() {
		c.status = Status{Key: c.status.Key, Factor: whole}
	}
}
