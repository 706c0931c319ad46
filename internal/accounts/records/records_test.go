package records

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"graphquota/internal/accounts/input"
	"graphquota/internal/accounts/mirror"
	"graphquota/internal/accounts/remote/remotetest"
	"graphquota/internal/caller"
	"graphquota/internal/policy"
	"graphquota/internal/store/valkey"
	"graphquota/internal/testbed"
)

var start = time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)

var plans = func() *policy.Policy {
	p, err := policy.Parse("policy.yaml", []byte(`version: 1
callers: {id: sub, account: org, api_keys: {header: x-api-key}}
store: {url: memory}
accounts: {records: true}
for_environment:
  allowance:
    by: [account]
    calendar: {day: {claim: billing_day}, zone: {claim: tz}}
    rules: [{cost: {claim: allowance, default: 100}, per: 1mo}]
    overrides: [{when: {tier: pro}, rules: [{cost: 1000, per: 1mo}]}]
`), policy.Options{})
	if err != nil {
		panic(err)
	}
	return p
}()

func hashOf(key string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(key))) }

func withKey(account, key string) Record {
	return Record{Account: account, Tier: "pro", Keys: []Key{{"ci", hashOf(key)}}}
}

func put(t testing.TB, m *Manager, r Record) *Record {
	t.Helper()
	stored, err := m.Put(t.Context(), start, plans, r)
	testbed.Must(t, err)
	return stored
}

// wantOwner refreshes a replica, and checks which caller a key names there.
func wantOwner(t *testing.T, m *Manager, key, want string) {
	t.Helper()
	testbed.Must(t, m.Refresh(t.Context(), start))
	if who, _ := caller.NewResolver(plans.CallerSettings()).Identify(caller.Evidence{APIKeys: []string{key}}, m.Set()); who.ID != want {
		t.Errorf("the key %q names %q, want %q", key, who.ID, want)
	}
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %s", err, want)
	}
}

func TestContract(t *testing.T) {
	remotetest.Contract(t, mirror.NewMemory, func(s *valkey.Store) mirror.Backend { return mirror.NewShared(s) }, map[string]func(*testing.T, mirror.Backend){
		"changes reach another replica":          changesReachAnotherReplica,
		"sync makes all records equal to a list": syncMakesAllRecordsEqualToAList,
		"concurrent patches lose nothing":        concurrentPatchesLoseNothing,
		"a key goes to one account":              aKeyGoesToOneAccount,
	})
}

func changesReachAnotherReplica(t *testing.T, backend mirror.Backend) {
	a, b, long := NewManager(backend), NewManager(backend), strings.Repeat("é", 300)
	put(t, a, withKey("acme", "one"))
	put(t, a, withKey(long, "two"))
	wantOwner(t, b, "one", "acme/ci")
	wantOwner(t, b, "two", caller.AccountName(long)+"/ci")
	if got := b.Set().Get(caller.AccountName(long)); got.Account != long {
		t.Errorf("the record has the name %q", got.Account)
	}
	put(t, b, withKey("acme", "rotated"))
	wantOwner(t, a, "one", "")
	wantOwner(t, a, "rotated", "acme/ci")
	_, err := a.Remove(t.Context(), start, "acme", "left")
	testbed.Must(t, err)
	wantOwner(t, b, "rotated", "")
	if _, err := b.Remove(t.Context(), start, "acme", ""); !errors.Is(err, ErrNotFound) {
		t.Errorf("removing it again: got %v", err)
	}
}

// customers returns so many records, as a billing system would list them.
func customers(n int) []Record {
	list := make([]Record, n)
	for i := range list {
		list[i] = withKey(fmt.Sprintf("Org_%020d", i), fmt.Sprint("key-", i))
		list[i].Claims = fmt.Appendf(nil, `{"billing_day":%d}`, 1+i%28)
	}
	return list
}

