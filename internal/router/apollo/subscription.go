package apollo

import (
	"bytes"
	"sync"

	"graphquota/internal/admission"
	"graphquota/internal/graphql/jsonscan"
	"graphquota/internal/graphql/operation"
	"graphquota/internal/reply"
)

// No reply can end a subscription, but a failed call does. So SupergraphResponse fails the call of an event that
// is refused. The router then writes a last part with an error of its own, which RouterResponse replaces with ours.
// The Rhai module flags that part, without which the router would not make the call.

// maxEndings bounds the refusals that wait for RouterResponse, in case that is not wired.
const maxEndings = 10_000

// endings carries refusals from the failed call, which cannot write to the context, to the next one. If another
// replica gets that, the subscription ends with the router's error.
type endings struct {
	mu        sync.Mutex
	byRequest map[string]reply.Refusal
}

func (e *endings) put(request string, refusal reply.Refusal) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.byRequest == nil || len(e.byRequest) >= maxEndings {
		e.byRequest = map[string]reply.Refusal{}
	}
	e.byRequest[request] = refusal
}

func (e *endings) take(request string) reply.Refusal {
	e.mu.Lock()
	defer e.mu.Unlock()
	defer delete(e.byRequest, request)
	return e.byRequest[request]
}

func (p *protocol) isSubscription() bool {
	return p.operationKind().Text() == string(operation.Subscription)
}

// isLaterPart reports whether a response stage's call is for a part of a response after its first.
func (p *protocol) isLaterPart() bool { return !p.x.Headers.Present() && !p.x.Status.Present() }

// mayBeEnded reports whether an admitted request may be a subscription whose events will need its ticket. If the
// policy has not had it priced, only a body that shows its whole text plainly can rule that out.
func (p *protocol) mayBeEnded(t *admission.Ticket) bool {
	if !p.x.Engine.Needs().EndsStreams() || t.Operation.Reading == operation.Priced {
		return p.x.Engine.Needs().EndsStreams() && t.Operation.Kind == operation.Subscription
	}
	has := func(word string) bool { return bytes.Contains(p.x.Body, []byte(word)) }
	return !p.x.Body.Present() || p.x.MethodIs("GET") || has("subscription") || has("persistedQuery") || has(`\u`)
}

// deliver charges the event that a call at SupergraphResponse is for, if any. It reports whether that was refused.
func (p *protocol) deliver() (refused bool) {
	x := p.x
	// A subscription starts with null data, and the subgraph's ending it is an empty object.
	if !x.Engine.Needs().EndsStreams() || !p.isLaterPart() || string(x.Body) == "{}" || string(x.Body) == `{"data":null}` {
		return false
	}
	ticket := p.ticket()
	x.LacksIf(!x.HasTicket() && x.Engine.Needs().Events, "context")
	if x.Result = x.Engine.Deliver(&x.Call, &ticket); x.Result.Refused() {
		p.endings.put(ticket.RequestID, x.Result.Refusal)
		x.Reply.Text[p.versionAt] = '0'
	}
	return x.Result.Refused()
}

// showEnding gives the last part of a subscription the refusal that ended it, if there was one.
func (p *protocol) showEnding() {
	x, isFirst := p.x, !p.isLaterPart()
	// The last part is also the first if it comes before the router's first heartbeat.
	if isFirst && !x.Context.Get(KeyPartHasError).True() {
		return
	}
	if refusal := p.endings.take(p.ticket().RequestID); refusal.Refused() {
		var part jsonscan.Writer
		if isFirst {
			part.Literal("\r\n--graphql")
		}
		refusal.OpenError(part.Literal("\r\ncontent-type: application/json\r\n\r\n" + `{"payload":null,"errors":[`))
		x.Reply.Literal(`,"body":`).QuotedBytes(part.Literal("}}]}\r\n--graphql--\r\n").Text)
	}
}
