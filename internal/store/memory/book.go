package memory

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"graphquota/internal/store/count"
	"graphquota/internal/store/counter"
	"graphquota/internal/store/ledger"
)

const (
	// bookRows bounds the book. A day of one account is one row, and a month is monthRows.
	bookRows  = 1_000_000
	monthRows = 4
)

// book holds the history and the statements. When it is full, it drops its oldest day.
type book struct {
	days           map[ledger.Day]map[string]ledger.Counts
	months         map[countID]*bookedMonths
	rows, capacity int
	dropped        uint64
}

type countID struct{ rule, subject string }

// bookedMonths has the months of one count, oldest first. A month without names has no statement.
type bookedMonths struct {
	account string
	past    []namedMonth
	running count.Month
	names   *counter.Billing
}

type namedMonth struct {
	count.Month
	names *counter.Billing
}

// makeRoom reports whether there is room for more rows, after dropping days before a given one if need be.
func (b *book) makeRoom(rows int, before ledger.Day) bool {
	for b.rows+rows > b.capacity && len(b.days) > 0 {
		oldest := slices.Min(slices.Collect(maps.Keys(b.days)))
		if oldest >= before {
			break
		}
		b.dropped += uint64(len(b.days[oldest]))
		b.dropDay(oldest)
	}
	if b.rows+rows > b.capacity {
		b.dropped++
		return false
	}
	b.rows += rows
	return true
}

func (b *book) dropDay(day ledger.Day) {
	b.rows -= len(b.days[day])
	delete(b.days, day)
}

func (b *book) addToDay(e counter.Entry, now int64) {
	day := ledger.DayOf(time.UnixMicro(min(e.At, now)))
	sum, known := b.days[day][e.Account]
	if !known && !b.makeRoom(1, day) {
		return
	}
	if b.days[day] == nil {
		b.days[day] = map[string]ledger.Counts{}
	}
	// An assignment replaces the key, and the name may be part of a much larger string.
	b.days[day][strings.Clone(e.Account)] = sum.Plus(ledger.Counts{Requests: e.Amount, Cost: e.Cost, Refused: e.Refused})
}

func hasStatements(c *counter.Charge) bool { return c.Account != "" && c.Rule.Billing != nil }

// takes reports whether the month of a charge is in the book, or surely has room there.
func (b *book) takes(c *counter.Charge) bool {
	return b.months[countID{c.Rule.ID, c.Subject}] != nil || hasStatements(c) && b.rows+monthRows <= b.capacity
}

// putMonth stores a count's running month, and the one that it replaces unless that is zero. It reports
// whether the count is in the book.
func (b *book) putMonth(c *counter.Charge, running, ended *count.Month, now int64) bool {
	booked := b.months[countID{c.Rule.ID, c.Subject}]
	if booked == nil {
		if !hasStatements(c) || !b.makeRoom(monthRows, ledger.DayOf(time.UnixMicro(now))) {
			return false
		}
		booked = &bookedMonths{account: strings.Clone(c.Account)}
		b.months[countID{c.Rule.ID, strings.Clone(c.Subject)}] = booked
	}
	if ended.End != 0 && booked.names != nil {
		booked.past, booked.names, b.rows = append(booked.past, namedMonth{*ended, booked.names}), nil, b.rows+monthRows
	}
	if booked.running = *running; hasStatements(c) {
		booked.names = c.Rule.Billing
	}
	return true
}

func (b *book) dropRunning(id countID) {
	if booked := b.months[id]; booked != nil {
		booked.running, booked.names = count.Month{}, nil
	}
}