func syncMakesAllRecordsEqualToAList(t *testing.T, backend mirror.Backend) {
	m, list := NewManager(backend), customers(mirror.BatchSize+10)
	sync := func(list []Record, force bool) (mirror.Summary, error) {
		return m.Sync(t.Context(), start, plans, Form.Of(list), mirror.SyncOptions{Force: force})
	}
	put(t, m, Record{Account: "manual"})
	if got, err := sync(list, true); got != (mirror.Summary{Added: len(list), Removed: 1}) {
		t.Errorf("the first sync: %+v, %v", got, err)
	}
	list[0].Keys, list[1].Keys = list[1].Keys, list[0].Keys
	if got, err := sync(list[:len(list)/2], false); got != (mirror.Summary{Changed: 2, Removed: len(list) / 2, Unchanged: len(list)/2 - 2}) {
		t.Errorf("a sync that swaps two keys and removes half: %+v, %v", got, err)
	}
	wantOwner(t, NewManager(backend), "key-0", list[1].Account+"/ci")

	before := m.Set()
	for want, bad := range map[string][]Record{
		"would remove 66 of the 130 records":                                   list[:64],
		`accounts[1].account: "a" is also the account of accounts[0]`:          {{Account: "a"}, {Account: "a"}},
		"accounts[1].keys.ci: is also a key of accounts[0], and a key belongs": {withKey("a", "k"), withKey("b", "k")},
	} {
		_, err := sync(bad, false)
		wantError(t, err, want)
	}
	if testbed.Must(t, m.Refresh(t.Context(), start)); m.Set() != before {
		t.Error("a bad list changed the records")
	}
}

func concurrentPatchesLoseNothing(t *testing.T, backend mirror.Backend) {
	var writers sync.WaitGroup
	for writer := range 3 {
		writers.Go(func() {
			m := NewManager(backend)
			for i := range 6 {
				name := fmt.Sprint(writer, "-", i)
				if _, err := m.Patch(t.Context(), start, plans, Patch{Record: Record{Account: "acme", Keys: []Key{{name, hashOf(name)}}}}); err != nil {
					t.Error(err)
				}
			}
		})
	}
	writers.Wait()
	m := NewManager(backend)
	if wantOwner(t, m, "2-5", "acme/2-5"); len(m.Set().Get("acme").Keys) != 18 {
		t.Errorf("the record has the keys %q, want 18", m.Set().Get("acme").KeyNames())
	}
}

func aKeyGoesToOneAccount(t *testing.T, backend mirror.Backend) {
	replicas := []*Manager{NewManager(backend), NewManager(backend)}
	for round := range 20 {
		key, errs := fmt.Sprint("key-", round), make([]error, len(replicas))
		var writers sync.WaitGroup
		for i, m := range replicas {
			writers.Go(func() { _, errs[i] = m.Put(t.Context(), start, plans, withKey(fmt.Sprint(round, "-", i), key)) })
		}
		writers.Wait()
		winner := slices.Index(errs, nil)
		if winner < 0 {
			t.Fatalf("both were refused: %v", errs)
		}
		wantError(t, errs[1-winner], "is a key of the account")
		for _, m := range replicas {
			if wantOwner(t, m, key, fmt.Sprint(round, "-", winner, "/ci")); m.Set().Len() != round+1 {
				t.Fatalf("after round %d there are %d records", round, m.Set().Len())
			}
		}
	}
}

