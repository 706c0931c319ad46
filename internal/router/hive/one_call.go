package hive

import (
	"bytes"

	"graphquota/internal/policy"
	"graphquota/internal/router/inflight"
)

// This file is for a wiring with no stage after graphql.request. Such a wiring makes itself known by sending
// the path without the method, which no other does. The quota headers then travel as headers of the request,
// and rules in the router's configuration copy them to the response.

// CarrierPrefix stands before the name of a response's header while that travels with the request.
const CarrierPrefix = "graphquota-"

// NeedsResponse reports whether a policy needs graphql.response for more than the quota headers.
func NeedsResponse(needs *policy.Needs) bool {
	return needs.AdaptsRequests || needs.Leases || needs.Corrects() || needs.CostExtension || needs.Quotes
}

// isOnlyCall reports whether no other stage call follows this one.
func (p *protocol) isOnlyCall() bool {
	return p.stage == GraphQLRequest && p.hasPath && !p.x.Method.Present()
}

// isCarrier reports whether a request's header is one that the router may copy to the response.
func isCarrier(name []byte) bool {
	return bytes.HasPrefix(name, []byte(CarrierPrefix)) && (bytes.Contains(name, []byte("ratelimit")) || bytes.HasSuffix(name, []byte("query-cost")))
}

// setRequestHeaders gives an admitted request the value by which its fetches are known, unless that is empty,
// and its quota headers, if no call follows. What the client sent under those names is dropped.
func (p *protocol) setRequestHeaders(running string) {
	x := p.x
	// A call that was not read may be the only one too.
	if running == "" && !p.isOnlyCall() && (!x.Result.Unread || !p.hasCarrier()) {
		return
	}
	if x.LacksIf(!x.Headers.Present(), "headers"); !x.Headers.Present() {
		return
	}
	// Headers in a reply replace all others.
	w := x.Reply.Literal(`,"headers":{`)
	for name, lines := range x.Headers.Members() {
		if string(name) == "authorization" {
			// Only the line that named the caller is kept, since the router need not keep the order of several.
			for line := range lines.Elements() {
				w.Key("authorization").Literal("[").Raw(line).Literal("]")
				break
			}
		} else if string(name) != inflight.Header && !isCarrier(name) {
			w.Key(string(name)).Raw(lines)
		}
	}
	if running != "" {
		w.Key(inflight.Header).Literal("[").Quoted(running).Literal("]")
	}
	if p.isOnlyCall() {
		x.Result.EachHeader(0, x.Scratch.Text, func(name string, value []byte) {
			w.Key(CarrierPrefix + name).Literal("[").QuotedBytes(value).Literal("]")
		})
	}
	w.Literal("}")
}

func (p *protocol) hasCarrier() bool {
	for name := range p.x.Headers.Members() {
		if isCarrier(name) {
			return true
		}
	}
	return false
}
