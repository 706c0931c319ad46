package console

import (
	"net/http"
	"strings"

	"graphquota/internal/accounts/audit"
	"graphquota/internal/accounts/grants"
)

// pageSize is the number of grants or audit entries on one page.
const pageSize = 50

// listPage is a search, and the links to its other pages. A link is empty if there is no such page.
type listPage struct {
	Term, FirstLink, NextLink string
	Notice                    *notice
}

type grantsPage struct {
	listPage
	Grants []*grants.Grant
	Total  int64
}

type auditPage struct {
	listPage
	Entries []auditRow
}

type auditRow struct {
	audit.Entry
	Subject subject
}

func (x *exchange) searchTerm() string { return strings.TrimSpace(x.r.Form.Get("q")) }

func (x *exchange) listPageOf(next string, err error) listPage {
	page := listPage{Term: x.searchTerm(), Notice: noticeOf(err)}
	if x.r.Form.Get("after") != "" {
		page.FirstLink = link(x.r.URL.Path, "q", page.Term)
	}
	if next != "" {
		page.NextLink = link(x.r.URL.Path, "q", page.Term, "after", next)
	}
	return page
}

func (x *exchange) grants() {
	var found grants.Page
	set, err := x.api.GrantSet(x.r.Context())
	if err == nil {
		err = x.inTurn(func() (err error) {
			found, err = set.List(x.now, grants.Query{Search: x.searchTerm(), After: x.r.Form.Get("after"), Limit: pageSize})
			return err
		})
	}
	x.render(http.StatusOK, "grants", "Grants and blocks", &grantsPage{x.listPageOf(found.Next, err), found.Grants, int64(found.Total)})
}

func (x *exchange) audit() {
	ctx, cancel := x.forStore()
	defer cancel()
	// A search may read the whole log and needs longer, so the plain page first shows that the store answers.
	query := audit.Query{After: x.r.Form.Get("after"), Limit: pageSize}
	found, err := x.api.Audit(ctx, query)
	if query.Search = x.searchTerm(); err == nil && query.Search != "" {
		err = x.inTurn(func() (err error) {
			found, err = x.api.Audit(x.r.Context(), query)
			return err
		})
	}
	page := &auditPage{listPage: x.listPageOf(found.Next, err)}
	for _, entry := range found.Entries {
		row := auditRow{Entry: entry}
		if entry.Grant != nil {
			row.Subject = subjectOf(entry.Grant)
		} else if reset := entry.Reset; reset != nil {
			row.Subject = firstNamed(reset.Account, reset.Caller, reset.IP)
		}
		page.Entries = append(page.Entries, row)
	}
	x.render(http.StatusOK, "audit", "Audit log", page)
}
