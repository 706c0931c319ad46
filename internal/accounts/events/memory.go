package events

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"
)

// memoryRemembered bounds the events that a single process knows as repeats. An event beyond that
// may be delivered again, with the same id.
const memoryRemembered = 500_000

// memory is the Backend of a single process.
type memory struct {
	mu       sync.Mutex
	capacity int
	// queue is in order of when each event was added or last tried, and byID has the same events.
	queue []*queuedEvent
	byID  map[string]*queuedEvent
	// remembered says until when each id is a repeat. Those that are past are removed at nextSweep.
	remembered map[string]time.Time
	notes      map[string]note
	nextSweep  time.Time
}

type queuedEvent struct {
	event
	due time.Time
	in  Queue
}

type note struct{ reset, until time.Time }

// NewMemory returns a Backend whose events last as long as the process.
func NewMemory() Backend {
	return &memory{capacity: maxQueued, byID: map[string]*queuedEvent{}, remembered: map[string]time.Time{}, notes: map[string]note{}}
}

func (m *memory) add(_ context.Context, now time.Time, events []event) (dropped int, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if now.After(m.nextSweep) {
		maps.DeleteFunc(m.remembered, func(_ string, until time.Time) bool { return until.Before(now) })
		maps.DeleteFunc(m.notes, func(_ string, n note) bool { return n.until.Before(now) })
		m.nextSweep = now.Add(time.Minute)
	}
	for _, e := range events {
		if _, repeat := m.remembered[e.id]; repeat || m.byID[e.id] != nil {
			continue
		}
		if len(m.byID) >= m.capacity {
			dropped++
			i := slices.IndexFunc(m.queue, func(e *queuedEvent) bool { return e.in == Failed && !e.due.IsZero() })
			if i < 0 {
				continue
			}
			m.queue[i].due = time.Time{}
			delete(m.byID, m.queue[i].id)
		}
		if len(m.remembered) < memoryRemembered {
			m.remembered[e.id] = e.repeatsUntil
		}
		queued := &queuedEvent{e, now, Fresh}
		m.queue, m.byID[e.id] = append(m.queue, queued), queued
	}
	return dropped, nil
}

func (m *memory) claim(_ context.Context, queue Queue, now, until time.Time, n int) ([]event, int64, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	var (
		events  []event
		claimed []*queuedEvent
	)
	m.queue = slices.DeleteFunc(m.queue, func(e *queuedEvent) bool {
		if e.due.IsZero() {
			return true
		}
		if len(events) == n || e.in != queue || e.due.After(now) {
			return false
		}
		e.due, events, claimed = until, append(events, e.event), append(claimed, e)
		return true
	})
	m.queue = append(m.queue, claimed...)
	return events, int64(len(m.byID)), nil
}

func (m *memory) finish(_ context.Context, id string, retryAt time.Time) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if e := m.byID[id]; e != nil {
		if e.due, e.in = retryAt, Failed; retryAt.IsZero() {
			delete(m.byID, id)
		}
	}
	return nil
}

func (*memory) exchange(context.Context, string, string, bool) ([]string, error) { return nil, nil }

func (m *memory) noteReset(_ context.Context, now time.Time, name string, until time.Time) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.notes[name] = note{now, until}
	return nil
}

func (m *memory) resets(_ context.Context, names []string) ([]int64, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	times := make([]int64, len(names))
	for i, name := range names {
		if n, found := m.notes[name]; found {
			times[i] = n.reset.UnixMicro()
		}
	}
	return times, nil
}
