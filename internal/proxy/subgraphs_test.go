package proxy

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"testing/iotest"
)

// behind points the rig at a proxy for one subgraph.
func (r *rig) behind(target string) {
	subgraphs := NewSubgraphs(r.front.Core, map[string]*url.URL{"pricing": mustParse(target)})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, fetch *http.Request) { subgraphs.Serve(w, fetch, "pricing") }))
	r.Cleanup(server.Close)
	r.url = server.URL
}

func TestEntitiesAreCountedHoweverAFetchIsSent(t *testing.T) {
	const variables = `{"representations":[1,2]}`
	r := newRig(t, "for_instance: {q: {rules: [{entities: 5, per: 1h}]}}", func(w http.ResponseWriter, fetch *http.Request) {
		_, _ = io.WriteString(w, fetch.URL.RawQuery)
	}, "pricing")
	r.behind(r.upstream.URL + "/?key=1")
	r.expect(r.send("GET /?variables="+url.QueryEscape(variables), ""), 200, "key=1&variables=")
	r.expect(r.send("POST /", zipped(`{"variables":`+variables+"}"), "Content-Encoding: gzip"), 200, "")
	r.expect(r.send("POST /", "bytes", "Content-Encoding: br"), 415, "gzip")
	r.expect(r.send("POST /", `{"variables":`+variables+"}"), 429, `"quota":"q"`)
}

// The server closes a request's body once its response begins, which may be before the transport's last read.
func TestAFetchIsNotReadPastItsLength(t *testing.T) {
	const body = `{"query":"{ a }"}`
	r := newRig(t, "for_instance: {q: {rules: [{fetches: 5, per: 1h}]}}", answering(`{"data":{"a":1}}`), "pricing")
	fetch := httptest.NewRequest(http.MethodPost, "/", io.MultiReader(strings.NewReader(body), iotest.ErrReader(http.ErrBodyReadAfterClose)))
	fetch.ContentLength = int64(len(body))
	got := httptest.NewRecorder()
	NewSubgraphs(r.front.Core, map[string]*url.URL{"pricing": mustParse(r.upstream.URL)}).Serve(got, fetch, "pricing")
	r.expect(answer{got.Code, got.Header(), got.Body.String()}, 200, `{"a":1}`)
}

func TestAFetchKeepsItsLeaseAfterTheRouterHangsUp(t *testing.T) {
	reached, release := make(chan context.Context, 2), make(chan struct{})
	r := newRig(t, "for_instance: {q: {rules: [{concurrent_fetches: 1}]}}", func(_ http.ResponseWriter, fetch *http.Request) {
		reached <- fetch.Context()
		<-release
	}, "pricing")
	defer close(release)
	subgraphs := NewSubgraphs(r.front.Core, map[string]*url.URL{"pricing": mustParse(r.upstream.URL)})
	ctx, hangUp := context.WithCancel(t.Context())
	go subgraphs.Serve(httptest.NewRecorder(), httptest.NewRequestWithContext(ctx, http.MethodPost, "/", nil), "pricing")
	first := <-reached
	hangUp()

	r.behind(r.upstream.URL)
	for range 20 {
		if r.expect(r.send("POST /", "{}"), 429, `"quota":"q"`); first.Err() != nil {
			t.Fatal("the fetch was stopped")
		}
	}
}
