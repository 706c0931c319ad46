package hive

import (
	"bytes"

	"graphquota/internal/admission"
	"graphquota/internal/graphql/jsonscan"
)

// admit judges a request over HTTP, or an operation on a WebSocket.
func (x *exchange) admit() {
	p := &x.payload
	onWebSocket := p.onWebSocket()
	headers, hasToken := p.believedHeaders(&x.scratch)
	x.conclude(x.engine.AdmitOperation(&x.call, &admission.OperationArrival{
		Origin: admission.Origin{ID: p.id.Text(), Context: p.context, HasContext: p.hasContext, Headers: headers},
		Body:   p.body, VariablesHidden: p.stage == GraphQLAnalysis && x.readsPrice, NoLaterStep: onWebSocket,
	}))

	switch {
	case p.stage == GraphQLAnalysis && !p.hasContext:
		// Every request over HTTP is then taken for one on a WebSocket, and is counted twice.
		x.lacks("context")
	case onWebSocket && !p.context.Get(KeyUpgrade).Present() && x.engine.Policy().Callers.TrustedProxies > 0:
		x.monitor.Miswired(RouterRequest.Path())
	}
	unsupported := x.unsupported
	if hasToken {
		unsupported = x.unsupportedWithToken
	}
	if unsupported != "" && !x.result.Refused() {
		x.onUnsupported(unsupported)
	}
}

// believedHeaders returns the headers that name the caller: the token in its usual spelling, and the
// X-Forwarded-For lines that the client could not choose. It overwrites w.
func (p *payload) believedHeaders(w *jsonscan.Writer) (headers jsonscan.Value, hasToken bool) {
	if !p.headers.Present() {
		return nil, false
	}
	w.Text = append(w.Text[:0], '{')
	token, hasToken := bearerToken(p.headers)
	if hasToken {
		w.Key("authorization").Literal("[").Quoted("Bearer " + string(token)).Literal("]")
	}
	if lines := p.forwardedFor(); lines.Present() {
		w.Key("x-forwarded-for").Raw(lines)
	}
	return w.Literal("}").Text, hasToken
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

// conclude writes the refusal, or else "continue" with our context keys.
func (x *exchange) conclude(result *admission.Result) {
	x.result = result
	if result.Fault&admission.NoHeaders != 0 {
		x.lacks("headers")
	}
	if result.Fault&admission.NoBody != 0 {
		x.lacks("body")
	}
	if result.Refused() {
		x.refuse()
		return
	}
	x.proceed()
	switch x.payload.stage {
	case RouterRequest:
		x.writeUpgrade(nil)
	case GraphQLRequest:
		// A WebSocket has one context for all its operations, so their results bring no entries for it.
		w := x.reply.Literal(`,"context":{"` + KeyAdmitted + `":true`)
		if result.Context == nil {
			w.Literal("}")
		} else {
			w.Literal(",").Raw(result.Context[len("{"):])
		}
	default:
	}
}

// refuse ends a request with the status, headers and body that the client will see. A client on a
// WebSocket sees only the body.
func (x *exchange) refuse() {
	result, w := x.result, &x.reply
	w.Literal(`,"control":{"break":`).Number(int64(result.Code.Status())).Literal("}")
	result.WriteHeaders(w.Literal(`,"headers":{"content-type":["application/json"]`), result.RetryAfter)
	result.WriteResponse(w.Literal(`},"body":`))
}