// addToPast adds an entry from before the running month to its own, and reports false if that is final.
func (b *book) addToPast(e counter.Entry, runningSince, now int64) bool {
	start, end := e.Rule.Calendar.Window(time.UnixMicro(e.At))
	m := count.Month{Month: counter.Month{Start: start.UnixMicro(), End: min(end.UnixMicro(), runningSince), Calendar: e.Rule.Calendar}}
	booked := b.months[countID{e.Rule.ID, e.Subject}]
	if booked == nil {
		return !m.Final(now)
	}
	for i := range booked.past {
		switch past := &booked.past[i]; {
		case past.End <= e.At:
			m.Start = max(m.Start, past.End)
		case past.Start > e.At:
			m.End = min(m.End, past.Start)
		case past.Final(now):
			return false
		default:
			past.Add(e)
			return true
		}
	}
	if m.Final(now) {
		return false
	}
	if e.Keep() > 0 {
		m.Limit = e.Rule.From(m.Start).Limit
		m.Add(e)
		booked.past, b.rows = append(booked.past, namedMonth{m, e.Rule.Billing}), b.rows+monthRows
	}
	return true
}

var _ ledger.Book = (*Store)(nil)

// Days implements ledger.Book.
func (s *Store) Days(_ context.Context, account ledger.Account, from, to ledger.Day, visit func(ledger.Row) error) error {
	for day := from; day <= to; day++ {
		rows := s.rowsOf(day, account.Name)
		slices.SortFunc(rows, func(a, b ledger.Row) int { return cmp.Compare(a.Account, b.Account) })
		for _, row := range rows {
			if err := visit(row); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *Store) rowsOf(day ledger.Day, account string) (rows []ledger.Row) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if account != "" {
		if counts, found := s.book.days[day][account]; found {
			rows = append(rows, ledger.Row{Day: day, Account: account, Counts: counts})
		}
		return rows
	}
	for name, counts := range s.book.days[day] {
		rows = append(rows, ledger.Row{Day: day, Account: name, Counts: counts})
	}
	return rows
}

// Statements implements ledger.Book.
func (s *Store) Statements(_ context.Context, now time.Time, account ledger.Account, visit func(ledger.Statement) error) error {
	ids := s.bookedCounts(account.Name)
	slices.SortFunc(ids, func(a, b countID) int { return cmp.Or(cmp.Compare(a.subject, b.subject), cmp.Compare(a.rule, b.rule)) })
	for _, id := range ids {
		for _, statement := range s.statementsOf(id, now) {
			if err := visit(statement); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *Store) bookedCounts(account string) (ids []countID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for id, booked := range s.book.months {
		if account == "" || booked.account == account {
			ids = append(ids, id)
		}
	}
	return ids
}

func (s *Store) statementsOf(id countID, now time.Time) (statements []ledger.Statement) {
	s.mu.Lock()
	defer s.mu.Unlock()
	booked, at := s.book.months[id], s.clockLocked(now)
	if booked == nil {
		return nil
	}
	for _, m := range append(slices.Clip(booked.past), namedMonth{booked.running, booked.names}) {
		if m.names != nil {
			statements = append(statements, ledger.NewStatement(id.rule, id.subject, booked.account, m.names, &m.Month, at))
		}
	}
	slices.SortFunc(statements, func(a, b ledger.Statement) int { return a.Start.Compare(b.Start) })
	return statements
}

// CarryOver implements ledger.Book. A count in memory is known only by a hash, so it gets its statement
// at its next charge.
func (*Store) CarryOver(context.Context, ledger.Account, ledger.Months) error { return nil }

// Trim implements ledger.Book.
func (s *Store) Trim(_ context.Context, now time.Time, keep time.Duration) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	b, cutoff := &s.book, now.Add(-keep)
	for day := range b.days {
		if day < ledger.DayOf(cutoff) {
			b.dropDay(day)
		}
	}
	for id, booked := range b.months {
		before := len(booked.past)
		booked.past = slices.DeleteFunc(booked.past, func(m namedMonth) bool { return m.End <= cutoff.UnixMicro() })
		b.rows -= monthRows * (before - len(booked.past))
		if last := &booked.running; len(booked.past) == 0 && last.End <= now.Add(-max(keep, last.KeptFor(true))).UnixMicro() {
			delete(b.months, id)
			b.rows -= monthRows
		}
	}
	return nil
}
