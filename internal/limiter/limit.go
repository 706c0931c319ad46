package limiter

import (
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
}

// limit is a rule as it stands for one caller.
type limit struct {
	rule *counter.Rule
	// granted says which grants changed it, and until when.
	granted grants.Limit
	// unusable names a claim or context key whose value was passed over for the default.
	unusable caller.Source
}

// limitOf is the one place that resolves a rule's limit: from the policy, then from the caller's
// claim or context, then from its grants.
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
	if resolved.Limit, resolved.Burst = l.granted.Limit, l.granted.Burst; resolved != r.written {
		l.rule = new(resolved)
	}
	return l
}

func (l *Limiter) termsFor(c *caller.Caller, now time.Time) terms {
	return terms{caller: c, grants: l.grants(), now: now}
}

func (l *Limiter) grants() *grants.Set {
	if l.options.Grants == nil {
		return nil
	}
	return l.options.Grants()
}

// Blocks reports whether a grant keeps a caller out.
func (l *Limiter) Blocks(c *caller.Caller, now time.Time) bool {
	set := l.grants()
	return set != nil && set.Blocks(grants.SubjectOf(c), now)
}

// BlocksAnyone reports whether there is a caller whom a grant may keep out.
func (l *Limiter) BlocksAnyone() bool { return l.grants().HasBlocks() }
