package scenario

import (
	"encoding/json"
	"errors"
	"net/http"

	"graphquota/internal/graphql/operation"
	"graphquota/internal/router/model"
)

// scriptedGraph neither plans nor resolves: it does for each operation what the scenario says.
type scriptedGraph struct {
	*simulation
	entries []entry
	reach   func(subgraph string)
	// ran is the kind of a lone operation that has been admitted.
	ran operation.Kind
}

func (g *scriptedGraph) Reach(subgraph string) { g.reach(subgraph) }

func (g *scriptedGraph) Parse(position int, o model.Operation) (*model.Document, *model.Outcome) {
	document := &model.Document{Kind: string(operation.Query), Plan: g.entries[position].plan}
	switch read, err := g.syntax.Analyze([]byte(o.Query), []byte(o.Name)); {
	case errors.Is(err, operation.ErrTooLarge):
		// A router with raised limits would go on, and leave the refusal to the sidecar.
	case err != nil:
		return nil, model.Reject(http.StatusBadRequest, "GRAPHQL_PARSE_FAILED", err.Error())
	default:
		document.Kind, document.Name = string(read.Kind), read.Name
		document.Plan = func() (*model.Plan, *model.Outcome) {
			g.needsRouter = g.needsRouter || len(g.entries[position].fetches) > 0 && (read.Defers || read.Kind == operation.Subscription)
			if len(g.entries) == 1 {
				g.ran = read.Kind
			}
			return g.entries[position].plan()
		}
	}
	return document, nil
}

// plan gives the scenario's data only to a response that has had all of its fetches.
func (e entry) plan() (*model.Plan, *model.Outcome) {
	data := func(missing map[*model.Fetch]bool) json.RawMessage {
		for fetch := range missing {
			if fetch.After == nil || fetch.Entities > 0 {
				return nil
			}
		}
		return e.data
	}
	return &model.Plan{Fetches: e.fetches, Data: data}, nil
}
