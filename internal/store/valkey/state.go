package valkey

import (
	"graphquota/internal/store/count"
	"graphquota/internal/store/counter"
)

// state is a window, a bucket or a month, or for leases the number of units held.
type state struct {
	count.State
	held int64
	// month has only what decides a charge. Its LimitSince is the stamp that the script gives one.
	month count.Month
	// stale is nil unless the script could not bring the month up to date.
	stale *counter.StaleMonth
}

// load sets s to a stored value as it is at now. One that makes no sense for the rule is unused.
func (s *state) load(value []byte, r *counter.Rule, now int64) {
	numbers := len(value) / 8
	s.Clear()
	s.held, s.stale = 0, nil
	switch {
	case r.Algorithm == counter.Tally:
		return
	case r.Monthly():
		s.loadMonth(value, r, now)
		return
	case r.Algorithm == counter.Lease && numbers == 1:
		s.held = max(number(value, 0), 0)
		return
	case r.Algorithm == counter.TokenBucket && numbers == 4:
		s.N, s.Part, s.Expires = 1, number(value, 2), number(value, 3)
	case r.Algorithm == counter.FixedWindow && numbers == 2,
		r.Algorithm == counter.SlidingWindow && numbers > 0 && numbers%2 == 0 && numbers/2 <= count.MaxSlices:
		s.N, s.Expires = numbers/2, number(value, numbers-2)+r.Per.Microseconds()
	}
	for i := range s.N {
		s.Slices[i] = count.Slice{At: number(value, 2*i), Used: number(value, 2*i+1)}
	}
	if !s.Valid(r) {
		s.Clear()
	}
	s.Advance(r, now)
}

// loadMonth reads a month as take.lua replies with it. A stale one is brought up to date, for a look at it.
func (s *state) loadMonth(value []byte, r *counter.Rule, now int64) {
	s.month = count.Month{}
	if len(value) < 32 {
		return
	}
	m := &s.month
	if m.Start, m.End, m.Used = signed(value, 1), signed(value, 2), signed(value, 3); signed(value, 0) >= 0 && len(value) == 48 {
		m.LimitSince, m.ResetAt, m.Over = signed(value, 0), signed(value, 4), signed(value, 5)
		return
	}
	if m.Calendar.UnmarshalText(value[32:]) != nil {
		m.Calendar = r.Calendar // It is of version 1, or has a zone that this release lacks.
	}
	s.stale = &counter.StaleMonth{Month: m.Month, Now: now}
	m.Advance(r, now)
}

// appendValue is the reverse of load.
func (s *state) appendValue(value buffer, r *counter.Rule) buffer {
	if m := &s.month; r.Monthly() {
		value.numbers(m.LimitSince, m.Start, m.End, m.Used, m.ResetAt, m.Over)
		return value
	}
	for _, slice := range s.Slices[:s.N] {
		value.numbers(slice.At, slice.Used)
	}
	switch r.Algorithm {
	case counter.Lease:
		value.numbers(s.held)
	case counter.TokenBucket:
		value.numbers(s.Part, s.Expires)
	}
	return value
}

// chargeStates are the counts that one charge uses. Only a fair rule has a member, and only a fair
// window has a mark.
type chargeStates struct{ total, member, mark *state }

func (s chargeStates) held() count.Held {
	if s.member == nil {
		return count.Held{Total: s.total.held}
	}
	return count.Held{Total: s.total.held, Member: s.member.held}
}

func (s chargeStates) share() count.Share {
	return count.Share{Total: &s.total.State, Member: &s.member.State, Mark: &s.mark.State}
}

func (s chargeStates) answer(c *counter.Charge, demand count.Demand, now int64) {
	switch {
	case c.Rule.Algorithm == counter.Lease:
		s.held().Answer(c, demand)
	case c.Rule.Fair():
		s.share().Answer(c, demand, now)
	case c.Rule.Algorithm == counter.Tally:
		c.Result = counter.Result{Fits: true}
	case c.Rule.Monthly():
		if s.total.month.Answer(c, now); spendsInLedger(c) {
			c.Stale = s.total.stale
		}
	default:
		s.total.Answer(c, now)
	}
}

// spend reports whether it has changed the mark.
func (s chargeStates) spend(c *counter.Charge, now int64) (raised bool) {
	switch {
	case c.Rule.Algorithm == counter.Lease:
		s.total.held, c.Stamp = s.total.held+c.Amount, now
		if c.Rule.Fair() {
			s.member.held += c.Amount
		}
	case c.Rule.Fair():
		return s.share().Spend(c, now)
	case c.Rule.Algorithm == counter.Tally:
		c.Stamp = now
	case c.Rule.Monthly():
		m := &s.total.month
		c.Over, c.Stamp = m.Use(c.Amount, c.Rule.From(m.Start).Limit), min(max(m.LimitSince, now), m.End-1)
	default:
		s.total.Spend(c, now)
	}
	return false
}

func (s chargeStates) describe(c *counter.Charge, now int64) {
	switch {
	case c.Rule.Algorithm == counter.Lease:
		s.held().Describe(c)
	case c.Rule.Fair():
		s.share().Describe(c, now)
	case c.Rule.Algorithm == counter.Tally:
	case c.Rule.Monthly():
		s.total.month.Describe(c, now)
	default:
		s.total.Describe(c, now)
	}
}
