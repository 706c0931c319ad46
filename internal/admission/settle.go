package admission

import (
	"sync"
	"time"

	"graphquota/internal/graphql/operation"
	"graphquota/internal/limiter"
	"graphquota/internal/policy"
	"graphquota/internal/pricing"
	"graphquota/internal/reply"
)

// maxFetchesFreed bounds the fetches whose leases one response frees. The rest expire.
const maxFetchesFreed = 64

// Ending is how an operation ended.
type Ending struct {
	// Refused is true when one of its fetches was refused.
	Refused bool
	// Ran is true when any fetch ran.
	Ran bool
	// Measured is true when Used is the cost of the response.
	Measured bool
	Used     int64
	// More is true while further parts of the response are to come, so leases stay held.
	More bool
	// Rejected is true when the server found the request invalid, and ran none of it.
	Rejected bool
	// Unsent is true when the request never reached the server.
	Unsent bool
	// Parts is what a response that comes in parts has measured so far, and EarlierParts that before this part.
	Parts, EarlierParts int64
	// Units is what was used of the policy's own units. Settle works out those that the transport leaves out.
	Units []UnitUse
	// Successes lists the uses of fields that free_if_returned may give back.
	Successes []operation.Success
}

// Answer is how a request or a fetch was answered. What the transport does not know is zero.
type Answer struct {
	// Began is in Unix microseconds. For a fetch it is the Time of the result that admitted it.
	Began  int64
	Took   time.Duration
	Status int
	Header pricing.Header
	// Reports is what the answer says of the policy's own units.
	Reports pricing.Reports
	// Missing is true if the connection failed. Withdrawn is true if the client canceled, or if the answer is our own refusal.
	Missing, Withdrawn bool
}

// Response is what became of an operation, or of one part of its response.
type Response struct {
	Ending
	Answer Answer
	// Fetches lists, after errors, all that were tried. FetchRefusal is the first-ranking of their refusals.
	Fetches      []Fetch
	FetchRefusal reply.Refusal
	// FetchUses has one for each fetch that was seen. FromOneServer is true if no router is known to have
	// merged the response from several.
	FetchUses     []FetchUse
	FromOneServer bool
}

// Settle takes an operation's response. It corrects the charges to what was used, and frees the leases.
func (e *Engine) Settle(call *Call, ticket Ticket, response *Response) *Result {
	r := e.begin(call, StepSettle, &ticket)
	ending := response.Ending
	r.Ending, r.Answer, r.Fetches = ending, response.Answer, response.Fetches

	var back refund
	switch {
	case ending.Unsent:
		back.all = true
	case ending.Refused && !ending.Ran:
		back.all = true
		// A subscription has fetches for each event, and by then it has counted as a request.
		if ticket.Operation.Kind != operation.Subscription || ticket.Phase != Reserved {
			r.Use = refusedUse(response.FetchRefusal, 1, 1)
		}
	case !e.needs.Refund:
	case ending.Rejected && ticket.Size == Single:
		back.cost = true
	case ending.Measured:
		back.cost, back.used, back.surcharge = true, max(ending.Used, 1), e.needs.Surcharge
	}
	if !back.all && ticket.Operation.Kind != operation.Subscription {
		if !ending.More {
			r.Ending.Units = e.unitsUsed(&ticket, response)
		}
		back.outcome = e.outcomeAdjustments(call, r)
	}
	if ending.More {
		e.giveBack(call, r, back, nil)
	} else {
		var freeing sync.WaitGroup
		e.freeFetches(call, r, &freeing)
		// The request's own leases are freed with those of its only operation, or else at EndRequest.
		if back.leases = true; ticket.Size == Single {
			e.giveBack(call, r, back, ticket.RequestReceipts)
		} else {
			e.giveBack(call, r, back, nil)
		}
		freeing.Wait()
	}
	e.surchargeParts(call, r)
	r.Corrections = e.limiter.Corrections(r.Adjustments)
	r.Charges = e.limiter.Raised(&call.Call, r.Ticket.subject(), r.Adjustments)
	if ending.Refused {
		r.FetchRefusal = response.FetchRefusal.WithWait(e.waitForRetry(call, r))
	}
	return e.finish(call, r)
}

