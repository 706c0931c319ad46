package admission

import (
	"slices"
	"time"

	"graphquota/internal/limiter/adapt"
)

// This file tells the quotas that adapt when a request or a fetch begins, and how it ends.

const (
	statusTooManyRequests = 429
	firstServerError      = 500
)

func (a *Answer) outcome() adapt.Outcome {
	switch {
	case a.Withdrawn:
		return adapt.Withdrawn
	case a.Missing || a.Status == statusTooManyRequests || a.Status >= firstServerError:
		return adapt.Failed
	default:
		return adapt.Answered
	}
}

// watchRequest notes the beginning of an admitted request under the quotas that its step has charged.
func (e *Engine) watchRequest(r *Result) {
	if !e.needs.AdaptsRequests || e.options.Outcomes == nil {
		return
	}
	t := &r.Ticket
	for _, decision := range r.Quotas {
		if q := decision.Quota; q.Adapt != nil && !slices.Contains(t.Watched, q.Name) {
			t.Watched = append(slices.Clip(t.Watched), q.Name)
			e.options.Outcomes.Began(adapt.KeyOf(q, ""), &t.Caller, time.UnixMicro(t.Arrived))
		}
	}
}

// Answered tells the quotas that watch a request how it was answered. A transport calls it once at most. If it
// does not, the request counts as one that timed out.
func (e *Engine) Answered(ticket *Ticket, answer Answer) {
	if e.options.Outcomes == nil {
		return
	}
	for _, quota := range ticket.Watched {
		e.options.Outcomes.Ended(adapt.Key{Quota: quota}, &ticket.Caller, time.UnixMicro(ticket.Arrived), answer.Took, answer.outcome())
	}
}

// FetchAnswered is Answered for an admitted fetch. The answer must say when that began.
func (e *Engine) FetchAnswered(ticket *Ticket, fetch Fetch, answer Answer) {
	e.eachFactor(ticket, fetch, func(key adapt.Key) {
		e.options.Outcomes.Ended(key, &ticket.Caller, time.UnixMicro(answer.Began), answer.Took, answer.outcome())
	})
}

// eachFactor visits the factors that watch a fetch. It needs no receipt, as the same fetch meets the same quotas.
func (e *Engine) eachFactor(t *Ticket, fetch Fetch, visit func(adapt.Key)) {
	if !e.needs.AdaptsFetches || e.options.Outcomes == nil {
		return
	}
	s := t.subject()
	s.Subgraph = fetch.Subgraph
	for q := range e.limiter.AdaptingQuotas(s) {
		visit(adapt.KeyOf(q, fetch.Subgraph))
	}
}
