package hive

import (
	"bytes"

	"graphquota/internal/admission"
	"graphquota/internal/caller"
	"graphquota/internal/graphql/jsonscan"
)

// admit judges a request over HTTP, or an operation on a WebSocket.
func (p *protocol) admit() {
	x, onWebSocket, sequel := p.x, p.onWebSocket(), admission.Settles
	if onWebSocket || p.isOnlyCall() {
		sequel = admission.NoSequel
	}
	x.Request.OpenOperation(x.Pricer(), x.Body)
	x.Request.VariablesHidden = p.stage == GraphQLAnalysis && p.readsPrice
	arrival := x.Arrival(&x.Request, sequel)
	result := x.Engine.Admit(&x.Call, &arrival)
	value := p.openToFetches(result)
	p.conclude(result, value, func() {
		// No later call would read the entries, and a WebSocket has one context for all its operations.
		if sequel == admission.NoSequel {
			return
		}
		if x.WriteReport(); x.Engine.NeedsTicket(&x.Result.Ticket) {
			x.WriteTicket()
			x.WriteSettling(false)
		}
		if value != "" {
			x.Reply.Key(keyRunning).Quoted(value)
		}
	})

	if p.isOnlyCall() && (NeedsResponse(x.Engine.Needs()) || p.running != nil) {
		x.Monitor.Miswired(GraphQLResponse.Path())
	}
	x.LacksIf(!x.Headers.Present() && x.Engine.Needs().Headers, "headers")
	x.LacksIf(!x.Body.Present() && x.Engine.Schemas().Prices(), "body")
	if p.stage == GraphQLAnalysis && !x.HasContext {
		// Every request over HTTP is then taken for one on a WebSocket, and is counted twice.
		x.LacksIf(true, "context")
	} else if onWebSocket && !x.Context.Get(KeyUpgrade).Present() && x.Engine.Policy().Callers.TrustedProxies > 0 {
		x.Monitor.Miswired(RouterRequest.Path())
	}
	if p.unsupportedWithToken != "" && !x.Result.Refused() {
		if _, hasToken := bearerToken(x.Headers); hasToken {
			p.onUnsupported(p.unsupportedWithToken)
		} else if p.unsupported != "" {
			p.onUnsupported(p.unsupported)
		}
	}
}

// Evidence has only the X-Forwarded-For lines that the client could not choose.
func (p *protocol) Evidence() (evidence caller.Evidence, authorization string) {
	if evidence.Context = p.x.Context; !p.x.Engine.Needs().Headers || p.stage == GraphQLResponse {
		return evidence, ""
	}
	if token, found := bearerToken(p.x.Headers); found {
		authorization = "Bearer " + string(token)
	}
	evidence.ForwardedFor, evidence.APIKeys = p.forwardedFor().Texts(), p.x.APIKeys()
	return evidence, authorization
}

// bearerToken finds the token as the router does. It reads the first Authorization line only. The word
// Bearer must have that case, and needs no space after it.
func bearerToken(headers jsonscan.Value) (token []byte, found bool) {
	for line := range headers.Get("authorization").Elements() {
		token, found = bytes.CutPrefix(line.Bytes(), []byte("Bearer"))
		return bytes.TrimSpace(token), found
	}
	return nil, false
}
