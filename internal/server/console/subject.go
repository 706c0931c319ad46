package console

import (
	"net/url"

	"graphquota/internal/accounts/grants"
	"graphquota/internal/caller"
	"graphquota/internal/limiter"
	"graphquota/internal/observe/usage"
	"graphquota/internal/policy"
	"graphquota/internal/server/admin"
)

// subject is an account, a caller or an address, as the pages name it and link to it.
type subject usage.Subject

// kinds lists the kinds of subject, from the one that covers the most callers.
var kinds = []usage.Kind{usage.Account, usage.Caller, usage.Address}

var kindFacts = map[usage.Kind]struct {
	noun, folder string
	key          policy.DimensionKind
}{
	usage.Account: {"account", "accounts", policy.ByAccount},
	usage.Caller:  {"caller", "callers", policy.ByCaller},
	usage.Address: {"address", "addresses", policy.ByIP},
}

func subjectOf(g *grants.Grant) subject {
	who := g.Whom()
	return firstNamed(who.Account, who.Caller, who.Address)
}

// counted returns the subject under the name that its counts have.
func (s subject) counted() subject {
	if s.Kind == usage.Account {
		s.Name = caller.AccountName(s.Name)
	}
	return s
}

// firstNamed has no Name if all three are empty.
func firstNamed(account, caller, address string) subject {
	for i, name := range []string{account, caller, address} {
		if name != "" {
			return subject{kinds[i], name}
		}
	}
	return subject{}
}

// Noun is the kind in words.
func (s subject) Noun() string { return kindFacts[s.Kind].noun }

// Link is the address of the subject's page.
func (s subject) Link() string { return s.LinkWith() }

// LinkWith is Link with parameters, given as names and values in turn.
func (s subject) LinkWith(pairs ...string) string {
	folder := root + kindFacts[s.Kind].folder + "/"
	if s.Name == "." || s.Name == ".." {
		// A browser takes these for folders of the path, however they are escaped.
		return link(folder, append(pairs, "name", s.Name)...)
	}
	return link(folder+url.PathEscape(s.Name), pairs...)
}

// changeLink leads to the form of an action. The name travels in the address, because a browser would
// alter line breaks in a field of the form.
func (s subject) changeLink(action string, pairs ...string) string {
	return link(root+"change/"+action, append(pairs, string(s.Kind), s.Name)...)
}

// link adds parameters to a path. They are given as names and values in turn, and empty ones are left out.
func link(path string, pairs ...string) string {
	query := url.Values{}
	for i := 0; i < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			query.Add(pairs[i], pairs[i+1])
		}
	}
	if len(query) == 0 {
		return path
	}
	return path + "?" + query.Encode()
}

// lookupOf describes a subject's next request. Limits depend on the token, so it starts from the last
// request that this replica saw. The parameters tier and claim replace what that had.
func (x *exchange) lookupOf(s subject) (limiter.Lookup, usage.Activity, error) {
	query := url.Values{string(s.Kind): {grants.WriteName(s.Name)}, "tier": {x.r.Form.Get("tier")}}
	for _, claim := range x.r.Form["claim"] {
		if claim != "" {
			query.Add("claim", claim)
		}
	}
	lookup, err := admin.ParseLookup(query)
	if err != nil {
		return lookup, usage.Activity{}, err
	}
	given := lookup.Caller
	if s.Kind == usage.Address {
		s.Name = given.Address
	}
	activity := x.api.Activity(usage.Subject(s))
	if activity.Caller == nil || s.Kind == usage.Address {
		return lookup, activity, nil
	}
	lookup.Caller = *activity.Caller
	if given.Tier != "" {
		lookup.Caller.Tier = given.Tier
	}
	if given.Claims != nil {
		lookup.Caller.Claims, lookup.Caller.Numbers = given.Claims, nil
	}
	return lookup, activity, nil
}