// RefusesResponse reports whether the refusal of a fetch is to give the whole response its status. It is
// not if that would invite a retry of what has had effects, or would speak for a whole batch.
func (r *Result) RefusesResponse() bool {
	partlyRun := r.Ticket.Operation.Kind == operation.Mutation && r.Ending.Ran
	return r.FetchRefusal.Refused() && !partlyRun && !r.Ticket.Size.IsBatch()
}

// freeFetches frees the leases of fetches that had no EndFetch. It frees them side by side, since each has
// a holder of its own.
func (e *Engine) freeFetches(call *Call, r *Result, group *sync.WaitGroup) {
	for _, fetch := range r.Fetches[:min(len(r.Fetches), maxFetchesFreed)] {
		if e.needs.FetchLeases && fetch.ID != "" {
			leases := e.leasesOf(call, r, fetch)
			group.Go(func() {
				defer e.recoverFrom("freeing a fetch")
				leases.Release(fetch.ID)
			})
		}
	}
}

// EndRequest frees what a request still holds. It is the one step that an admitted request reaches however
// early it is turned away. If rejected, the request was found invalid and was not settled: a lone
// operation then gets its holds back, and under cost.refund its cost.
func (e *Engine) EndRequest(call *Call, ticket Ticket, rejected bool, answer Answer) *Result {
	r := e.begin(call, StepEndRequest, &ticket)
	r.Ending.Rejected, r.Answer = rejected && (e.needs.Refund || e.needs.Reports()) && ticket.Size == Single, answer
	back := refund{cost: r.Ending.Rejected && e.needs.Refund, leases: true}
	if r.Ending.Rejected {
		r.Ending.Units = e.unitsUsed(&ticket, &Response{Ending: r.Ending})
		back.outcome = e.outcomeAdjustments(call, r)
	}
	e.giveBack(call, r, back, ticket.RequestReceipts)
	r.Corrections = e.limiter.Corrections(r.Adjustments)
	return e.finish(call, r)
}

// refund says what comes back of an operation's charges.
type refund struct {
	// all is its cost, its fields and its holds.
	all bool
	// cost is its cost, except for what was used. With surcharge that may be less than nothing.
	cost, surcharge bool
	used            int64
	leases          bool
	// outcome has the corrections of its fields and its holds.
	outcome []limiter.Adjustment
}

// of returns how much comes back of one charge.
func (f refund) of(unit policy.Unit, charged int64) int64 {
	switch {
	case unit == policy.Concurrent && f.leases, unit != policy.Concurrent && f.all:
		return charged
	case unit == policy.CostUnits && f.cost && (f.surcharge || f.used < charged):
		return charged - f.used
	default:
		return 0
	}
}

// appendAdjustments adds an adjustment for each receipt that is corrected.
func (f refund) appendAdjustments(adjustments []limiter.Adjustment, receipts []limiter.Receipt) []limiter.Adjustment {
	for _, receipt := range receipts {
		if amount := f.of(receipt.Unit, receipt.Amount); amount != 0 {
			adjustments = append(adjustments, limiter.Adjustment{Receipt: receipt, Change: -amount})
		}
	}
	return adjustments
}

// giveBack makes an operation's refund, and frees the leases among the given receipts of its request.
func (e *Engine) giveBack(call *Call, r *Result, back refund, ofRequest []limiter.Receipt) {
	t := &r.Ticket
	cost := t.Operation.Cost
	r.Use.Cost = min(cost-back.of(policy.CostUnits, cost), maxUsedCost) - min(cost, maxUsedCost)

	own := append(back.appendAdjustments(back.outcome, t.EntryReceipts), e.takeBackRequest(call, r)...)
	r.Adjustments = refund{leases: true}.appendAdjustments(own, ofRequest)
	if t.EntryID == t.RequestID {
		e.adjust(call, r, r.Adjustments)
		return
	}
	e.adjust(call, r, own)
	e.limiter.Adjust(&call.Call, t.RequestID, t.subject(), r.Adjustments[len(own):], limiter.Use{})
}

// adjust corrects the charges of a result's operation, and with them the history by the result's use.
func (e *Engine) adjust(call *Call, r *Result, adjustments []limiter.Adjustment) {
	t := &r.Ticket
	e.limiter.Adjust(&call.Call, t.EntryID, t.subject(), adjustments, limiter.Use{Requests: r.Use.Requests, Cost: r.Use.Cost, At: t.UsedAt})
}

func (t *Ticket) subject() policy.Subject {
	return policy.Subject{Caller: &t.Caller, Operation: &t.Operation}
}
