package countertest

import (
	"context"
	"testing"
	"time"

	"graphquota/internal/store/counter"
)

// unrestrained admits everything.
type unrestrained struct{}

func (unrestrained) Take(_ context.Context, now time.Time, _ string, charges []counter.Charge) error {
	for i := range charges {
		c := &charges[i]
		c.Result = counter.Result{Fits: true, Spent: c.Role != counter.Look, Remaining: c.Rule.Capacity(), Stamp: now.UnixMicro()}
	}
	return nil
}

func (unrestrained) Renew(context.Context, time.Time, string, []counter.Charge) error { return nil }

func (unrestrained) Return(context.Context, time.Time, string, []counter.Charge) error { return nil }
func (unrestrained) Reset(context.Context, []counter.Charge) error                     { return nil }
func (unrestrained) Record(time.Time, ...counter.Entry)                                {}

func TestEveryCheckFailsALimiterThatRestrainsNothing(t *testing.T) {
	for name, play := range cases {
		if check(Backend{Store: unrestrained{}}, play) == nil {
			t.Errorf("%q passed", name)
		}
	}
	for seed := range uint64(20) {
		for name, play := range map[string]func(uint64) func(*session){"plain": playModel, "calendar": playCalendarModel, "month": playMonthModel, "share": playShareModel} {
			if check(Backend{Store: unrestrained{}}, play(seed)) == nil {
				t.Errorf("the %s model passed with seed %d", name, seed)
			}
		}
	}
	for _, l := range loads {
		if check(Backend{Store: unrestrained{}}, func(s *session) { simulate(s, l.rates) }) == nil {
			t.Errorf("the simulation %q passed", l.name)
		}
	}
}
