package grants

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"runtime"
	"slices"
	"testing"
	"time"

	"graphquota/internal/accounts/mirror"
	"graphquota/internal/accounts/remote/remotetest"
	"graphquota/internal/store/counter"
	"graphquota/internal/testbed"
)

func TestTheNewestLimitsAndTheLargestTimesApplyUntilEachEnds(t *testing.T) {
	m := NewManager(mirror.NewMemory())
	put(t, m,
		`{"id": "contract", "account": "acme", "quota": "allowance", "limits": {"cost/month": 9e3, "requests/60s": 50}}`,
		`{"id": "trial", "account": "acme", "quota": "allowance", "limits": {"cost/1mo": 500}, "until": "2027-01-01T04:00:00+01:00"}`,
		`{"id": "launch", "account": "acme", "quota": "allowance", "times": 5, "until": "2027-01-01T01:00:00Z"}`,
		`{"id": "goodwill", "account": "acme", "quota": "allowance", "times": 1.15, "until": "2027-01-01T02:00:00Z"}`,
		// Putting it again unchanged must not make it the newest.
		`{"id": "contract", "account": "acme", "quota": "allowance", "limits": {"requests/1m": 50, "cost/1mo": 9000}}`)
	acme := Subject{Account: "acme", Caller: "web"}
	now := start
	for _, want := range []struct {
		limit int64
		ids   []string
		ends  time.Time
	}{
		{2500, []string{"trial", "launch"}, start.Add(time.Hour)},
		{575, []string{"trial", "goodwill"}, start.Add(2 * time.Hour)},
		{500, []string{"trial"}, start.Add(3 * time.Hour)},
		{9000, []string{"contract"}, time.Time{}},
	} {
		got := m.Set().Limit(target(0, 0), acme, 100, 0, now)
		if got.Limit != want.limit || got.Burst != 0 || !slices.Equal(got.IDs(0), want.ids) || !got.Until.Equal(want.ends) {
			t.Fatalf("at %v: got %d by %v until %v, want %+v", now, got.Limit, got.IDs(0), got.Until, want)
		}
		if before := got.Until.Add(-1); !got.Until.IsZero() && m.Set().Limit(target(0, 0), acme, 100, 0, before).Limit != want.limit {
			t.Errorf("the limit of %d ended early", want.limit)
		}
		now = got.Until
	}
	for name, c := range map[string]struct {
		target *Target
		who    Subject
		want   int64
	}{
		"a rule that the newest limits leave out": {target(0, 1), acme, 250},
		"concurrency":                       {target(0, 2), acme, 50},
		"another quota":                     {target(1, 0), acme, 10},
		"a caller of the same name":         {target(0, 0), Subject{Caller: "acme"}, 10},
		"a quota no longer kept by account": {&Target{quota: plans.Quotas[0], rule: "cost/1mo", byCaller: true}, acme, 10},
	} {
		if got := m.Set().Limit(c.target, c.who, 10, 0, start).Limit; got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}

func TestBursts(t *testing.T) {
	m := NewManager(mirror.NewMemory())
	put(t, m, `{"caller": "web", "quota": "bursts", "limits": {"requests/1s": 20, "cost/1s": 20}}`, `{"ip": "10.0.0.0/8", "quota": "bursts", "times": 2}`)
	who := Subject{Caller: "web", Address: "10.1.2.3"}
	if got := m.Set().Limit(target(1, 0), who, 10, 30, start); got.Limit != 40 || got.Burst != 60 {
		t.Errorf("with a burst of its own: got %+v, want 40 and 60", got)
	}
	if got := m.Set().Limit(target(1, 1), who, 10, 10, start); got.Limit != 40 || got.Burst != 40 {
		t.Errorf("with a burst that follows the limit: got %+v, want 40 and 40", got)
	}
}

func TestMultiplyStaysInRange(t *testing.T) {
	for _, c := range []struct {
		amount int64
		times  float64
		want   int64
	}{{100, 1.15, 115}, {1, 0.001, 1}, {0, 5, 0}, {7, 0.5, 3}, {counter.MaxLimit, 1, counter.MaxLimit}, {counter.MaxLimit, 2, counter.MaxLimit}, {counter.MaxLimit, 1e6, counter.MaxLimit}} {
		if got := multiply(c.amount, c.times); got != c.want {
			t.Errorf("%d times %v: got %d, want %d", c.amount, c.times, got, c.want)
		}
	}
}

func TestBlocksByAddress(t *testing.T) {
	m := NewManager(mirror.NewMemory())
	for id, addresses := range map[string]string{
		"range": "203.0.113.0/24", "one": "198.51.100.7", "mapped": "::ffff:192.0.2.0/120", "wide": "2001:db8:1::/48",
		"client": "2001:db8:2::1", "narrow": "2001:db8:3::/120",
	} {
		put(t, m, fmt.Sprintf(`{"id": %q, "ip": %q, "block": true}`, id, addresses))
	}
	before := m.Set()
	remove(t, m, "range")
	for address, want := range map[string]string{
		"203.0.113.255": "range", "203.0.114.0": "", "198.51.100.7": "one", "198.51.100.8": "", "192.0.2.9": "mapped", "": "",
		"2001:db8:1:ffff::/64": "wide", "2001:db8:1::5": "wide", "2001:db8:2::ffff": "client", "2001:db8:2:1::1": "",
		"2001:db8:3::ff": "narrow", "2001:db8:3::100": "", "2001:db8:3::/64": "",
	} {
		var got string
		if g := before.Blocked(Subject{Address: address}, start); g != nil {
			got = g.ID
		}
		if got != want {
			t.Errorf("%q is blocked by %q, want %q", address, got, want)
		}
	}
	if m.Set().Blocked(Subject{Address: "203.0.113.1"}, start) != nil || m.Set().Blocked(Subject{Address: "192.0.2.9"}, start) == nil {
		t.Error("removing a range must end that block, and no other of its length")
	}
}

func TestTheLongestBlockIsReported(t *testing.T) {
	m := NewManager(mirror.NewMemory())
	put(t, m, `{"id": "long", "caller": "web", "block": true, "until": "2027-01-03T00:00:00Z"}`, `{"account": "acme", "block": true, "until": "2027-01-02T00:00:00Z"}`)
	who := Subject{Account: "acme", Caller: "web"}
	if g := m.Set().Blocked(who, start); g.ID != "long" || m.Set().Blocked(who, g.Until) != nil || len(m.Set().For(who, start)) != 2 {
		t.Errorf("got %+v, want the block that ends last, and none after it", g)
	}
}

func TestAnEditLeavesTheOriginalAsItWas(t *testing.T) {
	random := rand.New(rand.NewPCG(14, 1))
	var set *Set
	want := map[string]*Grant{}
	for range 60 {
		before, wantBefore := set, maps.Clone(want)
		set = set.edit()
		for range 100 {
			id := fmt.Sprint("g", random.IntN(1000))
			if random.IntN(3) == 0 {
				kind.Remove(set, id)
				delete(want, id)
				continue
			}
			want[id] = &Grant{
				ID: id, Account: fmt.Sprint(random.IntN(50)), Quota: "q", Limits: Limits{{"cost/1mo", random.Int64()}, {"concurrent", 1}}, Times: 1.5,
				Block: random.IntN(2) == 0, Until: start.Add(time.Duration(1 + random.Int64N(1e15))), Created: start, Reason: "é", Set: "s", version: 7,
			}
			kind.Put(set, want[id], 7)
		}
		for held, want := range map[*Set]map[string]*Grant{before: wantBefore, set: want} {
			got := map[string]*Grant{}
			for account := range 50 {
				for _, g := range held.For(Subject{Account: fmt.Sprint(account)}, start) {
					got[g.ID] = g
				}
			}
			if !reflect.DeepEqual(got, want) || held.Len() != len(want) {
				t.Fatalf("the set has %d grants, and finds %d; want %d", held.Len(), len(got), len(want))
			}
		}
	}
}

func TestLookupsDoNotAllocate(t *testing.T) {
	m := NewManager(mirror.NewMemory())
	put(t, m, block("acme"), `{"ip": "2001:db8::/32", "block": true}`, `{"ip": "2001:db8::/32", "quota": "bursts", "times": 2}`)
	who, rule := Subject{Account: "acme", Caller: "web", Address: "2001:db8::/64"}, target(1, 0)
	for _, set := range []*Set{m.Set(), nil} {
		if n := testing.AllocsPerRun(10, func() { set.Blocks(who, start); set.Limit(rule, who, 1, 1, start) }); n > 0 {
			t.Errorf("a lookup made %v allocations", n)
		}
	}
}

func TestListPagesAndSearches(t *testing.T) {
	m := NewManager(mirror.NewMemory())
	syncSet(t, m, "billing", contracts(700))
	put(t, m, `{"id": "scraper", "ip": "203.0.113.0/24", "block": true, "until": "2027-01-02T00:00:00Z", "reason": "Écrémage"}`)
	var ids []string
	for query := (Query{Set: "billing", Limit: 70}); ; {
		page, err := m.Set().List(start, query)
		testbed.Must(t, err)
		if len(page.Grants) != 70 || page.Total != 700 {
			t.Fatalf("after %q: %d grants of %d, want 70 of 700", query.After, len(page.Grants), page.Total)
		}
		for _, g := range page.Grants {
			ids = append(ids, g.ID)
		}
		if query.After = page.Next; page.Next == "" {
			break
		}
	}
	if !slices.IsSorted(ids) || len(slices.Compact(ids)) != 700 {
		t.Errorf("the pages gave %d grants, want each of 700 once and in order", len(ids))
	}
	for _, query := range []Query{{Search: "éCRÉ"}, {IP: "203.0.113.9"}, {IP: "203.0.0.0/16"}} {
		if page, _ := m.Set().List(start, query); page.Total != 1 || page.Grants[0].ID != "scraper" {
			t.Errorf("%+v found %+v", query, page)
		}
		if page, _ := m.Set().List(start.AddDate(0, 0, 1), query); page.Total != 0 {
			t.Errorf("%+v found a grant that has ended", query)
		}
	}
}

func heapInUse() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// BenchmarkManyGrants reports what 100,000 grants cost a replica and the store.
func BenchmarkManyGrants(b *testing.B) {
	server := testbed.StartValkey(b)
	backend := mirror.NewShared(remotetest.Open(b, server.Address))
	list := contracts(100_000)
	for i := range 10_000 {
		list[i] = Grant{ID: list[i].ID, IP: fmt.Sprintf("10.%d.%d.0/%d", i/256, i%256, 24+i%4), Block: true, Reason: list[i].Reason}
	}
	began := time.Now()
	syncSet(b, NewManager(backend), "billing", list)
	syncing, who := time.Since(began), Subject{Account: list[50_000].Account, Caller: "web", Address: "198.51.100.7"}

	before, replica := heapInUse(), NewManager(backend)
	began = time.Now()
	testbed.Must(b, replica.Refresh(b.Context(), start))
	loading := time.Since(began)
	held, rule := heapInUse()-before, target(0, 0)
	for b.Loop() {
		if set := replica.Set(); set.Blocked(who, start) != nil || set.Limit(rule, who, 100, 0, start).Limit != 51_000 {
			b.Fatal("the grant does not apply")
		}
	}
	stored := server.Number("used_memory")
	server.Do("FLUSHALL")
	began = time.Now()
	testbed.Must(b, replica.Refresh(b.Context(), start))
	b.ReportMetric(time.Since(began).Seconds(), "s-to-put-back")
	b.ReportMetric(float64(held)/1e6, "MB-in-replica")
	b.ReportMetric(float64(stored)/1e6, "MB-in-store")
	b.ReportMetric(syncing.Seconds(), "s-to-sync")
	b.ReportMetric(loading.Seconds(), "s-to-load")
	b.Log(server.Info("cmdstat_evalsha"), server.Info("latency_percentiles_usec_evalsha"))
}
