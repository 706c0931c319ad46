package count

import (
	"time"

	"graphquota/internal/store/counter"
)

// markWindows is how many windows the high-water mark takes to fall by the whole limit.
const markWindows = 10

// MarkRule is the rule under which the high-water mark of a fair window is kept. The mark falls
// evenly, just as the used part of a token bucket does. It starts from no higher than the limit, since a
// mark above a limit that was lowered would hold every member to one request for up to ten windows.
func MarkRule(r *counter.Rule) *counter.Rule {
	return &counter.Rule{ID: r.ID, Algorithm: counter.TokenBucket, Capped: true, Limit: r.Limit, Burst: r.Limit, Per: markWindows * r.Per}
}

// levels are the figures that decide a fair charge. With a limit L and a reserve r, a member that
// has used u of a total U may take n if U + n ≤ L, and either u is 0 or
//
//	r × (u + n) ≤ (1 − r) × (L − H)
//
// where H is the larger of U + n and the high-water mark.
type levels struct {
	total, member int64
	// The mark is at mark less markPart fractions, of which a unit has as many as the mark's Per
	// has microseconds.
	mark, markPart int64
}

// ceiling is the highest H at which a member may hold amount: whole, less part fractions of the mark.
func ceiling(r *counter.Rule, amount int64) (whole, part int64) {
	open := counter.WholeLimit - r.Reserve
	units, rest := mulDiv(amount, r.Reserve, 0, open)
	part, _ = mulDiv(rest, markWindows*r.Per.Microseconds(), open-1, open)
	return r.Limit - units, part
}

func (l levels) fits(r *counter.Rule, d Demand) bool {
	switch {
	case l.total+d.Total > r.Limit:
		return false
	case l.member == 0:
		return true
	}
	whole, part := ceiling(r, l.member+d.Member)
	return l.total+d.Total <= whole-min(part, 1) && (l.mark < whole || l.mark == whole && l.markPart >= part)
}

func (l levels) answer(c *counter.Charge, d Demand) {
	fits := c.Amount == 0 || l.fits(c.Rule, d)
	c.Result = counter.Result{Fits: fits, OverShare: !fits && l.total+d.Total <= c.Rule.Limit}
}

func (l levels) describe(c *counter.Charge) {
	largest := min(c.Rule.Capacity(), c.Rule.Limit-l.total)
	if largest > 0 && l.member > 0 {
		largest = min(largest, l.roomInShare(c.Rule))
	}
	c.Remaining, c.Used, c.MemberUsed = max(largest, 0), l.total, l.member
}

// roomInShare is the most that the member can still take. It solves the formula of [levels] for n, once
// for each value that H can have. The total must be within the limit.
func (l levels) roomInShare(r *counter.Rule) int64 {
	if l.mark > r.Limit {
		return 0
	}
	open := counter.WholeLimit - r.Reserve
	free, freeRest := mulDiv(r.Limit-l.total, open, 0, counter.WholeLimit)
	held, heldRest := mulDiv(l.member, r.Reserve, 0, counter.WholeLimit)
	if freeRest < heldRest {
		held++
	}
	fallen, _ := mulDiv(l.markPart, open, 0, markWindows*r.Per.Microseconds())
	underMark, _ := mulDiv(r.Limit-l.mark, open, fallen, r.Reserve)
	return min(free-held, underMark-l.member)
}

// Held is the units that are in flight under a lease rule. Member is zero unless the rule is fair.
type Held struct{ Total, Member int64 }

// Answer replaces the result of c with whether it fits.
func (h Held) Answer(c *counter.Charge, d Demand) {
	if c.Rule.Fair() {
		levels{total: h.Total, member: h.Member}.answer(c, d)
		return
	}
	c.Result = counter.Result{Fits: c.Amount <= max(c.Rule.Limit-h.Total, 0)}
}

// Describe sets Remaining, Used and MemberUsed of c.
func (h Held) Describe(c *counter.Charge) {
	if c.Rule.Fair() {
		levels{total: h.Total, member: h.Member}.describe(c)
		return
	}
	c.Remaining, c.Used = max(c.Rule.Limit-h.Total, 0), h.Total
}

// Share is the three counts that a charge on a fair sliding window uses. Total and Member are kept
// under the charge's rule, and Mark under its MarkRule. Its methods match those of State.
type Share struct{ Total, Member, Mark *State }

