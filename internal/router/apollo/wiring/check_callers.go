package wiring

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"graphquota/internal/caller"
	"graphquota/internal/policy"
)

// readsTokens reports whether a quota treats or counts callers differently by their tokens.
func (c *checker) readsTokens(q *policy.Quota) bool {
	reads := keptBy(q, policy.ByCaller, policy.ByTier, policy.ByClaim) || c.accountsNeedTokens() && keptBy(q, policy.ByAccount)
	return reads || anyCondition(q, func(w *policy.When) bool {
		return w.Caller != nil || w.Tier != nil || w.Claims != nil || w.Scope != nil || w.Authenticated != nil ||
			w.Account != nil && c.accountsNeedTokens()
	})
}

// tellsCallersApart reports whether a quota treats or counts callers differently in any way.
func (c *checker) tellsCallersApart(q *policy.Quota) bool {
	return c.readsTokens(q) || keptBy(q, policy.ByIP, policy.ByAccount, policy.ByContext) ||
		anyCondition(q, func(w *policy.When) bool { return w.Account != nil || w.Context != nil || w.IP != nil })
}

// keptBy reports whether the quota's counts, or its fair shares, are kept by one of the kinds.
func keptBy(q *policy.Quota, kinds ...policy.DimensionKind) bool {
	dimensions := q.By
	if q.Fair != nil {
		dimensions = slices.Concat(q.By, q.Fair.By)
	}
	return slices.ContainsFunc(dimensions, func(d policy.Dimension) bool { return slices.Contains(kinds, d.Kind) })
}

func anyCondition(q *policy.Quota, test func(*policy.When) bool) (found bool) {
	q.WalkConditions(func(when *policy.When) {
		when.Walk(func(w *policy.When) { found = found || test(w) })
	})
	return found
}

// accountsNeedTokens is false if a script can name the account of a request that has no token.
func (c *checker) accountsNeedTokens() bool {
	return !slices.ContainsFunc(c.Policy.Callers.Account, isOwnKey)
}

// isOwnKey reports whether a source is a context key that the operator's own script or plugin fills.
func isOwnKey(s policy.Source) bool { return s.Context != "" && s.Context != keyClientID }

func (c *checker) neverAnonymous(q *policy.Quota) bool {
	w := q.When
	return w.Caller != nil || w.Claims != nil || w.Scope != nil || w.Authenticated != nil && *w.Authenticated ||
		w.Account != nil && c.accountsNeedTokens() || w.Tier != nil && !slices.Contains(w.Tier, caller.AnonymousTier)
}

func (c *checker) authentication() {
	jwt := c.Root.Get("authentication.router.jwt")
	if jwt.Present() {
		c.keySets(jwt.Get("jwks").Items())
		c.keysInAuthorization(jwt)
		return
	}
	if c.Policy.Callers.JWT != nil || c.Policy.Callers.KeyHeader != "" || chainMayNameCallers(c.Policy) || slices.ContainsFunc(c.Policy.Callers.ID, isOwnKey) {
		return
	}
	const cause, remedy = "the router validates no tokens and the policy has no callers.jwt, so every caller is anonymous", "set authentication.router.jwt here, or callers.jwt in the policy"
	if idle := c.quotas(c.neverAnonymous); len(idle) > 0 {
		c.Fail(jwt, fmt.Sprintf("%s, and the quota %s never applies", cause, idle[0].Name), remedy)
	} else if len(c.quotas(c.readsTokens)) > 0 {
		c.Warn(jwt, cause, remedy)
	}
}

// keysInAuthorization warns where the router takes an API key for a token.
func (c *checker) keysInAuthorization(jwt setting) {
	header := cmp.Or(jwt.Get("header_name").Text(), "authorization")
	if strings.EqualFold(header, c.Policy.Callers.KeyHeader) && !strings.EqualFold(jwt.Get("on_error").Text(), "continue") {
		c.Warn(jwt, "the router reads "+header+" as a token, so it refuses an API key there before the sidecar sees it", "give keys a header of their own, or set on_error: Continue")
	}
}

func (c *checker) keySets(sets []setting) {
	if len(c.quotas(c.readsTokens)) == 0 {
		return
	}
	var issuers []string
	for _, set := range sets {
		issuers = append(issuers, set.Get("issuers").Texts()...)
		if !set.Get("issuers").Present() && !set.Get("issuer").Present() || !set.Get("audiences").Present() {
			c.Warn(set, set.Path+" lacks issuers or audiences, so a token made for another service can name a caller and a tier", "set both")
		}
	}
	slices.Sort(issuers)
	mixed := c.quotas(func(q *policy.Quota) bool {
		return (q.KeepsBy(policy.ByCaller) || q.KeepsBy(policy.ByAccount)) && !slices.Contains(q.By, policy.Dimension{Kind: policy.ByClaim, Claim: "iss"})
	})
	if len(slices.Compact(issuers)) > 1 && len(mixed) > 0 {
		c.Warn(sets[0], "several issuers can each name the same caller, who then shares one count of the quota "+mixed[0].Name, "add {claim: iss} to its by")
	}
}
