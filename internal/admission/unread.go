package admission

import (
	"errors"

	"graphquota/internal/graphql/operation"
	"graphquota/internal/overload"
	"graphquota/internal/policy"
	"graphquota/internal/reply"
)

// This file has the verdicts for calls that did not reach a step, or did not get through one. The problem
// is overload.ErrBusy for a call that got no room or no turn, and otherwise says that it is too large.

// UnreadRequest stands in for Admit.
func (e *Engine) UnreadRequest(call *Call, problem error) *Result {
	return e.unread(call, StepAdmit, e.modeForUnknownCaller(), problem, Use{Unpriced: 1})
}

// UnreadEntry stands in for PriceLate.
func (e *Engine) UnreadEntry(call *Call, problem error) *Result {
	return e.unread(call, StepPriceLate, e.modes.request, problem, Use{Unpriced: 1})
}

// UnreadFetch stands in for Reserve and AdmitFetch.
func (e *Engine) UnreadFetch(call *Call, problem error) *Result {
	return e.unread(call, StepAdmitFetch, e.modes.fetch, problem, Use{})
}

// TurnAway is for a transport that cannot pass on what it has not read. It refuses in every mode.
func (e *Engine) TurnAway(call *Call, problem error) *Result {
	return e.unread(call, StepAdmit, policy.Enforce, problem, Use{})
}

// BillsByResponse reports whether an enforced quota may charge more for a response than was taken beforehand.
// A client must then not get a response that has not been read, since it can make the sidecar busy itself.
func (e *Engine) BillsByResponse() bool {
	return (e.needs.Surcharge || e.needs.Reports()) && min(e.modes.document, e.policy.Mode) == policy.Enforce
}

// unread refuses a busy call only if something enforced would have been decided at its step.
func (e *Engine) unread(call *Call, step Step, mode policy.Mode, problem error, ifAdmitted Use) *Result {
	r := e.begin(call, step, &Ticket{})
	if r.Unread = true; errors.Is(problem, overload.ErrBusy) {
		r.raise(objection{mode, reply.Busy})
	} else {
		r.raise(objection{min(mode, e.policy.Mode), unpriceable(&operation.Facts{Reading: operation.Oversized, Problem: problem})})
	}
	if !r.Refused() {
		r.Use = ifAdmitted
	}
	return e.finish(call, r)
}

// AfterPanic gives a verdict to a call that a panic cut short. A refusal that had been reached stands, and so
// do blocks. Otherwise the on_failure of the quotas that the call had been found to meet decides, or if it
// had not got that far, the store's.
func (e *Engine) AfterPanic(call *Call) *Result {
	r, store := new(Result), e.policy.Store
	if call.latest != nil && call.latest.Refused() {
		r.Refusal = call.latest.Refusal
	} else if call.mayBeBlocked && e.limiter.BlocksAnyone() {
		r.Refusal = reply.Busy
	} else if verdict, hadBill := call.Abandon(); hadBill {
		r.adopt(&verdict)
	} else if store != nil && store.OnFailure == policy.FailClosed {
		r.raise(objection{e.policy.Mode, reply.Unavailable})
	}
	return r
}
