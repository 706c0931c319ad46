package explain

import (
	"fmt"
	"slices"

	"graphquota/internal/admission"
	"graphquota/internal/graphql"
	"graphquota/internal/graphql/operation"
)

// maxLines bounds the fields that are listed, since fragments can expand to any number.
const maxLines = 200

// Operation is what the sidecar knows of the operation.
type Operation struct {
	Kind operation.Kind `json:"kind"`
	// Name is the document's own, and TrustedName the one that `operation` matches in the policy.
	Name          string `json:"name"`
	TrustedName   string `json:"trusted_name"`
	Persisted     bool   `json:"persisted"`
	Introspection bool   `json:"introspection"`
	Depth         int64  `json:"depth"`
	Height        int64  `json:"height"`
	Aliases       int64  `json:"aliases"`
	RootFields    int64  `json:"root_fields"`
	Cost          int64  `json:"cost"`
	// Schema says that a schema was used for the cost.
	Schema    bool             `json:"schema"`
	Fields    []operation.Line `json:"fields"`
	Truncated bool             `json:"fields_truncated"`
	// Uses counts the fields that the policy names in when.field.
	Uses map[string]int64 `json:"uses"`
}

func describeOperation(engine *admission.Engine, source graphql.Request, facts *operation.Facts, analyzed *operation.Operation) (Operation, error) {
	if engine.Schemas().Latest().Text(source) == nil {
		return Operation{}, fmt.Errorf("graph.persisted_queries has no single operation with the id %q", source.ID)
	}
	if analyzed == nil {
		return Operation{}, fmt.Errorf("the operation cannot be priced: %w", facts.Problem)
	}
	lines, complete := analyzed.Breakdown(source.Variables, maxLines)
	described := Operation{
		Kind: facts.Kind, Name: analyzed.Name, TrustedName: facts.Name, Persisted: facts.Persisted, Introspection: facts.Introspection,
		Depth: facts.Shape.Depth, Height: facts.Shape.Height, Aliases: facts.Shape.Aliases, RootFields: facts.Shape.RootFields,
		Cost: facts.Cost, Fields: append([]operation.Line{}, lines...), Truncated: !complete, Uses: map[string]int64{},
	}
	for _, use := range facts.Uses {
		if slices.Contains(engine.Needs().Fields, use.Field) {
			described.Uses[use.Field] = use.Count
		}
	}
	return described, nil
}
