// Package model says what a simulation asks of the model of a router, and holds the requests,
// responses and plans that all routers have in common. It knows no router's protocol.
package model

import (
	"context"
	"encoding/json"
	"net/http"
	"time"

	"graphquota/internal/admission"
	"graphquota/internal/policy/config"
)

// Router is the model of one router, together with the sidecar that it calls.
type Router interface {
	// Serve answers a request from graph. It fails only when the sidecar gives no valid reply.
	Serve(ctx context.Context, request *Request, graph Graph) (*Response, error)
	// SetSchema sets the supergraph that the router says it serves, from the next request on.
	SetSchema(supergraph []byte)
}

// Builder makes a Router that is wired as `coprocessor router-config` prints for the policy, and whose
// sidecar decides with engine. now gives the time at which each stage call arrives.
type Builder func(c *config.Config, engine *admission.Engine, now func() time.Time) (Router, error)

// Request is a client's request, after its token has been validated.
type Request struct {
	Method string
	// Path includes the query string.
	Path   string
	Header http.Header
	Body   []byte
	// Claims is nil for a request without a token.
	Claims map[string]json.RawMessage
	// Context has the keys that an operator's script sets before the sidecar is called.
	Context map[string]json.RawMessage
}

// Response is what the client gets.
type Response struct {
	Status int
	Header http.Header
	Body   []byte
	// Events counts those that a subscription delivered. Its Body is the error that ended it, if one did.
	Events int
}
