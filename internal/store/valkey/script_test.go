package valkey

import (
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"graphquota/internal/store/counter"
	"graphquota/internal/store/countertest"
	"graphquota/internal/store/valkey/transport"
	"graphquota/internal/testbed"
)

func monthly(day int) *counter.Rule {
	calendar := counter.Calendar{Period: counter.Monthly, Day: day}
	return &counter.Rule{ID: "month", Algorithm: counter.FixedWindow, Limit: 1, Per: counter.Monthly.Per(), Calendar: calendar}
}

func takeCalls(charges ...counter.Charge) (calls []*transport.Call) {
	for i := range charges {
		calls = append(calls, &transport.Call{Work: &call{request: request{action: take, charges: charges[i : i+1]}}})
	}
	return calls
}

func encodedRun(s *Store, charges ...counter.Charge) *run {
	r := &run{store: s, index: map[keyID]int{}}
	r.fill(takeCalls(charges...))
	r.encode(s)
	return r
}

func TestOnlyCalendarsAndSharesSendMore(t *testing.T) {
	const plain = len([...]string{"evalsha", "hash", "number of keys", "key", "clock", "rules", "work"})
	for a := range counter.Lease + 1 {
		r := &counter.Rule{ID: "r", Algorithm: a, Limit: 1, Burst: 1, Per: time.Hour}
		if got := len(encodedRun(new(Store), one(r, "a")).arguments); got != plain {
			t.Errorf("algorithm %d sends %d arguments, want %d", a, got, plain)
		}
	}
}

func TestCallsShareARunUnlessTimeFreesTheirCountDifferently(t *testing.T) {
	with := func(a counter.Algorithm, limit, reserve int64) *counter.Rule {
		return &counter.Rule{ID: "r", Algorithm: a, Limit: limit, Burst: 9, Per: time.Hour, Reserve: reserve}
	}
	for name, c := range map[string]struct {
		first, second *counter.Rule
		together      bool
	}{
		"two limits of a window":      {with(counter.SlidingWindow, 1, 0), with(counter.SlidingWindow, 2, 0), true},
		"two limits of leases":        {with(counter.Lease, 1, 2000), with(counter.Lease, 2, 2000), true},
		"equal calendars":             {monthly(3), monthly(3), true},
		"two billing days":            {monthly(3), monthly(4), false},
		"two rates of a bucket":       {with(counter.TokenBucket, 1, 0), with(counter.TokenBucket, 2, 0), false},
		"two limits of a fair window": {with(counter.SlidingWindow, 1, 2000), with(counter.SlidingWindow, 2, 2000), false},
	} {
		r := &run{index: map[keyID]int{}}
		r.fill(takeCalls(one(c.first, "a"), one(c.second, "a")))
		if (len(r.calls) == 2) != c.together || len(r.positions) != len(r.calls) {
			t.Errorf("%s: the run has %d calls and %d positions", name, len(r.calls), len(r.positions))
		}
	}
}

func TestTheStoresClockChoosesTheMonth(t *testing.T) {
	server := testbed.StartValkey(t)
	s := open(t, standalone(server.Address))
	ours := countertest.Epoch.Add(time.Hour)
	for _, days := range []int{-40, -1, 0, 30, 40} {
		theirs, reads := ours.AddDate(0, 0, days), 0
		// Each run reads the clock for the script, and then as the sidecar's own, twice.
		s.clock = func() int64 {
			if reads++; reads%3 == 1 {
				return theirs.UnixMicro()
			}
			return ours.UnixMicro()
		}
		subject := strconv.Itoa(days)
		charges, err := try(t, s, one(monthly(1), subject))
		_, end := monthly(1).Calendar.Window(theirs)
		if days == -40 || days == 40 {
			if err == nil || !strings.Contains(err.Error(), "the store's clock") || slices.Contains(server.Keys(), s.recordKey(countID{"month", subject})) {
				t.Errorf("%d days apart: got %v, want an error about the clock, and nothing written", days, err)
			}
		} else if err != nil || !charges[0].Spent || charges[0].End != end.UnixMicro() {
			t.Errorf("%d days apart: got %+v and %v, want an end of %v", days, charges[0].Result, err, end)
		}
	}
}

// expireTogether fills a lease count, and moves the clock to where all but one lease have expired.
func expireTogether(server *testbed.Valkey, s *Store, lease counter.Charge) {
	const fill = `
		local due, count = tonumber(ARGV[1]), tonumber(ARGV[2])
		for serial = 1, count do
			local lease = struct.pack('>ddd', serial < count and due or due + 1e6, serial, 1)
			redis.call('ZADD', KEYS[1], 0, 'd' .. lease .. '\0\0\0\1x', 0, 'h\0\0\0\1x' .. lease)
		end
		return redis.call('ZADD', KEYS[1], 0, 'a' .. struct.pack('>ddd', count, count, due + 1e6))`
	key := string(appendPartKey(nil, s.prefix, idOf(&lease)))
	server.Do("del", key)
	server.Do("eval", fill, 1, key, countertest.Epoch.UnixMicro(), lease.Rule.Limit)
	s.clock = countertest.Epoch.UnixMicro
}

var fortyThousandLeases = &counter.Rule{ID: "l", Algorithm: counter.Lease, Limit: 40_000, Per: time.Minute}

func TestOneScriptRemovesOnlySomeExpiredLeases(t *testing.T) {
	server := testbed.StartValkey(t)
	s, lease := open(t, standalone(server.Address)), one(fortyThousandLeases, "a")
	expireTogether(server, s, lease)
	stored := func() int64 { return server.Do("zcard", "test:v1:{a}:l").(int64) / 2 }
	for call := int64(1); call <= 40; call++ {
		before := stored()
		if got := mustTake(t, s, lease); !got.Spent || before+1-stored() > 1000 {
			t.Fatalf("call %d removed %d leases, and got %+v", call, before+1-stored(), got.Result)
		}
	}
	if got := mustTake(t, s, lease); got.Used != 42 || stored() != 42 {
		t.Errorf("%d leases are stored and %d counted, want 42", stored(), got.Used)
	}
}

// BenchmarkFirstCallAfterLeasesExpire times the call that finds 40,000 expired leases.
func BenchmarkFirstCallAfterLeasesExpire(b *testing.B) {
	server := testbed.StartValkey(b)
	s, lease := open(b, standalone(server.Address)), one(fortyThousandLeases, "a")
	mustTake(b, s, lease)
	for b.Loop() {
		b.StopTimer()
		expireTogether(server, s, lease)
		b.StartTimer()
		mustTake(b, s, lease)
	}
}

// BenchmarkTakeOne charges one rule of each newer kind, beside the plain ones.
func BenchmarkTakeOne(b *testing.B) {
	month := monthly(15)
	month.Limit = 1e9
	for _, r := range []*counter.Rule{
		{ID: "fixed", Algorithm: counter.FixedWindow, Limit: 1e9, Per: time.Hour}, month,
		hourly("sliding", 1e9), {ID: "fair", Limit: 1e9, Per: time.Hour, Reserve: 2000},
	} {
		b.Run(r.ID, func(b *testing.B) { benchmarkTake(b, []*counter.Rule{r}, 64) })
	}
}
