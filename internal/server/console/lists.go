package console

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"graphquota/internal/accounts/audit"
	"graphquota/internal/accounts/grants"
	"graphquota/internal/accounts/input"
	"graphquota/internal/accounts/records"
	"graphquota/internal/graphql/jsonscan"
	"graphquota/internal/observe/usage"
	"graphquota/internal/server/admin"
)

const (
	// pageSize is the number of grants or audit entries on one page.
	pageSize = 50
	// exactRows is how many of them are listed first, if a search is a whole name.
	exactRows = 10
)

// option is one choice of a form's field.
type option struct{ Value, Label string }

// listPage is a search, and the links to its other pages. A link is empty if there is no such page.
type listPage struct {
	Term, Kind, From, To string
	Kinds                []option
	// Whose has the parameter account or caller, if the list is only Subject's.
	Whose   url.Values
	Subject subject
	// Exact leads to the lists of the account and the caller whose whole name is the term, if they have any rows.
	Exact               []exactLink
	FirstLink, NextLink string
	Notice              *notice

	// since is zero for no start. until is just after the last day, or zero.
	since, until time.Time
}

type exactLink struct {
	Subject subject
	Link    string
}

type grantsPage struct {
	listPage
	Grants []*grants.Grant
	Total  int64
	Done   string
	// TakesRanges is true if the policy can know addresses.
	TakesRanges bool
}

type auditPage struct {
	listPage
	// Named has the latest entries of the Exact subjects.
	Named, Entries []audit.Entry
}

func (x *exchange) searchTerm() string { return strings.TrimSpace(x.r.Form.Get("q")) }

// Searching reports whether anything is left out.
func (p *listPage) Searching() bool { return p.Term+p.Kind+p.From+p.To+p.Subject.Name != "" }

// readSearch reads the form that the two lists share.
func (x *exchange) readSearch(kinds ...option) (page listPage, err error) {
	form := x.r.Form
	page = listPage{Term: x.searchTerm(), Kind: form.Get("kind"), From: form.Get("from"), To: form.Get("to"), Kinds: kinds, Whose: url.Values{}}
	for _, field := range []string{"caller", "account"} {
		if written := form.Get(field); written != "" {
			name, _ := input.ReadName(field, written) // A name that is mistyped finds nothing.
			page.Whose, page.Subject = url.Values{field: {written}}, subject{usage.Kind(field), name}
		}
	}
	if page.Kind != "" && !slices.ContainsFunc(kinds, func(o option) bool { return o.Value == page.Kind }) {
		return page, input.Invalid("kind", "%.64q is not a choice of this form", page.Kind)
	}
	days, err := admin.ParseDays(form)
	if page.From != "" {
		page.since = days.From.Start()
	}
	if page.To != "" {
		page.until = (days.To + 1).Start()
	}
	return page, err
}

// linkWith is the address of the same search with some parameters replaced, which are given as names and values in turn.
func (x *exchange) linkWith(pairs ...string) string {
	query := x.r.URL.Query()
	query.Del("done")
	for pair := range slices.Chunk(pairs, 2) {
		if query.Set(pair[0], pair[1]); pair[1] == "" {
			query.Del(pair[0])
		}
	}
	return x.r.URL.Path + "?" + query.Encode()
}

func (x *exchange) finish(page *listPage, next string, err error) {
	if page.Notice = noticeOf(err); x.r.Form.Get("after") != "" {
		page.FirstLink = x.linkWith("after", "")
	}
	if next != "" {
		page.NextLink = x.linkWith("after", next)
	}
}

// wholeNames lists the subjects that a search's term could be the whole name of. Their rows come first, so that
// those of longer names do not bury them.
func (x *exchange) wholeNames(page *listPage) (links []exactLink) {
	if page.Term == "" || page.Subject.Name != "" || x.r.Form.Get("after") != "" {
		return nil
	}
	for _, field := range []string{"account", "caller"} {
		links = append(links, exactLink{subject{usage.Kind(field), page.Term}, x.linkWith("q", "", field, page.Term)})
	}
	return links
}

