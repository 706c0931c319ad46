package valkey

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"graphquota/internal/store/counter"
	"graphquota/internal/store/countertest"
	"graphquota/internal/store/ledger"
	"graphquota/internal/store/memory"
	"graphquota/internal/store/valkey/transport"
	"graphquota/internal/testbed"
)

const (
	aDay = 24 * time.Hour
	kept = 400 * aDay
)

var (
	history = counter.HistoryRule(kept)
	names   = &counter.Billing{Quota: "plan", Rule: "plan.cost.1mo", Unit: "cost", Keep: kept}
	acme    = ledger.Account{Name: "acme", Subject: "acme"}
)

// plan is a month that starts on the first, and never refuses.
func plan(limit int64) *counter.Rule {
	r := monthly(1)
	r.Limit, r.Overage, r.Billing = limit, counter.Overage{Amount: counter.MaxLimit}, names
	return r
}

// billed is what one request charges an account.
func billed(r *counter.Rule, account string, cost int64) []counter.Charge {
	return []counter.Charge{
		{Rule: r, Subject: account, Account: account, Amount: cost},
		{Rule: history, Subject: account, Account: account, Amount: 1, Cost: cost},
	}
}

// books is a store and its ledger, on a clock that starts on 1 January 2100.
type books struct {
	t *testing.T
	counter.Store
	ledger.Book
	clock  *atomic.Int64
	tokens int
}

func memoryBooks(t *testing.T) *books {
	s := memory.New(memory.DefaultCapacity)
	return (&books{t: t, Store: s, Book: s, clock: new(atomic.Int64)}).at(0)
}

func valkeyBooks(t *testing.T, o transport.Options) *books {
	o.Prefix = t.Name()
	s := open(t, o)
	b := &books{t: t, Store: s, Book: s, clock: new(atomic.Int64)}
	s.clock = b.clock.Load
	return b.at(0)
}

func (b *books) at(sinceEpoch time.Duration) *books {
	b.clock.Store(countertest.Epoch.Add(sinceEpoch).UnixMicro())
	return b
}

func (b *books) now() time.Time { return time.UnixMicro(b.clock.Load()) }

func (b *books) take(charges ...counter.Charge) []counter.Charge {
	b.t.Helper()
	testbed.Must(b.t, b.Take(b.t.Context(), b.now(), "", charges))
	return charges
}

func (b *books) use(r *counter.Rule, cost int64) []counter.Charge {
	b.t.Helper()
	return b.take(billed(r, "acme", cost)...)
}

// refund gives back some of a request's cost, or charges more if that is negative.
func (b *books) refund(request []counter.Charge, cost int64) {
	b.t.Helper()
	month, day := request[0], request[1]
	month.Amount, day.Amount, day.Cost = cost, 0, cost
	b.tokens++
	for range 2 {
		testbed.Must(b.t, b.Return(b.t.Context(), b.now(), fmt.Sprint(b.tokens), []counter.Charge{month, day}))
	}
}

// late adds a request of acme's that was admitted while the store was away.
func (b *books) late(r *counter.Rule, cost int64, admitted time.Duration) {
	b.t.Helper()
	for _, c := range billed(r, "acme", cost) {
		c.Stamp = countertest.Epoch.Add(admitted).UnixMicro()
		b.Record(b.now(), c.Entry())
	}
	if s, ok := b.Store.(*Store); ok {
		flush(b.t, s)
	}
}

func flush(t *testing.T, s *Store) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), testbed.Patience)
	defer cancel()
	testbed.Must(t, s.backlog.Flush(ctx))
}

func (b *books) reset(r *counter.Rule, account string) {
	b.t.Helper()
	b.take(counter.Charge{Rule: hourly("clock", 1), Role: counter.Look}) // Memory learns the time.
	testbed.Must(b.t, b.Reset(b.t.Context(), billed(r, account, 0)[:1]))
}

