// Package memory keeps counts in this process, in bounded memory.
package memory

import (
	"context"
	"hash/maphash"
	"slices"
	"sync"
	"time"

	"graphquota/internal/store/count"
	"graphquota/internal/store/counter"
	"graphquota/internal/store/ledger"
)

// DefaultCapacity holds a million callers with three rules each, and the counts that they share.
const DefaultCapacity = 3_200_000

// Store is a counter.LocalStore. It starts small, and grows by 52 bytes a count, and 24 for each
// further slice of a sliding window. A month takes the room of four counts.
//
// A count is known by a 64-bit hash under a secret seed, so a long subject costs no more than a
// short one. At capacity, a new count replaces a lightly used one, but never one that is throttled,
// busy or shared by everyone. If it finds only those, the newcomers to a rule share one count.
type Store struct {
	ruleSeed, subjectSeed, memberSeed, tokenSeed maphash.Seed

	mu      sync.Mutex
	latest  int64
	counts  counts
	leases  leases
	refunds refunds
	book    book

	// The other fields belong to the call in progress, and are kept only to avoid allocations.
	// open lists the cells that must not be evicted. cells and states have an entry for each charge.
	open, cells []ref
	states      []count.State
	demands     count.Demands
	shares      []shareCells
	// total, member and mark are the counts of the fair charge that was loaded last.
	total, member, mark count.State
}

var _ counter.LocalStore = (*Store)(nil)

// New returns an empty store for up to capacity counts.
func New(capacity int) *Store {
	// The parts beside the counts scale with them, but even a small store has room for this many.
	const floor = 1 << 16
	return &Store{
		ruleSeed: maphash.MakeSeed(), subjectSeed: maphash.MakeSeed(), memberSeed: maphash.MakeSeed(), tokenSeed: maphash.MakeSeed(),
		counts:  counts{capacity: capacity, freeSlices: max(capacity, floor), months: map[ref]*count.Month{}},
		book:    book{capacity: bookRows, days: map[ledger.Day]map[string]ledger.Counts{}, months: map[countID]*bookedMonths{}},
		leases:  newLeases(max(capacity/32, floor)),
		refunds: refunds{capacity: max(capacity/4, floor)},
	}
}

// Len is the number of counts that take up memory.
func (s *Store) Len() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.counts.cells.live + len(s.leases.held)
}

// Evictions is how often a count in use was dropped, or a new one denied, for want of capacity.
func (s *Store) Evictions() uint64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.counts.evictions + s.book.dropped
}

// Take implements counter.Store. It never fails.
func (s *Store) Take(_ context.Context, now time.Time, holder string, charges []counter.Charge) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	at := s.clockLocked(now)
	s.counts.sweep(at, len(charges)+1)
	s.leases.expire(at)

	s.open, s.shares = s.open[:0], s.shares[:0]
	s.cells = slices.Grow(s.cells[:0], len(charges))[:len(charges)]
	s.states = slices.Grow(s.states[:0], len(charges))[:len(charges)]
	s.demands.Sum(charges)
	for i := range charges {
		switch c := &charges[i]; {
		case c.Rule.Algorithm == counter.Lease:
			s.answerLeaseLocked(c, s.demands.Of(i), at)
		case c.Rule.Fair():
			s.answerShareLocked(c, s.demands.Of(i), at)
		case c.Rule.ID == counter.Once.ID:
			// It is kept with the refunds, so that it takes no other count's place.
			c.Result = counter.Result{Fits: !s.refunds.has(s.key(c), at)}
		case c.Rule.Algorithm == counter.Tally:
			c.Result = counter.Result{Fits: true}
		case c.Rule.Monthly():
			s.cells[i] = s.answerMonthLocked(c, at)
		default:
			s.cells[i] = s.answerLocked(c, &s.states[i], at)
		}
	}
	counter.Settle(charges)
	hasLeases := false
	for i := range charges {
		switch c, t := &charges[i], &s.states[i]; {
		case c.Rule.Algorithm == counter.Lease:
			s.spendLeaseLocked(c, holder, at)
			hasLeases = true
		case c.Rule.ID == counter.Once.ID:
			if c.Spent {
				s.refunds.first(s.key(c), at)
			}
		case c.Rule.Algorithm == counter.Tally:
			if c.Spent {
				c.Stamp = at
				s.recordLocked(c.Entry(), at)
			}
		case c.Rule.Monthly():
			s.finishMonthLocked(c, s.cells[i], at)
		case !c.Rule.Fair():
			if c.Spent {
				t.Spend(c, at)
			}
			t.Describe(c, at)
			s.counts.close(s.cells[i], c, t)
		}
	}
	if hasLeases {
		s.describeLeasesLocked(charges)
	}
	if len(s.shares) > 0 {
		s.finishSharesLocked(at)
	}
	s.counts.makeRoomForSlices(at, s.open)
	return nil
}

// clockLocked returns the time of a call. Callers read the clock before they wait for the lock, so
// their times can be out of order. A time less than a second behind the latest one counts as that.
func (s *Store) clockLocked(now time.Time) int64 {
	if at := now.UnixMicro(); at > s.latest || s.latest-at >= time.Second.Microseconds() {
		s.latest = at
	}
	return s.latest
}

