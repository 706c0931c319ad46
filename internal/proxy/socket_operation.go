package proxy

import (
	"strconv"
	"sync"
	"time"

	"github.com/coder/websocket"

	"graphquota/internal/graphql/jsonscan"
	"graphquota/internal/overload"
	"graphquota/internal/proxy/intake"
)

// maxIDBytes bounds the id that a client gives an operation.
const maxIDBytes = 256

// socketOperation is an operation that runs on a WebSocket. The upstream knows it by an id of ours, so that its
// client can stop it and use its id again while the upstream still works on it.
type socketOperation struct {
	flight
	// settling guards the flight, once the operation has been sent.
	settling     sync.Mutex
	id, clientID jsonscan.Value
	// stopped is true once the client wants nothing more of it, and patience then runs until we stop waiting for
	// its end. The socket's mutex guards both.
	stopped  bool
	patience *time.Timer
}

// start admits an operation and passes it on, or answers it. It reports whether it was admitted.
func (s *socket) start(m intake.Message) (admitted bool, err error) {
	s.starting.Lock()
	defer s.starting.Unlock()
	s.mu.Lock()
	inUse, draining := s.byClientID[string(m.ID)] != nil, s.draining
	s.mu.Unlock()
	switch {
	case !s.initialised || !m.ID.Present() || len(m.ID) > maxIDBytes:
		return false, websocket.CloseError{Code: closeBadRequest, Reason: "An operation needs a short id, and must follow connection_init."}
	case inUse:
		return false, websocket.CloseError{Code: closeIDInUse, Reason: "An operation with this id is running."}
	case draining:
		return false, nil // The client tries again when the connection has closed.
	}

	s.identify()
	s.started++
	o := &socketOperation{id: jsonscan.Value(`"` + strconv.FormatUint(s.started, 10) + `"`), clientID: append(jsonscan.Value{}, m.ID...)}
	o.client = s.caller
	if answer := o.admitPayload(s, m.Payload); answer != nil {
		return false, s.sendError(o.clientID, answer)
	}
	o.requests, o.headers = nil, nil // They would keep the message in memory.
	if o.isSubscription() {
		// `concurrent` holds a subscription only while it is set up, and neither protocol says when that is.
		o.settle(outcome{})
		// It is watched only once it has been sent, so that its end cannot overtake its start.
		defer o.openSubscription().watch(func(refused *refusal) { s.cut(o, refused) })
	}
	s.mu.Lock()
	s.operations[string(o.id)], s.byClientID[string(o.clientID)] = o, o
	s.mu.Unlock()
	return true, s.send(s.upstream, intake.Message{Type: m.Type, ID: o.id, Payload: m.Payload})
}

// admitPayload returns the response that the client gets in place of the upstream's, or nil.
func (o *socketOperation) admitPayload(s *socket, payload jsonscan.Value) jsonscan.Value {
	call := o.front.beginFor(s.ctx, o.owner)
	defer call.end()
	operation, err := intake.ReadOperation(call.Work, payload)
	// Some routers take the headers of one operation from its extensions.
	for _, header := range []string{"authorization", o.engine.Policy().Callers.KeyHeader} {
		if err == nil && header != "" && intake.Credentials(operation.Extensions, header) != nil {
			err = errOwnCredentials
		}
	}
	if err == nil && !o.front.open.Take(o.owner, operationBytes) {
		err = overload.ErrBusy
	}
	if err != nil {
		return o.front.refusalFor(o.engine, call, err).body
	}
	var answer jsonscan.Value
	if refused := o.admit(call, []intake.Operation{operation}); refused != nil {
		answer = refused.body
	} else {
		o.learnKind(call)
		answer = o.entries[0].answer
	}
	if answer != nil {
		o.end()
	}
	return answer
}

var errOwnCredentials = &intake.Error{Message: "An operation cannot bring credentials of its own. Send them with connection_init."}

func (o *socketOperation) end() {
	o.settling.Lock()
	defer o.settling.Unlock()
	o.close()
	o.front.open.Release(o.owner, operationBytes)
}

// settleBy takes a result of a query or a mutation, and returns it as the client is to get it.
func (o *socketOperation) settleBy(result jsonscan.Value) jsonscan.Value {
	o.settling.Lock()
	defer o.settling.Unlock()
	return o.settleByMessage(result)
}

