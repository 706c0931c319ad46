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
	// The tables come second, since that is where names move to.
	for _, waiting := range kinds {
		if err := t.tables.Load().activity[waiting.kind].names(ctx, func(name string) { visit(Subject{waiting.kind, name}) }); err != nil {
			return fmt.Errorf("cannot search what the replicas have seen: %w", err)
		}
	}
	return nil
}
