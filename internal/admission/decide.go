package admission

import (
	"cmp"
	"errors"

	"graphquota/internal/graphql/operation"
	"graphquota/internal/limiter"
	"graphquota/internal/policy"
)

// maxBatchCounts bounds the counts that one batch may charge, as under `by: [operation]` its sender
// chooses how many. Otherwise a batch could be too much for the store, and so fail open.
const maxBatchCounts = 500

// decide is the one path from priced operations to a verdict. It applies the caps and the safelist to the
// result's operations, and then charges them under the rules that treat picks. If they pass, the history
// gains their cost and so many requests.
func (e *Engine) decide(call *Call, r *Result, source Source, requests int, treat func(*limiter.Rule) limiter.Treatment) {
	t := &r.Ticket
	if t.FollowsStreams = t.FollowsStreams || e.options.FollowsStreams; t.FollowsStreams {
		t.identifiedBy = e.resolver
	}
	if !t.Phase.AwaitsPrice() {
		r.Judged = r.Operations
		e.tellCost(r)
	}
	// Shadow mode reports only the first refusal of a request.
	if o := e.screen(call, r, source); o.mode == policy.Enforce || !t.ShadowRefused {
		r.raise(o)
	}
	if r.Refused() {
		return
	}

	bill := e.billOperations(call, r, treat)
	if len(r.Operations) > 1 && bill.Len() > maxBatchCounts && !bill.SkipShadow {
		// The counts of shadow quotas must not cost a batch its admission.
		r.raise(objection{policy.Shadow, tooManyCounts})
		bill = e.billOperations(call, r, treat)
	}
	if len(r.Operations) > 1 && bill.Len() > maxBatchCounts {
		r.raise(objection{e.policy.Mode, tooManyCounts})
		return
	}
	r.Use = admittedUse(requests, r.Judged)
	bill.AddUse(r.Use.Requests, r.Use.Cost)
	verdict := bill.Charge(t.EntryID)
	r.adopt(&verdict)
	if t.UsedAt = cmp.Or(verdict.UsedAt, t.UsedAt); e.needs.Subscriptions {
		t.Places = verdict.Charges.Places()
	}
}

// billOperations returns the bill for the result's operations, which is not yet charged.
func (e *Engine) billOperations(call *Call, r *Result, treat func(*limiter.Rule) limiter.Treatment) *limiter.Bill {
	bill := e.newBill(call, r)
	for i := range r.Operations {
		unread := !hasDocument(&r.Operations[i])
		bill.AddOperation(&r.Operations[i], func(rule *limiter.Rule) limiter.Treatment {
			if unread && rule.NeedsDocument() || rule.Spec.Unit == policy.Subscriptions && !r.Ticket.FollowsStreams {
				return limiter.Omit
			}
			return treat(rule)
		})
	}
	return bill
}

// screen returns what speaks against the operations, whatever their caller has used.
func (e *Engine) screen(call *Call, r *Result, source Source) objection {
	t := &r.Ticket
	for i := range r.Operations {
		switch facts := &r.Operations[i]; {
		case facts.Reading == operation.Oversized && t.Size == Uncounted && t.Phase.AwaitsPrice(), errors.Is(facts.Problem, errLongBatch):
			// Not even the number of operations is known, and every quota depends on that.
			return objection{e.policy.Mode, unpriceable(facts)}
		case facts.Reading == operation.Oversized, facts.Reading == operation.Unpriced && !t.Phase.AwaitsPrice():
			return objection{e.modes.document, unpriceable(facts)}
		}
	}
	if t.Phase.AwaitsPrice() || !hasDocument(&r.Operations[0]) {
		return objection{}
	}
	o := objection{e.policy.Mode, e.overCaps(call, r, source)}
	if !o.Refused() && r.batchesSubscription() {
		return objection{e.modes.stream, subscriptionInBatch}
	}
	return o
}

// hasDocument is false if the request has no operation, or if the router's wiring kept it from us. Neither a
// cap nor a rule that needs the document can then be held against it.
func hasDocument(facts *operation.Facts) bool {
	return facts.Reading != operation.Unread && facts.Reading != operation.None
}

func lacksPrice(facts operation.Facts) bool {
	return facts.Reading == operation.Unpriced || facts.Reading == operation.Oversized
}

// tellCost puts the cost of the result's operations into its report, if the client is to be told it.
func (e *Engine) tellCost(r *Result) {
	if !e.needs.CostHeader {
		return
	}
	var cost int64
	for i := range r.Operations {
		if r.Operations[i].Reading != operation.Priced {
			return
		}
		cost = operation.Sum(cost, r.Operations[i].Cost)
	}
	r.Cost, r.CostInHeader, r.CostInExtensions = cost, true, e.needs.CostExtension
}
