package console

import (
	"fmt"
	"slices"

	"graphquota/internal/accounts/grants"
	"graphquota/internal/english"
	"graphquota/internal/graphql/operation"
	"graphquota/internal/limiter"
	"graphquota/internal/observe/usage"
	"graphquota/internal/policy"
)

// review is what will result from a change. The limiter works it out, as it will for requests.
type review struct {
	Outcomes []outcome
	// Warnings has a sentence for each result that the form may not have been meant to have.
	Warnings []string
	// Others are the grants that also shape the result, or the block that stays.
	Others []*grants.Grant
	// Unknown is true if the result depends on a plan that is not known.
	Unknown bool
}

// outcome is one rule before and after a change. Either is nil where the rule does not apply.
type outcome struct {
	ruleRow
	Before, After *ruleRow
	// Counted is true if After has the subject's own use.
	Counted bool
	// Spared is true for a rule that a reset leaves alone.
	Spared bool
}

// rulesUnder lists the rules that a change concerns, under a lookup. For a subject with counts of its own
// that includes their use.
func (x *exchange) rulesUnder(page *changePage, lookup limiter.Lookup) (rows []ruleRow) {
	var lines []limiter.BalanceLine
	if page.Subject != everyone && page.Subject.Kind != usage.Range {
		ctx, cancel := x.forStore()
		defer cancel()
		balances, _ := x.api.Balances(ctx, lookup) // The quota is in the policy.
		lines = balances.Lines
	}
	// No one count stands for everyone, a range, or a quota that is also kept by something else.
	if page.Quota != nil && page.Action != "reset" && (lines == nil || len(lines) == 0 && len(page.Quota.By) > 1) {
		lines = x.api.Limits(lookup)
		for i := range lines {
			lines[i].Applies, lines[i].Unavailable = true, true
		}
	}
	for _, q := range x.api.Policy().Quotas {
		for _, row := range rowsOf(q, lines, page.set) {
			// The caller of a plan's lookup stands for each user, and has no use of its own.
			row.Unavailable = row.Unavailable || lookup.Caller.ID == someCaller && (q.KeepsBy(policy.ByCaller) || q.Fair != nil)
			rows = append(rows, row)
		}
	}
	return rows
}

func (x *exchange) reviewOf(page *changePage) *review {
	r, after := &review{}, page.lookup
	switch {
	case page.Action == "reset":
		r.compareReset(page)
	case page.Action == "plan":
		r.compare(page.Rules, x.rulesUnder(page, x.underNewPlan(page)))
		r.warnOfPlan(page)
	case page.Grant.Block:
		x.reviewBlock(r, page)
	case page.Quota == nil:
		r.Warnings = append(r.Warnings, "This changes no limit, since the policy no longer has the grant's quota.")
	default:
		if after.Pending.Remove = page.Grant.ID; page.Action == "grant" {
			after.Pending.Put, _ = grants.Checked(*page.Grant, x.api.Policy(), x.now) // The form has been checked.
		}
		r.compare(page.Rules, x.rulesUnder(page, after))
		r.Unknown = r.Unknown || r.Outcomes == nil && page.Plan.Source == limiter.PlanUnknown
		r.warnOfGrant(page)
		if len(x.lowered(page.Quota.Name, "")) > 0 {
			r.Warnings = append(r.Warnings, "This quota adapts, and has lowered its limits because the service was failing. They rise again by themselves.")
		}
	}
	if page.unseen && page.Record == nil && page.Plan.Source != limiter.PlanFromRecord {
		r.Warnings = append(r.Warnings, "No recent request from this "+page.Subject.Noun()+" is known. Check the spelling: capital letters matter.")
	}
	return r
}

