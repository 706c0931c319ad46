package admission

import (
	"context"
	"time"

	"graphquota/internal/caller"
	"graphquota/internal/graphql"
	"graphquota/internal/graphql/jsonscan"
	"graphquota/internal/graphql/operation"
	"graphquota/internal/overload"
	"graphquota/internal/policy"
)

// Step names one of the engine's steps, for observers and recordings.
type Step uint8

// The steps, in the order in which a request passes them.
const (
	StepAdmit Step = iota
	StepPriceLate
	StepReserve
	StepAdmitFetch
	StepEndFetch
	StepSettle
	StepEndRequest
)

// Call is the stage call that a step serves. It may be used for one step after another, and then
// lends them its memory: a step's result is valid until the next step.
type Call struct {
	Context context.Context
	Now     time.Time
	Work    *overload.Work
	// Router is the router that made the call.
	Router operation.Router

	step step
}

// NewCall returns a call without a deadline, for offline tools.
func NewCall(ctx context.Context, now time.Time) *Call {
	return &Call{Context: ctx, Now: now, Work: &overload.Work{}}
}

// Result is what a step decided.
type Result struct {
	Verdict
	// Ticket is for the request's next step.
	Ticket Ticket
	// Context is a JSON object of entries to add to the router's context, or nil. It holds the ticket.
	Context jsonscan.Value
	// Judged holds the operations whose caps and cost this step decided. Over the steps of a request,
	// each is listed once.
	Judged []operation.Facts
	// Fault is what the router's wiring failed to bring to this step.
	Fault Fault
}

// Fault is a set of things that a step needed and did not get, because of the way that the router is wired.
type Fault uint8

const (
	// NoContext means that the router's context did not come, or came without the ticket.
	NoContext Fault = 1 << iota
	// NoHeaders means that the headers did not come.
	NoHeaders
	// NoBody means that the body did not come.
	NoBody
	// NotPricedLate means that the request should have passed PriceLate, and did not.
	NotPricedLate

	// NoFault is for a step that had what it needed.
	NoFault Fault = 0
)

// when returns the fault if the condition holds.
func (f Fault) when(condition bool) Fault {
	if condition {
		return f
	}
	return NoFault
}

// Event tells observers of a step that has been taken.
type Event struct {
	Step Step
	Time time.Time
	Result
	// Operations is set at Admit and PriceLate.
	Operations []operation.Facts
	// Fetches is set at Reserve, AdmitFetch and EndFetch, and at Settle after errors.
	Fetches []Fetch
	// Ending is set at Settle.
	Ending Ending
	// WhyAnonymous is set at Admit for a request that brought a token, and has no caller id.
	WhyAnonymous caller.Reason
	// UnusableLimit names a claim or context key whose value could not serve as a limit or a day.
	UnusableLimit caller.Source
	// Unread is true for a call that was answered without being read. Nothing is known of its request.
	Unread bool
}

// Observer is told of every step. It must be quick and safe for concurrent use, and must copy the
// slices that it keeps.
type Observer interface {
	Observe(event *Event)
}

// step is a step in progress. It fills in the Event that describes it.
type step struct {
	Event
	engine *Engine
	call   *Call
	bill   bill
	pricer *pricer
	// requests are the step's operations as the client sent them. They are nil for a tool that has only facts.
	requests []graphql.Request
	// costReturned is how much of the operation's cost came back, and fetchRefusal the first-ranking
	// refusal of its fetches.
	costReturned int64
	fetchRefusal Refusal
	// unpriced stands for an operation of which nothing is known.
	unpriced operation.Facts

	reader graphql.Reader
	// context and document hold JSON that is being written.
	context, document jsonscan.Writer
}

// begin starts a step in the call's memory, with an empty ticket.
func (e *Engine) begin(call *Call, name Step) *step {
	s := &call.step
	operations, fetches, quotas, balances := s.Operations[:0], s.Fetches[:0], s.Quotas[:0], s.Balances[:0]
	s.Event = Event{}
	s.Step, s.Time, s.Operations, s.Fetches = name, call.Now, operations, fetches
	s.Quotas, s.Balances, s.headerStyle = quotas, balances, e.policy.Headers
	s.engine, s.call, s.requests, s.pricer, s.costReturned, s.fetchRefusal = e, call, nil, nil, 0, Refusal{}
	// The terms keep the pointer, so they see the caller once the ticket has been filled in.
	s.bill.terms = e.termsFor(&s.Ticket.Caller, call.Now)
	if name == StepAdmit && e.needs.History {
		s.Ticket.Day = call.Now.Unix() / secondsInDay
	}
	s.context.Text, s.document.Text = s.context.Text[:0], s.document.Text[:0]
	s.bill.clear()
	return s
}

// resume starts a step that follows another.
func (e *Engine) resume(call *Call, name Step, ticket *Ticket) *step {
	s := e.begin(call, name)
	s.Ticket = *ticket
	s.pricer, _ = e.schemas.pricerFor(ticket.context)
	return s
}

// finish tells the observers, and returns the step's result.
func (s *step) finish(fault Fault) *Result {
	s.call.Work.EndTurn()
	if late := s.Ticket.Postponed >= PostponedPrice; s.Step == StepAdmit && !late || s.Step == StepPriceLate && late {
		s.Judged = s.Operations
	}
	if s.Fault = fault; len(s.context.Text) > 0 {
		s.Context = s.context.Literal("}").Text
	}
	s.recordHistory()
	for _, observer := range s.engine.options.Observers {
		observer.Observe(&s.Event)
	}
	s.bill.clear()
	return &s.Result
}

// subject is what quotas are matched against, for one of the request's operations and perhaps a fetch.
func (s *step) subject(facts *operation.Facts, fetch Fetch) subject {
	return subject{policy.Subject{Caller: &s.Ticket.Caller, Operation: facts, Subgraph: fetch.Subgraph}, fetch.Entities}
}

// FirstOfBatch reports whether the step was for the first of several operations of a request.
func (r *Result) FirstOfBatch() bool {
	return r.Ticket.Size.IsBatch() && r.Ticket.EntryID == r.Ticket.RequestID
}
