package valkey

import (
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"graphquota/internal/store/counter"
	"graphquota/internal/store/countertest"
	"graphquota/internal/testbed"
)

// BenchmarkTake charges three rules for one of 10,000 callers, and reports the CPU that each side
// spends on a request. With a limit of 1 the callers are over quota, and keep retrying.
func BenchmarkTake(b *testing.B) {
	for _, load := range []struct {
		name      string
		algorithm counter.Algorithm
		limit     int64
		parallel  int
	}{
		{"fixed", counter.FixedWindow, 1e9, 64},
		{"fixed", counter.FixedWindow, 1e9, 1},
		{"sliding", counter.SlidingWindow, 1e9, 64},
		{"bucket", counter.TokenBucket, 1e3, 64},
		{"refused", counter.FixedWindow, 1, 64},
	} {
		b.Run(fmt.Sprint(load.name, "/", load.parallel), func(b *testing.B) {
			var rules []*counter.Rule
			for i, per := range []time.Duration{time.Second, time.Minute, time.Hour} {
				rules = append(rules, &counter.Rule{ID: fmt.Sprint("0123456789a", i), Algorithm: load.algorithm, Limit: load.limit, Burst: load.limit, Per: per})
			}
			benchmarkTake(b, rules, load.parallel)
		})
	}
}

func benchmarkTake(b *testing.B, rules []*counter.Rule, parallel int) {
	server := testbed.StartValkey(b)
	var trips atomic.Int64
	o := standalone(server.Address)
	o.Observe = func(time.Duration, error) { trips.Add(1) }
	s := open(b, o)
	subjects := make([]string, 10_000)
	for i := range subjects {
		subjects[i] = fmt.Sprint("caller-", i)
	}
	load := func(requests, parallel int) {
		var next atomic.Int64
		var callers sync.WaitGroup
		for range parallel {
			callers.Go(func() {
				charges := make([]counter.Charge, len(rules))
				for n := int(next.Add(1)); n <= requests; n = int(next.Add(1)) {
					for i, r := range rules {
						charges[i] = one(r, subjects[n%len(subjects)])
					}
					if err := s.Take(b.Context(), time.Time{}, "", charges); err != nil {
						b.Error(err)
						return
					}
				}
			})
		}
		callers.Wait()
	}
	load(2*len(subjects), 64)

	serverBefore, clientBefore := serverCPU(b, server), ownCPU(b)
	trips.Store(0)
	b.ReportAllocs()
	b.ResetTimer()
	load(b.N, parallel)
	b.StopTimer()
	b.ReportMetric((ownCPU(b)-clientBefore)*1e6/float64(b.N), "client-µs/op")
	b.ReportMetric((serverCPU(b, server)-serverBefore)*1e6/float64(b.N), "valkey-µs/op")
	b.ReportMetric(float64(trips.Load())/float64(b.N), "trips/op")
}

func serverCPU(b *testing.B, server *testbed.Valkey) (seconds float64) {
	for _, field := range []string{"used_cpu_user", "used_cpu_sys"} {
		part, err := strconv.ParseFloat(server.Info(field), 64)
		testbed.Must(b, err)
		seconds += part
	}
	return seconds
}

func ownCPU(b *testing.B) (seconds float64) {
	var usage syscall.Rusage
	testbed.Must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return float64(usage.Utime.Nano()+usage.Stime.Nano()) / 1e9
}

// BenchmarkLedgerMemory reports the store's memory for accounts that are used every day, under one
// monthly rule. It does its work once.
func BenchmarkLedgerMemory(b *testing.B) {
	const accounts, days = 500, 400
	server := testbed.StartValkey(b)
	s, rule := open(b, standalone(server.Address)), plan(1_000_000)
	// Only the keys count, and not the buffers of connections.
	used := func() (bytes float64) {
		for _, key := range server.Keys() {
			bytes += float64(server.Do("memory", "usage", key, "samples", 0).(int64))
		}
		return bytes / accounts
	}
	var firstDay float64
	for day := range days {
		s.clock = countertest.Epoch.AddDate(0, 0, day).UnixMicro
		var charges []counter.Charge
		for i := range accounts {
			use := billed(rule, fmt.Sprintf("customer-%015d", i), 250_000)
			use[1].Amount = 12_000
			charges = append(charges, use...)
		}
		if mustTake(b, s, charges...); day == 0 {
			firstDay = used()
		}
	}
	full := used()
	testbed.Must(b, s.Trim(b.Context(), time.Time{}, 30*aDay))
	b.ReportMetric(firstDay, "B/account")
	b.ReportMetric((full-firstDay)/(days-1), "B/account-day")
	b.ReportMetric(full, "B/account-at-400d")
	b.ReportMetric(used(), "B/account-cut-to-30d")
}
