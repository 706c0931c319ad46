package hive

import (
	"bytes"

	"graphquota/internal/admission"
	"graphquota/internal/graphql"
	"graphquota/internal/graphql/jsonscan"
	"graphquota/internal/reply"
	"graphquota/internal/router/coprocessor"
)

// respond settles an admitted request, and adds our headers and extensions to its response. The router
// also calls this stage for a request that it or we refused, whose context holds nothing of ours.
func (p *protocol) respond() {
	x := p.x
	x.LacksIf(!x.HasContext, "context")
	var ticket admission.Ticket
	var settles bool
	if x.HasTicket() {
		ticket, settles = x.Resume()
	}
	var body jsonscan.Value
	extensions, running := x.Context.Get(coprocessor.KeyExtensions), p.closeToFetches()
	if !x.Shortened && (settles && (x.Engine.Needs().Corrects() || running.Refused()) || extensions.Present()) {
		body = p.responseBody()
	}
	if settles {
		x.Answered(&ticket, running.Refused())
		// A stream comes here once, at its start and without a body. Its leases are freed then.
		response, err := graphql.ReadResponse(x.Call.Work, body)
		settled := &admission.Response{Answer: x.Answer(ticket.Arrived), FetchUses: running.Uses()}
		settled.Ran = err != nil || x.Shortened || response.HasValues()
		if response.HasErrors {
			running.Describe(settled)
		}
		if x.Weigh(settled, &response); x.Shortened {
			settled.Parts = p.weighBeginning()
		}
		x.ReadOutcome(settled, &ticket, &response)
		x.Call.Work.EndTurn()
		withheld := x.MustWithhold(settled)
		if x.Result = x.Engine.Settle(&x.Call, ticket, settled); withheld {
			p.withhold()
			return
		}
	}
	rewrites := x.Result.Ending.Refused && x.Call.Work.Spend(10*jsonscan.ScanSteps(body)) == nil
	if rewrites && x.Result.RefusesResponse() {
		p.refuseResponse(body)
		return
	}
	if p.proceed(); rewrites && !extensions.Present() {
		x.Reply.Literal(`,"body":`).QuotedBytes(reply.WithRefusal(body, &x.Result.FetchRefusal))
	} else if rewrites {
		body = reply.WithRefusal(body, &x.Result.FetchRefusal)
	}
	p.addExtensions(body, extensions)
	p.addHeaders(x.Context.Get(coprocessor.KeyHeaders))
}

// withhold puts an error in the place of a response that is billed by, and could not be measured.
func (p *protocol) withhold() {
	p.proceed()
	p.x.Reply.Literal(`,"body":`).QuotedBytes(p.x.Withheld())
}

// responseBody returns the response as a JSON object, or nil if it is none or gets no turn.
func (p *protocol) responseBody() jsonscan.Value {
	x := p.x
	x.LacksIf(!x.Body.Present() && bytes.Contains(x.Headers.Get("content-type"), []byte("json")), "body")
	if !x.Body.Present() || x.Call.Work.Spend(jsonscan.CopySteps(x.Body)+jsonscan.ScanSteps(x.Body)) != nil {
		return nil
	}
	body, err := jsonscan.Parse(x.Body.Bytes())
	if err != nil || body.Kind() != jsonscan.Object {
		return nil
	}
	return body
}

// weighBeginning returns the cost of what a shortened call has of its response, under cost.surcharge.
func (p *protocol) weighBeginning() (cost int64) {
	if x := p.x; x.Engine.Needs().Surcharge && x.Call.Work.Spend(3*jsonscan.CopySteps(x.Body)) == nil {
		var splitter graphql.Splitter
		weigh := func(part jsonscan.Value) { cost = x.WeighPart(part) }
		splitter.Write(x.Body.Bytes(), weigh)
		splitter.Cut(weigh)
	}
	return cost
}

// addExtensions returns the body with our members in its extensions.
func (p *protocol) addExtensions(body, ours jsonscan.Value) {
	x := p.x
	if body == nil || !ours.Present() || x.Call.Work.Spend(3*jsonscan.ScanSteps(body)+jsonscan.CopySteps(body)) != nil {
		return
	}
	w, own := &x.Scratch, ours.Index()
	graphql.OpenExtensions(w, body, func(key string) bool { return own.Get(key) != nil })
	for _, member := range own {
		if string(member.Key) == "cost" && x.Result.Ending.Measured {
			x.WriteActualCost(w)
		} else {
			w.Key(string(member.Key)).Raw(member.Value)
		}
	}
	// As a string, so that nothing in a subgraph's data can make our reply one that the router rejects.
	x.Reply.Literal(`,"body":`).QuotedBytes(w.Literal("}}").Text)
}

// addHeaders gives the response our headers. Headers in a reply replace all others, so the response's
// own are sent back with ours.
func (p *protocol) addHeaders(ours jsonscan.Value) {
	x := p.x
	if x.LacksIf(ours.Present() && !x.Headers.Present(), "headers"); !ours.Present() || !x.Headers.Present() {
		return
	}
	w := x.Reply.Literal(`,"headers":{`)
	for name, lines := range x.Headers.Members() {
		if ours.Get(string(name)) == nil {
			w.Key(string(name)).Raw(lines)
		}
	}
	for name, line := range ours.Members() {
		w.Key(string(name)).Literal("[").Raw(line).Literal("]")
	}
	w.Literal("}")
}
