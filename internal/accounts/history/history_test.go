package history

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"graphquota/internal/accounts/remote/remotetest"
	"graphquota/internal/store/valkey"
	"graphquota/internal/testbed"
)

var (
	noon  = time.Date(2027, 1, 31, 12, 0, 0, 0, time.UTC)
	today = DayOf(noon)
	one   = Counts{Requests: 1, Cost: 7}
)

func recorderOn(backend Backend) *Recorder {
	r := NewRecorder()
	r.Use(backend, 600*dayLength)
	return r
}

func exported(t *testing.T, r *Recorder) (rows []Row) {
	t.Helper()
	testbed.Must(t, r.Export(t.Context(), noon, today-3, math.MaxInt32, func(row Row) error { rows = append(rows, row); return nil }))
	return rows
}

func wantDays(t *testing.T, r *Recorder, now time.Time, account string, from, to Day, want ...Row) {
	t.Helper()
	if got, err := r.Account(t.Context(), now, account, from, to); err != nil || !slices.Equal(got, want) {
		t.Errorf("%q from %s to %s:\n got %v, %v\nwant %v", account, from, to, got, err, want)
	}
}

func TestContract(t *testing.T) {
	remotetest.Contract(t, NewMemory, func(c *valkey.Store) Backend { return NewShared(c) }, map[string]func(*testing.T, Backend){
		"use counts on the day of arrival":     useCountsOnTheDayOfArrival,
		"exact through faults and restarts":    exactThroughFaultsAndRestarts,
		"an export has every account in order": anExportHasEveryAccountInOrder,
		"huge costs stop at the bound":         hugeCostsStopAtTheBound,
	})
}

func useCountsOnTheDayOfArrival(t *testing.T, backend Backend) {
	a, b := recorderOn(backend), recorderOn(backend)
	const odd = "a b {c}\n\xff"
	midnight := today.Start().In(time.FixedZone("west", -8*3600))
	b.Add(odd, midnight.Add(-1), Counts{Cost: -3})
	testbed.Must(t, b.Flush(t.Context(), noon))
	wantDays(t, a, noon, odd, 0, today)

	a.Add(odd, midnight.Add(-1), one)
	a.Add(odd, midnight, Counts{Refused: 2})
	a.Add(odd, noon.AddDate(0, 0, -600), one)
	a.Add("", noon, one)
	testbed.Must(t, a.Flush(t.Context(), noon))
	oldest, yesterday, latest := Row{Day: today - 600, Counts: one}, Row{Day: today - 1, Counts: Counts{1, 4, 0}}, Row{Day: today, Counts: Counts{Refused: 2}}
	wantDays(t, b, noon, odd, 0, math.MaxInt32, oldest, yesterday, latest)
	wantDays(t, b, noon.Add(dayLength), odd, 0, today, yesterday, latest)
	wantDays(t, b, noon, odd, today-1, today-1, yesterday)
	wantDays(t, b, noon, "", 0, today)
}

// unreliable fails a third of its calls before they are made, and another third afterwards.
type unreliable struct {
	Backend
	calls [partitions]atomic.Int64
}

func (u *unreliable) add(ctx context.Context, now time.Time, retention time.Duration, b *batch) (int, error) {
	turn := u.calls[b.partition].Add(1) % 3
	if turn == 1 {
		return 0, errors.New("not sent")
	}
	dropped, err := u.Backend.add(ctx, now, retention, b)
	if turn == 2 {
		return 0, errors.New("the reply was lost")
	}
	return dropped, err
}

func exactThroughFaultsAndRestarts(t *testing.T, backend Backend) {
	var replicas sync.WaitGroup
	for range 3 {
		replicas.Go(func() {
			for range 2 {
				r := recorderOn(&unreliable{Backend: backend})
				var requests sync.WaitGroup
				requests.Go(func() {
					for i := range 1000 {
						r.Add(fmt.Sprint("org", i%5), noon, one)
					}
				})
				for i := range 10 {
					r.Add(fmt.Sprint("org", i%5), noon, one)
					_ = r.Flush(t.Context(), noon)
				}
				requests.Wait()
				for attempt := 0; r.Flush(t.Context(), noon) != nil && attempt < 100; attempt++ {
					continue
				}
				if r.Status() != (Status{}) || r.bytes.Load() != 0 {
					t.Errorf("after the last flush: %+v and %d bytes", r.Status(), r.bytes.Load())
				}
			}
		})
	}
	replicas.Wait()
	for i := range 5 {
		wantDays(t, recorderOn(backend), noon, fmt.Sprint("org", i), today, today, Row{Day: today, Counts: Counts{1212, 7 * 1212, 0}})
	}
}

func anExportHasEveryAccountInOrder(t *testing.T, backend Backend) {
	r := recorderOn(backend)
	want := []Row{{today - 1, "zed", one}}
	for i := range partitions * (batchSize + 100) {
		want = append(want, Row{today, fmt.Sprintf("org%05d", i), one})
	}
	for _, row := range want {
		r.Add(row.Account, row.Day.Start(), row.Counts)
	}
	testbed.Must(t, r.Flush(t.Context(), noon))
	if got := exported(t, r); !slices.Equal(got, want) {
		t.Errorf("got %d rows, want %d in order", len(got), len(want))
	}
}