// sendError ends an operation with the errors of a response.
func (s *socket) sendError(id, response jsonscan.Value) error {
	if !s.isLegacy() {
		return s.send(s.client, intake.Message{Type: "error", ID: id, Payload: response.Get("errors")})
	}
	if err := s.send(s.client, intake.Message{Type: "data", ID: id, Payload: response}); err != nil {
		return err
	}
	return s.send(s.client, intake.Message{Type: "complete", ID: id})
}

// cancel stops a subscription. A query or a mutation goes on at the upstream whatever we tell it, so we wait for its end.
// It reports whether the operation was running.
func (s *socket) cancel(m intake.Message) bool {
	s.mu.Lock()
	o := s.byClientID[string(m.ID)]
	if o != nil {
		o.stopped = true
		if delete(s.byClientID, string(m.ID)); !o.isSubscription() {
			o.patience = time.AfterFunc(o.engine.Patience(), func() { s.abandon(o) })
		}
	}
	s.mu.Unlock()
	if o != nil && o.isSubscription() {
		s.abandon(o)
	}
	return o != nil
}

// cut ends a subscription with a refusal.
func (s *socket) cut(o *socketOperation, refused *refusal) {
	if s.abandon(o) {
		_ = s.sendError(o.clientID, refused.body) // If the client has gone, there is no one to tell.
	}
}

// abandon ends an operation, and tells the upstream to stop it. It reports whether it was still running.
func (s *socket) abandon(o *socketOperation) bool {
	stop := intake.Message{Type: "complete", ID: o.id}
	if s.isLegacy() {
		stop.Type = "stop"
	}
	running := s.remove(o)
	if running {
		_ = s.send(s.upstream, stop) // If the connection has closed, that has stopped it.
	}
	return running
}

// remove ends an operation, and reports whether it was still running.
func (s *socket) remove(o *socketOperation) bool {
	s.mu.Lock()
	_, running := s.operations[string(o.id)]
	if delete(s.operations, string(o.id)); running && !o.stopped {
		delete(s.byClientID, string(o.clientID))
	}
	if o.patience != nil {
		o.patience.Stop()
	}
	s.mu.Unlock()
	if running {
		o.end()
	}
	return running
}

// fromUpstream passes a message on to the client. If that has gone, it still settles the operations that end.
func (s *socket) fromUpstream(m intake.Message) {
	if m.ID == nil {
		_ = s.send(s.client, m)
		return
	}
	s.mu.Lock()
	o := s.operations[string(m.ID)]
	wanted := o != nil && !o.stopped
	s.mu.Unlock()
	switch {
	case o == nil:
		return
	case m.Type == "complete" || m.Type == "error":
		s.remove(o)
		defer s.closeIfDrained()
	case !o.isSubscription():
		m.Payload = o.settleBy(m.Payload)
	case wanted:
		if refused := o.subscription.deliver(); refused != nil {
			s.cut(o, refused)
			return
		}
	}
	if m.ID = o.clientID; wanted {
		_ = s.send(s.client, m)
	}
}

// drain ends the subscriptions, and closes the connection once the other operations have ended too, or have had
// their time. It follows the client's leaving, or the proxy's closing.
func (s *socket) drain() {
	s.starting.Lock()
	defer s.starting.Unlock()
	s.mu.Lock()
	s.draining = true
	var subscriptions []*socketOperation
	for _, o := range s.operations {
		if o.isSubscription() {
			subscriptions = append(subscriptions, o)
		}
	}
	s.mu.Unlock()
	for _, o := range subscriptions {
		s.abandon(o)
	}
	stopAfter(s.ctx, s.stop, s.upgrade.engine.Patience())
	s.closeIfDrained()
}

func (s *socket) closeIfDrained() {
	s.mu.Lock()
	drained := s.draining && len(s.operations) == 0
	s.mu.Unlock()
	if drained {
		// Closing waits for the peer's answer, which the goroutine that reads the upstream must be free to take.
		go func() {
			s.closeClient(nil)
			_ = s.upstream.Close(websocket.StatusNormalClosure, "") // It may have closed already.
		}()
	}
}

// endAll settles what was still running when the upstream's connection closed. A client can have it closed by
// sending what the upstream rejects. Its queries then go on there unseen, and so they keep their leases.
func (s *socket) endAll(cause error) {
	status := websocket.CloseStatus(cause)
	goesOn := status > websocket.StatusGoingAway
	s.mu.Lock()
	left := s.operations
	s.operations = nil
	s.mu.Unlock()
	for _, o := range left {
		if goesOn && !o.isSubscription() {
			time.AfterFunc(o.engine.Patience(), o.end)
		} else {
			o.end()
		}
	}
}
