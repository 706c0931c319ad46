package countertest

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"graphquota/internal/store/counter"
)

// Model makes random calls, from each of a number of seeds, and compares every answer with the
// reference's. Even seeds use leases and Undo. Odd ones edit limits and step the clock back. Half of
// each kind have fine slices. Each seed also runs the models of calendar days, of months and of fair shares.
func Model(t *testing.T, seeds int, open func(*testing.T) Backend) {
	for seed := range uint64(seeds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { report(t, check(open(t), playModel(seed))) })
		t.Run(fmt.Sprint("calendar seed ", seed), func(t *testing.T) { report(t, check(open(t), playCalendarModel(seed))) })
		t.Run(fmt.Sprint("month seed ", seed), func(t *testing.T) { report(t, check(open(t), playMonthModel(seed))) })
		t.Run(fmt.Sprint("share seed ", seed), func(t *testing.T) { report(t, check(open(t), playShareModel(seed))) })
	}
}

const modelSteps = 300

type countName struct{ rule, subject string }

type receipt struct {
	counter.Charge
	token string
}

type model struct {
	*session
	random   *rand.Rand
	unsteady bool
	fine     bool
	rules    []*counter.Rule
	counts   map[countName]reference
	receipts []receipt
	// latest is the furthest that the clock has been, and wait the last one that a store gave.
	latest, wait time.Duration
}

func playModel(seed uint64) func(*session) {
	return func(s *session) {
		m := &model{session: s, random: rand.New(rand.NewPCG(seed, 0)), unsteady: seed%2 == 1, fine: seed%4 >= 2, counts: map[countName]reference{}}
		per := pick(m, milli, 7*milli, time.Second, time.Minute, 5*time.Minute, counter.MaxPer)
		for a := range counter.Lease + 1 {
			if a != counter.Lease || !m.unsteady {
				m.rules = append(m.rules, m.newRule(a, per))
			}
		}
		for step := 0; step < modelSteps && len(s.problems) == 0; step++ {
			m.moveClock(per)
			m.step(step)
		}
	}
}

func pick[T any](m *model, choices ...T) T { return choices[m.random.IntN(len(choices))] }

func (m *model) newRule(a counter.Algorithm, per time.Duration) *counter.Rule {
	size := func() int64 { return 1 + m.random.Int64N(pick[int64](m, 5, 50, 50, 1e9, counter.MaxLimit)) }
	r := rule(strconv.Itoa(int(a)), a, size(), per)
	r.Burst, r.Fine = pick(m, r.Limit, r.Limit, size()), m.fine
	return r
}

// moveClock favours the instants at which a wait ends, and the ones just before.
func (m *model) moveClock(per time.Duration) {
	elapsed := m.now.Sub(Epoch)
	within := func(d time.Duration) time.Duration { return time.Duration(m.random.Int64N(int64(d/micro))) * micro }
	switch n := m.random.IntN(20); {
	case n < 8:
		elapsed += within(per / 10)
	case n == 8 && m.wait <= per:
		elapsed += max(m.wait-pick(m, 0, micro), 0)
	case n == 9:
		elapsed += within(min(per, time.Hour))
	case n == 10 && m.unsteady && elapsed >= m.latest:
		elapsed -= within(min(2*per, 5*time.Second))
		if m.SetClock == nil {
			// A store that is told the time may put a smaller step down to a caller who is late.
			elapsed -= time.Second
		}
	case n == 11:
		elapsed = max(elapsed, m.latest)
	}
	m.latest = max(m.latest, elapsed)
	m.at(elapsed)
}

func (m *model) step(step int) {
	switch n := m.random.IntN(40); {
	case n < 6 && len(m.receipts) > 0:
		r := pick(m, m.receipts[max(len(m.receipts)-8, 0):]...)
		if !m.mayReturn(r.token) {
			return
		}
		r.Amount = pick(m, r.Amount, m.random.Int64N(r.Amount+1))
		m.giveBack(r.token, r.Charge, r.Amount)
		m.count(r.Charge).giveBack(r.Charge, m.now.UnixMicro(), r.token)
	case n == 6:
		c := charge(pick(m, m.rules...), pick(m, "", "a", "b"), 0)
		m.reset(c)
		delete(m.counts, countName{c.Rule.ID, c.Subject})
		m.receipts = nil
		m.remaining(c.Rule.Capacity(), c)
	case n == 7 && m.unsteady:
		i := m.random.IntN(len(m.rules))
		m.rules[i] = m.newRule(m.rules[i].Algorithm, m.rules[i].Per)
	default:
		m.holder = pick(m, "x", "y", "z")
		m.takeSet(m.newSet(), strconv.Itoa(step))
	}
}

