package admission

import (
	"errors"
	"slices"

	"graphquota/internal/caller"
	"graphquota/internal/graphql"
	"graphquota/internal/graphql/operation"
	"graphquota/internal/limiter"
	"graphquota/internal/overload"
	"graphquota/internal/policy"
	"graphquota/internal/reply"
)

// Arrival is a client's request.
type Arrival struct {
	ID string
	// Caller and WhyAnonymous are what [Engine.Identify] gives.
	Caller       caller.Caller
	WhyAnonymous caller.Reason
	Source       Source
	Sequel       Sequel
	// FollowsStreams is as in the ticket.
	FollowsStreams bool
}

// Sequel says which later steps a transport can promise for a request.
type Sequel uint8

const (
	// Settles is for a transport that will report the request's end. What cannot be priced now never will be.
	Settles Sequel = iota
	// PricesLate is for one that can also bring each operation to PriceLate, with the text that will run.
	// It must call EndRequest too, as Settle frees the request's leases only if it has a single operation.
	PricesLate
	// MayEndUnseen is PricesLate for a request that may instead end without another step. Its leases
	// are left to PriceLate.
	MayEndUnseen
	// NoSequel is for a request that has no later step. It takes no lease, as nothing would free one.
	NoSequel
)

// Admit is the first step of a request. A batch is admitted or refused whole. If an operation cannot be
// priced yet, and the transport can price it late, only the rules that need no document are charged.
func (e *Engine) Admit(call *Call, arrival *Arrival) *Result {
	r := e.begin(call, StepAdmit, &Ticket{RequestID: arrival.ID, EntryID: arrival.ID, Caller: arrival.Caller, Arrived: call.Now.UnixMicro()})
	r.WhyAnonymous, r.Operations = arrival.WhyAnonymous, r.lone[:]
	t := &r.Ticket
	t.FollowsStreams = arrival.FollowsStreams

	if r.raise(e.checkCaller(call, arrival)); !r.Refused() {
		call.mayBeBlocked = false
		e.read(call, r, arrival.Source)
	}
	if !r.Refused() {
		phase := e.phaseAfterAdmit(call, r, arrival)
		t.Phase, r.Postponed = phase, phase
		e.decide(call, r, arrival.Source, len(r.Operations), func(rule *limiter.Rule) limiter.Treatment {
			return limiter.SpendIf(!phase.postpones(rule) && (arrival.Sequel != NoSequel || !rule.Leased()))
		})
	}
	if r.Refused() {
		r.Use = refusedUse(r.Refusal, len(r.Operations), 0)
		return e.finish(call, r)
	}

	if arrival.Sequel == Settles || arrival.Sequel == PricesLate {
		e.watchRequest(r)
	}
	// The cost of a batch belongs to the request, until PriceLate divides it.
	mayBeRefused := t.Phase.AwaitsPrice() || e.limiter.FetchQuotas() > 0
	t.RequestReceipts = r.Charges.Receipts(func(rule *limiter.Rule) bool {
		return rule.Leased() || t.Size == Batch && e.mayRefund(rule) || mayBeRefused && rule.BillsRequests()
	})
	if t.Phase == Charged && t.Size == Single {
		t.Operation, t.EntryReceipts = r.Operations[0], r.Charges.Receipts(e.mayRefund)
		r.Quote = e.answerQuote(call, r, arrival.Source)
	}
	return e.finish(call, r)
}

// checkCaller objects to a caller who is blocked, who has two identities, or who cannot be named until the
// signing keys have been fetched. A block holds in every mode.
func (e *Engine) checkCaller(call *Call, arrival *Arrival) objection {
	switch {
	case e.limiter.Blocks(&arrival.Caller, call.Now):
		return objection{policy.Enforce, reply.Blocked}
	case arrival.WhyAnonymous == caller.TwoIdentities:
		return objection{e.modeForUnknownCaller(), reply.AmbiguousCaller}
	case arrival.WhyAnonymous == caller.KeyPending:
		return objection{e.modeForUnknownCaller(), reply.Busy}
	default:
		return objection{}
	}
}

// modeForUnknownCaller is the mode in which a request is refused if its caller could not be looked for.
// While anyone is blocked that is Enforce, since the request may be theirs.
func (e *Engine) modeForUnknownCaller() policy.Mode {
	if e.limiter.BlocksAnyone() {
		return policy.Enforce
	}
	return e.modes.request
}

// read fills in the request's size and operations. The cheap checks come first, and may refuse the
// request before the rest is done.
func (e *Engine) read(call *Call, r *Result, source Source) {
	call.precheck = precheck{e, call, r}
	call.Work.SetPrecheck(&call.precheck)
	defer call.Work.SetPrecheck(nil)

	operations, counted := source.Count(call.Work)
	if operations > graphql.MaxBatchSize {
		r.Ticket.Size, r.Operations[0] = Uncounted, operation.Facts{Reading: operation.Oversized, Problem: errLongBatch}
		return
	}
	if !counted {
		r.Ticket.Size = Uncounted
	} else if operations > 1 {
		r.Ticket.Size, r.Operations = Batch, make([]operation.Facts, operations)
	}
	if call.Work.Err() != nil {
		r.raise(busyIf(call, e.modes.request))
	} else if r.raise(e.overBatchCap(r)); !r.Refused() {
		source.Price(call.Work, r.Operations)
		r.raise(busyIf(call, e.modes.document))
	}
}

