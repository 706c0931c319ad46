package proxy

import (
	"context"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"graphquota/internal/admission"
	"graphquota/internal/graphql/jsonscan"
	"graphquota/internal/overload"
	"graphquota/internal/proxy/frames"
	"graphquota/internal/proxy/intake"
)

// This file follows graphql-sse's single connection mode. A client reserves a stream with PUT, and opens it
// with the token that it gets. It then starts each operation with a request of its own, which is answered 202,
// and stops it with DELETE. The results come on the stream, under the operation's id.

var (
	errStreamElsewhere = &intake.Error{
		Status:  http.StatusNotFound,
		Message: "The event stream of this token is not open here. Open it first, and send its operations to the same replica.",
	}
	errOperationID = &intake.Error{Status: http.StatusBadRequest, Message: "The operationId must be a short string that no running operation has."}
)

// sharedStream is a stream, and the operations whose results it carries. A nil one has nothing to close.
type sharedStream struct {
	*stream
	token string

	mu sync.Mutex
	// operations is keyed by id, and is nil once the stream has closed.
	operations map[string]*joinedOperation
	// deserted is true once the client has gone. The stream is then read only to settle its queries and mutations.
	deserted atomic.Bool
}

// joinedOperation is an operation whose results come on a shared stream.
type joinedOperation struct {
	on    *sharedStream
	id    string
	owner overload.Owner
	// subscription is nil for a query or a mutation. The stream's mutex guards it.
	subscription *subscription
	// query is the flight of a query or a mutation, once the upstream has accepted it. patience is set once its client
	// has stopped it, and runs until we stop waiting for its end. The stream's mutex guards both.
	query    *flight
	patience *time.Timer
	// noteAnswer closes answered, when the operation's own request has been answered or has failed.
	answered   chan struct{}
	noteAnswer func()
}

// streamTokenOf reads a request as graphql-sse does.
func streamTokenOf(r *http.Request) string {
	if token := strings.Join(r.Header["X-Graphql-Event-Stream-Token"], ", "); token != "" || !strings.Contains(r.URL.RawQuery, "token=") {
		return token
	}
	return r.URL.Query().Get("token")
}

// share lets requests with a token join a stream, unless that token has one already.
func (f *Front) share(s *stream, token string) *sharedStream {
	shared := &sharedStream{stream: s, token: token, operations: map[string]*joinedOperation{}}
	if token != "" {
		f.shared.LoadOrStore(token, shared)
	}
	return shared
}

func (f *Front) sharedBy(token string) *sharedStream {
	found, _ := f.shared.Load(token)
	shared, _ := found.(*sharedStream)
	return shared
}

// controlsStream reports whether a request only reserves or opens a stream, or stops one of its operations.
// Another path, or another parameter, may be a persisted id.
func (x *exchange) controlsStream(passes bool) bool {
	method, path := x.r.Method, x.r.URL.Path
	if x.r.ContentLength != 0 || len(x.r.RequestURI) > longURL || !passes && path != "/" && path != "/graphql" && path != "/graphql/stream" {
		return false
	} else if method != http.MethodPut && (method != http.MethodGet && method != http.MethodDelete || x.streamToken == "") {
		return false
	}
	parameters, err := url.ParseQuery(x.r.URL.RawQuery)
	if delete(parameters, "token"); method == http.MethodDelete {
		delete(parameters, "operationId")
	}
	return err == nil && len(parameters) == 0
}

// leaveStream stops the operation that a request names, if that runs here. No quota can keep a client from that.
func (x *exchange) leaveStream() bool {
	s := x.front.sharedBy(x.streamToken)
	if s == nil || x.r.Method != http.MethodDelete {
		return false
	}
	o := s.find(x.r.URL.Query().Get("operationId"))
	return o != nil && o.leave(x.r.Header.Clone())
}

