package admission

import (
	"errors"
	"fmt"
	"slices"

	"graphquota/internal/caller"
	"graphquota/internal/graphql"
	"graphquota/internal/graphql/operation"
	"graphquota/internal/overload"
	"graphquota/internal/policy"
	"graphquota/internal/store/counter"
)

// Arrival is a client's request as the router received it.
type Arrival struct {
	Origin Origin
	HTTP   graphql.HTTPRequest
	// MayEndUnseen is true if the router may answer the request without calling any other stage,
	// as Apollo Router does with 406 and 415.
	MayEndUnseen bool
}

// PricedArrival is an Arrival that has been read and priced.
type PricedArrival struct {
	ID         string
	Caller     caller.Caller
	Operations []operation.Facts
	// Uncounted is true if the body could not be read, so that the one operation may stand for a batch.
	Uncounted    bool
	MayEndUnseen bool
}

var errLongBatch = fmt.Errorf("the batch has more than %d operations", graphql.MaxBatchSize)

// Admit is the first step of a client's request. A batch is admitted or refused whole. If the text of
// any operation is not known yet, only the rules that need no document are charged, and each
// operation of the request must pass PriceLate.
func (e *Engine) Admit(call *Call, arrival *Arrival) *Result {
	origin := &arrival.Origin
	s := e.beginRequest(call, origin)

	if s.screenCaller(); !s.Refused() {
		call.Work.SetPrecheck(s)
		s.readAndPrice(arrival.HTTP)
		call.Work.SetPrecheck(nil)
	}
	if !s.Refused() {
		s.chargeRequest(arrival.MayEndUnseen)
		s.noteCost()
	}
	if !s.Refused() {
		s.writeAdmitted()
	}
	return s.finish(NoContext.when(!origin.HasContext && e.options.Tokens == nil) |
		NoHeaders.when(!origin.Headers.Present() && (e.needs.Headers || e.needs.Leases)))
}

// beginRequest starts a request's first step. It names the caller, and knows nothing yet of the operation.
func (e *Engine) beginRequest(call *Call, origin *Origin) *step {
	evidence := e.evidence(call, origin)
	who := e.resolver.Resolve(evidence)
	s := e.begin(call, StepAdmit)
	t := &s.Ticket
	t.RequestID, t.EntryID, t.Caller, t.context = origin.ID, origin.ID, who, origin.Context
	s.pricer, _ = e.schemas.pricerFor(t.context)
	s.WhyAnonymous = evidence.WhyAnonymous(&t.Caller)
	s.Operations = append(s.Operations, operation.Facts{})
	call.Work.Identify(ownerOf(&t.Caller))
	return s
}

// screenCaller refuses a caller who is blocked, or who cannot be named until the signing keys have been
// fetched. A block holds in every mode, so any policy with grants refuses both.
func (s *step) screenCaller() {
	if s.refuse(policy.Enforce, s.bill.blocked()) || s.WhyAnonymous != caller.KeyPending {
		return
	}
	if s.engine.needs.Grants {
		s.refuse(policy.Enforce, busy)
	} else {
		s.refuse(s.engine.modes.request, busy)
	}
}

// AdmitPriced is Admit for a tool that knows the operations' facts, and has no router's context.
func (e *Engine) AdmitPriced(call *Call, arrival *PricedArrival) *Result {
	s := e.begin(call, StepAdmit)
	t := &s.Ticket
	t.RequestID, t.EntryID, t.Caller, t.Size = arrival.ID, arrival.ID, arrival.Caller, SizeOf(len(arrival.Operations) > 1, arrival.Uncounted)
	s.Operations = append(s.Operations, arrival.Operations...)
	if !s.refuse(policy.Enforce, s.bill.blocked()) {
		s.chargeRequest(arrival.MayEndUnseen)
	}
	return s.finish(NoFault)
}

