package policy

import (
	"slices"
	"strings"
	"testing"
	"time"

	"graphquota/internal/store/settings"
)

func TestSpellingsOfOneRule(t *testing.T) {
	want := load(t, withRule("requests: 1000000, per: 90s")).Quotas[0].Rules
	for _, keys := range []string{
		"per: 1m30s, requests: 1_000_000", "requests: 1e+06, per: 1.5m", `requests: "1000000", per: '90000ms'`,
		"requests: 1000000.0, per: 90s, algorithm: sliding_window",
	} {
		same(t, load(t, withRule(keys)).Quotas[0].Rules, want)
	}
}

func TestFilesAsEditorsSaveThem(t *testing.T) {
	want := load(t, everyKey)
	for _, text := range []string{
		"\ufeff" + everyKey, strings.ReplaceAll(everyKey, "\n", "\r\n"), "---\n" + everyKey + "...\n", everyKey + "---\n", strings.TrimSpace(everyKey),
	} {
		same(t, load(t, text), want)
	}
}

func TestScalarsKeepTheirText(t *testing.T) {
	when := load(t, withWhen("caller: [007, 12345678901234567890, 1e3, 1.10, 0x1F, no, True, 2026-01-01, 'null']")).Quotas[0].When
	same(t, when.Caller, []string{"007", "0x1F", "1.10", "12345678901234567890", "1e3", "2026-01-01", "True", "no", "null"})
}

func TestVariables(t *testing.T) {
	q := load(t, `version: 1
for_instance:
  q:
    when:
      caller:
        - ${YAML}
        - a-${LIMIT}-${EMPTY}b
        - $${LIMIT}
        - $LIMIT
        - ${FROM_FILE}
    rules:
      - requests: ${LIMIT}
        per: ${WINDOW}
      - {cost: "${LIMIT}0", per: 1s}
`).Quotas[0]
	same(t, q.When.Caller, []string{"$LIMIT", "${LIMIT}", "a-250-b", "hunter2", "{a: [b]} # ${LIMIT}"})
	same(t, []string{q.Rules[0].String(), q.Rules[1].String()}, []string{"250 requests per 5m", "2500 cost per 1s"})
}

func TestOfflineExcusesOnlyTheStore(t *testing.T) {
	offline := Options{Offline: true, LookupEnv: environment}
	p, err := Parse("p.yaml", []byte(withSetting(`store: {url: "${B}", timeout: "${A}", topology: "${A}", master_name: m, on_failure: closed}`)), offline)
	if err != nil {
		t.Fatal(err)
	}
	same(t, p.Unset, []string{"A", "B"})
	same(t, []string{p.Store.Timeout.String(), p.Store.OnFailure.String()}, []string{"100ms", "closed"})
	if _, err := Parse("p.yaml", []byte(withSetting("mode: ${A}")), offline); err == nil {
		t.Error("an unset variable outside the store was excused")
	}
}

func TestStoreURLs(t *testing.T) {
	for keys, change := range map[string]func(*Store){
		"url: memory, password: unused": func(s *Store) { s.Memory = true },
		"url: 'redis://h'":              func(s *Store) { s.Addresses = []string{"h:6379"} },
		"addresses: 'h:1', tls: {}":     func(s *Store) { s.Addresses, s.TLS = []string{"h:1"}, &settings.TLS{} },
		"url: 'valkey://:p%40ss@[::1]:7000/', password: '${EMPTY}'": func(s *Store) {
			s.Addresses, s.Password = []string{"[::1]:7000"}, "p@ss"
		},
		"url: '${URL}'": func(s *Store) {
			s.Addresses, s.Username, s.Password, s.Database, s.TLS = []string{"valkey.example:6380"}, "app", "hunter2", 2, &settings.TLS{}
		},
		"url: 'redis://u:old@a:1', password: 007, topology: cluster, addresses: ['b:1', 'a:1']": func(s *Store) {
			s.Addresses, s.Username, s.Password, s.Topology = []string{"b:1", "a:1"}, "u", "007", settings.Cluster
		},
	} {
		want := Store{Store: settings.Store{Prefix: "graphquota", Timeout: 100 * time.Millisecond, Breaker: settings.Breaker{Failures: 5, OpenFor: 5 * time.Second}}}
		change(&want)
		same(t, load(t, withSetting("store: {"+keys+"}")).Store, &want)
	}
}

