package count

import "graphquota/internal/store/counter"

// A sliding charge's Previous holds how far it moved its slice's time, and below that the low bits
// of what the slice held. Those tell whether another charge came in the same microsecond.
const (
	checkBits = 21
	checkMask = 1<<checkBits - 1
)

// Before returns the time that a charge found on its sliding slice, and what the slice held modulo 2²¹.
func Before(stamp, previous int64) (at, check int64) {
	return stamp - previous>>checkBits, previous & checkMask
}

// Refundable reports whether a refund of c would give anything back.
func (s *State) Refundable(c *counter.Charge, now int64) bool {
	return c.Amount > 0 && s.charged(c, now) >= 0
}

// Refund gives back the amount of c, which is Refundable.
func (s *State) Refund(c *counter.Charge, now int64) {
	s.subtract(c.Rule, s.charged(c, now), c.Amount)
}

// Undo is a refund that also restores the time of a sliding slice, unless a later charge has set it.
func (s *State) Undo(c *counter.Charge, now int64) {
	i := s.charged(c, now)
	if i < 0 || c.Amount == 0 {
		return
	}
	if slice := &s.Slices[i]; c.Rule.Algorithm == counter.SlidingWindow && slice.At == c.Stamp {
		if at, check := Before(c.Stamp, c.Previous); (slice.Used-c.Amount)&checkMask == check {
			slice.At = at
		}
	}
	s.subtract(c.Rule, i, c.Amount)
}

// charged finds the slice that c was spent from, or returns -1 if it has gone. A bucket has
// forgotten a charge once it has had the time to fill from empty.
func (s *State) charged(c *counter.Charge, now int64) int {
	r := c.Rule
	per := r.Per.Microseconds()
	for i, slice := range s.Slices[:s.N] {
		var found bool
		switch {
		case r.Calendar.Period != 0:
			found = slice.Used > 0 && c.Stamp == s.end(r)-1
		case r.Algorithm == counter.SlidingWindow:
			// Earlier slices may be fine ones, from before a reload.
			found = sliceStart(r, slice.At) == sliceStart(r, c.Stamp) && slice.At >= fineSliceStart(r, c.Stamp)
		case r.Algorithm == counter.FixedWindow:
			found = slice.At == c.Stamp-c.Stamp%per
		default:
			refilled, _ := mulDiv(max(now-c.Stamp, 0), r.Limit, 0, per)
			found = refilled < r.Burst
		}
		if found {
			return i
		}
	}
	return -1
}

func (s *State) subtract(r *counter.Rule, i int, amount int64) {
	// An empty calendar window stays, because it must keep its end.
	if s.Slices[i].Used = max(s.Slices[i].Used-amount, 0); s.Slices[i].Used == 0 && r.Calendar.Period == 0 {
		s.remove(i)
	}
	s.setExpiry(r)
}