func TestBadRecordsNameTheFieldAndNeverQuoteAKey(t *testing.T) {
	const acme, secret = `{"account": "acme", `, "sk_live_51abc"
	key := func(name, hash string) string { return fmt.Sprintf(`{"name": %q, "sha256": %q}`, name, hash) }
	for _, c := range [][2]string{
		{`{"tier": "pro"}`, "account: is missing"},
		{`{"account": "acme "}`, `account: "acme " has a stray`},
		{acme + `"tier": "pro\n"}`, `tier: "pro\n" has a stray`},
		{acme + `"tier": "Pro"}`, `tier: "Pro" would not match the policy's "pro"`},
		{acme + `"claims": {"TZ": "UTC", "tz": "UTC"}}`, "claims.TZ: is another spelling of claims.tz"},
		{acme + `"teir": "pro"}`, `teir: is not a known field; did you mean "tier"?`},
		{acme + `"claims": [1]}`, "claims: must be an object"},
		{acme + `"claims": {"billing_day": 32}}`, "claims.billing_day: must be a day from 1 to 31"},
		{acme + `"claims": {"tz": "Paris"}}`, "claims.tz: must be the name of a time zone"},
		{acme + `"claims": {"allowance": "1,000"}}`, "claims.allowance: must be a whole number"},
		{acme + `"claims": {"allowance": 250.000}}`, "claims.allowance: must be a whole number"},
		{acme + `"claims": {"id": 1.23457E+11}}`, "claims.id: 1.23457E+11 may be a number that a spreadsheet has rounded"},
		{acme + `"claims": {"note": "` + strings.Repeat("a", maxClaims) + `"}}`, "claims: must be an object of at most"},
		{acme + `"keys": "` + secret + `"}`, "keys: must be a list"},
		{acme + `"keys": ["` + secret + `"]}`, "keys[0]: must be an object"},
		{acme + `"keys": [{"name": "ci", "key": "` + secret + `"}]}`, "keys[0].key: is not a known field"},
		{acme + `"keys": [` + key("ci", secret) + `]}`, "keys.ci: must be the key's SHA-256"},
		{acme + `"keys": [` + key("ci", hashOf("")) + `]}`, "keys.ci: is the SHA-256 of an empty key"},
		{acme + `"keys": [` + key("a/b", hashOf("k")) + `]}`, "keys: each key needs a name"},
		{acme + `"keys": [` + key("ci", hashOf("k")) + `,` + key("ci", hashOf("l")) + `]}`, "keys.ci: has the name or the hash of an earlier key"},
	} {
		m := NewManager(mirror.NewMemory())
		r, err := Form.Decode([]byte(c[0]))
		if err == nil {
			_, err = m.Put(t.Context(), start, plans, r)
		}
		if _, invalid := errors.AsType[*input.InvalidError](err); !invalid || !strings.HasPrefix(err.Error(), c[1]) || strings.Contains(err.Error(), secret) || m.Set().Len() > 0 {
			t.Errorf("%.90s:\n got %v\nwant %s", c[0], err, c[1])
		}
	}
}

func TestOnlyANewBillingDayChangesTheCalendar(t *testing.T) {
	m := NewManager(mirror.NewMemory())
	for day, step := range []struct {
		claims     string
		changedDay int
	}{{`{"billing_day":15}`, 0}, {`{"allowance":7}`, 0}, {`{"billing_day":"15"}`, 0}, {`{"billing_day":20}`, 3}} {
		r, err := m.Patch(t.Context(), start.AddDate(0, 0, day), plans, Patch{Record: Record{Account: "acme", Claims: []byte(step.claims)}})
		testbed.Must(t, err)
		who, _ := caller.NewResolver(plans.CallerSettings()).Identify(caller.Evidence{Claims: []byte(`{"sub":"a","org":"acme","billing_day":3}`)}, m.Set())
		rule, _ := plans.Quotas[0].Resolve(&plans.Quotas[0].Rules[0], &who)
		if want := start.AddDate(0, 0, step.changedDay); !r.CalendarChanged.Equal(want) || rule.Calendar.ChangedAt != want.UnixMicro() || rule.Calendar.Day == 3 {
			t.Errorf("after %s the record has %v and the rule %+v, want a change at %v", step.claims, r.CalendarChanged, rule.Calendar, want)
		}
	}
}

func TestRecordsAreSearchedInAnyCaseAndPaged(t *testing.T) {
	m := NewManager(mirror.NewMemory())
	for _, r := range []Record{withKey("ACME", "k"), {Account: "a-acme", Tier: "free"}, {Account: "acme-partner", Reason: "Trial"}, {Account: "Zoë"}} {
		put(t, m, r)
	}
	for search, want := range map[string]string{
		"acme": "ACME a-acme acme-partner", "trial acme": "acme-partner", "ZOË": "Zoë", "acme/CI": "ACME", hashOf("k")[:8]: "ACME", hashOf("k")[:7]: "",
	} {
		var got []string
		for query, more := (Query{Search: search, Limit: 1}), true; more; more = query.After != "" {
			page, err := m.Set().List(query)
			testbed.Must(t, err)
			for _, r := range page.Records {
				got = append(got, r.Account)
			}
			query.After = page.Next
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%q finds %q, want %q", search, got, want)
		}
	}
}

func BenchmarkSearchOf200000(b *testing.B) {
	m := NewManager(mirror.NewMemory())
	_, err := m.Sync(b.Context(), start, plans, Form.Of(customers(200_000)), mirror.SyncOptions{})
	testbed.Must(b, err)
	for b.Loop() {
		if page, _ := m.Set().List(Query{Search: "ORG_00000000000000123456"}); page.Total != 1 {
			b.Fatalf("found %d", page.Total)
		}
	}
}
