package proxy

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"strings"
	"time"

	"graphquota/internal/graphql/jsonscan"
	"graphquota/internal/overload"
	"graphquota/internal/proxy/intake"
	"graphquota/internal/router/inflight"
)

// exchange is one HTTP request in front of the upstream, and its response.
type exchange struct {
	flight
	w       http.ResponseWriter
	r       *http.Request
	head    intake.Head
	arrived func()
	// hasArrived is true once the request has been read, and isOpen once it counts towards MaxOpen.
	hasArrived, isOpen bool
	held               holding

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
	x.arrived()
}

func (x *exchange) release() {
	x.close()
	x.held.release()
	if x.isOpen {
		x.front.open.Release(x.owner, 1)
	}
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
	refused := x.admit(call, nil, false)
	if refused != nil {
		x.refuse(refused)
	}
	x.close()
	return refused != nil
}

// readBody reads the body, or of an upload the operations and the map, whose paths it returns.
func (x *exchange) readBody(passes bool) (paths map[string][]string, err error) {
	x.held = holding{shares: x.front.bytes, owner: x.owner}
	size := x.r.ContentLength
	if size == 0 {
		x.head.Format = intake.Other
		return nil, nil
	} else if size > MaxBody && x.head.Format != intake.Multipart {
		return nil, errTooLarge
	}
	var body io.Reader = &pacedBody{x.r.Body, http.NewResponseController(x.w), stallTime}
	if x.head.Gzip {
		// It is passed on as we read it, so that a second member of the stream hides nothing.
		if body, err = x.unzip(body); err != nil {
			return nil, err
		}
		size = -1
	}
	if x.head.Format != intake.Multipart {
		x.body, err = x.held.readAll(body, size)
		return nil, err
	}
	var hasOperations bool
	switch x.upload, hasOperations, err = intake.OpenUpload(body, x.head.Boundary); {
	case err != nil || passes && !hasOperations:
		return nil, err
	case !hasOperations:
		return nil, &intake.Error{Status: http.StatusBadRequest, Message: `The first part of an upload must be "operations".`}
	}
	if x.body, err = x.held.readAll(x.upload.Operations(), -1); err != nil {
		return nil, err
	}
	return x.upload.ReadMap(x.body)
}

// unzip returns a reader whose work takes turns with other heavy work, since a few bytes can unpack to megabytes.
func (x *exchange) unzip(body io.Reader) (io.Reader, error) {
	if x.head.Format == intake.Multipart {
		return nil, &intake.Error{Status: http.StatusUnsupportedMediaType, Message: "An upload must not be compressed as a whole."}
	}
	packed, err := x.held.readAll(body, x.r.ContentLength)
	if err != nil {
		return nil, err
	}
	call := x.front.beginFor(x.r.Context(), x.owner)
	defer call.end()
	text, err := unpack(call.Work, &x.held, packed)
	return bytes.NewReader(text), err
}

// unpack decompresses gzip, as metered work.
func unpack(work *overload.Work, held *holding, packed []byte) ([]byte, error) {
	defer work.EndTurn()
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	return held.readAll(meteredReader{reader, work}, -1)
}

type meteredReader struct {
	io.Reader
	work *overload.Work
}

func (r meteredReader) Read(buffer []byte) (int, error) {
	n, err := r.Reader.Read(buffer)
	r.work.EndLongTurn()
	if stopped := r.work.Spend(jsonscan.CopySteps(buffer[:n])); stopped != nil {
		return n, stopped
	}
	return n, err
}

