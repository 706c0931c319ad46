package countertest

import (
	"context"
	"time"

	"graphquota/internal/store/counter"
)

func (s *session) renew(c counter.Charge) {
	s.must(s.Store.Renew(context.Background(), s.now, s.holder, []counter.Charge{c}))
}

func leasesAreRenewed(s *session) {
	plain, fair := charge(rule("r", counter.Lease, 2, time.Minute), "a", 1), memberCharge(fairRule(counter.Lease, 100, time.Minute), "a", 1)
	rest := []counter.Charge{plain, fair}
	rest[1].Amount = fair.Rule.Capacity() - 1
	for i, one := range []counter.Charge{plain, fair} {
		at := func(seconds int) { s.at(time.Duration(i)*time.Hour + time.Duration(seconds)*time.Second) }
		at(0)
		s.holder = "renewed"
		s.admitted(one)
		at(50)
		s.renew(one)
		at(55)
		s.holder = "other"
		s.admitted(rest[i]) // The renewal took no more.
		at(100)
		s.refused(0, one)
		s.holder = "late"
		s.renew(one) // It is past the limit, and was never taken.
		s.giveBack("renewed", one, 1)
		s.refused(0, one)
		s.giveBack("late", one, 1)
		s.admitted(one)
	}
}
