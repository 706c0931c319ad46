package limiter

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"graphquota/internal/caller"
	"graphquota/internal/limiter/adapt"
	"graphquota/internal/policy"
	"graphquota/internal/store/counter"
)

// Verdict is the answer to a bill. Its zero value admits.
type Verdict struct {
	// Obstacle is why the bill was refused. If it was not, Shadow is why it would have been, were the
	// quotas in shadow mode enforced.
	Obstacle, Shadow Obstacle
	// Decisions holds what each quota decided. After a refusal, it has only the quotas that refused.
	Decisions []Decision
	// Balances holds what the client may be told of its own quotas.
	Balances []Balance
	Charges  Charges
	// UsedAt is when the bill's use was written to the history, in Unix microseconds, or zero.
	UsedAt int64
	// UnusableLimit names a claim or context key whose value could not serve as a limit or a day.
	UnusableLimit caller.Source
}

// Cause is the kind of an obstacle. When a bill meets several, the lowest is given.
type Cause uint8

const (
	// NoCause is that of the zero Obstacle.
	NoCause Cause = iota
	// TooSmall is for an amount that is over the whole limit.
	TooSmall
	// NoRoom is for an amount that will fit later.
	NoRoom
	// Unavailable is for a rule that fails closed, while its store is away.
	Unavailable
	// Busy is for a bill that this process had no time to charge. The obstacle has no rule.
	Busy
)

// Obstacle is why a bill does not fit.
type Obstacle struct {
	Cause Cause
	// Shortage is for the cause NoRoom.
	Shortage Shortage
	// Rule is the rule that refused. InForce has the caller's own limit and calendar.
	Rule    *Rule
	InForce *counter.Rule
	// Needed is the amount that was too large.
	Needed int64
	// Wait is the time until the whole bill would fit.
	Wait time.Duration
	// End is when the rule's fixed window ends, in Unix microseconds, or zero.
	End int64
	// Largest is the largest amount that could ever fit.
	Largest int64
}

// Outcome is what one quota decided.
type Outcome uint8

// The outcomes.
const (
	Admitted Outcome = iota
	FailedOpen
	ShadowRefused
	FailedClosed
	Refused
)

// String is the outcome's name in metrics and recordings.
func (o Outcome) String() string {
	return [...]string{"admitted", "failed_open", "shadow_refused", "failed_closed", "refused"}[o]
}

// Decision is one quota's outcome, which is the worst of its rules'.
type Decision struct {
	Quota   *policy.Quota
	Outcome Outcome
	// Local is true when this process's own counts stood in for the store's.
	Local bool
	// Shortage is that of the first rule that had no room.
	Shortage Shortage
}

// Balance is what is left of one rule.
type Balance struct {
	Rule *Rule
	// Limit is the one in force for this caller, with any overage. Window is zero for concurrency.
	Limit, Remaining int64
	Window           time.Duration
	// Reset is the time until more is available, or for a broken rule until the request would fit.
	Reset  time.Duration
	Broken bool
	// ResetAt is the end of a fixed window, or else when more is available. It is zero for concurrency.
	ResetAt time.Time
}

// Charges is what a bill asked of each count, with the stores' answers. Its zero value is empty.
type Charges struct{ bill *Bill }

// Charge is one of them.
type Charge struct {
	Rule *Rule
	// Subject is the first that was charged under the count.
	Subject policy.Subject
	// Enforced is true if the charge could refuse the bill.
	Enforced bool
	// Refused, unless zero, is the amount for which this count had no room.
	Refused int64
	// Answer has the limit in force, the count's key, the amount and the store's result.
	Answer counter.Charge
	// Factor, unless zero, is what adapt had left of the limit, in hundredths of a percent.
	Factor int64
	// Full, unless zero, is the most that the count could hold before adapt and a priority cut its limit.
	Full int64
}

// All yields each charge.
func (c Charges) All() iter.Seq[Charge] {
	return func(yield func(Charge) bool) {
		if c.bill == nil {
			return
		}
		for item, charge := range c.bill.all() {
			refused := item.excess
			if refused == 0 && item.cause(charge) == NoRoom {
				refused = charge.Amount
			}
			if !yield(Charge{item.rule, item.subject, item.role == counter.Binding, refused, *charge, item.cut.factor, item.cut.full}) {
				return
			}
		}
	}
}

