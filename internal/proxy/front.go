package proxy

import (
	"context"
	"crypto/rand"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"graphquota/internal/overload"
	"graphquota/internal/proxy/intake"
)

const (
	// heldBytes bounds the bodies that are in memory, beyond the first freeBytes of each.
	heldBytes = 64 << 20
	// longURL is the length from which a URL is read in a turn.
	longURL = 4 << 10
)

// Front stands between clients and a GraphQL server. It is safe for concurrent use.
type Front struct {
	Core
	upstream *url.URL
	pass     []string

	forward     httputil.ReverseProxy
	texts       *texts
	open, bytes *overload.Shares
	unsupported atomic.Pointer[unsupported]
	// Each request's id is idPrefix and a number.
	idPrefix string
	ids      atomic.Uint64

	// subscriptions has each open *subscription as a key, and shared each *sharedStream under its token.
	subscriptions, shared sync.Map

	// closing ends when streams are to be closed. exchanges counts all that are open, detached ones too.
	closing   context.Context
	close     context.CancelFunc
	exchanges sync.WaitGroup
}

// NewFront returns a proxy for the origin upstream. The paths in pass are exact, or prefixes that end in a slash.
func NewFront(core Core, upstream *url.URL, pass []string) *Front {
	f := &Front{
		Core: core, upstream: upstream, pass: pass, forward: newReverseProxy(newTransport()), texts: newTexts(),
		open: newOpenShares(), bytes: overload.NewShares(heldBytes),
		idPrefix: rand.Text()[:12] + "-",
	}
	f.closing, f.close = context.WithCancel(context.Background())
	f.forward.Rewrite = func(r *httputil.ProxyRequest) { exchangeOf(r.In).rewrite(r) }
	f.forward.ModifyResponse = func(r *http.Response) error { return exchangeOf(r.Request).respond(r) }
	f.forward.ErrorHandler = func(_ http.ResponseWriter, r *http.Request, err error) { exchangeOf(r).failUpstream(err) }
	go f.watchSubscriptions()
	return f
}

// CloseStreams ends every subscription, and closes each WebSocket once its other operations have finished.
func (f *Front) CloseStreams() { f.close() }

// AwaitSockets returns when all WebSockets and streams have closed, or when ctx ends. An HTTP server does not wait for them.
func (f *Front) AwaitSockets(ctx context.Context) {
	ctx, closed := context.WithCancel(ctx)
	go func() {
		defer closed()
		f.exchanges.Wait()
	}()
	<-ctx.Done()
}

// Serve answers a client. It calls arrived once the request has been read, so that the server can tell its
// connection from one that stalls.
func (f *Front) Serve(w http.ResponseWriter, r *http.Request, arrived func()) {
	x := &exchange{w: w, r: r, arrived: arrived}
	x.front, x.engine = f, f.Engine()
	f.exchanges.Add(1)
	defer x.finish()
	if isPreflight(r) {
		// It has the URL of the request that is to follow. Without the operation, nothing runs or is charged twice.
		r.URL.RawQuery = ""
	}
	if len(r.RequestURI) > longURL {
		x.transfer.Identify(f.Guard, overload.Owner{Anonymous: true})
		x.transfer.Continue()
	}
	head, err := intake.ReadHead(r)
	x.streamToken = streamTokenOf(r)
	x.transfer.Pause()
	if err != nil {
		x.fail(err)
		return
	}
	x.head = head
	x.identify(r.Context(), r, r.Header.Get("Authorization"))
	f.reportGaps(x.engine, r)
	if x.transfer.Identify(f.Guard, x.owner); !x.movePlace(x.owner, requestBytes+headBytes(r)) {
		x.fail(overload.ErrBusy)
	} else if x.needsUpgrade() {
		x.upgrade()
	} else {
		delete(r.Header, "Upgrade")
		x.serve()
	}
}

// needsUpgrade is false for a request that only offers one, and can be answered without it. Java's client offers
// h2c with every request.
func (x *exchange) needsUpgrade() bool {
	if x.r.Header["Upgrade"] == nil {
		return false
	}
	asksForMore := x.r.ContentLength != 0 || x.head.MayCarry(nil, nil) || x.front.passes(x.r)
	return !asksForMore || strings.EqualFold(x.r.Header.Get("Upgrade"), "websocket")
}

func isPreflight(r *http.Request) bool {
	return r.Method == http.MethodOptions && r.Header["Access-Control-Request-Method"] != nil && r.ContentLength == 0
}

// passes reports whether a request goes on uncounted, unless it carries an operation.
func (f *Front) passes(r *http.Request) bool {
	return isPreflight(r) || slices.ContainsFunc(f.pass, func(named string) bool {
		matches := func(path string) bool {
			return path == named || strings.HasSuffix(named, "/") && strings.HasPrefix(path, named)
		}
		// Not every server decodes a path before it chooses a route.
		return matches(r.URL.Path) && (r.URL.RawPath == "" || matches(r.URL.RawPath))
	})
}

func (f *Front) newID() string { return f.idPrefix + strconv.FormatUint(f.ids.Add(1), 36) }
