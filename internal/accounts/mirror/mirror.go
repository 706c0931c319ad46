// Package mirror keeps a copy of a collection in every replica, so that no decision waits for the store.
// Grants and account records are such collections. They share one audit log, and replicas put back what
// the store loses of them.
package mirror

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"graphquota/internal/accounts/input"
)

const (
	// maxAttempts bounds how often a change is worked out again because another came first.
	maxAttempts = 20
	// staleAfter is the time within which a change reaches every replica while the store answers.
	staleAfter = 2 * time.Second
)

// Mirror changes a collection in a Backend, and keeps this replica's set in step with it. It starts
// no goroutine: its owner calls Refresh often. It is safe for concurrent use.
type Mirror[S, T any] struct {
	kind   *Kind[S, T]
	source atomic.Pointer[source]
	set    atomic.Pointer[S]
	status atomic.Pointer[Status]
	// answered is when the store last sent changes, or else when the mirror was made.
	answered atomic.Pointer[time.Time]

	// following guards follower. It is a semaphore so that a wait for it ends with its context.
	following *semaphore.Weighted
	follower  follower[S, T]
}

// source is a backend. Those of one generation lead to the same data.
type source struct {
	Backend
	generation int
}

// Status says how well a replica knows a collection.
type Status struct {
	// Loaded is false until all items have been read once. The replica goes without them until then.
	Loaded bool `json:"loaded"`
	// Count is the number of items held.
	Count int `json:"count"`
	// Lost counts the items and removals that the store has lost, and that have not been put back yet.
	Lost int `json:"lost"`
	// PutBack counts those that this replica has sent to the store again, since the process started.
	PutBack int64 `json:"-"`
	// Synced is when the replica last was up to date.
	Synced time.Time `json:"synced,omitzero"`
}

// Stale reports whether other replicas may know of changes that this one has missed.
func (s Status) Stale(now time.Time) bool { return now.Sub(s.Synced) > staleAfter }

// New returns a Mirror that has not yet loaded anything.
func New[S, T any](kind *Kind[S, T], backend Backend) *Mirror[S, T] {
	m := &Mirror[S, T]{kind: kind, following: semaphore.NewWeighted(1), follower: follower[S, T]{kind: kind}}
	m.source.Store(&source{Backend: backend})
	m.status.Store(&Status{})
	m.answered.Store(new(time.Now()))
	return m
}

// Use changes the backend. If it is that of another store, its items replace the replica's as soon as
// they have been read, and nothing is put back.
func (m *Mirror[S, T]) Use(backend Backend, anotherStore bool) {
	next := &source{backend, m.source.Load().generation}
	if anotherStore {
		next.generation++
	}
	m.source.Store(next)
}

// Name is what the items are called, in the plural.
func (m *Mirror[S, T]) Name() string { return m.kind.Name + "s" }

// Silence is how long the store has sent nothing.
func (m *Mirror[S, T]) Silence() time.Duration { return time.Since(*m.answered.Load()) }

// Set returns the items as the replica knows them now. It is nil until they have been loaded.
func (m *Mirror[S, T]) Set() *S { return m.set.Load() }

// Status says how well the replica knows the collection.
func (m *Mirror[S, T]) Status() Status { return *m.status.Load() }

// latest reads the store's changes, and returns the set with the position that it has reached. It puts
// nothing back, since a full store refuses that.
func (m *Mirror[S, T]) latest(ctx context.Context, now time.Time) (set *S, position int64, err error) {
	err = m.alone(ctx, func() error {
		err := m.follow(ctx, now)
		set, position = m.Set(), m.follower.position
		return err
	})
	if err != nil {
		err = fmt.Errorf("the store did not answer, and nothing was changed: %w", err)
	}
	return set, position, err
}

// Change makes, replaces or removes one item, and returns what decide made of it. decide is given the
// latest set and the item in it, or nil. It returns that item to change nothing, or nil to remove it for the
// reason given. It is called again if another replica changes the item meanwhile, so no change is lost.
func (m *Mirror[S, T]) Change(ctx context.Context, now time.Time, id, reason string, decide func(held *S, old *T) (*T, error)) (*T, error) {
	for attempt := 1; ; attempt++ {
		held, position, err := m.latest(ctx, now)
		if err != nil {
			return nil, err
		}
		old := m.kind.Get(held, id)
		item, err := decide(held, old)
		if err != nil || item == old {
			return item, err
		}
		w := m.writeFor(ctx, now, item, old, reason)
		err = m.source.Load().write(ctx, m.kind.Collection, batch{writes: []write{w}, readAt: &position})
		if err == nil {
			m.catchUp(ctx, now)
			return item, nil
		}
		if !errors.Is(err, errOvertaken) || attempt == maxAttempts {
			return nil, unconfirmed(0, 1, err)
		}
	}
}

// Remove removes an item, and returns it.
func (m *Mirror[S, T]) Remove(ctx context.Context, now time.Time, id, reason string) (removed *T, err error) {
	if err := input.CheckReason(reason); err != nil {
		return nil, err
	}
	_, err = m.Change(ctx, now, id, reason, func(_ *S, old *T) (*T, error) {
		if removed = old; old == nil {
			return nil, m.kind.NotFound
		}
		return nil, nil
	})
	return removed, err
}

// writeFor returns the write that puts item in the place of old. One of them may be nil.
func (m *Mirror[S, T]) writeFor(ctx context.Context, now time.Time, item, old *T, removalReason string) write {
	if item == nil {
		return m.kind.removing(old, NewHeading(ctx, now, Removal, removalReason))
	}
	return m.kind.putting(item, old, OperatorOf(ctx))
}

// catchUp reads what has just been written. That is stored, so a later Refresh finds it if this fails.
func (m *Mirror[S, T]) catchUp(ctx context.Context, now time.Time) { _, _, _ = m.latest(ctx, now) }

// Discard removes the items that have ended, and leaves no audit entry. An item that has been changed
// on another replica meanwhile stays.
func (m *Mirror[S, T]) Discard(ctx context.Context, now time.Time, ended func(packed string) bool) error {
	var writes []write
	for packed := range m.kind.All(m.Set()) {
		if ended(packed) {
			version, id := Header(packed)
			writes = append(writes, write{id: id, version: version + 1})
		}
	}
	if len(writes) == 0 {
		return nil
	}
	defer m.catchUp(ctx, now)
	return m.writeAll(ctx, m.source.Load(), writes, false)
}

func (m *Mirror[S, T]) writeAll(ctx context.Context, backend Backend, writes []write, bulk bool) error {
	done := 0
	for some := range slices.Chunk(writes, BatchSize) {
		if err := backend.write(ctx, m.kind.Collection, batch{writes: some, bulk: bulk}); err != nil {
			return unconfirmed(done, len(writes), err)
		}
		done += len(some)
	}
	return nil
}

func unconfirmed(done, all int, cause error) error {
	return fmt.Errorf("the store confirmed only %d of %d changes; it is safe to try again: %w", done, all, cause)
}
