package admin

import (
	"cmp"
	"context"
	"slices"

	"graphquota/internal/caller"
	"graphquota/internal/limiter"
	"graphquota/internal/observe/usage"
)

// Describe adds to a lookup the plan that its caller's next request would have: what the operator has given,
// before the account's record, before what the last request had. It adds a caller's account, but never a
// caller or an address.
func (a *API) Describe(ctx context.Context, lookup limiter.Lookup) limiter.Lookup {
	c, given := &lookup.Caller, lookup.Caller
	if !c.Authenticated() && (c.Account == "" || c.Tier == caller.AnonymousTier) {
		return lookup
	}
	if alone, _ := a.underRecord(c); alone.ByKey {
		c.Account, c.ByKey = alone.Account, true
	}
	last, err := a.lastRequest(ctx, c)
	lookup.Plan = limiter.Plan{Source: limiter.PlanUnknown, StoreAway: err != nil, Partial: !c.ByKey}
	seen := last.Caller
	if seen != nil {
		c.Account, c.ByKey, lookup.Plan.Seen = cmp.Or(c.Account, seen.Account), c.ByKey || seen.ByKey && seen.ID == c.ID, last.Seen
	}
	alone, hasRecord := a.underRecord(c)
	// If the record no longer gives all that it gave to that request, what the token said in its place is not known.
	if seen != nil && seen.FromRecord&^alone.FromRecord == 0 {
		c.Tier, c.Scopes = seen.Tier, seen.Scopes
		c.Claims, c.Context, c.Numbers = slices.Clone(seen.Claims), slices.Clone(seen.Context), slices.Clone(seen.Numbers)
		lookup.Plan.Source, lookup.Plan.Partial = limiter.PlanSeen, !seen.ByKey && last.Reading != a.sidecar.Tracker().Reading()
	}
	// A record may leave the tier to tokens, under a policy that asks for it.
	if a.ApplyRecord(c); hasRecord && (alone.Tier != "" || alone.ByKey || len(a.Policy().CallerSettings().Tiers) == 0) {
		lookup.Plan.Source = limiter.PlanFromRecord
	}
	if given.Tier != "" {
		c.Tier, lookup.Plan.Source, lookup.Plan.Partial = given.Tier, limiter.PlanGiven, false
	}
	overlay(c, &given)
	lookup.Plan.Tier = c.Tier
	return lookup
}

// underRecord returns a caller of the same names who has nothing but the account's record, if there is one.
func (a *API) underRecord(c *caller.Caller) (alone caller.Caller, hasRecord bool) {
	alone = caller.Caller{ID: c.ID, Account: c.Account}
	hasRecord = a.ApplyRecord(&alone)
	return alone, hasRecord
}

// lastRequest is the caller's own in the lookup's account, or else the account's. An API key has none of a
// token's claims, so a request of the one says nothing of the other.
func (a *API) lastRequest(ctx context.Context, c *caller.Caller) (usage.Activity, error) {
	if c.Authenticated() {
		own, err := a.Seen(ctx, usage.Subject{Kind: usage.Caller, Name: c.ID})
		if c.Account == "" || own.Caller != nil && own.Caller.Account == c.Account && (own.Caller.ByKey || !c.ByKey) {
			return own, err
		} else if err != nil || c.ByKey {
			return usage.Activity{}, err
		}
	}
	last, err := a.Seen(ctx, usage.Subject{Kind: usage.Account, Name: c.Account})
	if c.Authenticated() && last.Caller != nil && last.Caller.ByKey {
		return usage.Activity{}, err
	}
	return last, err
}

// overlay puts the claims and the context that were given in place of those with the same names.
func overlay(c, given *caller.Caller) {
	isGiven := func(source caller.Source) bool {
		return given.Claim(source.Claim) != nil || given.ContextValue(source.Context).Digest != ""
	}
	c.Claims = append(slices.DeleteFunc(slices.Clone(c.Claims), func(claim caller.Claim) bool { return given.Claim(claim.Name) != nil }), given.Claims...)
	c.Context = append(slices.DeleteFunc(slices.Clone(c.Context), func(v caller.ContextValue) bool { return isGiven(caller.Source{Context: v.Key}) }), given.Context...)
	c.Numbers = append(slices.DeleteFunc(slices.Clone(c.Numbers), func(n caller.Number) bool { return isGiven(n.Source) }), given.Numbers...)
}
