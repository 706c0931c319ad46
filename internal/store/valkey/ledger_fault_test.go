package valkey

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cespare/xxhash/v2"

	"graphquota/internal/store/counter"
	"graphquota/internal/store/countertest"
	"graphquota/internal/store/ledger"
	"graphquota/internal/testbed"
)

// failing has a request fail in the store, with a short timeout.
func failing(b *books, cost int64) {
	b.t.Helper()
	s := b.Store.(*Store)
	s.SetTimeout(300 * time.Millisecond)
	defer s.SetTimeout(testbed.Patience)
	if b.Take(b.t.Context(), b.now(), "", billed(plan(100), "acme", cost)) == nil {
		b.t.Fatal("the store answered")
	}
}

func TestAChargeThatFailsIsTakenBack(t *testing.T) {
	t.Parallel()
	server := testbed.StartValkey(t)
	wire := testbed.StartProxy(t, server.Address)
	for name, fault := range map[string][2]func(){"lost reply": {wire.LoseReplies, wire.Heal}, "frozen": {server.Freeze, server.Thaw}} {
		t.Run(name, func(t *testing.T) {
			b := valkeyBooks(t, standalone(wire.Address))
			b.use(plan(100), 90)
			fault[0]()
			failing(b, 20)
			fault[1]()
			flush(t, b.Store.(*Store))
			b.want("Jan 1: 100 90 0 0")
			b.wantDays("Jan 1: 1 90")
		})
	}
}

func TestARunHappensOnceOrNever(t *testing.T) {
	b := valkeyBooks(t, standalone(testbed.StartValkey(t).Address))
	s, request := b.Store.(*Store), b.use(plan(100), 1)
	entries := []counter.Entry{request[0].Entry()}
	written, givenUp := ledger.Run{Lane: "a", Number: 1}, s.backlog.Begin(0)
	_, err := s.Outcome(t.Context(), givenUp)
	testbed.Must(t, err)
	for _, run := range []ledger.Run{written, written, givenUp} {
		testbed.Must(t, s.Write(t.Context(), run, entries))
	}
	givenUp.Number--
	s.backlog.End(givenUp, time.Now()) // The next charge is sent as the run that was given up.
	failing(b, 5)
	flush(t, s)
	b.want("Jan 1: 100 2 0 0")
}

func TestUnwrittenUseIsImportedOnce(t *testing.T) {
	t.Parallel()
	server := testbed.StartValkey(t)
	wire := testbed.StartProxy(t, server.Address)
	b, direct := valkeyBooks(t, standalone(wire.Address)), valkeyBooks(t, standalone(server.Address))
	s := b.Store.(*Store)
	b.clock.Store(time.Now().UnixMicro())
	direct.clock.Store(b.clock.Load())
	request := b.use(plan(100), 1)
	b.refund(request, -2)
	wire.LoseReplies()
	s.Record(b.now(), request[0].Entry()) // It is written, and the reply is lost.
	testbed.Eventually(t, "the entry to arrive", func() bool { return direct.statements(acme)[0].Used == 4 })
	failing(b, 10) // It is spent, and must be taken back.
	request[0].Amount = 100
	s.Record(b.now(), request[0].Entry()) // It is never sent.

	var logged []ledger.Unwritten
	for _, u := range s.backlog.Close() {
		read, err := ledger.ParseUnwritten(u.Text())
		testbed.Must(t, err)
		logged = append(logged, read)
	}
	for _, want := range []int{3, 0} {
		if added, err := ledger.Import(t.Context(), direct.Store.(*Store), logged); added != want || err != nil {
			t.Errorf("added %d of %d entries, want %d: %v", added, len(logged), want, err)
		}
	}
	if month, day := direct.statements(acme)[0], direct.days(acme)[0]; month.Used != 104 || day.Counts != (ledger.Counts{Requests: 1, Cost: 3}) {
		t.Errorf("got %+v and %+v", month, day)
	}
}

