package console

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"strings"

	"graphquota/internal/observe/usage"
	"graphquota/internal/server/admin"
)

// fewMatches is how many names a search lists at first, and mostMatches how many when more are asked for.
const fewMatches, mostMatches = 30, 1000

type findPage struct {
	Term string
	admin.Found
	// MoreLink is empty if there are no more matches, or too many to list.
	MoreLink string
	// Shared is false if only this replica's traffic was searched, and StoreAway is true if none was.
	Shared, StoreAway bool
	// Problem is set for a term that looks like a range of addresses, and is none.
	Problem string
	// Exact are the pages for the term itself, which nothing may be known of.
	Exact []subject
}

func (x *exchange) find() {
	page := &findPage{Term: x.searchTerm(), Shared: x.api.SharesSeen()}
	if page.Term == "" {
		x.render(http.StatusOK, "find", "Find a customer", page)
		return
	}
	limit := fewMatches
	if x.r.Form.Get("show") == strconv.Itoa(mostMatches) {
		limit = mostMatches
	}
	var err error
	if page.Found, err = x.search(page.Term, limit); errors.Is(err, errBusy) {
		x.failWith(err)
		return
	}
	if page.StoreAway = err != nil; page.Total > limit && limit < mostMatches {
		page.MoreLink = link(root+"find", "q", page.Term, "show", strconv.Itoa(mostMatches))
	}

	switch address, err := addressNamed(page.Term); {
	case err == nil:
		if !page.namesCustomer() {
			x.redirect(address.Link())
			return
		}
		page.Exact = append(page.Exact, address)
	case meantAsAddresses.MatchString(page.Term):
		page.Problem = sentence(strings.TrimPrefix(err.Error(), "ip: ")) + " Write a range as in 203.0.113.0/24."
	case page.Total == 1 && !page.StoreAway && page.namesCustomer():
		x.redirect(subject(page.Matches[0]).Link())
		return
	default:
		if x.api.Policy().Callers.HaveAccounts() {
			page.Exact = append(page.Exact, subject{usage.Account, page.Term}.counted())
		}
		page.Exact = append(page.Exact, subject{usage.Caller, page.Term})
	}
	x.render(http.StatusOK, "find", "Find a customer", page)
}

// namesCustomer reports whether the best match is an account or a caller whose whole name is the term.
func (p *findPage) namesCustomer() bool {
	return len(p.Matches) > 0 && strings.EqualFold(p.Matches[0].Name, p.Term) && (p.Matches[0].Kind == usage.Account || p.Matches[0].Kind == usage.Caller)
}

// search looks for a part of a name in the traffic, the grants and the records.
func (x *exchange) search(term string, limit int) (found admin.Found, err error) {
	err = x.inTurn(func() (err error) {
		ctx, cancel := context.WithTimeout(x.r.Context(), 3*storeTimeout) // It reads every name that has been seen.
		defer cancel()
		found, err = x.api.Find(ctx, term, limit)
		return err
	})
	return found, err
}
