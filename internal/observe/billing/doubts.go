package billing

import (
	"graphquota/internal/accounts/events"
	"graphquota/internal/admission"
	"graphquota/internal/limiter"
	"graphquota/internal/policy"
	"graphquota/internal/store/counter"
)

// doubtedRule is a rule with `notify` whose charges may come back.
type doubtedRule struct {
	quota *policy.Quota
	doubt events.Doubt
}

// doubtOf says for how long a rule's charges may come back, or zero if they never do. inProxy is true if
// requests may go unsent, and each is seen to end. Behind a router, one that succeeds may have no further step.
func doubtOf(p *policy.Policy, needs *policy.Needs, q *policy.Quota, rule *policy.Rule, inProxy bool) events.Doubt {
	var mayComeBack bool
	switch {
	case rule.Algorithm != policy.FixedWindow:
	case rule.Unit == policy.Requests:
		// A later step may refuse the request: for a fetch, or once it is priced or takes its leases.
		mayComeBack = rule.Period == counter.Monthly && (needs.AnyFetch() || needs.Document || needs.Leases)
	case p.Estimates(q, rule):
		return events.UntilAnswered
	case rule.Unit == policy.CostUnits, rule.Unit == policy.Fields:
		mayComeBack = needs.AnyFetch() || inProxy
	}
	switch {
	case !mayComeBack:
		return 0
	case inProxy:
		return events.UntilAnswered
	default:
		return events.Briefly
	}
}

// noteDoubts tells the notifier of the charges that a step has put in doubt, and of those that it has settled.
func (t *Thresholds) noteDoubts(r *admission.Result) {
	ticket := &r.Ticket
	for charge := range r.Charges.All() {
		if answer := &charge.Answer; answer.Spent && ticket.HasReceiptOf(answer.Rule.ID) {
			t.changeDoubt(r, limiter.Receipt{Rule: answer.Rule.ID, Key: answer.Subject, Stamp: answer.Stamp}, answer.Amount)
		}
	}
	for _, back := range r.Adjustments {
		if t.doubted[back.Receipt.Rule].doubt == events.Briefly {
			t.changeDoubt(r, back.Receipt, back.Change)
		}
	}

	isAnswered := r.Step == admission.StepSettle && !r.Ending.More
	if isAnswered || r.Step == admission.StepEndRequest && r.Ending.Rejected {
		for _, receipt := range ticket.EntryReceipts {
			t.settle(r, receipt)
		}
	}
	if isAnswered && ticket.Size == admission.Single || r.Step == admission.StepEndRequest {
		for _, receipt := range ticket.RequestReceipts {
			// A batch's cost is among these too, but each entry settles its own part.
			if receipt.Unit == policy.Requests {
				t.settle(r, receipt)
			}
		}
	}
}

// settle ends the doubt about a charge that was waiting for its answer.
func (t *Thresholds) settle(r *admission.Result, receipt limiter.Receipt) {
	if t.doubted[receipt.Rule].doubt == events.UntilAnswered {
		t.changeDoubt(r, receipt, -receipt.Amount)
	}
}

// changeDoubt changes the amount that is in doubt on a receipt's count. It passes over the anonymous callers'
// own counts, which raise no events.
func (t *Thresholds) changeDoubt(r *admission.Result, receipt limiter.Receipt, change int64) {
	if rule, doubted := t.doubted[receipt.Rule]; doubted && (!isAnonymous(&r.Ticket.Caller) || !rule.quota.Personal()) {
		t.notifier.Estimate(r.Time, receipt.Rule, t.keyOf(rule.quota, receipt.Key), rule.doubt, receipt.Stamp, change)
	}
}
