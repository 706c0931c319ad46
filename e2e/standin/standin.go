// Package standin is a stand-in for Apollo Router, and not a router: it exists because the real one
// runs coprocessors only with a GraphOS licence. The demo and the tests of the e2e scripts use it,
// and it is no part of the product.
//
// It validates tokens, calls the sidecar as config/router.yaml is wired, and makes up the answers of
// the subgraphs in e2e/graph. Its test holds it to the real router by the same scenario files.
package standin

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/vektah/gqlparser/v2"
	"github.com/vektah/gqlparser/v2/ast"

	"graphquota/internal/caller"
	"graphquota/internal/caller/bearer"
	"graphquota/internal/graphql/operation"
	"graphquota/internal/offline/devtoken"
	"graphquota/internal/router/apollo/pipeline"
	"graphquota/internal/router/apollo/wiring"
	"graphquota/internal/router/model"
	"graphquota/internal/testbed"
)

// maxBodySize is the router's default limit.
const maxBodySize = 2_000_000

const supergraphFile = "e2e/graph/supergraph.graphql"

// Options configure a stand-in.
type Options struct {
	// Sidecar is the URL that takes stage calls.
	Sidecar string
	// KeySet is the path of a development key set.
	KeySet string
	// Manifest may be nil.
	Manifest *operation.Manifest
	// Attribute, if set, may change a request's claims and context, as an operator's own Rhai script might.
	Attribute func(*model.Request)
	// Reach, if set, is called for each fetch that gets to a subgraph, which answers when it returns.
	Reach func(client *http.Request, subgraph string)
}

// Router is a running stand-in.
type Router struct {
	// URL takes GraphQL requests.
	URL string

	options  Options
	router   *pipeline.Router
	schema   atomic.Pointer[ast.Schema]
	verifier *bearer.Verifier
	client   *http.Client
}

// Start serves on a free port of the loopback address until t ends, and returns its URL.
func Start(t testbed.T, options Options) string {
	t.Helper()
	return StartRouter(t, options).URL
}

// StartRouter is Start for a test that changes the router's schema.
func StartRouter(t testbed.T, options Options) *Router {
	t.Helper()
	stages, err := wiring.Read(read(t, "config/router.yaml"))
	testbed.Must(t, err)
	verifier := bearer.New(caller.Provider{
		JWKS: options.KeySet, Issuers: []string{devtoken.Issuer}, Audiences: []string{devtoken.Audience}, Algorithms: []string{"ES256"},
	})
	testbed.Must(t, verifier.Refresh(context.Background()))

	// The real router waits one second for the sidecar, which a busy test machine may not manage.
	client := &http.Client{Timeout: testbed.Patience, Transport: &http.Transport{MaxIdleConnsPerHost: 64}}
	s := &Router{options: options, verifier: verifier, client: client}
	s.router = &pipeline.Router{Wiring: stages, Manifest: options.Manifest, Sidecar: s.callSidecar}
	testbed.Must(t, s.SetSchema(read(t, supergraphFile)))
	listener := httptest.NewServer(s)
	t.Cleanup(func() {
		listener.Close()
		client.CloseIdleConnections()
	})
	s.URL = listener.URL + "/"
	return s
}

// SetSchema makes the stand-in serve another supergraph, as a router does when one is published.
func (s *Router) SetSchema(supergraph []byte) error {
	schema, err := gqlparser.LoadSchema(&ast.Source{Input: string(supergraph)})
	if err != nil {
		return err
	}
	s.schema.Store(schema)
	s.router.SetSchema(supergraph)
	return nil
}

// read returns a file of the checkout.
func read(t testbed.T, path string) []byte {
	data, err := os.ReadFile(filepath.Join(testbed.Root(t), path))
	testbed.Must(t, err)
	return data
}

func loadSchema(t testbed.T, extension string) *ast.Schema {
	schema, err := gqlparser.LoadSchema(&ast.Source{Input: string(read(t, supergraphFile)) + extension})
	testbed.Must(t, err)
	return schema
}

// ServeHTTP answers a GraphQL request.
func (s *Router) ServeHTTP(w http.ResponseWriter, r *http.Request) { respond(w, s.answer(r)) }

func respond(w http.ResponseWriter, response *model.Response) {
	maps.Copy(w.Header(), response.Header)
	w.Header().Set("Server", "graphquota stand-in, not Apollo Router")
	w.WriteHeader(response.Status)
	_, _ = w.Write(response.Body) // A client that has gone needs no answer.
}

func (s *Router) answer(r *http.Request) *model.Response {
	body, err := io.ReadAll(http.MaxBytesReader(nil, r.Body, maxBodySize))
	if err != nil {
		return model.Reject(http.StatusRequestEntityTooLarge, "INVALID_GRAPHQL_REQUEST", err.Error()).Response()
	}
	request := &model.Request{Method: r.Method, Path: r.URL.RequestURI(), Header: r.Header, Body: body}
	if authorization := r.Header.Get("Authorization"); authorization != "" {
		claims, _ := s.verifier.Verify(r.Context(), authorization, time.Now(), time.Time{})
		if json.Unmarshal(claims, &request.Claims) != nil {
			return model.Reject(http.StatusUnauthorized, "AUTH_ERROR", "The token does not verify.").Response()
		}
	}
	if s.options.Attribute != nil {
		s.options.Attribute(request)
	}
	reach := func(subgraph string) {
		if s.options.Reach != nil {
			s.options.Reach(r, subgraph)
		}
	}
	// The router carries on when a client hangs up, so that what the request holds is released.
	response, err := s.router.Serve(context.WithoutCancel(r.Context()), request, &graph{s.schema.Load(), reach})
	if err != nil {
		return model.Reject(http.StatusInternalServerError, "INTERNAL_SERVER_ERROR", err.Error()).Response()
	}
	return response
}

func (s *Router) callSidecar(ctx context.Context, payload []byte) ([]byte, error) {
	call, err := http.NewRequestWithContext(ctx, http.MethodPost, s.options.Sidecar, bytes.NewReader(payload))
	if err != nil {
		return nil, err
	}
	call.Header.Set("Content-Type", "application/json")
	reply, err := s.client.Do(call)
	if err != nil {
		return nil, fmt.Errorf("calling the sidecar: %w", err)
	}
	defer reply.Body.Close()
	return io.ReadAll(reply.Body)
}

// Token returns a day's token for a caller of a tier, which a stand-in on the signer's key set accepts.
func Token(t testbed.T, signer *devtoken.Signer, caller, tier string) string {
	t.Helper()
	claims := devtoken.NewClaims(time.Now(), 24*time.Hour)
	claims.Set("azp", caller)
	claims.Set("tier", tier)
	token, err := signer.Sign(claims)
	testbed.Must(t, err)
	return token
}