// leave is for an operation of which its client wants nothing more. A query or a mutation goes on at the upstream whatever
// we tell it, so we wait for its end. leave reports whether the operation was running.
func (o *joinedOperation) leave(header http.Header) bool {
	s := o.on
	stop := func() {
		if o.end(nil) {
			go s.stopUpstream(o.id, header)
		}
	}
	s.mu.Lock()
	running, waits := s.operations[o.id] == o, o.subscription == nil
	if running && waits && o.patience == nil {
		o.patience = time.AfterFunc(s.x.engine.Patience(), stop)
	}
	if s.mu.Unlock(); !waits {
		stop()
	}
	return running
}

// hangUp is for a stream whose client has gone.
func (s *stream) hangUp() {
	shared := s.shared
	if shared == nil {
		s.x.stop()
	} else if !shared.deserted.Swap(true) {
		// The caller may hold the stream's mutex.
		go func() {
			defer s.x.front.recoverFrom("leaving a stream")
			shared.mu.Lock()
			left := slices.Collect(maps.Values(shared.operations))
			if shared.mu.Unlock(); len(left) == 0 {
				s.x.stop()
			}
			for _, o := range left {
				o.leave(s.x.r.Header.Clone())
			}
		}()
	}
}

// joinStream notes the stream on which a request's results are to come, if it names one.
func (x *exchange) joinStream(call *call, operations []intake.Operation) error {
	token := x.streamToken
	if token == "" || len(operations) != 1 {
		return nil
	} else if err := call.Work.Spend(2 * jsonscan.ScanSteps(operations[0].Extensions)); err != nil {
		return err
	}
	operations[0].DisownOperationID()
	id, s := operations[0].Extensions.Get("operationId"), x.front.sharedBy(token)
	switch {
	case !id.Present(), s == nil && !mustFollow(x.engine):
		return nil
	case s == nil:
		return errStreamElsewhere
	case id.Kind() != jsonscan.String || len(id) > maxIDBytes:
		return errOperationID
	}
	call.Work.EndTurn() // The stream may be waiting for its client.
	o := &joinedOperation{on: s, id: id.Text(), owner: x.owner, answered: make(chan struct{})}
	o.noteAnswer = sync.OnceFunc(func() { close(o.answered) })
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.operations == nil || s.deserted.Load():
		return errStreamElsewhere
	case s.operations[o.id] != nil:
		return errOperationID
	case !x.front.open.Take(o.owner, operationBytes):
		return overload.ErrBusy
	}
	s.operations[o.id], x.joined = o, o
	return nil
}

// mustFollow reports whether a client would gain by results that we cannot match with their operations.
func mustFollow(engine *admission.Engine) bool {
	return engine.RequiresStreams() || engine.RequiresPrice() && engine.Needs().CorrectsUpward()
}

// adopt is for an operation that the upstream has accepted. The stream takes over the flight of a query or a mutation,
// to settle it by its results.
func (o *joinedOperation) adopt(f *flight) {
	defer o.noteAnswer()
	o.on.mu.Lock()
	defer o.on.mu.Unlock()
	if o.on.operations[o.id] == o && o.subscription == nil && f.admitted {
		o.query = new(*f)
		o.query.requests, o.query.answered = nil, nil
		f.admitted, f.running = false, nil
	}
}

// settleBy takes a result of a query or a mutation, and reports whether its client still wants it.
func (o *joinedOperation) settleBy(result jsonscan.Value) (wanted bool) {
	o.on.mu.Lock()
	defer o.on.mu.Unlock()
	if o.query != nil {
		o.query.settleByMessage(result)
	}
	return o.patience == nil
}

func (s *sharedStream) find(id string) *joinedOperation {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.operations[id]
}

// follow has the operation's events counted. They may come before its request has been answered.
func (o *joinedOperation) follow(subscription *subscription) {
	o.on.mu.Lock()
	defer o.on.mu.Unlock()
	if o.subscription = subscription; o.on.operations[o.id] != o {
		subscription.end()
	}
	subscription.watch(o.cut)
}

