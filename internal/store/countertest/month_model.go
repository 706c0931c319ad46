package countertest

import (
	"math/big"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"graphquota/internal/store/counter"
)

// billingTime returns the first start of a month that is later than t. It reads a wall clock every half
// hour, and shares no code with counter.Calendar.
func billingTime(c counter.Calendar, t time.Time) time.Time {
	minutes := func(t time.Time) int { return 60*t.Hour() + t.Minute() }
	z, date, at := zoneNamed(c.Zone.String()), c.Day, 0
	if c.Anchor != 0 {
		anchor := time.Unix(c.Anchor, 0).In(c.Zone)
		date, at = anchor.Day(), minutes(anchor)
	}
	for start := z.dayAfter(t.Add(-2 * day)); ; start = z.dayAfter(start) {
		if next := z.dayAfter(start); start.Day() == date || start.Day() < date && next.Day() == 1 {
			moment := start
			for minutes(moment) < at && moment.Before(next) {
				moment = moment.Add(30 * time.Minute)
			}
			if moment.After(t) {
				return moment
			}
		}
	}
}

// fullMonthEnd returns the first billing time that is at least 28 dates after start.
func fullMonthEnd(c counter.Calendar, start time.Time) time.Time {
	earliest := start
	for range 28 {
		earliest = zoneNamed(c.Zone.String()).dayAfter(earliest)
	}
	return billingTime(c, earliest.Add(-1))
}

// monthReference is an account's period, with the calendar that the account has.
type monthReference struct {
	start, end time.Time
	calendar   counter.Calendar
	used       int64
}

// at returns the period at now, for a request that brings c. It goes through every period since the stored one.
func (w monthReference) at(c counter.Calendar, now time.Time) monthReference {
	if w.end.IsZero() {
		w = monthReference{end: billingTime(c, now.Add(-40*day)), calendar: c}
	}
	for !now.Before(w.end) {
		w = monthReference{start: w.end, end: billingTime(w.calendar, w.end), calendar: w.calendar}
	}
	before := w.calendar
	if !c.DefaultDay || before.DefaultDay {
		w.calendar.Day, w.calendar.Anchor, w.calendar.DefaultDay = c.Day, c.Anchor, c.DefaultDay
	}
	if !c.DefaultZone || before.DefaultZone {
		w.calendar.Zone, w.calendar.DefaultZone = c.Zone, c.DefaultZone
	}
	if w.calendar != before {
		if w.end = fullMonthEnd(w.calendar, w.start); !now.Before(w.end) {
			return monthReference{start: now, end: fullMonthEnd(w.calendar, now), calendar: w.calendar}
		}
	}
	return w
}

// monthModel is one account, whose tokens do not all bring its billing day and zone.
type monthModel struct {
	*model
	// plan has the day or the anchor, and the zone, that the account's tokens now bring.
	plan   counter.Rule
	topUps []counter.TopUp
	stored monthReference
}

// playMonthModel covers some years. Now and then the plan changes, or the account gets a top-up.
func playMonthModel(seed uint64) func(*session) {
	return func(s *session) {
		m := &monthModel{model: &model{session: s, random: rand.New(rand.NewPCG(seed, 3))}}
		m.on(2103, time.January, 1) // This passes a leap day.
		for step := 0; step < modelSteps && len(s.problems) == 0; step++ {
			if step == 0 || m.random.IntN(15) == 0 {
				m.changePlan()
			}
			m.moveClock()
			switch n := m.random.IntN(60); {
			case n < 5:
				m.topUps = slices.Insert(m.topUps, 0, counter.TopUp{At: m.now.UnixMicro(), Amount: pick[int64](m.model, 1, 7, 1e9)})
			case n < 12 && len(m.receipts) > 0 && m.now.Before(m.stored.end):
				m.refundLast()
			default:
				m.takeOne(m.request(), strconv.Itoa(step))
			}
		}
	}
}

