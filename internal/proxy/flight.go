package proxy

import (
	"bytes"
	"context"
	"net/http"
	"strconv"
	"sync"
	"time"

	"graphquota/internal/admission"
	"graphquota/internal/graphql"
	"graphquota/internal/graphql/jsonscan"
	"graphquota/internal/graphql/operation"
	"graphquota/internal/proxy/intake"
	"graphquota/internal/reply"
	"graphquota/internal/router/inflight"
)

// flight is a request, over HTTP or on a WebSocket, from its admission until it has been settled.
type flight struct {
	client
	ticket admission.Ticket
	// entries has one for each operation. A batch whose operations need not be told apart has none.
	entries []entry
	lone    [1]entry
	// requests has the operations as they were priced.
	requests []graphql.Request
	// headers is what the client is told of its quotas.
	headers []headerLine
	// running is nil unless the request's fetches may come through us. value is its name in their header.
	running *inflight.Request
	value   string
	// subscription is nil unless the request is one, or its response may never end.
	subscription *subscription
	// admitted is true from the admission until the flight has been settled.
	admitted bool
	// answered, unless nil, tells the quotas that adapt how the request ended. Only its first call counts.
	answered func(admission.Answer)
}

type headerLine struct{ name, value string }

// entry is one operation of a flight.
type entry struct {
	ticket admission.Ticket
	// answer is set if we answer the operation ourselves, so that it is not passed on.
	answer jsonscan.Value
	// mayBeUnknown is true if it was charged by a text that the upstream is not sent, and may lack.
	mayBeUnknown bool
	// document is set if the response is to be measured.
	document []byte
	parts    partsRead
	// quotas and quote are set if the response's extensions are to have the cost, or a quote.
	quotas jsonscan.Value
	quote  *reply.Quote
}

// refusal is what a client gets in place of the upstream's response.
type refusal struct {
	status  int
	headers []headerLine
	body    []byte
}

func refusalOf(r *admission.Result) *refusal {
	var body jsonscan.Writer
	reply.WriteResponse(&body, &r.Refusal, &r.Report)
	return &refusal{r.Code.Status(), headersOf(&r.Report, r.RetryAfter), body.Text}
}

func headersOf(report *reply.Report, retryAfter int64) (lines []headerLine) {
	report.EachHeader(retryAfter, make([]byte, 0, 256), func(name string, value []byte) {
		if lines == nil {
			lines = make([]headerLine, 0, 4)
		}
		lines = append(lines, headerLine{name, string(value)})
	})
	return lines
}

// noOperation is the source of a request that has none.
var noOperation = admission.Priced{Operations: []operation.Facts{{Reading: operation.None}}}

// admit takes the request's first steps, and returns its refusal if it has one.
func (f *flight) admit(call *call, operations []intake.Operation) *refusal {
	pricer := pricerOf(f.engine)
	requests, lacksText, err := f.front.texts.resolve(call.Work, &pricer, operations)
	if err != nil {
		return f.front.refusalFor(f.engine, call, err)
	}
	// An entry whose text we lack is answered as a server would: the client then sends the text.
	lacksText = lacksText && f.engine.RequiresPrice()
	arrival := admission.Arrival{ID: f.front.newID(), Caller: f.who, WhyAnonymous: f.why, Source: &call.source, FollowsStreams: true}
	if call.source.OpenOperations(&pricer, requests); len(requests) == 0 {
		arrival.Source = noOperation
	} else if len(requests) > 1 || lacksText {
		arrival.Sequel = admission.PricesLate
	}
	result := f.front.step(f.engine, call, RequestStage, func() *admission.Result { return f.engine.Admit(&call.Call, &arrival) })
	if result.Refused() {
		return refusalOf(result)
	}
	f.admitted, f.requests, f.ticket, f.headers = true, requests, result.Ticket, headersOf(&result.Report, 0)
	f.front.texts.remember(operations)

	switch {
	case f.ticket.Phase.AwaitsPriceLate():
		f.entries = make([]entry, len(requests))
		for i, request := range requests {
			if lacksText && request.ID != nil && pricer.Text(request) == nil {
				f.entries[i].answer = persistedQueryNotFound
			} else {
				call.source.OpenOperations(&pricer, requests[i:i+1])
				f.admitEntry(call, i, result)
			}
		}
	case len(requests) <= 1:
		f.entries = f.lone[:]
		f.lone[0].keep(f.engine, call, result, result)
	case f.front.Running != nil:
		// A refused fetch is put into the responses of those that it has failed.
		f.entries = make([]entry, len(requests))
		for i := range f.entries {
			f.entries[i].ticket = f.ticketOf(i)
		}
	}
	for i := range operations[:min(len(operations), len(f.entries))] {
		f.entries[i].mayBeUnknown = !operations[i].HasText() && f.entries[i].ticket.Operation.Reading == operation.Priced
	}
	if f.watch(); f.isSubscription() {
		f.openSubscription()
	}
	if f.front.Running != nil {
		f.learnKind(call)
		f.openToFetches()
	}
	return nil
}

