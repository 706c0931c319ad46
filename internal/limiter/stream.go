package limiter

import (
	"context"
	"slices"

	"graphquota/internal/graphql/operation"
	"graphquota/internal/policy"
	"graphquota/internal/store/counter"
)

// Place is what an open subscription holds of one count. It names that count in full, so it can be freed after
// the policy, or the caller's plan, has changed.
type Place struct {
	scope policy.Scope
	rule  *counter.Rule
	count countKey
}

func placeOf(item *item, charge *counter.Charge) Place {
	return Place{item.rule.quota.spec.Scope, charge.Rule, keyOf(charge)}
}

// Places returns those that the charges have taken.
func (c Charges) Places() (places []Place) {
	if c.bill == nil {
		return nil
	}
	for item, charge := range c.bill.all() {
		if charge.Spent && item.rule.Spec.Unit == policy.Subscriptions {
			places = append(places, placeOf(item, charge))
		}
	}
	return places
}

// AddEvent adds what the rules of events charge for one event of a subscription.
func (b *Bill) AddEvent(facts *operation.Facts) {
	s := policy.Subject{Caller: b.terms.caller, Operation: facts}
	b.addQuotas(b.limiter.requestQuotas, s, 1, func(r *Rule) Treatment { return SpendIf(r.Spec.Unit == policy.Events) })
}

// Keep is for an empty bill. It frees those of a subscription's places that it no longer needs, and returns the
// ones that it does. Those are held for their whole time from now, even past the limit, since the subscription is
// open whatever the count says. If a store fails, the next call makes up for it.
func (b *Bill) Keep(holder string, facts *operation.Facts, held []Place) (kept []Place) {
	b.AddOperation(facts, func(r *Rule) Treatment { return SpendIf(r.Spec.Unit == policy.Subscriptions) })
	for item, charge := range b.all() {
		kept = append(kept, placeOf(item, charge))
	}
	// Freeing comes first, since the old place and the new may be in one total.
	b.limiter.Free(b.call, holder, slices.DeleteFunc(slices.Clone(held), func(old Place) bool {
		return slices.ContainsFunc(kept, func(p Place) bool { return p.scope == old.scope && p.rule.ID == old.rule.ID && p.count == old.count })
	}))
	for scope := range b.scopes {
		if charges := b.scopes[scope].charges; len(charges) > 0 {
			_ = b.limiter.store(policy.Scope(scope)).Renew(context.Background(), b.call.Now, holder, charges)
		}
	}
	return kept
}

// Free gives back the places that holder has.
func (l *Limiter) Free(call *Call, holder string, places []Place) {
	if len(places) == 0 {
		return
	}
	b := Bill{limiter: l, call: call}
	for _, p := range places {
		scope := &b.scopes[p.scope]
		scope.charges = append(scope.charges, counter.Charge{Rule: p.rule, Subject: p.count.key, Member: p.count.member, Amount: 1})
	}
	b.Release(holder)
}