func (b *books) statements(account ledger.Account) (all []ledger.Statement) {
	b.t.Helper()
	testbed.Must(b.t, b.Statements(b.t.Context(), b.now(), account, func(s ledger.Statement) error {
		all = append(all, s)
		return nil
	}))
	return all
}

func (b *books) days(account ledger.Account) (all []ledger.Row) {
	b.t.Helper()
	today := ledger.DayOf(b.now())
	testbed.Must(b.t, b.Days(b.t.Context(), account, today-450, today, func(r ledger.Row) error {
		all = append(all, r)
		return nil
	}))
	return all
}

// want compares acme's statements, each as its start and then its limit, used, over and forgiven.
func (b *books) want(want ...string) {
	b.t.Helper()
	var got []string
	for _, s := range b.statements(acme) {
		got = append(got, fmt.Sprint(s.Start.Format("Jan 2: "), s.Limit, s.Used, s.Over, s.Forgiven)+map[bool]string{true: " final"}[s.Final])
	}
	if diff := cmp.Diff(want, got); diff != "" {
		b.t.Errorf("statements on %v (-want +got):\n%s", b.now().UTC(), diff)
	}
}

func (b *books) wantDays(want ...string) {
	b.t.Helper()
	var got []string
	for _, r := range b.days(acme) {
		got = append(got, fmt.Sprint(r.Day.Start().Format("Jan 2: "), r.Requests, r.Cost))
	}
	if diff := cmp.Diff(want, got); diff != "" {
		b.t.Errorf("history (-want +got):\n%s", diff)
	}
}

const february = 31 * aDay

