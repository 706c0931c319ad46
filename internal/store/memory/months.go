package memory

import (
	"slices"
	"time"

	"graphquota/internal/store/count"
	"graphquota/internal/store/counter"
)

// A month that has statements is in the book, where nothing evicts it. Any other has a cell.

// monthLocked returns the latest month of a count, which may have ended, or the zero value.
func (s *Store) monthLocked(c *counter.Charge, cell ref) count.Month {
	if booked := s.book.months[countID{c.Rule.ID, c.Subject}]; booked != nil {
		return booked.running
	}
	if m := s.counts.months[cell]; m != nil {
		return *m
	}
	return count.Month{}
}

// currentMonth is a count's month as it stands now.
type currentMonth struct {
	count.Month
	// ended is the month that it replaces, if any. moved lists the counts whose use it has taken over.
	ended count.Month
	moved []counter.Charge
	// changed says that the month is worth saving even if nothing is spent.
	changed bool
}

func (s *Store) currentMonthLocked(c *counter.Charge, cell ref, now int64) currentMonth {
	stored := s.monthLocked(c, cell)
	m := currentMonth{Month: stored}
	var carried count.Month
	if c.Rule.Former != nil {
		for _, id := range *c.Rule.Former {
			former := counter.Charge{Rule: &counter.Rule{ID: id}, Subject: c.Subject}
			if f := s.monthLocked(&former, s.counts.find(s.key(&former))); now < f.End {
				if stored.End == 0 && f.End > m.End {
					m.Month.Month, m.Limit = f.Month, c.Rule.From(f.Start).Limit
				}
				carried.Carry(&f)
				m.moved = append(m.moved, former)
			}
		}
	}
	m.ended, _ = m.Advance(c.Rule, now)
	if m.moved != nil {
		m.Carry(&carried)
	}
	m.changed = m.moved != nil || stored.End != 0 && m.Month.Month != stored.Month
	return m
}

// saveMonthLocked stores a month in the book, or else in the cell, if there is one.
func (s *Store) saveMonthLocked(c *counter.Charge, cell ref, m *currentMonth, now int64) {
	if !s.book.putMonth(c, &m.Month, &m.ended, now) {
		if cell == none {
			return
		}
		e, kept := s.counts.cells.at(cell), s.counts.months[cell]
		if kept == nil {
			kept = new(count.Month)
			s.counts.months[cell] = kept
		}
		*kept, e.flags, e.extra, e.expires = m.Month, e.flags|calendar, m.End, m.End+m.KeptFor(c.Rule.OwnCalendar).Microseconds()
	}
	for i := range m.moved {
		s.book.dropRunning(countID{m.moved[i].Rule.ID, c.Subject})
		// The cell is emptied and left to the sweep, because the call in progress may have it open.
		if kept := s.counts.months[s.counts.find(s.key(&m.moved[i]))]; kept != nil {
			*kept = count.Month{}
		}
	}
}

// monthCellLocked finds or makes the cell of a month that is not in the book.
func (s *Store) monthCellLocked(c *counter.Charge, now int64) ref {
	key := s.key(c)
	cell := s.counts.find(key)
	if cell == none && !s.book.takes(c) {
		cell = s.insertLocked(c, key, s.newcomersKey(c), c.Subject == "", now)
	}
	return cell
}

func (s *Store) answerMonthLocked(c *counter.Charge, now int64) ref {
	cell := s.monthCellLocked(c, now)
	m := s.currentMonthLocked(c, cell, now)
	m.Answer(c, now)
	if slices.Contains(s.open, cell) {
		return none // Two newcomers in one set share a count, and only the first is charged.
	}
	s.open = append(s.open, cell)
	return cell
}

func (s *Store) finishMonthLocked(c *counter.Charge, cell ref, now int64) {
	m := s.currentMonthLocked(c, cell, now)
	limitChanged := m.SetLimit(c.Rule, now)
	if c.Spent {
		m.Spend(c, now)
	}
	m.Describe(c, now)
	if c.Spent && c.Amount > 0 || c.Role != counter.Look && (m.changed || limitChanged) {
		s.saveMonthLocked(c, cell, &m, now)
	}
	if cell != none {
		s.counts.cells.at(cell).note(c)
		s.dropIfNewLocked(cell)
	}
}

func (s *Store) dropIfNewLocked(cell ref) {
	if cell != none && s.counts.cells.at(cell).isNew() {
		s.counts.remove(cell)
	}
}

// Record implements counter.Store.
func (s *Store) Record(now time.Time, entries ...counter.Entry) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, e := range entries {
		s.recordLocked(e, s.clockLocked(now))
	}
}

func (s *Store) recordLocked(e counter.Entry, now int64) {
	c := &counter.Charge{Rule: e.Rule, Subject: e.Subject, Account: e.Account, Amount: 1}
	if e.Empty() || e.Token != "" && !s.refunds.first(s.key(c)^s.hash(e.Token), now) {
		return
	}
	if !e.Rule.Monthly() {
		s.book.addToDay(e, now)
		return
	}
	s.open = s.open[:0]
	cell := s.monthCellLocked(c, now)
	defer s.dropIfNewLocked(cell)
	// The entry's calendar may be out of date, so it cannot move the end of a month that is running.
	m := currentMonth{Month: s.monthLocked(c, cell)}
	if now >= m.End {
		m = s.currentMonthLocked(c, cell, now)
		s.saveMonthLocked(c, cell, &m, now)
		m.ended, m.moved = count.Month{}, nil
	}
	if e.At < m.Start && s.book.addToPast(e, m.Start, now) {
		return
	}
	m.Add(e)
	s.saveMonthLocked(c, cell, &m, now)
}

func (s *Store) undoLedgerLocked(c *counter.Charge, now int64) {
	if !c.Rule.Monthly() {
		s.recordLocked(c.Reversal(""), now)
		return
	}
	cell := s.chargedCellLocked(c, s.key(c), s.newcomersKey(c))
	m := s.currentMonthLocked(c, cell, now)
	if c.Amount > 0 && c.Stamp >= m.Start {
		m.Add(c.Reversal(""))
		s.saveMonthLocked(c, cell, &m, now)
	}
	m.Describe(c, now)
}

// forgiveLocked resets a month. A reset is given no time, so it happens at that of the latest call.
func (s *Store) forgiveLocked(c *counter.Charge) {
	cell := s.counts.find(s.key(c))
	if m := (currentMonth{Month: s.monthLocked(c, cell)}); s.latest < m.End {
		m.Forgive(s.latest)
		s.saveMonthLocked(c, cell, &m, s.latest)
	}
	if c.Rule.Former != nil {
		for _, id := range *c.Rule.Former {
			s.forgiveLocked(&counter.Charge{Rule: &counter.Rule{ID: id}, Subject: c.Subject})
		}
	}
}
