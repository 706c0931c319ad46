package limiter

import (
	"iter"

	"graphquota/internal/graphql/operation"
	"graphquota/internal/limiter/adapt"
	"graphquota/internal/policy"
	"graphquota/internal/store/counter"
)

// Factors lowers the limits of the quotas that adapt. It must be quick and safe for concurrent use.
type Factors interface {
	// Factor is what is left of the limits, of which counter.WholeLimit is all.
	Factor(adapt.Key) int64
	// Refused notes that the quota had no room for something.
	Refused(adapt.Key)
}

// Shortage tells apart the ways in which a count can have no room.
type Shortage string

const (
	// Spent is for a count that has no room for anyone under its full limit.
	Spent Shortage = ""
	// OverShare is for a fair quota that has room, but not for this member.
	OverShare Shortage = "share"
	// Yielded is for a count that has room, but only for requests of a higher priority.
	Yielded Shortage = "yielded"
	// Lowered is for a count that would have room, had adapt not lowered its limit.
	Lowered Shortage = "lowered"
)

// cut says how much adapt and a priority have taken off a limit. It is zero if neither has.
type cut struct {
	// factor is zero unless adapt has lowered the limit, and upTo unless a priority has.
	factor, upTo int64
	// full is the most that the count could hold before both, and lowered what adapt has left of that.
	full, lowered int64
	// largest is the largest amount that this request could ask for, were the limit not lowered.
	largest int64
}

// protect applies a quota's factor and then the subject's priority to a rule, which it does not change.
func (t *terms) protect(q *quota, rule *counter.Rule, s policy.Subject) (*counter.Rule, cut) {
	factor, upTo := int64(counter.WholeLimit), int64(counter.WholeLimit)
	if q.spec.Adapt != nil && t.factors != nil {
		factor = t.factors.Factor(adapt.KeyOf(q.spec, s.Subgraph))
	}
	if t.lowestPriority {
		upTo = q.lowestUpTo
	} else if priority := q.spec.PriorityOf(s); priority != nil {
		upTo = priority.UpTo
	}
	if factor == counter.WholeLimit && upTo == counter.WholeLimit {
		return rule, cut{}
	}

	lowered, unlowered := *rule, *rule
	// A limit that fell to nothing would leave no outcome to learn from.
	lowered.Limit, lowered.Burst = max(part(rule.Limit, factor), min(rule.Limit, 1)), max(part(rule.Burst, factor), min(rule.Burst, 1))
	c := cut{factor: factor % counter.WholeLimit, upTo: upTo % counter.WholeLimit, full: *size(rule), lowered: *size(&lowered)}
	// A bucket keeps its rate, since all priorities draw on the one count.
	*size(&lowered), *size(&unlowered) = part(c.lowered, upTo), part(c.full, upTo)
	c.largest = unlowered.Capacity()
	return &lowered, c
}

// size points to the most that a rule's count may hold.
func size(rule *counter.Rule) *int64 {
	if rule.Algorithm == counter.TokenBucket {
		return &rule.Burst
	}
	return &rule.Limit
}

// part rounds down. It multiplies in two steps, because the whole product could overflow.
func part(amount, hundredths int64) int64 {
	return amount/counter.WholeLimit*hundredths + amount%counter.WholeLimit*hundredths/counter.WholeLimit
}

// shortage says why an answered charge had no room, if it had none.
func (i *item) shortage(charge *counter.Charge) Shortage {
	switch needed := operation.Sum(charge.Used, max(charge.Amount, i.excess)); {
	case charge.OverShare:
		return OverShare
	case i.cut.full == 0 || i.cause(charge) != NoRoom:
		return Spent
	case needed <= i.cut.lowered && *size(charge.Rule) < i.cut.lowered:
		return Yielded
	case needed <= i.cut.full && i.cut.factor > 0:
		return Lowered
	default:
		return Spent
	}
}

// levelShares gives the lowest of their limits to the members of one fair total, which a store takes under
// one rule. The operations of a batch may be of several members, and of several priorities.
func (b *scopeBill) levelShares() {
	lowest := map[ruleCount]int{}
	totalOf := func(i int) ruleCount { return ruleCount{b.charges[i].Rule.ID, countKey{key: b.charges[i].Subject}} }
	for i := range b.items {
		if known, found := lowest[totalOf(i)]; !found || b.charges[i].Rule.Limit < b.charges[known].Rule.Limit {
			lowest[totalOf(i)] = i
		}
	}
	for i := range b.items {
		known := lowest[totalOf(i)]
		b.charges[i].Rule, b.items[i].cut = b.charges[known].Rule, b.items[known].cut
	}
}

// AdaptingQuotas yields the quotas that adapt and have rules for a fetch.
func (l *Limiter) AdaptingQuotas(fetch policy.Subject) iter.Seq[*policy.Quota] {
	return func(yield func(*policy.Quota) bool) {
		for _, q := range l.fetchQuotas {
			if q.spec.Adapt != nil && len(q.rulesFor(fetch)) > 0 && !yield(q.spec) {
				return
			}
		}
	}
}
