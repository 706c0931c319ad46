package countertest

import (
	"time"

	"graphquota/internal/store/counter"
)

const day = 24 * time.Hour

func calendarRule(period counter.Period, billingDay int, zone string, limit int64) *counter.Rule {
	r := rule("calendar", counter.FixedWindow, limit, period.Per())
	r.Calendar = counter.Calendar{Period: period, Day: billingDay, Zone: zoneNamed(zone).location}
	return r
}

// on sets the clock to midnight UTC on a date.
func (s *session) on(year int, month time.Month, date int) {
	s.at(time.Date(year, month, date, 0, 0, 0, 0, time.UTC).Sub(Epoch))
}

func monthEnds(s *session) {
	one := charge(calendarRule(counter.Monthly, 31, "UTC", 1), "a", 1)
	for _, year := range []struct {
		number   int
		february time.Duration
	}{{2103, 28 * day}, {2104, 29 * day}} {
		s.on(year.number, time.January, 31)
		for _, length := range []time.Duration{year.february, 31 * day, 30 * day, 31 * day} {
			if got := s.admitted(one); got.End != s.now.Add(length).UnixMicro() || got.Used != 1 {
				s.failf("%s; want a window of %v", describe(got), length)
			}
			s.at(s.now.Sub(Epoch) + length - micro)
			s.refused(micro, one)
			s.at(s.now.Sub(Epoch) + micro)
		}
	}
}

func billingDayMoves(s *session) {
	first, fifth := charge(calendarRule(counter.Monthly, 1, "UTC", 1), "a", 1), charge(calendarRule(counter.Monthly, 5, "UTC", 1), "a", 1)
	s.on(2100, time.January, 2)
	s.admitted(first)
	s.on(2100, time.January, 5)
	s.refused(31*day, fifth)
	s.on(2100, time.February, 5)
	// A window that is refunded in full has still begun.
	s.giveBack("all", s.admitted(fifth), 1)
	s.admitted(fifth)
	s.refused(28*day, fifth)
	s.on(2100, time.March, 1)
	s.refused(31*day, first)
}

func zoneMoves(s *session) {
	utc, newYork := charge(calendarRule(counter.Daily, 0, "UTC", 1), "a", 1), charge(calendarRule(counter.Daily, 0, "America/New_York", 1), "a", 1)
	s.admitted(utc)
	s.at(6 * time.Hour)
	s.refused(18*time.Hour, newYork)
	s.at(day)
	s.admitted(newYork)
	s.refused(29*time.Hour, newYork)
	s.at(day + 29*time.Hour)
	s.admitted(newYork)
	s.refused(day, newYork)
}

func refundStaysInMonth(s *session) {
	all := charge(calendarRule(counter.Monthly, 1, "UTC", 10), "a", 10)
	s.at(31*day - time.Second)
	spent := s.admitted(all)
	s.at(31*day - micro)
	s.giveBack("in time", spent, 3)
	s.remaining(3, all)
	s.at(31 * day)
	s.admitted(all)
	s.giveBack("late", spent, 3)
	s.refused(28*day, all)
	s.remaining(0, all)
	// A clock that steps back does not return to the last month.
	s.at(31*day - 5*time.Second)
	s.refused(28*day+5*time.Second, all)
}

// calendarIsAdded has replicas with and without the calendar share one daily count.
func calendarIsAdded(s *session) {
	plain, paris := charge(rule("calendar", counter.FixedWindow, 2, day), "a", 1), charge(calendarRule(counter.Daily, 0, "Europe/Paris", 2), "a", 1)
	s.at(time.Hour)
	s.admitted(plain)
	s.admitted(paris)
	s.refused(23*time.Hour, plain)
	s.refused(23*time.Hour, paris)
	s.at(day)
	s.admitted(paris)
	s.admitted(plain)
	s.refused(47*time.Hour, plain)
	s.refused(47*time.Hour, paris)
	s.at(day + 47*time.Hour)
	s.remaining(2, plain)
	s.remaining(2, paris)
}

// formerCounts has replicas with two policies side by side, of which the newer shares one month.
func formerCounts(s *session) {
	pro, team, shared := calendarRule(counter.Monthly, 15, "UTC", 10), calendarRule(counter.Monthly, 15, "UTC", 10), calendarRule(counter.Monthly, 1, "UTC", 10)
	pro.ID, team.ID, shared.Former, shared.Calendar.DefaultDay = "pro", "team", &[]string{"pro", "team"}, true
	s.on(2100, time.January, 20)
	s.admitted(charge(pro, "a", 3))
	s.admitted(charge(team, "a", 2))
	s.remaining(5, charge(shared, "a", 1))
	s.admitted(charge(shared, "a", 1))
	s.admitted(charge(shared, "a", 1))
	s.admitted(charge(pro, "a", 2))
	s.on(2100, time.January, 21) // A store need not look at the former counts with every charge.
	s.refused(25*day, charge(shared, "a", 2))
	s.remaining(1, charge(shared, "a", 1))
	s.on(2100, time.February, 15)
	s.admitted(charge(shared, "a", 10))
	s.refused(28*day, charge(shared, "a", 1))
}

// recordedDay has a record change the day of an account that then sends requests, and of one that is quiet.
func recordedDay(s *session) {
	before, after := calendarRule(counter.Monthly, 1, "UTC", 10), calendarRule(counter.Monthly, 15, "UTC", 10)
	s.on(2100, time.January, 10)
	after.ID, after.Calendar.ChangedAt = before.ID, s.now.UnixMicro()
	s.admitted(charge(before, "busy", 10))
	s.admitted(charge(before, "quiet", 10))
	s.refused(5*day, charge(after, "busy", 1))
	s.on(2100, time.January, 20)
	for _, account := range []string{"busy", "quiet"} {
		s.admitted(charge(after, account, 10))
		s.refused(26*day, charge(after, account, 1))
	}
}

func manyTopUps(s *session) {
	r := calendarRule(counter.Monthly, 1, "UTC", 5)
	r.TopUps = new([]counter.TopUp)
	s.on(2100, time.February, 14)
	for hours := range 400 {
		*r.TopUps = append(*r.TopUps, counter.TopUp{At: s.now.Add(-time.Duration(hours) * time.Hour).UnixMicro(), Amount: 1})
	}
	const thisMonth = 13*24 + 1
	s.admitted(charge(r, "a", 5+thisMonth))
	s.refused(15*day, charge(r, "a", 1))
}

func dayWithoutZone(s *session) {
	newYork, service := charge(calendarRule(counter.Daily, 0, "America/New_York", 1), "a", 1), charge(calendarRule(counter.Daily, 0, "UTC", 1), "a", 1)
	service.Rule.Calendar.DefaultZone = true
	s.at(6 * time.Hour)
	for _, first := range []counter.Charge{newYork, service, service, newYork} {
		s.admitted(first)
		s.refused(23*time.Hour, newYork)
		s.at(s.now.Sub(Epoch) + day)
	}
}
