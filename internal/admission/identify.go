package admission

import (
	"graphquota/internal/caller"
	"graphquota/internal/graphql/jsonscan"
	"graphquota/internal/graphql/operation"
	"graphquota/internal/overload"
)

// Origin is what a router says about a request at any of its stages.
type Origin struct {
	// ID names the request, or after Admit one of its operations.
	ID string
	// Context holds the entries that the router and its scripts keep for the request. HasContext is
	// false if the router did not send them.
	Context    jsonscan.Index
	HasContext bool
	// Claims is the object of claims of a token that the router has verified. TokenRejected is true
	// if it could not verify the token, and let the request go on.
	Claims        jsonscan.Value
	TokenRejected bool
	// Headers are the client's, as a JSON object of lower-case names and lists of lines. They are
	// absent at a stage whose headers are not the client's.
	Headers jsonscan.Value
	// Kind and Name are what the router has found the operation to be. Name is a JSON string.
	Kind operation.Kind
	Name jsonscan.Value
}

// evidence gathers what names a caller: the claims that the router verified, or else that we do.
func (e *Engine) evidence(call *Call, origin *Origin) caller.Evidence {
	evidence := caller.Evidence{Context: origin.Context, Claims: origin.Claims}
	if origin.TokenRejected {
		evidence.TokenFault = caller.RejectedByRouter
	}
	if e.needs.Headers {
		var authorization []string
		for name, lines := range origin.Headers.Members() {
			switch string(name) {
			case "x-forwarded-for":
				evidence.ForwardedFor = lines.Texts()
			case "authorization":
				authorization = lines.Texts()
			}
		}
		if tokens := e.options.Tokens; tokens != nil && !evidence.Claims.Present() && authorization != nil {
			evidence.Claims, evidence.TokenFault = tokens.Verify(call.Context, authorization[0], call.Now, call.Work.WaitEnd())
		}
	}
	return evidence
}

// ownerOf says whose turns a caller's heavy work takes.
func ownerOf(c *caller.Caller) overload.Owner {
	if c.Authenticated() {
		return overload.Owner{Name: c.ID}
	}
	return overload.Owner{Name: c.Address, Anonymous: true}
}
