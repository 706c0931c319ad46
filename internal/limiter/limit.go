package limiter

import (
	"math"
	"time"

	"graphquota/internal/accounts/grants"
	"graphquota/internal/caller"
	"graphquota/internal/store/counter"
)

// terms is what decides the limits of one caller, besides the policy.
type terms struct {
	caller *caller.Caller
	// grants is nil if there are none.
	grants *grants.Set
	now    time.Time
	// factors is nil if no limit is ever lowered.
	factors Factors
	// lowestPriority stands in for the priority that the conditions would give.
	lowestPriority bool
}

// limit is a rule as it stands for one caller.
type limit struct {
	rule *counter.Rule
	// granted says which grants changed it, and until when.
	granted grants.Limit
	// unusable names a claim or context key whose value was passed over for the default.
	unusable caller.Source
}

// limitOf resolves a rule's limit: from the policy, then from the caller's claim or context, then from
// its grants. Adapt and priorities come after that, in protect.go.
func (t *terms) limitOf(r *Rule) limit {
	l := limit{rule: &r.written}
	if !r.varies && t.grants == nil {
		return l
	}
	resolved := r.written
	if r.varies {
		resolved, l.unusable = r.quota.spec.Resolve(r.Spec, t.caller)
		resolved.Billing = r.written.Billing
	}
	l.granted = t.grants.Limit(&r.target, grants.SubjectOf(t.caller), resolved.Limit, resolved.Burst, t.now)
	if resolved.Limit, resolved.Burst, resolved.TopUps = l.granted.Limit, l.granted.Burst, l.granted.TopUps(); resolved != r.written {
		l.rule = new(resolved)
	}
	return l
}

// never is the start of a month that has none of today's top-ups.
const never = math.MaxInt64

// inForce returns the rule of an answered charge, with the top-ups of its month in the limit.
func inForce(charge *counter.Charge) *counter.Rule {
	if charge.Rule.TopUps == nil {
		return charge.Rule
	}
	return new(charge.Rule.From(charge.Start))
}

// outlastsTopUps reports whether a charge that does not fit now is too large for the next month too.
func outlastsTopUps(charge *counter.Charge) bool {
	return charge.Rule.TopUps != nil && charge.Source == counter.Counted && charge.Amount > new(charge.Rule.From(never)).Capacity()
}

func (l *Limiter) termsFor(c *caller.Caller, now time.Time) terms {
	return terms{caller: c, grants: l.grants(), now: now, factors: l.options.Factors}
}

func (l *Limiter) grants() *grants.Set {
	if l.options.Grants == nil {
		return nil
	}
	return l.options.Grants()
}

// Blocks reports whether a grant keeps a caller out. A blocked API key stays so beside a token.
func (l *Limiter) Blocks(c *caller.Caller, now time.Time) bool {
	set := l.grants()
	return set != nil && (set.Blocks(grants.SubjectOf(c), now) || c.BesideKey != "" && set.Blocks(grants.Subject{Caller: c.BesideKey}, now))
}

// BlocksAnyone reports whether there is a caller whom a grant may keep out.
func (l *Limiter) BlocksAnyone() bool { return l.grants().HasBlocks() }
