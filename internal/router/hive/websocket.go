package hive

import "graphquota/internal/graphql/jsonscan"

// KeyUpgrade is set in the context of a request that asks to become a WebSocket. All operations of the
// connection share that context. It holds the request's X-Forwarded-For lines, which a proxy has seen.
// The headers of an operation come from the client's own messages, which no proxy has seen.
const KeyUpgrade = "graphquota::upgrade"

// noteUpgrade answers router.request. Only a GET can become a WebSocket.
func (p *protocol) noteUpgrade() {
	x := p.x
	p.proceed()
	upgrades := x.Headers.Get("upgrade").Present()
	x.LacksIf(!x.Headers.Present(), "headers")
	x.LacksIf(upgrades && !x.Method.Present(), "method")
	if upgrades && x.MethodIs("GET") {
		p.writeUpgrade(x.Headers.Get("x-forwarded-for"))
	}
}

func (p *protocol) writeUpgrade(forwardedFor jsonscan.Value) {
	if !forwardedFor.Present() {
		forwardedFor = jsonscan.Value("[]")
	}
	p.x.Reply.Literal(`,"context":{"` + KeyUpgrade + `":`).Raw(forwardedFor).Literal("}")
}

// onWebSocket reports whether a call that admits an operation is for one on a WebSocket. Up to 0.3.21
// such an operation calls only graphql.analysis. Later versions call graphql.request too, as for a POST.
func (p *protocol) onWebSocket() bool {
	switch {
	case p.stage == GraphQLAnalysis:
		return true
	case p.wasAdmitted():
		// Only a connection's context is used a second time. This holds under any wiring.
		return true
	default:
		// A GET that asked for an upgrade and did not get one runs as an ordinary request.
		return p.x.Context.Get(KeyUpgrade).Present() && p.x.MethodIs("POST")
	}
}

// forwardedFor returns the X-Forwarded-For lines that came through the proxies.
func (p *protocol) forwardedFor() jsonscan.Value {
	if lines := p.x.Context.Get(KeyUpgrade); lines.Present() || p.onWebSocket() {
		return lines
	}
	return p.x.Headers.Get("x-forwarded-for")
}
