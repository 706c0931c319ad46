package valkey

import (
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"graphquota/internal/store/counter"
	"graphquota/internal/store/countertest"
	"graphquota/internal/testbed"
)

// Replicas of two releases share a store. If this test must change, so must keyVersion.
func TestStoredFormatIsVersion1(t *testing.T) {
	server := testbed.StartValkey(t)
	s, now := open(t, standalone(server.Address)), countertest.Epoch.Add(time.Second).UnixMicro()
	s.clock = func() int64 { return now }
	charge := func(id string, a counter.Algorithm, subject string) counter.Charge {
		return counter.Charge{Rule: &counter.Rule{ID: id, Algorithm: a, Limit: 7, Burst: 9, Per: time.Minute}, Subject: subject, Amount: 2}
	}
	sliding, bucket := charge("s", counter.SlidingWindow, "}{x %\né"), charge("b", counter.TokenBucket, "")
	fixed := mustTake(t, s, charge("f", counter.FixedWindow, "alice"), sliding, bucket, charge("l", counter.Lease, "alice"))
	now += 10e6
	mustTake(t, s, sliding, bucket)
	fixed.Amount = 1
	testbed.Must(t, s.Return(t.Context(), time.Time{}, "a b", []counter.Charge{fixed}))
	_, err := s.Replicas(t.Context(), "me", time.Second)
	testbed.Must(t, err)

	got := storedKeys(server)
	want := map[string]string{
		"test:v1:{%7D%7Bx%20%25%0A%C3%A9}:s": "72001ms 04800426ba4d262d430000000000000040803157bb4d262d430000000000000040",
		"test:v1:{%}:.replicas":              "12001ms 613ff00000000000003ff0000000000000432d264dbb75b600 64432d264dbb75b6003ff00000000000003ff0000000000000000000026d65 68000000026d65432d264dbb75b6003ff00000000000003ff0000000000000",
		"test:v1:{%}:b":                      "35286ms 04803157bb4d262d43000000000000084000000000d0126341a6553cbe4d262d43",
		"test:v1:{alice}:f":                  "60001ms 02008007ba4d262d43000000000000f03f",
		"test:v1:{alice}:f:refund:a%20b":     "120001ms ",
		"test:v1:{alice}:l":                  "61001ms 6140000000000000003ff0000000000000432d264dc14d1280 64432d264dc14d12803ff0000000000000400000000000000000000006686f6c646572 6800000006686f6c646572432d264dc14d12803ff00000000000004000000000000000",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("keys, with their expiry and value (-want +got):\n%s", diff)
	}
}

// storedKeys has the expiry and the value of every key.
func storedKeys(server *testbed.Valkey) map[string]string {
	keys := map[string]string{}
	for _, key := range server.Keys() {
		var values []string
		switch server.Text("type", key) {
		case "zset":
			values = server.Strings("zrange", key, 0, -1)
		case "hash":
			values = server.Strings("hgetall", key)
		default:
			values = append(values, server.Text("get", key))
		}
		for i := range values {
			values[i] = hex.EncodeToString([]byte(values[i]))
		}
		keys[key] = fmt.Sprint(server.Do("pexpiretime", key).(int64)-countertest.Epoch.UnixMilli(), "ms ", strings.Join(values, " "))
	}
	return keys
}

