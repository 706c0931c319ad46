package countertest

import (
	"math/big"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"graphquota/internal/store/counter"
)

// shareReference is one fair count, written straight from the rule in exact fractions.
type shareReference struct {
	total   reference
	members map[string]reference
	// The mark had its value at markAt. Whatever the limit becomes, it is gone at markGone.
	mark             *big.Rat
	markAt, markGone int64
}

func newShareReference(a counter.Algorithm) *shareReference {
	return &shareReference{total: newReference(a), members: map[string]reference{}, mark: new(big.Rat)}
}

func (f *shareReference) member(c counter.Charge) reference {
	if f.members[c.Member] == nil {
		f.members[c.Member] = newReference(c.Rule.Algorithm)
	}
	return f.members[c.Member]
}

func whole(n int64) *big.Rat { return big.NewRat(n, 1) }

// fallRate is how far the mark falls in a microsecond.
func fallRate(r *counter.Rule) *big.Rat { return big.NewRat(r.Limit, 10*r.Per.Microseconds()) }

func (f *shareReference) markNow(r *counter.Rule, now int64) *big.Rat {
	from := slices.MinFunc([]*big.Rat{f.mark, whole(r.Limit)}, (*big.Rat).Cmp)
	mark := new(big.Rat).Sub(from, new(big.Rat).Mul(fallRate(r), whole(now-f.markAt)))
	if mark.Sign() < 0 || now >= f.markGone || r.Algorithm == counter.Lease {
		return new(big.Rat)
	}
	return mark
}

func (f *shareReference) setMark(r *counter.Rule, now int64, mark *big.Rat) {
	f.mark, f.markAt, f.markGone = mark, now, now+century
	if wait := ceiling(new(big.Rat).Quo(mark, fallRate(r))); wait.Cmp(big.NewInt(century)) < 0 {
		f.markGone = now + wait.Int64()
	}
}

// allows reports whether a set may take total in all, of which own is for the member of c.
func (f *shareReference) allows(c counter.Charge, now, total, own int64) bool {
	r := c.Rule
	after, used := f.total.used(r, now)+total, f.member(c).used(r, now)
	high := whole(after)
	if mark := f.markNow(r, now); mark.Cmp(high) > 0 {
		high = mark
	}
	reserve := big.NewRat(r.Reserve, counter.WholeLimit)
	left := new(big.Rat).Mul(reserve, whole(used+own))
	right := new(big.Rat).Mul(new(big.Rat).Sub(whole(1), reserve), new(big.Rat).Sub(whole(r.Limit), high))
	return after <= r.Limit && (used == 0 || left.Cmp(right) <= 0)
}

func (f *shareReference) spend(c counter.Charge, now int64, holder string) {
	f.total.spend(c.Rule, now, c.Amount, holder)
	f.member(c).spend(c.Rule, now, c.Amount, holder)
	if total := whole(f.total.used(c.Rule, now)); c.Amount > 0 && total.Cmp(f.markNow(c.Rule, now)) >= 0 {
		f.setMark(c.Rule, now, total)
	}
}

func (f *shareReference) giveBack(c counter.Charge, now int64, token string) {
	if c.Rule.Algorithm == counter.Lease {
		f.total.giveBack(c, now, token)
		f.member(c).giveBack(c, now, token)
		return
	}
	before := f.total.used(c.Rule, now)
	if f.total.giveBack(c, now, token+" "+c.Member); f.total.used(c.Rule, now) < before {
		f.member(c).giveBack(c, now, token)
		f.setMark(c.Rule, now, new(big.Rat).Sub(f.markNow(c.Rule, now), whole(c.Amount)))
	}
}

type shareModel struct {
	*model
	rule  *counter.Rule
	share *shareReference
	// blocker never fits. A store that spends in steps must undo the rest of its set.
	blocker counter.Charge
}

// playShareModel has a few members charge one total, alone and in batches. Even seeds have sets
// undone, and odd ones edit the limit and the reserve. Every third seed uses leases.
func playShareModel(seed uint64) func(*session) {
	return func(s *session) {
		algorithm := []counter.Algorithm{counter.SlidingWindow, counter.SlidingWindow, counter.Lease}[seed%3]
		m := &shareModel{
			model:   &model{session: s, random: rand.New(rand.NewPCG(seed, 2))},
			share:   newShareReference(algorithm),
			blocker: charge(rule("blocker", counter.FixedWindow, 0, time.Hour), "", 1),
		}
		edits, per := seed%2 == 1, pick(m.model, milli, 7*milli, time.Second, time.Minute, 24*time.Hour)
		for step := 0; step < modelSteps && len(s.problems) == 0; step++ {
			if step == 0 || edits && m.random.IntN(40) == 0 {
				m.rule = fairRule(algorithm, 1+m.random.Int64N(pick[int64](m.model, 5, 50, 200, 1e9, counter.MaxLimit)), per)
				m.rule.Reserve = pick[int64](m.model, 2000, 2000, 5000, 1, 9999, 1+m.random.Int64N(counter.WholeLimit-1))
				m.rule.Fine = seed%4 >= 2
			}
			m.moveClock(per)
			m.step(strconv.Itoa(step), !edits)
		}
	}
}