func TestUseWaitsForAMissingPermission(t *testing.T) {
	server := testbed.StartValkey(t)
	for _, command := range []string{"hget", "hset", "zadd", "pexpireat"} {
		t.Run(command, func(t *testing.T) {
			b := valkeyBooks(t, standalone(server.Address)).at(aDay)
			s := b.Store.(*Store)
			b.use(plan(100), 1)
			server.Do("acl", "setuser", "default", "-"+command)
			for _, c := range billed(plan(100), "acme", 5) {
				c.Stamp = countertest.Epoch.UnixMicro()
				s.Record(b.now(), c.Entry())
			}
			testbed.Eventually(t, "a failure", func() bool { return s.backlog.Status().Err != nil })
			if err := s.backlog.Status().Err; !strings.Contains(err.Error(), "("+command+")") {
				t.Errorf("the error does not name the command: %v", err)
			}
			server.Do("acl", "setuser", "default", "+"+command)
			flush(t, s)
			b.want("Jan 1: 100 6 0 0")
			b.wantDays("Jan 1: 1 5", "Jan 2: 1 1")
		})
	}
}

// putVersion1 stores a month as the previous release does.
func putVersion1(b *books, account, id string, end time.Duration, used int64) {
	b.t.Helper()
	value, s := buffer{2}, b.Store.(*Store)
	value.numbers(countertest.Epoch.Add(end-counter.Monthly.Per()).UnixMicro(), used)
	_, err := s.Do(b.t.Context(), s.Key(account, id), "set", s.Key(account, id), string(value))
	testbed.Must(b.t, err)
}

func putVersion1Days(b *books, day ledger.Day, accounts ...string) {
	b.t.Helper()
	s, fields := b.Store.(*Store), map[string][]string{}
	for _, account := range accounts {
		key := s.version1Keys(int(xxhash.Sum64String(account)%version1Partitions), day, day)[0]
		fields[key] = append(fields[key], account, "2 20 1")
	}
	for key, pairs := range fields {
		_, err := s.Do(b.t.Context(), key, append([]string{"hset", key}, pairs...)...)
		testbed.Must(b.t, err)
	}
}

func TestVersion1IsCarriedOver(t *testing.T) {
	t.Parallel()
	b := valkeyBooks(t, standalone(testbed.StartValkey(t).Address)).at(aDay)
	rule := plan(100)
	rule.Former, rule.Calendar.DefaultDay = &[]string{"pro"}, true
	carryOver := func() {
		t.Helper()
		months := ledger.Months{Rules: []*counter.Rule{rule}, AccountOf: func(subject string) string { return strings.Trim(subject, "~") }}
		testbed.Must(t, b.CarryOver(t.Context(), ledger.Account{}, months))
	}
	putVersion1(b, "acme", "month", 14*aDay, 30)
	putVersion1(b, "acme", "pro", 14*aDay, 40)
	putVersion1(b, "quiet", "pro", february, 9)
	putVersion1(b, "gone", "month", 0, 9)
	putVersion1(b, "~", "month", february, 9)
	putVersion1Days(b, ledger.DayOf(b.now()), "acme")
	if look := b.take(counter.Charge{Rule: rule, Subject: "acme", Role: counter.Look}); look[0].Used != 70 {
		t.Errorf("before any charge: %+v", look[0].Result)
	}
	b.use(rule, 1)
	b.want("Dec 15: 100 71 0 0")
	b.wantDays("Jan 2: 3 21")

	// Replicas of the previous release go on counting.
	putVersion1(b, "acme", "pro", 14*aDay, 45)
	if got := b.use(rule, 1)[0]; got.Used != 77 {
		t.Errorf("after more use in version 1: %+v", got.Result)
	}
	putVersion1(b, "acme", "month", 14*aDay, 28)
	carryOver()
	carryOver()
	if all := b.statements(ledger.Account{}); len(all) != 2 || all[0].Used != 75 || all[1].Account != "quiet" || all[1].Used != 9 {
		t.Errorf("got %+v", all)
	}
	b.at(14*aDay).use(rule, 1)
	b.want("Dec 15: 100 75 0 0", "Jan 15: 100 1 0 0")
}

