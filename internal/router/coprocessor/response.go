package coprocessor

import (
	"bytes"
	"errors"
	"net/http"
	"strings"
	"time"

	"graphquota/internal/admission"
	"graphquota/internal/graphql"
	"graphquota/internal/graphql/jsonscan"
	"graphquota/internal/graphql/operation"
	"graphquota/internal/overload"
	"graphquota/internal/reply"
)

// headerLines is a JSON object of lower-case names and lists of lines.
type headerLines jsonscan.Value

func (h headerLines) Values(name string) []string {
	return jsonscan.Value(h).Get(strings.ToLower(name)).Texts()
}

// Answer is what a response stage's call says of something that began at a time in Unix microseconds,
// which is zero if it is not known.
func (x *Exchange) Answer(began int64) (answer admission.Answer) {
	status, _ := x.Status.Int()
	if answer.Status = int(status); began != 0 {
		answer.Began, answer.Took = began, x.Call.Now.Sub(time.UnixMicro(began))
	}
	if x.Headers.Present() {
		answer.Header = headerLines(x.Headers)
	}
	return answer
}

// Answered tells the quotas that watch a request how the router answered it. A router's own refusals have
// neither 429 nor 403 nor Retry-After, so those are ours.
func (x *Exchange) Answered(ticket *admission.Ticket, fetchRefused bool) {
	if len(ticket.Watched) == 0 {
		return
	}
	x.LacksIf(!x.Status.Present(), "status_code")
	answer := x.Answer(ticket.Arrived)
	answer.Withdrawn = fetchRefused || answer.Status == http.StatusTooManyRequests || answer.Status == http.StatusForbidden || x.Headers.Get("retry-after").Present()
	x.Engine.Answered(ticket, answer)
}

// Weigh completes the ending of an operation whose whole response has been read. It measures the response,
// or finds that the router rejected the request.
func (x *Exchange) Weigh(settled *admission.Response, response *graphql.Response) {
	if document := x.Context.Get(keyDocument); response.Data != nil {
		if x.Call.Work.Spend(jsonscan.CopySteps(document)) == nil {
			settled.Used, settled.Measured = x.Pricer().Measure(x.Call.Work, document.Bytes(), response)
		}
	} else if response.HasErrors && !settled.Ran {
		// If Settle was not asked for, the refund is left to EndRequest, so that it is made once.
		settled.Rejected = settled.Answer.Status == http.StatusBadRequest && x.Context.Get(KeySettle).Present()
	}
}

// WeighPart returns the cost of one part of a response, or of its beginning, under cost.surcharge.
func (x *Exchange) WeighPart(part jsonscan.Value) int64 {
	document := x.Context.Get(keyDocument)
	if !document.Present() || x.Call.Work.Spend(jsonscan.CopySteps(document)) != nil {
		return 0
	}
	return x.Pricer().MeasurePart(x.Call.Work, document.Bytes(), part, new(graphql.Increments))
}

// ReadOutcome adds what the router's own response, or one part of it, reports and proves.
func (x *Exchange) ReadOutcome(settled *admission.Response, ticket *admission.Ticket, response *graphql.Response) {
	units := x.Engine.Needs().Units
	settled.Answer.Reports.ReadHeader(units, settled.Answer.Header)
	settled.Answer.Reports.ReadExtensions(units, response.Extensions)
	if !x.Shortened {
		settled.Successes = operation.Successes(x.Call.Work, ticket.Operation.Proofs, response.Data)
	}
}

// MustWithhold reports whether a response that is billed by has gone unmeasured, for want of a turn.
func (x *Exchange) MustWithhold(settled *admission.Response) bool {
	return !settled.Measured && errors.Is(x.Call.Work.Err(), overload.ErrBusy) && x.Engine.BillsByResponse()
}

// Withheld returns the body that a client gets in place of such a response, or of one that was not read.
func (x *Exchange) Withheld() jsonscan.Value {
	reply.WriteResponse(&x.Scratch, &reply.Withheld, &reply.Report{})
	return x.Scratch.Text
}

// WriteActualCost adds the member "cost" to an open object of extensions, for the result of Settle.
func (x *Exchange) WriteActualCost(w *jsonscan.Writer) {
	reply.WriteCost(w, x.Result.Ticket.Operation.Cost, x.Result.Ending.Used, x.quotasInContext())
}

// ReplaceHeaders gives a response the headers of its fetch's refusal. Headers in a reply replace all others, so
// the response's own are sent back with ours.
func (x *Exchange) ReplaceHeaders(retryAfter int64) {
	if x.LacksIf(!x.Headers.Present(), "headers"); !x.Headers.Present() {
		return
	}
	x.Reply.Literal(`,"headers":{`)
	for name, lines := range x.Headers.Members() {
		replaced := string(name) == "retry-after" || string(name) == "content-length" || x.Result.HasQuotaHeaders() && bytes.Contains(name, []byte("ratelimit"))
		if !replaced {
			x.Reply.Key(string(name)).Raw(lines)
		}
	}
	x.WriteHeaderLines(retryAfter)
	x.Reply.Literal("}")
}
