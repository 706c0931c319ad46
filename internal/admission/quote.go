package admission

import (
	"bytes"

	"graphquota/internal/graphql"
	"graphquota/internal/graphql/jsonscan"
	"graphquota/internal/graphql/operation"
	"graphquota/internal/policy"
	"graphquota/internal/store/counter"
)

// quote is the price of an operation that a client asked about, and did not run.
type quote struct {
	asked bool
	// estimated is zero if it is not known, or not told.
	estimated int64
	// code is what the operation would now be refused with, if anything.
	code Code
}

func (q *quote) write(w *jsonscan.Writer) {
	w.Key("quote").Literal("{")
	if q.estimated > 0 {
		w.Key("estimated").Number(q.estimated)
	}
	if q.code != "" {
		w.Key("code").Quoted(string(q.code))
	}
	w.Literal("}")
}

// quoteIn returns the request object that an operation carries in extensions.quote, or nil. If the call's
// work has stopped, it returns an empty object for whatever may be a quote.
func (s *step) quoteIn(request *graphql.Request) jsonscan.Value {
	if !s.engine.needs.Quotes || !bytes.Contains(request.Extensions, []byte(`"quote"`)) {
		return nil
	}
	if s.call.Work.Spend(jsonscan.ScanSteps(request.Extensions)) != nil {
		return jsonscan.Value("{}")
	}
	if asked := request.Extensions.Get("quote"); asked.Present() {
		return asked
	}
	return nil
}

// countQuotes says how many of the step's operations carry a quote.
func (s *step) countQuotes() (quotes int) {
	for i := range s.requests {
		if s.quoteIn(&s.requests[i]) != nil {
			quotes++
		}
	}
	return quotes
}

// onlyCarriesQuote reports whether the step's ith operation is a bare `{ __typename }` with a quote,
// which the safelist lets through. A tool that has only the facts takes every such operation for one.
func (s *step) onlyCarriesQuote(i int) bool {
	facts := &s.Operations[i]
	bare := facts.Kind == operation.Query && facts.Introspection && facts.Shape == operation.Shape{Depth: 1, Height: 1, RootFields: 1}
	return bare && s.engine.needs.Quotes && (s.requests == nil || s.quoteIn(&s.requests[i]) != nil)
}

// answerQuote prices the quote of an admitted operation. It spends nothing, and changes no verdict.
func (s *step) answerQuote() quote {
	e, t := s.engine, &s.Ticket
	// A batch has one quote at most: its only one, or else that of its first entry.
	if len(s.requests) != 1 || t.Phase != Charged || t.EntryID != t.RequestID && !t.oneQuote {
		return quote{}
	}
	asked := s.quoteIn(&s.requests[0])
	if asked == nil {
		return quote{}
	}
	request, _ := graphql.ReadRequest(s.call.Work, asked) // A request that was not read has no text.
	facts, _ := s.pricer.price(s.call.Work, s.call.Router, request)
	switch {
	case s.call.Work.Err() != nil:
		return quote{asked: true, code: LimiterBusy}
	case facts.Reading != operation.Priced:
		return quote{asked: true, code: unpriceable(&facts).Code}
	}

	subject, enforced := s.subject(&facts, Fetch{}), e.policy.Mode == policy.Enforce
	if enforced && !e.policy.Safelisted(subject.Subject) {
		// A price would tell a client about a schema that the safelist keeps it from exploring.
		return quote{asked: true, code: OperationNotSafelisted}
	}
	answer := quote{asked: true, estimated: facts.Cost}
	if answer.code = overCap(&facts, e.policy.CapsFor(subject.Subject)).Code; answer.code == "" || !enforced {
		answer.code = s.wouldRefuse(subject)
	}
	return answer
}

// wouldRefuse returns the code with which the quotas would now refuse an operation. It leaves out
// those kept by argument, whose counts are about other people. It leaves out concurrency, in which
// the request that asks is itself counted.
func (s *step) wouldRefuse(subject subject) Code {
	b := &bill{terms: s.bill.terms}
	b.addQuotas(s.engine.requestQuotas, subject, true, func(r *rule) (counter.Role, bool) {
		return counter.Binding, !r.quota.byArgument && !r.leased()
	})
	b.spendNothing()
	if b.size() > 0 && s.engine.ledger.charge(s.call, "", b) != nil {
		return LimiterBusy
	}
	binding, _ := b.obstacles()
	return binding.code
}
