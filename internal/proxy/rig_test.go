package proxy

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"graphquota/internal/accounts/mirror"
	"graphquota/internal/accounts/records"
	"graphquota/internal/admission"
	"graphquota/internal/limiter"
	"graphquota/internal/overload"
	"graphquota/internal/policy"
	"graphquota/internal/policy/config"
	"graphquota/internal/router"
	"graphquota/internal/router/inflight"
	"graphquota/internal/store/memory"
)

const budget = "for_instance: {q: {by: [caller], rules: [{cost: 1000, per: 1h}]}}\n"

// rig is a proxy in front of a handler, over real sockets.
type rig struct {
	*testing.T
	router.NoMonitor
	front    *Front
	engine   *admission.Engine
	records  *records.Manager
	url      string
	upstream *httptest.Server

	mu sync.Mutex
	// reached has the body of each request that got to the upstream.
	reached      []string
	unattributed int
}

func (*rig) Ambiguous()             {}
func (*rig) Unsupported(string)     {}
func (*rig) UpstreamFailed(error)   {}
func (r *rig) Panicked(cause error) { r.Error(cause) }

func (r *rig) Unattributed(string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.unattributed++
}

func answering(body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, body) }
}

func mustParse(text string) *url.URL {
	parsed, _ := url.Parse(text)
	return parsed
}

func newRig(t *testing.T, text string, upstream http.HandlerFunc, behind ...string) *rig {
	t.Helper()
	loaded, err := config.Parse("policy.yaml", []byte("version: 1\n"+text), policy.Options{})
	if err != nil {
		t.Fatal(err)
	}
	counts, known := memory.New(1000), records.NewManager(mirror.NewMemory())
	r := &rig{T: t, records: known, engine: admission.New(loaded, admission.Options{Options: limiter.Options{Instance: counts, Environment: counts, Records: known.Set}, MayGoUnsent: true})}
	r.upstream = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, err := io.ReadAll(request.Body)
		isForm := strings.HasPrefix(request.Header.Get("Content-Type"), "multipart/")
		if err != nil || isForm && !strings.HasSuffix(string(body), "--\r\n") {
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		r.mu.Lock()
		r.reached = append(r.reached, string(body))
		r.mu.Unlock()
		request.Body = io.NopCloser(strings.NewReader(string(body)))
		upstream(w, request)
	}))
	core := Core{Engine: func() *admission.Engine { return r.engine }, Guard: overload.NewGuard(2), Monitor: r}
	core.Guard.SetStoreTimeout(time.Minute) // A busy machine is no overload.
	if behind != nil {
		core.Running = inflight.New(behind)
	}
	r.front = NewFront(core, mustParse(r.upstream.URL), []string{"/health", "/files/"})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) { r.front.Serve(w, request, func() {}) }))
	r.url = server.URL
	t.Cleanup(func() {
		r.front.CloseStreams()
		server.Close()
		r.upstream.Close()
	})
	return r
}

// answer is what a client got.
type answer struct {
	status int
	header http.Header
	body   string
}

// send takes a request line such as "POST /path", and headers such as "Accept: text/plain". A body is JSON by default.
func (r *rig) send(line, body string, headers ...string) answer {
	r.Helper()
	method, path, _ := strings.Cut(line, " ")
	request, err := http.NewRequestWithContext(r.Context(), method, r.url+path, strings.NewReader(body))
	if err != nil {
		r.Fatal(err)
	}
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Add(name, value)
	}
	if body != "" && request.Header["Content-Type"] == nil {
		request.Header.Set("Content-Type", "application/json")
	}
	response, err := http.DefaultTransport.RoundTrip(request)
	if err != nil {
		r.Fatal(err)
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return answer{response.StatusCode, response.Header, string(text)}
}

func (r *rig) expect(got answer, status int, text string) answer {
	r.Helper()
	if got.status != status || !strings.Contains(got.body, text) {
		r.Errorf("got %d %.400s, want %d and %q", got.status, got.body, status, text)
	}
	return got
}

// used is what the client has used of the policy's first rule.
func (r *rig) used() int64 {
	var lookup limiter.Lookup
	lookup.Caller.Tier, lookup.Caller.Address = "anonymous", "127.0.0.1"
	return r.engine.Limiter().Balances(r.Context(), time.Now(), lookup).Lines[0].Used
}

func (r *rig) expectUsed(want int64) {
	r.Helper()
	if got := r.used(); got != want {
		r.Errorf("%d are used, want %d", got, want)
	}
}

func (r *rig) awaitUsed(want int64) {
	r.Helper()
	for began := time.Now(); r.used() != want && time.Since(began) < 20*time.Second; {
		time.Sleep(5 * time.Millisecond)
	}
	r.expectUsed(want)
}

func (r *rig) requests() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.reached
}
