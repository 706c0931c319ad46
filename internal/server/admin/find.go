package admin

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/unicode/norm"

	"graphquota/internal/accounts/input"
	"graphquota/internal/caller"
	"graphquota/internal/observe/usage"
)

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