func (m *monthModel) changePlan() {
	m.plan = *calendarRule(counter.Monthly, pick(m.model, 1, 28, 29, 30, 31, 1+m.random.IntN(31)), pick(m.model, zoneNames...), pick[int64](m.model, 0, 3, 10, 1e14))
	if m.random.IntN(2) == 0 {
		m.plan.Calendar.Day, m.plan.Calendar.Anchor = 0, Epoch.Add(time.Duration(m.random.IntN(365*48))*30*time.Minute).Unix()
	}
	m.plan.OwnCalendar = true
	m.plan.Overage = pick(m.model, counter.Overage{}, counter.Overage{Amount: 4}, counter.Overage{Percent: 3333}, counter.Overage{Amount: counter.MaxLimit})
}

// request returns the rule of a token, which may lack the day, the zone or both.
func (m *monthModel) request() *counter.Rule {
	r := m.plan
	if m.random.IntN(3) == 0 {
		r.Calendar.Day, r.Calendar.Anchor, r.Calendar.DefaultDay = 1, 0, true
	}
	if m.random.IntN(3) == 0 {
		r.Calendar.Zone, r.Calendar.DefaultZone = zoneNamed("UTC").location, true
	}
	if len(m.topUps) > 0 {
		r.TopUps = new(slices.Clone(m.topUps))
	}
	return &r
}

func (m *monthModel) moveClock() {
	next := m.now
	switch n := m.random.IntN(20); {
	case n < 2:
		next = m.stored.end.Add(-pick(m.model, 0, micro, time.Minute))
	case n < 7:
		next = next.Add(time.Duration(m.random.Int64N(int64(pick(m.model, 10*day, 10*day, 70*day)/micro))) * micro)
	case n < 10:
		next = next.Add(pick(m.model, micro, time.Minute))
	}
	// A store may forget a month whose calendar has only defaults.
	if forgotten := m.stored.end.Add(27 * day); m.stored.calendar.DefaultDay && m.stored.calendar.DefaultZone && next.After(forgotten) {
		next = forgotten
	}
	m.at(max(next.Sub(Epoch), m.now.Sub(Epoch)))
}

func (m *monthModel) refundLast() {
	r := m.receipts[len(m.receipts)-1]
	amount := m.random.Int64N(r.Amount + 1)
	m.giveBack(r.token, r.Charge, amount)
	m.stored.used, m.receipts = m.stored.used-amount, m.receipts[:len(m.receipts)-1]
}

// allowance returns the limit of a period, and its point of refusal.
func (m *monthModel) allowance(w monthReference) (limit, ceiling int64) {
	limit = m.plan.Limit
	for _, topUp := range m.topUps {
		if !time.UnixMicro(topUp.At).Before(w.start) {
			limit += topUp.Amount
		}
	}
	part := new(big.Int).Mul(big.NewInt(limit), big.NewInt(m.plan.Overage.Percent))
	return limit, min(limit+m.plan.Overage.Amount+part.Div(part, big.NewInt(10_000)).Int64(), counter.MaxLimit)
}

func (m *monthModel) takeOne(r *counter.Rule, token string) {
	w := m.stored.at(r.Calendar, m.now)
	limit, ceiling := m.allowance(w)
	room := max(ceiling-w.used, 0)
	amount := min(pick(m.model, 1, 1, room, room+1, m.random.Int64N(limit+1)), r.Capacity())
	role := pick(m.model, counter.Binding, counter.Binding, counter.Shadow, counter.Look)
	if amount == 0 {
		role = counter.Look
	}
	got := m.take(as(role, charge(r, "a", amount)))[0]

	want := counter.Result{Fits: amount <= room, Start: w.start.UnixMicro(), End: w.end.UnixMicro(), Reset: w.end.Sub(m.now), Limit: limit}
	if !want.Fits {
		want.Wait = want.Reset
	}
	want.Spent = want.Fits && role != counter.Look
	if want.Spent {
		w.used += amount
	}
	// A refused request moves the billing day too, but does not begin a first month.
	if want.Spent || role != counter.Look && !m.stored.end.IsZero() {
		if !w.start.Equal(m.stored.start) {
			m.receipts = nil
		}
		m.stored = w
	}
	if want.Spent {
		m.receipts = append(m.receipts, receipt{got, token})
	}
	want.Used, want.Remaining = w.used, max(ceiling-w.used, 0)
	if want.Stamp, want.Source, want.Over = got.Stamp, got.Source, got.Over; got.Result != want {
		m.failf("on %v, %s; want %+v", m.now, describe(got), want)
	}
}
