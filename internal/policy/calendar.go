package policy

import (
	"strconv"
	"time"

	"graphquota/internal/store/counter"
)

// Calendar says where a quota's months and fixed days start. A value that has a source is the default.
type Calendar struct {
	// Day is the day on which a month starts.
	Day     int
	DayFrom Source
	// Anchor, unless it is zero, replaces Day. It is a moment in Unix seconds.
	Anchor     int64
	AnchorFrom Source
	Zone       *time.Location
	ZoneFrom   Source
}

const lastDay = 31

var calendarForm = then(
	mapping("calendar", Calendar{Day: 1, Zone: time.UTC},
		action("day", valueOrSource("a day", integer(1, lastDay), new(1)), func(c *Calendar, b brought[int]) { c.Day, c.DayFrom = b.value, b.from },
			"The day on which a month starts: 1 (the default) to 31, {claim: NAME} or {context: KEY}. A month that is too short uses its last day."),
		action("anchor", valueOrSource("an anchor", anchorForm, new(int64(0))), func(c *Calendar, b brought[int64]) { c.Anchor, c.AnchorFrom = b.value, b.from },
			"In place of day: a moment in RFC 3339 or Unix seconds, {claim: NAME} or {context: KEY}. Months start on its day and at its time in zone."),
		action("zone", valueOrSource("a zone", zoneForm, new(time.UTC)), func(c *Calendar, b brought[*time.Location]) { c.Zone, c.ZoneFrom = b.value, b.from },
			"The time zone in which windows start: a name such as Europe/Paris, {claim: NAME} or {context: KEY}. Default: UTC."),
	),
	func(v value, c Calendar) (Calendar, bool) {
		if v.has("day") && v.has("anchor") {
			v.failKey("anchor", "anchor and day both say when a month starts", "keep one of them")
		}
		return c, true
	},
)

var anchorForm = scalar(
	schema{AnyOf: []schema{
		{Type: "string", Pattern: `^[0-9]{4}-[0-9]{2}-[0-9]{2}T`},
		{Type: "integer", Minimum: new(int64(counter.MinAnchor)), Maximum: new(int64(counter.MaxAnchor))},
	}},
	"a moment such as 2027-01-15T09:30:00Z",
	func(v value, text string) (int64, bool) {
		seconds, _ := strconv.ParseInt(text, 10, 64) // Anything else is out of range, unless it is a time.
		anchor, ok := anchorOf(seconds, text)
		if !ok {
			v.reject("is not a moment since 1970", "write a time with its offset, such as 2027-01-15T09:30:00Z, or Unix seconds")
		}
		return anchor, ok
	},
)

// anchorOf takes an RFC 3339 time from text, or else the seconds.
func anchorOf(seconds int64, text string) (int64, bool) {
	if text != "" {
		if moment, err := time.Parse(time.RFC3339, text); err == nil {
			seconds = moment.Unix()
		}
	}
	return seconds, counter.MinAnchor <= seconds && seconds <= counter.MaxAnchor
}

var zoneForm = scalar(schema{Type: "string", MinLength: 1}, "a time zone such as Europe/Paris", func(v value, name string) (*time.Location, bool) {
	zone, err := counter.LoadZone(name)
	if err != nil {
		v.reject("is not a time zone", "write its IANA name with the same capitals, such as Europe/Paris, America/New_York or UTC")
	}
	return zone, err == nil
})

// String describes the calendar in words: "day 15 in Europe/Paris".
func (c *Calendar) String() string {
	start := "day " + strconv.Itoa(c.Day)
	if c.Anchor != 0 {
		start = "anchor " + time.Unix(c.Anchor, 0).In(c.Zone).Format(time.RFC3339)
	}
	return start + orAs(c.DayFrom) + orAs(c.AnchorFrom) + " in " + c.Zone.String() + orAs(c.ZoneFrom)
}
