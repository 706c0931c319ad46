// Package countertest holds every store to the contract of package counter: by worked cases, and by
// comparing it with a naive reference over seeded random calls.
package countertest

import (
	"context"
	"fmt"
	"testing"
	"time"

	"graphquota/internal/store/counter"
)

// Epoch is when every test starts: a midnight far enough ahead that a real server expires no key.
var Epoch = time.Date(2100, 1, 1, 0, 0, 0, 0, time.UTC)

// Backend is an empty store under test.
type Backend struct {
	Store counter.Store
	// SetClock moves the store's own clock, and is nil if it has none.
	SetClock func(time.Time)
	// Spans says that the store spends a set with several subjects in steps, and may undo some.
	Spans bool
}

// Run checks the contract. It calls open for each case.
func Run(t *testing.T, open func(*testing.T) Backend) {
	for name, play := range cases {
		t.Run(name, func(t *testing.T) { report(t, check(open(t), play)) })
	}
}

func report(t *testing.T, problems []string) {
	t.Helper()
	for _, problem := range problems {
		t.Error(problem)
	}
}

func check(b Backend, play func(*session)) []string {
	s := &session{Backend: b, holder: "holder", firstReturned: map[string]time.Time{}}
	s.at(0)
	play(s)
	return s.problems
}

// session is a backend, a clock and the problems found so far.
type session struct {
	Backend
	now      time.Time
	holder   string
	problems []string
	// firstReturned has when each token was first given back.
	firstReturned map[string]time.Time
}

func (s *session) at(sinceEpoch time.Duration) {
	s.now = Epoch.Add(sinceEpoch)
	if s.SetClock != nil {
		s.SetClock(s.now)
	}
}

func (s *session) failf(format string, args ...any) {
	s.problems = append(s.problems, fmt.Sprintf("at %v: ", s.now.Sub(Epoch))+fmt.Sprintf(format, args...))
}

func (s *session) must(err error) {
	if err != nil {
		s.failf("%v", err)
	}
}

func (s *session) take(charges ...counter.Charge) []counter.Charge {
	s.must(s.Store.Take(context.Background(), s.now, s.holder, charges))
	return charges
}

func (s *session) giveBack(token string, c counter.Charge, amount int64) {
	c.Amount = amount
	s.must(s.Store.Return(context.Background(), s.now, token, []counter.Charge{c}))
}

// mayReturn reports whether giving a token back has a sure result. A store may forget one after the horizon.
func (s *session) mayReturn(token string) bool {
	if _, known := s.firstReturned[token]; !known {
		s.firstReturned[token] = s.now
	}
	return s.now.Sub(s.firstReturned[token]).Abs() < counter.RefundHorizon
}

func (s *session) reset(charges ...counter.Charge) {
	s.must(s.Store.Reset(context.Background(), charges))
}

// admitted wants every charge spent, and returns the first.
func (s *session) admitted(charges ...counter.Charge) counter.Charge {
	for _, c := range s.take(charges...) {
		if !c.Fits || !c.Spent || c.Wait != 0 {
			s.failf("%s; want it spent", describe(c))
		}
	}
	return charges[0]
}

// refused wants no charge spent, and the longest wait to be as given.
func (s *session) refused(wait time.Duration, charges ...counter.Charge) {
	longest := time.Duration(-1)
	for _, c := range s.take(charges...) {
		if c.Spent {
			s.failf("%s; want it not spent", describe(c))
		}
		if !c.Fits {
			longest = max(longest, c.Wait)
		}
	}
	if longest != wait {
		s.failf("the longest wait is %v, want %v; the first charge is %s", longest, wait, describe(charges[0]))
	}
}

func (s *session) remaining(want int64, c counter.Charge) {
	if c = s.take(as(counter.Look, c))[0]; c.Remaining != want || c.Spent {
		s.failf("%s; want %d remaining, and nothing spent", describe(c), want)
	}
}

func describe(c counter.Charge) string {
	return fmt.Sprintf("%d for %q (member %q) in role %d of %+v gave %+v", c.Amount, c.Subject, c.Member, c.Role, *c.Rule, c.Result)
}

func rule(id string, a counter.Algorithm, limit int64, per time.Duration) *counter.Rule {
	return &counter.Rule{ID: id, Algorithm: a, Limit: limit, Burst: limit, Per: per}
}

func charge(r *counter.Rule, subject string, amount int64) counter.Charge {
	return counter.Charge{Rule: r, Subject: subject, Amount: amount}
}

func as(role counter.Role, c counter.Charge) counter.Charge {
	c.Role = role
	return c
}
