package billing

import (
	"fmt"
	"testing"
	"time"

	"graphquota/internal/admission"
	"graphquota/internal/caller"
	"graphquota/internal/graphql/operation"
	"graphquota/internal/limiter"
	"graphquota/internal/policy"
	"graphquota/internal/policy/config"
	"graphquota/internal/store/ledger"
	"graphquota/internal/store/memory"
)

// books is an engine, and what its observers have been told.
type books struct {
	*testing.T
	engine *admission.Engine
	counts *memory.Store
	now    time.Time
}

func newBooks(t *testing.T, limit int) *books {
	b := &books{T: t, counts: memory.New(100), now: time.Date(2027, 1, 15, 23, 59, 59, 0, time.UTC)}
	b.setLimit(limit)
	return b
}

func (b *books) setLimit(limit int) {
	loaded, err := config.Parse("policy.yaml", fmt.Appendf(nil, `version: 1
store: {url: memory}
callers: {account: org}
cost: {refund: true}
accounts: {history: 30d}
for_environment: {q: {by: [account], rules: [{cost: %d, per: 1mo}]}}`, limit), policy.Options{})
	if err != nil {
		b.Fatal(err)
	}
	b.engine = admission.New(loaded, admission.Options{
		Options: limiter.Options{Instance: b.counts, Environment: b.counts}, Observers: []admission.Observer{Unpriced(func() { b.Error("an operation was reported as unpriced") })},
	})
}

func (b *books) ask(account string, cost int64) admission.Ticket {
	source := admission.Priced{Operations: []operation.Facts{{Reading: operation.Priced, Cost: cost}}}
	return b.engine.Admit(admission.NewCall(b.Context(), b.now), &admission.Arrival{Caller: caller.Caller{ID: "a", Account: account}, Source: source}).Ticket
}

func TestARefundGoesToTheDayOnWhichItsRequestArrived(t *testing.T) {
	b := newBooks(t, 100)
	ticket := b.ask("acme", 60)
	b.ask("acme", 50)
	b.ask("", 5)
	b.engine.Settle(admission.NewCall(t.Context(), b.now.Add(time.Minute)), ticket, &admission.Response{Ending: admission.Ending{Ran: true, Measured: true, Used: 20}})
	var days []ledger.Row
	day := ledger.DayOf(b.now)
	err := b.counts.Days(t.Context(), ledger.Account{}, day, day+1, func(row ledger.Row) error {
		days = append(days, row)
		return nil
	})
	if want := (ledger.Row{Day: day, Account: "acme", Counts: ledger.Counts{Requests: 1, Cost: 20, Refused: 1}}); err != nil || len(days) != 1 || days[0] != want {
		t.Errorf("got %+v and %v, want %+v alone", days, err, want)
	}
}
