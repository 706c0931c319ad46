package mirror

import (
	"cmp"
	"context"
	"slices"
	"sync"
)

// maxBulkInMemory replaces MaxAudit for the entries of lists, which would take more memory than their items.
const maxBulkInMemory = MaxAudit / 10

// memory is the Backend of a single process.
type memory struct {
	mu            sync.Mutex
	collections   map[string]*collection
	entries, bulk []StoredEntry
	latest        int64
}

type collection struct {
	// log is in order of position. It holds a change that was replaced until the next compaction.
	log     []change
	current map[string]change
	// compacted is the length of the log after that.
	compacted           int
	forgotten, checksum int64
}

// NewMemory returns a Backend whose collections last as long as the process.
func NewMemory() Backend { return &memory{collections: map[string]*collection{}} }

func (m *memory) collectionLocked(name string) *collection {
	if m.collections[name] == nil {
		m.collections[name] = &collection{current: map[string]change{}}
	}
	return m.collections[name]
}

func (m *memory) write(_ context.Context, name string, b batch) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	kept, entries, most := m.collectionLocked(name), &m.entries, MaxAudit
	if b.bulk {
		entries, most = &m.bulk, maxBulkInMemory
	}
	for _, w := range b.writes {
		old := kept.current[w.id]
		if b.readAt != nil && old.position > *b.readAt {
			return errOvertaken
		}
		if w.version != 0 && w.version <= old.version {
			continue
		}
		m.latest = max(m.latest, w.version) + 1
		if w.entry != "" {
			*entries = append(*entries, StoredEntry{m.latest, w.entry})
		}
		if w.id == "" {
			continue
		}
		c := change{id: w.id, body: w.body, position: m.latest, version: cmp.Or(w.version, m.latest), present: w.body != ""}
		kept.checksum += c.checksum() - old.checksum()
		kept.current[w.id], kept.log = c, append(kept.log, c)
	}
	*entries = (*entries)[max(0, len(*entries)-most):]
	if len(kept.log) > kept.compacted+maxRemovals {
		kept.compact()
	}
	return nil
}

// compact keeps only the items that exist.
func (kept *collection) compact() {
	kept.log = slices.DeleteFunc(kept.log, func(c change) bool {
		replaced := kept.current[c.id].position != c.position
		if !replaced && !c.present {
			delete(kept.current, c.id)
			kept.forgotten = c.position
		}
		return replaced || !c.present
	})
	kept.compacted = len(kept.log)
}

func (m *memory) changes(_ context.Context, name string, after int64) (changePage, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	kept := m.collectionLocked(name)
	page := changePage{next: m.latest, latest: m.latest, forgotten: kept.forgotten, checksum: kept.checksum}
	start, _ := slices.BinarySearchFunc(kept.log, after+1, func(c change, position int64) int { return cmp.Compare(c.position, position) })
	for _, c := range kept.log[start:] {
		if kept.current[c.id].position != c.position {
			continue
		}
		if page.changes = append(page.changes, c); len(page.changes) == ReadSize {
			page.next, page.more = c.position, true
			break
		}
	}
	return page, nil
}

func (m *memory) Entries(_ context.Context, before int64) ([]StoredEntry, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	var page []StoredEntry
	for _, entries := range [][]StoredEntry{m.entries, m.bulk} {
		end, _ := slices.BinarySearchFunc(entries, before, func(e StoredEntry, version int64) int { return cmp.Compare(e.Version, version) })
		page = append(page, entries[max(0, end-BatchSize):end]...)
	}
	return newestOf(page), nil
}
