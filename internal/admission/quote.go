package admission

import (
	"graphquota/internal/graphql/operation"
	"graphquota/internal/limiter"
	"graphquota/internal/policy"
	"graphquota/internal/reply"
)

// isBare reports whether an operation is `{ __typename }`.
func isBare(facts *operation.Facts) bool {
	return facts.Kind == operation.Query && facts.Introspection && facts.Shape == operation.Shape{Depth: 1, Height: 1, RootFields: 1}
}

// countQuotes says how many of a request's operations ask for a quote.
func (e *Engine) countQuotes(call *Call, source Source, operations int) (quotes int) {
	for i := range operations {
		if e.needs.Quotes && source.HasQuote(call.Work, i) {
			quotes++
		}
	}
	return quotes
}

// answerQuote prices what an admitted operation asks about, if anything. It spends nothing.
func (e *Engine) answerQuote(call *Call, r *Result, source Source) *reply.Quote {
	if e.countQuotes(call, source, 1) == 0 {
		return nil
	}
	facts := source.PriceQuote(call.Work)
	subject, enforced := policy.Subject{Caller: &r.Ticket.Caller, Operation: &facts}, e.policy.Mode == policy.Enforce
	switch {
	case call.Work.Err() != nil:
		return &reply.Quote{Code: reply.LimiterBusy}
	case facts.Reading != operation.Priced:
		return &reply.Quote{Code: unpriceable(&facts).Code}
	case enforced && !e.policy.Safelisted(subject):
		// A price would tell a client about a schema that the safelist keeps it from exploring.
		return &reply.Quote{Code: reply.OperationNotSafelisted}
	}
	if refusal := overCap(&facts, e.policy.CapsFor(subject)); refusal.Refused() && enforced {
		return &reply.Quote{Estimated: facts.Cost, Code: refusal.Code}
	}

	// Counts by argument are about other people, and concurrency counts the request that asks.
	bill := e.newBill(call, r)
	bill.SkipShadow = true
	bill.AddOperation(&facts, func(rule *limiter.Rule) limiter.Treatment {
		return limiter.SpendIf(!rule.ByArgument() && !rule.Leased())
	})
	verdict := bill.Check()
	return &reply.Quote{Estimated: facts.Cost, Code: reply.RefusalFor(&verdict.Obstacle).Code}
}
