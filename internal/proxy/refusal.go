package proxy

import (
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"

	"graphquota/internal/admission"
	"graphquota/internal/graphql/jsonscan"
	"graphquota/internal/overload"
	"graphquota/internal/proxy/intake"
	"graphquota/internal/reply"
)

// The codes of the errors that only the proxy gives. None is the refusal of a policy.
const (
	codeBadRequest  = "BAD_REQUEST"
	codeUnreachable = "UPSTREAM_UNAVAILABLE"
)

var unreachable = errorResponse(http.StatusBadGateway, codeUnreachable, "The GraphQL server did not answer.")

func errorResponse(status int, code reply.Code, message string) *refusal {
	var body jsonscan.Writer
	reply.WriteResponse(&body, &reply.Refusal{Code: code, Message: message}, &reply.Report{})
	return &refusal{status: status, body: body.Text}
}

// refusalFor answers a request that could not be read. It is refused in every mode, since we cannot tell what
// the upstream would make of it.
func (f *Front) refusalFor(engine *admission.Engine, call *call, err error) *refusal {
	if errors.Is(err, overload.ErrBusy) || errors.Is(err, errTooLarge) {
		return refusalOf(f.step(engine, call, RequestStage, func() *admission.Result { return engine.TurnAway(&call.Call, err) }))
	}
	f.Monitor.Ambiguous()
	if ambiguous, ok := errors.AsType[*intake.Error](err); ok {
		return errorResponse(ambiguous.Status, codeBadRequest, ambiguous.Message)
	}
	return errorResponse(http.StatusBadRequest, codeBadRequest, "The body cannot be read: "+err.Error()+".")
}

// fail answers a request whose body may not have been read to its end.
func (x *exchange) fail(err error) {
	call := x.front.begin(x.r.Context())
	defer call.end()
	x.refuse(x.front.refusalFor(x.engine, call, err))
}

// refuse answers in place of the upstream, in a way that a browser may read.
func (x *exchange) refuse(r *refusal) {
	if !x.hasArrived {
		// The server reads the rest of a short body before it answers. A client must not hold its place that way.
		_ = http.NewResponseController(x.w).SetReadDeadline(time.Now().Add(time.Second))
		overload.CloseAfterReply(x.w, x.r)
	}
	header := x.w.Header()
	setHeaders(header, r.headers)
	header.Set("Content-Type", x.refusalType())
	header.Set("Content-Length", strconv.Itoa(len(r.body)))
	header.Set("Cache-Control", "no-store")
	if origin := x.r.Header.Get("Origin"); origin != "" {
		header.Set("Access-Control-Allow-Origin", origin)
		header.Set("Access-Control-Allow-Credentials", "true")
		header.Set("Vary", "Origin")
		expose(header, r.headers)
	}
	x.w.WriteHeader(r.status)
	_, _ = pacedWriter{x.w}.Write(r.body) // If the client has gone, there is no one to tell.
}

func (x *exchange) refusalType() string { return reply.MediaType(x.r.Header["Accept"]) }

func setHeaders(header http.Header, lines []headerLine) {
	for _, line := range lines {
		header.Set(line.name, line.value)
	}
}

// expose lets a browser's scripts read our headers.
func expose(header http.Header, lines []headerLine) {
	const exposed = "Access-Control-Expose-Headers"
	names := header.Values(exposed)
	for _, line := range lines {
		names = append(names, line.name)
	}
	if len(lines) > 0 {
		header.Set(exposed, strings.Join(names, ", "))
	}
}