func TestAnExportIsWholeThroughAReshard(t *testing.T) {
	if testing.Short() {
		t.Skip("it reads every slot of a cluster")
	}
	t.Parallel()
	cluster := testbed.StartCluster(t)
	b := valkeyBooks(t, clustered(cluster))
	var accounts []string
	for i := range 20_000 {
		if accounts = append(accounts, fmt.Sprint("account-", i)); i < 10 {
			b.take(billed(plan(100), accounts[i], 1)...)
		}
	}
	putVersion1Days(b, ledger.DayOf(b.now()), accounts...)
	var rows, statements atomic.Int64
	done := make(chan error, 1)
	go func() {
		today := ledger.DayOf(b.now())
		err := b.Days(t.Context(), ledger.Account{}, today, today, func(ledger.Row) error { rows.Add(1); return nil })
		if err == nil {
			err = b.Statements(t.Context(), b.now(), ledger.Account{}, func(ledger.Statement) error { statements.Add(1); return nil })
		}
		done <- err
	}()
	for i := 0; len(done) == 0; i++ {
		cluster.Reshard(cluster.Nodes[i%3], cluster.Nodes[(i+1)%3])
	}
	if err := <-done; err != nil && !strings.Contains(err.Error(), "kept moving") || err == nil && (rows.Load() != 20_000 || statements.Load() != 10) {
		t.Errorf("got %d rows and %d statements: %v", rows.Load(), statements.Load(), err)
	}
}

func TestAnExportOfManyDaysTakesSeveralPasses(t *testing.T) {
	b := valkeyBooks(t, standalone(testbed.StartValkey(t).Address))
	const accounts = rowsAtOnce/400 + 100
	for _, day := range []time.Duration{0, 200, 420} {
		var charges []counter.Charge
		for i := range accounts {
			charges = append(charges, billed(nil, fmt.Sprint("account-", i), 1)[1])
		}
		b.at(day * aDay).take(charges...)
	}
	rows := b.days(ledger.Account{})
	inOrder := slices.IsSortedFunc(rows, func(x, y ledger.Row) int { return cmp.Or(cmp.Compare(x.Day, y.Day), cmp.Compare(x.Account, y.Account)) })
	if len(rows) != 3*accounts || !inOrder {
		t.Errorf("got %d rows of %d, in order: %v", len(rows), 3*accounts, inOrder)
	}
}

func TestAFullStoreIsReadAndTrimmed(t *testing.T) {
	server := testbed.StartValkey(t)
	b := valkeyBooks(t, standalone(server.Address))
	b.use(plan(100), 1)
	putVersion1Days(b, ledger.DayOf(b.now())+1, "acme")
	b.at(february+9*aDay).use(plan(100), 2)
	server.Do("config", "set", "maxmemory", 1)
	testbed.Must(t, b.CarryOver(t.Context(), acme, ledger.Months{Rules: []*counter.Rule{plan(100)}}))
	b.wantDays("Jan 1: 1 1", "Jan 2: 2 20", "Feb 10: 1 2")
	testbed.Must(t, b.Trim(t.Context(), b.now(), 3*aDay))
	b.want("Feb 1: 100 2 0 0")
	b.wantDays("Feb 10: 1 2")
}

func TestStatementsOverALossAreIncomplete(t *testing.T) {
	b := valkeyBooks(t, standalone(testbed.StartValkey(t).Address))
	b.use(plan(100), 1)
	b.at(february+aDay).use(plan(100), 1)
	testbed.Must(t, b.Store.(*Store).MarkLost(t.Context(), b.now().Add(-time.Hour), b.now()))
	if all := b.statements(acme); all[0].Incomplete || !all[1].Incomplete {
		t.Errorf("got %+v", all)
	}
}

func TestRefundsFromAnOutageFollowTheirCharges(t *testing.T) {
	server := testbed.StartValkey(t)
	for name, imported := range map[string]bool{"written": false, "imported": true} {
		t.Run(name, func(t *testing.T) {
			b := valkeyBooks(t, standalone(server.Address))
			s := b.Store.(*Store)
			b.use(plan(500), 300)
			b.at(time.Minute).use(plan(100), 1) // What was used under the higher limit is no overage.
			var entries []counter.Entry
			for i := range 4 {
				hold := billed(plan(100), "acme", 400)[0]
				hold.Stamp, hold.Source = b.at(time.Hour+time.Duration(i)*time.Second).now().UnixMicro(), counter.FailedOpen
				entries = append(entries, hold.Entry())
				hold.Amount = 395
				entries = append(entries, hold.Reversal(fmt.Sprint(i)))
			}
			if imported {
				stopped := ledger.NewBacklog()
				stopped.Use(s)
				stopped.Close()
				stopped.Add(entries...)
				_, err := ledger.Import(t.Context(), s, stopped.Close())
				testbed.Must(t, err)
			} else {
				s.Record(b.now(), entries...)
				flush(t, s)
			}
			b.want("Jan 1: 100 321 21 0")
		})
	}
}
