package admission

import (
	"errors"

	"graphquota/internal/graphql"
	"graphquota/internal/graphql/jsonscan"
	"graphquota/internal/graphql/operation"
	"graphquota/internal/overload"
	"graphquota/internal/store/counter"
)

// OperationArrival is a request of one operation, with the text that the router will run.
type OperationArrival struct {
	Origin Origin
	// Body is the request object.
	Body jsonscan.Value
	// VariablesHidden is true if the router does not send the values of the variables, and the policy
	// reads the price (see [policy.Policy.ReadsPrice]).
	VariablesHidden bool
	// NoLaterStep is true if the router calls no later stage, so that the result needs no context.
	// The operation then takes no lease, since nothing would free it.
	NoLaterStep bool
}

var (
	errVariablesHidden = errors.New("its price depends on a variable, and the router does not pass variables on from this connection")

	needsVariables = Refusal{
		Code:    OperationUnreadable,
		Message: "The operation's price depends on a variable, which cannot be read on this connection. Write the value in the operation, or send it over HTTP.",
	}
)

// AdmitOperation is Admit for a router that has no batches, and has found the operation's text before
// its first call. It postpones nothing, so the request does not pass PriceLate.
func (e *Engine) AdmitOperation(call *Call, arrival *OperationArrival) *Result {
	origin := &arrival.Origin
	s := e.beginRequest(call, origin)

	if s.screenCaller(); !s.Refused() {
		call.Work.SetPrecheck(s)
		s.priceOperation(arrival)
		call.Work.SetPrecheck(nil)
	}
	if !s.Refused() {
		s.chargeOperation(arrival.NoLaterStep)
		s.noteCost()
	}
	if !s.Refused() && !arrival.NoLaterStep {
		s.writeAdmitted()
	}
	return s.finish(NoHeaders.when(!origin.Headers.Present() && e.needs.Headers) | NoBody.when(!arrival.Body.Present() && e.prices()))
}

// priceOperation fills in the step's one request and its operation.
func (s *step) priceOperation(arrival *OperationArrival) {
	e, work, facts := s.engine, s.call.Work, &s.Operations[0]
	s.requests = []graphql.Request{{Text: []byte{}}}
	if !e.prices() {
		facts.Reading = operation.Unread
		return
	}
	// If this fails, so does the pricing, for the same reason.
	s.requests[0], _ = graphql.ReadRequest(work, arrival.Body)
	var analyzed *operation.Operation
	switch *facts, analyzed = s.pricer.price(work, s.call.Router, s.requests[0]); {
	case analyzed == nil:
	case arrival.VariablesHidden && analyzed.ReadsVariables():
		*facts = operation.Facts{Reading: operation.Unpriced, Problem: errVariablesHidden}
	case !arrival.NoLaterStep:
		s.keepDocument(s.requests[0], analyzed)
	}
	if errors.Is(work.Err(), overload.ErrBusy) {
		s.refuse(e.modes.document, busy)
	}
}

// chargeOperation applies the caps and all the quotas of a request to the step's one operation.
func (s *step) chargeOperation(noLeases bool) {
	e, t, facts := s.engine, &s.Ticket, &s.Operations[0]
	t.Operation = *facts
	switch {
	case facts.Reading == operation.Priced:
		if s.refuse(e.policy.Mode, s.overCaps()) {
			return
		}
	case facts.Reading == operation.Unread || t.ShadowRefused:
	case errors.Is(facts.Problem, errVariablesHidden):
		s.refuse(e.modes.document, needsVariables)
	default:
		s.refuse(e.modes.document, unpriceable(facts))
	}
	if s.Refused() {
		return
	}
	s.bill.addQuotas(e.requestQuotas, s.subject(facts, Fetch{}), t.ShadowRefused, func(r *rule) (counter.Role, bool) {
		return counter.Binding, !noLeases || !r.leased()
	})
	s.charge(t.RequestID)
	s.keepReceipts()
}
