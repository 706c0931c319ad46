package admission

import (
	"graphquota/internal/graphql/operation"
	"graphquota/internal/limiter"
	"graphquota/internal/limiter/adapt"
	"graphquota/internal/policy"
	"graphquota/internal/reply"
)

// stepsForEachQuota is the work of matching one quota against one fetch of a plan.
const stepsForEachQuota = 5

// Fetch is one call to a subgraph or a connector.
type Fetch struct {
	// ID is the same at AdmitFetch and EndFetch.
	ID       string `json:"id,omitempty"`
	Subgraph string `json:"subgraph"`
	Entities int64  `json:"entities,omitempty"`
	// Connector fetches are never reserved, as one node of a plan may make many calls. Reserve only
	// checks that they have room.
	Connector bool `json:"connector,omitempty"`
}

// Reserve charges all the fetches that an operation's plan may make, or none, before any of them runs.
// If it refuses them, the operation's cost and fields come back, and it is taken off its months of requests.
func (e *Engine) Reserve(call *Call, ticket Ticket, fetches []Fetch) *Result {
	r := e.begin(call, StepReserve, &ticket)
	if r.Fetches = fetches; !e.needs.Plan {
		return e.finish(call, r)
	}
	// The transport's work may also have stopped before it had read the whole plan. In shadow mode the
	// fetches then go on unreserved.
	if call.Work.Spend(stepsForEachQuota*len(fetches)*e.limiter.FetchQuotas()) != nil {
		r.raise(objection{e.modes.fetch, reply.Busy})
	} else if e.chargePlan(call, r); !r.Refused() {
		r.Ticket.Phase = Reserved
	}
	if !r.Refused() {
		return e.finish(call, r)
	}

	// A subscription has a plan for each event, and by then its cost has been used.
	if ticket.Phase != Reserved {
		r.Use = refusedUse(r.Refusal, 1, 1)
		e.giveBack(call, r, refund{all: true}, nil)
	}
	if r.Code != reply.LimiterBusy {
		r.Refusal = r.WithWait(e.waitForRetry(call, r))
	}
	return e.finish(call, r)
}

// chargePlan checks the connectors first, so that their refusal leaves nothing to give back.
func (e *Engine) chargePlan(call *Call, r *Result) {
	billOf := func(connectors bool) *limiter.Bill {
		bill := e.newBill(call, r)
		for _, fetch := range r.Fetches {
			if fetch.Connector == connectors {
				addFetch(bill, r, fetch, func(rule *limiter.Rule) limiter.Treatment { return limiter.SpendIf(rule.Spec.Unit == policy.Fetches) })
			}
		}
		return bill
	}
	verdict := billOf(true).Check()
	if r.adopt(&verdict); !r.Refused() {
		verdict = billOf(false).Charge(r.Ticket.EntryID)
		r.adopt(&verdict)
	}
}

// AdmitFetch charges one fetch. Its result's ticket is not kept, since fetches run side by side.
func (e *Engine) AdmitFetch(call *Call, ticket Ticket, fetch Fetch) *Result {
	r := e.begin(call, StepAdmitFetch, &ticket)
	r.Fetches = []Fetch{fetch}
	// The transport's work may have stopped before it had counted the entities.
	if call.Work.Err() != nil {
		r.raise(objection{e.modes.fetch, reply.Busy})
		return e.finish(call, r)
	}
	reserved, bill := ticket.Phase == Reserved && !fetch.Connector, e.newBill(call, r)
	addFetch(bill, r, fetch, func(rule *limiter.Rule) limiter.Treatment {
		return limiter.SpendIf(!reserved || rule.Spec.Unit != policy.Fetches)
	})
	verdict := bill.Charge(fetch.ID)
	if r.adopt(&verdict); !r.Refused() {
		e.eachFactor(&r.Ticket, fetch, func(key adapt.Key) { e.options.Outcomes.Began(key, &r.Ticket.Caller, call.Now) })
	}
	return e.finish(call, r)
}

// EndFetch frees the leases of a fetch that has been answered.
func (e *Engine) EndFetch(call *Call, ticket Ticket, fetch Fetch, answer Answer) *Result {
	r := e.begin(call, StepEndFetch, &ticket)
	r.Fetches, r.Answer = []Fetch{fetch}, answer
	e.leasesOf(call, r, fetch).Release(fetch.ID)
	return e.finish(call, r)
}

// leasesOf needs no receipt, as the same fetch meets the same rules.
func (e *Engine) leasesOf(call *Call, r *Result, fetch Fetch) *limiter.Bill {
	bill := e.limiter.NewBill(&call.Call, &r.Ticket.Caller)
	addFetch(bill, r, fetch, func(rule *limiter.Rule) limiter.Treatment { return limiter.SpendIf(rule.Leased()) })
	return bill
}

func addFetch(bill *limiter.Bill, r *Result, fetch Fetch, treat func(*limiter.Rule) limiter.Treatment) {
	bill.AddFetch(&r.Ticket.Operation, fetch.Subgraph, fetch.Entities, treat)
}

// waitForRetry returns the seconds until the operation and its fetches would pass every rule again,
// and notes the caller's balances on the way.
func (e *Engine) waitForRetry(call *Call, r *Result) int64 {
	facts, bill := &r.Ticket.Operation, e.newBill(call, r)
	look := func(rule *limiter.Rule) limiter.Treatment {
		if rule.Leased() || rule.NeedsDocument() && !rule.Quota().CountsFetches && facts.Reading != operation.Priced {
			return limiter.Omit
		}
		return limiter.Look
	}
	bill.AddOperation(facts, look)
	for _, fetch := range r.Fetches {
		addFetch(bill, r, fetch, look)
	}
	wait, balances := bill.Wait()
	r.Balances = balances
	return limiter.WholeSeconds(wait)
}