func TestStoredFormatOfCalendarsAndShares(t *testing.T) {
	const second, day = 1_000_000, 86_400_000_000
	server, epoch := testbed.StartValkey(t), countertest.Epoch.UnixMicro()
	s := open(t, standalone(server.Address))
	s.clock = func() int64 { return epoch + second }
	fair := &counter.Rule{ID: "f", Limit: 10, Per: time.Minute, Reserve: 2000}
	daily := &counter.Rule{ID: "day", Algorithm: counter.FixedWindow, Limit: 1, Per: aDay, Calendar: counter.Calendar{Period: counter.Daily}}
	spent := mustTake(t, s, counter.Charge{Rule: fair, Subject: "s", Member: "a}", Amount: 3}, one(daily, "a"))
	spent.Amount = 1
	testbed.Must(t, s.Return(t.Context(), time.Time{}, "t", []counter.Charge{spent}))

	value := func(expires int64, numbers ...int64) string {
		b := buffer{byte(len(numbers))}
		b.numbers(numbers...)
		return fmt.Sprint(expires/1000+1, "ms ", hex.EncodeToString(b))
	}
	want := map[string]string{
		"test:v1:{a}:day":               value(2*day, epoch, 1),
		"test:v1:{s}:f":                 value(66*second, epoch+second, 2),
		"test:v1:{s}:f:{a%7D}":          value(66*second, epoch+second, 2),
		"test:v1:{s}:f:mark":            value(121*second, epoch+second, 2, 0, epoch+121*second),
		"test:v1:{s}:f:{a%7D}:refund:t": "66001ms ",
	}
	if diff := cmp.Diff(want, storedKeys(server)); diff != "" {
		t.Errorf("keys, with their expiry and value (-want +got):\n%s", diff)
	}
}

// Otherwise the next window would end at New York's midnight, five hours after this one.
func TestAPlainWindowKeepsItsEndUnderANewCalendar(t *testing.T) {
	server := testbed.StartValkey(t)
	s := open(t, standalone(server.Address))
	s.clock = countertest.Epoch.UnixMicro
	plain := &counter.Rule{ID: "week", Algorithm: counter.FixedWindow, Limit: 1, Per: 7 * aDay}
	zone, err := counter.LoadZone("America/New_York")
	testbed.Must(t, err)
	zoned := *plain
	zoned.Calendar = counter.Calendar{Period: counter.Daily, Days: 7, Zone: zone}

	end := mustTake(t, s, one(plain, "a")).End
	if got := mustTake(t, s, one(&zoned, "a")); got.Fits || got.End != end {
		t.Errorf("got %+v, want a refusal until %d", got.Result, end)
	}
	if got, want := server.Do("PEXPIRETIME", "test:v1:{a}:week"), (end+plain.Per.Microseconds())/1000+1; got != want {
		t.Errorf("the count expires at %v, want %d", got, want)
	}
}

// If this test must change, so must ledgerVersion.
func TestStoredFormatOfTheLedger(t *testing.T) {
	server := testbed.StartValkey(t)
	b := valkeyBooks(t, standalone(server.Address))
	b.use(plan(100), 120)
	b.at(february).use(plan(100), 3)

	const day = 86_400_000_000
	epoch, got := countertest.Epoch.UnixMicro(), map[string]string{}
	for key, value := range storedKeys(server) {
		if _, name, _ := strings.Cut(key, ":v2:"); !strings.Contains(name, ":.run:") {
			_, got[name], _ = strings.Cut(value, " ")
		}
	}
	_, utc := plan(0).Calendar.Codes()
	text := func(words ...string) string {
		for i := range words {
			words[i] = hex.EncodeToString([]byte(words[i]))
		}
		return strings.Join(words, " ")
	}
	packed := func(numbers ...int64) string {
		var value buffer
		value.numbers(numbers...)
		return string(value)
	}
	month := func(start, end, used, over int64) string {
		return packed(epoch+end*day, used, over, epoch+start*day, 0, 100, 0, 0, 0, 400*day, 2, utc, epoch+start*day+60e6, 0, 0, 0, 0) + "2 0 1 0 0 0 UTC"
	}
	const label = "plan\nplan.cost.1mo\ncost\nacme"
	want := map[string]string{
		"{acme}:month":      text(month(31, 59, 3, 0)),
		"{acme}:month:past": text("label 4102444800000000", label, "label 4105123200000000", label, "4102444800000000", month(0, 31, 120, 20)),
		"{acme}:.day":       text(packed(47513, 1, 3, 0)),
		"{acme}:.day:past":  text("label", "acme", "47482", "1 120 0"),
		"{12527}:.index":    text("{acme}:.day", "{acme}:month"),
	}
	sorted := cmp.Transformer("sorted", func(s string) []string { return slices.Sorted(strings.SplitSeq(s, " ")) })
	if diff := cmp.Diff(want, got, cmp.FilterPath(func(p cmp.Path) bool { return len(p) == 2 }, sorted)); diff != "" {
		t.Errorf("keys and values (-want +got):\n%s", diff)
	}
}

