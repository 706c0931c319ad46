package memory

import (
	"math"
	"slices"

	"graphquota/internal/store/count"
	"graphquota/internal/store/counter"
)

const (
	// sampleSize is how many counts are looked at to make room for one.
	sampleSize = 16
	// A count is busy from busyHits. Each search for room halves the hits of the counts it passes.
	busyHits = 4
	maxHits  = 31
	// calendarWorth ranks every calendar count above the others, because people bill from it.
	calendarWorth = math.MaxUint8 + maxHits + 1
)

// note records how full and how busy a count is, which decides the order of eviction.
func (e *cell) note(c *counter.Charge) {
	e.hits = min(e.hits+1, maxHits)
	e.fullness = uint8(math.MaxUint8 - c.Remaining*math.MaxUint8/max(c.Rule.Capacity(), 1))
	switch {
	case !c.Fits || c.Spent && c.Remaining < c.Amount:
		e.flags |= throttled
	case c.Spent && e.fullness < math.MaxUint8/2:
		e.flags &^= throttled
	}
}

// worth is how much an eviction of the count would lose.
func (e *cell) worth() int {
	worth := int(e.fullness) + int(e.hits)
	if e.flags&calendar != 0 {
		worth += calendarWorth
	}
	return worth
}

// sweep removes the expired among the next n cells. It keeps them for count.MaxSkew longer, because
// a later call may come with an earlier time.
func (c *counts) sweep(now int64, n int) {
	for range min(n, c.cells.live) {
		if c.sweepHand++; c.sweepHand > c.cells.size {
			c.sweepHand = 1
		}
		if e := c.cells.at(c.sweepHand); e.flags&inUse != 0 && e.expires+count.MaxSkew <= now {
			c.remove(c.sweepHand)
		}
	}
}

// size is how much of the capacity is taken. Two older slices weigh as much as a count, and the state of a
// month as much as three, once the room for free slices is used up.
func (c *counts) size() int {
	return c.cells.live + max(c.older.live+6*len(c.months)-c.freeSlices, 0)/2
}

// makeRoomForSlices evicts counts if the open cells have gained more slices than there is room for.
func (c *counts) makeRoomForSlices(now int64, open []ref) {
	for n := len(open); n > 0 && c.size() > max(c.capacity, c.cells.live); n-- {
		c.makeRoom(now, open)
	}
}

// makeRoom reports whether a count may be added, after removing one if need be. It spares the open
// cells, which the call in progress is using.
func (c *counts) makeRoom(now int64, open []ref) bool {
	if c.size() < c.capacity {
		return true
	}
	victim, least := none, math.MaxInt
	for range min(sampleSize, c.cells.size) {
		c.evictHand = c.evictHand%c.cells.size + 1
		e := c.cells.at(c.evictHand)
		if e.flags&inUse == 0 || slices.Contains(open, c.evictHand) {
			continue
		}
		// A calendar window that has ended holds only its end, which may go when room is short.
		if e.expires <= now || e.flags&calendar != 0 && e.extra <= now {
			c.remove(c.evictHand)
			return true
		}
		if worth := e.worth(); e.flags&(shared|throttled) == 0 && e.hits < busyHits && worth < least {
			victim, least = c.evictHand, worth
		}
		e.hits /= 2
	}
	c.evictions++
	if victim != none {
		c.remove(victim)
	}
	return victim != none
}
