package apollo

import (
	"bytes"
	"net/http"
	"slices"
	"strings"

	"graphquota/internal/admission"
	"graphquota/internal/graphql"
	"graphquota/internal/graphql/jsonscan"
	"graphquota/internal/router/coprocessor"
)

// supergraphResponse settles an operation, and shows the client any fetch that was refused. A response that
// gets no turn has only its leases freed. It passes unchanged, unless it is billed by.
func (p *protocol) supergraphResponse() {
	x, ticket := p.x, p.ticket()
	x.LacksIf(!x.HasTicket() && (x.Engine.WatchesFetches() || !x.HasContext), "context")
	x.LacksIf(!x.Body.Present(), "body")
	settled := p.readResponse(&ticket)
	withheld := x.MustWithhold(settled) && !p.isSubscription()
	settled.More = settled.More && !withheld // Our error is the last part.
	result := x.Engine.Settle(&x.Call, ticket, settled)
	if x.Result = result; withheld {
		x.Reply.Literal(`,"body":`).Raw(x.Withheld())
		return
	}

	body := x.Body
	revealed := result.Ending.Refused && !x.Shortened && x.Call.Work.Spend(rewriteSteps(body)) == nil
	if revealed {
		body = revealRefusals(body, result.FetchRefusal.RetryAfter)
	}
	if x.Engine.Needs().CostExtension && result.Ending.Measured && x.Call.Work.Spend(2*jsonscan.ScanSteps(body)) == nil {
		graphql.OpenExtensions(x.Reply.Literal(`,"body":`), body, func(key string) bool { return key == "cost" })
		x.WriteActualCost(&x.Reply)
		x.Reply.Literal("}}")
	} else if revealed {
		x.Reply.Literal(`,"body":`).Raw(body)
	}
	statusHasLeft := (p.next.Present() || p.isSubscription()) && p.isLaterPart()
	if revealed && result.RefusesResponse() && !statusHasLeft {
		x.SetStatus(result.FetchRefusal.Code.Status())
		x.ReplaceHeaders(result.FetchRefusal.RetryAfter)
	}
}

// hasToSettle is for a part of a subscription, most of which are sent only to be counted.
func (p *protocol) hasToSettle() bool {
	return !p.isLaterPart() || p.x.Context.Get(coprocessor.KeySettle).Present() || bytes.Contains(p.x.Body, []byte(`"errors"`))
}

// readResponse says how an operation ended, from its response or from one part of that.
func (p *protocol) readResponse(ticket *admission.Ticket) *admission.Response {
	x, needs, inParts := p.x, p.x.Engine.Needs(), p.next.Present() || p.x.Shortened
	response, err := graphql.ReadResponse(x.Call.Work, x.Body)
	refusal, refused := findRefusals(x.Call.Work, x.Body, &response)
	settled := &admission.Response{Answer: x.Answer(ticket.Arrived), FetchRefusal: refusal}
	settled.Refused, settled.More = refusal.Refused(), p.next.True()
	// A fetch that fails has no SubgraphResponse. It may have failed in an earlier part, or in a body that we could not read.
	if response.HasErrors || needs.FetchLeases && (inParts && !settled.More || err != nil) {
		settled.Fetches = p.admittedFetches()
	}
	// A wiring that only reserves fetches does not show them one by one.
	unseen := ticket.Phase == admission.Reserved && !needs.Entities && !needs.FetchLeases
	settled.Ran = len(settled.Fetches) > 0 || inParts || err != nil || response.HasValues() || unseen
	if settled.Fetches = append(settled.Fetches, refused...); !inParts {
		x.Weigh(settled, &response)
	} else {
		p.measurePart(settled)
	}
	x.ReadOutcome(settled, ticket, &response)
	settled.FetchUses = p.fetchUses()
	x.Call.Work.EndTurn()
	return settled
}

// routerResponse ends a request, unless its response has only begun.
func (p *protocol) routerResponse() {
	x, ticket, held := p.x, p.ticket(), p.x.Context.Get(KeyHeld)
	if !x.HasTicket() {
		x.LacksIf(held.Present() || !x.HasContext, "context")
		return
	}
	if !p.isLaterPart() {
		x.Answered(&ticket, false)
	} else if string(held) == heldByStream {
		return // It was sent for its errors, and the response is still running.
	}
	if string(held) == heldByStream {
		x.LacksIf(!x.Headers.Present(), "headers")
		if slices.ContainsFunc(x.Headers.Get("content-type").Texts(), func(line string) bool { return strings.HasPrefix(line, "multipart/") }) {
			return
		}
	}
	answer := x.Answer(ticket.Arrived)
	x.Result = x.Engine.EndRequest(&x.Call, ticket, answer.Status == http.StatusBadRequest && p.wasRejected(), answer)
}

// wasRejected reports whether the router ran nothing of a request, and SupergraphResponse has not said so.
func (p *protocol) wasRejected() bool {
	// The router names the operation's kind once it has found it valid. Only then does SupergraphResponse follow.
	x, valid := p.x, p.operationKind().Present()
	switch {
	case !x.Engine.Needs().Refund && !x.Engine.Needs().Reports() || valid && x.Context.Get(coprocessor.KeySettle).Present():
		return false
	case !x.Body.Present():
		return !valid
	case x.Call.Work.Spend(jsonscan.CopySteps(x.Body)) != nil:
		return false
	}
	defer x.Call.Work.EndTurn()
	text := x.Body
	if text.Kind() == jsonscan.String {
		text = text.Bytes()
	}
	body, err := graphql.ReadResponse(x.Call.Work, text)
	return err == nil && body.HasErrors && body.Data == nil
}
