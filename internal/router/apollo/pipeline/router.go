// Package pipeline plays the router's side of the coprocessor protocol: it takes a client's request
// through the stages that a router.yaml wires, and acts on the sidecar's replies as router 2.17 does.
//
// It is a model, for `coprocessor test`. The entries of a batch and the
// fetches of a plan run one after another. It has no @defer, subscriptions, uploads, connectors or
// deduplication.
package pipeline

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
	"net/http"
	"sync/atomic"

	"graphquota/internal/graphql/operation"
	"graphquota/internal/router/apollo"
	"graphquota/internal/router/apollo/wiring"
	"graphquota/internal/router/model"
)

// Router is one router, with its own cache of automatic persisted queries. It is safe for
// concurrent use.
type Router struct {
	Wiring wiring.Stages
	// Manifest may be nil.
	Manifest *operation.Manifest
	// Sidecar makes one stage call.
	Sidecar func(ctx context.Context, payload []byte) ([]byte, error)

	registered registry
	schema     atomic.Pointer[schema]
}

// schema is a supergraph and its hash, each as a JSON string.
type schema struct{ id, text json.RawMessage }

// SetSchema sets the supergraph that the Rhai module names and sends. Until then, it names none.
func (r *Router) SetSchema(supergraph []byte) {
	digest := sha256.Sum256(supergraph)
	r.schema.Store(&schema{id: model.Encode(hex.EncodeToString(digest[:])), text: model.Encode(string(supergraph))})
}

// Serve answers a request from graph. It fails only when the sidecar gives no valid reply, for which
// a router answers 500.
func (r *Router) Serve(ctx context.Context, request *model.Request, graph model.Graph) (*model.Response, error) {
	x := &run{router: r, schema: r.schema.Load(), request: request, id: rand.Text(), context: entries{}}
	if request.Claims != nil {
		x.context[apollo.KeyClaims] = model.Encode(request.Claims)
	}
	x.attribute()
	x.nameSchema()
	maps.Copy(x.context, request.Context)
	response, err := x.serve(ctx, graph)
	if err != nil {
		return nil, err
	}
	return response, x.publish(response)
}

// run is a client's request, or one entry of a batch, on its way through the stages.
type run struct {
	router  *Router
	schema  *schema
	request *model.Request
	id      string
	context entries
}

func (x *run) serve(ctx context.Context, graph model.Graph) (*model.Response, error) {
	answer, err := x.call(ctx, "router.request", message{
		Stage: "RouterRequest", Method: x.request.Method, Path: x.request.Path,
		Headers: lowerCase(x.request.Header), Body: model.Encode(string(x.request.Body)),
	})
	if err != nil {
		return nil, err
	}
	if answer.broke() {
		var body string
		err := json.Unmarshal(answer.Body, &body)
		return &model.Response{Status: answer.Control.Break, Header: canonical(answer.Headers), Body: []byte(body)}, err
	}

	response, err := x.serveEntries(ctx, graph)
	if err != nil {
		return nil, err
	}
	answer, err = x.call(ctx, "router.response", message{
		Stage: "RouterResponse", StatusCode: response.Status,
		Headers: lowerCase(response.Header), Body: model.Encode(string(response.Body)),
	})
	answer.amend(&response.Status, &response.Header)
	return response, err
}

// serveEntries runs each operation of the request. The first one alone keeps the request's id and
// context, and gives the response its status and headers.
func (x *run) serveEntries(ctx context.Context, graph model.Graph) (*model.Response, error) {
	operations, batch, err := decodeRequest(x.request)
	if err != nil {
		return model.Reject(http.StatusBadRequest, "INVALID_GRAPHQL_REQUEST", err.Error()).Response(), nil
	}
	runs := []*run{x}
	for range operations[1:] {
		runs = append(runs, &run{x.router, x.schema, x.request, rand.Text(), maps.Clone(x.context)})
	}
	outcomes := make([]*model.Outcome, len(operations))
	bodies := make([]model.Result, len(operations))
	for i, entry := range runs {
		if outcomes[i], err = entry.serveOperation(ctx, graph, i, operations[i]); err != nil {
			return nil, err
		}
		bodies[i] = outcomes[i].Result
	}
	response := outcomes[0].Response()
	if batch {
		response.Body = model.Encode(bodies)
	}
	return response, nil
}
