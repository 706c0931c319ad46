package model

import (
	"encoding/json"
	"net/http"
)

// Graph is everything behind the router's stages, for one client request.
type Graph interface {
	// Parse reads the operation at this position of the request, or says how the router rejects it.
	Parse(position int, o Operation) (*Document, *Outcome)
	// Reach is called for each fetch that gets through to a subgraph, and returns when that has answered.
	Reach(subgraph string)
}

// Document is a valid operation.
type Document struct {
	// Kind is "query", "mutation" or "subscription".
	Kind string
	Name string
	// Plan is called only if the sidecar has admitted the operation.
	Plan func() (*Plan, *Outcome)
}

// Plan is the work of one operation.
type Plan struct {
	// Fetches is in the order in which they run.
	Fetches []*Fetch
	// Data returns the response's data, given the fetches that were refused or skipped.
	Data func(missing map[*Fetch]bool) json.RawMessage
}

// Fetch is one call to a subgraph.
type Fetch struct {
	Subgraph string
	// After is the fetch that finds the entities for this one, and nil for a root fetch.
	After *Fetch
	// Entities is how many an entity fetch asks for. With none, it is planned but never sent.
	Entities int
	// Header and Extensions are those of the subgraph's response. If it has either, the fetch is taken to ask
	// for all that the operation holds.
	Header     http.Header
	Extensions map[string]json.RawMessage
}
