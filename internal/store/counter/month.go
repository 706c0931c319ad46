package counter

import (
	"cmp"
	"hash/fnv"
	"time"
)

// Month is the billing period of one count. It remembers the billing day and the zone, so that they
// belong to the account and not to each of its tokens. The zero value is a count that has had none.
type Month struct {
	// Start and End are Unix microseconds. Start is zero in a month that was stored without it.
	Start, End int64
	Calendar   Calendar
}

// Advance returns the month that runs at now, for a request that brings the calendar c. If it has
// another Start, then m ended at that time or at its own End, whichever is first.
//
// A change of day or zone moves the end to the first new billing day that is at least 28 calendar days
// after the start. If that has passed, the next month starts at once. But if the account's record has changed
// the day since m began, the month ends on the first new billing day after that change.
func (m Month) Advance(c Calendar, now int64) Month {
	changedAt := min(c.ChangedAt, now)
	c.ChangedAt = 0
	if m.End == 0 {
		start, end := c.Window(time.UnixMicro(now))
		return Month{start.UnixMicro(), end.UnixMicro(), c}
	}
	if m.Start == 0 {
		m = monthEnding(m.End, c)
	}
	byRecord := changedAt > m.Start && c.dayOrAnchor() != m.Calendar.dayOrAnchor()
	if now >= m.End {
		start, _ := m.Calendar.Window(time.UnixMicro(now))
		m = m.Calendar.monthFrom(max(start.UnixMicro(), m.End))
	}
	if m.Current(c, now) {
		return m
	}
	if c.DefaultDay && !m.Calendar.DefaultDay {
		c.Day, c.Anchor, c.DefaultDay = m.Calendar.Day, m.Calendar.Anchor, false
	}
	if c.DefaultZone && !m.Calendar.DefaultZone {
		c.Zone, c.DefaultZone = m.Calendar.Zone, false
	}
	if byRecord {
		if _, end := c.Window(time.UnixMicro(max(changedAt, m.Start))); now < end.UnixMicro() {
			return Month{m.Start, end.UnixMicro(), c}
		}
		return Month{}.Advance(c, now)
	}
	if m = c.monthFrom(m.Start); now >= m.End {
		return c.monthFrom(now)
	}
	return m
}

// Current reports whether Advance would leave the month as it is.
func (m Month) Current(c Calendar, now int64) bool {
	keeps := func(stored, brought int64) bool { return stored == brought || brought%2 == 1 && stored%2 == 0 }
	storedDay, storedZone := m.Calendar.Codes()
	day, zone := c.Codes()
	return m.Start != 0 && now < m.End && keeps(storedDay, day) && keeps(storedZone, zone)
}

// Codes stands for the billing day and for the zone with a number each, so that a script can compare
// calendars. A code is below 2⁵³, and is odd for a default. Codes are part of the stored format.
func (c Calendar) Codes() (day, zone int64) {
	name := fnv.New64a()
	_, _ = name.Write([]byte(c.Location().String())) // A hash takes every write.
	return 2*c.dayOrAnchor() + bit(c.DefaultDay), 2*int64(name.Sum64()%(1<<51)) + bit(c.DefaultZone)
}

func (c Calendar) dayOrAnchor() int64 { return cmp.Or(c.Anchor, int64(c.Day), 1) }

// monthEnding completes a month of which only the end is known. If that is no boundary of c, it shows
// the account's billing day.
func monthEnding(end int64, c Calendar) Month {
	last := time.UnixMicro(end - 1)
	if _, boundary := c.Window(last); boundary.UnixMicro() != end {
		c.Day, c.Anchor, c.DefaultDay = 0, time.UnixMicro(end).Unix(), false
	}
	start, _ := c.Window(last)
	return Month{start.UnixMicro(), end, c}
}

// monthFrom returns the month that begins at start, which need not be a boundary.
func (c Calendar) monthFrom(start int64) Month {
	end := time.UnixMicro(start)
	earliest := dateOf(end, c.Location()).Add(c.Shortest())
	for dateOf(end, c.Location()).Before(earliest) {
		_, end = c.Window(end)
	}
	return Month{start, end.UnixMicro(), c}
}
