package proxy

import (
	"bytes"
	"context"
	"crypto/rand"
	"io"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"graphquota/internal/admission"
	"graphquota/internal/caller"
	"graphquota/internal/graphql"
	"graphquota/internal/overload"
	"graphquota/internal/pricing"
	"graphquota/internal/router"
	"graphquota/internal/router/inflight"
)

// Subgraphs stands between a router and some of its subgraphs. It is safe for concurrent use.
type Subgraphs struct {
	Core
	urls    map[string]*url.URL
	forward httputil.ReverseProxy
	// bytes bounds the fetches that are being unpacked, and the responses that are read for reports.
	bytes *overload.Shares
	// Each fetch's id is idPrefix and a number.
	idPrefix string
	ids      atomic.Uint64
}

// NewSubgraphs returns a proxy for the subgraphs at these URLs, by name.
func NewSubgraphs(core Core, urls map[string]*url.URL) *Subgraphs {
	return &Subgraphs{Core: core, urls: urls, forward: newReverseProxy(newTransport()), bytes: overload.NewShares(heldBytes), idPrefix: rand.Text()[:12] + "-"}
}

// Serve charges a fetch from the named subgraph, and passes it on.
func (s *Subgraphs) Serve(w http.ResponseWriter, r *http.Request, name string) {
	target := s.urls[name]
	if target == nil {
		answerFetch(w, errorResponse(http.StatusNotFound, codeBadRequest, "No --subgraph has this name."))
		return
	}
	engine, running := s.Engine(), s.Running.Find(r.Header.Get(inflight.Header), time.Now())
	if running == nil {
		running = &inflight.Request{Ticket: admission.Ticket{Caller: caller.Caller{Tier: caller.AnonymousTier}, Unattributed: true}}
		s.Monitor.Unattributed(name)
	}
	fetch := admission.Fetch{ID: s.idPrefix + strconv.FormatUint(s.ids.Add(1), 36), Subgraph: name}
	var use admission.FetchUse
	began, refused := s.admit(engine, w, r, running, &fetch, &use)
	use.Unsent = refused != nil
	if running.NoteUse(fetch.ID, use); refused != nil {
		answerFetch(w, refused)
		return
	}

	var answered sync.Once
	tell := func(answer admission.Answer) {
		answer.Began, answer.Took = began.UnixMicro(), time.Since(began)
		answered.Do(func() { engine.FetchAnswered(&running.Ticket, fetch, answer) })
	}
	ended := false
	end := func(answer admission.Answer) {
		if tell(answer); !ended {
			call := s.begin(context.Background())
			defer call.end()
			ended, answer.Took = true, time.Since(began)
			engine.EndFetch(&call.Call, running.Ticket, fetch, answer)
		}
	}
	defer end(admission.Answer{})
	// A subgraph goes on working when the router hangs up, as that does when its client has. The lease is held meanwhile.
	ctx, stop := context.WithCancel(context.WithoutCancel(r.Context()))
	defer stop()
	var waits atomic.Bool
	waits.Store(engine.Needs().FetchLeases)
	defer context.AfterFunc(r.Context(), func() {
		if tell(admission.Answer{Withdrawn: true}); waits.Load() {
			stopAfter(ctx, stop, engine.Patience())
		} else {
			stop()
		}
	})()
	forward := s.forward
	forward.Rewrite = func(r *httputil.ProxyRequest) {
		to := *target
		to.RawQuery = strings.Trim(to.RawQuery+"&"+r.In.URL.RawQuery, "&")
		r.Out.URL, r.Out.Host = &to, ""
		if r.Out.Header.Del(inflight.Header); engine.Needs().ExtensionReports {
			r.Out.Header.Del("Accept-Encoding")
		}
		keepForwarding(r.Out.Header, r.In.Header)
		if r.Out.ContentLength > 0 {
			// The transport reads once more after the body's end. If the response has begun by then, our server
			// has closed the body, and that read would fail and break the response off.
			r.Out.Body = io.NopCloser(io.LimitReader(r.Out.Body, r.Out.ContentLength))
		}
	}
	held := holding{shares: s.bytes, owner: admission.OwnerOf(&running.Ticket.Caller)}
	defer held.release()
	note := func(reports pricing.Reports) {
		if use.Reports = reports; len(reports) > 0 {
			running.NoteUse(fetch.ID, use)
			s.Running.Keep(r.Header.Get(inflight.Header), running, time.Now())
		}
	}
	forward.ModifyResponse = func(response *http.Response) error {
		note(s.readReports(engine, &held, response, note))
		end(admission.Answer{Status: response.StatusCode, Header: response.Header, Reports: use.Reports})
		waits.Store(false)
		return r.Context().Err()
	}
	forward.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, err error) {
		use.Unsent = wasNotSent(err)
		running.NoteUse(fetch.ID, use)
		if end(admission.Answer{Missing: true}); r.Context().Err() == nil {
			s.Monitor.UpstreamFailed(err)
		}
		answerFetch(w, unreachable)
	}
	forward.ServeHTTP(pacedWriter{w}, r.WithContext(ctx))
	pacedWriter{w}.allowTime()
}

