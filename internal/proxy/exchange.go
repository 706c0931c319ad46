package proxy

import (
	"context"
	"net/http"
	"time"

	"graphquota/internal/graphql/jsonscan"
	"graphquota/internal/overload"
	"graphquota/internal/proxy/intake"
)

// exchange is one HTTP request in front of the upstream, and its response.
type exchange struct {
	flight
	w       http.ResponseWriter
	r       *http.Request
	head    intake.Head
	arrived func()
	// hasArrived is true once the request has been read.
	hasArrived bool
	place      place
	// held is for the request's body, and measured for the response's.
	held, measured holding
	transfer       overload.Transfer
	// sequel is nil unless the exchange goes on after its handler has returned.
	sequel func()
	// streamToken names a shared stream, or is empty.
	streamToken string
	// joined is set while the request asks for its results to come on another's stream.
	joined *joinedOperation

	// The upstream is sent body, or else upload.
	body    []byte
	upload  *intake.Upload
	isBatch bool
	// stop ends the upstream's request.
	stop context.CancelFunc
}

type exchangeKey struct{}

func exchangeOf(r *http.Request) *exchange { return r.Context().Value(exchangeKey{}).(*exchange) }

var errNoOperation = &intake.Error{
	Status:  http.StatusBadRequest,
	Message: "The request has no GraphQL operation that can be priced. If this path is not for GraphQL, the operator can name it with --pass.",
}

func (x *exchange) arrive() {
	x.hasArrived = true
	x.transfer.Pause()
	x.arrived()
}

func (x *exchange) release() {
	if x.stop != nil {
		x.stop()
	}
	x.joined.withdraw()
	x.close()
	x.held.release()
	x.measured.release()
	x.front.open.Release(x.place.owner, x.place.bytes)
}

func (x *exchange) serve() {
	passes := x.front.passes(x.r)
	// Nothing is read for a caller who is blocked.
	if !passes && x.engine.Limiter().Blocks(&x.who, time.Now()) && x.refuseBlocked() {
		return
	}
	paths, err := x.readBody(passes)
	if err != nil {
		x.fail(err)
		return
	}
	x.arrive()
	switch refused := x.judge(passes, paths); {
	case refused != nil:
		x.refuse(refused)
	case len(x.entries) > 0 && x.passedOn() == 0:
		bodies, _ := x.settle(outcome{})
		x.refuse(&refusal{http.StatusOK, x.headers, joinBodies(bodies, x.isBatch)})
	default:
		x.forward()
	}
}

// refuseBlocked reports false if the block has just ended.
func (x *exchange) refuseBlocked() bool {
	call := x.front.beginFor(x.r.Context(), x.owner)
	defer call.end()
	refused := x.admit(call, nil)
	if refused != nil {
		x.refuse(refused)
	}
	x.close()
	return refused != nil
}

// judge reads the request's operations and admits them, unless the request passes uncounted.
func (x *exchange) judge(passes bool, paths map[string][]string) *refusal {
	call := x.front.beginFor(x.r.Context(), x.owner)
	defer call.end()
	queueFor(call.Work, x.body)
	switch controls := x.controlsStream(passes); {
	case controls && x.leaveStream():
		return &refusal{status: http.StatusOK, body: []byte("{}")}
	case controls && passes:
		return nil
	case controls:
		return x.admit(call, nil)
	}
	if passes && (x.upload == nil || x.body == nil) && !x.head.MayCarry(call.Work, x.body) {
		return nil
	}
	request, err := x.head.Read(whileWanted{call}, x.body)
	if err == nil {
		err = intake.CheckPaths(call.Work, request, paths)
	}
	// A path or a parameter may be a persisted id, but the page of GraphiQL has neither.
	isPage := (x.r.URL.Path == "/" || x.r.URL.Path == "/graphql") && x.r.URL.RawQuery == "" && len(x.body) == 0
	if err == nil && len(request.Operations) == 0 && !isPage && x.engine.RequiresPrice() {
		err = errNoOperation
	}
	if err == nil {
		err = x.joinStream(call, request.Operations)
	}
	if err != nil {
		return x.front.refusalFor(x.engine, call, err)
	}
	if refused := x.admit(call, request.Operations); refused != nil {
		return refused
	}
	if x.isBatch = request.IsBatch; x.passedOn() > 0 && x.passedOn() < len(x.entries) {
		return x.leaveOutAnswered(request.Operations)
	}
	return nil
}

// whileWanted is a meter that does not read a large body whose client has hung up.
type whileWanted struct{ call *call }

// smallSteps is work that is done for any client.
const smallSteps = overload.FreeSteps / 10

func (m whileWanted) Spend(steps int) error {
	if err := m.call.Work.Spend(steps); err != nil || steps < smallSteps {
		return err
	}
	return m.call.Work.MayCharge(false)
}

// leaveOutAnswered takes out of a batch the operations that we answer ourselves.
func (x *exchange) leaveOutAnswered(operations []intake.Operation) *refusal {
	var kept []jsonscan.Value
	var firstAnswer jsonscan.Value
	for i := range x.entries {
		if x.entries[i].answer == nil {
			kept = append(kept, operations[i].Object)
		} else if firstAnswer == nil {
			firstAnswer = x.entries[i].answer
		}
	}
	if x.upload != nil {
		// Its map names the operations by their places, so it runs whole or not at all.
		x.settle(outcome{unsent: true})
		return &refusal{http.StatusBadRequest, x.headers, firstAnswer}
	}
	x.body = joinBodies(kept, true)
	return nil
}

func joinBodies(bodies []jsonscan.Value, asList bool) []byte {
	if !asList {
		return bodies[0]
	}
	w := jsonscan.Writer{Text: []byte("[")}
	for _, body := range bodies {
		w.Next().Raw(body)
	}
	return w.Literal("]").Text
}
