// Package server is the sidecar's HTTP side: the stage listener that the router calls, and the ops
// listener for probes, metrics and the admin API.
package server

import (
	"errors"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/gin-gonic/gin"

	"graphquota/internal/observe/metrics"
	"graphquota/internal/observe/tracing"
	"graphquota/internal/overload"
	"graphquota/internal/router"
	"graphquota/internal/router/inflight"
)

// stageIdleTimeout is long, since the router does not retry: a connection that we closed just as it was being
// used would fail a client's request. Both routers close an idle one long before this. It holds for a new
// connection too, since in a burst a router opens some that it does not use until the next one.
const stageIdleTimeout = 10 * time.Minute

func init() { gin.SetMode(gin.ReleaseMode) }

// stageHandler takes the router's calls.
type stageHandler struct {
	Options
	// leaving asks the router to drop each connection after its reply.
	leaving atomic.Bool
}

var typeJSON = []string{"application/json"}

func (h *stageHandler) server() *http.Server {
	engine := gin.New()
	engine.POST("/*path", h.answer)
	engine.GET("/*path", h.answer)
	engine.NoRoute(h.wrongRoute)
	var protocols http.Protocols
	protocols.SetHTTP1(true)
	protocols.SetUnencryptedHTTP2(true)
	server := &http.Server{
		Handler: engine, Protocols: &protocols, MaxHeaderBytes: maxHeaderBytes, ReadTimeout: readTimeout,
		IdleTimeout: stageIdleTimeout,
		// A large call that waits for room must not use up the flow-control window that it shares with
		// the other calls of its connection.
		HTTP2: &http.HTTP2Config{
			MaxConcurrentStreams: 250, MaxReceiveBufferPerStream: overload.SmallCall, MaxReceiveBufferPerConnection: 256 * overload.SmallCall,
			MaxReadFrameSize: overload.SmallCall, WriteByteTimeout: overload.TransferTimeout,
		},
	}
	boundConnections(server, 512, 4096, 250*time.Millisecond)
	return server
}

func (h *stageHandler) wrongRoute(c *gin.Context) {
	h.Metrics.BadCall(metrics.WrongRoute)
	c.Header("Connection", "close")
	// net/http reads the rest of a short body before it closes. A stranger must not hold its place that way.
	_ = http.NewResponseController(c.Writer).SetReadDeadline(time.Now().Add(10 * time.Millisecond))
	c.String(http.StatusNotFound, "Stage calls go to POST /, or to POST /SECRET under --stage-secret. Probes and metrics are on the ops port.\n")
}

func (h *stageHandler) answer(c *gin.Context) {
	path, known := h.Secrets.Cut(c.Request.URL.Path)
	subgraph, isFetch := strings.CutPrefix(path, inflight.SubgraphsPath)
	isFetch = isFetch && h.Subgraphs != nil
	isStage := c.Request.Method == http.MethodPost && (path == "" || path == "/" || path == router.ChainPath)
	if !known || !isFetch && !isStage {
		h.wrongRoute(c)
		return
	}
	if !connectionOf(c.Request).keep() {
		overload.CloseAfterReply(c.Writer, c.Request)
	}
	if isFetch {
		h.Subgraphs.Serve(c.Writer, c.Request, subgraph)
		return
	}
	failure := h.reply(c, path == router.ChainPath)
	if failure == nil {
		return
	}
	// The call holds no room any more.
	select {
	case <-c.Request.Context().Done():
	case <-time.After(time.Until(failure.NotBefore)):
	}
	// The router ignores our status. It fails the client's request because this body is not JSON.
	timed(c).String(http.StatusBadGateway, "the chained call failed: %s\n", failure.Reason)
}

// reply answers a call, unless it returns the reason for which a chained call must fail.
func (h *stageHandler) reply(c *gin.Context, mustChain bool) *router.ChainError {
	request, maxSize := router.Shorten(c.Request)
	call, err := h.Guard.Receive(c.Writer, request, maxSize)
	if err != nil {
		h.Metrics.BadCall(metrics.Unreadable)
		timed(c).String(http.StatusBadRequest, "cannot read the call: %v\n", err)
		return nil
	}
	defer call.End()

	ctx := c.Request.Context()
	if h.Tracing {
		ctx = tracing.Continue(ctx, c.Request.Header)
	}
	shortened := maxSize > router.MaxCallSize && call.Unread == nil
	if shortened {
		call.Unread = overload.ErrTooLarge
	}
	call.Reply, err = h.Adapter.Reply(ctx, router.Call{
		Now: call.Arrived, Payload: call.Body, Unread: call.Unread, Shortened: shortened, Work: &call.Work, Header: c.Request.Header, MustChain: mustChain,
	}, call.Reply)
	if failure, ok := errors.AsType[*router.ChainError](err); ok {
		return failure
	} else if err != nil {
		h.Metrics.BadCall(metrics.Malformed)
		timed(c).String(http.StatusBadRequest, "not a stage call: %v\n", err)
		return nil
	}

	headers := c.Writer.Header()
	headers["Content-Type"] = typeJSON
	headers["Date"] = nil
	if h.leaving.Load() {
		headers.Set("Connection", "close")
	}
	_, _ = timed(c).Writer.Write(call.Reply) // If the router has gone, there is no one to tell.
	return nil
}

// timed starts the time for writing a reply. The server's own WriteTimeout would also count the wait
// for a chained coprocessor, which the policy sets.
func timed(c *gin.Context) *gin.Context {
	_ = http.NewResponseController(c.Writer).SetWriteDeadline(time.Now().Add(overload.TransferTimeout)) // Both protocols have deadlines.
	return c
}
