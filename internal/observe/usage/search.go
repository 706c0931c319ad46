package usage

import (
	"context"
	"fmt"
)

// Subjects visits every subject that is remembered, some of them more than once. With an error, it has
// left out some that are in the store.
func (t *Tracker) Subjects(ctx context.Context, visit func(Subject)) error {
	kinds := []*pending{t.accounts, t.callers, t.addresses}
	for _, waiting := range kinds {
		for _, name := range waiting.names() {
			visit(Subject{waiting.kind, name})
		}
	}
	// A round that was under way has taken names that are not in the tables until it ends.
	err := t.flushing.Acquire(ctx, 1)
	if err == nil {
		t.flushing.Release(1)
	}
	for i := 0; i < len(kinds) && err == nil; i++ {
		kind := kinds[i].kind
		err = t.tables.Load().activity[kind].names(ctx, func(name string) { visit(Subject{kind, name}) })
	}
	if err != nil {
		return fmt.Errorf("cannot search what the replicas have seen: %w", err)
	}
	return nil
}