// compare pairs the rules that apply before a change with those that apply after it.
func (r *review) compare(before, after []ruleRow) {
	var unpaired []*ruleRow
	for i := range before {
		if before[i].Applies || before[i].PlanUnknown {
			unpaired = append(unpaired, &before[i])
		}
	}
	for i := range after {
		row := &after[i]
		if r.Unknown = r.Unknown || row.PlanUnknown; !row.Applies || row.PlanUnknown {
			continue
		}
		o := outcome{ruleRow: *row, After: row, Counted: !row.Unavailable}
		at := slices.IndexFunc(unpaired, func(b *ruleRow) bool { return b.Spec == row.Spec })
		if at < 0 {
			at = slices.IndexFunc(unpaired, func(b *ruleRow) bool { return b.Rule == row.Rule })
		}
		if at >= 0 {
			o.Before = unpaired[at]
			unpaired = slices.Delete(unpaired, at, at+1)
		}
		r.Outcomes = append(r.Outcomes, o)
	}
	for _, row := range unpaired {
		if !row.PlanUnknown {
			r.Outcomes = append(r.Outcomes, outcome{ruleRow: *row, Before: row})
		}
	}
	for _, o := range r.Outcomes {
		if o.After == nil || o.Shadow {
			continue
		}
		if o.After.UsedUp() {
			r.Warnings = append(r.Warnings, "Nothing will be left of the "+o.Words+" in the quota "+o.Quota+", so requests will be refused.")
		} else if o.Before != nil && !o.Before.PlanUnknown && o.After.Allowed() < o.Before.Allowed() {
			r.Warnings = append(r.Warnings, "This lowers the "+o.Words+" in the quota "+o.Quota+".")
		}
	}
}

func (r *review) warnOfGrant(page *changePage) {
	changes := false
	for _, o := range r.Outcomes {
		if o.After == nil {
			continue
		}
		changes = changes || o.Before == nil || o.Before.Limit != o.After.Limit || o.Before.Rate != o.After.Rate
		for _, g := range o.After.ChangedBy {
			if g.ID != page.Grant.ID && !slices.ContainsFunc(r.Others, func(other *grants.Grant) bool { return other.ID == g.ID }) {
				r.Others = append(r.Others, g)
			}
		}
		for _, asked := range page.Grant.Limits {
			if page.Action == "grant" && asked.Rule == o.RuleName && asked.Limit != o.After.Allowed() {
				r.Warnings = append(r.Warnings, fmt.Sprintf("The result is %s %s, not %s, because of what else applies to this limit.",
					english.Number(o.After.Allowed()), o.Words, english.Number(asked.Limit)))
			}
		}
	}
	if !changes && !r.Unknown {
		r.Warnings = append(r.Warnings, "This changes no limit that applies now. Multipliers do not add up: the largest one counts.")
	}
}

// compareReset lists every count of the quota, so that the review also shows those that are spared.
func (r *review) compareReset(page *changePage) {
	chosen := page.Form.Get("rule")
	for _, row := range page.Rules {
		after, spared := row, chosen != allRules && chosen != row.Rule && chosen != row.RuleName
		if !spared {
			after.Used, after.Remaining = 0, operation.Sum(row.Limit, row.Overage)
			if row.Monthly() {
				r.Warnings = append(r.Warnings, "The month's use is forgiven, with any overage, so it will not be invoiced. The period keeps its end.")
			}
		}
		// What a member may take of a fair quota depends on the others.
		r.Outcomes = append(r.Outcomes, outcome{ruleRow: row, Before: &row, After: &after, Counted: !row.Unavailable && row.Share == nil, Spared: spared})
	}
	r.Warnings = slices.Compact(r.Warnings)
	if page.OnlyHere() {
		r.Warnings = append(r.Warnings, "Each replica keeps its own count of this quota. Only the one that takes this form resets it.")
	}
}

func (x *exchange) reviewBlock(r *review, page *changePage) {
	set, s := page.set, page.Subject
	who := s.named()
	if addresses := s.addresses(); addresses.IsValid() {
		if who.Address = addresses.Addr().String(); page.Action == "block" && s.Kind == usage.Range && addresses.Addr().Is4() {
			r.Warnings = append(r.Warnings, "This range has "+english.Number(1<<(32-addresses.Bits()))+" addresses. Signed-in customers at them are refused too.")
		}
	}
	if page.Action == "end" {
		set = set.With(grants.Pending{Remove: page.Grant.ID}, who, x.now)
	}
	other := blockOfAll(set, s, x.now)
	if other == nil && s.Kind == usage.Caller {
		lookup, _ := x.lookupOf(s) // Without one, the caller has no account.
		other = page.set.Blocked(grants.Subject{Account: lookup.Caller.Account}, x.now)
	}
	if other != nil {
		r.Others, r.Warnings = append(r.Others, other), append(r.Warnings, "Another block also keeps this "+s.Noun()+" out, and stays in force.")
	}
}