func hugeCostsStopAtTheBound(t *testing.T, backend Backend) {
	r := recorderOn(backend)
	for range 2 {
		r.Add("huge", noon, Counts{Cost: math.MaxInt64})
		r.Add("huge", noon, Counts{Cost: math.MaxInt64})
		r.Add("large", noon, Counts{Cost: 1e15 + 1})
		testbed.Must(t, r.Flush(t.Context(), noon))
	}
	wantDays(t, r, noon, "huge", today, today, Row{Day: today, Counts: Counts{Cost: maxCount}})
	wantDays(t, r, noon, "large", today, today, Row{Day: today, Counts: Counts{Cost: 2e15 + 2}})
}

func TestALostReplyAndAFullStoreCountNothingTwice(t *testing.T) {
	server := testbed.StartValkey(t)
	proxy := testbed.StartProxy(t, server.Address)
	r, direct := recorderOn(NewShared(remotetest.Open(t, proxy.Address))), recorderOn(NewShared(remotetest.Open(t, server.Address)))
	r.Add("acme", noon, one)
	testbed.Must(t, r.Flush(t.Context(), noon))

	proxy.LoseReplies()
	r.Add("acme", noon, one)
	failed := make(chan error)
	go func() { failed <- r.Flush(t.Context(), noon) }()
	testbed.Eventually(t, "the store to add the batch", func() bool { return exported(t, direct)[0].Requests == 2 })
	proxy.Heal()
	if <-failed == nil {
		t.Fatal("the flush succeeded without a reply")
	}

	r.Add("acme", noon, one)
	server.Do("CONFIG", "SET", "maxmemory", "1")
	if r.Flush(t.Context(), noon) == nil {
		t.Fatal("a full store took a batch")
	}
	server.Do("CONFIG", "SET", "maxmemory", "0")
	testbed.Eventually(t, "a flush", func() bool { return r.Flush(t.Context(), noon) == nil })
	wantDays(t, direct, noon, "acme", today, today, Row{Day: today, Counts: Counts{3, 21, 0}})

	key := fmt.Sprintf("test:v1:{history-%d}:.2027-01-31", partitionOf("acme"))
	if left := time.Duration(server.Do("TTL", key).(int64)) * time.Second; left.Round(time.Hour) != 600*dayLength+12*time.Hour || server.Text("HGET", key, "acme") != "3 21 0" {
		t.Errorf("%s holds %q for %v, want it for 600 days after the day's end", key, server.Text("HGET", key, "acme"), left)
	}
}

func TestAFullBufferDropsOnlyNewRows(t *testing.T) {
	r := recorderOn(NewMemory())
	r.capacity = 2 * sizeOf("a")
	for _, account := range []string{"a", "b", "c", "a"} {
		r.Add(account, noon, one)
	}
	if n := testing.AllocsPerRun(1, func() { r.Add("b", noon, one) }); n > 0 || r.Status() != (Status{Pending: 2, Dropped: 1}) {
		t.Errorf("got %+v and %v allocations", r.Status(), n)
	}
	testbed.Must(t, r.Flush(t.Context(), noon))
	if got, want := exported(t, r), []Row{{today, "a", Counts{2, 14, 0}}, {today, "b", Counts{3, 21, 0}}}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestAFullMemoryDropsItsOldestDay(t *testing.T) {
	backend := NewMemory().(*memory)
	backend.capacity = 2
	r := recorderOn(backend)
	for _, row := range []Row{{today - 1, "a", one}, {today, "a", one}, {today, "b", one}, {today, "c", one}} {
		r.Add(row.Account, row.Day.Start(), row.Counts)
		testbed.Must(t, r.Flush(t.Context(), noon))
	}
	if got, want := exported(t, r), []Row{{today, "a", one}, {today, "b", one}}; !slices.Equal(got, want) || r.Status().Dropped != 2 {
		t.Errorf("got %v and %+v, want %v and 2 dropped", got, r.Status(), want)
	}
}

func TestNamesStayTextInASpreadsheet(t *testing.T) {
	for name, want := range map[string]string{
		"acme": "acme", "=1+1": "'=1+1", "+1": "'+1", "-1": "'-1", "@a": "'@a", "\t=1": "'\t=1", "  =1": "'  =1", "'a": "''a", "a-b": "a-b",
		`=A("b",c)`: `"'=A(""b"",c)"`,
	} {
		var out strings.Builder
		w := NewCSVWriter(&out)
		testbed.Must(t, errors.Join(w.Write(Row{today, name, one}), w.Flush()))
		if want = "day,account,requests,cost,refused\n2027-01-31," + want + ",1,7,0\n"; out.String() != want {
			t.Errorf("got %q, want %q", out.String(), want)
		}
	}
}

func BenchmarkAdd(b *testing.B) {
	r := recorderOn(NewMemory())
	for b.Loop() {
		r.Add("org_00000000000000000001", noon, one)
	}
}
