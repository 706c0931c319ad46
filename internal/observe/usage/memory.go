package usage

import (
	"container/list"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
)

func newMemoryTables() *tables {
	activity := map[Kind]table{Account: newMemoryTable(), Caller: newMemoryTable(), Address: newMemoryTable()}
	return &tables{room: maxInMemory, activity: activity, turn: semaphore.NewWeighted(1)}
}

// memoryTable is the table of a replica that shares none.
type memoryTable struct {
	mu                   sync.Mutex
	rows                 map[string]*list.Element
	established, passing part
}

// part has its rows in the order in which they were written.
type part struct {
	rows list.List
	size int
}

func newMemoryTable() *memoryTable { return &memoryTable{rows: map[string]*list.Element{}} }

func (m *memoryTable) read(_ context.Context, names []string) ([]string, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	values := make([]string, len(names))
	for i, name := range names {
		values[i] = m.getLocked(name).value
	}
	return values, nil
}

func (m *memoryTable) getLocked(name string) row {
	if element := m.rows[name]; element != nil {
		return *element.Value.(*row)
	}
	return row{}
}

func (m *memoryTable) partOf(r *row) *part {
	if r.established {
		return &m.established
	}
	return &m.passing
}

func (m *memoryTable) removeLocked(r *row) {
	if element := m.rows[r.name]; element != nil {
		m.partOf(r).rows.Remove(element)
		m.partOf(r).size -= sizeOfRow(r.name, r.value)
		delete(m.rows, r.name)
	}
}

func (m *memoryTable) write(_ context.Context, now time.Time, l limits, rows []row) ([]bool, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	written := make([]bool, len(rows))
	for i, r := range rows {
		old := m.getLocked(r.name)
		if written[i] = r.replaces == anyVersion || r.replaces == versionOf(old.value); !written[i] {
			continue
		}
		m.removeLocked(&old)
		size := m.established.size
		r.established = old.established || size < l.established/2 || r.established && size < l.established/4*3
		m.rows[r.name] = m.partOf(&r).rows.PushBack(&r)
		m.partOf(&r).size += sizeOfRow(r.name, r.value)
	}
	m.trimLocked(&m.established, l.established, now.Add(-l.keptFor), now.Add(-safeFor))
	m.trimLocked(&m.passing, l.passing, now.Add(-l.keptFor), time.Time{})
	return written, nil
}

// trimLocked drops the rows from before expired, those from before idle while the part is half full, and those that do not fit.
func (m *memoryTable) trimLocked(p *part, limit int, expired, idle time.Time) {
	for p.rows.Len() > 0 {
		oldest := p.rows.Front().Value.(*row)
		if p.size <= limit && !oldest.seen.Before(expired) && (p.size < limit/2 || !oldest.seen.Before(idle)) {
			return
		}
		m.removeLocked(oldest)
	}
}

func (m *memoryTable) names(_ context.Context, visit func(string)) error {
	m.mu.Lock()
	names := slices.Collect(maps.Keys(m.rows))
	m.mu.Unlock()
	for _, name := range names {
		visit(name)
	}
	return nil
}
