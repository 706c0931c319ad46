package apollo

import (
	"graphquota/internal/admission"
	"graphquota/internal/caller"
	"graphquota/internal/graphql/jsonscan"
	"graphquota/internal/graphql/operation"
	"graphquota/internal/router/coprocessor"
)

// Our keys in the context that only this router has.
const (
	// KeyUnpriced asks for SupergraphRequest. It is also set for a priced batch whose entries must be told apart.
	KeyUnpriced = "graphquota::unpriced"
	// KeyHeld asks for RouterResponse. It is heldByStream if the response may come in parts.
	KeyHeld      = "graphquota::held"
	heldByStream = `"stream"`
	// KeyRefusalType holds the media type that the client asks for, if a later stage may refuse it. The router
	// gives such a refusal its own type, which the Rhai module corrects.
	KeyRefusalType = "graphquota::refusal_type"
	// keyFetch begins the key of each admitted fetch. Parallel fetches would overwrite a shared one.
	keyFetch = "graphquota::fetch::"
)

// The router's own keys, as 2.x names them.
const (
	KeyClaims      = "apollo::authentication::jwt_claims"
	KeyTokenStatus = "apollo::authentication::jwt_status"
	KeyKind        = "apollo::supergraph::operation_kind"
	KeyName        = "apollo::supergraph::operation_name"
	// KeyPartHasError is about the part of a stream that a call is for.
	KeyPartHasError = "apollo::telemetry::chunk_contains_graphql_error"
)

func (p *protocol) Context(s *jsonscan.Scanner) {
	if s.Kind() == jsonscan.Object {
		for key := range s.Members() {
			if string(key) == "entries" {
				p.x.ReadContext(s)
			}
		}
	}
}

// routerKey returns one of the router's own entries. `context: true` sends it under its name in 1.x.
func (p *protocol) routerKey(key, inVersion1 string) jsonscan.Value {
	if value := p.x.Context.Get(key); value != nil {
		return value
	}
	return p.x.Context.Get(inVersion1)
}

func (p *protocol) operationKind() jsonscan.Value { return p.routerKey(KeyKind, "operation_kind") }

func (p *protocol) Evidence() (evidence caller.Evidence, authorization string) {
	x := p.x
	evidence = caller.Evidence{Context: x.Context, Claims: p.routerKey(KeyClaims, "apollo_authentication::JWT::claims")}
	if !evidence.Claims.Present() && x.Context.Get(KeyTokenStatus).Get("Failure").Present() {
		evidence.TokenFault = caller.RejectedByRouter
	}
	// From the subgraph stages on, the headers are no longer the client's.
	if !x.Engine.Needs().Headers || p.stage > ExecutionRequest {
		return evidence, ""
	}
	evidence.APIKeys = x.APIKeys()
	for name, lines := range x.Headers.Members() {
		switch string(name) {
		case "x-forwarded-for":
			evidence.ForwardedFor = lines.Texts()
		case "authorization":
			for line := range lines.Elements() {
				authorization = line.Text()
				break
			}
		}
	}
	return evidence, authorization
}

// ticket returns the ticket of the call's operation. What that does not say of the operation is filled in
// from the router's own keys.
func (p *protocol) ticket() admission.Ticket {
	x := p.x
	t, found := x.Resume()
	if !found && x.Context.Get(KeyUnpriced).Present() {
		t.Phase = admission.AwaitingPrice
	}
	// The router gives each entry of a batch but the first a new id.
	if t.EntryID = x.ID.Text(); t.Operation.Reading != operation.Priced {
		t.Operation.Kind = operation.Kind(p.operationKind().Text())
		if x.Engine.Policy().Graph.TrustOperationNames {
			t.Operation.Name = p.routerKey(KeyName, "operation_name").Text()
		}
	}
	return t
}

// checkTicket reports the wiring that a stage after SupergraphRequest shows to be missing.
func (p *protocol) checkTicket(t *admission.Ticket) {
	p.x.LacksIf(!p.x.HasTicket(), "context")
	if t.Phase.AwaitsPriceLate() && p.x.HasTicket() {
		p.x.Monitor.Miswired(SupergraphRequest.setting("condition"))
	}
}

// dropSchemaIf takes the schema's text out of the context. Otherwise every later stage would carry it.
func (p *protocol) dropSchemaIf(condition bool) {
	if condition {
		p.x.Reply.Key(coprocessor.KeySchema).Literal("null")
	}
}
