package limiter

import (
	"context"
	"errors"
	"slices"
	"time"

	"graphquota/internal/graphql/operation"
	"graphquota/internal/overload"
	"graphquota/internal/policy"
	"graphquota/internal/store/counter"
)

// maxLimitChanges bounds the ends of grants that one wait allows for.
const maxLimitChanges = 4

// Charge spends the whole bill or none of it. Leases are taken in the name of holder.
func (b *Bill) Charge(holder string) Verdict {
	v := b.charge(holder)
	if v.Obstacle.Cause == NoCause {
		v.UsedAt = b.recordUse()
	}
	return v
}

func (b *Bill) charge(holder string) Verdict {
	if b.Len() == 0 && !b.hasUse {
		return Verdict{}
	}
	b.call.CatchUp()
	switch {
	case b.take(holder) == nil:
		return b.verdict()
	case b.scopes[policy.ForInstance].hasBinding() || b.scopes[policy.ForEnvironment].hasBinding():
		return Verdict{Obstacle: Obstacle{Cause: Busy}}
	default:
		return Verdict{Shadow: Obstacle{Cause: Busy}}
	}
}

// Check gives the verdict that Charge would, and spends nothing.
func (b *Bill) Check() Verdict {
	for _, charge := range b.all() {
		charge.Role = counter.Look
	}
	return b.Charge("")
}

// Wait is for a bill that only looks, at the rules that a refused request must pass when it is tried
// again. It returns the time until all have room, and their balances. Both are zero if the call is busy.
func (b *Bill) Wait() (time.Duration, []Balance) {
	if b.take("") != nil {
		return 0, nil
	}
	return b.retryWait(), b.listBalances(true)
}

// Abandon is for a call that a panic cut short. It gives the verdict of on_failure on the bill that the
// call was working on, and reports false if there was none.
func (c *Call) Abandon() (Verdict, bool) {
	b := c.latest
	if b == nil || b.Len() == 0 {
		return Verdict{}, false
	}
	for i := range b.scopes {
		b.scopes[i].answerByOnFailure()
	}
	return b.verdict(), true
}

// take puts the bill to both stores, all or none. Memory goes first, because it can take a charge
// back without a trace. The shared store is asked even after a refusal, though only to look, as its
// rules may have the longer wait.
//
// The error is overload.ErrBusy if the call is too late to be charged. Nothing has then been spent,
// unless the store had already been sent the charge.
func (b *Bill) take(holder string) error {
	call, stores := b.call, &b.limiter.options
	call.Work.EndTurn()
	local, shared := &b.scopes[policy.ForInstance], &b.scopes[policy.ForEnvironment]
	if len(shared.items) > 0 && !shared.hasBinding() && !call.Work.StoreHasTime() {
		// Shadow rules and looks must not cost a request its admission.
		shared.clear()
	}
	if err := call.Work.MayCharge(len(shared.items) > 0); err != nil {
		return err
	}

	var set counter.AllOrNone
	b.refuseExcess(&set)
	_ = local.take(call, stores.Instance, holder, &set) // Memory is never busy.
	withUse := b.hasUse && set.Allows(counter.Binding) && (len(shared.items) > 0 || call.Work.StoreHasTime())
	if withUse {
		shared.charges = append(shared.charges, b.use)
	}
	err := shared.take(call, stores.Environment, holder, &set)
	if withUse {
		last := len(shared.items)
		b.use, shared.charges = shared.charges[last], shared.charges[:last]
		b.use.Spent = b.use.Spent && err == nil
	}
	if err != nil && (!shared.hasBinding() || !set.Allows(counter.Binding)) {
		// The store's answer could not have changed the verdict.
		shared.clear()
		err = nil
	}
	for i := range slices.Backward(local.charges) {
		if local.charges[i].Spent && (err != nil || !set.Allows(local.items[i].role)) {
			stores.Instance.Undo(call.Now, holder, local.charges[i:i+1])
		}
	}
	return err
}