func TestKeySetLocations(t *testing.T) {
	for given, want := range map[string]string{"k.json": "dir/k.json", "file:///etc/k.json": "/etc/k.json", "https://id.example/k?v=1": "https://id.example/k?v=1"} {
		jwt := load(t, withSetting("callers: {jwt: {issuer: i, audience: a, jwks: '"+given+"'}}")).Callers.JWT
		same(t, jwt[0].JWKS, want)
		// Only a file can keep a shared secret.
		same(t, slices.Contains(jwt[0].Algorithms, "HS256"), !strings.HasPrefix(want, "http"))
	}
}

func TestAnchorsAndMerges(t *testing.T) {
	same(t, load(t, `version: 1
for_instance:
  a: &base
    by: [caller]
    rules: [&rule {requests: 1, per: 1m}]
  b: &shadow {mode: shadow, by: [tier], rules: [*rule]}
  c:
    rules: [{<<: *rule, requests: 2}]
    <<: [*base, *shadow]
`), load(t, `version: 1
for_instance:
  a: {by: [caller], rules: [{requests: 1, per: 1m}]}
  b: {by: [tier], mode: shadow, rules: [{requests: 1, per: 1m}]}
  c: {by: [caller], mode: shadow, rules: [{requests: 2, per: 1m}]}
`))
}

func TestTheWeakerModeWins(t *testing.T) {
	for _, c := range [][3]Mode{{Enforce, Shadow, Shadow}, {Shadow, Enforce, Shadow}, {Shadow, Disabled, Disabled}, {Disabled, Enforce, Disabled}} {
		same(t, load(t, withQuota("mode: "+c[1].String()+", "+oneRule)+"mode: "+c[0].String()).Quotas[0].Mode, c[2])
	}
}

func TestDurationsHaveOneSpelling(t *testing.T) {
	for given, want := range map[string]string{"60s": "1m", "1m30s": "90s", "0.5s": "500ms", "24h": "1d", "1d12h": "36h", "0.5d": "12h", "0ms": "0s"} {
		if d, err := ParseDuration(given); err != nil || FormatDuration(d) != want {
			t.Errorf("%s: got %s, %v; want %s", given, FormatDuration(d), err, want)
		}
	}
	for _, unit := range []time.Duration{time.Millisecond, time.Second, time.Hour, day} {
		for want := unit; want < 2000*unit; want += unit {
			if got, err := ParseDuration(FormatDuration(want)); got != want {
				t.Fatalf("%v came back as %v, %v", want, got, err)
			}
		}
	}
}

func TestConditionsAreSpelledAsTheyAreRead(t *testing.T) {
	want := load(t, withWhen(`caller: ["a, b", "null", "x\ny", 007], claims: {"https://a.example/b": [1, "#"]}, authenticated: true, cost_above: 5`)).Quotas[0].When
	same(t, load(t, withQuota("when: "+want.String()+", "+oneRule)).Quotas[0].When, want)
}

func TestNeeds(t *testing.T) {
	const fetches = "rules: [{fetches: 1, per: 1s}]"
	for text, want := range map[string]Needs{
		withSetting("caps: {batch: 2}\ncost: {refund: true}\ngraph: {reserve_from_plan: true}"): {},
		withSetting("caps: {aliases: 0}"):                                {Document: true},
		withSetting("caps: {depth: 2}\nmode: disabled"):                  {},
		withSetting("graph: {safelist: true, persisted_queries: m}"):     {Document: true},
		withSetting("callers: {trusted_proxies: 1}"):                     {Headers: true},
		withSetting("callers: {jwt: {jwks: k, issuer: i, audience: a}}"): {Headers: true},
		withQuota("mode: disabled, by: [kind, {claim: a}], " + fetches):  {},
		withQuota("by: [kind], " + oneRule):                              {Document: true},
		withRule("concurrent: 1"):                                        {Leases: true},
		withRule("concurrent_fetches: 1"):                                {FetchLeases: true},
		withRule("entities: 1, per: 1s"):                                 {Entities: true},
		withRule("cost: 1, per: 1s") + "cost: {refund: true}":            {Document: true, Refundable: true, Refund: true},
		withQuota(fetches) + "graph: {reserve_from_plan: true}":          {Fetches: true, Plan: true},

		withQuota("when: {field: Query.b}, rules: [{fields: 1, per: 1s}]") + "cost: {refund: true}": {
			Document: true, Refundable: true, Fields: []string{"Query.b"},
		},
		withQuota("by: [{claim: z}], overrides: [{when: {claims: {z: 1, a: 2}, kind: query}, " + fetches + "}]"): {
			Document: true, FetchDocument: true, Fetches: true, Claims: []string{"a", "z"},
		},
	} {
		same(t, load(t, text).Needs(), want)
	}
}