func (x *exchange) grants() {
	page := &grantsPage{Done: x.done(), TakesRanges: x.api.Policy().KnowsAddresses()}
	var found grants.Page
	set, err := x.api.GrantSet(x.r.Context())
	if err == nil {
		page.listPage, err = x.readSearch(option{"grant", "Grants"}, option{"block", "Blocks"})
	}
	if err == nil {
		err = x.inTurn(func() (err error) {
			found, err = x.searchGrants(set, page)
			return err
		})
	}
	x.finish(&page.listPage, found.Next, err)
	page.Total = int64(found.Total)
	x.render(http.StatusOK, "grants", "Grants and blocks", page)
}

func (x *exchange) searchGrants(set *grants.Set, page *grantsPage) (grants.Page, error) {
	query := grants.Query{
		Account: page.Whose.Get("account"), Caller: page.Whose.Get("caller"), Search: page.Term, After: x.r.Form.Get("after"), Limit: pageSize,
		Where: func(g *grants.Grant) bool {
			return (page.Kind == "" || g.Block == (page.Kind == "block")) && !g.Created.Before(page.since) && (page.until.IsZero() || g.Created.Before(page.until))
		},
	}
	found, err := set.List(x.now, query)
	for _, whole := range x.wholeNames(&page.listPage) {
		own := slices.DeleteFunc(set.For(whole.Subject.counted().named(), x.now), func(g *grants.Grant) bool { return !query.Where(g) })
		if len(own) > 0 && len(own) < found.Total {
			page.Grants, page.Exact = append(page.Grants, own[:min(len(own), exactRows)]...), append(page.Exact, whole)
		}
	}
	for _, g := range found.Grants {
		if !slices.ContainsFunc(page.Grants, func(listed *grants.Grant) bool { return listed.ID == g.ID }) {
			page.Grants = append(page.Grants, g)
		}
	}
	return found, err
}

func (x *exchange) audit() {
	page := &auditPage{}
	ctx, cancel := x.forStore()
	defer cancel()
	// A search may read the whole log and needs longer, so the plain page first shows that the store answers.
	found, err := x.api.Audit(ctx, audit.Query{After: x.r.Form.Get("after"), Limit: pageSize})
	if err == nil {
		page.listPage, err = x.readSearch(option{"grant", "Grants"}, option{"block", "Blocks"}, option{"record", "Plans and keys"}, option{"reset", "Resets"})
	}
	if err == nil && page.Searching() {
		err = x.inTurn(func() (err error) {
			found, err = x.searchAudit(page)
			return err
		})
	}
	x.finish(&page.listPage, found.Next, err)
	page.Entries = found.Entries
	x.render(http.StatusOK, "audit", "Audit log", page)
}

func (x *exchange) searchAudit(page *auditPage) (audit.Page, error) {
	query := audit.Query{
		Account: page.Whose.Get("account"), Caller: page.Whose.Get("caller"), Kind: page.Kind, Search: page.Term,
		From: page.since, To: page.until, After: x.r.Form.Get("after"), Limit: pageSize,
	}
	found, err := x.api.Audit(x.r.Context(), query)
	if err != nil || len(found.Entries) <= exactRows {
		return found, err
	}
	for _, whole := range x.wholeNames(&page.listPage) {
		who := whole.Subject.named()
		query.Account, query.Caller, query.Search, query.Limit = who.Account, who.Caller, "", exactRows
		own, err := x.api.Audit(x.r.Context(), query)
		if err != nil {
			return found, err
		} else if len(own.Entries) > 0 {
			page.Named, page.Exact = append(page.Named, own.Entries...), append(page.Exact, whole)
		}
	}
	return found, nil
}

// subjectOfEntry has no Name for a reset of the anonymous callers.
func subjectOfEntry(e audit.Entry) subject {
	switch {
	case e.Grant != nil:
		return subjectOf(e.Grant)
	case e.Record != nil:
		return firstNamed(e.Record.ID(), "", "")
	case e.Reset != nil:
		return firstNamed(e.Reset.Account, e.Reset.Caller, e.Reset.IP)
	default:
		return subject{}
	}
}

// recordWords says all that a record holds. A key has the start of its hash, so that one that was replaced looks different.
func recordWords(r *records.Record) string {
	parts := []string{"no tier"}
	if r.Tier != "" {
		parts[0] = "tier " + r.Tier
	}
	for name, value := range jsonscan.Value(r.Claims).Members() {
		parts = append(parts, string(name)+" "+string(value))
	}
	for _, key := range r.Keys {
		parts = append(parts, "key "+key.Name+" ("+key.SHA256[:min(len(key.SHA256), 8)]+")")
	}
	return strings.Join(parts, ", ")
}