func TestAForeignValueSpoilsNoCall(t *testing.T) {
	server := testbed.StartValkey(t)
	s := open(t, standalone(server.Address))
	plant := map[string][]any{
		"list": {"rpush", "x"}, "zset": {"zadd", 0, "a"}, "empty": {"set", ""}, "text": {"set", "12"},
		"short": {"set", "\x01" + strings.Repeat("\x00", 8)}, "long": {"set", "\x40" + strings.Repeat("A", 512)},
		"nan2": {"set", "\x02" + strings.Repeat("\xff", 16)}, "nan4": {"set", "\x04" + strings.Repeat("\xff", 32)},
		"huge2": {"set", "\x02" + strings.Repeat("\x7e", 16)}, "huge4": {"set", "\x04" + strings.Repeat("\x7e", 32)},
	}
	rules := []*counter.Rule{monthly(1), {ID: "fair", Limit: 1, Per: counter.MaxPer, Reserve: 2000}}
	for a := range counter.Lease + 1 {
		rules = append(rules, &counter.Rule{ID: fmt.Sprint(a), Algorithm: a, Limit: 1, Burst: 1, Per: counter.MaxPer})
	}
	s.clock = countertest.Epoch.UnixMicro
	for _, r := range rules {
		var charges []counter.Charge
		prefix, suffixes := s.prefix, []string{""}
		if r.InLedger() {
			prefix = s.ledgerPrefix
		}
		if r.Fair() {
			suffixes = append(suffixes, ":{}", ":mark")
		}
		for subject, command := range plant {
			for _, suffix := range suffixes {
				server.Do(append([]any{command[0], prefix + "{" + subject + "}:" + r.ID + suffix}, command[1:]...)...)
			}
			charges = append(charges, one(r, subject))
		}
		if !r.InLedger() {
			testbed.Must(t, s.Return(t.Context(), time.Time{}, "token", charges))
		}
		for _, want := range []bool{true, false} {
			mustTake(t, s, charges...)
			for _, c := range charges {
				if c.Fits != want {
					t.Errorf("rule %s over %s: %+v, want Fits %v", r.ID, c.Subject, c.Result, want)
				}
			}
		}
	}
	wantEveryKeyToExpire(t, server)
}

func FuzzReply(f *testing.F) {
	seed := buffer{}
	seed.numbers(2e15)
	seed = append(seed, 4)
	seed.numbers(2e15-1e6, 3, 2e15, 1)
	f.Add([]byte(seed), uint8(counter.SlidingWindow))
	f.Add([]byte(seed), uint8(counter.TokenBucket))
	f.Add(append(append([]byte(seed), seed[8:]...), seed[8:]...), 4+uint8(counter.SlidingWindow))
	f.Add([]byte(seed), 4+uint8(counter.FixedWindow))
	f.Fuzz(func(t *testing.T, reply []byte, algorithm uint8) {
		rule := &counter.Rule{Algorithm: counter.Algorithm(algorithm % 4), Limit: 5, Burst: 5, Per: 2 * time.Second}
		switch special := algorithm&4 != 0; {
		case special && rule.Algorithm == counter.FixedWindow:
			rule = monthly(31)
		case special && rule.Algorithm != counter.TokenBucket:
			rule.Reserve = 2000
		}
		r, charges := &run{index: map[keyID]int{}}, []counter.Charge{one(rule, "")}
		r.addCharges(take, charges)
		if now, err := r.decode(reply); err == nil {
			r.replay(charges, r.positions, now)
		}
		if c := charges[0]; c.Remaining < 0 || c.Remaining > 5 || c.Wait < 0 {
			t.Errorf("got %+v", c.Result)
		}
	})
}