func (m *model) newSet() (charges []counter.Charge) {
	subject := pick(m, "", "a", "b")
	for _, i := range m.random.Perm(len(m.rules))[:1+m.random.IntN(len(m.rules))] {
		// An undone charge keeps the refill that it saw, which shows if the limit or clock then changes.
		if !m.Spans || !m.unsteady {
			subject = pick(m, subject, "")
		}
		r := m.rules[i]
		amount := pick(m, 1, 1, m.random.Int64N(r.Capacity()/8+1), m.random.Int64N(r.Capacity()+1))
		role := pick(m, counter.Binding, counter.Binding, counter.Binding, counter.Shadow, counter.Look)
		charges = append(charges, as(role, charge(r, subject, amount)))
	}
	return charges
}

func (m *model) count(c counter.Charge) reference {
	name := countName{c.Rule.ID, c.Subject}
	if m.counts[name] == nil {
		m.counts[name] = newReference(c.Rule.Algorithm)
	}
	return m.counts[name]
}

// room is what the reference would admit after a while.
func (m *model) room(c counter.Charge, after time.Duration) int64 {
	return max(c.Rule.Capacity()-m.count(c).used(c.Rule, m.now.Add(after).UnixMicro()), 0)
}

func (m *model) takeSet(charges []counter.Charge, token string) {
	fits := func(role counter.Role) bool {
		return !slices.ContainsFunc(charges, func(c counter.Charge) bool { return c.Role == role && c.Amount > m.room(c, 0) })
	}
	spends := map[counter.Role]bool{counter.Binding: fits(counter.Binding), counter.Shadow: fits(counter.Binding) && fits(counter.Shadow)}
	m.take(charges...)
	if local, ok := m.Store.(counter.LocalStore); ok && !m.unsteady && m.random.IntN(5) == 0 {
		local.Undo(m.now, m.holder, charges)
		clear(spends)
	}
	for _, c := range charges {
		m.checkWait(c)
		if c.Spent != spends[c.Role] {
			m.failf("%s; want Spent %v", describe(c), spends[c.Role])
		}
		if c.Spent {
			m.spend(c, token)
		}
		m.checkBalance(c)
	}
}

func (m *model) spend(c counter.Charge, token string) {
	if stamp := m.count(c).spend(c.Rule, m.now.UnixMicro(), c.Amount, m.holder); stamp != c.Stamp {
		m.failf("%s; want the stamp %d", describe(c), stamp)
	}
	if c.Rule.Algorithm == counter.Lease {
		token = m.holder
	}
	m.receipts = append(m.receipts, receipt{c, token})
}

// first reports whether after is the first instant at which there is room for amount. A wait of many
// decades stands for any longer one.
func (m *model) first(c counter.Charge, after time.Duration, amount int64) bool {
	const decades = 50 * counter.MaxPer
	if after > decades {
		return m.room(c, decades) < amount
	}
	return after > 0 && m.room(c, after) >= amount && m.room(c, after-micro) < amount
}

func (m *model) checkWait(c counter.Charge) {
	fits := c.Amount <= m.room(c, 0)
	switch waits := !fits && c.Rule.Algorithm != counter.Lease; {
	case c.Fits != fits:
		m.failf("%s; want Fits %v", describe(c), fits)
	case waits && !m.first(c, c.Wait, c.Amount), !waits && c.Wait != 0:
		m.failf("%s; that is not the wait", describe(c))
	case waits:
		m.wait = c.Wait
	}
}

func (m *model) checkBalance(c counter.Charge) {
	room, reset := m.room(c, 0), time.Duration(0)
	// A store may answer a refusal from a copy, in which leases have not expired yet.
	if stale := c.Rule.Algorithm == counter.Lease && !c.Spent && c.Remaining < room; c.Remaining != room && !stale {
		m.failf("%s; want %d remaining", describe(c), room)
	}
	if used := m.count(c).used(c.Rule, m.now.UnixMicro()); c.Used != used && (c.Rule.Algorithm != counter.Lease || c.Spent) {
		m.failf("%s; want %d used", describe(c), used)
	}
	if c.Rule.Algorithm == counter.FixedWindow && c.End != m.now.Add(c.Reset).UnixMicro() {
		m.failf("%s; End and Reset disagree", describe(c))
	}
	switch {
	case c.Rule.Algorithm != counter.Lease && room < c.Rule.Capacity():
		if !m.first(c, c.Reset, room+1) {
			m.failf("%s; that is not when Remaining grows", describe(c))
		}
		return
	case c.Rule.Algorithm == counter.FixedWindow:
		reset = c.Rule.Per - time.Duration(m.now.UnixNano())%c.Rule.Per
	}
	if c.Reset != reset {
		m.failf("%s; want Reset %v", describe(c), reset)
	}
}