// answerLocked loads the count of c into t, and answers c. It returns the cell to save t in, if any.
func (s *Store) answerLocked(c *counter.Charge, t *count.State, now int64) ref {
	key := s.key(c)
	cell := s.counts.find(key)
	if cell == none {
		cell = s.insertLocked(c, key, s.newcomersKey(c), c.Subject == "", now)
	}
	s.counts.load(cell, t, c.Rule, now)
	t.Answer(c, now)
	if slices.Contains(s.open, cell) {
		return none // Two newcomers in one set share a count, and only the first is charged.
	}
	s.open = append(s.open, cell)
	return cell
}

// insertLocked inserts a cell for a new key, if c may be spent. When there is no room, it returns
// the cell of the key newcomers instead.
func (s *Store) insertLocked(c *counter.Charge, key, newcomers uint64, isShared bool, now int64) ref {
	if c.Role == counter.Look || c.Amount == 0 {
		return none
	}
	if isShared || s.counts.makeRoom(now, s.open) {
		return s.counts.insert(key, isShared)
	}
	if cell := s.counts.find(newcomers); cell != none {
		return cell
	}
	return s.counts.insert(newcomers, true)
}

// chargedCellLocked finds the cell that a charge was spent from.
func (s *Store) chargedCellLocked(c *counter.Charge, key, newcomers uint64) ref {
	cell := s.counts.find(key)
	if cell == none && c.Amount > 0 {
		return s.counts.find(newcomers)
	}
	return cell
}

// Return implements counter.Store. It never fails.
func (s *Store) Return(_ context.Context, now time.Time, token string, charges []counter.Charge) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	at := s.clockLocked(now)
	s.leases.expire(at)
	for i := range charges {
		switch c := &charges[i]; {
		case c.Rule.Algorithm == counter.Lease:
			s.releaseLocked(c, token, at+1)
		case c.Rule.Fair():
			s.refundShareLocked(c, token, at)
		case c.Rule.InLedger():
			s.recordLocked(c.Reversal(token), at)
		default:
			s.refundLocked(c, token, at)
		}
	}
	return nil
}

func (s *Store) refundLocked(c *counter.Charge, token string, now int64) {
	var t count.State
	key := s.key(c)
	cell := s.counts.find(key)
	s.counts.load(cell, &t, c.Rule, now)
	if t.Refundable(c, now) && s.refunds.first(key^s.hash(token), now) {
		t.Refund(c, now)
		s.counts.save(cell, &t, c.Rule)
	}
}

// Undo implements counter.LocalStore.
func (s *Store) Undo(now time.Time, holder string, charges []counter.Charge) {
	s.mu.Lock()
	defer s.mu.Unlock()
	at := s.clockLocked(now)
	// The last charge is undone first, because several may have changed one fair total.
	for i := range slices.Backward(charges) {
		switch c := &charges[i]; {
		case !c.Spent:
		case c.Rule.ID == counter.Once.ID:
			delete(s.refunds.current, s.key(c))
		case c.Rule.Algorithm == counter.Lease:
			s.releaseLocked(c, holder, c.Stamp+c.Rule.Per.Microseconds())
		case c.Rule.Fair():
			s.undoShareLocked(c, at)
		case c.Rule.InLedger():
			s.undoLedgerLocked(c, at)
		default:
			s.undoLocked(c, at)
		}
	}
	s.describeLeasesLocked(charges)
	for i := range charges {
		c := &charges[i]
		if c.Rule.Fair() && c.Rule.Algorithm != counter.Lease {
			s.loadShareLocked(s.chargedShareLocked(c), at).Describe(c, at)
		}
		c.Spent, c.Stamp, c.Previous, c.Trace = false, 0, 0, counter.ShareTrace{}
	}
}

func (s *Store) undoLocked(c *counter.Charge, now int64) {
	cell := s.chargedCellLocked(c, s.key(c), s.newcomersKey(c))
	var t count.State
	s.counts.load(cell, &t, c.Rule, now)
	t.Undo(c, now)
	t.Describe(c, now)
	if cell != none && c.Amount > 0 {
		s.counts.save(cell, &t, c.Rule)
	}
}

// Reset implements counter.Store. It never fails.
func (s *Store) Reset(_ context.Context, charges []counter.Charge) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i := range charges {
		c := &charges[i]
		if c.Rule.Monthly() {
			s.forgiveLocked(c)
			continue
		}
		if c.Rule.Fair() {
			s.forgetLocked(c.Rule, s.memberKey(c))
			if c.Member != "" {
				continue
			}
			s.forgetLocked(c.Rule, s.key(c)^markBits)
		}
		s.forgetLocked(c.Rule, s.key(c))
	}
	return nil
}

func (s *Store) forgetLocked(r *counter.Rule, key uint64) {
	if r.Algorithm == counter.Lease {
		s.leases.reset(key)
	} else if cell := s.counts.find(key); cell != none {
		s.counts.remove(cell)
	}
}

func (s *Store) key(c *counter.Charge) uint64 {
	return s.newcomersKey(c) ^ maphash.String(s.subjectSeed, c.Subject)
}

// newcomersKey names the count that a rule's new subjects share while there is no room for them.
func (s *Store) newcomersKey(c *counter.Charge) uint64 { return maphash.String(s.ruleSeed, c.Rule.ID) }

func (s *Store) hash(token string) uint64 { return maphash.String(s.tokenSeed, token) }
