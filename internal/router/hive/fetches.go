package hive

import (
	"graphquota/internal/admission"
	"graphquota/internal/graphql/jsonscan"
	"graphquota/internal/reply"
	"graphquota/internal/router/inflight"
)

// This file is for a router whose subgraphs are behind us, so that we see its fetches.

// keyRunning holds the value by which a request's fetches are known.
const keyRunning = "graphquota::running"

// openToFetches returns that value for an admitted request, or "".
func (p *protocol) openToFetches(result *admission.Result) string {
	x := p.x
	if p.running == nil || result.Refused() || p.stage != GraphQLRequest {
		return ""
	}
	if x.LacksIf(!x.Headers.Present(), "headers"); !x.Headers.Present() {
		return ""
	}
	ticket := result.Ticket
	if ticket.Operation.Kind == "" {
		ticket.Operation.Kind = x.Request.Facts(x.Call.Work).Kind
		result.Ticket.Operation.Kind = ticket.Operation.Kind
	}
	// The router calls no stage for a request whose client has gone.
	return p.running.AddUntilQuiet(p.running.NewRequest(ticket, x.Pricer().SchemaSubgraphs()), x.Call.Now)
}

// closeToFetches returns the request whose response has come, or nil. The value of a stream stays good, since
// its events may need fetches.
func (p *protocol) closeToFetches() *inflight.Request {
	value := p.x.Context.Get(keyRunning).Text()
	if p.running == nil || value == "" {
		return nil
	}
	running := p.running.Find(value, p.x.Call.Now)
	if p.x.Body.Present() {
		p.running.Remove(value)
	} else if running != nil {
		p.running.KeepAsStream(value, running, p.x.Call.Now)
	}
	return running
}

// refuseResponse gives a response the status and the headers of its fetch's refusal.
func (p *protocol) refuseResponse(body jsonscan.Value) {
	x, refusal := p.x, &p.x.Result.FetchRefusal
	x.SetStatus(refusal.Code.Status())
	x.Reply.Literal(`,"body":`).QuotedBytes(reply.WithRefusal(body, refusal))
	x.ReplaceHeaders(refusal.RetryAfter)
}
