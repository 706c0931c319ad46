package memory

import (
	"container/heap"
	"context"
	"time"

	"graphquota/internal/store/count"
	"graphquota/internal/store/counter"
)

// expiriesPerCall bounds the clean-up that a call does when it does not need the room.
const expiriesPerCall = 1000

// Renew implements counter.Store.
func (s *Store) Renew(_ context.Context, now time.Time, holder string, charges []counter.Charge) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	at := s.clockLocked(now)
	for _, c := range charges {
		all := c
		all.Amount, c.Spent = counter.MaxLimit, true
		s.releaseLocked(&all, holder, 0)
		s.spendLeaseLocked(&c, holder, at)
	}
	return nil
}

// answerLeaseLocked refuses a lease only when no expired one is left to remove.
func (s *Store) answerLeaseLocked(c *counter.Charge, demand count.Demand, now int64) {
	for {
		s.heldLocked(c).Answer(c, demand)
		if c.Amount > 0 && len(s.leases.queue) >= s.leases.capacity {
			c.Fits = false
		}
		if c.Fits || !s.leases.expire(now) {
			return
		}
	}
}

func (s *Store) spendLeaseLocked(c *counter.Charge, holder string, now int64) {
	if !c.Spent {
		return
	}
	if c.Stamp = now; c.Amount == 0 {
		return
	}
	due := now + c.Rule.Per.Microseconds()
	s.leases.add(s.key(c), s.hash(holder), c.Amount, due)
	if c.Rule.Fair() {
		s.leases.add(s.memberKey(c), s.hash(holder), c.Amount, due)
	}
}

func (s *Store) describeLeasesLocked(charges []counter.Charge) {
	for i := range charges {
		if c := &charges[i]; c.Rule.Algorithm == counter.Lease {
			s.heldLocked(c).Describe(c)
		}
	}
}

// releaseLocked frees the amount of c from the holder's leases that are due at from or later.
func (s *Store) releaseLocked(c *counter.Charge, holder string, from int64) {
	s.leases.release(s.key(c), s.hash(holder), c.Amount, from)
	if c.Rule.Fair() {
		s.leases.release(s.memberKey(c), s.hash(holder), c.Amount, from)
	}
}

func (s *Store) heldLocked(c *counter.Charge) count.Held {
	held := count.Held{Total: s.leases.held[s.key(c)]}
	if c.Rule.Fair() {
		held.Member = s.leases.held[s.memberKey(c)]
	}
	return held
}

// lease is the units that one call took from one count.
type lease struct {
	key, holder uint64
	amount, due int64
	// next is the holder's next lease from this count, in order of due, or the next spare one.
	next     *lease
	position int
}

// leases counts work in flight. None is ever evicted: at capacity, a new one does not fit.
type leases struct {
	capacity int
	held     map[uint64]int64
	// holders has the first lease for each key^holder.
	holders map[uint64]*lease
	queue   dueQueue
	spare   *lease
}

func newLeases(capacity int) leases {
	return leases{capacity: capacity, held: map[uint64]int64{}, holders: map[uint64]*lease{}}
}

func (l *leases) add(key, holder uint64, amount, due int64) {
	entry := l.spare
	if entry == nil {
		entry = new(lease)
	}
	l.spare = entry.next
	*entry = lease{key: key, holder: holder, amount: amount, due: due}
	l.held[key] += entry.amount
	heap.Push(&l.queue, entry)

	first := l.holders[key^holder]
	link := &first
	for *link != nil && (*link).due <= entry.due {
		link = &(*link).next
	}
	entry.next, *link = *link, entry
	l.holders[key^holder] = first
}

// release frees up to amount of what holder has that is due at from or later, soonest first.
func (l *leases) release(key, holder uint64, amount, from int64) {
	for entry := l.holders[key^holder]; entry != nil && amount > 0; {
		next := entry.next
		if entry.due >= from {
			freed := min(amount, entry.amount)
			amount -= freed
			l.free(entry, freed)
		}
		entry = next
	}
}

// expire removes up to expiriesPerCall of the leases that have expired, and reports whether there
// were any.
func (l *leases) expire(now int64) bool {
	removed := 0
	for ; removed < expiriesPerCall && len(l.queue) > 0 && l.queue[0].due <= now; removed++ {
		l.free(l.queue[0], l.queue[0].amount)
	}
	return removed > 0
}

func (l *leases) reset(key uint64) {
	var found []*lease
	for _, entry := range l.queue {
		if entry.key == key {
			found = append(found, entry)
		}
	}
	for _, entry := range found {
		l.free(entry, entry.amount)
	}
}

func (l *leases) free(entry *lease, amount int64) {
	if l.held[entry.key] -= amount; l.held[entry.key] == 0 {
		delete(l.held, entry.key)
	}
	if entry.amount -= amount; entry.amount > 0 {
		return
	}
	heap.Remove(&l.queue, entry.position)
	first := l.holders[entry.key^entry.holder]
	link := &first
	for *link != entry {
		link = &(*link).next
	}
	if *link = entry.next; first == nil {
		delete(l.holders, entry.key^entry.holder)
	} else {
		l.holders[entry.key^entry.holder] = first
	}
	entry.next, l.spare = l.spare, entry
}

// dueQueue is a heap with the lease that is due soonest on top.
type dueQueue []*lease

func (q dueQueue) Len() int           { return len(q) }
func (q dueQueue) Less(i, j int) bool { return q[i].due < q[j].due }

func (q dueQueue) Swap(i, j int) {
	q[i], q[j] = q[j], q[i]
	q[i].position, q[j].position = i, j
}

func (q *dueQueue) Push(x any) {
	entry := x.(*lease)
	entry.position = len(*q)
	*q = append(*q, entry)
}

func (q *dueQueue) Pop() any {
	entry := (*q)[len(*q)-1]
	*q = (*q)[:len(*q)-1]
	return entry
}