// watch sets answered, if a quota adapts to this request.
func (f *flight) watch() {
	watched := f.ticket.Watched
	if len(f.entries) == 1 && f.entries[0].answer == nil {
		watched = f.entries[0].ticket.Watched // PriceLate may have added to them.
	}
	if len(watched) == 0 {
		return
	}
	engine, ticket, once := f.engine, f.ticket, new(sync.Once)
	ticket.Watched = watched
	f.answered = func(answer admission.Answer) {
		answer.Took = time.Since(time.UnixMicro(ticket.Arrived))
		once.Do(func() { engine.Answered(&ticket, answer) })
	}
}

// learnKind reads a lone operation for its kind, if the policy has not had it priced.
func (f *flight) learnKind(call *call) {
	if len(f.requests) == 1 && f.entries[0].ticket.Operation.Kind == "" {
		pricer := pricerOf(f.engine)
		call.source.OpenOperations(&pricer, f.requests)
		// A subscription keeps all its facts, since a later policy may ask about them.
		if facts, known := call.source.Facts(call.Work), &f.entries[0].ticket.Operation; facts.Kind == operation.Subscription {
			*known = facts
		} else {
			known.Kind = facts.Kind
		}
	}
}

// ticketOf returns the request's ticket, for one of its operations.
func (f *flight) ticketOf(i int) admission.Ticket {
	ticket := f.ticket
	if i > 0 {
		ticket.EntryID += "/" + strconv.Itoa(i)
	}
	return ticket
}

// admitEntry takes the operation at which the call's source is open through PriceLate.
func (f *flight) admitEntry(call *call, i int, batch *admission.Result) {
	result := f.engine.PriceLate(&call.Call, f.ticketOf(i), &call.source)
	switch {
	case result.Refused():
		f.entries[i].answer = refusalOf(result).body
	case len(result.Judged) == 0:
		f.entries[i].keep(f.engine, call, result, batch) // The batch was charged whole, and what is left was listed then.
	default:
		f.entries[i].keep(f.engine, call, result, result)
		f.headers = headersOf(&result.Report, 0)
	}
}

// keep notes what the response to an admitted operation will need. Its balances are those of charged.
func (e *entry) keep(engine *admission.Engine, call *call, result, charged *admission.Result) {
	e.ticket, e.quote = result.Ticket, result.Quote
	if result.CostInExtensions {
		e.quotas = charged.QuotaList()
	}
	if document := call.source.Document(); len(document) > 0 && engine.NeedsMeasuring(&e.ticket) {
		e.document = bytes.Clone(document)
	}
}

// openToFetches gives the request the value by which its fetches are known.
func (f *flight) openToFetches() {
	// The fetches of a batch cannot be told apart, so they meet the quotas of an unknown operation.
	f.running = f.front.Running.NewRequest(f.ticket, f.engine.Schemas().Latest().SchemaSubgraphs())
	if len(f.entries) == 1 {
		f.running.Ticket = f.entries[0].ticket
	}
	f.value = f.front.Running.Add(f.running)
}

// isSubscription reports whether the request is a lone subscription.
func (f *flight) isSubscription() bool {
	return len(f.entries) == 1 && f.entries[0].ticket.Operation.Kind == operation.Subscription
}

// passedOn counts the operations that go to the upstream, if they have entries.
func (f *flight) passedOn() (count int) {
	for i := range f.entries {
		if f.entries[i].answer == nil {
			count++
		}
	}
	return count
}

// readsResponse reports whether anything comes of reading the response's body.
func (f *flight) readsResponse() bool {
	for i := range f.entries {
		if e := &f.entries[i]; e.answer != nil || e.mayBeUnknown || e.document != nil || e.quotas != nil || e.quote != nil || f.engine.ReadsOutcome(&e.ticket) {
			return true
		}
	}
	return f.readsParts() || f.running.Refused()
}

// outcome is what became of a flight at the upstream.
type outcome struct {
	// unsent is true if the upstream could not be reached, or sent the client elsewhere.
	unsent bool
	// failed is true if it gave no answer, whether it was reached or not.
	failed bool
	status int
	header http.Header
	// bodies has the response of each entry that was passed on, if they were read.
	bodies []jsonscan.Value
}

