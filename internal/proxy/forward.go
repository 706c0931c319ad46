package proxy

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"slices"
	"strings"
	"time"

	"graphquota/internal/admission"
	"graphquota/internal/overload"
	"graphquota/internal/proxy/intake"
	"graphquota/internal/router/inflight"
)

// forward passes the request on. A server goes on working when its client hangs up, so we go on waiting for it.
func (x *exchange) forward() {
	// By the values of the server's context, ReverseProxy knows to break off a response that the upstream has.
	ctx, stop := context.WithCancel(context.WithValue(context.WithoutCancel(x.r.Context()), exchangeKey{}, x))
	x.stop = stop
	patience := x.engine.Patience()
	switch {
	case x.joined != nil && x.mayNeverEnd():
		x.joined.follow(x.openSubscription())
	case x.isSubscription():
		x.openSubscription().watch(func(*refusal) { stop() })
		// Some servers send no headers until they have an event, and so would hold up a shutdown.
		defer context.AfterFunc(x.front.closing, stop)()
		patience = 0
	case !x.admitted:
		patience = 0
	}
	defer context.AfterFunc(x.r.Context(), func() { stopAfter(ctx, stop, patience) })()
	if answered := x.answered; answered != nil {
		defer context.AfterFunc(x.r.Context(), func() { answered(admission.Answer{Withdrawn: true}) })()
	}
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
	case len(x.body) > overload.SmallCall:
		out.Body, out.ContentLength = io.NopCloser(inTurns{bytes.NewReader(x.body), &x.transfer}), int64(len(x.body))
	case len(x.body) > 0:
		out.Body, out.ContentLength = io.NopCloser(bytes.NewReader(x.body)), int64(len(x.body))
	default:
		out.Body, out.ContentLength = nil, 0
	}
	// A response that we may have to read must be whole, and in an encoding that we know.
	if x.readsResponse() || x.running != nil {
		out.Header.Del("Range")
		if out.Header.Del("Accept-Encoding"); acceptsGzip(r.In.Header) {
			out.Header.Set("Accept-Encoding", "gzip")
		}
	}
	// A server that echoed one of these would let the client report its own use.
	for _, unit := range x.engine.Needs().Units {
		out.Header.Del(unit.Header)
	}
	// Events are counted, and errors put between them, only in a stream that is not compressed.
	if needs := x.engine.Needs(); (needs.Subscriptions || x.engine.WatchesEvents() || needs.Corrects()) && x.asksForStream() {
		out.Header.Del("Accept-Encoding")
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
	keepForwarding(out, in)
	if peer, _, err := net.SplitHostPort(x.r.RemoteAddr); err == nil {
		out["X-Forwarded-For"] = []string{strings.Join(append(slices.Clip(in["X-Forwarded-For"]), peer), ", ")}
	}
	if delete(out, requestHeader); x.running != nil {
		out[requestHeader] = []string{x.value}
	}
}

// keepForwarding puts back the headers that ReverseProxy removes.
func keepForwarding(out, in http.Header) {
	for _, name := range []string{"Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto"} {
		if in[name] != nil {
			out[name] = in[name]
		}
	}
}

var requestHeader = http.CanonicalHeaderKey(inflight.Header)

// failUpstream answers a request that the upstream has not. Its cost comes back if it never got there.
func (x *exchange) failUpstream(err error) {
	if errors.Is(err, errTakenOver) {
		return
	} else if refused := x.subscription.refusal(); refused != nil {
		x.refuse(refused)
		return
	}
	if refused, ok := errors.AsType[*intake.Error](err); ok {
		x.fail(refused)
		return
	}
	if x.r.Context().Err() == nil && (x.subscription == nil || x.front.closing.Err() == nil) {
		x.front.Monitor.UpstreamFailed(err)
	}
	x.settle(outcome{unsent: wasNotSent(err), failed: true})
	x.refuse(unreachable)
}

func wasNotSent(err error) bool {
	failure, ok := errors.AsType[*net.OpError](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	return ok && failure.Op == "dial" || untrusted || notTLS
}
