package console

import (
	"cmp"
	"maps"
	"net/http"
	"slices"

	"graphquota/internal/accounts/grants"
	"graphquota/internal/limiter"
	"graphquota/internal/limiter/adapt"
	"graphquota/internal/observe/usage"
	"graphquota/internal/policy"
)

// topRows is the length of each list on the page of a quota or a subgraph.
const topRows = 10

// topPage says who uses one quota or one subgraph most.
type topPage struct {
	Name string
	// Quota is nil on the page of a subgraph, whose Quotas are those that count its fetches.
	Quota  *policy.Quota
	Quotas []quotaTraffic
	// Rules are the quota's limits, with the Grants for everyone.
	Rules     []ruleRow
	Grants    []*grants.Grant
	GrantLink string
	Lowered   []adapt.Status
	Done      string

	Top      *usage.Top
	Rankings []rankings
}

// rankings are the lists of accounts, of callers or of address ranges.
type rankings struct {
	Title string
	Lists []ranking
}

type ranking struct {
	Title string
	Rows  []rankedRow
	Most  int64
	// Refusals is true for a list that counts them.
	Refusals bool
}

type rankedRow struct {
	usage.Row
	Subject subject
}

func (x *exchange) quota() {
	q := x.quotaNamed(cmp.Or(x.r.PathValue("name"), x.r.Form.Get("name")))
	if q == nil {
		x.fail(http.StatusNotFound, "There is no such quota", "The policy in force has no quota of this name. The overview lists those that it has.")
		return
	}
	ctx, cancel := x.forStore()
	defer cancel()
	page := &topPage{Name: q.Name, Quota: q, Lowered: x.lowered(q.Name, ""), Done: x.done(), Top: x.api.Top(ctx)}
	set, err := x.api.GrantSet(ctx)
	if err == nil {
		page.GrantLink = everyone.ChangeLink("grant", "quota", q.Name)
	}
	found, _ := set.List(x.now, grants.Query{Quota: q.Name, Was: q.Was, Where: func(g *grants.Grant) bool { return g.Everyone }}) // The query is valid.
	page.Grants = found.Grants
	page.Rules = rowsOf(q, x.api.Limits(limiter.Lookup{Quota: q.Name}), set)
	page.Quotas, page.Rankings = []quotaTraffic{trafficOf(q, page.Top)}, rankingsOf(page.Top, usage.Query{Quota: q.Name, Top: topRows})
	x.render(http.StatusOK, "top", q.Name, page)
}

func (x *exchange) subgraph() {
	ctx, cancel := x.forStore()
	defer cancel()
	name, p := cmp.Or(x.r.PathValue("name"), x.r.Form.Get("name")), x.api.Policy()
	page := &topPage{Name: name, Lowered: x.lowered("", name), Top: x.api.Top(ctx)}
	if !slices.Contains(page.Top.Subgraphs(), name) && !slices.Contains(p.Needs().Subgraphs, name) {
		x.fail(http.StatusNotFound, "No such subgraph is known", "The policy does not name it, and no fetch from it has been seen lately.")
		return
	}
	for _, q := range p.Quotas {
		if guards(q, name) {
			page.Quotas = append(page.Quotas, trafficOf(q, page.Top))
		}
	}
	page.Rankings = rankingsOf(page.Top, usage.Query{Subgraph: name, Top: topRows})
	x.render(http.StatusOK, "top", name, page)
}

// guards reports whether a quota may count the fetches from a subgraph.
func guards(q *policy.Quota, subgraph string) bool {
	return q.CountsFetches && (q.When.Subgraph == nil || slices.Contains(q.When.Subgraph, subgraph))
}

// rankingsOf answers a query by account, by caller and by address range. It leaves out a kind that no request had.
func rankingsOf(top *usage.Top, query usage.Query) (all []rankings) {
	for _, by := range []struct {
		kind  usage.Kind
		title string
	}{{usage.Account, "Accounts"}, {usage.Caller, "Callers"}, {usage.Range, "Address ranges"}} {
		query.By = by.kind
		report, group := top.Report(query), rankings{Title: by.title}
		group.add(ranking{Title: "Most requests"}, report.Requests)
		group.add(ranking{Title: "Highest cost"}, report.Cost)
		for _, unit := range slices.Sorted(maps.Keys(report.Used)) {
			group.add(ranking{Title: "Most " + grants.RuleWords(unit)}, report.Used[unit])
		}
		group.add(ranking{Title: "Most refused", Refusals: true}, report.Refusals)
		group.add(ranking{Title: "Let through by shadow mode", Refusals: true}, report.ShadowRefusals)
		if group.Lists != nil {
			all = append(all, group)
		}
	}
	return all
}

func (r *rankings) add(list ranking, rows []usage.Row) {
	for _, row := range rows {
		list.Rows, list.Most = append(list.Rows, rankedRow{row, firstNamed(row.Account, row.Caller, row.Address)}), max(list.Most, row.Count)
	}
	if len(rows) > 0 {
		r.Lists = append(r.Lists, list)
	}
}
