// Package apollo speaks Apollo Router's coprocessor protocol. It turns each stage call into a step of
// package admission, and the step's result into a reply. It decides nothing itself.
package apollo

import (
	"bytes"
	"errors"
	"sync/atomic"

	"graphquota/internal/admission"
	"graphquota/internal/graphql/jsonscan"
	"graphquota/internal/graphql/operation"
	"graphquota/internal/reply"
	"graphquota/internal/router"
	"graphquota/internal/router/coprocessor"
)

// NewAdapter returns the adapter for one version of a policy.
func NewAdapter(options coprocessor.Options) *coprocessor.Shell {
	skips, lastBody := skipsFor(options.Engine), new(atomic.Int64)
	ended := new(endings)
	return coprocessor.NewShell(options, operation.Apollo, func(x *coprocessor.Exchange) coprocessor.Protocol {
		return &protocol{x: x, skips: &skips, lastBody: lastBody, endings: ended}
	})
}

// protocol implements [coprocessor.Protocol].
type protocol struct {
	x     *coprocessor.Exchange
	skips *skips
	// lastBody is the Unix minute in which a request last came with a body.
	lastBody *atomic.Int64
	endings  *endings
	members
	source schemaSource
}

// members is what only this router's calls have.
type members struct {
	stage Stage
	// versionAt is where the reply has its version.
	versionAt int
	// atRequest is true if the reply must have `control`. At a response stage it must not, as "continue"
	// would set the client's status to 200.
	atRequest                                        bool
	path, queryPlan, serviceName, subgraphCall, next jsonscan.Value
	// fetch is that of a fetch's stage, once it has been read.
	fetch admission.Fetch
}

func (p *protocol) Reset() { p.members = members{} }

func (p *protocol) Member(key []byte, s *jsonscan.Scanner) {
	switch string(key) {
	case "path":
		p.path = s.Value()
	case "queryPlan":
		p.queryPlan = s.Value()
	case "serviceName":
		p.serviceName = s.Value()
	case "subgraphRequestId":
		p.subgraphCall = s.Value()
	case "statusCode":
		p.x.Status = s.Value()
	case "hasNext":
		p.next = s.Value()
	}
}

func (p *protocol) Begin(stage []byte) error {
	if len(stage) == 0 {
		return errors.New(`"stage" is missing: only a router's coprocessor calls are answered here`)
	}
	p.stage, p.atRequest = stageNamed(stage), bytes.HasSuffix(stage, []byte("Request"))
	p.versionAt = len(p.x.Reply.Literal(`{"version":`).Text)
	p.x.Reply.Literal(`1,"stage":`).QuotedBytes(stage)
	return nil
}

func (p *protocol) Stage() string { return p.stage.String() }

func (p *protocol) Setting(field string) string { return p.stage.setting(field) }

func (p *protocol) Answer(problem error) {
	x := p.x
	if p.stage == RouterResponse && p.isSubscription() {
		if p.showEnding(); p.isLaterPart() {
			return
		}
	}
	switch needed := p.isNeeded(); {
	case problem != nil && p.stage <= ConnectorRequest && (needed || errors.Is(problem, router.ErrTooLarge)):
		p.unread(problem)
	case p.stage == SupergraphResponse && p.isSubscription() && (p.deliver() || !p.hasToSettle()):
	case problem != nil && p.isBilledBy():
		x.Reply.Literal(`,"body":`).Raw(x.Withheld())
	case problem != nil || !needed:
		// Any other response that was not read passes unchanged, and its leases expire.
		p.Conclude(x.Result)
	case p.stage == RouterRequest:
		p.routerRequest()
	case p.stage == SupergraphRequest:
		p.supergraphRequest()
	case p.stage == ExecutionRequest:
		p.executionRequest()
	case p.stage == SubgraphRequest || p.stage == ConnectorRequest:
		p.fetchRequest()
	case p.stage == SubgraphResponse || p.stage == ConnectorResponse:
		p.fetchResponse()
	case p.stage == SupergraphResponse:
		p.supergraphResponse()
	case p.stage == RouterResponse:
		p.routerResponse()
	}
}

// isNeeded reports whether the policy has anything to do at the call's stage.
func (p *protocol) isNeeded() bool {
	engine := p.x.Engine
	switch needs := engine.Needs(); p.stage {
	case ExecutionRequest:
		return needs.Plan
	case SubgraphRequest, ConnectorRequest:
		return engine.WatchesFetches()
	case SubgraphResponse, ConnectorResponse:
		return needs.FetchEnds()
	case SupergraphResponse:
		return engine.WatchesFetches() || needs.Corrects() || needs.Leases
	case RouterResponse:
		return needs.AdaptsRequests || needs.Leases || needs.Refund || needs.Reports()
	default:
		return p.stage != OtherStage
	}
}

// isBilledBy reports whether the call brings a response that may raise its operation's charges.
func (p *protocol) isBilledBy() bool {
	engine := p.x.Engine
	return (p.stage == SupergraphResponse || p.stage == SubgraphResponse && engine.Needs().Reports()) && engine.BillsByResponse() && !p.isSubscription()
}

// unread answers the call of a request stage that could not be read.
func (p *protocol) unread(problem error) {
	switch x := p.x; p.stage {
	case RouterRequest:
		p.conclude(x.Engine.UnreadRequest(&x.Call, problem), func() {
			// The ticket tells the later stages that shadow quotas have nothing more to count.
			if x.Engine.WatchesFetches() {
				x.WriteTicket()
			}
		})
	case SupergraphRequest:
		p.conclude(x.Engine.UnreadEntry(&x.Call, problem), func() { p.dropSchemaIf(x.Engine.Needs().Schema) })
	default:
		p.Conclude(x.Engine.UnreadFetch(&x.Call, problem))
	}
}

func (p *protocol) Conclude(result *admission.Result) { p.conclude(result, func() {}) }

// conclude refuses the call, or lets it go on with the context entries that writeEntries adds.
func (p *protocol) conclude(result *admission.Result, writeEntries func()) {
	x := p.x
	switch x.Result = result; {
	case !p.atRequest:
	case !result.Refused():
		p.proceed(writeEntries)
	case p.stage == SubgraphRequest || p.stage == ConnectorRequest:
		// The router drops a fetch's status and headers, so SupergraphResponse makes them from the error.
		x.SetStatus(result.Code.Status())
		writeFetchRefusal(x.Reply.Literal(`,"body":`), &result.Refusal, p.fetch)
	case p.stage == RouterRequest:
		// At this stage a body is a string.
		reply.WriteResponse(&x.Scratch, &result.Refusal, &result.Report)
		x.OpenRefusal().QuotedBytes(x.Scratch.Text)
	case result.Ticket.FirstOfBatch():
		// The router gives a whole batch the status of its first entry, though the others have run.
		x.SetStatus(200)
		reply.WriteResponse(x.Reply.Literal(`,"body":`), &result.Refusal, &result.Report)
	default:
		reply.WriteResponse(x.OpenRefusal(), &result.Refusal, &result.Report)
	}
}

func (p *protocol) proceed(writeEntries func()) {
	w := p.x.Reply.Literal(`,"control":"continue"`)
	withoutContext := len(w.Text)
	w.Literal(`,"context":{"entries":{`).Literal(p.skips[p.stage])
	if writeEntries(); w.Text[len(w.Text)-1] == '{' {
		w.Text = w.Text[:withoutContext]
	} else {
		w.Literal("}}")
	}
}