// verdict sums up the answers to a bill.
func (b *Bill) verdict() Verdict {
	v := Verdict{Charges: Charges{b}}
	for item, charge := range b.all() {
		v.UnusableLimit = cmp.Or(v.UnusableLimit, item.unusable)
		if cause := item.cause(charge); cause != NoCause && item.role != counter.Look {
			if q := item.rule.quota.spec; cause == NoRoom && q.Adapt != nil && b.terms.factors != nil {
				b.terms.factors.Refused(adapt.KeyOf(q, item.subject.Subgraph))
			}
			worst := &v.Obstacle
			if item.role == counter.Shadow {
				worst = &v.Shadow
			}
			if worst.Cause == NoCause || cause < worst.Cause || cause == worst.Cause && charge.Wait > worst.Wait {
				*worst = Obstacle{cause, item.shortage(charge), item.rule, inForce(charge), item.excess, charge.Wait, charge.End, 0}
				if cause == TooSmall && item.excess == 0 {
					worst.InForce, worst.Needed = new(charge.Rule.From(never)), charge.Amount
				}
				worst.Largest = cmp.Or(item.cut.largest, worst.InForce.Capacity())
			}
		}
	}
	refused := v.Obstacle.Cause != NoCause
	if refused {
		v.Shadow = Obstacle{}
	}
	if v.Obstacle.Cause == NoRoom {
		v.Obstacle.Wait = b.retryWait()
	}
	v.Decisions, v.Balances = b.listDecisions(refused), b.listBalances(refused)
	return v
}

// cause returns why this charge alone would refuse the bill, if it would.
func (i *item) cause(charge *counter.Charge) Cause {
	switch {
	case i.excess > i.cut.largest:
		return TooSmall
	case i.excess > 0:
		return NoRoom // It will fit when adapt has raised the limit again.
	case charge.Fits:
		return NoCause
	case charge.Source == counter.FailedClosed:
		return Unavailable
	case outlastsTopUps(charge):
		return TooSmall
	default:
		return NoRoom
	}
}

func (i *item) outcome(charge *counter.Charge) Outcome {
	switch cause := i.cause(charge); {
	case cause == NoCause && charge.Source == counter.FailedOpen:
		return FailedOpen
	case cause == NoCause:
		return Admitted
	case i.role == counter.Shadow:
		return ShadowRefused
	case cause == Unavailable:
		return FailedClosed
	default:
		return Refused
	}
}

func (b *Bill) listDecisions(refused bool) []Decision {
	b.decisions = b.decisions[:0]
	for item, charge := range b.all() {
		if outcome := item.outcome(charge); item.role != counter.Look && (!refused || outcome >= FailedClosed) {
			b.noteDecision(Decision{item.rule.quota.spec, outcome, charge.Source == counter.CountedLocally, item.shortage(charge)})
		}
	}
	return b.decisions
}

func (b *Bill) noteDecision(d Decision) {
	for i := range slices.Backward(b.decisions) {
		if known := &b.decisions[i]; known.Quota == d.Quota {
			if known.Local = known.Local || d.Local; d.Outcome > known.Outcome {
				known.Outcome, known.Shortage = d.Outcome, d.Shortage
			}
			return
		}
	}
	b.decisions = append(b.decisions, d)
}

// listBalances lists the enforced rules whose figures are the client's own. Of several counts of a rule,
// the lowest is told.
func (b *Bill) listBalances(refused bool) []Balance {
	b.balances = b.balances[:0]
	for item, charge := range b.all() {
		r := item.rule
		if !r.OwnFigures() || r.quota.shadow() || charge.Source >= counter.FailedOpen || charge.Rule.Overage.Unlimited() {
			continue
		}
		limit := charge.Rule.Overage.Ceiling(inForce(charge).Limit)
		balance := Balance{Rule: r, Limit: limit, Remaining: charge.Remaining, Reset: charge.Reset}
		balance.Window, balance.ResetAt = windowOf(charge, b.call.Now)
		if refused && !charge.Fits {
			balance.Broken, balance.Reset = true, charge.Wait
		}
		i := 0
		for i < len(b.balances) && b.balances[i].Rule.Name != r.Name {
			i++
		}
		if i == len(b.balances) {
			b.balances = append(b.balances, balance)
		} else if balance.Remaining < b.balances[i].Remaining {
			b.balances[i] = balance
		}
	}
	return b.balances
}

// windowOf returns the length of an answered charge's window, and when its count next has more room.
// Both are zero for leases.
func windowOf(charge *counter.Charge, now time.Time) (length time.Duration, resetAt time.Time) {
	switch rule := charge.Rule; {
	case rule.Algorithm == counter.Lease:
		return 0, time.Time{}
	case charge.End == 0:
		return rule.Per, now.Add(charge.Reset)
	case rule.Calendar.Period == counter.Monthly:
		return (time.Duration(charge.End-charge.Start) * time.Microsecond).Round(time.Second), time.UnixMicro(charge.End)
	default:
		return rule.Per, time.UnixMicro(charge.End)
	}
}
