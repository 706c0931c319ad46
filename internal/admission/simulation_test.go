package admission

import (
	"crypto/rand"
	"fmt"
	"log/slog"
	"math"
	mathrand "math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"graphquota/internal/caller"
	"graphquota/internal/limiter"
	"graphquota/internal/limiter/adapt"
	"graphquota/internal/policy"
	"graphquota/internal/policy/config"
	"graphquota/internal/store/counter"
	"graphquota/internal/store/memory"
	"graphquota/internal/store/settings"
	"graphquota/internal/store/valkey"
	"graphquota/internal/store/valkey/transport"
	"graphquota/internal/testbed"
)

// This file sends seeded random traffic at three replicas and a subgraph, on a simulated clock.

// simulationStart is so far ahead that a real server expires no key.
var simulationStart = time.Date(2100, 1, 1, 0, 0, 0, 0, time.UTC)

// backend opens an empty store that has the given clock.
type backend func(t *testing.T, clock *atomic.Int64) (counter.Store, adapt.Board)

func inMemory(*testing.T, *atomic.Int64) (counter.Store, adapt.Board) {
	return memory.New(10_000), new(adapt.MemoryBoard)
}

func onBothBackends(t *testing.T, test func(*testing.T, backend)) {
	t.Run("memory", func(t *testing.T) { test(t, inMemory) })
	t.Run("valkey", func(t *testing.T) {
		if testing.Short() {
			t.Skip("slow")
		}
		address := testbed.StartValkey(t).Address
		test(t, func(t *testing.T, clock *atomic.Int64) (counter.Store, adapt.Board) {
			store, err := valkey.New(transport.Options{Store: settings.Store{Addresses: []string{address}, Prefix: rand.Text(), Timeout: testbed.Patience}})
			testbed.Must(t, err)
			t.Cleanup(store.Close)
			store.UseClock(clock.Load)
			return store, adapt.NewSharedBoard(store)
		})
	})
}

// sender makes fetches at random, at a rate a second, from a time in seconds.
type sender struct {
	caller.Caller
	rate, from float64
}

// subgraph says when it answers a fetch that reaches it at a time, and with what status. With status 0 the
// router has given up, and makes no call.
type subgraph func(at float64, who *caller.Caller) (end float64, status int)

// fetched is what became of one fetch.
type fetched struct {
	at             float64
	sender         int
	admitted, good bool
	factor         int64
}

type simulation struct {
	quota    string
	limit    int
	senders  []sender
	subgraph subgraph
	seconds  float64
	// scattered sends each answer to any replica, as a load balancer does.
	scattered bool
	seed      uint64
}

func (s simulation) run(t *testing.T, open backend) (all []fetched) {
	loaded, err := config.Parse("policy.yaml", []byte("version: 1\nstore: {url: memory}\ncallers: {account: org}\n"+s.quota), policy.Options{})
	testbed.Must(t, err)
	clock, random := new(atomic.Int64), mathrand.New(mathrand.NewPCG(s.seed, 26))
	timeOf := func(at float64) time.Time {
		now := simulationStart.Add(time.Duration(at * float64(time.Second))).Truncate(time.Microsecond)
		clock.Store(now.UnixMicro())
		return now
	}
	store, board := open(t, clock)
	// events has what is to happen, with the earliest last.
	type event struct {
		at float64
		do func(at float64)
	}
	var events []event
	schedule := func(at float64, do func(float64)) {
		i := len(events)
		for i > 0 && events[i-1].at <= at {
			i--
		}
		events = slices.Insert(events, i, event{at, do})
	}

	var replicas []*Engine
	for range 3 {
		factors := adapt.New(slog.New(slog.DiscardHandler))
		factors.Configure(loaded.Policy, board, timeOf(0))
		replicas = append(replicas, New(loaded, Options{Options: limiter.Options{Instance: memory.New(1000), Environment: store, Factors: factors}, Outcomes: factors}))
		var tick func(float64)
		tick = func(at float64) {
			factors.Tick(t.Context(), timeOf(at))
			schedule(at+adapt.TickEvery.Seconds(), tick)
		}
		schedule(random.Float64()*adapt.TickEvery.Seconds(), tick)
	}
	for i, from := range s.senders {
		ticket, fetch := Ticket{Caller: from.Caller}, Fetch{Subgraph: "pricing"}
		var send func(float64)
		send = func(at float64) {
			schedule(at+random.ExpFloat64()/from.rate, send)
			replica, began := replicas[random.IntN(len(replicas))], timeOf(at)
			f := fetched{at: at, sender: i, factor: replica.options.Outcomes.Factor(adapt.Key{Quota: "pricing"})}
			if f.admitted = !replica.AdmitFetch(NewCall(t.Context(), began), ticket, fetch).Refused(); f.admitted && s.subgraph != nil {
				end, status := s.subgraph(at, &ticket.Caller)
				if f.good = status == 200 && end-at <= 1; s.scattered {
					replica = replicas[random.IntN(len(replicas))]
				}
				if status != 0 {
					schedule(end, func(at float64) {
						replica.FetchAnswered(&ticket, fetch, Answer{Began: began.UnixMicro(), Took: timeOf(at).Sub(began), Status: status})
					})
				}
			}
			all = append(all, f)
		}
		schedule(from.from+random.ExpFloat64()/from.rate, send)
	}
	for next := events[len(events)-1]; next.at < s.seconds; next = events[len(events)-1] {
		events = events[:len(events)-1]
		next.do(next.at)
	}
	s.checkLimit(t, loaded.Policy.Quotas[0], all)
	return all
}

