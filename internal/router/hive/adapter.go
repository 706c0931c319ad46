// Package hive speaks Hive Router's coprocessor protocol. It turns each stage call into a step of
// package admission, and the step's result into a reply. It decides nothing itself.
//
// A request over HTTP is admitted at graphql.request, and settled at graphql.response. An operation on
// a WebSocket is admitted at the first of graphql.request and graphql.analysis that the router calls, and
// is never settled. router.request is called only for a request that may open a WebSocket.
package hive

import (
	"graphquota/internal/admission"
	"graphquota/internal/graphql/jsonscan"
	"graphquota/internal/graphql/operation"
	"graphquota/internal/reply"
	"graphquota/internal/router/coprocessor"
	"graphquota/internal/router/gaps"
	"graphquota/internal/router/inflight"
)

// KeyAdmitted is set in the context of each request that graphql.request lets go on. It is how
// graphql.analysis tells that request from an operation on a WebSocket. It cannot be a header, since a
// client on a WebSocket chooses every header.
const KeyAdmitted = "graphquota::admitted"

// NewAdapter returns the adapter for one version of a policy. onUnsupported is told of each request that
// goes on without some parts of the policy, and of their names.
func NewAdapter(options coprocessor.Options, onUnsupported func(parts string)) *coprocessor.Shell {
	p := options.Engine.Policy()
	lacking := gaps.OfHive(p, options.Running.Behind())
	shared := protocol{
		running: options.Running, onUnsupported: onUnsupported, unsupported: lacking.Names(false), unsupportedWithToken: lacking.Names(true), readsPrice: p.ReadsPrice(),
	}
	return coprocessor.NewShell(options, operation.Hive, func(x *coprocessor.Exchange) coprocessor.Protocol {
		own := shared
		own.x = x
		return &own
	})
}

// protocol implements [coprocessor.Protocol].
type protocol struct {
	x     *coprocessor.Exchange
	stage Stage
	// hasPath is true if the call has the request's path.
	hasPath bool

	// running is nil unless some subgraphs are behind us.
	running       *inflight.Requests
	onUnsupported func(parts string)
	// unsupported names the parts of the policy that no request gets. unsupportedWithToken adds those
	// that matter only for a request with a token.
	unsupported, unsupportedWithToken string
	readsPrice                        bool
}

func (p *protocol) Reset() { p.hasPath = false }

func (p *protocol) Member(key []byte, s *jsonscan.Scanner) {
	switch string(key) {
	case "status_code":
		p.x.Status = s.Value()
	case "path":
		p.hasPath = true
	}
}

func (p *protocol) Context(s *jsonscan.Scanner) { p.x.ReadContext(s) }

func (p *protocol) Begin(stage []byte) error {
	p.stage = stageNamed(stage)
	p.x.Reply.Literal(`{"version":1`)
	return nil
}

func (p *protocol) Stage() string { return p.stage.String() }

func (p *protocol) Setting(field string) string { return p.stage.setting(field) }

func (p *protocol) wasAdmitted() bool { return p.x.Context.Get(KeyAdmitted).True() }

// admits reports whether the call is the first for its operation.
func (p *protocol) admits() bool {
	return p.stage == GraphQLRequest || p.stage == GraphQLAnalysis && !p.wasAdmitted()
}

func (p *protocol) Answer(problem error) {
	switch x := p.x; {
	case problem != nil && (p.admits() || p.stage == RouterRequest):
		// That includes an upgrade, since a connection without its mark could choose its addresses.
		p.Conclude(x.Engine.UnreadRequest(&x.Call, problem))
	case p.admits():
		p.admit()
	case p.stage == RouterRequest:
		p.noteUpgrade()
	case p.stage == GraphQLResponse && problem == nil:
		p.respond()
	case p.stage == GraphQLResponse && x.Engine.BillsByResponse():
		p.withhold()
	default:
		// Any other response that was not read passes unchanged, and its leases expire.
		p.proceed()
	}
}

func (p *protocol) proceed() { p.x.Reply.Literal(`,"control":"continue"`) }

func (p *protocol) Conclude(result *admission.Result) { p.conclude(result, "", func() {}) }

// conclude refuses the call, or lets it go on. At graphql.request, the context gains what writeEntries adds,
// and the request the value by which its fetches are known, unless that is empty.
func (p *protocol) conclude(result *admission.Result, running string, writeEntries func()) {
	x := p.x
	if x.Result = result; result.Refused() && (p.admits() || p.stage == RouterRequest) {
		// A client on a WebSocket sees only the body.
		reply.WriteResponse(x.OpenRefusal(), &result.Refusal, &result.Report)
		return
	}
	if p.proceed(); p.stage == RouterRequest {
		p.writeUpgrade(nil)
	} else if p.stage == GraphQLRequest {
		x.Reply.Literal(`,"context":{"` + KeyAdmitted + `":true`)
		writeEntries()
		x.Reply.Literal("}")
		p.setRequestHeaders(running)
	}
}
