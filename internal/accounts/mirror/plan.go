package mirror

import (
	"context"
	"time"

	"graphquota/internal/accounts/input"
)

// Summary counts what a list changed.
type Summary struct {
	Added     int `json:"added"`
	Changed   int `json:"changed"`
	Removed   int `json:"removed"`
	Unchanged int `json:"unchanged"`
	// Ended counts the grants in the list whose until has passed. They are treated as left out.
	Ended int `json:"ended"`
	// NeedsForce is true after a dry run whose removals would be refused without Force.
	NeedsForce bool `json:"needs_force,omitempty"`
}

// SyncOptions are those of putting a list.
type SyncOptions struct {
	// DryRun checks and counts, but changes nothing.
	DryRun bool
	// Force allows a list to remove more than half of what it is compared with.
	Force bool
}

// Plan gathers the changes that a list makes, so that none is made before all are known to be valid. It
// keeps them packed, and lets go of each batch once that is written.
type Plan[S, T any] struct {
	// Held is the set that the list is compared with.
	Held    *S
	Summary Summary

	mirror  *Mirror[S, T]
	now     time.Time
	options SyncOptions
	// positions has the place in the list of each id.
	positions map[Digest]int32
	// batches has two texts for each change: the id to remove, or else the packed item to put.
	batches []Packer
	changes int
}

// Plan starts a plan from the store's latest changes.
func (m *Mirror[S, T]) Plan(ctx context.Context, now time.Time, options SyncOptions) (*Plan[S, T], error) {
	held, _, err := m.latest(ctx, now)
	return &Plan[S, T]{Held: held, mirror: m, now: now, options: options, positions: map[Digest]int32{}}, err
}

// List notes that the list has an id at a position. If it has had it before, List says where.
func (p *Plan[S, T]) List(id string, position int) (first int, repeated bool) {
	if first, repeated := p.positions[DigestOf(id)]; repeated {
		return int(first), true
	}
	p.positions[DigestOf(id)] = int32(position)
	return position, false
}

// Listed reports whether the list has an id.
func (p *Plan[S, T]) Listed(id string) bool {
	_, listed := p.positions[DigestOf(id)]
	return listed
}

// Put plans to store an item. old is the one in Held, or nil. If they are one, nothing is stored.
func (p *Plan[S, T]) Put(item, old *T) {
	switch old {
	case item:
		p.Summary.Unchanged++
		return
	case nil:
		p.Summary.Added++
	default:
		p.Summary.Changed++
	}
	id, _, _ := p.mirror.kind.Describe(item)
	p.add("", p.mirror.kind.pack(item, id, 0, ""))
}

// Remove plans to remove an item.
func (p *Plan[S, T]) Remove(id string) {
	p.Summary.Removed++
	p.add(id, "")
}

func (p *Plan[S, T]) add(removed, packed string) {
	if p.changes%BatchSize == 0 {
		p.batches = append(p.batches, nil)
	}
	last := &p.batches[len(p.batches)-1]
	*last = last.Text(removed, packed)
	p.changes++
}

// CheckLoss refuses a list that lacks more than half of the items that it replaces, as a file that was cut short does.
func (p *Plan[S, T]) CheckLoss(lacking, all int) error {
	if p.options.Force || 2*lacking <= all {
		return nil
	}
	if p.options.DryRun {
		p.Summary.NeedsForce = true
		return nil
	}
	return input.Invalid("force", "this would remove %d of the %d %s, which is more than half; if that is meant, add --force (in the API, force=true)",
		lacking, all, p.mirror.Name())
}

// Apply makes the changes a few hundred at a time, so a failure of the store may leave some unmade. It
// ends the plan.
func (p *Plan[S, T]) Apply(ctx context.Context, removalReason string) (Summary, error) {
	m := p.mirror
	if p.options.DryRun || p.changes == 0 {
		return p.Summary, nil
	}
	p.Held, p.positions = nil, nil
	for i, packed := range p.batches {
		var writes []write
		for u, held := Unpacker(packed), m.Set(); u != ""; {
			var item *T
			id, put := u.Text(), u.Text()
			if put != "" {
				_, id = Header(put)
				item = m.kind.Unpack(put)
			}
			if old := m.kind.Get(held, id); item != nil || old != nil {
				writes = append(writes, m.writeFor(ctx, p.now, item, old, removalReason))
			}
		}
		if err := m.source.Load().write(ctx, m.kind.Collection, batch{writes: writes, bulk: true}); err != nil {
			return p.Summary, unconfirmed(i*BatchSize, p.changes, err)
		}
		p.batches[i] = nil
	}
	m.catchUp(ctx, p.now)
	return p.Summary, nil
}
