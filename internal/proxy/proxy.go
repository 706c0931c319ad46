// Package proxy is the transport that needs no coprocessor protocol. [Front] stands in front of any GraphQL
// server, and [Subgraphs] between a router and its subgraphs. Both take the steps of package admission, and
// decide nothing themselves.
package proxy

import (
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"sync"
	"time"

	"graphquota/internal/admission"
	"graphquota/internal/graphql/operation"
	"graphquota/internal/overload"
	"graphquota/internal/pricing"
	"graphquota/internal/router"
	"graphquota/internal/router/inflight"
)

// The names of the proxy's stages in metrics and traces.
const (
	RequestStage = "proxy.request"
	FetchStage   = "proxy.fetch"
)

// Core is the sidecar that a proxy is part of.
type Core struct {
	// Engine returns the engine of the policy in force.
	Engine  func() *admission.Engine
	Guard   *overload.Guard
	Monitor Monitor
	// Running is nil unless some subgraphs are behind us.
	Running *inflight.Requests
	// StoreAway, unless nil, reports whether the shared store is failing.
	StoreAway func() bool
}

// Monitor is told what happens in a proxy.
type Monitor interface {
	router.Monitor
	// Ambiguous is told of a request that was not passed on, because servers could read it differently.
	Ambiguous()
	// UpstreamFailed is told of a request or a fetch that got no answer.
	UpstreamFailed(cause error)
	// Unattributed is told of a fetch that does not belong to a running request.
	Unattributed(subgraph string)
	// Unsupported is told of a request that goes without some parts of the policy, and of their names.
	Unsupported(parts string)
}

// call is what it takes to take steps, for a moment.
type call struct {
	admission.Call
	work   overload.Work
	source pricing.Request
}

var calls = sync.Pool{New: func() any { return new(call) }}

// begin starts a call with a new deadline. Its work stops if ctx ends.
func (c *Core) begin(ctx context.Context) *call {
	started, now := calls.Get().(*call), time.Now()
	started.work = c.Guard.Begin(ctx, now)
	started.Reuse(ctx, now, &started.work)
	return started
}

// beginFor is begin for an owner that is known.
func (c *Core) beginFor(ctx context.Context, owner overload.Owner) *call {
	started := c.begin(ctx)
	started.work.Identify(owner)
	return started
}

// end makes the call's results invalid.
func (c *call) end() {
	c.work.End()
	c.source = pricing.Request{} // It would keep the request's body in memory.
	calls.Put(c)
}

// step takes a step that can refuse. After a panic, it returns what on_failure says.
func (c *Core) step(engine *admission.Engine, call *call, stage string, take func() *admission.Result) (result *admission.Result) {
	began := call.Now
	defer func() {
		if cause := recover(); cause != nil {
			c.Monitor.Panicked(fmt.Errorf("at %s: %v", stage, cause))
			result = engine.AfterPanic(&call.Call)
		}
		c.Monitor.Answered(call.Context, stage, began, result)
	}()
	return take()
}

// pricerOf trusts @skip and @include no further than any router deserves, since the upstream may be one.
func pricerOf(engine *admission.Engine) pricing.Pricer {
	return engine.Schemas().Latest().Behind(operation.Hive)
}

// newTransport returns the client of an upstream. It never uses the environment's proxy.
func newTransport() *http.Transport {
	return &http.Transport{
		DialContext:         (&net.Dialer{Timeout: 5 * time.Second}).DialContext,
		TLSHandshakeTimeout: 5 * time.Second,
		DisableCompression:  true,
		MaxIdleConnsPerHost: 1024,
		// Node closes a connection after five idle seconds, and a POST that crossed with that would fail.
		IdleConnTimeout: 4 * time.Second,
	}
}

// newReverseProxy returns a proxy whose errors go to its handler alone, and so are logged at a bounded rate.
func newReverseProxy(transport http.RoundTripper) httputil.ReverseProxy {
	return httputil.ReverseProxy{Transport: transport, BufferPool: copyBuffers{}, ErrorLog: log.New(io.Discard, "", 0)}
}

// copyBuffers are small, since an idle stream holds one.
type copyBuffers struct{}

const copyBytes = 8 << 10

var copyBufferPool = sync.Pool{New: func() any { return new([copyBytes]byte) }}

func (copyBuffers) Get() []byte { return copyBufferPool.Get().(*[copyBytes]byte)[:] }

func (copyBuffers) Put(buffer []byte) { copyBufferPool.Put((*[copyBytes]byte)(buffer)) }

// recoverFrom is deferred by a goroutine, whose panic would otherwise end the process.
func (c *Core) recoverFrom(work string) {
	if cause := recover(); cause != nil {
		c.Monitor.Panicked(fmt.Errorf("%s: %v", work, cause))
	}
}