func (s Share) levels() levels {
	return levels{total: s.Total.used(), member: s.Member.used(), mark: s.Mark.used(), markPart: s.Mark.Part}
}

// Answer replaces the result of c with whether its demand fits, and if not, when it will.
func (s Share) Answer(c *counter.Charge, d Demand, now int64) {
	if s.levels().answer(c, d); !c.Fits {
		c.Wait = s.timeToFit(c.Rule, d, now)
	}
}

// Describe sets Remaining, Used, MemberUsed and Reset of c.
func (s Share) Describe(c *counter.Charge, now int64) {
	s.levels().describe(c)
	if c.Reset = 0; c.Remaining < c.Rule.Capacity() {
		c.Reset = s.timeToFit(c.Rule, Demand{c.Remaining + 1, c.Remaining + 1}, now)
	}
}

// timeToFit is how long it takes until the whole rule holds. The three counts only fall, so the
// rule holds for good from then on. It tries each level that the member's count will pass through.
func (s Share) timeToFit(r *counter.Rule, d Demand, now int64) time.Duration {
	total, member := s.Total.used()+d.Total, s.Member.used()
	soonest := max(s.Member.timeToFree(r, now, member), s.Total.timeToFree(r, now, total-r.Limit))
	var memberWait time.Duration
	for _, slice := range s.Member.Slices[:s.Member.N] {
		if whole, part := ceiling(r, member+d.Member); d.Total <= whole-min(part, 1) {
			totalWait := s.Total.timeToFree(r, now, total-whole+min(part, 1))
			soonest = min(soonest, max(memberWait, totalWait, s.timeToLowerMark(r, whole, part, now)))
		}
		member, memberWait = member-slice.Used, duration(slice.At+r.Per.Microseconds()-now)
	}
	return soonest
}

// timeToLowerMark is how long the mark takes to fall to whole less part fractions.
func (s Share) timeToLowerMark(r *counter.Rule, whole, part, now int64) time.Duration {
	units, fractions := s.Mark.used()-whole, part-s.Mark.Part
	if units < 0 || units == 0 && fractions <= 0 {
		return 0
	}
	per := markWindows * r.Per.Microseconds()
	if fractions < 0 {
		units, fractions = units-1, fractions+per
	}
	wait, _ := mulDiv(units, per, fractions+r.Limit-1, r.Limit)
	return duration(min(s.Mark.Slices[0].At+wait, s.Mark.Expires) - now)
}

// Spend adds the amount of c to the total and the member, and raises the mark to the total. It
// reports whether the mark has changed.
func (s Share) Spend(c *counter.Charge, now int64) (raised bool) {
	s.Member.Spend(c, now)
	c.Trace.Previous, c.Previous = c.Previous, 0
	s.Total.Spend(c, now)
	total, mark := s.Total.used(), s.Mark.used()
	if c.Amount == 0 || total < mark {
		return false
	}
	c.Trace.Raised, c.Trace.RaisedPart = total-mark, s.Mark.Part
	if s.Mark.N > 0 {
		now = max(now, s.Mark.Slices[0].At)
	}
	s.Mark.N, s.Mark.Part, s.Mark.Slices[0] = 1, 0, Slice{At: now, Used: total}
	s.Mark.setExpiry(MarkRule(c.Rule))
	return true
}

// Refund gives back the amount of c, for which the total is Refundable, and lowers the mark by it.
func (s Share) Refund(c *counter.Charge, now int64) {
	s.Total.Refund(c, now)
	if s.Member.Refundable(c, now) {
		s.Member.Refund(c, now)
	}
	s.lowerMark(c.Rule, c.Amount, 0)
}

// Undo takes c back. It lowers the mark only by as much as c raised it, because otherwise refused
// requests could push the mark down.
func (s Share) Undo(c *counter.Charge, now int64) {
	s.Total.Undo(c, now)
	member := *c
	member.Previous = c.Trace.Previous
	s.Member.Undo(&member, now)
	s.lowerMark(c.Rule, c.Trace.Raised, c.Trace.RaisedPart)
}

func (s Share) lowerMark(r *counter.Rule, units, fractions int64) {
	if s.Mark.N == 0 {
		return
	}
	rule := MarkRule(r)
	if s.Mark.Part += fractions; s.Mark.Part >= rule.Per.Microseconds() {
		units, s.Mark.Part = units+1, s.Mark.Part-rule.Per.Microseconds()
	}
	s.Mark.subtract(rule, 0, units)
}
