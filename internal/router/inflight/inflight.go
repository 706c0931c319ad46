// Package inflight links the fetches that a router sends through us to the requests that we admitted.
// Each such request gets an unguessable value in a header, which the router forwards with its fetches.
package inflight

import (
	"cmp"
	"crypto/rand"
	"slices"
	"sync"
	"time"

	"graphquota/internal/admission"
	"graphquota/internal/reply"
)

// Header is the name of the header that holds the value.
const Header = "graphquota-request"

// SubgraphsPath is where a router sends its fetches. The subgraph's name follows it.
const SubgraphsPath = "/subgraphs/"

const (
	// A request whose end may never be reported is forgotten once it has made no fetch for between one and two
	// generations. A generation ends after this time, or with this many requests.
	generationTime = time.Minute
	// streamGenerationTime is longer, since a subscription may wait for hours between its events' fetches.
	streamGenerationTime = 24 * time.Hour
	generationSize       = 20_000
	// maxFetches bounds those of one request that its Retry-After allows for.
	maxFetches = 200
)

// Request is an admitted request that is running. It is safe for concurrent use.
type Request struct {
	// Ticket is for its fetches, and does not change.
	Ticket admission.Ticket
	// seesAll is true if every subgraph is behind us. Otherwise a fetch that we did not see may have run.
	seesAll bool
	// mayBeForgotten is true while its set keeps it only in a generation. That set's mutex guards it.
	mayBeForgotten bool

	mu      sync.Mutex
	ran     bool
	fetches []admission.Fetch
	refusal reply.Refusal
	uses    map[string]admission.FetchUse
}

// Note records a fetch, and its refusal if it had one.
func (r *Request) Note(fetch admission.Fetch, refusal reply.Refusal) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if fetch.ID = ""; len(r.fetches) < maxFetches { // Its lease is freed when it is answered.
		r.fetches = append(r.fetches, fetch)
	}
	if r.ran = r.ran || !refusal.Refused(); refusal.Outranks(r.refusal) {
		r.refusal = refusal
	}
}

// Refused reports whether a fetch has been refused. A nil Request has had none.
func (r *Request) Refused() bool {
	if r == nil {
		return false
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.refusal.Refused()
}

// Describe adds to a response what became of the request's fetches, if one was refused.
func (r *Request) Describe(response *admission.Response) {
	if r.Refused() {
		r.mu.Lock()
		defer r.mu.Unlock()
		response.Refused, response.Ran = true, response.Ran || r.ran || !r.seesAll
		response.Fetches, response.FetchRefusal = r.fetches[:len(r.fetches):len(r.fetches)], r.refusal
	}
}

// Requests holds the running requests of one process. It is safe for concurrent use.
type Requests struct {
	behind []string

	mu sync.Mutex
	// watched holds those that will be removed.
	watched            map[string]*Request
	unwatched, streams generations
}

// New returns an empty set, for a process that has these subgraphs behind it.
func New(behind []string) *Requests {
	return &Requests{behind: behind, watched: map[string]*Request{}, unwatched: generations{span: generationTime}, streams: generations{span: streamGenerationTime}}
}

// Behind lists the subgraphs that are behind the process. A nil set has none.
func (all *Requests) Behind() []string {
	if all == nil {
		return nil
	}
	return all.behind
}

// NewRequest returns a request that has made no fetch yet, to a graph of these subgraphs, or of unknown ones.
func (all *Requests) NewRequest(ticket admission.Ticket, subgraphs []string) *Request {
	elsewhere := slices.ContainsFunc(subgraphs, func(name string) bool { return !slices.Contains(all.behind, name) })
	return &Request{Ticket: ticket, seesAll: len(subgraphs) > 0 && !elsewhere}
}

// Add returns the value for a request that is sure to be removed.
func (all *Requests) Add(r *Request) string {
	value := rand.Text()
	all.mu.Lock()
	defer all.mu.Unlock()
	all.watched[value] = r
	return value
}

// AddUntilQuiet returns the value for a request whose end may never be reported.
func (all *Requests) AddUntilQuiet(r *Request, now time.Time) string {
	value := rand.Text()
	all.mu.Lock()
	defer all.mu.Unlock()
	all.unwatched.put(value, r, now)
	r.mayBeForgotten = true
	return value
}

// KeepAsStream lets such a request be quiet for much longer, since its response has begun to stream.
func (all *Requests) KeepAsStream(value string, r *Request, now time.Time) {
	all.mu.Lock()
	defer all.mu.Unlock()
	all.unwatched.remove(value)
	all.streams.put(value, r, now)
	r.mayBeForgotten = false
}

// Find returns the request that has a value, or nil.
func (all *Requests) Find(value string, now time.Time) *Request {
	all.mu.Lock()
	defer all.mu.Unlock()
	if r := all.watched[value]; r != nil {
		return r
	}
	return cmp.Or(all.unwatched.find(value, now), all.streams.find(value, now))
}

// Remove makes a value worthless.
func (all *Requests) Remove(value string) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if r := cmp.Or(all.unwatched.newer[value], all.unwatched.older[value]); r != nil {
		r.mayBeForgotten = false
	}
	delete(all.watched, value)
	all.unwatched.remove(value)
}

// generations forgets the requests that have not been looked for lately.
type generations struct {
	span         time.Duration
	newer, older map[string]*Request
	began        time.Time
}

func (g *generations) put(value string, r *Request, now time.Time) {
	g.age(now)
	g.newer[value] = r
}

func (g *generations) find(value string, now time.Time) *Request {
	if g.age(now); g.older[value] != nil {
		g.newer[value] = g.older[value]
	}
	return g.newer[value]
}

func (g *generations) remove(value string) {
	delete(g.newer, value)
	delete(g.older, value)
}

func (g *generations) age(now time.Time) {
	if age := now.Sub(g.began); age > g.span || len(g.newer) >= generationSize {
		g.older, g.newer, g.began = g.newer, map[string]*Request{}, now
		if age > 2*g.span {
			g.older = nil
		}
	}
}
