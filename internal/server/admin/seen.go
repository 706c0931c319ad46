package admin

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/unicode/norm"

	"graphquota/internal/accounts/input"
	"graphquota/internal/accounts/mirror"
	"graphquota/internal/caller"
	"graphquota/internal/limiter"
	"graphquota/internal/observe/usage"
)

// seenTimeout is how long a read of what the replicas have seen waits for the store, and searchTimeout a search.
const seenTimeout, searchTimeout = 1500 * time.Millisecond, 10 * time.Second

// SharesSeen reports whether Top, Seen and Find cover all replicas, and not only this one.
func (a *API) SharesSeen() bool { return a.sidecar.Tracker().Shared() }

// Top returns the top lists. While the store is away they are this replica's own, and say so.
func (a *API) Top(ctx context.Context) *usage.Top {
	ctx, cancel := context.WithTimeout(ctx, seenTimeout)
	defer cancel()
	return a.sidecar.Tracker().Top(ctx, time.Now())
}

// Seen returns a subject's last request, callers and refusals. With an error, it has only this replica's latest.
func (a *API) Seen(ctx context.Context, subject usage.Subject) (usage.Activity, error) {
	ctx, cancel := context.WithTimeout(ctx, seenTimeout)
	defer cancel()
	return a.sidecar.Tracker().Activity(ctx, time.Now(), subject)
}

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

// Found is the result of a search.
type Found struct {
	// Matches has the names that equal the term, then those that start with it, and then the rest.
	Matches []usage.Subject `json:"matches"`
	// Total counts those that were left out too.
	Total int `json:"total"`
}

// Find searches the names in traffic, records and grants, in any letter case. With an error, it has what
// could be searched without the store.
func (a *API) Find(ctx context.Context, term string, limit int) (Found, error) {
	ctx, cancel := context.WithTimeout(ctx, searchTimeout)
	defer cancel()
	fold := func(text string) string { return strings.ToLower(norm.NFC.String(text)) }
	type match struct {
		usage.Subject
		rank int
	}
	var matches []match
	digest, address := caller.AccountName(term), caller.NormalAddress(term)
	term = fold(term)
	consider := func(s usage.Subject) {
		switch name := fold(s.Name); {
		case name == "":
		case name == term, s == usage.Subject{Kind: usage.Account, Name: digest}, s == usage.Subject{Kind: usage.Address, Name: address}:
			matches = append(matches, match{s, 0})
		case strings.HasPrefix(name, term):
			matches = append(matches, match{s, 1})
		case strings.Contains(name, term):
			matches = append(matches, match{s, 2})
		}
	}
	err := a.sidecar.Tracker().Subjects(ctx, consider)
	for account := range a.accounts.Records().Accounts() {
		consider(usage.Subject{Kind: usage.Account, Name: account})
	}
	for g := range a.accounts.Grants().Export(time.Now(), "") {
		who := g.Whom()
		consider(usage.Subject{Kind: usage.Account, Name: who.Account})
		consider(usage.Subject{Kind: usage.Caller, Name: who.Caller})
		consider(usage.Subject{Kind: usage.Address, Name: who.Address})
	}
	slices.SortFunc(matches, func(x, y match) int {
		return cmp.Or(x.rank-y.rank, cmp.Compare(x.Kind, y.Kind), cmp.Compare(x.Name, y.Name))
	})
	matches = slices.Compact(matches)
	found := Found{Matches: []usage.Subject{}, Total: len(matches)}
	for _, m := range matches[:min(limit, len(matches))] {
		found.Matches = append(found.Matches, m.Subject)
	}
	return found, err
}

// StaleSince is when this replica's grants and records were last up to date. It is zero if they are now.
func (a *API) StaleSince() time.Time {
	for _, status := range []*mirror.Status{a.Status().Grants, a.Status().Records} {
		if status != nil && status.Stale(time.Now()) {
			return status.Synced.UTC().Truncate(time.Second)
		}
	}
	return time.Time{}
}

// SubjectActivity is the reply of GET /admin/activity.
type SubjectActivity struct {
	usage.Activity
	AllReplicas bool `json:"all_replicas"`
}

func (x *exchange) activity() (SubjectActivity, error) {
	lookup, err := ParseLookup(x.query)
	if len(x.query) != 1 {
		err = input.Invalid("account", "name one account, caller or ip")
	}
	if err != nil {
		return SubjectActivity{}, err
	}
	subject := usage.Subject{Name: cmp.Or(lookup.Caller.Account, lookup.Caller.ID, lookup.Caller.Address)}
	for parameter := range x.query {
		subject.Kind = usage.Kind(parameter)
	}
	seen, err := x.api.Seen(x.request.Context(), subject)
	return SubjectActivity{seen, x.api.SharesSeen()}, err
}

func (x *exchange) find() (Found, error) {
	limit, err := x.number("limit", input.DefaultPage, input.MaxPage)
	if err != nil {
		return Found{}, err
	}
	// Like a sync, a search can take much memory.
	if err := x.lists.Acquire(x.request.Context(), 1); err != nil {
		return Found{}, err
	}
	defer x.lists.Release(1)
	return x.api.Find(x.request.Context(), x.query.Get("search"), limit)
}

func (x *exchange) usage() (usage.Report, error) {
	get := x.query.Get
	query := usage.Query{By: usage.Kind(cmp.Or(get("by"), string(usage.Caller))), Quota: get("quota"), Subgraph: get("subgraph")}
	top, err := x.number("top", 10, math.MaxInt)
	switch query.Top = top; {
	case query.By != usage.Account && query.By != usage.Caller && query.By != usage.Range:
		err = input.Invalid("by", "must be account, caller or range")
	case query.Quota != "" && query.Subgraph != "":
		err = input.Invalid("subgraph", "cannot stand beside quota")
	case err == nil:
		err = x.api.checkLookup(&limiter.Lookup{Quota: query.Quota})
	}
	if err != nil {
		return usage.Report{}, err
	}
	return x.api.Top(x.request.Context()).Report(query), nil
}