// cut ends the operation with a refusal, for its client and for the upstream.
func (o *joinedOperation) cut(refused *refusal) {
	if o.end(refused) {
		go o.on.stopUpstream(o.id, o.on.x.r.Header.Clone())
	}
}

// end reports whether the operation was still running.
func (o *joinedOperation) end(refused *refusal) bool {
	o.on.mu.Lock()
	defer o.on.mu.Unlock()
	return o.endLocked(refused)
}

func (o *joinedOperation) endLocked(refused *refusal) bool {
	s := o.on
	if s.operations[o.id] != o {
		return false
	}
	delete(s.operations, o.id)
	s.x.front.open.Release(o.owner, operationBytes)
	if o.patience != nil {
		o.patience.Stop()
	}
	if o.query != nil {
		o.query.close()
	}
	if s.deserted.Load() && len(s.operations) == 0 {
		s.x.stop()
	}
	if o.subscription.end(); refused != nil {
		_ = s.send(frames.OperationEnding(o.id, refused.body)) // A failure ends the whole stream.
	}
	return true
}

// withdraw takes back an operation that the upstream has not accepted. Its subscription stays with its request.
func (o *joinedOperation) withdraw() {
	if o != nil {
		o.on.mu.Lock()
		defer o.on.mu.Unlock()
		o.subscription = nil
		o.endLocked(nil)
		o.noteAnswer()
	}
}

// stopUpstream sends the request with which a client stops an operation.
func (s *sharedStream) stopUpstream(id string, header http.Header) {
	front, in := s.x.front, s.x.r
	defer front.recoverFrom("stopping an operation")
	ctx, cancel := context.WithTimeout(context.Background(), stallTime)
	defer cancel()
	to, parameters := *in.URL, in.URL.Query()
	parameters.Set("operationId", id)
	to.Scheme, to.Host, to.RawQuery = front.upstream.Scheme, front.upstream.Host, parameters.Encode()
	header.Del("Accept")
	s.x.setForwarding(header)
	request := &http.Request{Method: http.MethodDelete, URL: &to, Host: in.Host, Header: header}
	if response, err := front.forward.Transport.RoundTrip(request.WithContext(ctx)); err != nil {
		front.Monitor.UpstreamFailed(err)
	} else {
		_ = response.Body.Close() // It has said all that it has to.
	}
}

// pass sends a piece of the stream. Where operations must be followed, it drops the results of operations that
// did not join here, so that no way of starting one gets round that.
func (s *sharedStream) pass(piece []byte, isEvent bool) {
	completes, data := frames.ReadEvent(piece)
	id := data.Get("id")
	var subscription *subscription
	s.mu.Lock()
	o := s.operations[id.Text()]
	if o != nil {
		subscription = o.subscription
	}
	if s.mu.Unlock(); o != nil && subscription == nil {
		// A result may overtake the answer to its request, which has the flight until then.
		select {
		case <-o.answered:
		case <-time.After(stallTime):
		}
	}
	switch {
	case o == nil && isEvent && id.Present() && data.Get("payload").Present() && mustFollow(s.x.front.Engine()):
		return
	case isEvent && data.Get("payload") == nil && !isJSON(data) && mustFollow(s.x.front.Engine()):
		return // It is nested too deeply for us to read.
	case o != nil && completes:
		o.end(nil)
	case subscription != nil && isEvent:
		if refused := subscription.deliver(); refused != nil {
			o.cut(refused)
			return
		}
	case o != nil && isEvent && !o.settleBy(data.Get("payload")):
		return
	}
	if !s.deserted.Load() {
		_ = s.send(piece) // After a failure, the stream is deserted.
	}
}

func isJSON(text []byte) bool {
	_, err := jsonscan.Parse(text)
	return err == nil
}

// close ends every operation, with a refusal unless that is nil.
func (s *sharedStream) close(refused *refusal) {
	if s == nil {
		return
	}
	s.x.front.shared.CompareAndDelete(s.token, s)
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, o := range s.operations {
		o.endLocked(refused)
	}
	s.operations = nil
}
