package limiter

import (
	"context"
	"errors"
	"slices"
	"time"

	"graphquota/internal/graphql/operation"
	"graphquota/internal/policy"
	"graphquota/internal/store/counter"
	"graphquota/internal/store/ledger"
)

var errStoreAway = errors.New("the store did not answer")

// Restate writes the limits that are now in force to an account's running statements, as its next request would.
// It spends nothing, and passes over a quota whose limit would be a guess. If only is not nil, it writes to
// that statement alone, and calls no store if that has the limit already.
func (l *Limiter) Restate(ctx context.Context, now time.Time, lookup Lookup, only *ledger.Statement) error {
	b, s := Bill{terms: l.termsFor(&lookup.Caller, now)}, lookup.subject(operation.Query)
	for _, q := range slices.Concat(l.requestQuotas, l.fetchQuotas) {
		if only != nil && !q.spec.Named(only.Quota) {
			continue
		}
		for _, r := range q.rulesFor(s) {
			if r.written.Billing == nil || !lookup.knowsLimitOf(r) {
				continue
			}
			key := q.spec.Key(s)
			if only == nil || only.IsOf(r.written.ID, key) && b.terms.limitOf(r).rule.From(only.Start.UnixMicro()).Limit != only.Limit {
				b.add(r, s, countKey{key: key}, 0, counter.Binding)
			}
		}
	}
	charges := b.scopes[policy.ForEnvironment].charges
	if len(charges) == 0 {
		return nil
	}
	err := l.options.Environment.Take(ctx, now, "", charges)
	if err == nil && slices.ContainsFunc(charges, func(c counter.Charge) bool { return c.Source != counter.Counted }) {
		return errStoreAway
	}
	return err
}

// knowsLimitOf is false if the account's tokens may have a claim that changes a rule's limit, and that has not
// been seen: a record may leave it to them, or the policy may have only begun to read it.
func (l *Lookup) knowsLimitOf(r *Rule) bool {
	q := r.quota.spec
	return !l.lacksPlanFor(q) && (!l.Plan.Partial || !l.lacksClaimUnder(&q.Node) && !l.lacks(r.Spec.LimitFrom))
}
