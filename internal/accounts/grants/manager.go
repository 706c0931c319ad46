package grants

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"graphquota/internal/policy"
)

// ErrNotFound is returned for an ID that no grant has.
var ErrNotFound = errors.New("there is no grant with this id")

// Manager changes the grants in a Backend, and keeps this replica's Set in step with it. It starts
// no goroutine: its owner calls Refresh often, and Sweep now and then. It is safe for concurrent use.
type Manager struct {
	source atomic.Pointer[source]
	set    atomic.Pointer[Set]
	status atomic.Pointer[Status]
	// answered is when the store last sent changes, or else when the manager was made.
	answered atomic.Pointer[time.Time]

	// following guards follower. It is a semaphore so that a wait for it ends with its context.
	following *semaphore.Weighted
	follower  follower
}

// source is a backend. Those of one generation lead to the same data.
type source struct {
	Backend
	generation int
}

// NewManager returns a Manager that has not yet loaded any grants.
func NewManager(backend Backend) *Manager {
	m := &Manager{following: semaphore.NewWeighted(1)}
	m.source.Store(&source{Backend: backend})
	m.status.Store(&Status{})
	m.answered.Store(new(time.Now()))
	return m
}

// Use changes the backend. If it is that of another store, its grants replace the replica's as soon as
// they have been read, and nothing is put back.
func (m *Manager) Use(backend Backend, anotherStore bool) {
	next := &source{backend, m.source.Load().generation}
	if anotherStore {
		next.generation++
	}
	m.source.Store(next)
}

// Silence is how long the store has sent nothing.
func (m *Manager) Silence() time.Duration { return time.Since(*m.answered.Load()) }

// Set returns the grants as the replica knows them now. It is nil until they have been loaded.
func (m *Manager) Set() *Set { return m.set.Load() }

// Status says how well the replica knows the grants.
func (m *Manager) Status() Status { return *m.status.Load() }

// Put makes or replaces one grant, and returns it as it is stored. A grant without an ID gets one
// that depends on its content. Putting a grant again unchanged does nothing, so it keeps its age.
func (m *Manager) Put(ctx context.Context, now time.Time, p *policy.Policy, g Grant) (*Grant, error) {
	var problems InvalidError
	if g.ID == "" && g.Given.IsZero() && len(g.Add) > 0 {
		g.Given = now // This makes the ID differ, since two equal top-ups add up.
	}
	newValidator(p, now).normalize(&g, problems.add)
	if !g.InForce(now) {
		problems.add("until", "%s has passed; it is now %s", g.Until.Format(time.RFC3339), now.UTC().Format(time.RFC3339))
	}
	if err := problems.orNil(); err != nil {
		return nil, err
	}
	plan, err := m.startPlan(ctx, now)
	if err != nil {
		return nil, err
	}
	stored := plan.put(&g)
	return stored, m.apply(ctx, plan)
}

// Remove ends a grant, and returns it.
func (m *Manager) Remove(ctx context.Context, now time.Time, id, reason string) (*Grant, error) {
	if err := CheckReason(reason); err != nil {
		return nil, err
	}
	plan, err := m.startPlan(ctx, now)
	if err != nil {
		return nil, err
	}
	g := plan.held.Get(id)
	if g == nil {
		return nil, ErrNotFound
	}
	plan.remove(g, reason)
	return g, m.apply(ctx, plan)
}

// Summary counts what a list of grants changed.
type Summary struct {
	Added     int `json:"added"`
	Changed   int `json:"changed"`
	Removed   int `json:"removed"`
	Unchanged int `json:"unchanged"`
	// Ended counts the grants in the list whose until has passed. They are treated as left out.
	Ended int `json:"ended"`
}

// Batch is a list of grants to put.
type Batch struct {
	// Grants that change get their ages in this order, so the last is the newest.
	Grants []Grant
	// Set, unless empty, is the set that is made equal to the list: its other grants are removed.
	Set string
	// DryRun checks and counts, but changes nothing.
	DryRun bool
}

