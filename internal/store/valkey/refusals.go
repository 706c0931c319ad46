package valkey

import (
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"graphquota/internal/store/count"
	"graphquota/internal/store/counter"
)

const (
	// trustFor is how long a copy may be used after it was read. A refund or a reset that is made
	// through another replica takes effect within this time.
	trustFor = time.Second
	// recheckEvery leaves a slow recheck the time to finish before the copies run out.
	recheckEvery = 600 * time.Millisecond
	// keepFor is how long a copy that nobody asks for is still rechecked.
	keepFor = 3 * time.Second
	// maxCopies holds the copies to about 25 MB. Beyond it, refusals go to the server.
	maxCopies = 100_000
	// recheckSize is how many counts one call rechecks.
	recheckSize = 500
)

// reading says when a count was read: by the server's clock, and between which times by ours.
type reading struct {
	now            int64
	sent, received time.Time
}

// countCopy is a count as it was last read.
type countCopy struct {
	reading
	rule  *counter.Rule
	value buffer
	asked time.Time
}

// refusals keeps copies of the counts of refused sets. Except for a refund or a reset, other
// replicas only add to a count, so what does not fit the copy does not fit the count. A request
// that fits the copy always goes to the server.
// It holds the state and not the verdict, so it answers for any amount, limit, member and time.
//
// Every reply brings its counts' copies up to date. While there are any, a goroutine reads them all
// again in a few large calls, however seldom each caller retries.
type refusals struct {
	store *Store
	// active is true while there are copies, and so while the goroutine runs.
	active atomic.Bool

	mu     sync.Mutex
	copies map[keyID]*countCopy
	closed bool

	// The other fields belong to the call of answer that holds mu, and only avoid allocations.
	consulted           []*countCopy
	demands             count.Demands
	total, member, mark state
}

// repeatable reports whether a copy may give these answers: nothing is spent, and no lease is
// refused, since one may be returned through any replica at any moment.
func repeatable(charges []counter.Charge) bool {
	for i := range charges {
		if c := &charges[i]; c.Spent || !c.Fits && c.Rule.Algorithm == counter.Lease {
			return false
		}
	}
	return true
}

func (r *refusals) answer(charges []counter.Charge) bool {
	if !r.active.Load() {
		return false
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(charges) > 0 && r.copies[idOf(&charges[0])] == nil {
		return false // Most callers have no copy, and need no further work.
	}
	now := time.Now()
	r.consulted = r.consulted[:0]
	r.demands.Sum(charges)
	for i := range charges {
		c := &charges[i]
		if c.Rule.Algorithm == counter.Tally {
			c.Result = counter.Result{Fits: true}
			continue
		}
		states, at, ok := r.loadLocked(c, now)
		if !ok {
			return false
		}
		states.answer(c, r.demands.Of(i), at)
		states.describe(c, at)
	}
	if counter.Settle(charges); !repeatable(charges) {
		return false
	}
	for _, known := range r.consulted {
		known.asked = now
	}
	return true
}

// loadLocked returns the states of a charge's counts, and the server's time for which they hold.
// It reports false unless every one of those counts has a copy that can be trusted.
func (r *refusals) loadLocked(c *counter.Charge, now time.Time) (states chargeStates, at int64, ok bool) {
	id := idOf(c)
	known := r.copies[id]
	if known == nil {
		return states, 0, false
	}
	// This is behind the server's clock by the time that the reply took, so a wait is never too short.
	at = known.now + now.Sub(known.received).Microseconds()
	if r.store.clock != nil {
		at = r.store.clock()
	}
	load := func(s *state, known *countCopy, rule *counter.Rule) bool {
		if known == nil || now.Sub(known.sent) >= trustFor {
			return false
		}
		s.load(known.value, rule, at)
		r.consulted = append(r.consulted, known)
		return true
	}
	if c.Rule.Monthly() {
		// Only the store begins a month or moves its end.
		ok = load(&r.total, known, c.Rule) && r.total.stale == nil && at < r.total.month.End && known.rule.Calendar == c.Rule.Calendar
		return chargeStates{total: &r.total}, at, ok
	}
	if !c.Rule.Fair() {
		return chargeStates{total: &r.total}, at, load(&r.total, known, c.Rule)
	}
	ok = load(&r.member, known, c.Rule) && load(&r.total, r.copies[id.total()], c.Rule) &&
		(c.Rule.Algorithm == counter.Lease || load(&r.mark, r.copies[id.mark()], count.MarkRule(c.Rule)))
	return chargeStates{total: &r.total, member: &r.member, mark: &r.mark}, at, ok
}

// learn updates the copies of counts, and makes those that are to be remembered.
func (r *refusals) learn(counts []runCount, read reading) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for i := range counts {
		c := &counts[i]
		known := r.copies[c.id]
		if known == nil && c.remember {
			known = r.addLocked(c.id)
		}
		// Of two round trips that overlap, the later to return may have been the earlier to run.
		if known == nil || read.sent.Before(known.received) && read.now < known.now {
			continue
		}
		known.reading, known.rule = read, c.rule
		if c.changed {
			known.value = c.appendValue(known.value[:0], c.rule)
		} else {
			known.value = append(known.value[:0], c.value...)
		}
		if c.remember {
			known.asked = read.received
		}
	}
}

// drop forgets the copies of counts that have been changed without being read.
func (r *refusals) drop(counts []runCount) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for i := range counts {
		delete(r.copies, counts[i].id)
	}
}

func (r *refusals) addLocked(id keyID) *countCopy {
	if r.closed || len(r.copies) >= maxCopies {
		return nil
	}
	if !r.active.Swap(true) {
		r.copies = map[keyID]*countCopy{}
		go r.keepFresh()
	}
	known := new(countCopy)
	id.subject, id.member = strings.Clone(id.subject), strings.Clone(id.member)
	r.copies[id] = known
	return known
}

func (r *refusals) keepFresh() {
	var charges []counter.Charge
	for range time.Tick(recheckEvery) {
		if charges = r.wanted(charges[:0]); len(charges) == 0 {
			return
		}
		r.recheck(charges)
	}
}

// wanted drops the copies that nobody asks for, and appends a look at each of the others.
func (r *refusals) wanted(charges []counter.Charge) []counter.Charge {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := time.Now()
	for id, known := range r.copies {
		switch {
		case now.Sub(known.asked) > keepFor:
			delete(r.copies, id)
		case id.part == markPart, id.part == totalPart && known.rule.Fair():
			// A look at any of the members reads these too.
		default:
			charges = append(charges, counter.Charge{Rule: known.rule, Subject: id.subject, Member: id.member, Role: counter.Look})
		}
	}
	if len(charges) == 0 {
		r.copies = nil
		r.active.Store(false)
	}
	return charges
}

// recheck ignores errors: a copy that is not renewed runs out, and its caller goes to the server.
func (r *refusals) recheck(charges []counter.Charge) {
	for chunk := range slices.Chunk(charges, recheckSize) {
		if err := r.store.do(r.store.request(recheck, "", chunk)); err != nil && !isPartial(err) {
			return
		}
	}
}

func (r *refusals) close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.copies, r.closed = nil, true
}
