package count

import (
	"time"

	"graphquota/internal/store/counter"
)

// Month is what one count has used in a billing period. The zero value has never had one.
type Month struct {
	counter.Month
	// Used is below zero while a refund waits for its charge, or if it came from a month that was final.
	Used int64
	// Over is the part of Used that came while the limit was spent. Forgiven is what resets took from Used.
	Over, Forgiven int64
	// Limit has been in force since LimitSince, when Over stood at OverBefore.
	Limit, LimitSince, OverBefore int64
	// Covered is the overage under this limit that refunds of other, included use have taken off. The charges
	// that had it may still be refunded, and must not take it off again. CoveredBefore is the same for the
	// earlier limits, and Floor is the overage that was there before the latest of those that had any.
	Covered, CoveredBefore, Floor int64
	// ResetAt is just after the latest reset, or zero.
	ResetAt int64
}

// Advance brings the month up to now. If that begins another, it returns the one that has ended, and true.
func (m *Month) Advance(r *counter.Rule, now int64) (ended Month, began bool) {
	if now < m.End && m.Start != 0 && m.Calendar == r.Calendar || m.Current(r.Calendar, now) {
		return ended, false
	}
	next := m.Month.Advance(r.Calendar, now)
	if next.Start == m.Start || m.Start == 0 && now < m.End {
		m.Month = next
		return ended, false
	}
	ended, *m = *m, Month{Month: next, Limit: r.From(next.Start).Limit}
	ended.End = min(ended.End, next.Start)
	return ended, true
}

// Final reports whether the month can no longer change.
func (m *Month) Final(now int64) bool { return now >= m.End+counter.FinalAfter.Microseconds() }

// Answer replaces the result of c with whether it fits, and if not, when it will.
func (m *Month) Answer(c *counter.Charge, now int64) {
	rule := c.Rule.From(m.Start)
	if c.Result = (counter.Result{Fits: c.Amount <= max(rule.Capacity()-m.Used, 0)}); !c.Fits {
		c.Wait = duration(m.End - now)
	}
}

// Describe sets the figures of c.
func (m *Month) Describe(c *counter.Charge, now int64) {
	rule := c.Rule.From(m.Start)
	c.Used, c.Limit, c.ResetAt = max(m.Used, 0), rule.Limit, m.ResetAt
	c.Remaining, c.Start, c.End, c.Reset = max(rule.Capacity()-c.Used, 0), m.Start, m.End, duration(m.End-now)
}

// Spend adds the amount of c, and sets its Stamp.
func (m *Month) Spend(c *counter.Charge, now int64) {
	m.SetLimit(c.Rule, now)
	c.Stamp, c.Over = min(m.latest(now), m.End-1), m.Use(c.Amount, m.Limit)
}

// Use adds an amount under a limit, and returns the part of it that is overage.
func (m *Month) Use(amount, limit int64) (over int64) {
	over = max(amount-max(limit-(m.Used-m.Over), 0), 0)
	m.Over, m.Used = counter.Sum(m.Over, over), counter.Sum(m.Used, amount)
	return over
}

// SetLimit notes the limit in force now, and reports whether it has changed.
func (m *Month) SetLimit(r *counter.Rule, now int64) bool {
	return m.setLimit(r.From(m.Start).Limit, m.latest(now))
}

func (m *Month) setLimit(limit, at int64) bool {
	if limit == m.Limit || at < m.LimitSince {
		return false
	}
	if m.Covered > 0 && m.OverBefore > 0 {
		m.CoveredBefore, m.Floor = counter.Sum(m.CoveredBefore, m.Covered), m.OverBefore
	}
	m.Limit, m.LimitSince, m.OverBefore, m.Covered = limit, at+1, m.Over, 0
	return true
}

// latest is now, unless the clock is behind something that has happened to the month.
func (m *Month) latest(now int64) int64 { return max(now, m.Start, m.LimitSince, m.ResetAt) }

// Add adds use that was admitted earlier, or refunds it if the amount is negative. A refund comes off the
// overage first, but not off that of an earlier limit than its charge had. If the limit has changed since the
// charge, only what is left of the charge's own overage comes off.
func (m *Month) Add(e counter.Entry) {
	switch own := max(-e.Amount-e.Included, 0); {
	case e.At < m.Start:
		// Its own month is final. The limit that it had there says nothing of this one.
		if e.Amount > 0 {
			m.Use(e.Amount, m.Limit)
			return
		}
		m.Used = counter.Sum(m.Used, e.Amount)
		m.lowerOver(own, 0)
	case e.At < m.ResetAt:
		m.Forgiven = counter.Sum(m.Forgiven, e.Amount)
	case e.Amount > 0:
		limit := e.Rule.From(m.Start).Limit
		m.setLimit(limit, e.At)
		if over := m.Use(e.Amount, limit); e.At < m.LimitSince {
			m.OverBefore = counter.Sum(m.OverBefore, over)
		}
	case e.At < m.LimitSince:
		m.Used = counter.Sum(m.Used, e.Amount)
		m.lowerOverBefore(own, e.Rule.From(m.Start).Limit)
	default:
		m.Used = counter.Sum(m.Used, e.Amount)
		m.lowerOver(-e.Amount, own)
	}
}

// lowerOver takes up to an amount off the overage under this limit, for a refund that had own of it.
func (m *Month) lowerOver(amount, own int64) {
	taken := max(min(amount, m.Over-m.OverBefore), 0)
	m.Over, m.Covered = m.Over-taken, max(counter.Sum(m.Covered, taken-own), 0)
}

// lowerOverBefore takes off the overage of a charge that had an earlier limit. What would reach below the
// floor is first set against what has been covered already.
func (m *Month) lowerOverBefore(own, limit int64) {
	covered := min(m.CoveredBefore, max(own-(m.OverBefore-m.Floor), 0))
	own, m.CoveredBefore = own-covered, m.CoveredBefore-covered
	if limit > m.Limit {
		own = min(own, m.OverBefore) // The room that a higher limit had is not for later use.
	}
	m.Over, m.OverBefore = max(m.Over-own, 0), max(m.OverBefore-own, 0)
	m.Floor = min(m.Floor, m.OverBefore)
}

// Carry adds the use of another count's month.
func (m *Month) Carry(other *Month) {
	m.Used, m.Over, m.Forgiven = counter.Sum(m.Used, other.Used), counter.Sum(m.Over, other.Over), counter.Sum(m.Forgiven, other.Forgiven)
	m.OverBefore, m.Floor = counter.Sum(m.OverBefore, other.OverBefore), counter.Sum(m.Floor, other.Floor)
	m.Covered, m.CoveredBefore = counter.Sum(m.Covered, other.Covered), counter.Sum(m.CoveredBefore, other.CoveredBefore)
}

// Forgive is a reset.
func (m *Month) Forgive(now int64) {
	m.Used, m.Over, m.OverBefore, m.Forgiven, m.ResetAt = 0, 0, 0, counter.Sum(m.Forgiven, m.Used), m.latest(now)+1
	m.Covered, m.CoveredBefore, m.Floor = 0, 0, 0
}

// KeptFor is how long after its end the month is needed to place the next. A billing day or a zone that
// the account has brought is remembered for over a year.
func (m *Month) KeptFor(ownCalendar bool) time.Duration {
	if !ownCalendar || m.Calendar.DefaultDay && m.Calendar.DefaultZone {
		return m.Calendar.Shortest()
	}
	return 400 * 24 * time.Hour
}