// settle ends the flight, once. It returns the response of each entry that was read or that we answered, as the
// client is to get it. If a refused fetch is to give the whole response its status, it returns that too.
func (f *flight) settle(o outcome) (bodies []jsonscan.Value, status int) {
	if !f.admitted {
		return nil, 0
	}
	if f.admitted = false; f.answered != nil {
		sawNothing := o.status == 0 && o.bodies == nil && !o.failed
		f.answered(admission.Answer{Status: o.status, Missing: o.failed, Withdrawn: sawNothing || f.running.Refused()})
	}
	call := f.front.beginFor(context.Background(), f.owner)
	defer call.end()
	answer := admission.Answer{Status: o.status, Header: o.header, Took: call.Now.Sub(time.UnixMicro(f.ticket.Arrived))}
	answer.Reports.ReadHeader(f.engine.Needs().Units, o.header)
	units := f.unitsOfBatch(answer.Reports)
	for i := range f.entries {
		body := f.entries[i].answer
		if body == nil {
			if len(o.bodies) > 0 {
				body, o.bodies = o.bodies[0], o.bodies[1:]
			}
			ending := admission.Ending{Unsent: o.unsent, Units: units[&f.entries[i]]}
			body, status = f.settleEntry(call, &f.entries[i], body, admission.Response{Ending: ending, Answer: answer})
			answer.Reports = nil // A batch's header is told of once.
		}
		if body != nil {
			bodies = append(bodies, body)
		}
	}
	if f.ticket.Size != admission.Single || f.passedOn() == 0 {
		f.engine.EndRequest(&call.Call, f.ticket, false, answer)
	}
	return bodies, status
}

// settleByMessage takes a result that came on a WebSocket or a shared stream, and returns it as the client is to get it.
func (f *flight) settleByMessage(result jsonscan.Value) jsonscan.Value {
	if result.Get("hasNext").Present() {
		if f.readsParts() {
			f.readPart(&f.entries[0], part{text: result})
		}
		return result // The whole is settled when it completes.
	}
	if bodies, _ := f.settle(outcome{bodies: []jsonscan.Value{result}}); bodies != nil {
		return bodies[0]
	}
	return result
}

// settleEntry takes a nil body for a response that was not read.
func (f *flight) settleEntry(call *call, e *entry, body jsonscan.Value, settled admission.Response) (_ jsonscan.Value, status int) {
	work := f.measuringWork(call, e, body)
	response, err := graphql.ReadResponse(work, body)
	if err != nil && f.engine.Needs().ExtensionReports {
		response.Extensions = body.Get("extensions") // A client must not lose its reports by being busy.
	}
	// The client will send the text next, and pay then.
	settled.Unsent = settled.Unsent || e.mayBeUnknown && asksForText(&response)
	settled.Ran = !settled.Unsent && (body == nil || err != nil || response.HasValues())
	// In a batch, the refusal belongs to those operations that have errors.
	if response.HasErrors {
		f.running.Describe(&settled)
	}
	if pricer := pricerOf(f.engine); response.Data != nil {
		settled.Used, settled.Measured = pricer.Measure(work, e.document, &response)
	} else if response.HasErrors && !settled.Ran {
		// Some servers say by the status that a request is invalid, and others only by its errors.
		settled.Rejected = settled.Answer.Status == http.StatusBadRequest || settled.Answer.Status == http.StatusUnprocessableEntity || response.BlamesDocument()
	}
	f.describeOutcome(call, e, &response, &settled)
	call.Work.EndTurn()
	result := f.engine.Settle(&call.Call, e.ticket, &settled)

	if body.Kind() != jsonscan.Object || !result.Ending.Refused && e.quotas == nil && e.quote == nil || call.Work.Spend(10*jsonscan.ScanSteps(body)) != nil {
		return body, 0
	}
	if result.Ending.Refused {
		body = reply.WithRefusal(body, &result.FetchRefusal)
	}
	if result.RefusesResponse() {
		status, f.headers = result.FetchRefusal.Code.Status(), headersOf(&result.Report, result.FetchRefusal.RetryAfter)
	}
	return e.withExtensions(body, result.Ending.Used), status
}

// withExtensions adds the cost and the quote to a response, if the entry has them.
func (e *entry) withExtensions(body jsonscan.Value, actualCost int64) jsonscan.Value {
	if e.quotas == nil && e.quote == nil {
		return body
	}
	var w jsonscan.Writer
	graphql.OpenExtensions(&w, body, func(key string) bool { return key == "cost" && e.quotas != nil || key == "quote" && e.quote != nil })
	if e.quotas != nil {
		reply.WriteCost(&w, e.ticket.Operation.Cost, actualCost, e.quotas)
	}
	if e.quote != nil {
		e.quote.Write(&w)
	}
	return w.Literal("}}").Text
}

// close settles the flight if that has not been done, frees its place as a subscription, and makes its value worthless.
func (f *flight) close() {
	f.subscription.end()
	if f.settle(outcome{}); f.running != nil {
		f.front.Running.Remove(f.value)
	}
}
