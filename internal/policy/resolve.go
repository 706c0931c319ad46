package policy

import (
	"slices"

	"graphquota/internal/caller"
	"graphquota/internal/store/counter"
)

var (
	counterAlgorithms = [...]counter.Algorithm{
		SlidingWindow: counter.SlidingWindow, FixedWindow: counter.FixedWindow, TokenBucket: counter.TokenBucket, Lease: counter.Lease,
	}
	counterFailures = [...]counter.OnFailure{FailOpen: counter.FailOpen, FailLocal: counter.FailLocal, FailClosed: counter.FailClosed}
)

// CounterRule is one of the quota's rules as a store counts it, with the default limit and calendar.
func (q *Quota) CounterRule(r *Rule) counter.Rule {
	counted := counter.Rule{
		ID: r.ID, Algorithm: counterAlgorithms[r.Algorithm], Limit: r.Limit, Burst: r.Burst, Per: r.Per,
		OnFailure: counterFailures[q.OnFailure], Calendar: counter.Calendar{Period: r.Period}, Overage: r.Overage,
	}
	if len(r.Former) > 0 {
		counted.Former = &r.Former
	}
	switch c := q.calendarOf(r); {
	case c.Zone == nil:
	case r.Period == counter.Daily:
		counted.Calendar = counter.Calendar{Period: r.Period, Days: int(r.Per / day), Zone: c.Zone, DefaultZone: !c.ZoneFrom.IsZero()}
	default:
		counted.OwnCalendar = !c.DayFrom.IsZero() || !c.AnchorFrom.IsZero() || !c.ZoneFrom.IsZero()
		counted.Calendar = counter.Calendar{
			Period: r.Period, Day: c.Day, Anchor: c.Anchor, Zone: c.Zone,
			DefaultDay: !c.DayFrom.IsZero() || !c.AnchorFrom.IsZero(), DefaultZone: !c.ZoneFrom.IsZero(),
		}
	}
	// Work that yields takes the room of each slice as it is freed, although the others are about to need it.
	counted.Fine = len(q.Priorities) > 0 && r.Algorithm == SlidingWindow
	if q.Fair != nil {
		counted.Reserve = q.Fair.Reserve
	}
	return counted
}

// calendarOf returns the part of the quota's calendar that applies to a rule.
func (q *Quota) calendarOf(r *Rule) Calendar {
	switch {
	case q.Calendar == nil || r.Period == 0:
		return Calendar{}
	case r.Period == counter.Daily:
		return Calendar{Zone: q.Calendar.Zone, ZoneFrom: q.Calendar.ZoneFrom}
	default:
		return *q.Calendar
	}
}

// Sources lists the claims and keys of the context that Resolve reads for one of the quota's rules.
func (q *Quota) Sources(r *Rule) []Source {
	c := q.calendarOf(r)
	return slices.DeleteFunc([]Source{r.LimitFrom, r.OverageFrom, c.DayFrom, c.AnchorFrom, c.ZoneFrom}, Source.IsZero)
}

// Varies reports whether Resolve can differ from CounterRule for one of the quota's rules.
func (q *Quota) Varies(r *Rule) bool { return len(q.Sources(r)) > 0 }

// Resolve is CounterRule with the limit, the overage and the calendar that a caller brings. A value that
// is missing or unusable gives the default. If one was unusable, the second result is its source. With
// usable values it does not allocate.
func (q *Quota) Resolve(r *Rule, c *caller.Caller) (counted counter.Rule, unusable Source) {
	counted = q.CounterRule(r)
	read := func(source Source, use func(caller.Number) bool) {
		if source.IsZero() {
			return
		}
		if n, present := c.Number(source); present && !use(n) {
			unusable = source
		}
	}
	from, calendar := q.calendarOf(r), &counted.Calendar
	read(from.DayFrom, func(n caller.Number) bool {
		usable := 1 <= n.Value && n.Value <= lastDay
		if usable {
			calendar.Day, calendar.DefaultDay, calendar.ChangedAt = int(n.Value), false, n.ChangedAt
		}
		return usable
	})
	read(from.AnchorFrom, func(n caller.Number) bool {
		anchor, usable := anchorOf(n.Value, n.Text)
		if usable {
			calendar.Anchor, calendar.DefaultDay, calendar.ChangedAt = anchor, false, n.ChangedAt
		}
		return usable
	})
	read(from.ZoneFrom, func(n caller.Number) bool {
		zone, err := counter.LoadZone(n.Text)
		if err == nil {
			calendar.Zone, calendar.DefaultZone = zone, false
		}
		return err == nil
	})
	read(r.OverageFrom, func(n caller.Number) bool {
		usable := 0 <= n.Value && n.Value <= counter.MaxLimit
		if usable {
			counted.Overage = counter.Overage{Amount: n.Value}
		}
		return usable
	})
	read(r.LimitFrom, func(n caller.Number) bool {
		usable := 0 <= n.Value && n.Value <= counter.MaxLimit
		if usable {
			counted.Limit, counted.Burst = n.Value, r.burstFor(n.Value)
		}
		return usable
	})
	return counted, unusable
}

// burstFor is the size of the rule's bucket under another limit.
func (r *Rule) burstFor(limit int64) int64 {
	switch {
	case r.Algorithm != TokenBucket:
		return 0
	case !r.OwnBurst:
		return limit
	default:
		// A store cannot count a bucket that takes longer than MaxPer to fill.
		return int64(min(float64(r.Burst), float64(limit)*float64(counter.MaxPer/r.Per)))
	}
}
