package limiter

import (
	"context"

	"graphquota/internal/graphql/operation"
	"graphquota/internal/policy"
)

// AddEvents adds what the rules of events charge for so many events of a subscription.
func (b *Bill) AddEvents(facts *operation.Facts, events int64) {
	s := policy.Subject{Caller: b.terms.caller, Operation: facts}
	b.addQuotas(b.limiter.requestQuotas, s, events, func(r *Rule) Treatment { return SpendIf(r.Spec.Unit == policy.Events) })
}

// Renew is for a bill of leases. It has holder hold them for their whole time from now, even past the limit,
// since the work is running whatever the count says. If a store fails, the next renewal makes up for it.
func (b *Bill) Renew(holder string) {
	for scope := range b.scopes {
		if charges := b.scopes[scope].charges; len(charges) > 0 {
			_ = b.limiter.store(policy.Scope(scope)).Renew(context.Background(), b.call.Now, holder, charges)
		}
	}
}
