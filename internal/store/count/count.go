package count

import (
	"time"

	"graphquota/internal/store/counter"
)

const (
	// MaxSlices is how many slices a sliding window can hold: a window of fine ones, and the one that is leaving.
	MaxSlices = fineSlicesPerWindow + 1
	// MaxSkew is how much more than its window a count may be ahead of the clock. Past that it is
	// forgotten. Otherwise a clock set back by an hour would stop a per-second rule for an hour.
	MaxSkew = int64(10 * time.Second / time.Microsecond)
	// Forever stands for any longer wait, as for a bucket that never refills.
	Forever = int64(100 * counter.MaxPer / time.Microsecond)

	// A slice is a whole number of fine ones, so a count holds under a reload that changes Rule.Fine.
	slicesPerWindow, fineSlicesPerWindow = 10, 40
)

// Slice is an amount that is freed together.
type Slice struct {
	// At is a sliding slice's latest charge or a bucket's latest refill. For a fixed window it is
	// Per before the end, which is also the start unless the window follows a calendar.
	At int64
	// Used is above zero, except in a calendar window.
	Used int64
}

// State is the state of one count. The zero value is unused. Call Advance before the other methods,
// with the same time.
type State struct {
	// N is how many Slices are in use: at most one, except in a sliding window.
	N int
	// Expires is when the count may be forgotten, by the rule under which it last changed.
	Expires int64
	// Part is a bucket's progress towards its next token, in fractions of one over Per.
	Part int64
	// Slices has the oldest first.
	Slices [MaxSlices]Slice
}

// Advance forgets what time has freed.
func (s *State) Advance(r *counter.Rule, now int64) {
	if r.Calendar.Period != 0 {
		s.advanceCalendar(r, now)
		return
	}
	if s.N == 0 {
		return
	}
	per := r.Per.Microseconds()
	switch {
	case now >= s.Expires || s.Slices[s.N-1].At > now+per+MaxSkew:
		s.Clear()
	case r.Algorithm == counter.FixedWindow && (now >= s.end(r) || s.Slices[0].Used == 0):
		s.Clear() // The rule had a calendar until a reload.
	case r.Algorithm == counter.SlidingWindow:
		for s.N > 0 && now >= s.Slices[0].At+per {
			s.remove(0)
		}
	case r.Algorithm == counter.TokenBucket:
		s.refill(r, now)
	}
}

// Valid reports whether a count that comes from outside the process could have been made here.
func (s *State) Valid(r *counter.Rule) bool {
	for i, slice := range s.Slices[:s.N] {
		if slice.At < 0 || slice.Used < 0 || slice.Used == 0 && r.Calendar.Period == 0 ||
			i > 0 && s.Slices[i-1].At >= fineSliceStart(r, slice.At) {
			return false
		}
	}
	return s.Part >= 0 && s.Part < r.Per.Microseconds()
}

// Clear makes the count unused.
func (s *State) Clear() { s.N, s.Expires, s.Part = 0, 0, 0 }

// Answer replaces the result of c with whether it fits, and if not, when it will.
func (s *State) Answer(c *counter.Charge, now int64) {
	used, capacity := s.used(), c.Rule.Capacity()
	c.Result = counter.Result{Fits: c.Amount <= max(capacity-used, 0)}
	if !c.Fits {
		c.Wait = s.timeToFree(c.Rule, now, used+c.Amount-capacity)
	}
}

// Describe sets Remaining, Used, Reset and End of c.
func (s *State) Describe(c *counter.Charge, now int64) {
	used, capacity := s.used(), c.Rule.Capacity()
	c.Remaining, c.Used = max(capacity-used, 0), used
	switch per := c.Rule.Per.Microseconds(); {
	case c.Rule.Algorithm == counter.FixedWindow:
		if c.End = now - now%per + per; s.N > 0 {
			c.End = s.end(c.Rule)
		}
		c.Reset = duration(c.End - now)
	case used > 0:
		c.Reset = s.timeToFree(c.Rule, now, max(used-capacity, 0)+1)
	default:
		c.Reset = 0
	}
}

// Spend adds the amount of c, and sets its Stamp and Previous.
func (s *State) Spend(c *counter.Charge, now int64) {
	r := c.Rule
	if r.Calendar.Period != 0 {
		s.spendCalendar(c)
		return
	}
	if s.N > 0 {
		now = max(now, s.Slices[s.N-1].At)
	}
	c.Stamp = now
	if c.Amount == 0 {
		return
	}
	if s.N == 0 || r.Algorithm == counter.SlidingWindow && s.Slices[s.N-1].At < sliceStart(r, now) {
		s.Slices[s.N] = Slice{At: now}
		if r.Algorithm == counter.FixedWindow {
			s.Slices[s.N].At -= now % r.Per.Microseconds()
		}
		s.N++
	}
	slice := &s.Slices[s.N-1]
	if r.Algorithm == counter.SlidingWindow {
		c.Previous = (now-slice.At)<<checkBits | slice.Used&checkMask
		slice.At = now
	}
	slice.Used += c.Amount
	s.setExpiry(r)
}

func (s *State) used() (sum int64) {
	for _, slice := range s.Slices[:s.N] {
		sum += slice.Used
	}
	return sum
}

// timeToFree is how long it takes until amount has been freed, or else everything.
func (s *State) timeToFree(r *counter.Rule, now, amount int64) time.Duration {
	at := max(s.Expires, now)
	switch {
	case s.N == 0:
	case amount <= 0:
		at = now
	case r.Algorithm == counter.FixedWindow:
		at = s.end(r)
	case r.Algorithm == counter.TokenBucket:
		at = min(at, s.refilledAt(r, min(amount, s.Slices[0].Used)))
	case r.Algorithm == counter.SlidingWindow:
		for _, slice := range s.Slices[:s.N] {
			if amount -= slice.Used; amount <= 0 {
				at = slice.At + r.Per.Microseconds()
				break
			}
		}
	}
	return duration(at - now)
}

func (s *State) setExpiry(r *counter.Rule) {
	switch {
	case s.N == 0:
		s.Clear()
	case r.Algorithm == counter.TokenBucket:
		s.Expires = s.refilledAt(r, s.Slices[0].Used)
	case r.Calendar.Period != 0:
		// The end is kept for as long as it could make the next window longer.
		s.Expires = s.end(r) + r.Calendar.Shortest().Microseconds()
	default:
		s.Expires = s.end(r)
	}
}

// end is when the newest slice of a window is freed.
func (s *State) end(r *counter.Rule) int64 { return s.Slices[s.N-1].At + r.Per.Microseconds() }

func (s *State) remove(i int) {
	copy(s.Slices[i:], s.Slices[i+1:s.N])
	s.N--
}

// SliceWidth is the span of time whose charges a sliding window frees together.
func SliceWidth(r *counter.Rule) int64 {
	if r.Fine {
		return r.Per.Microseconds() / fineSlicesPerWindow
	}
	return r.Per.Microseconds() / slicesPerWindow
}

func sliceStart(r *counter.Rule, at int64) int64 { return at - at%SliceWidth(r) }

func fineSliceStart(r *counter.Rule, at int64) int64 {
	return at - at%(r.Per.Microseconds()/fineSlicesPerWindow)
}

func duration(micros int64) time.Duration { return time.Duration(micros) * time.Microsecond }