// busyIf objects if the call has run out of time, room or turns.
func busyIf(call *Call, mode policy.Mode) objection {
	if errors.Is(call.Work.Err(), overload.ErrBusy) {
		return objection{mode, reply.Busy}
	}
	return objection{}
}

// phaseAfterAdmit says what is left to PriceLate. One operation that is not priced postpones a whole batch.
func (e *Engine) phaseAfterAdmit(call *Call, r *Result, arrival *Arrival) Phase {
	if arrival.Sequel != PricesLate && arrival.Sequel != MayEndUnseen {
		return Charged
	}
	t, quotes := &r.Ticket, 0
	if t.Size == Batch {
		quotes = e.countQuotes(call, arrival.Source, len(r.Operations))
	}
	switch t.OneQuote = quotes == 1; {
	case arrival.Sequel == MayEndUnseen && e.needs.Leases:
		return AwaitingLeases
	case t.Size == Uncounted || slices.ContainsFunc(r.Operations, lacksPrice):
		return AwaitingPrice
	case t.Size == Batch && (quotes > 0 || e.followsEntries()):
		return AwaitingEntry
	default:
		return Charged
	}
}

// followsEntries reports whether later steps need to know which operation of a batch they are for.
func (e *Engine) followsEntries() bool {
	return e.needs.FetchDocument || e.refunds() || e.billsByOperation && e.limiter.FetchQuotas() > 0 ||
		e.options.Recording || e.needs.CostExtension || e.needs.History && (e.WatchesFetches() || e.options.MayGoUnsent)
}

func (e *Engine) mayRefund(rule *limiter.Rule) bool { return rule.Refundable() && e.refunds() }

// PriceLate takes one operation of a request for which Admit postponed something. The source has the
// text that will run. The ticket's phase must await this step.
func (e *Engine) PriceLate(call *Call, ticket Ticket, source Source) *Result {
	r := e.begin(call, StepPriceLate, &ticket)
	t := &r.Ticket
	r.Operations, r.Postponed = r.lone[:], ticket.Phase
	source.Count(call.Work)
	source.Price(call.Work, r.Operations)
	if ticket.Phase == AwaitingEntry && call.Work.Err() != nil {
		// The batch has paid, and the entry's part is not known without its price. So it can neither be refused
		// nor go unpriced. Admit has done this same work in its turns, which bounds how much is done without one.
		unhurried := new(overload.Work)
		source.Count(unhurried)
		source.Price(unhurried, r.Operations)
	}
	t.Phase, t.Operation = Charged, r.Operations[0]

	// Admit charged an uncounted request for one operation. Any other has paid nothing yet.
	paid := 1
	if t.Size >= Uncounted && t.EntryID != t.RequestID {
		paid, t.Size = 0, UncountedBatch
		t.RequestReceipts = slices.DeleteFunc(slices.Clone(t.RequestReceipts), isForRequests)
	}
	if ticket.Phase.AwaitsPrice() {
		e.chargeLate(call, r, source, paid)
	} else {
		e.divideReceipts(call, r)
	}
	// A batch has one set of headers, which the cost of a single entry would misstate.
	r.CostInHeader = r.CostInHeader && !t.Size.IsBatch()
	if r.Refused() {
		r.Use = refusedUse(r.Refusal, 1, paid)
		r.Adjustments = e.takeBackRequest(call, r)
		e.adjust(call, r, r.Adjustments)
		return e.finish(call, r)
	}

	if t.Size == Single {
		e.watchRequest(r)
	}
	// A batch has one quote at most: its only one, or else that of its first entry.
	if t.EntryID == t.RequestID || t.OneQuote {
		r.Quote = e.answerQuote(call, r, source)
	}
	return e.finish(call, r)
}

// chargeLate applies to one operation the caps and the rules that Admit left out.
func (e *Engine) chargeLate(call *Call, r *Result, source Source, paid int) {
	r.raise(busyIf(call, e.modes.document))
	if paid == 0 && !r.Refused() && e.policy.BatchCap(&r.Ticket.Caller) != policy.NoCap {
		r.raise(objection{e.policy.Mode, uncountedBatch})
	}
	if r.Refused() {
		e.tellCost(r)
		return
	}
	e.decide(call, r, source, 1-paid, func(rule *limiter.Rule) limiter.Treatment {
		switch {
		case paid == 0 || r.Postponed.postpones(rule):
			return limiter.Spend
		case rule.BillsRequests():
			return limiter.Show // A refusal gives the request back.
		default:
			return limiter.Look // Admit has charged it, and a retry must pass it again.
		}
	})
	if e.limiter.FetchQuotas() > 0 {
		r.Ticket.RequestReceipts = slices.Concat(r.Ticket.RequestReceipts, r.Charges.Receipts((*limiter.Rule).BillsRequests))
	}
	r.Ticket.EntryReceipts = r.Charges.Receipts(func(rule *limiter.Rule) bool { return rule.Leased() || e.mayRefund(rule) })
}

// divideReceipts gives one operation of a batch that has paid its part of the batch's cost and fields.
func (e *Engine) divideReceipts(call *Call, r *Result) {
	t := &r.Ticket
	if t.Operation.Reading == operation.Priced {
		bill := e.limiter.NewBill(&call.Call, &t.Caller)
		bill.AddOperation(&t.Operation, func(rule *limiter.Rule) limiter.Treatment { return limiter.SpendIf(rule.Refundable()) })
		t.EntryReceipts = bill.PartOf(t.RequestReceipts)
		e.tellCost(r)
	}
}
