// Package hive speaks Hive Router's coprocessor protocol. It turns each stage call into a step of
// package admission, and the step's result into a reply. It decides nothing itself.
//
// A request over HTTP is admitted at graphql.request, and settled at graphql.response. An operation on
// a WebSocket is admitted at the first of graphql.request and graphql.analysis that the router calls, and
// is never settled. router.request is called only for a request that may open a WebSocket.
package hive

import (
	"context"
	"fmt"
	"sync"

	"graphquota/internal/admission"
	"graphquota/internal/graphql/jsonscan"
	"graphquota/internal/graphql/operation"
	"graphquota/internal/overload"
	"graphquota/internal/router"
)

// Options are the parts of an Adapter. Only Engine is required.
type Options struct {
	Engine  *admission.Engine
	Monitor router.Monitor
	// OnUnsupported is told of each request that goes on without some parts of the policy, and of their names.
	OnUnsupported func(parts string)
}

// Adapter answers stage calls under one version of a policy. It is safe for concurrent use.
type Adapter struct {
	engine        *admission.Engine
	monitor       router.Monitor
	onUnsupported func(parts string)
	// unsupported names the parts of the policy that no request gets. unsupportedWithToken adds those
	// that matter only for a request with a token.
	unsupported, unsupportedWithToken string
	readsPrice                        bool
}

// NewAdapter returns an adapter.
func NewAdapter(options Options) *Adapter {
	p := options.Engine.Policy()
	a := &Adapter{engine: options.Engine, monitor: options.Monitor, onUnsupported: options.OnUnsupported, readsPrice: p.ReadsPrice()}
	if a.monitor == nil {
		a.monitor = router.NoMonitor{}
	}
	if a.onUnsupported != nil {
		gaps := Gaps(p)
		a.unsupported, a.unsupportedWithToken = nameGaps(gaps, false), nameGaps(gaps, true)
	}
	return a
}

// exchange is one stage call being answered.
type exchange struct {
	*Adapter
	payload payload
	call    admission.Call
	result  *admission.Result
	reply   jsonscan.Writer

	// noDeadline stands in for the Work of a call that has none.
	noDeadline overload.Work
	scratch    jsonscan.Writer
}

var exchanges = sync.Pool{New: func() any { return new(exchange) }}

// Reply implements [router.Adapter].
func (a *Adapter) Reply(ctx context.Context, call router.Call, dst []byte) ([]byte, error) {
	x := exchanges.Get().(*exchange)
	x.Adapter, x.reply.Text, x.result, x.noDeadline = a, dst, &router.NothingDecided, overload.Work{}
	x.payload = payload{context: x.payload.context[:0]}
	if call.Work == nil {
		call.Work = &x.noDeadline
	}
	x.call.Context, x.call.Now, x.call.Work, x.call.Router = ctx, call.Now, call.Work, operation.Hive

	if call.Reading == router.Whole && !router.MayScan(ctx, a, call, jsonscan.ScanSteps(call.Payload)) {
		call.Reading = router.NoRoom
	}
	if err := x.payload.decode(call.Payload, call.Reading == router.Whole); err != nil {
		return dst, err
	}
	x.reply.Literal(`{"version":1`)
	x.answer(call.Reading)
	x.call.Work.EndTurn()
	a.monitor.Answered(ctx, x.payload.stage.String(), call.Now, x.result)

	text := x.reply.Literal("}").Text
	if len(call.Payload) <= overload.SmallCall && len(text) <= overload.SmallCall {
		exchanges.Put(x)
	}
	return text, nil
}

// Identify implements [router.Identifier].
func (a *Adapter) Identify(ctx context.Context, call router.Call) {
	if headers, entries := router.SenderOf(call.Payload); entries != nil {
		p := payload{stage: stageNamed(router.StageOf(call.Payload)), headers: headers, context: entries.Index()}
		headers, _ = p.believedHeaders(&jsonscan.Writer{})
		a.engine.Resume(&admission.Call{Context: ctx, Now: call.Now, Work: call.Work}, &admission.Origin{Context: p.context, Headers: headers})
	}
}

// answer writes what follows the version, whatever goes wrong.
func (x *exchange) answer(reading router.Reading) {
	stage, envelope := x.payload.stage, len(x.reply.Text)
	admits := stage == GraphQLRequest || stage == GraphQLAnalysis && !x.payload.wasAdmitted()
	defer func() {
		if cause := recover(); cause != nil {
			x.monitor.Panicked(fmt.Errorf("answering %s: %v", stage, cause))
			x.reply.Text = x.reply.Text[:envelope]
			if result := x.engine.AfterPanic(&x.call); admits {
				x.conclude(result)
			} else {
				x.proceed()
			}
		}
	}()

	switch {
	case admits && reading == router.TooLarge:
		x.conclude(x.engine.TooLarge(&x.call, router.ErrTooLarge))
	case admits && reading == router.NoRoom:
		x.conclude(x.engine.Busy(&x.call, admission.StepAdmit))
	case admits:
		x.admit()
	case stage == RouterRequest && reading == router.Whole:
		x.noteUpgrade()
	case stage == RouterRequest:
		// Without its mark, a connection could choose its addresses.
		x.conclude(x.engine.Busy(&x.call, admission.StepAdmit))
	case stage == GraphQLResponse && reading == router.Whole:
		x.respond()
	default:
		// A response that was not read passes unchanged, and its leases expire.
		x.proceed()
	}
}

func (x *exchange) proceed() { x.reply.Literal(`,"control":"continue"`) }

// lacks reports that this stage's call is without a field that the policy needs.
func (x *exchange) lacks(field string) { x.monitor.Miswired(x.payload.stage.setting(field)) }