func (m *shareModel) step(token string, mayUndo bool) {
	switch n := m.random.IntN(60); {
	case n < 9 && len(m.receipts) > 0:
		r := pick(m.model, m.receipts[max(len(m.receipts)-8, 0):]...)
		if !m.mayReturn(r.token) {
			return
		}
		r.Rule, r.Amount = m.rule, pick(m.model, r.Amount, m.random.Int64N(r.Amount+1))
		m.giveBack(r.token, r.Charge, r.Amount)
		m.share.giveBack(r.Charge, m.now.UnixMicro(), r.token)
	case n == 9:
		member := pick(m.model, "", "a", "b")
		m.reset(memberCharge(m.rule, member, 0))
		if delete(m.share.members, member); member == "" {
			m.share.total, m.share.mark = newReference(m.rule.Algorithm), new(big.Rat)
		}
		m.receipts = nil
	default:
		m.holder = pick(m.model, "x", "y")
		m.takeSet(m.newSet(), token, mayUndo && n%5 == 0)
	}
}

func (m *shareModel) newSet() (charges []counter.Charge) {
	role, left := pick(m.model, counter.Binding, counter.Binding, counter.Binding, counter.Shadow, counter.Look), m.rule.Capacity()
	for range pick(m.model, 1, 1, 1, 2, 3) {
		amount := pick(m.model, min(left, 1), m.random.Int64N(left/8+1), m.random.Int64N(left/2+1), m.random.Int64N(left+1))
		charges = append(charges, as(role, memberCharge(m.rule, pick(m.model, "", "a", "a", "b", "c"), amount)))
		left -= amount
	}
	return charges
}

// fitsAfter reports whether c, as part of its set, would fit after a while.
func (m *shareModel) fitsAfter(c counter.Charge, set []counter.Charge, after time.Duration) bool {
	var total, own int64
	for _, other := range set {
		if total += other.Amount; other.Member == c.Member {
			own += other.Amount
		}
	}
	return c.Amount == 0 || m.share.allows(c, m.now.Add(after).UnixMicro(), total, own)
}

func (m *shareModel) firstFits(c counter.Charge, set []counter.Charge, after time.Duration) bool {
	return after > 0 && m.fitsAfter(c, set, after) && !m.fitsAfter(c, set, after-micro)
}

func (m *shareModel) takeSet(set []counter.Charge, token string, undo bool) {
	spends := !undo && set[0].Role != counter.Look && !slices.ContainsFunc(set, func(c counter.Charge) bool { return !m.fitsAfter(c, set, 0) })
	switch local, isLocal := m.Store.(counter.LocalStore); {
	case undo && isLocal:
		local.Undo(m.now, m.holder, m.take(set...))
	case undo:
		set = m.take(append(set, m.blocker)...)[:len(set)]
	default:
		m.take(set...)
	}
	for _, c := range set {
		m.checkAnswer(c, set, spends)
	}
	for _, c := range set {
		if spends {
			m.share.spend(c, m.now.UnixMicro(), m.holder)
			if c.Rule.Algorithm == counter.Lease {
				token = m.holder
			}
			m.receipts = append(m.receipts, receipt{c, token})
		}
	}
	for _, c := range set {
		// A store may answer from a copy, in which leases have not expired yet.
		if spends || c.Rule.Algorithm != counter.Lease {
			m.checkBalance(c)
		}
	}
}

func (m *shareModel) checkAnswer(c counter.Charge, set []counter.Charge, spends bool) {
	fits, after := m.fitsAfter(c, set, 0), m.share.total.used(c.Rule, m.now.UnixMicro())
	for _, other := range set {
		after += other.Amount
	}
	switch overShare, waits := !fits && after <= c.Rule.Limit, !fits && c.Rule.Algorithm != counter.Lease; {
	case c.Fits != fits || c.Spent != spends || c.OverShare != overShare:
		m.failf("%s; want Fits %v, Spent %v and OverShare %v", describe(c), fits, spends, overShare)
	case waits && !m.firstFits(c, set, c.Wait), !waits && c.Wait != 0:
		m.failf("%s; that is not the wait", describe(c))
	case waits:
		m.wait = c.Wait
	}
}

func (m *shareModel) checkBalance(c counter.Charge) {
	now := m.now.UnixMicro()
	if total, own := m.share.total.used(c.Rule, now), m.share.member(c).used(c.Rule, now); c.Used != total || c.MemberUsed != own {
		m.failf("%s; want %d used, of which %d by the member", describe(c), total, own)
	}
	most, more := c, c
	most.Amount, more.Amount = c.Remaining, c.Remaining+1
	canGrow := c.Remaining < c.Rule.Capacity()
	switch waits := canGrow && c.Rule.Algorithm != counter.Lease; {
	case c.Remaining > c.Rule.Capacity() || !m.fitsAfter(most, []counter.Charge{most}, 0) || canGrow && m.fitsAfter(more, []counter.Charge{more}, 0):
		m.failf("%s; that is not the most that fits", describe(c))
	case waits && !m.firstFits(more, []counter.Charge{more}, c.Reset), !waits && c.Reset != 0:
		m.failf("%s; that is not when Remaining grows", describe(c))
	}
}
