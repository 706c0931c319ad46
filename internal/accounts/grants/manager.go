package grants

import (
	"context"
	"errors"
	"fmt"
	"time"

	"graphquota/internal/accounts/input"
	"graphquota/internal/accounts/mirror"
	"graphquota/internal/policy"
)

// endedKeptFor is how long a grant stays in the store after its end. It allows for replicas whose
// clocks differ.
const endedKeptFor = time.Hour

// ErrNotFound is returned for an ID that no grant has.
var ErrNotFound = errors.New("there is no grant with this id")

// Manager changes the grants in a backend, and keeps this replica's Set in step with it. It starts
// no goroutine: its owner calls Refresh often, and Sweep now and then. It is safe for concurrent use.
type Manager struct{ *mirror.Mirror[Set, Grant] }

// NewManager returns a Manager that has not yet loaded any grants.
func NewManager(backend mirror.Backend) *Manager { return &Manager{mirror.New(kind, backend)} }

// Put makes or replaces one grant, and returns it as it is stored. A grant without an ID gets one
// that depends on its content. Putting a grant again unchanged does nothing, so it keeps its age.
func (m *Manager) Put(ctx context.Context, now time.Time, p *policy.Policy, g Grant) (*Grant, error) {
	var problems input.InvalidError
	unnamedTopUp := g.ID == "" && g.Given.IsZero() && len(g.Add) > 0
	if unnamedTopUp {
		g.Given = now // This makes the ID differ, since two equal top-ups add up.
	}
	newValidator(p, now).normalize(&g, problems.Add)
	if !g.InForce(now) {
		problems.Add("until", "%s has passed; it is now %s", g.Until.Format(time.RFC3339), now.UTC().Format(time.RFC3339))
	}
	if err := problems.OrNil(); err != nil {
		return nil, err
	}
	stored, err := m.Change(ctx, now, g.ID, "", func(held *Set, old *Grant) (*Grant, error) {
		if old == nil {
			return g.replacing(nil, now), held.checkRoom(1)
		}
		return g.replacing(old, now), nil
	})
	if _, invalid := errors.AsType[*input.InvalidError](err); err != nil && !invalid && unnamedTopUp {
		err = fmt.Errorf("%w; send this top-up again only with the id %s, or it may be given twice", err, g.ID)
	}
	return stored, err
}

// replacing returns the grant as it is to be stored. That is old itself, if nothing has changed.
func (g Grant) replacing(old *Grant, now time.Time) *Grant {
	if g.dateTopUp(old, now); old != nil && old.sameAs(&g) {
		return old
	}
	g.Created = mirror.Stamp(now)
	return &g
}

func (s *Set) checkRoom(growth int) error {
	if growth > 0 && s.Len()+growth > MaxGrants {
		return input.Invalid("grants", "there would be %d, and the most is %d; remove some first", s.Len()+growth, MaxGrants)
	}
	return nil
}

// Sweep removes grants that ended long ago. It leaves no audit entry, because the entry that made a
// grant says when it ends.
func (m *Manager) Sweep(ctx context.Context, now time.Time) error {
	return m.Discard(ctx, now, func(packed string) bool { return !new(effectOf(packed)).inForce(now.Add(-endedKeptFor)) })
}

// Batch is a list of grants to put.
type Batch struct {
	// Grants that change get their ages in this order, so the last is the newest.
	Grants input.List[Grant]
	// Set, unless empty, is the set that is made equal to the list: its other grants are removed.
	Set string
	mirror.SyncOptions
}

// Sync puts a list of grants. Nothing is changed unless all of them are valid. A failure of the store may
// leave some changes unmade, and running it again is safe.
func (m *Manager) Sync(ctx context.Context, now time.Time, p *policy.Policy, batch Batch) (mirror.Summary, error) {
	if batch.Set != "" && !validName.MatchString(batch.Set) {
		return mirror.Summary{}, input.Invalid("set", nameRule)
	}
	plan, err := m.Plan(ctx, now, batch.SyncOptions)
	if err != nil {
		return mirror.Summary{}, err
	}
	v, topics := newValidator(p, now), map[mirror.Digest]struct{}{}
	err = batch.Grants(func(g *Grant, position int, fault input.Report) {
		defer func() { topics[g.topic()] = struct{}{} }()
		if !g.InForce(now) {
			plan.Summary.Ended++ // It is not checked, since an old entry may name a quota that the policy no longer has.
			return
		}
		if batch.Set != "" {
			if g.Set != "" && g.Set != batch.Set {
				fault("set", "is %.64q, but the set being synced is %q", g.Set, batch.Set)
			}
			g.Set = batch.Set
		}
		v.normalize(g, fault)
		old := plan.Held.Get(g.ID)
		if first, repeated := plan.List(g.ID, position); repeated {
			fault("id", "%.128q is also the id of %s", g.ID, input.ItemField(Form.List, first))
		} else if batch.Set != "" && old != nil && old.Set != batch.Set && old.InForce(now) {
			fault("id", "%q belongs to a grant outside the set %q; remove that grant or choose another id", g.ID, batch.Set)
		}
		plan.Put(g.replacing(old, now), old)
	})
	if err == nil && batch.Set != "" {
		err = removeUnlisted(plan, batch.Set, topics, now)
	}
	if err == nil {
		err = plan.Held.checkRoom(plan.Summary.Added - plan.Summary.Removed)
	}
	if err != nil {
		return mirror.Summary{}, err
	}
	return plan.Apply(ctx, "no longer in the set "+batch.Set)
}

// topic stands for whom and what a grant is about.
func (g *Grant) topic() mirror.Digest {
	return mirror.DigestOf([...]string{g.Account, g.Caller, g.IP, g.Quota})
}

// removeUnlisted plans to remove the other grants of a set. A grant without an ID of its own gets a new one
// when it changes, so one counts as lacking only if the list has none on its topic.
func removeUnlisted(plan *mirror.Plan[Set, Grant], set string, topics map[mirror.Digest]struct{}, now time.Time) error {
	lacking, all := 0, 0
	for g := range plan.Held.all() {
		if g.Set != set || !g.InForce(now) {
			continue
		}
		if all++; !plan.Listed(g.ID) {
			plan.Remove(g.ID)
			if _, replaced := topics[g.topic()]; !replaced {
				lacking++
			}
		}
	}
	return plan.CheckLoss(lacking, all)
}