// readAndPrice fills in the request's size and operations. The cheap checks come first, and may refuse
// the request before the rest is done.
func (s *step) readAndPrice(http graphql.HTTPRequest) {
	e, t := s.engine, &s.Ticket
	if !e.prices() && !e.needs.Leases && !e.needs.Schema && http.IsSingle() {
		s.Operations[0].Reading = operation.Unread
		return
	}

	requests, counted, err := s.reader.Read(s.call.Work, http)
	s.requests, t.Size = requests, SizeOf(len(requests) > 1, !counted)
	switch {
	case errors.Is(err, overload.ErrBusy):
		s.refuse(e.modes.request, busy)
	case err != nil:
	case len(requests) > graphql.MaxBatchSize:
		s.requests, t.Size = requests[:1], Uncounted
		s.Operations[0] = operation.Facts{Reading: operation.Oversized, Problem: errLongBatch}
	default:
		s.Operations = slices.Grow(s.Operations[:0], len(requests))[:len(requests)]
		clear(s.Operations)
		if refusal := s.overBatchCap(); refusal.Refused() && e.policy.Mode == policy.Enforce {
			s.refuse(policy.Enforce, refusal)
		} else if !s.askForSchema() {
			s.priceAll()
		}
	}
}

// askForSchema reports whether the request is to bring the router's schema to PriceLate, and be priced there.
func (s *step) askForSchema() bool {
	schemas, t := s.engine.schemas, &s.Ticket
	if _, known := schemas.pricerFor(t.context); known || t.Size == Uncounted ||
		!schemas.shouldAsk(t.context, ownerOf(&t.Caller), len(s.Operations), s.Time) {
		return false
	}
	s.write(KeySchemaWanted).Literal("true")
	return true
}

// chargeRequest applies the caps and the quotas to the request's operations.
func (s *step) chargeRequest(mayEndUnseen bool) {
	e, t := s.engine, &s.Ticket
	if s.refuse(e.policy.Mode, s.overBatchCap()) {
		return
	}
	unpriced := t.Size == Uncounted
	for i := range s.Operations {
		facts := &s.Operations[i]
		if facts.Reading == operation.Oversized && s.refuse(s.oversizedMode(), unpriceable(facts)) && s.Refused() {
			return
		}
		unpriced = unpriced || facts.Reading == operation.Unpriced || facts.Reading == operation.Oversized
	}
	t.Postponed = PostponedOf(t.Size == Batch && s.followsEntries(), unpriced, mayEndUnseen && e.needs.Leases)
	t.Phase = t.Postponed.phase()
	if t.Phase == Charged && t.Size == Single {
		t.Operation = s.Operations[0]
	}
	if t.Phase != AwaitingPrice && s.refuse(e.policy.Mode, s.overCaps()) {
		return
	}

	for i := range s.Operations {
		s.bill.addQuotas(e.requestQuotas, s.subject(&s.Operations[i], Fetch{}), t.ShadowRefused, func(r *rule) (counter.Role, bool) {
			return counter.Binding, !t.Postponed.includes(r)
		})
	}
	if t.Size == Batch && s.bill.size() > maxBatchCounts && s.refuse(e.policy.Mode, tooManyCounts) {
		return
	}
	s.charge(t.RequestID)
	s.keepReceipts()
}

// oversizedMode is the mode in which an oversized operation is refused. If not even the number of
// operations is known, every quota depends on it.
func (s *step) oversizedMode() policy.Mode {
	if s.Ticket.Size == Uncounted {
		return s.engine.policy.Mode
	}
	return s.engine.modes.document
}

// followsEntries reports whether later steps need to know which operation of a batch they are for.
func (s *step) followsEntries() bool {
	e, quotes := s.engine, s.countQuotes()
	s.Ticket.oneQuote = quotes == 1
	return e.needs.FetchDocument || e.refunds() || e.options.Recording || e.needs.CostExtension || quotes > 0 ||
		e.needs.History && len(e.fetchQuotas) > 0
}

// writeAdmitted leaves in the router's context what the later steps of an admitted request need.
func (s *step) writeAdmitted() {
	e, t := s.engine, &s.Ticket
	s.writeHeaders()
	s.writeExtensions(s.answerQuote())
	measuredForReports := e.needs.Refund && (e.needs.History || e.needs.CostExtension)
	if t.Phase == Charged && !e.watchesFetches() && !measuredForReports && len(t.RequestReceipts)+len(t.EntryReceipts) == 0 {
		return
	}
	s.writeRequest()
	// The lease of a response that comes in parts is freed by Settle, which alone sees the last part.
	streams := hasLease(t.RequestReceipts) && t.Size != Batch && e.mayDefer(s.requests[0])
	if streams {
		s.write(KeyHeld).Literal(heldByStream)
	} else if hasLease(t.RequestReceipts) {
		s.write(KeyHeld).Literal("true")
	}
	if t.Phase != Charged {
		s.write(KeyUnpriced).Literal("true")
	} else if t.Size == Single {
		s.writeEntry()
	}
	s.writeSettling(streams)
}
