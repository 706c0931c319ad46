package record

import (
	"slices"

	"graphquota/internal/admission"
	"graphquota/internal/graphql/operation"
	"graphquota/internal/limiter"
	"graphquota/internal/limiter/adapt"
)

// Observe queues a step's record, or drops it. It makes a Writer an admission.Observer.
func (w *Writer) Observe(event *admission.Result) {
	// A stream that only carries the results of other operations takes the steps of a subscription too.
	if event.Unread || event.Step >= admission.StepDeliver && event.Ticket.Operation.Kind != operation.Subscription {
		return
	}
	t, verdict := &event.Ticket, &event.Verdict
	r := Record{
		Time: event.Time, Step: event.Step, RequestID: t.RequestID, EntryID: t.EntryID, Caller: t.Caller,
		Batch: t.Size.IsBatch(), PricePostponed: event.Postponed.AwaitsPrice(), LeasesPostponed: event.Postponed == admission.AwaitingLeases,
		Uncounted: event.Step == admission.StepAdmit && t.Size == admission.Uncounted,
		Fetches:   event.Fetches, Refusal: verdict.Refusal, Shadow: verdict.Shadow,
		FailedOpen: slices.ContainsFunc(verdict.Quotas, func(d limiter.Decision) bool { return d.Outcome == limiter.FailedOpen }),
	}
	for charge := range event.Charges.All() {
		if charge.Factor > 0 {
			if r.Factors == nil {
				r.Factors = map[string]uint16{}
			}
			r.Factors[adapt.KeyOf(charge.Rule.Quota(), charge.Subject.Subgraph).String()] = uint16(charge.Factor)
		}
	}
	switch event.Step {
	case admission.StepAdmit, admission.StepPriceLate:
		r.Held, r.Operations = t.HoldsLease(), event.Operations
		r.Followed = t.FollowsStreams && r.HasSubscription()
	case admission.StepReserve, admission.StepAdmitFetch, admission.StepDeliver, admission.StepKeepSubscription:
		r.Operations = []operation.Facts{t.Operation}
	case admission.StepSettle, admission.StepEndRequest:
		r.Ending = event.Ending
	}
	w.Write(&r)
}
