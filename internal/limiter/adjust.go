package limiter

import (
	"cmp"
	"context"
	"math/bits"
	"slices"
	"time"

	"graphquota/internal/policy"
	"graphquota/internal/store/counter"
)

// Receipt records a charge that may be adjusted later, perhaps by another replica: a lease, cost, fields, a hold
// or a month's requests.
type Receipt struct {
	Rule   string      `json:"rule"`
	Unit   policy.Unit `json:"unit"`
	Key    string      `json:"key,omitempty"`
	Member string      `json:"member,omitempty"`
	Amount int64       `json:"amount"`
	// Over, Stamp and Source are as the store gave them.
	Over   int64          `json:"over,omitempty"`
	Stamp  int64          `json:"stamp,omitempty"`
	Source counter.Source `json:"source,omitempty"`
	// Instance names the process that counted the charge, if it was counted in memory.
	Instance string `json:"instance,omitempty"`
}

// IsLease reports whether the receipt is for a request in flight.
func (r Receipt) IsLease() bool { return r.Unit == policy.Concurrent }

// Receipts returns a receipt for each charge that was spent under one of the wanted rules. The place of a
// subscription has none, since it outlasts the request.
func (c Charges) Receipts(wanted func(*Rule) bool) (receipts []Receipt) {
	if c.bill == nil {
		return nil
	}
	for item, charge := range c.bill.all() {
		if r := item.rule; charge.Spent && wanted(r) && r.Spec.Unit != policy.Subscriptions {
			receipt := Receipt{r.written.ID, r.Spec.Unit, charge.Subject, charge.Member, charge.Amount, charge.Over, charge.Stamp, charge.Source, ""}
			if r.quota.spec.Scope == policy.ForInstance || charge.Source == counter.CountedLocally {
				receipt.Instance = c.bill.limiter.options.InstanceID
			}
			receipts = append(receipts, receipt)
		}
	}
	return receipts
}

// PartOf returns the part of a larger bill's receipts that is due to this bill. It calls no store.
func (b *Bill) PartOf(whole []Receipt) (parts []Receipt) {
	for _, charge := range b.all() {
		i := slices.IndexFunc(whole, func(r Receipt) bool { return r.Rule == charge.Rule.ID && (countKey{r.Key, r.Member}) == keyOf(charge) })
		if i >= 0 {
			part := whole[i]
			if charge.Amount < part.Amount {
				// The overage is rounded down, so that the parts cannot give back more of it than the whole had.
				high, low := bits.Mul64(uint64(charge.Amount), uint64(max(part.Over, 0)))
				over, _ := bits.Div64(high, low, uint64(part.Amount))
				part.Amount, part.Over = charge.Amount, int64(over)
			}
			parts = append(parts, part)
		}
	}
	return parts
}

// Adjustment corrects a charge that has been made.
type Adjustment struct {
	Receipt Receipt
	// Change is negative for a refund, and for a lease that is freed.
	Change int64
}

// Adjust corrects the charges that were made for a subject in the name of holder. A count is corrected
// once for each holder, however often that is asked for. A further charge is made even past the limit. Receipts that
// this replica cannot honour are passed over: those of a rule that its policy lacks, or of another replica's memory.
//
// use corrects the caller's history along with them, once for each holder. It is passed over if it has no time.
func (l *Limiter) Adjust(call *Call, holder string, s policy.Subject, adjustments []Adjustment, use Use) {
	history, hasUse := l.historyCharge(s.Caller, Use{-use.Requests, -use.Cost, use.At})
	if hasUse = hasUse && use.At != 0; len(adjustments) == 0 && !hasUse {
		return
	}
	// The ledger takes a further charge as a refund below zero.
	down, up := l.NewBill(call, s.Caller), l.NewBill(call, s.Caller)
	for _, a := range adjustments {
		r, key := l.ruleOf(a.Receipt), countKey{a.Receipt.Key, a.Receipt.Member}
		elsewhere := a.Receipt.Instance != "" && a.Receipt.Instance != l.options.InstanceID
		if elsewhere && r != nil && r.written.InLedger() && r.quota.spec.Scope == policy.ForEnvironment {
			// What another replica counted by itself during an outage is in the shared ledger too.
			elsewhere, a.Receipt.Source = false, counter.FailedOpen
		}
		switch {
		case r == nil || elsewhere:
		case a.Change < 0, a.Change > 0 && r.written.InLedger():
			charge := down.addAsOf(a.Receipt.Stamp, r.asInForce(s), s, key)
			charge.Amount = counter.Sum(charge.Amount, -a.Change)
			charge.Result = counter.Result{Over: a.Receipt.Over, Stamp: a.Receipt.Stamp, Source: a.Receipt.Source}
		case a.Change > 0:
			charge := up.add(r.asInForce(s), s, key, min(a.Change, counter.MaxLimit), counter.Binding)
			charge.Rule = charge.Rule.WithoutLimit()
		}
	}
	if shared := &down.scopes[policy.ForEnvironment]; hasUse {
		shared.charges = append(shared.charges, history)
	}
	down.Release(holder)
	up.force(holder)
}

// ruleOf returns the rule that has a receipt's count under this policy, or nil.
func (l *Limiter) ruleOf(r Receipt) *Rule { return cmp.Or(l.rules[r.Rule], l.heirs[r.Rule]) }

// addAsOf adds an empty charge for a correction. A month has the limit that it had at stamp: with a gift that
// has run out since, and without a top-up that has been given since, which may be for the next month.
func (b *Bill) addAsOf(stamp int64, r *Rule, s policy.Subject, key countKey) *counter.Charge {
	if b.terms.now = b.call.Now; r.written.Monthly() {
		b.terms.now = time.UnixMicro(stamp)
	}
	charge := b.add(r, s, key, 0, counter.Binding)
	if topUps := charge.Rule.TopUps; topUps != nil {
		// The list was made for this charge.
		*topUps = slices.DeleteFunc(*topUps, func(t counter.TopUp) bool { return t.At > stamp })
	}
	return charge
}

// Release gives the bill's amounts back. For leases that needs no receipt, only the same holder.
//
// If the call's deadline leaves no time to wait for the shared store, that part goes on in the background.
// A failure needs no handling: a lost refund errs on the side of the limit, a lease expires, and the
// store reports its own faults.
func (b *Bill) Release(holder string) {
	ctx, now, stores := context.Background(), b.call.Now, &b.limiter.options
	if local := b.scopes[policy.ForInstance].charges; len(local) > 0 {
		_ = stores.Instance.Return(ctx, now, holder, local)
	}
	switch shared := b.scopes[policy.ForEnvironment].charges; {
	case len(shared) == 0:
	case b.call.Work.StoreHasTime():
		_ = stores.Environment.Return(ctx, now, holder, shared)
	default:
		go func(charges []counter.Charge) { _ = stores.Environment.Return(ctx, now, holder, charges) }(slices.Clone(shared))
	}
}
