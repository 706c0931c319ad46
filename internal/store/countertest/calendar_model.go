package countertest

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"time"

	"graphquota/internal/store/counter"
)

// zoneNames has zones whose clocks change at night, at midnight in either direction, and by half an
// hour, and one that is far from UTC.
var zoneNames = []string{"UTC", "Europe/Paris", "America/New_York", "America/Havana", "America/Santiago", "Australia/Lord_Howe", "Pacific/Kiritimati"}

// zone finds the starts of days by reading a wall clock every half hour. It shares no code with
// counter.Calendar.
type zone struct {
	location *time.Location

	mu     sync.Mutex
	starts []time.Time
}

var zones sync.Map

func zoneNamed(name string) *zone {
	if z, known := zones.Load(name); known {
		return z.(*zone)
	}
	location, err := time.LoadLocation(name)
	if err != nil {
		panic(err)
	}
	z, _ := zones.LoadOrStore(name, &zone{location: location, starts: []time.Time{Epoch.Add(-2 * day).In(location)}})
	return z.(*zone)
}

// dayAfter returns the first start of a day that is later than t, in the zone.
func (z *zone) dayAfter(t time.Time) time.Time {
	z.mu.Lock()
	defer z.mu.Unlock()
	for last := z.starts[len(z.starts)-1]; !last.After(t); z.starts = append(z.starts, last) {
		for date := last.Day(); last.Day() == date; {
			last = last.Add(30 * time.Minute)
		}
	}
	i, _ := slices.BinarySearchFunc(z.starts, t.Add(1), time.Time.Compare)
	return z.starts[i]
}

// boundaryFrom returns the first start of a window of days at t or later.
func boundaryFrom(c counter.Calendar, t time.Time) time.Time {
	z := zoneNamed(c.Zone.String())
	for start := z.dayAfter(t.Add(-1)); ; start = z.dayAfter(start) {
		if _, offset := start.Zone(); (start.Unix()+int64(offset))/86_400%int64(c.Days) == 0 {
			return start
		}
	}
}

// calendarReference is the latest window in which something was spent.
type calendarReference struct {
	end  time.Time
	used int64
}

// at returns the window that holds now, by going through every window since the stored one.
func (w calendarReference) at(c counter.Calendar, now time.Time) calendarReference {
	if w.end.IsZero() {
		return calendarReference{end: boundaryFrom(c, now.Add(1))}
	}
	for !now.Before(w.end) {
		earliest := w.end.Add(1)
		if changed := !boundaryFrom(c, w.end).Equal(w.end); changed {
			earliest = w.end.Add(time.Duration(c.Days) * day)
		}
		w = calendarReference{end: boundaryFrom(c, earliest)}
	}
	return w
}

type calendarReceipt struct {
	receipt
	end time.Time
}

type calendarModel struct {
	*model
	rule     *counter.Rule
	windows  map[string]calendarReference
	receipts []calendarReceipt
	refunded map[string]bool
}

// playCalendarModel covers many windows of one or more days. The zone and the limit change now and then.
func playCalendarModel(seed uint64) func(*session) {
	return func(s *session) {
		m := &calendarModel{
			model:   &model{session: s, random: rand.New(rand.NewPCG(seed, 1))},
			windows: map[string]calendarReference{}, refunded: map[string]bool{},
		}
		days := []int{1, 7, 1, 2}[seed%4]
		m.on(2100, pick(m.model, time.March, time.September, time.October), 1) // The clocks are about to change.
		for step := 0; step < modelSteps && len(s.problems) == 0; step++ {
			if step == 0 || m.random.IntN(20) == 0 {
				m.rule = calendarRule(counter.Daily, 0, pick(m.model, zoneNames...), pick[int64](m.model, 3, 10, counter.MaxLimit))
				m.rule.Calendar.Days, m.rule.Per = days, time.Duration(days)*day
			}
			subject := pick(m.model, "", "a")
			m.moveClock(subject)
			m.step(subject, strconv.Itoa(step))
		}
	}
}

func (m *calendarModel) window(subject string) calendarReference {
	return m.windows[subject].at(m.rule.Calendar, m.now)
}

func (m *calendarModel) moveClock(subject string) {
	next := m.now
	switch n := m.random.IntN(20); {
	case n < 3:
		next = m.window(subject).end.Add(-pick(m.model, 0, micro, time.Minute, counter.RefundHorizon))
	case n < 5:
		next = next.Add(time.Duration(m.random.Int64N(int64(m.rule.Per/micro))) * micro)
	case n < 10:
		next = next.Add(pick(m.model, micro, time.Minute, counter.RefundHorizon))
	}
	m.at(max(next.Sub(Epoch), m.now.Sub(Epoch)))
}

func (m *calendarModel) step(subject, token string) {
	switch n := m.random.IntN(60); {
	case n < 15 && len(m.receipts) > 0:
		m.refund(pick(m.model, m.receipts[max(len(m.receipts)-3, 0):]...))
	case n == 15:
		m.reset(charge(m.rule, subject, 0))
		delete(m.windows, subject)
		m.receipts = nil
	default:
		role := pick(m.model, counter.Binding, counter.Binding, counter.Shadow, counter.Look)
		m.takeOne(as(role, charge(m.rule, subject, pick(m.model, 1, m.random.Int64N(m.rule.Limit+1)))), token)
	}
}

func (m *calendarModel) refund(r calendarReceipt) {
	if !m.mayReturn(r.token) {
		return
	}
	amount := m.random.Int64N(r.Amount + 1)
	r.Rule = m.rule
	m.giveBack(r.token, r.Charge, amount)
	w := m.windows[r.Subject]
	if amount > 0 && w.used > 0 && m.now.Before(r.end) && !m.refunded[r.token] {
		m.refunded[r.token] = true
		m.windows[r.Subject] = calendarReference{w.end, max(w.used-amount, 0)}
	}
}

func (m *calendarModel) takeOne(c counter.Charge, token string) {
	w, got := m.window(c.Subject), m.take(c)
	want := counter.Result{Fits: c.Amount <= max(c.Rule.Limit-w.used, 0), End: w.end.UnixMicro(), Reset: w.end.Sub(m.now)}
	if !want.Fits {
		want.Wait = want.Reset
	}
	if want.Spent = want.Fits && c.Role != counter.Look; want.Spent && c.Amount > 0 {
		if local, ok := m.Store.(counter.LocalStore); ok && m.random.IntN(5) == 0 {
			local.Undo(m.now, m.holder, got)
			want.Spent = false
		} else {
			w.used += c.Amount
			m.receipts = append(m.receipts, calendarReceipt{receipt{got[0], token}, w.end})
		}
		m.windows[c.Subject] = w
	}
	want.Used, want.Remaining = w.used, max(c.Rule.Limit-w.used, 0)
	if want.Stamp, want.Source = got[0].Stamp, got[0].Source; got[0].Result != want {
		m.failf("on %v, %s; want %+v", m.now, describe(got[0]), want)
	}
}
