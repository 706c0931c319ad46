package admission

import (
	"context"
	"time"

	"graphquota/internal/caller"
	"graphquota/internal/graphql/operation"
	"graphquota/internal/limiter"
	"graphquota/internal/overload"
	"graphquota/internal/policy"
	"graphquota/internal/reply"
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
	StepDeliver
	StepKeepSubscription
	StepEndSubscription
)

// Verdict is whether a request or a fetch may go ahead, and what its client is told.
type Verdict struct {
	reply.Refusal
	reply.Report
	// Shadow is the refusal that shadow mode held back, if there is no other.
	Shadow reply.Refusal
	// Quotas holds what each quota decided. After a refusal, it has only the quotas that refused.
	Quotas []limiter.Decision
}

// Result is all that a step did. The transport answers from it, and observers are told of it.
type Result struct {
	Step Step
	Time time.Time
	Verdict
	// Ticket is for the request's next step.
	Ticket Ticket

	// Charges is what was asked of the counts, and Adjustments what was corrected of earlier charges.
	Charges     limiter.Charges
	Adjustments []limiter.Adjustment
	// Corrections is what those have changed of the use of each quota.
	Corrections []limiter.Correction
	// Use is what the step changes in the caller's usage.
	Use Use

	// Operations is set by Admit and PriceLate. Judged holds those whose caps and cost were decided. Over
	// the steps of a request, each operation is judged once.
	Operations, Judged []operation.Facts
	// Postponed is set by the same two steps. It is the phase in which Admit left the request.
	Postponed Phase
	// Fetches is set by Reserve, AdmitFetch and EndFetch, and by Settle after errors.
	Fetches []Fetch
	// Ending and Answer are set by the steps that end something.
	Ending Ending
	Answer Answer
	// FetchRefusal is set by Settle if a fetch was refused. Its wait is that of the whole operation.
	FetchRefusal reply.Refusal

	// WhyAnonymous is set by Admit for a request that brought a token, and has no caller id.
	WhyAnonymous caller.Reason
	// UnusableLimit names a claim or context key whose value could not serve as a limit or a day.
	UnusableLimit caller.Source
	// Unread is true for a call that was answered without being read. Nothing is known of its request.
	Unread bool

	// lone is the memory of Operations, unless there are several.
	lone [1]operation.Facts
}

// Observer is told of every step. It must be quick and safe for concurrent use, and must copy the
// slices that it keeps.
type Observer interface {
	Observe(result *Result)
}

// Call is the time and the deadline under which steps are taken. One goroutine uses it.
type Call struct {
	limiter.Call

	// first and precheck are the memory of the call's first step, so that a call that is reused allocates none.
	first    Result
	precheck precheck
	latest   *Result
	// mayBeBlocked is true from when a caller is looked for until it has been found not to be blocked.
	mayBeBlocked bool
}

// NewCall returns a call without a deadline, for offline tools.
func NewCall(ctx context.Context, now time.Time) *Call {
	call := new(Call)
	call.Reuse(ctx, now, &overload.Work{})
	return call
}

// Reuse makes this another call. The results of the earlier one are no longer valid.
func (c *Call) Reuse(ctx context.Context, now time.Time, work *overload.Work) {
	c.Call.Reuse(ctx, now, work)
	c.latest, c.mayBeBlocked = nil, false
}

// begin returns the empty result of a step.
func (e *Engine) begin(call *Call, step Step, ticket *Ticket) *Result {
	r := &call.first
	if call.latest != nil {
		r = new(Result)
	}
	*r, call.latest = Result{}, r
	r.Step, r.Ticket, r.Style = step, *ticket, e.policy.Headers
	return r
}

// finish tells the observers of a result, and returns it.
func (e *Engine) finish(call *Call, r *Result) *Result {
	call.Work.EndTurn()
	r.Time = call.Now
	if r.Use.Refused > 0 {
		e.limiter.RecordRefusals(r.Time, &r.Ticket.Caller, r.Use.Refused)
	}
	for _, observer := range e.options.Observers {
		observer.Observe(r)
	}
	return r
}

// newBill starts a bill for the caller of a result.
func (e *Engine) newBill(call *Call, r *Result) *limiter.Bill {
	bill := e.limiter.NewBill(&call.Call, &r.Ticket.Caller)
	if bill.SkipShadow = r.Ticket.ShadowRefused; r.Ticket.Unattributed {
		bill.TakeLowestPriority()
	}
	return bill
}

// objection is a reason to refuse, and the mode of the part of the policy that has it. The zero
// objection has no reason.
type objection struct {
	mode policy.Mode
	reply.Refusal
}

// raise gives an objection the effect that its mode has: a refusal, a note of one, or none.
func (r *Result) raise(o objection) {
	switch {
	case !o.Refused():
	case o.mode == policy.Enforce:
		r.Refusal, r.Shadow = o.Refusal, reply.Refusal{}
	case o.mode == policy.Shadow:
		r.Shadow, r.Ticket.ShadowRefused = o.Refusal, true
	}
}

// adopt makes the limiter's verdict that of the step.
func (r *Result) adopt(v *limiter.Verdict) {
	r.Quotas, r.Balances, r.Charges, r.UnusableLimit = v.Decisions, v.Balances, v.Charges, v.UnusableLimit
	if v.Obstacle.Cause != limiter.NoCause {
		r.raise(objection{policy.Enforce, reply.RefusalFor(&v.Obstacle)})
	} else if v.Shadow.Cause != limiter.NoCause {
		r.raise(objection{policy.Shadow, reply.RefusalFor(&v.Shadow)})
	}
}
