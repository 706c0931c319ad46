package admission

import (
	"errors"
	"fmt"

	"graphquota/internal/graphql"
	"graphquota/internal/graphql/jsonscan"
	"graphquota/internal/graphql/operation"
	"graphquota/internal/overload"
)

// Once a batch's documents have taken either of these, its operations are left to PriceLate, so that
// no one call takes long. A known document counts as if it were new, so the cache changes no reply.
const (
	batchBytes = 256 << 10
	batchSteps = 2_000_000
)

// stepsForEachQuota is the work of matching one quota against one operation of a batch.
const stepsForEachQuota = 5

// undecodedText is Text, except that a JSON string stays one.
func (e *Engine) undecodedText(request graphql.Request) []byte {
	if request.Quoted != nil {
		return request.Quoted
	}
	return e.Text(request)
}

func (e *Engine) mayDefer(request graphql.Request) bool {
	return graphql.MayDefer(e.undecodedText(request))
}

// priceAll fills in s.Operations, one for each of s.requests. It stops at the first that it cannot price,
// since the whole request then waits for PriceLate, or is refused.
func (s *step) priceAll() {
	e, work, requests := s.engine, s.call.Work, s.requests
	if !e.prices() {
		for i := range s.Operations {
			s.Operations[i].Reading = operation.Unread
		}
		return
	}
	bytesLeft, stepsLeft := batchBytes, batchSteps
	for i, request := range requests {
		if bytesLeft -= len(e.undecodedText(request)); i > 0 && (bytesLeft < 0 || stepsLeft < 0) {
			break
		}
		facts, analyzed := s.pricer.price(work, s.call.Router, request)
		if s.Operations[i] = facts; analyzed == nil {
			break
		}
		if len(requests) == 1 {
			s.keepDocument(request, analyzed)
			break
		}
		stepsLeft -= analyzed.Steps
		_ = work.Spend(stepsForEachQuota * len(e.requestQuotas)) // The next Price, or the check below, sees an error.
		work.EndLongTurn()
	}
	// Being busy refuses the request, unless it has paid already and no quota of fetches asks about its document.
	if errors.Is(work.Err(), overload.ErrBusy) && (s.Ticket.Phase != AwaitingEntry || e.needs.FetchDocument) {
		s.refuse(e.modes.document, busy)
	}
}

// keepDocument writes down an operation whose response will be measured, with only the variables that
// its price depends on. A response that may come in parts is not measured.
func (s *step) keepDocument(request graphql.Request, analyzed *operation.Operation) {
	e := s.engine
	if !e.needs.Refund || analyzed.Defers || analyzed.Kind == operation.Subscription {
		return
	}
	// The text is unescaped once and escaped twice.
	if s.call.Work.Spend(3*jsonscan.CopySteps(e.undecodedText(request))+jsonscan.ScanSteps(request.Variables)) != nil {
		return
	}
	wanted := map[string]bool{}
	for _, name := range analyzed.Variables() {
		wanted[name] = true
	}
	w := s.document.Literal("{").Key("query").QuotedBytes(e.Text(request))
	if request.Name != nil {
		w.Key("operationName").QuotedBytes(request.Name)
	}
	w.Key("variables").Literal("{")
	for name, value := range request.Variables.Members() {
		if wanted[string(name)] {
			w.Key(string(name)).Raw(value)
		}
	}
	w.Literal("}}")
}

// measure prices a response's data by the document that keepDocument left in the context.
func (s *step) measure(response *graphql.Response) (cost int64, measured bool) {
	work, document := s.call.Work, s.Ticket.context.Get(keyDocument)
	if document == nil || work.Spend(jsonscan.CopySteps(document)) != nil {
		return 0, false
	}
	request, _ := graphql.ReadRequest(work, document.Bytes()) // A request that was not read has no text.
	analyzed, err := s.pricer.analyze(work, s.call.Router, request)
	if err == nil {
		cost, err = s.pricer.analyzer.Metered(work).Measure(analyzed, request.Variables, response.Data, response.HasErrors)
	}
	return cost, err == nil
}

// recoverFrom is deferred by work that must not take a call, or the process, down with it.
func (e *Engine) recoverFrom(work string) {
	if cause := recover(); cause != nil && e.options.OnPanic != nil {
		e.options.OnPanic(fmt.Errorf("%s: %v", work, cause))
	}
}
