package counter

import (
	"cmp"
	"time"
	_ "time/tzdata" // The binary must know the zones on a machine that has no zone files.
)

// Period is the kind of a calendar window. Zero means that a rule has no calendar.
type Period uint8

const (
	// Daily windows are whole days, and start at midnight.
	Daily Period = iota + 1
	// Monthly windows start on the billing day.
	Monthly
)

const day = 24 * time.Hour

// An anchor lies between 2 January 1970 and the end of the year 9999. That leaves out a day of the
// month, and a time in milliseconds.
const (
	MinAnchor = 86_400
	MaxAnchor = 253_402_300_799
)

// Per is the value of Rule.Per for a month or a single day. The calendar, not Per, decides when a
// window ends.
func (p Period) Per() time.Duration {
	if p == Monthly {
		return 31 * day
	}
	return day
}

// Calendar says where fixed windows start.
type Calendar struct {
	Period Period
	// DefaultDay and DefaultZone say that the request did not bring the day (or the anchor) and the
	// zone that the policy asks of it. What the account has brought before then stays in force.
	DefaultDay, DefaultZone bool
	// Days is the length of a Daily window. Zero means 1. Windows start on the dates that are a
	// multiple of that many days after 1 January 1970.
	Days int
	// Day is the day of the month on which a Monthly window starts, from 1 to 31. Zero means 1. A
	// month that is too short uses its last day.
	Day int
	// Anchor, unless it is zero, replaces Day. It is a moment in Unix seconds, and months start on its
	// day and at its time in Zone.
	Anchor int64
	// ChangedAt is when the account's record set Day or Anchor, in Unix microseconds, or zero. It is not stored.
	ChangedAt int64
	// Zone is the zone whose clocks count. Nil means UTC.
	Zone *time.Location
}

// Shortest is the least length of the first window after a change of day or zone.
func (c Calendar) Shortest() time.Duration {
	if c.Period == Monthly {
		return 28 * day
	}
	return time.Duration(max(c.Days, 1)) * day
}

// Location is the calendar's zone.
func (c Calendar) Location() *time.Location { return cmp.Or(c.Zone, time.UTC) }

// BillingDay returns the day of the month and the time of day at which a month starts.
func (c Calendar) BillingDay() (date int, at time.Duration) {
	if c.Anchor == 0 {
		return max(c.Day, 1), 0
	}
	anchor := time.Unix(c.Anchor, 0).In(c.Location())
	hour, minute, second := anchor.Clock()
	return anchor.Day(), time.Duration(hour*3600+minute*60+second) * time.Second
}

// Window returns the boundaries around t, so that start ≤ t < end. A count's own window can differ
// from it after a change of day or zone: Result.End has that one.
func (c Calendar) Window(t time.Time) (start, end time.Time) {
	zone := c.Location()
	today := dateOf(t, zone)
	billingDay, at := c.BillingDay()
	boundary := func(n int) time.Time {
		if c.Period == Daily {
			days := max(c.Days, 1)
			into := int(today.Unix()/int64(day/time.Second)) % days
			return firstInstant(today.AddDate(0, 0, n*days-into), zone)
		}
		last := time.Date(today.Year(), today.Month()+time.Month(n)+1, 0, 0, 0, 0, 0, time.UTC)
		return firstInstant(last.Add(time.Duration(min(billingDay-last.Day(), 0))*day+at), zone)
	}
	if start = boundary(0); start.After(t) {
		return boundary(-1), start
	}
	// Where the clocks go back across midnight, the next day has begun although the date is the old one.
	for n := 1; ; n++ {
		if end = boundary(n); end.After(t) {
			return start, end
		}
		start = end
	}
}

// dateOf returns the date of t in a zone, as midnight UTC.
func dateOf(t time.Time, zone *time.Location) time.Time {
	year, month, date := t.In(zone).Date()
	return time.Date(year, month, date, 0, 0, 0, 0, time.UTC)
}

// firstInstant returns when the clocks of a zone first show a date and time, which are given in UTC.
// time.Date cannot be used for that: where a time is skipped or repeated, it may return either of two
// instants.
func firstInstant(reading time.Time, zone *time.Location) time.Time {
	offsetAt := func(t time.Time) time.Duration {
		_, seconds := t.In(zone).Zone()
		return time.Duration(seconds) * time.Second
	}
	before, after := offsetAt(reading.Add(-day)), offsetAt(reading.Add(day))
	for _, offset := range [...]time.Duration{before, after} {
		if t := reading.Add(-offset); offsetAt(t) == offset {
			return t.In(zone)
		}
	}
	// The time is skipped, so it comes when the clocks change.
	change, _ := reading.Add(-before).In(zone).ZoneBounds()
	return change
}
