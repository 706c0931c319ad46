package replay

import (
	"time"

	"graphquota/internal/admission"
	"graphquota/internal/graphql/operation"
	"graphquota/internal/observe/record"
	"graphquota/internal/policy"
)

// generationSize bounds the operations whose state is kept: at least so many, and at most twice that.
const generationSize = 50_000

// request is what the router's context would hold for a request.
type request struct {
	// first is the request's own state, and that of its first operation.
	first entry
	// base is the state from which the other operations of a batch start.
	base   *admission.Ticket
	others map[string]*entry
	// stopped is true once the policy has refused a request that was admitted at the time.
	stopped  bool
	refusals refusalSet
	// subscribes is true if it has a subscription, whose steps may follow the request's end.
	subscribes bool
	// kept is the number of its operations that the current generation has counted.
	kept int
}

// entry is the state of one operation, which has its own copy of the request's.
type entry struct {
	ticket admission.Ticket
	// ran is true once a fetch has been admitted.
	ran bool
	// stopped is true once the policy has refused a step that was admitted at the time, and lifted
	// once it has admitted one that was refused.
	stopped, lifted bool
}

// entry returns the state of a record's operation.
func (req *request) entry(r *record.Record) *entry {
	if r.EntryID == r.RequestID {
		return &req.first
	}
	if req.others == nil {
		req.others = map[string]*entry{}
	}
	if req.others[r.EntryID] == nil {
		e := &entry{ticket: req.first.ticket}
		if req.base != nil {
			e.ticket = *req.base
		} else {
			e.ticket.Phase, e.ticket.Operation, e.ticket.EntryReceipts = admission.Charged, operation.Facts{}, nil
		}
		e.ticket.EntryID = r.EntryID
		req.others[r.EntryID] = e
	}
	return req.others[r.EntryID]
}

// save keeps the ticket of an admitted step for the later ones.
func (req *request) save(e *entry, ticket admission.Ticket, r *record.Record) {
	if r.Step == admission.StepAdmitFetch {
		e.ran, e.ticket.Operation = true, ticket.Operation
		return
	}
	e.ticket = withReplicaRenamed(ticket, thisReplica, r.Replica)
	if r.Step == admission.StepAdmit && ticket.Phase.AwaitsPriceLate() {
		req.base = new(e.ticket)
	}
}

// needsNoState reports whether the request's later records hold all that their steps need.
func (req *request) needsNoState() bool {
	e := &req.first
	return req.refusals == 0 && req.base == nil && req.others == nil && e.ticket.Phase != admission.Reserved &&
		len(e.ticket.RequestReceipts)+len(e.ticket.EntryReceipts)+len(e.ticket.Places) == 0
}

// requests holds the requests that may have steps to come. Most never record an end, so the older of
// two generations is forgotten whenever the newer is full.
type requests struct {
	newer, older map[string]*request
	// size counts the operations of the newer generation, which is full at capacity.
	size, capacity int
	// began is the start of the newer generation, and shortest the least time that a generation has lasted.
	began    time.Time
	shortest time.Duration
	// scratch saves an allocation for each request that is not kept.
	scratch *request
}

func newRequests() *requests {
	return &requests{newer: map[string]*request{}, older: map[string]*request{}, capacity: generationSize, shortest: 1<<63 - 1, scratch: &request{}}
}

// find returns the state of a record's request. Without any, it is what the record itself says.
func (all *requests) find(r *record.Record) *request {
	if r.Step != admission.StepAdmit {
		if req := all.newer[r.RequestID]; req != nil {
			return req
		}
		if req := all.older[r.RequestID]; req != nil {
			req.kept = 0
			return req
		}
	}
	*all.scratch = request{first: entry{ticket: admission.Ticket{RequestID: r.RequestID, EntryID: r.RequestID, Caller: r.Caller}}}
	ticket := &all.scratch.first.ticket
	if r.Batch {
		ticket.Size = admission.Batch
	}
	if r.Step == admission.StepPriceLate && r.LeasesPostponed {
		ticket.Phase = admission.AwaitingLeases
	} else if r.Step == admission.StepPriceLate && r.PricePostponed {
		ticket.Phase = admission.AwaitingPrice
	}
	return all.scratch
}

// keep remembers a request after one of its steps, if later ones can need that.
func (all *requests) keep(req *request, r *record.Record, needs *policy.Needs) {
	switch {
	case r.Step == admission.StepEndRequest && req.others == nil && !req.subscribes:
		all.size -= req.kept
		delete(all.newer, r.RequestID)
		delete(all.older, r.RequestID)
		return
	case r.RequestID == "",
		req.needsNoState() && !r.PricePostponed && !needs.FetchLeases,
		r.Step == admission.StepAdmit && r.Refusal.Code != "":
		return
	case req == all.scratch:
		all.scratch = &request{}
	}
	if all.began.IsZero() {
		all.began = r.Time
	}
	all.newer[r.RequestID] = req
	all.size, req.kept = all.size+1+len(req.others)-req.kept, 1+len(req.others)
	if all.size >= all.capacity {
		all.shortest = min(all.shortest, r.Time.Sub(all.began))
		clear(all.older)
		all.newer, all.older, all.size, all.began = all.older, all.newer, 0, r.Time
	}
}