// refuseExcess refuses the amounts that could never fit. The stores are asked only for their balances.
func (b *Bill) refuseExcess(set *counter.AllOrNone) {
	for i := range b.scopes {
		if scope := &b.scopes[i]; scope.hasCutShares && len(scope.items) > 1 {
			scope.levelShares()
		}
	}
	// The members of a fair quota draw on one total, so their amounts add up.
	var totals map[ruleCount]int64
	for item, charge := range b.all() {
		needed, capacity := charge.Amount, charge.Rule.Capacity()
		if charge.Rule.Fair() && b.Len() > 1 {
			if totals == nil {
				totals = make(map[ruleCount]int64, 4)
			}
			total := ruleCount{charge.Rule.ID, countKey{key: charge.Subject}}
			needed = operation.Sum(totals[total], needed)
			totals[total] = needed
		}
		if needed <= capacity {
			continue
		}
		charge.Amount = max(capacity-(needed-charge.Amount), 0)
		if item.role != counter.Look {
			item.excess, charge.Amount = needed, 0
		}
		set.Refuse(item.role)
	}
}

func (b *scopeBill) take(call *Call, store counter.Store, holder string, set *counter.AllOrNone) error {
	if len(b.charges) == 0 {
		return nil
	}
	set.Restrict(b.charges)
	// A charge that has begun is seen through, even if the sender goes. The store has a timeout.
	err := store.Take(context.Background(), call.Now, holder, b.charges)
	if errors.Is(err, counter.ErrNotSent) && call.Work.StoreHasTime() {
		// The process was short of CPU for most of one store timeout, but the call has time for another.
		err = store.Take(context.Background(), call.Now, holder, b.charges)
	}
	if errors.Is(err, counter.ErrBusy) {
		return overload.ErrBusy
	} else if err != nil {
		b.answerByOnFailure()
	}
	for i := range b.items {
		if !b.charges[i].Fits {
			set.Refuse(b.items[i].role)
		}
	}
	return nil
}

// answerByOnFailure answers every charge as if its store were away.
func (b *scopeBill) answerByOnFailure() {
	for i := range b.charges {
		charge := &b.charges[i]
		charge.Result = counter.Result{Fits: true, Source: counter.FailedOpen}
		if charge.Rule.OnFailure == counter.FailClosed {
			charge.Result = counter.Result{Source: counter.FailedClosed}
		}
	}
}

// retryWait is the time until every enforced count of an answered bill has room. If a grant ends before
// then, it asks the stores again under the limits that follow.
func (b *Bill) retryWait() time.Duration {
	now, wait := b.call.Now, b.longestWait()
	for range maxLimitChanges {
		change := b.nextLimitChange()
		if retry := now.Add(time.Duration(max(WholeSeconds(wait), 1)) * time.Second); change.IsZero() || retry.Before(change) {
			break
		}
		later := &Bill{limiter: b.limiter, call: b.call, terms: b.terms}
		later.terms.now = change
		for item, charge := range b.all() {
			if item.role != counter.Shadow && !item.rule.Leased() {
				later.add(item.rule, item.subject, keyOf(charge), charge.Amount, counter.Look)
			}
		}
		if later.take("") != nil {
			break
		}
		b, wait = later, max(change.Sub(now), later.longestWait())
	}
	return wait
}

// longestWait is the time until every enforced count has room under today's limits, looked-at ones too.
func (b *Bill) longestWait() (longest time.Duration) {
	for item, charge := range b.all() {
		if item.role != counter.Shadow && item.cause(charge) == NoRoom {
			longest = max(longest, charge.Wait)
		}
	}
	return longest
}

// nextLimitChange is when the first grant behind an enforced limit of the bill ends, or zero.
func (b *Bill) nextLimitChange() (first time.Time) {
	for item := range b.all() {
		if until := item.granted.Until; item.role != counter.Shadow && !until.IsZero() && (first.IsZero() || until.Before(first)) {
			first = until
		}
	}
	return first
}

// WholeSeconds rounds a wait up.
func WholeSeconds(wait time.Duration) int64 {
	seconds := int64(wait / time.Second)
	if wait%time.Second > 0 {
		seconds++
	}
	return seconds
}

// NextSecond rounds a time up to a whole second.
func NextSecond(t time.Time) time.Time { return t.Add(time.Second - 1).Truncate(time.Second) }
