package count

import (
	"time"

	"graphquota/internal/store/counter"
)

// advanceCalendar keeps the window that has begun, whatever the rule's calendar now says, and
// otherwise opens an empty one. So a calendar count always has one slice.
func (s *State) advanceCalendar(r *counter.Rule, now int64) {
	per, previous := r.Per.Microseconds(), int64(0)
	if s.N > 0 && s.Slices[0].At <= now+2*per {
		previous = s.end(r)
	}
	if now >= previous {
		s.N, s.Slices[0] = 1, Slice{At: nextEnd(r.Calendar, now, previous) - per}
	}
	s.setExpiry(r)
}

// nextEnd returns the end of a window that opens at now, after one that ended at previous. If the
// zone has changed in between, it passes over the boundaries that come too soon.
func nextEnd(calendar counter.Calendar, now, previous int64) int64 {
	start, end := calendar.Window(time.UnixMicro(now))
	length := calendar.Shortest().Microseconds()
	switch {
	case start.UnixMicro() == previous:
	case calendar.DefaultZone && now < previous+length && previous%length != 0:
		// The last window followed the account's own zone, which this request lacks.
		return previous + length
	default:
		for end.UnixMicro() < previous+length {
			_, end = calendar.Window(end)
		}
	}
	return end.UnixMicro()
}

// spendCalendar gives c the last moment of the window as its stamp. The count does
// not hold its start, so nothing else could tell a refund for this window from one for the last.
func (s *State) spendCalendar(c *counter.Charge) {
	c.Stamp = s.end(c.Rule) - 1
	s.Slices[0].Used += c.Amount
}