// admit charges a fetch, and returns when it did, or else the refusal. It reads the body only to count entities,
// and to fill in what the fetch holds.
func (s *Subgraphs) admit(engine *admission.Engine, w http.ResponseWriter, r *http.Request, running *inflight.Request, fetch *admission.Fetch, use *admission.FetchUse) (time.Time, *refusal) {
	var body []byte
	var unread error
	encoding, holds := r.Header.Get("Content-Encoding"), mayHold(engine, &running.Ticket)
	if engine.Needs().Entities && r.Method == http.MethodGet {
		body = []byte(`{"variables":` + r.URL.Query().Get("variables") + "}")
	} else if (engine.Needs().Entities || holds) && r.ContentLength != 0 {
		if engine.Needs().Entities && encoding != "" && encoding != "identity" && encoding != "gzip" {
			s.Monitor.Ambiguous()
			return time.Time{}, errorResponse(http.StatusUnsupportedMediaType, codeBadRequest, "The entities of this fetch cannot be counted. Compress it with gzip, or not at all.")
		}
		received, err := s.Guard.Receive(w, r, router.MaxCallSize)
		if err != nil {
			return time.Time{}, errorResponse(http.StatusBadRequest, codeBadRequest, "The body cannot be read: "+err.Error()+".")
		}
		body, unread = bytes.Clone(received.Body), received.Unread
		received.End()
		r.Body = io.NopCloser(bytes.NewReader(body))
	}
	call := s.beginFor(r.Context(), admission.OwnerOf(&running.Ticket.Caller))
	defer call.end()
	result := s.step(engine, call, FetchStage, func() *admission.Result {
		if unread == nil && encoding == "gzip" && len(body) > 0 {
			held := holding{shares: s.bytes, owner: admission.OwnerOf(&running.Ticket.Caller)}
			defer held.release()
			body, unread = unpack(call.Work, &held, body)
		}
		if unread != nil {
			return engine.TurnAway(&call.Call, unread)
		}
		fetch.Entities = graphql.CountEntities(call.Work, bytes.TrimSpace(body))
		if pricer := pricerOf(engine); holds {
			use.Holds, use.Unread = pricer.FetchHolds(call.Work, bytes.TrimSpace(body), fetch.Entities)
		}
		return engine.AdmitFetch(&call.Call, running.Ticket, *fetch)
	})
	if running.Note(*fetch, result.Refusal); result.Refused() {
		return time.Time{}, refusalOf(result)
	}
	return result.Time, nil
}

func answerFetch(w http.ResponseWriter, r *refusal) {
	setHeaders(w.Header(), r.headers)
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(r.status)
	_, _ = pacedWriter{w}.Write(r.body) // If the router has gone, there is no one to tell.
}
