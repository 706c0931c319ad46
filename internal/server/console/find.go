package console

import (
	"math"
	"net/http"
	"slices"
	"strings"

	"graphquota/internal/accounts/grants"
	"graphquota/internal/caller"
	"graphquota/internal/observe/usage"
)

// maxMatches bounds the names that a search lists.
const maxMatches = 30

type findPage struct {
	Term string
	// Matches are known names that contain the term. Exact are the pages for the term itself.
	Matches, Exact []subject
}

// find looks among the names in this replica's recent traffic and in the grants. No list of all
// customers exists, so it also offers to open any name as it was typed.
func (x *exchange) find() {
	page := &findPage{Term: strings.TrimSpace(x.r.Form.Get("q"))}
	if page.Term == "" {
		x.render(http.StatusOK, "find", "Find a customer", page)
		return
	}
	if caller.NormalAddress(page.Term) != "" {
		page.Exact = append(page.Exact, subject{usage.Address, page.Term})
	}
	if len(x.api.Policy().Callers.Account) > 0 {
		page.Exact = append(page.Exact, subject{usage.Account, page.Term}.counted())
	}
	page.Exact = append(page.Exact, subject{usage.Caller, page.Term})
	seen := slices.DeleteFunc(slices.Clone(page.Exact), func(s subject) bool { return x.api.Activity(usage.Subject(s)).Seen.IsZero() })
	if len(seen) == 1 {
		x.redirect(seen[0].Link())
		return
	}

	term := strings.ToLower(page.Term)
	consider := func(s subject) {
		if len(page.Matches) < maxMatches && strings.Contains(strings.ToLower(s.Name), term) && !slices.Contains(page.Matches, s) {
			page.Matches = append(page.Matches, s)
		}
	}
	set, _ := x.api.GrantSet(x.r.Context()) // Without the grants, the search has only the traffic.
	err := x.inTurn(func() error {
		for _, row := range slices.Concat(x.api.AccountUsage(math.MaxInt).Requests, x.api.Usage(math.MaxInt).Requests) {
			consider(firstNamed(row.Account, row.Caller, row.Address))
		}
		found, err := set.List(x.now, grants.Query{Search: page.Term, Limit: grants.MaxPage})
		for _, g := range found.Grants {
			consider(subjectOf(g))
		}
		return err
	})
	if err != nil {
		x.failWith(err)
		return
	}
	x.render(http.StatusOK, "find", "Find a customer", page)
}
