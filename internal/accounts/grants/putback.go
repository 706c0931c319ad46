package grants

import (
	"context"
	"fmt"
	"slices"
	"time"
)

// putBackSize is how many changes are put back between two readings.
const putBackSize = 20 * batchSize

// putBack sends the store the changes that it has lost, under their own versions, so that they replace
// nothing newer. It reads between batches, and so skips what other replicas have put back meanwhile.
func (m *Manager) putBack(ctx context.Context, now time.Time) error {
	f := &m.follower
	var grants, removals []string
	for id := range f.lost {
		if _, removed := f.removals[id]; removed {
			removals = append(removals, id)
		} else {
			grants = append(grants, id)
		}
	}
	// Removals go apart and first, because a full store takes those.
	for _, ids := range [][]string{removals, grants} {
		for group := range slices.Chunk(ids, putBackSize) {
			writes := f.lostWrites(m.Set(), group, now)
			if err := writeAll(ctx, f.source, writes); err != nil {
				return fmt.Errorf("the store has lost %d grants and removals, and does not take them back: %w", len(f.lost), err)
			}
			f.putBack += int64(len(writes))
			if err := m.follow(ctx, now); err != nil {
				return err
			}
		}
	}
	return nil
}

func (f *follower) lostWrites(set *Set, ids []string, now time.Time) (writes []write) {
	for _, id := range ids {
		stored, isLost := f.lost[id]
		if !isLost {
			continue
		}
		w := write{id: id, grant: set.Get(id), version: f.known(set, id).version}
		if g := w.grant; g != nil {
			w.entry = encode(&Entry{Time: g.Created, Action: ActionGrant, Reason: g.Reason, Grant: g})
		} else if g := stored.grant(); g != nil {
			const reason = "removed again, after the store had gone back in time"
			w.entry = encode(&Entry{Time: now.UTC().Truncate(time.Millisecond), Action: ActionRemove, Reason: reason, Grant: g})
		}
		writes = append(writes, w)
	}
	return writes
}
