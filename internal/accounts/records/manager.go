package records

import (
	"context"
	"errors"
	"time"

	"graphquota/internal/accounts/input"
	"graphquota/internal/accounts/mirror"
	"graphquota/internal/policy"
)

// ErrNotFound is returned for an account that has no record.
var ErrNotFound = errors.New("there is no record of this account")

// Manager changes the records in a backend, and keeps this replica's Set in step with it. Its owner calls
// Refresh often. It is safe for concurrent use.
type Manager struct{ *mirror.Mirror[Set, Record] }

// NewManager returns a Manager that has not yet loaded any records.
func NewManager(backend mirror.Backend) *Manager { return &Manager{mirror.New(kind, backend)} }

// Put makes or replaces a record, and returns it as it is stored. Putting it again unchanged does nothing.
func (m *Manager) Put(ctx context.Context, now time.Time, p *policy.Policy, r Record) (*Record, error) {
	return m.put(ctx, now, p, r.ID(), func(*Record) (Record, error) { return r, nil })
}

// Patch changes part of a record, or makes it.
func (m *Manager) Patch(ctx context.Context, now time.Time, p *policy.Policy, patch Patch) (*Record, error) {
	return m.put(ctx, now, p, patch.ID(), patch.Applied)
}

func (m *Manager) put(ctx context.Context, now time.Time, p *policy.Policy, account string, build func(old *Record) (Record, error)) (*Record, error) {
	v := newValidator(p)
	var replaced *Record
	stored, err := m.Change(ctx, now, account, "", func(held *Set, old *Record) (*Record, error) {
		r, err := build(old)
		if err != nil {
			return nil, err
		}
		var problems input.InvalidError
		v.normalize(&r, problems.Add)
		held.checkKeysAreFree(&r, problems.Add)
		if old == nil {
			checkRoom(held.Len()+1, held.byAccount.Bytes()+r.size(), problems.Add)
		} else if r.size() > old.size() {
			checkRoom(0, held.byAccount.Bytes()+r.size()-old.size(), problems.Add)
		}
		replaced = old
		return v.replacing(&r, old, now), problems.OrNil()
	})
	if err != nil {
		return nil, err
	}
	// Another replica may have given one of the keys to another account at the same moment. The later gives way.
	var problems input.InvalidError
	if m.Set().checkKeysAreFree(stored, problems.Add); problems.OrNil() == nil {
		return stored, nil
	}
	const reason = "its key was given to another account at the same time"
	_, err = m.Change(ctx, now, account, reason, func(_ *Set, current *Record) (*Record, error) {
		if current == nil || !current.sameAs(stored) {
			return current, nil
		}
		return replaced, nil
	})
	return nil, errors.Join(problems.OrNil(), err)
}

func (s *Set) checkKeysAreFree(r *Record, fault input.Report) {
	for _, key := range r.Keys {
		if owner, _, taken := s.OfKey(key.hash()); taken && owner.Account != r.ID() {
			fault(keyField(key), "is a key of the account %.64q; remove it there first", owner.Account)
		}
	}
}

// size is about what the record takes in a set.
func (r *Record) size() int { return len(pack(nil, r)) + len(r.Account) }

func checkRoom(count, bytes int, fault input.Report) {
	if count > MaxRecords {
		fault("accounts", "there would be %d records, and the most is %d; remove some first", count, MaxRecords)
	} else if bytes > maxBytes {
		fault("accounts", "the records would take more than %d MiB; shorten their claims and reasons, or remove some", maxBytes>>20)
	}
}

// Sync makes all records equal to a list. Nothing is changed unless all of it is valid. A failure of the
// store may leave some changes unmade, and running it again is safe.
func (m *Manager) Sync(ctx context.Context, now time.Time, p *policy.Policy, list input.List[Record], options mirror.SyncOptions) (mirror.Summary, error) {
	plan, err := m.Plan(ctx, now, options)
	if err != nil {
		return mirror.Summary{}, err
	}
	v, hashes, bytes := newValidator(p), map[mirror.Digest]int32{}, 0
	err = list(func(r *Record, position int, fault input.Report) {
		if bytes > maxBytes {
			return
		}
		v.normalize(r, fault)
		if first, repeated := plan.List(r.ID(), position); repeated && r.Account != "" {
			fault("account", "%.64q is also the account of %s", r.Account, input.ItemField(Form.List, first))
		}
		for _, key := range r.Keys {
			digest := mirror.DigestOf(key.SHA256)
			if first, taken := hashes[digest]; taken && int(first) != position {
				fault(keyField(key), "is also a key of %s, and a key belongs to one account", input.ItemField(Form.List, int(first)))
			}
			hashes[digest] = int32(position)
		}
		bytes += r.size()
		old := plan.Held.Get(r.ID())
		plan.Put(v.replacing(r, old, now), old)
	})
	if err != nil {
		return mirror.Summary{}, err
	}
	var problems input.InvalidError
	if checkRoom(0, bytes, problems.Add); problems.OrNil() != nil {
		return mirror.Summary{}, problems.OrNil()
	}
	for account := range plan.Held.Accounts() {
		if !plan.Listed(account) {
			plan.Remove(account)
		}
	}
	if err := plan.CheckLoss(plan.Summary.Removed, plan.Held.Len()); err != nil {
		return mirror.Summary{}, err
	}
	return plan.Apply(ctx, "no longer in the synced list")
}
