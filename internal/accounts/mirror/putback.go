package mirror

import (
	"context"
	"fmt"
	"slices"
	"time"
)

// putBackSize is how many changes are put back between two readings.
const putBackSize = 20 * BatchSize

// putBack sends the store the changes that it has lost, under their own versions, so that they replace
// nothing newer. It reads between batches, and so skips what other replicas have put back meanwhile.
func (m *Mirror[S, T]) putBack(ctx context.Context, now time.Time) error {
	f := &m.follower
	var items, removals []string
	for id := range f.lost {
		if _, removed := f.removals[id]; removed {
			removals = append(removals, id)
		} else {
			items = append(items, id)
		}
	}
	// Removals go apart and first, because a full store takes those.
	for _, ids := range [][]string{removals, items} {
		for group := range slices.Chunk(ids, putBackSize) {
			writes := f.lostWrites(m.Set(), group, now)
			if err := m.writeAll(ctx, f.source, writes, len(ids) > BatchSize); err != nil {
				return fmt.Errorf("the store has lost %d %s and removals, and does not take them back: %w", len(f.lost), m.Name(), err)
			}
			f.putBack += int64(len(writes))
			if err := m.follow(ctx, now); err != nil {
				return err
			}
		}
	}
	return nil
}

func (f *follower[S, T]) lostWrites(set *S, ids []string, now time.Time) (writes []write) {
	for _, id := range ids {
		stored, isLost := f.lost[id]
		if !isLost {
			continue
		}
		w := write{id: id}
		if item := f.kind.Get(set, id); item != nil {
			w = f.kind.putting(item, nil, operatorOf(f.kind.packed(set, id)))
		} else if stored != nil {
			if item := f.kind.itemOf(stored); item != nil {
				w = f.kind.removing(item, Heading{Time: Stamp(now), Action: Removal, Reason: "removed again, after the store had gone back in time"})
			}
		}
		w.version = f.known(set, id).version
		writes = append(writes, w)
	}
	return writes
}
