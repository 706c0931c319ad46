package graphql

import (
	"bytes"

	"graphquota/internal/graphql/jsonscan"
)

// CountEntities counts the representations in the body of an entity fetch. A client's own variable may have
// that name too, so the fetch must also ask for _entities. It returns zero if the meter stops it.
func CountEntities(meter Meter, fetch jsonscan.Value) (entities int64) {
	if !bytes.Contains(fetch, []byte("representations")) || meter.Spend(3*jsonscan.ScanSteps(fetch)) != nil {
		return 0
	}
	// A router that batches its fetches sends a list.
	for one := range fetch.Elements() {
		entities += entitiesOf(one.Index())
	}
	return entities + entitiesOf(fetch.Index())
}

func entitiesOf(fetch jsonscan.Index) (entities int64) {
	query := fetch.Get("query")
	if query.Present() && !bytes.Contains(query, []byte("_entities")) {
		return 0
	}
	uses := representationVariables(query)
	for name, list := range fetch.Get("variables").Members() {
		times := uses[string(name)]
		// A fetch that was sent by its hash has only the names to go by.
		if times == 0 && (string(name) == "representations" || !query.Present() && bytes.HasSuffix(name, []byte("_representations"))) {
			times = 1
		}
		if times > 0 {
			for range list.Elements() {
				entities += times
			}
		}
	}
	return entities
}

// maxVariableName is more than any gateway needs.
const maxVariableName = 128

// representationVariables counts how often a query gives each variable as the argument representations. A gateway
// that merges several fetches into one names those variables itself.
func representationVariables(query []byte) map[string]int64 {
	uses := map[string]int64{}
	for found := true; found; {
		_, query, found = bytes.Cut(query, []byte("representations:"))
		if name, isVariable := bytes.CutPrefix(bytes.TrimLeft(query, " "), []byte("$")); isVariable {
			name = name[:min(len(name), maxVariableName)]
			uses[string(name[:max(0, bytes.IndexAny(name, `), \"`))])]++
		}
	}
	return uses
}
