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
	if query := fetch.Get("query"); !query.Present() || bytes.Contains(query, []byte("_entities")) {
		for range fetch.Get("variables").Get("representations").Elements() {
			entities++
		}
	}
	return entities
}
