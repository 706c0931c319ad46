package grants

import (
	"context"
	"encoding/json"
	"iter"
	"maps"
	"time"
)

// endedKeptFor is how long a grant stays in the store after its end. It allows for replicas whose
// clocks differ.
const endedKeptFor = time.Hour

// Status says how well a replica knows the grants.
type Status struct {
	// Loaded is false until all grants have been read once. The replica goes without them until then.
	Loaded bool `json:"loaded"`
	// Count is the number of grants held, including those that ended within the last hour.
	Count int `json:"count"`
	// Lost counts the grants and removals that the store has lost, and that have not been put back yet.
	Lost int `json:"lost"`
	// PutBack counts those that this replica has sent to the store again, since the process started.
	PutBack int64 `json:"-"`
	// Synced is when the replica last was up to date.
	Synced time.Time `json:"synced,omitzero"`
}

// follower is what a replica knows of the store's changes, besides its Set.
//
// For each id, the change with the highest version wins, whether the store or the replica has it. Where
// the replica's is the higher, the store has gone back in time, and the replica puts its change back.
type follower struct {
	source *source
	// position is that of the last change read, at the time synced.
	position int64
	synced   time.Time
	// checksum is what the store's checksum should be, going by the changes read.
	checksum int64
	// removals has the removals that the store remembers or has lost. Those up to forgotten have left it.
	removals  map[string]removal
	forgotten int64
	// lost has what the store holds for each id of which the replica knows a newer change. The zero
	// change stands for nothing.
	lost    map[string]change
	putBack int64
}

type removal struct{ position, version int64 }

// Refresh brings the replica's set up to date, and puts back what the store has lost. After an error
// the set stays as it was, or has some of the changes.
func (m *Manager) Refresh(ctx context.Context, now time.Time) error {
	return m.alone(ctx, func() error {
		if err := m.follow(ctx, now); err != nil {
			return err
		}
		return m.putBack(ctx, now)
	})
}

// read is Refresh without the putting back, which a full store refuses.
func (m *Manager) read(ctx context.Context, now time.Time) error {
	return m.alone(ctx, func() error { return m.follow(ctx, now) })
}

func (m *Manager) alone(ctx context.Context, work func() error) error {
	if err := m.following.Acquire(ctx, 1); err != nil {
		return err
	}
	defer m.following.Release(1)
	return work()
}

func (m *Manager) follow(ctx context.Context, now time.Time) error {
	f, source := &m.follower, m.source.Load()
	// What a replica knows of another store, or from before removals that it may have missed, is worthless.
	trusted := f.source != nil && f.source.generation == source.generation && now.Sub(f.synced) < removalsKeptFor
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
	f.source, f.synced = source, now
	m.status.Store(&Status{Loaded: true, Count: m.Set().Len(), Lost: len(f.lost), PutBack: f.putBack, Synced: now})
	return nil
}

func (m *Manager) readPage(ctx context.Context, source *source, after int64) (changePage, error) {
	page, err := source.changes(ctx, after)
	if err == nil {
		m.answered.Store(new(time.Now()))
	}
	return page, err
}

// readChanges applies what has changed, and returns the last page. If that has more, the changes cannot
// be followed from the replica's position.
func (m *Manager) readChanges(ctx context.Context, source *source) (changePage, error) {
	f, set := &m.follower, m.Set()
	defer func() { m.set.Store(set) }()
	for {
		page, err := m.readPage(ctx, source, f.position)
		if err != nil || page.latest < f.position || page.forgotten > f.position {
			page.more = true
			return page, err
		}
		if set == m.Set() && len(page.changes) > 0 {
			set = set.edit()
		}
		for _, c := range page.changes {
			before, isLost := f.lost[c.id]
			if !isLost {
				before = f.known(set, c.id)
			}
			f.checksum += c.checksum() - before.checksum()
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
// replica is trusted, it first forgets what it knew.
func (m *Manager) readAll(ctx context.Context, source *source, trusted bool) (complete bool, err error) {
	stored, page := map[string]change{}, changePage{more: true}
	for page.more {
		if page, err = m.readPage(ctx, source, page.next); err != nil {
			return false, err
		}
		for _, c := range page.changes {
			stored[c.id] = c
		}
	}
	f, set := &m.follower, m.Set()
	if !trusted {
		set, f.removals = nil, map[string]removal{}
	}
	set, f.lost = set.edit(), map[string]change{}
	f.forget(page.forgotten)
	for id := range set.ids() {
		if _, found := stored[id]; !found {
			f.lost[id] = change{}
		}
	}
	for id := range f.removals {
		if _, found := stored[id]; !found {
			f.lost[id] = change{}
		}
	}
	var sum int64
	for _, c := range stored {
		sum += c.checksum()
		f.merge(set, c)
	}
	f.position, f.checksum = page.next, page.checksum
	m.set.Store(set)
	return sum == page.checksum, nil
}

// known returns the latest change that the replica knows of an id, without its body.
func (f *follower) known(set *Set, id string) change {
	if version := set.versionOf(id); version != 0 {
		return change{version: version, granted: true}
	}
	return change{version: f.removals[id].version}
}

// merge applies one of the store's changes, unless the replica knows a newer one.
func (f *follower) merge(set *Set, c change) {
	known := f.known(set, c.id)
	if c.version < known.version {
		f.lost[c.id] = c
		return
	}
	delete(f.lost, c.id)
	if !c.granted {
		set.remove(c.id)
		f.removals[c.id] = removal{c.position, c.version}
	} else if c.version > known.version {
		// One damaged grant must not hold back the others.
		if g := c.grant(); g != nil {
			set.put(g)
			delete(f.removals, c.id)
		}
	}
}

// grant returns nil for a removal, and for a body that cannot be read.
func (c *change) grant() *Grant {
	g := &Grant{version: c.version}
	if json.Unmarshal([]byte(c.body), g) != nil || g.ID != c.id {
		return nil
	}
	return g
}

func (f *follower) forget(position int64) {
	f.forgotten = position
	maps.DeleteFunc(f.removals, func(id string, r removal) bool {
		_, isLost := f.lost[id]
		return r.position <= position && !isLost
	})
}

// Sweep removes grants that ended long ago. It leaves no audit entry, because the entry that made a
// grant says when it ends.
func (m *Manager) Sweep(ctx context.Context, now time.Time) error {
	var writes []write
	for g := range m.Set().all() {
		if !g.InForce(now.Add(-endedKeptFor)) {
			// With this version it gives way to a renewal that this replica has not seen.
			writes = append(writes, write{id: g.ID, version: g.version + 1})
		}
	}
	return m.write(ctx, now, writes)
}

func (s *Set) versionOf(id string) int64 {
	if packed := s.byID.get(digestOf(id)); packed != "" {
		return effectOf(packed).version
	}
	return 0
}

func (s *Set) ids() iter.Seq[string] {
	return func(yield func(string) bool) {
		for packed := range s.byID.values() {
			if !yield(effectOf(packed).id) {
				return
			}
		}
	}
}