var ledgerCases = map[string]func(*books){
	"a gift that has ended is not invoiced": func(b *books) {
		b.use(plan(500), 400)
		b.use(plan(100), 30)
		b.want("Jan 1: 100 430 30 0")
	},
	"a late upgrade erases no overage": func(b *books) {
		b.use(plan(100), 150)
		b.refund(b.use(plan(1000), 100), 90)
		b.want("Jan 1: 1000 160 50 0")
	},
	"an estimate that is refunded after an upgrade is no overage": func(b *books) {
		estimate := b.use(plan(100), 1000)
		b.use(plan(5000), 1)
		b.refund(estimate, 990)
		b.want("Jan 1: 5000 11 0 0")
	},
	"a refund erases no earlier overage, though an old token has changed the limit back": func(b *books) {
		b.use(plan(100), 600)
		included := b.use(plan(1000), 800)
		b.use(plan(100), 1)
		b.refund(included, 790)
		b.want("Jan 1: 100 611 501 0")
	},
	"two refunds take off one overage once": func(b *books) {
		b.use(plan(100), 600)
		included, over := b.use(plan(1000), 900), b.use(plan(1000), 500)
		b.refund(included, 900)
		b.use(plan(100), 1)
		b.refund(over, 500)
		b.want("Jan 1: 100 601 501 0")
	},
	"a refund under a gift erases no overage from after it": func(b *books) {
		included, over := b.use(plan(1000), 1000), b.use(plan(1000), 500)
		b.refund(included, 1000)
		b.use(plan(100), 400)
		b.refund(over, 500)
		b.want("Jan 1: 100 400 400 0")
	},
	"estimates that come back whole leave the overage as it was, in any order and under any tokens": func(b *books) {
		random := rand.New(rand.NewPCG(1, 2))
		b.use(plan(100), 600)
		for range 25 {
			var running [][]counter.Charge
			for step := 0; step < 12 || len(running) > 0; step++ {
				if step < 12 && (len(running) == 0 || random.IntN(5) < 3) {
					running = append(running, b.use(plan([]int64{100, 1000, 1000, 1000, 1500}[random.IntN(5)]), 1+random.Int64N(900)))
					continue
				}
				i := random.IntN(len(running))
				b.refund(running[i], running[i][0].Amount)
				running = slices.Delete(running, i, i+1)
			}
			if s := b.statements(acme)[0]; s.Used != 600 || s.Over != 500 {
				b.t.Fatalf("got %+v, want 600 used and 500 over", s)
			}
		}
	},
	"estimates on both sides of an upgrade leave no overage": func(b *books) {
		first, second := b.use(plan(100), 1000), b.use(plan(150), 550)
		b.refund(first, 998)
		b.refund(second, 548)
		b.want("Jan 1: 150 4 0 0")
	},
	"what comes too late for its month is judged by the running one's limit": func(b *books) {
		included := b.use(plan(100), 90)
		b.at(february+aDay).use(plan(1000), 900)
		b.late(plan(100), 150, aDay)
		b.refund(included, 80)
		b.want("Jan 1: 100 90 0 0 final", "Feb 1: 1000 970 50 0")
	},
	"a top-up covers what follows it, in its own month": func(b *books) {
		b.use(plan(100), 120)
		topped := plan(100)
		topped.TopUps = &[]counter.TopUp{{At: b.at(aDay).now().UnixMicro(), Amount: 50}}
		b.use(topped, 60)
		b.at(february).use(topped, 101)
		b.want("Jan 1: 150 180 30 0", "Feb 1: 100 101 1 0")
	},
	"a correction goes to its own month until that is final": func(b *books) {
		first, second := b.at(february-time.Hour).use(plan(100), 50), b.use(plan(100), 40)
		b.at(february+counter.FinalAfter-time.Microsecond).refund(first, -20)
		b.want("Jan 1: 100 110 10 0", "Feb 1: 100 0 0 0")
		b.at(february+counter.FinalAfter).refund(second, 30)
		b.want("Jan 1: 100 110 10 0 final", "Feb 1: 100 -30 0 0")
		b.wantDays("Jan 31: 2 80")
	},
	"late use makes the month that had none, and passes the limit": func(b *books) {
		strict := plan(100)
		strict.Overage = counter.Overage{}
		b.at(february+time.Minute).use(strict, 1)
		b.late(strict, 130, february-time.Minute)
		b.at(february+time.Hour).late(strict, 200, february-time.Minute)
		b.want("Jan 1: 100 130 30 0 final", "Feb 1: 100 201 101 0")
		b.wantDays("Jan 31: 2 330", "Feb 1: 1 1")
		if got := b.use(strict, 1); got[0].Fits || got[1].Spent {
			b.t.Errorf("past the limit: got %+v", got)
		}
	},
	"a reset forgives, and keeps the period": func(b *books) {
		running := b.at(aDay).use(plan(100), 150)
		before := b.statements(acme)[0]
		b.reset(plan(7), "acme")
		b.refund(running, 40)
		b.use(plan(100), 5)
		b.want("Jan 1: 100 5 0 110")
		if after := b.statements(acme)[0]; after.ID != before.ID || after.End != before.End {
			b.t.Errorf("%+v became %+v", before, after)
		}
	},
	"a refused request is in no sum": func(b *books) {
		tight := counter.Charge{Rule: hourly("tight", 1), Subject: "someone", Amount: 1}
		for range 3 {
			b.take(append(billed(plan(100), "acme", 7), tight)...)
		}
		tight.Role = counter.Shadow
		b.take(append(billed(plan(100), "acme", 3), tight)...)
		b.want("Jan 1: 100 10 0 0")
		b.wantDays("Jan 1: 2 10")
	},
	"use moves with a count that is merged into another": func(b *books) {
		own, merged := plan(100), plan(100)
		own.ID, merged.Former = "own", &[]string{"own"}
		b.use(own, 120)
		b.use(merged, 1)
		b.want("Jan 1: 100 121 21 0")
	},
	"trimming frees what is older": func(b *books) {
		for _, day := range []time.Duration{0, 40, 41, 70} {
			b.at(day*aDay).use(plan(100), 1)
		}
		testbed.Must(b.t, b.Trim(b.t.Context(), b.now(), 29*aDay))
		b.want("Feb 1: 100 2 0 0 final", "Mar 1: 100 1 0 0")
		b.wantDays("Feb 11: 1 1", "Mar 12: 1 1")
	},
}

