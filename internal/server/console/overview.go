package console

import (
	"net/http"

	"graphquota/internal/accounts"
	"graphquota/internal/accounts/grants"
	"graphquota/internal/english"
	"graphquota/internal/limiter"
	"graphquota/internal/observe/usage"
	"graphquota/internal/policy"
	"graphquota/internal/reply"
	"graphquota/internal/server/admin"
)

// topRows is the length of each list of accounts or callers.
const topRows = 5

type overviewPage struct {
	Replica  admin.Replica
	Store    admin.StoreHealth
	Policy   *policy.Policy
	Status   accounts.Status
	Caps     []policy.Cap
	Quotas   []quotaTraffic
	Refusals []codeCount
	Rankings []rankings
}

// quotaTraffic is one quota, and what it has decided on this replica.
type quotaTraffic struct {
	Name, CountedBy, When string
	Limits                []string
	Shadow, Disabled      bool
	// Admitted includes the calls that were let through Uncounted, and those that it WouldRefuse.
	Admitted, Uncounted, WouldRefuse, Refused, Total int64
}

type codeCount struct {
	Code  reply.Code
	Count int64
}

// rankings are the lists of accounts, or of callers.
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

func (x *exchange) overview() {
	ctx, cancel := x.forStore()
	defer cancel()
	page := &overviewPage{Store: x.api.StoreHealth(ctx), Replica: x.api.Replica(), Policy: x.api.Policy(), Status: x.api.Status()}
	for _, limit := range page.Policy.Caps.List() {
		if limit.Limit != policy.NoCap {
			page.Caps = append(page.Caps, limit)
		}
	}
	for _, q := range page.Policy.Quotas {
		decided := page.Replica.Decisions[q.Name]
		row := quotaTraffic{
			Name: q.Name, CountedBy: countedBy(q), When: conditionWords(&q.When), Limits: limitsOf(q),
			Shadow: q.Mode == policy.Shadow, Disabled: q.Mode == policy.Disabled,
			Uncounted: decided[limiter.FailedOpen], WouldRefuse: decided[limiter.ShadowRefused],
			Refused: decided[limiter.Refused] + decided[limiter.FailedClosed],
		}
		row.Admitted = decided[limiter.Admitted] + row.Uncounted + row.WouldRefuse
		row.Total = row.Admitted + row.Refused
		page.Quotas = append(page.Quotas, row)
	}
	for _, code := range reply.Codes {
		if count := page.Replica.Refusals[code]; count > 0 {
			page.Refusals = append(page.Refusals, codeCount{code, count})
		}
	}
	if len(page.Policy.Callers.Account) > 0 {
		page.Rankings = append(page.Rankings, rankingsOf("Accounts", x.api.AccountUsage(topRows)))
	}
	page.Rankings = append(page.Rankings, rankingsOf("Callers", x.api.Usage(topRows)))
	x.render(http.StatusOK, "overview", "Overview", page)
}

// limitsOf lists a quota's own limits, and counts its overrides.
func limitsOf(q *policy.Quota) (limits []string) {
	for i := range q.Rules {
		limits = append(limits, grants.RuleLimit{Rule: grants.RuleName(&q.Rules[i]), Limit: q.Rules[i].Limit}.String())
	}
	var nodes int64
	q.Walk(func(*policy.Node) { nodes++ })
	if nodes > 1 {
		limits = append(limits, english.Plural(nodes-1, "override"))
	}
	return limits
}

func rankingsOf(title string, report usage.Report) rankings {
	all := rankings{Title: title}
	add := func(list ranking, rows []usage.Row) {
		for _, row := range rows {
			list.Rows, list.Most = append(list.Rows, rankedRow{row, firstNamed(row.Account, row.Caller, row.Address)}), max(list.Most, row.Count)
		}
		all.Lists = append(all.Lists, list)
	}
	add(ranking{Title: "Most requests"}, report.Requests)
	if len(report.Cost) > 0 {
		add(ranking{Title: "Highest cost"}, report.Cost)
	}
	add(ranking{Title: "Most refused", Refusals: true}, report.Refusals)
	if len(report.ShadowRefusals) > 0 {
		add(ranking{Title: "Let through by shadow mode", Refusals: true}, report.ShadowRefusals)
	}
	return all
}
