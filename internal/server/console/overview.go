package console

import (
	"net/http"
	"slices"
	"sync"

	"graphquota/internal/accounts"
	"graphquota/internal/accounts/grants"
	"graphquota/internal/english"
	"graphquota/internal/limiter"
	"graphquota/internal/limiter/adapt"
	"graphquota/internal/observe/unenforced"
	"graphquota/internal/observe/usage"
	"graphquota/internal/policy"
	"graphquota/internal/reply"
	"graphquota/internal/server/admin"
)

// overviewRows is the length of each list of accounts, callers or ranges on the overview.
const overviewRows = 5

type overviewPage struct {
	Replica admin.Replica
	Store   admin.StoreHealth
	Policy  *policy.Policy
	Status  accounts.Status
	Caps    []policy.Cap
	// Ongoing are the reasons for which limits are not enforced now. Recent are those that requests met lately,
	// and may meet again. Ended says that such requests met a failure of the store, which is over.
	Ongoing, Recent []unenforced.Description
	Ended           bool
	Lowered         []adapt.Status

	Top       *usage.Top
	Quotas    []quotaTraffic
	Subgraphs []string
	// Causes has what this replica has refused with each code, since it started.
	Causes   []usage.Refusal
	Rankings []rankings
}

// quotaTraffic is one quota, and what it has decided lately.
type quotaTraffic struct {
	Name, CountedBy, When string
	Limits                []string
	Shadow, Disabled      bool
	// Admitted includes the calls that it WouldRefuse.
	Admitted, WouldRefuse, Refused, Total int64
	// Uncounted is how many calls this replica has let through without its store, since it started.
	Uncounted int64
}

func (x *exchange) overview() {
	ctx, cancel := x.forStore()
	defer cancel()
	page := &overviewPage{Replica: x.api.Replica(), Policy: x.api.Policy(), Status: x.api.Status(), Lowered: x.lowered("", "")}
	var reads sync.WaitGroup
	reads.Go(func() { page.Store = x.api.StoreHealth(ctx) })
	page.Top = x.api.Top(ctx)
	reads.Wait()
	page.sortReasons()
	page.Caps = slices.DeleteFunc(page.Policy.Caps.List(), func(c policy.Cap) bool { return c.Limit == policy.NoCap })
	for _, q := range page.Policy.Quotas {
		row := trafficOf(q, page.Top)
		row.Uncounted = page.Replica.Decisions[q.Name][limiter.FailedOpen]
		page.Quotas = append(page.Quotas, row)
	}
	for _, code := range reply.Codes {
		if count := page.Replica.Refusals[code]; count > 0 {
			page.Causes = append(page.Causes, usage.Refusal{Code: code, Count: count})
		}
	}
	page.Subgraphs = slices.Concat(page.Top.Subgraphs(), page.Policy.Needs().Subgraphs)
	slices.Sort(page.Subgraphs)
	page.Subgraphs, page.Rankings = slices.Compact(page.Subgraphs), rankingsOf(page.Top, usage.Query{Top: overviewRows})
	x.render(http.StatusOK, "overview", "Overview", page)
}

// sortReasons tells what holds now from what has happened, so that the page agrees with the store's health.
func (p *overviewPage) sortReasons() {
	storeFails := p.Store.Problem != nil || p.Store.BreakerOpen
	for _, reason := range p.Replica.Unenforced {
		ofStore := reason.Name == unenforced.StoreUnavailable.String() || reason.Name == unenforced.CountedLocally.String()
		switch {
		case reason.IsState, ofStore && storeFails:
			p.Ongoing = append(p.Ongoing, reason)
		case ofStore:
			p.Ended = true
		default:
			p.Recent = append(p.Recent, reason)
		}
	}
}

func trafficOf(q *policy.Quota, top *usage.Top) quotaTraffic {
	decided := top.Decided(q.Name)
	row := quotaTraffic{
		Name: q.Name, CountedBy: countedBy(q), When: conditionWords(&q.When), Shadow: q.Mode == policy.Shadow, Disabled: q.Mode == policy.Disabled,
		Admitted: decided.Admitted + decided.ShadowRefused, WouldRefuse: decided.ShadowRefused, Refused: decided.Refused,
	}
	row.Total = row.Admitted + row.Refused
	for i := range q.Rules {
		rule := &q.Rules[i]
		row.Limits = append(row.Limits, english.Number(rule.Limit)+" "+wordsAfter(rule.Limit, grants.RuleWords(grants.RuleName(rule))))
	}
	var nodes int64
	q.Walk(func(*policy.Node) { nodes++ })
	if nodes > 1 {
		row.Limits = append(row.Limits, english.Plural(nodes-1, "override"))
	}
	return row
}

// lowered lists the factors that hold limits down: those of a quota, those that concern a subgraph, or all.
func (x *exchange) lowered(quota, subgraph string) []adapt.Status {
	return slices.DeleteFunc(slices.Clone(x.api.Factors()), func(s adapt.Status) bool {
		q := x.quotaNamed(s.Quota)
		return !s.Lowered() || q == nil || quota != "" && s.Quota != quota ||
			subgraph != "" && (s.Subgraph != "" && s.Subgraph != subgraph || !guards(q, subgraph))
	})
}