// Sync puts a list of grants. Nothing is changed unless all of them are valid. The changes are made
// a few hundred at a time, so a failure of the store may leave some unmade; running it again is safe.
func (m *Manager) Sync(ctx context.Context, now time.Time, p *policy.Policy, batch Batch) (Summary, error) {
	list := slices.Clone(batch.Grants)
	if err := checkList(list, batch.Set, p, now); err != nil {
		return Summary{}, err
	}
	plan, err := m.startPlan(ctx, now)
	if err != nil {
		return Summary{}, err
	}
	var problems InvalidError
	wanted := make(map[string]bool, len(list))
	for i := range list {
		g := &list[i]
		if !g.InForce(now) {
			plan.summary.Ended++
			continue
		}
		if old := plan.held.Get(g.ID); batch.Set != "" && old != nil && old.Set != batch.Set && old.InForce(now) {
			problems.in(i)("id", "%q belongs to a grant outside the set %q; remove that grant or choose another id", g.ID, batch.Set)
		}
		wanted[g.ID] = true
		plan.put(g)
	}
	if err := problems.orNil(); err != nil {
		return Summary{}, err
	}
	if batch.Set != "" {
		for _, g := range plan.held.Export(now, batch.Set) {
			if !wanted[g.ID] {
				plan.remove(g, "no longer in the set "+batch.Set)
			}
		}
	}
	if batch.DryRun {
		return plan.summary, plan.checkRoom()
	}
	return plan.summary, m.apply(ctx, plan)
}

// checkList normalizes the grants of a list in place.
func checkList(list []Grant, set string, p *policy.Policy, now time.Time) error {
	if set != "" && !validName.MatchString(set) {
		return Invalid("set", nameRule)
	}
	var problems InvalidError
	v, positions := newValidator(p, now), make(map[string]int, len(list))
	for i := range list {
		g, fault := &list[i], problems.in(i)
		if !g.InForce(now) {
			continue // An old entry may name a quota that the policy no longer has.
		}
		if set != "" {
			if g.Set != "" && g.Set != set {
				fault("set", "is %.64q, but the set being synced is %q", g.Set, set)
			}
			g.Set = set
		}
		v.normalize(g, fault)
		if first, repeated := positions[g.ID]; repeated {
			fault("id", "%.128q is also the id of grants[%d]", g.ID, first)
		} else {
			positions[g.ID] = i
		}
	}
	return problems.orNil()
}

// plan is the writes that lead from the grants held to the grants wanted.
type plan struct {
	now     time.Time
	held    *Set
	writes  []write
	summary Summary
}

func (m *Manager) startPlan(ctx context.Context, now time.Time) (*plan, error) {
	if err := m.read(ctx, now); err != nil {
		return nil, fmt.Errorf("the store did not answer, and nothing was changed: %w", err)
	}
	return &plan{now: now, held: m.Set()}, nil
}

// put returns the grant as it will be stored.
func (p *plan) put(g *Grant) *Grant {
	old := p.held.Get(g.ID)
	switch g.dateTopUp(old, p.now); {
	case old == nil:
		p.summary.Added++
	case old.sameAs(g):
		p.summary.Unchanged++
		return old
	default:
		p.summary.Changed++
	}
	g.Created = p.now.UTC().Truncate(time.Millisecond)
	entry := Entry{Time: g.Created, Action: ActionGrant, Reason: g.Reason, Grant: g}
	p.writes = append(p.writes, write{id: g.ID, grant: g, entry: encode(&entry)})
	return g
}

func (p *plan) remove(g *Grant, reason string) {
	p.summary.Removed++
	entry := Entry{Time: p.now.UTC().Truncate(time.Millisecond), Action: ActionRemove, Reason: reason, Grant: g}
	p.writes = append(p.writes, write{id: g.ID, entry: encode(&entry)})
}

func (p *plan) checkRoom() error {
	if growth := p.summary.Added - p.summary.Removed; growth > 0 && p.held.Len()+growth > MaxGrants {
		return Invalid("grants", "there would be %d, and the most is %d; remove some first", p.held.Len()+growth, MaxGrants)
	}
	return nil
}

func (m *Manager) apply(ctx context.Context, p *plan) error {
	if err := p.checkRoom(); err != nil {
		return err
	}
	return m.write(ctx, p.now, p.writes)
}

func (m *Manager) write(ctx context.Context, now time.Time, writes []write) error {
	if len(writes) == 0 {
		return nil
	}
	if err := writeAll(ctx, m.source.Load(), writes); err != nil {
		return err
	}
	_ = m.read(ctx, now) // The changes are stored, so a later Refresh finds them if this fails.
	return nil
}

func writeAll(ctx context.Context, backend Backend, writes []write) error {
	done := 0
	for batch := range slices.Chunk(writes, batchSize) {
		if err := backend.write(ctx, batch); err != nil {
			return fmt.Errorf("the store confirmed only %d of %d changes; it is safe to try again: %w", done, len(writes), err)
		}
		done += len(batch)
	}
	return nil
}