// judge reads the request's operations and admits them, unless the request passes uncounted.
func (x *exchange) judge(passes bool, paths map[string][]string) *refusal {
	call := x.front.beginFor(x.r.Context(), x.owner)
	defer call.end()
	if passes && (x.upload == nil || x.body == nil) && !x.head.MayCarry(call.Work, x.body) {
		return nil
	}
	request, err := x.head.Read(call.Work, x.body)
	if err == nil {
		err = intake.CheckPaths(call.Work, request, paths)
	}
	// A path or a parameter may be a persisted id, but the page of GraphiQL has neither.
	isPage := (x.r.URL.Path == "/" || x.r.URL.Path == "/graphql") && x.r.URL.RawQuery == "" && len(x.body) == 0
	if err == nil && len(request.Operations) == 0 && !isPage && x.engine.RequiresPrice() {
		err = errNoOperation
	}
	if err != nil {
		return x.front.refusalFor(x.engine, call, err)
	}
	accept := x.r.Header.Get("Accept")
	if refused := x.admit(call, request.Operations, strings.Contains(accept, "event-stream") || strings.Contains(accept, "multipart")); refused != nil {
		return refused
	}
	if x.isBatch = request.IsBatch; x.passedOn() > 0 && x.passedOn() < len(x.entries) {
		return x.leaveOutAnswered(request.Operations)
	}
	return nil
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

// forward passes the request on. A server goes on working when its client hangs up, so we go on waiting for it.
func (x *exchange) forward() {
	ctx, stop := context.WithCancel(context.WithValue(context.Background(), exchangeKey{}, x))
	defer stop()
	x.stop = stop
	patience := x.engine.Patience()
	if !x.admitted || x.isSubscription() {
		patience = 0
	}
	defer context.AfterFunc(x.r.Context(), func() { stopAfter(ctx, stop, patience) })()
	x.front.forward.ServeHTTP(pacedWriter{x.w}, x.r.WithContext(ctx))
	pacedWriter{x.w}.allowTime()
}

// stopAfter calls stop once the time has passed, unless ctx has ended by then.
func stopAfter(ctx context.Context, stop context.CancelFunc, patience time.Duration) {
	timer := time.AfterFunc(patience, stop)
	context.AfterFunc(ctx, func() { timer.Stop() })
}

// rewrite makes the upstream's request.
func (x *exchange) rewrite(r *httputil.ProxyRequest) {
	out := r.Out
	out.URL.Scheme, out.URL.Host, out.URL.RawQuery = x.front.upstream.Scheme, x.front.upstream.Host, r.In.URL.RawQuery
	x.setForwarding(out.Header)
	out.Header.Del("Expect")
	out.Header.Del("Content-Encoding")
	out.Trailer, out.TransferEncoding = nil, nil
	// A client could have had this one dropped, by naming it in Connection.
	if contentType := r.In.Header["Content-Type"]; contentType != nil {
		out.Header["Content-Type"] = contentType
	}
	switch {
	case x.upload != nil:
		out.Body, out.ContentLength = io.NopCloser(x.upload), -1
		out.Header.Set("Content-Type", x.upload.ContentType())
	case len(x.body) > 0:
		out.Body, out.ContentLength = io.NopCloser(bytes.NewReader(x.body)), int64(len(x.body))
	default:
		out.Body, out.ContentLength = nil, 0
	}
	// A response that we may have to read can only be in an encoding that we know.
	if x.readsResponse() || x.running != nil {
		if out.Header.Del("Accept-Encoding"); acceptsGzip(r.In.Header) {
			out.Header.Set("Accept-Encoding", "gzip")
		}
	}
}

func acceptsGzip(header http.Header) bool {
	for coding := range strings.SplitSeq(header.Get("Accept-Encoding"), ",") {
		if name, weight, _ := strings.Cut(strings.ReplaceAll(coding, " ", ""), ";"); name == "gzip" {
			return weight == "" || strings.Trim(weight, "q=0.") != ""
		}
	}
	return false
}

// setForwarding sets the headers that say where a request came from, and which it is.
func (x *exchange) setForwarding(out http.Header) {
	in := x.r.Header
	if peer, _, err := net.SplitHostPort(x.r.RemoteAddr); err == nil {
		out["X-Forwarded-For"] = []string{strings.Join(append(in["X-Forwarded-For"][:len(in["X-Forwarded-For"]):len(in["X-Forwarded-For"])], peer), ", ")}
	}
	for _, name := range []string{"Forwarded", "X-Forwarded-Host", "X-Forwarded-Proto"} {
		if in[name] != nil {
			out[name] = in[name]
		}
	}
	if delete(out, requestHeader); x.running != nil {
		out[requestHeader] = []string{x.value}
	}
}

var requestHeader = http.CanonicalHeaderKey(inflight.Header)

// failUpstream answers a request that the upstream has not. Its cost comes back if it never got there.
func (x *exchange) failUpstream(err error) {
	if refused, ok := errors.AsType[*intake.Error](err); ok {
		x.fail(refused)
		return
	}
	if x.r.Context().Err() == nil {
		x.front.Monitor.UpstreamFailed(err)
	}
	x.settle(outcome{unsent: wasNotSent(err)})
	x.refuse(unreachable)
}

func wasNotSent(err error) bool {
	failure, ok := errors.AsType[*net.OpError](err)
	return ok && failure.Op == "dial"
}
