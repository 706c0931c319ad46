package grants

import (
	"cmp"
	"context"
	"slices"
	"sync"
)

// memory is the Backend of a single process.
type memory struct {
	mu sync.Mutex
	// log is in order of position. It holds a change that was replaced until the next compaction.
	log     []change
	current map[string]change
	entries []storedEntry

	latest, forgotten, checksum int64
}

// NewMemory returns a Backend whose grants last as long as the process.
func NewMemory() Backend { return &memory{current: map[string]change{}} }

func (m *memory) write(_ context.Context, writes []write) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, w := range writes {
		old := m.current[w.id]
		if w.version != 0 && w.version <= old.version {
			continue
		}
		m.latest = max(m.latest, w.version) + 1
		if w.entry != "" {
			m.entries = append(m.entries, storedEntry{m.latest, w.entry})
		}
		if w.id == "" {
			continue
		}
		c := change{id: w.id, body: w.body(), position: m.latest, version: cmp.Or(w.version, m.latest), granted: w.grant != nil}
		m.checksum += c.checksum() - old.checksum()
		m.current[w.id], m.log = c, append(m.log, c)
	}
	m.entries = m.entries[max(0, len(m.entries)-MaxAudit):]
	if len(m.log) > 2*MaxGrants {
		m.compactLocked()
	}
	return nil
}

// compactLocked keeps only the grants that exist.
func (m *memory) compactLocked() {
	m.log = slices.DeleteFunc(m.log, func(c change) bool {
		replaced := m.current[c.id].position != c.position
		if !replaced && !c.granted {
			delete(m.current, c.id)
			m.forgotten = c.position
		}
		return replaced || !c.granted
	})
}

func (m *memory) changes(_ context.Context, after int64) (changePage, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	page := changePage{next: m.latest, latest: m.latest, forgotten: m.forgotten, checksum: m.checksum}
	start, _ := slices.BinarySearchFunc(m.log, after+1, func(c change, position int64) int { return cmp.Compare(c.position, position) })
	for _, c := range m.log[start:] {
		if m.current[c.id].position != c.position {
			continue
		}
		if page.changes = append(page.changes, c); len(page.changes) == readSize {
			page.next, page.more = c.position, true
			break
		}
	}
	return page, nil
}

func (m *memory) audit(_ context.Context, before int64) ([]storedEntry, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	end, _ := slices.BinarySearchFunc(m.entries, before, func(e storedEntry, version int64) int { return cmp.Compare(e.version, version) })
	page := slices.Clone(m.entries[max(0, end-batchSize):end])
	slices.Reverse(page)
	return page, nil
}
