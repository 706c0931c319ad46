package admission

import (
	"errors"

	"graphquota/internal/graphql/operation"
	"graphquota/internal/limiter"
	"graphquota/internal/policy"
)

// errRefused stops the work on a request that already has its refusal.
var errRefused = errors.New("the request has been refused")

// precheck refuses a caller who has no requests left, so that nothing heavy is done for it.
type precheck struct {
	engine *Engine
	call   *Call
	result *Result
}

// BeforeHeavyWork implements [overload.Precheck].
func (p *precheck) BeforeHeavyWork() error {
	// The check has a call and a caller of its own, since it may go on after this call has ended.
	e, who := p.engine, p.result.Ticket.Caller
	p.call.CatchUp()
	bill := e.limiter.NewBill(limiter.NewCall(p.call.Context, p.call.Now), &who)
	bill.SkipShadow = true
	bill.AddOperation(&operation.Facts{}, func(rule *limiter.Rule) limiter.Treatment {
		return limiter.SpendIf(rule.Spec.Unit == policy.Requests && !rule.NeedsDocument())
	})
	if bill.Len() == 0 {
		return nil
	}
	bill.Multiply(int64(len(p.result.Operations)))

	// A store that hangs must not use up the call's time: on_failure is to decide, when the request is charged.
	var verdict limiter.Verdict
	answered := make(chan struct{})
	go func() {
		defer close(answered)
		defer e.recoverFrom("looking at a caller's requests")
		verdict = bill.Check()
	}()
	if !p.call.Work.WaitBriefly(answered) || verdict.Obstacle.Rule == nil {
		return nil
	}
	p.result.adopt(&verdict)
	return errRefused
}