func TestLedger(t *testing.T) {
	t.Parallel()
	server, cluster := testbed.StartValkey(t), testbed.StartCluster(t)
	for name, play := range ledgerCases {
		t.Run("memory/"+name, func(t *testing.T) { play(memoryBooks(t)) })
		t.Run("standalone/"+name, func(t *testing.T) { play(valkeyBooks(t, standalone(server.Address))) })
		if !testing.Short() || !strings.HasPrefix(name, "trimming") {
			t.Run("cluster/"+name, func(t *testing.T) { play(valkeyBooks(t, clustered(cluster))) })
		}
	}
	wantEveryKeyToExpire(t, server, cluster.Owner("{acme}"))
}

// The same random life is played on both stores. They must agree, every unit must be on one statement and
// one day, and a final statement must stay as it is.
func TestLedgersAgreeAndAddUp(t *testing.T) {
	t.Parallel()
	server := testbed.StartValkey(t)
	for seed := range uint64(4) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			inMemory, inValkey := memoryBooks(t), valkeyBooks(t, standalone(server.Address))
			live(inMemory, seed)
			live(inValkey, seed)
			if diff := cmp.Diff(inMemory.statements(ledger.Account{}), inValkey.statements(ledger.Account{})); diff != "" {
				t.Errorf("statements (-memory +valkey):\n%s", diff)
			}
			if diff := cmp.Diff(inMemory.days(ledger.Account{}), inValkey.days(ledger.Account{})); diff != "" {
				t.Errorf("history (-memory +valkey):\n%s", diff)
			}
		})
	}
}

func live(b *books, seed uint64) {
	random, rule, final := rand.New(rand.NewPCG(seed, 0)), plan(100), map[string]ledger.Statement{}
	var (
		elapsed time.Duration
		total   int64
		last    = b.use(rule, 0)
	)
	for range 300 {
		cost := random.Int64N(60) + 1
		switch n := random.IntN(40); {
		case n == 0:
			elapsed = max(elapsed, time.UnixMicro(last[0].End).Sub(countertest.Epoch)-time.Minute)
		case n < 3:
			elapsed += time.Duration(random.Int64N(int64(3 * aDay)))
		case n < 12:
			elapsed += time.Duration(random.IntN(4)) * time.Minute
		case n < 14:
			rule = plan(50 * random.Int64N(5))
			rule.Calendar.Day, rule.Calendar.DefaultDay = 1+random.IntN(31), random.IntN(2) == 0
		case n == 14:
			b.reset(rule, "acme")
		case n < 22:
			b.refund(last, cost-20)
			total -= cost - 20
		case n < 27:
			b.late(rule, cost, max(elapsed-time.Duration(random.IntN(15))*time.Minute, 0))
			total += cost
		default:
			last = b.use(rule, cost)
			total += cost
		}
		b.at(elapsed)
		var onStatements int64
		all := b.statements(acme)
		for i, s := range all {
			if was, known := final[s.ID]; known && was != s || i > 0 && s.Start.Before(all[i-1].End) {
				b.t.Fatalf("%+v was %+v, among %+v", s, was, all)
			}
			if s.Over < 0 {
				b.t.Fatalf("the overage is below zero: %+v", s)
			}
			if onStatements += s.Used + s.Forgiven; s.Final {
				final[s.ID] = s
			}
		}
		if onStatements != total {
			b.t.Fatalf("the statements have %d of %d: %+v", onStatements, total, all)
		}
	}
	for _, row := range b.days(acme) {
		total -= row.Cost
	}
	if total != 0 {
		b.t.Errorf("the history lacks %d", total)
	}
}
