package proxy

import (
	"context"
	"crypto/rand"
	"net/http"
	"net/http/httputil"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"graphquota/internal/admission"
	"graphquota/internal/caller"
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
	} else if r.Header["Upgrade"] != nil {
		x.upgrade()
	} else {
		x.serve()
	}
}

func isPreflight(r *http.Request) bool {
	return r.Method == http.MethodOptions && r.Header["Access-Control-Request-Method"] != nil && r.ContentLength == 0
}

// passes reports whether a request goes on uncounted, unless it carries an operation.
func (f *Front) passes(r *http.Request) bool {
	// A path with an escaped slash may be another path to the upstream.
	return isPreflight(r) || r.URL.RawPath == "" && slices.ContainsFunc(f.pass, func(path string) bool {
		return r.URL.Path == path || strings.HasSuffix(path, "/") && strings.HasPrefix(r.URL.Path, path)
	})
}

func (f *Front) newID() string { return f.idPrefix + strconv.FormatUint(f.ids.Add(1), 36) }

// client is who sent a request, and the policy that was in force then.
type client struct {
	front  *Front
	engine *admission.Engine
	who    caller.Caller
	why    caller.Reason
	owner  overload.Owner
}

// identify names the caller of a request that has this Authorization header. otherKeys are those of connection_init.
func (c *client) identify(ctx context.Context, r *http.Request, authorization string, otherKeys ...string) {
	peer, _ := netip.ParseAddrPort(r.RemoteAddr) // A unix socket has no address.
	call := c.front.begin(ctx)
	defer call.end()
	if token := bearerToken(authorization); token != "" {
		authorization = "Bearer " + token
	}
	evidence := caller.Evidence{Peer: peer.Addr(), ForwardedFor: r.Header["X-Forwarded-For"], APIKeys: c.apiKeys(r, otherKeys)}
	c.who, c.why = c.engine.Identify(&call.Call, evidence, authorization)
	c.owner = admission.OwnerOf(&c.who)
}

// apiKeys returns the lines of the header that holds an API key, and those of the other keys that differ from them.
func (c *client) apiKeys(r *http.Request, others []string) (lines []string) {
	header := strings.ReplaceAll(c.engine.Policy().Callers.KeyHeader, "_", "-")
	if header == "" {
		return nil
	}
	for name, values := range r.Header {
		// Servers of the CGI kind read X_Api_Key as X-Api-Key.
		if len(name) == len(header) && strings.EqualFold(strings.ReplaceAll(name, "_", "-"), header) {
			lines = append(lines, values...)
		}
	}
	for _, other := range others {
		if key := caller.KeyIn(other); key != "" && len(lines) < 2 && (lines == nil || caller.KeyIn(lines[0]) != key) {
			lines = append(lines, other)
		}
	}
	return lines
}

// bearerToken finds a token wherever a lenient server would: after the word Bearer in any case and spacing, or
// alone. Otherwise a caller could be known to the upstream, and anonymous to us.
func bearerToken(authorization string) string {
	for word := range strings.FieldsSeq(authorization) {
		if len(word) > len("bearer") && strings.EqualFold(word[:len("bearer")], "bearer") {
			word = word[len("bearer"):]
		}
		if strings.Count(word, ".") == 2 {
			return word
		}
	}
	return ""
}
