package mirror

import (
	"context"
	"maps"
	"time"
)

// follower is what a replica knows of the store's changes, besides its set.
//
// For each id, the change with the highest version wins, whether the store or the replica has it. Where
// the replica's is the higher, the store has gone back in time, and the replica puts its change back.
type follower[S, T any] struct {
	kind   *Kind[S, T]
	source *source
	// position is that of the last change read, at the time synced.
	position int64
	synced   time.Time
	// checksum is what the store's checksum should be, going by the changes read.
	checksum int64
	// removals has the removals that the store remembers or has lost. Those up to forgotten have left it.
	removals  map[string]removal
	forgotten int64
	// lost has what the store holds for each id of which the replica knows a newer change. Nil stands for nothing.
	lost    map[string]*change
	putBack int64
}

type removal struct{ position, version int64 }

// Refresh brings the replica's set up to date, and puts back what the store has lost. After an error
// the set stays as it was, or has some of the changes.
func (m *Mirror[S, T]) Refresh(ctx context.Context, now time.Time) error {
	return m.alone(ctx, func() error {
		if err := m.follow(ctx, now); err != nil {
			return err
		}
		return m.putBack(ctx, now)
	})
}

func (m *Mirror[S, T]) alone(ctx context.Context, work func() error) error {
	if err := m.following.Acquire(ctx, 1); err != nil {
		return err
	}
	defer m.following.Release(1)
	return work()
}

func (m *Mirror[S, T]) follow(ctx context.Context, now time.Time) error {
	f, source := &m.follower, m.source.Load()
	// What a replica knows of another store, or from before removals that it may have missed, is worthless.
	trusted := f.source != nil && f.source.generation == source.generation && now.Sub(f.synced) < RemovalsKeptFor
	explained := false
	if trusted {
		page, err := m.readChanges(ctx, source)
		if err != nil {
			return err
		}
		trusted, explained = page.forgotten <= f.position, !page.more && page.checksum == f.checksum
	}
	// A store that changes hands during the first reading does not add up. One that still does not is damaged.
	for attempt := 0; !explained && attempt < 2; attempt++ {
		var err error
		if explained, err = m.readAll(ctx, source, trusted); err != nil {
			return err
		}
	}
	// A long sync brings the time at which it began.
	if f.source = source; now.After(f.synced) {
		f.synced = now
	}
	m.status.Store(&Status{Loaded: true, Count: m.kind.Items(m.Set()).Len(), Lost: len(f.lost), PutBack: f.putBack, Synced: f.synced})
	return nil
}

func (m *Mirror[S, T]) readPage(ctx context.Context, source *source, after int64) (changePage, error) {
	page, err := source.changes(ctx, m.kind.Collection, after)
	if err == nil {
		m.answered.Store(new(time.Now()))
	}
	return page, err
}

// readChanges applies what has changed, and returns the last page. If that has more, the changes cannot
// be followed from the replica's position.
func (m *Mirror[S, T]) readChanges(ctx context.Context, source *source) (changePage, error) {
	f, set := &m.follower, m.Set()
	defer func() { m.set.Store(set) }()
	for {
		page, err := m.readPage(ctx, source, f.position)
		if err != nil || page.latest < f.position || page.forgotten > f.position {
			page.more = true
			return page, err
		}
		if set == m.Set() && len(page.changes) > 0 {
			set = m.kind.Edit(set)
		}
		for _, c := range page.changes {
			if before, isLost := f.lost[c.id]; !isLost {
				f.checksum -= new(f.known(set, c.id)).checksum()
			} else if before != nil {
				f.checksum -= before.checksum()
			}
			f.checksum += c.checksum()
			f.merge(set, c)
		}
		if f.position = page.next; page.forgotten > f.forgotten {
			f.forget(page.forgotten)
		}
		if !page.more {
			return page, nil
		}
	}
}

// readAll reads every change, and reports whether they add up to the store's checksum. Unless the
// replica is trusted, it first forgets what it knew. After an error, the replica knows what it did before.
func (m *Mirror[S, T]) readAll(ctx context.Context, source *source, trusted bool) (complete bool, err error) {
	f, set := m.follower, m.Set()
	if f.removals, f.lost = maps.Clone(f.removals), map[string]*change{}; !trusted {
		set, f.removals = nil, map[string]removal{}
	}
	set = m.kind.Edit(set)
	// checksums has each stored id's part of the sum. An id comes again if it changes during the reading.
	checksums, sum, page := map[Digest]int32{}, int64(0), changePage{more: true}
	for page.more {
		if page, err = m.readPage(ctx, source, page.next); err != nil {
			return false, err
		}
		for _, c := range page.changes {
			key := DigestOf(c.id)
			sum += c.checksum() - int64(checksums[key])
			checksums[key] = int32(c.checksum())
			f.merge(set, c)
		}
	}
	f.forget(page.forgotten)
	noteIfLost := func(id string) {
		if _, stored := checksums[DigestOf(id)]; !stored {
			f.lost[id] = nil
		}
	}
	for packed := range m.kind.All(set) {
		_, id := Header(packed)
		noteIfLost(id)
	}
	for id := range f.removals {
		noteIfLost(id)
	}
	f.position, f.checksum = page.next, page.checksum
	m.follower = f
	m.set.Store(set)
	return sum == page.checksum, nil
}

// known returns the latest change that the replica knows of an id, without its body.
func (f *follower[S, T]) known(set *S, id string) change {
	if packed := f.kind.packed(set, id); packed != "" {
		version, _ := Header(packed)
		return change{version: version, present: true}
	}
	return change{version: f.removals[id].version}
}

// merge applies one of the store's changes, unless the replica knows a newer one.
func (f *follower[S, T]) merge(set *S, c change) {
	known := f.known(set, c.id)
	if c.version < known.version {
		f.lost[c.id] = new(c)
		return
	}
	delete(f.lost, c.id)
	if !c.present {
		f.kind.Remove(set, c.id)
		f.removals[c.id] = removal{c.position, c.version}
	} else if c.version > known.version {
		// One damaged item must not hold back the others.
		if item := f.kind.itemOf(&c); item != nil {
			f.kind.put(set, item, c.version, c.operator())
			delete(f.removals, c.id)
		}
	}
}

func (f *follower[S, T]) forget(position int64) {
	f.forgotten = position
	maps.DeleteFunc(f.removals, func(id string, r removal) bool {
		_, isLost := f.lost[id]
		return r.position <= position && !isLost
	})
}