// checkLimit requires that no window has more than the limit that the policy writes.
func (s simulation) checkLimit(t *testing.T, q *policy.Quota, all []fetched) {
	admitted := slices.DeleteFunc(slices.Clone(all), func(f fetched) bool { return !f.admitted })
	for i := s.limit; i < len(admitted) && s.limit > 0; i++ {
		first, last := admitted[i-s.limit].at, admitted[i].at
		if math.Floor(first) == math.Floor(last) || q.Rules[0].Algorithm == policy.SlidingWindow && last-first < 0.999998 {
			t.Fatalf("over %d were admitted between %.3f s and %.3f s", s.limit, first, last)
		}
	}
}

// figures sums up the fetches of a span of seconds: of one sender, or with -1 of all.
type figures struct{ admittedRate, admittedPart, goodRate, badPart float64 }

func figuresOf(all []fetched, sender int, from, to float64) figures {
	var sent, admitted, good float64
	for _, f := range all {
		if from <= f.at && f.at < to && (sender < 0 || f.sender == sender) {
			if sent++; f.admitted {
				admitted++
			}
			if f.good {
				good++
			}
		}
	}
	return figures{admitted / (to - from), admitted / sent, good / (to - from), 1 - good/admitted}
}

func TestBatchWorkYields(t *testing.T) {
	const quota = `for_environment: {pricing: {rules: [{fetches: 120, per: 1s}], priorities: [{when: {caller: batch}, up_to: 70%}]}}`
	batch := sender{Caller: named("batch"), rate: 500}
	onBothBackends(t, func(t *testing.T, open backend) {
		alone := figuresOf(simulation{quota: quota, limit: 120, senders: []sender{batch}, seconds: 20}.run(t, open), 0, 2, 20)
		if t.Logf("batch alone gets %.1f a second", alone.admittedRate); alone.admittedRate < 72 {
			t.Error("want at least 72")
		}
		for _, c := range []struct{ rate, from float64 }{{20, 0}, {60, 0}, {90, 0}, {90, 10}} {
			seeds := uint64(1)
			if c.rate == 90 && t.Name() == "TestBatchWorkYields/memory" {
				seeds = 8
			}
			for seed := range seeds {
				// Batch work comes in one burst a window, so each seed's late start meets another part of that.
				interactive := sender{Caller: named("person"), rate: c.rate, from: c.from * (1 + float64(seed)/80)}
				start, end := interactive.from+2, interactive.from+30
				all := simulation{quota: quota, limit: 120, senders: []sender{batch, interactive}, seconds: end, seed: seed}.run(t, open)
				got := figuresOf(all, 1, start, end)
				t.Logf("seed %d: of %g a second from %g s on, %.2f%% is admitted, and batch gets %.1f a second",
					seed, c.rate, interactive.from, 100*got.admittedPart, figuresOf(all, 0, start, end).admittedRate)
				if got.admittedPart < 0.99 {
					t.Error("want at least 99%")
				}
			}
		}
	})
}

const (
	// The subgraph is weak between these times.
	weakFrom, weakUntil = 10.0, 70.0
	adaptingQuota       = `{pricing: {rules: [{fetches: 150, per: 1s, algorithm: %s}], adapt: {latency: 1s}}}`
)

func capacityAt(at float64) float64 {
	if weakFrom <= at && at < weakUntil {
		return 80
	}
	return 200
}

// shedding answers 503 to what passes its capacity in any second.
func shedding(*mathrand.Rand) subgraph {
	var served []float64
	return func(at float64, _ *caller.Caller) (float64, int) {
		if n := len(served) - int(capacityAt(at)); n >= 0 && at-served[n] < 1 {
			return at + 0.002, 503
		}
		served = append(served, at)
		return at + 0.02, 200
	}
}

// queueing serves one fetch after another, also those that the router has given up on after two seconds.
func queueing(random *mathrand.Rand) subgraph {
	var free float64
	return func(at float64, _ *caller.Caller) (float64, int) {
		start := max(at, free)
		if free = start + random.ExpFloat64()/capacityAt(start); free-at > 2 {
			return 0, 0
		}
		return free, 200
	}
}

func accounts(n int, rate float64) (senders []sender) {
	for i := range n {
		senders = append(senders, sender{Caller: caller.Caller{ID: "web", Account: fmt.Sprint("account-", i)}, rate: rate / float64(n)})
	}
	return senders
}

