package limiter

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"slices"

	"graphquota/internal/graphql/operation"
	"graphquota/internal/policy"
	"graphquota/internal/store/counter"
)

// EmptyReceipts returns a receipt for nothing under each rule of a unit that an operation meets, as if it
// had been charged at a time in Unix microseconds. It calls no store.
func (b *Bill) EmptyReceipts(facts *operation.Facts, unit policy.Unit, at int64) (receipts []Receipt) {
	holding := *facts
	holding.Holds = []operation.Hold{{Unit: unit.String(), Amount: 1}}
	b.AddOperation(&holding, func(r *Rule) Treatment { return SpendIf(r.Spec.Unit == unit) })
	for item, charge := range b.all() {
		receipts = append(receipts, Receipt{Rule: item.rule.written.ID, Unit: unit, Key: charge.Subject, Member: charge.Member, Stamp: at})
	}
	return receipts
}

// FreeUses says how much of a charge comes back under free_if_returned.
func (l *Limiter) FreeUses(s policy.Subject, receipt Receipt, successes []operation.Success) (uses int64) {
	r := l.ruleOf(receipt)
	if r == nil || r.quota.spec.FreeIfReturned == "" {
		return 0
	}
	r, succeeded := r.asInForce(s), *s.Operation
	s.Operation = &succeeded
	for _, success := range successes {
		if success.Path != r.quota.spec.FreeIfReturned {
			continue
		}
		succeeded.Uses, succeeded.Values = []operation.Use{success.Use}, success.Values
		for _, charge := range r.chargesFor(s) {
			if !r.quota.byArgument || charge.Key == receipt.Key {
				uses = operation.Sum(uses, charge.Amount)
			}
		}
	}
	return min(uses, receipt.Amount)
}

// Raised looks at the counts that adjustments have raised, if their quota has `notify`.
func (l *Limiter) Raised(call *Call, s policy.Subject, adjustments []Adjustment) Charges {
	var b *Bill
	for _, a := range adjustments {
		if r := l.ruleOf(a.Receipt); a.Change > 0 && r != nil && r.quota.spec.Notify != nil {
			if b == nil {
				b = l.NewBill(call, s.Caller)
			}
			b.add(r.asInForce(s), s, countKey{a.Receipt.Key, a.Receipt.Member}, 0, counter.Look)
		}
	}
	if b == nil || b.take("") != nil {
		return Charges{}
	}
	return Charges{b}
}

// Correction is how the use of a quota has changed in one unit.
type Correction struct {
	Quota  *policy.Quota
	Unit   policy.Unit
	Change int64
}

// Corrections sums adjustments by quota and unit, leases aside. A quota's rules in one unit are corrected for the
// same use, so the first stands for all of them.
func (l *Limiter) Corrections(adjustments []Adjustment) (corrections []Correction) {
	var rules []*Rule
	for _, a := range adjustments {
		r := l.ruleOf(a.Receipt)
		if r == nil || a.Receipt.IsLease() {
			continue
		}
		if i := slices.IndexFunc(corrections, func(c Correction) bool { return c.Quota == r.quota.spec && c.Unit == a.Receipt.Unit }); i < 0 {
			rules, corrections = append(rules, r), append(corrections, Correction{r.quota.spec, a.Receipt.Unit, a.Change})
		} else if rules[i] == r {
			corrections[i].Change += a.Change
		}
	}
	return corrections
}

// force spends a bill of rules that have no limit, once for each holder. As with Release, the shared part may
// go on in the background.
func (b *Bill) force(holder string) {
	now := b.call.Now
	for i := range b.scopes {
		scope := policy.Scope(i)
		if len(b.scopes[scope].charges) == 0 {
			continue
		}
		// A set is spent whole or not at all, so a count that admits each holder once stops a repeat.
		name := sha256.Sum256([]byte(scope.String() + holder))
		charges := append(slices.Clone(b.scopes[scope].charges), counter.Charge{Rule: counter.Once, Subject: hex.EncodeToString(name[:16]), Amount: 1})
		store := b.limiter.store(scope)
		spend := func() {
			for range 2 {
				if err := store.Take(context.Background(), now, holder, charges); !errors.Is(err, counter.ErrNotSent) && (err != nil || !fitToRoom(charges)) {
					return
				}
			}
		}
		if scope == policy.ForInstance || b.call.Work.StoreHasTime() {
			spend()
		} else {
			go spend()
		}
	}
}

// fitToRoom lowers the amounts that would pass the most that a count can hold, and reports whether there were any.
func fitToRoom(charges []counter.Charge) (lowered bool) {
	for i := range charges {
		if c := &charges[i]; !c.Fits && c.Rule != counter.Once && c.Source != counter.FailedClosed {
			c.Amount, lowered = c.Remaining, true
		}
	}
	return lowered
}
