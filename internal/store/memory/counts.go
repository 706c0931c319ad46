package memory

import (
	"math/bits"

	"graphquota/internal/store/count"
	"graphquota/internal/store/counter"
)

// cell is a stored count.State, in 48 bytes.
type cell struct {
	key     uint64
	newest  count.Slice
	expires int64
	// extra is a bucket's Part, a calendar window's end, or the ref of the newest older slice.
	extra int64
	next  ref
	older uint8
	flags uint8
	// fullness and hits say how much an eviction would lose.
	fullness, hits uint8
}

const (
	inUse = 1 << iota
	shared
	throttled
	calendar
)

type olderSlice struct {
	count.Slice
	next ref
}

// counts is a chained hash table that grows one bucket at a time (linear hashing). A Go map of the
// same cells takes up to twice the memory, and offers no cursor to sweep with.
type counts struct {
	capacity int
	// freeSlices is how many older slices come on top of the capacity.
	freeSlices int

	buckets slab[ref]
	cells   slab[cell]
	older   slab[olderSlice]
	// months has the state of the cells that count a month. The cell itself has only its times.
	months map[ref]*count.Month

	sweepHand, evictHand ref
	evictions            uint64
}

func (c *counts) bucket(key uint64) *ref {
	mask := uint64(1)<<bits.Len32(uint32(c.buckets.size-1)) - 1
	i := ref(key & mask)
	if i >= c.buckets.size {
		i &= ref(mask >> 1)
	}
	return c.buckets.at(i + 1)
}

func (c *counts) find(key uint64) ref {
	if c.cells.live == 0 {
		return none
	}
	r := *c.bucket(key)
	for r != none && c.cells.at(r).key != key {
		r = c.cells.at(r).next
	}
	return r
}

func (c *counts) insert(key uint64, isShared bool) ref {
	if c.cells.live >= c.buckets.live {
		c.split()
	}
	r := c.cells.add(cell{key: key, flags: inUse})
	if isShared {
		c.cells.at(r).flags |= shared
	}
	c.link(r)
	return r
}

func (c *counts) link(r ref) {
	e := c.cells.at(r)
	head := c.bucket(e.key)
	e.next, *head = *head, r
}

// split adds a bucket, and moves into it the cells that now belong there.
func (c *counts) split() {
	added := c.buckets.add(none) - 1
	if added == 0 {
		return
	}
	source := c.buckets.at(added - 1<<(bits.Len32(uint32(added))-1) + 1)
	r := *source
	*source = none
	for r != none {
		next := c.cells.at(r).next
		c.link(r)
		r = next
	}
}

func (c *counts) remove(r ref) {
	e := c.cells.at(r)
	link := c.bucket(e.key)
	for *link != r {
		link = &c.cells.at(*link).next
	}
	*link = e.next
	if e.flags&calendar != 0 {
		delete(c.months, r)
	}
	c.releaseOlder(e)
	c.cells.release(r)
}

func (c *counts) releaseOlder(e *cell) {
	for r := ref(e.extra); e.older > 0; e.older-- {
		next := c.older.at(r).next
		c.older.release(r)
		r = next
	}
}

// load sets t to the state at now of cell r, which may be none.
func (c *counts) load(r ref, t *count.State, rule *counter.Rule, now int64) {
	t.Clear()
	if r != none && !c.cells.at(r).isNew() {
		e := c.cells.at(r)
		t.N, t.Expires, t.Slices[e.older] = int(e.older)+1, e.expires, e.newest
		if rule.Algorithm == counter.TokenBucket {
			t.Part = e.extra
		}
		for i, next := t.N-2, ref(e.extra); i >= 0; i-- {
			s := c.older.at(next)
			t.Slices[i], next = s.Slice, s.next
		}
	}
	t.Advance(rule, now)
}

// isNew reports whether nothing has been saved in the cell since it was inserted.
func (e *cell) isNew() bool { return e.expires == 0 }

// save stores t in cell r, or removes the cell if t is unused.
func (c *counts) save(r ref, t *count.State, rule *counter.Rule) {
	if t.N == 0 {
		c.remove(r)
		return
	}
	e := c.cells.at(r)
	c.releaseOlder(e)
	e.newest, e.expires, e.extra = t.Slices[t.N-1], t.Expires, t.Part
	if e.flags &^= calendar; rule.Calendar.Period != 0 {
		e.flags |= calendar
		e.extra = e.newest.At + rule.Per.Microseconds()
	}
	for _, s := range t.Slices[:t.N-1] {
		e.extra = int64(c.older.add(olderSlice{s, ref(e.extra)}))
		e.older++
	}
}

// close ends a charge's use of cell r, which may be none.
func (c *counts) close(r ref, charge *counter.Charge, t *count.State) {
	if r == none {
		return
	}
	e := c.cells.at(r)
	e.note(charge)
	switch spent := charge.Spent && charge.Amount > 0; {
	case spent && e.older > 0 && int(e.older) == t.N-1 && c.older.at(ref(e.extra)).Slice == t.Slices[t.N-2]:
		// No slice came or went, so the older ones can stay where they are.
		e.newest, e.expires = t.Slices[t.N-1], t.Expires
	case spent:
		c.save(r, t, charge.Rule)
	case e.isNew():
		c.remove(r)
	}
}