func TestTheLimitFollowsTheSubgraph(t *testing.T) {
	onBothBackends(t, func(t *testing.T, open backend) {
		for _, c := range []struct {
			name, algorithm string
			subgraph        func(*mathrand.Rand) subgraph
			good, bad       float64
		}{
			{"503", "fixed_window", shedding, 64, 0.1}, {"503", "sliding_window", shedding, 64, 0.1},
			{"queue", "fixed_window", queueing, 52, 0.2}, {"queue", "sliding_window", queueing, 52, 0.2},
		} {
			seeds := uint64(1)
			if t.Name() == "TestTheLimitFollowsTheSubgraph/memory" {
				seeds = 4
			}
			for seed := range seeds {
				all := simulation{
					quota: "for_environment: " + fmt.Sprintf(adaptingQuota, c.algorithm), limit: 150, senders: accounts(20, 300), seconds: weakUntil + 30,
					subgraph: c.subgraph(mathrand.New(mathrand.NewPCG(seed, 1))), scattered: seed%2 == 1, seed: seed,
				}.run(t, open)
				weak := figuresOf(all, -1, weakFrom+10, weakUntil)
				back := slices.IndexFunc(all, func(f fetched) bool { return f.at > weakUntil && f.factor >= 9000 })
				if back < 0 {
					t.Fatalf("%s, %s, seed %d: the limit is not back to 90%% after 30 s", c.name, c.algorithm, seed)
				}
				t.Logf("%s, %s, seed %d: %.1f good a second, %.1f%% bad, back to 90%% in %.1f s",
					c.name, c.algorithm, seed, weak.goodRate, 100*weak.badPart, all[back].at-weakUntil)
				if weak.goodRate < c.good || weak.badPart > c.bad {
					t.Errorf("want at least %g good a second, and at most %g%% bad", c.good, 100*c.bad)
				}
			}
		}
	})
}

func TestAFairQuotaKeepsServingWhileItsLimitFalls(t *testing.T) {
	const quota = `for_environment: {pricing: {rules: [{fetches: 150, per: 1s}], fair: {by: [account]}, adapt: {latency: 1s}}}`
	onBothBackends(t, func(t *testing.T, open backend) {
		all := simulation{quota: quota, limit: 150, senders: accounts(4, 300), seconds: weakFrom + 15, subgraph: shedding(nil)}.run(t, open)
		got := figuresOf(all, -1, weakFrom+2, weakFrom+10)
		if t.Logf("%.1f good a second", got.goodRate); got.goodRate < 50 {
			t.Error("want at least 50")
		}
	})
}

func wantWholeFactor(t *testing.T, all []fetched) {
	t.Helper()
	if i := slices.IndexFunc(all, func(f fetched) bool { return f.factor != counter.WholeLimit }); i >= 0 {
		t.Errorf("the factor is %d at %.1f s", all[i].factor, all[i].at)
	}
}

func TestOneClientCannotLowerTheLimit(t *testing.T) {
	onBothBackends(t, func(t *testing.T, open backend) {
		// The client sends half of the traffic, with its token and without it.
		senders := append(accounts(19, 150), sender{Caller: caller.Caller{ID: "mallory", Account: "bad"}, rate: 100}, sender{Caller: caller.Caller{Address: "192.0.2.1"}, rate: 50})
		for _, status := range []int{500, 0} {
			wantWholeFactor(t, simulation{
				quota: "for_environment: " + fmt.Sprintf(adaptingQuota, "fixed_window"), limit: 150, senders: senders, seconds: 20,
				subgraph: func(at float64, who *caller.Caller) (float64, int) {
					if who.ID != "web" {
						return at + 0.001, status
					}
					return at + 0.05, 200
				},
			}.run(t, open))
		}
	})
}

func TestAnAnswerThatReachesAnotherReplicaIsNoTimeout(t *testing.T) {
	for _, scope := range []string{"for_instance: ", "for_environment: "} {
		wantWholeFactor(t, simulation{
			quota: scope + fmt.Sprintf(adaptingQuota, "sliding_window"), senders: accounts(20, 300), seconds: 20, scattered: true,
			subgraph: func(at float64, _ *caller.Caller) (float64, int) { return at + 0.9, 200 },
		}.run(t, inMemory))
	}
}

func TestASlowButHealthySubgraphGetsItsLimitBack(t *testing.T) {
	random := mathrand.New(mathrand.NewPCG(1, 2))
	all := simulation{
		quota: "for_environment: " + fmt.Sprintf(adaptingQuota, "sliding_window"), senders: accounts(20, 300), seconds: 50,
		subgraph: func(at float64, _ *caller.Caller) (float64, int) {
			if at < 10 {
				return at + 0.01, 503
			}
			return at + 0.3 + 0.65*random.Float64(), 200
		},
	}.run(t, inMemory)
	if lowest, last := figuresOf(all, -1, 9, 10).admittedRate, all[len(all)-1].factor; lowest > 30 || last < 9000 {
		t.Errorf("%g a second were admitted while all failed, and the factor is %d at the end", lowest, last)
	}
}
