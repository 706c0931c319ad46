package memory

import (
	"math/bits"
	"slices"

	"graphquota/internal/counter"
	"graphquota/internal/counter/tally"
)

// cell is a tally at rest, in 48 bytes.
type cell struct {
	key     uint64
	newest  tally.Slice
	expires int64
	// extra is a bucket's Part, or with hasOlder the ref of a sliding window's next older slice.
	extra int64
	next  ref
	flags uint8
	// fullness and hits say how much an eviction would lose.
	fullness, hits uint8
}

const (
	inUse = 1 << iota
	hasOlder
	shared
	throttled
)

type olderSlice struct {
	tally.Slice
	next ref
}

// counts is a chained hash table that grows one bucket at a time (linear hashing). A Go map of the
// same cells takes up to twice the memory, and offers no cursor to sweep with.
type counts struct {
	capacity, maxOlder int

	buckets slab[ref]
	cells   slab[cell]
	older   slab[olderSlice]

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
	c.releaseOlder(e)
	c.cells.release(r)
}

func (c *counts) releaseOlder(e *cell) {
	if e.flags&hasOlder == 0 {
		return
	}
	for r := ref(e.extra); r != none; {
		next := c.older.at(r).next
		c.older.release(r)
		r = next
	}
	e.flags &^= hasOlder
}

// load sets t to the state at now of cell r, which may be none.
func (c *counts) load(r ref, t *tally.Tally, rule *counter.Rule, now int64) {
	t.Clear()
	if r == none {
		return
	}
	e := c.cells.at(r)
	if e.newest.Used == 0 {
		return
	}
	t.N, t.Expires, t.Slices[0] = 1, e.expires, e.newest
	if e.flags&hasOlder == 0 {
		t.Part = e.extra
	} else {
		for o := ref(e.extra); o != none; o = c.older.at(o).next {
			t.Slices[t.N] = c.older.at(o).Slice
			t.N++
		}
		slices.Reverse(t.Slices[:t.N])
	}
	t.Advance(rule, now)
}

// save stores t in cell r, or removes the cell if t is unused. When there is no room for an older
// slice, its amount joins the newest: it is then freed late, and never early.
func (c *counts) save(r ref, t *tally.Tally) {
	if t.N == 0 {
		c.remove(r)
		return
	}
	e := c.cells.at(r)
	c.releaseOlder(e)
	e.newest, e.expires, e.extra = t.Slices[t.N-1], t.Expires, t.Part
	for _, s := range t.Slices[:t.N-1] {
		if c.older.live >= c.maxOlder {
			e.newest.Used += s.Used
			continue
		}
		e.extra = int64(c.older.add(olderSlice{s, ref(e.extra)}))
		e.flags |= hasOlder
	}
}

// close ends a charge's use of cell r, which may be none.
func (c *counts) close(r ref, charge *counter.Charge, t *tally.Tally) {
	if r == none {
		return
	}
	e := c.cells.at(r)
	e.note(charge)
	if charge.Spent && charge.Amount > 0 || e.newest.Used == 0 {
		c.save(r, t)
	}
}
