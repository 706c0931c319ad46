package policy

import (
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"graphquota/internal/caller"
	"graphquota/internal/graphql/operation"
	"graphquota/internal/store/counter"
)

// laterKeys has the keys for accounts and plans. everyKey has the others.
const laterKeys = `version: 1
callers:
  account: [org, {context: partner}]
  trusted_proxies: 1
  jwt: {jwks: jwks.json, issuer: i, audience: a, audience_claim: client_id}
  api_keys: {header: X-API-Key}
graph:
  schema_from_router: true
  persisted_queries: [web.json, ios.json.gz]
  safelist: true
  safelist_except: {scope: explorer}
caps:
  depth: 12
  batch: 5
  overrides:
    - {when: {introspection: true}, depth: 20}
    - {when: {tier: internal}, depth: unlimited, batch: 50}
cost:
  requires: true
  lists:
    MenuItem.children: {size: 2}
    Query.search: {arguments: [page.size], fields: [hits]}
accounts:
  records: true
  grants: true
  history: 400d
  webhook: {url: "https://billing.example/hooks", secret: whsec_MDEyMzQ1Njc4OTAxMjM0NTY3ODkwMTIz}
responses: {cost: extensions, quotes: true}
store: {url: "rediss://valkey.example", password_file: password, tls: {server_name: valkey.example}}
for_environment:
  allowance:
    by: [account]
    keep_counts: true
    calendar: {day: {claim: billing_day}, zone: Europe/Paris}
    notify: [100%, 80%]
    message: >
      See https://example.com/plans
      for more.
    rules: [{cost: 100, per: 1mo}, {requests: 10, per: 1d}]
    overrides:
      - when: {tier: pro}
        rules: [{cost: {claim: monthly_cost, default: 500}, per: month}]
  logins:
    when: {field: Mutation.login, not: {ip: [198.51.100.0/24, "2001:db8::/112"]}}
    by: [{argument: input.email}]
    rules: [{fields: 5, per: 15m}]
  keys:
    by: [{context: api_key}]
    rules: [{requests: {context: rate, default: 5}, per: 1s, algorithm: token_bucket}]
    overrides:
      - when: {account: acme, context: {api_key: "${SECRET}"}, ip: 203.0.113.7, scope: bulk, not: {kind: mutation}}
        rules: [{requests: 9, per: 1s}]
  pricing:
    when: {subgraph: legacy}
    rules: [{fetches: 120, per: 1s}, {concurrent_fetches: 8}]
    fair: {by: [account], reserve: 12.5%}
chain: {url: "http://127.0.0.1:8090", stages: [RouterRequest], timeout: 500ms}
`

// saleKeys has the keys for selling a plan.
const saleKeys = `version: 1
for_instance:
  allowance:
    was: monthly
    by: [caller]
    calendar: {anchor: "2027-01-15T09:30:00-05:00", zone: {claim: tz, default: America/New_York}}
    rules: [{cost: 100, per: 1mo, overage: 12.5%}, {requests: 0, per: 1mo, overage: unlimited}]
    overrides: [{when: {tier: pro}, rules: [{cost: 500, per: 1mo, overage: {context: cap, default: 100}}]}]
  streams: {by: [caller], rules: [{subscriptions: 20}, {events: 600, per: 1m}]}
`

func TestSaleKeysAreRead(t *testing.T) {
	q := load(t, saleKeys).Quotas[0]
	same(t, q.Calendar.String(), "anchor 2027-01-15T09:30:00-05:00 in America/New_York (or as claim tz says)")
	same(t, []string{q.Rules[0].String(), q.Rules[1].String(), q.Overrides[0].Rules[0].String()}, []string{
		"100 cost per 1mo, overage 12.5%", "0 requests per 1mo, overage unlimited", "500 cost per 1mo, overage 100 (or as context cap says)",
	})
}

func TestLaterKeysAreRead(t *testing.T) {
	p := load(t, laterKeys)
	same(t, p.Graph.Manifests, []string{"dir/web.json", "dir/ios.json.gz"})
	same(t, p.Callers.JWT[0].AudienceClaim, "client_id")
	same(t, p.Cost.Lists, map[string]operation.List{
		"MenuItem.children": {Size: new(int64(2))}, "Query.search": {Arguments: []string{"page.size"}, Fields: []string{"hits"}},
	})
	same(t, p.Accounts, Accounts{Records: true, Grants: true, History: 400 * day, Webhook: &Webhook{
		"https://billing.example/hooks", [][]byte{[]byte("012345678901234567890123")},
	}})
	same(t, p.Quotas[0].Notify, []int{80, 100})
	same(t, p.Quotas[0].Message, "See https://example.com/plans for more.")
	same(t, p.Quotas[0].Overrides[0].Rules[0].String(), "500 cost per 1mo (or as claim monthly_cost says)")
	same(t, p.Quotas[2].Overrides[0].When.String(),
		`{account: acme, context: {api_key: "${SECRET}"}, ip: 203.0.113.7/32, scope: bulk, not: {kind: mutation}}`)
	same(t, p.Needs(), Needs{
		Document: true, Headers: true, Fetches: true, FetchLeases: true, Refundable: true, Schema: true,
		CostHeader: true, CostExtension: true, Quotes: true, Grants: true, History: true, ExactAddress: true,
		Context: []string{"api_key"}, Scopes: []string{"bulk", "explorer"}, Fields: []string{"Mutation.login"}, Subgraphs: []string{"legacy"},
		Numbers:   []Source{{Claim: "billing_day"}, {Claim: "monthly_cost"}, {Context: "rate"}},
		Arguments: []operation.ArgumentKey{{Field: "Mutation.login", Paths: []string{"input.email"}}},
	})
	same(t, p.ContextKeys(), []string{"api_key", "client_id", "partner", "plan_tier", "rate"})
}

// Like TestRuleIDsNeverChange, this pins the stored format.
func TestRuleIDsOfLaterKeysNeverChange(t *testing.T) {
	same(t, ruleIDs(load(t, laterKeys)), []string{
		"fd6df3162145c882", "cce0445359284e92", "fd6df3162145c882", "0301ea2333c7f57b",
		"bb63bcdc44d9c069", "fd672f2da4e5bff0", "e5a97747d5d1e2aa", "aeb74fc2d3246075",
	})
}

func TestWhichPlanEditsKeepACount(t *testing.T) {
	for _, c := range []struct {
		before, after string
		keeps         bool
	}{
		{"rules: [{cost: 1, per: 1mo}]", "rules: [{cost: {claim: n, default: 2}, per: month}], calendar: {day: 9, zone: Asia/Tokyo}", true},
		{"rules: [{cost: 1, per: 1d, algorithm: fixed_window}]", "rules: [{cost: 1, per: 24h, algorithm: fixed_window}], calendar: {zone: Asia/Tokyo}", true},
		{oneRule, oneRule + ", fair: {by: caller}", true},
		{oneRule, oneRule + ", keep_counts: true", true},
		{"rules: [{cost: 1, per: 1mo}]", "rules: [{cost: 1, per: 31d, algorithm: fixed_window}]", false},
		{oneRule + ", by: {claim: a}", oneRule + ", by: {context: a}", false},
	} {
		if kept := slices.Equal(ruleIDs(load(t, withQuota(c.before))), ruleIDs(load(t, withQuota(c.after)))); kept != c.keeps {
			t.Errorf("%s to %s: keeps its count = %v, want %v", c.before, c.after, kept, c.keeps)
		}
	}
	const overrides = ", overrides: [{when: {tier: a}, rules: [{requests: 2, per: 1s}], overrides: [{when: {caller: b}, rules: [{requests: 3, per: 1s}, {requests: 3, per: 1m}]}]}]"
	same(t, len(sortedSet(ruleIDs(load(t, withQuota(oneRule+overrides))))), 4)
	same(t, len(sortedSet(ruleIDs(load(t, withQuota(oneRule+overrides+", keep_counts: true"))))), 2)
}

func TestRulesAsAStoreCountsThem(t *testing.T) {
	p := load(t, laterKeys)
	allowance, pricing := p.Quotas[0], p.Quotas[3]
	paris := allowance.Calendar.Zone
	same(t, paris.String(), "Europe/Paris")
	for _, c := range []struct {
		quota *Quota
		rule  int
		want  counter.Rule
	}{
		{allowance, 0, counter.Rule{Algorithm: counter.FixedWindow, Limit: 100, Per: 31 * day, Calendar: counter.Calendar{Period: counter.Monthly, Day: 1, DefaultDay: true, Zone: paris}, OwnCalendar: true, Former: &allowance.Rules[0].Former}},
		{allowance, 1, counter.Rule{Algorithm: counter.FixedWindow, Limit: 10, Per: day, Calendar: counter.Calendar{Period: counter.Daily, Days: 1, Zone: paris}}},
		{pricing, 0, counter.Rule{Algorithm: counter.SlidingWindow, Limit: 120, Per: time.Second, Reserve: 1250}},
		{pricing, 1, counter.Rule{Algorithm: counter.Lease, Limit: 8, Per: time.Minute, Reserve: 1250}},
	} {
		rule := &c.quota.Rules[c.rule]
		c.want.ID = rule.ID
		same(t, c.quota.CounterRule(rule), c.want, cmp.Comparer(func(a, b *time.Location) bool { return a == b }))
	}
	same(t, load(t, withRule("requests: 1, per: 1mo")).Quotas[0].Rules[0].Algorithm, FixedWindow)
}

func TestLimitsAndDaysThatCallersBring(t *testing.T) {
	p := load(t, laterKeys)
	q, rule := p.Quotas[0], &p.Quotas[0].Overrides[0].Rules[0]
	for _, c := range []struct {
		claims   string
		limit    int64
		day      int
		unusable string
	}{
		{`{}`, 500, 1, ""},
		{`{"monthly_cost": null, "billing_day": null}`, 500, 1, ""},
		{`{"monthly_cost": 7, "billing_day": 31}`, 7, 31, ""},
		{`{"monthly_cost": "0070", "billing_day": "09"}`, 70, 9, ""},
		{`{"monthly_cost": 5e6, "billing_day": 2.0}`, 5_000_000, 2, ""},
		{`{"monthly_cost": 0}`, 0, 1, ""},
		{`{"monthly_cost": 1000000000000000}`, counter.MaxLimit, 1, ""},
		{`{"billing_day": 0}`, 500, 1, "billing_day"},
		{`{"billing_day": 32, "monthly_cost": 7}`, 7, 1, "billing_day"},
	} {
		who := resolve(p, "", c.claims, "")
		got, unusable := q.Resolve(rule, who)
		if got.Limit != c.limit || got.Calendar.Day != c.day || unusable.Claim != c.unusable {
			t.Errorf("%s: got %d, day %d and %v unusable; want %d, %d and %q", c.claims, got.Limit, got.Calendar.Day, unusable, c.limit, c.day, c.unusable)
		}
	}
	who := resolve(p, "", `{"monthly_cost": 7, "billing_day": 31}`, "")
	same(t, testing.AllocsPerRun(10, func() { q.Resolve(rule, who) }), 0)
	for value := range strings.FieldsSeq(`-1 1.5 1e99 1000000000000001 "" "+5" "1e3" "5.0" "1_000" "99999999999999999999" true [5] {}`) {
		if got, unusable := q.Resolve(rule, resolve(p, "", `{"monthly_cost":`+value+`}`, "")); got.Limit != 500 || unusable.IsZero() {
			t.Errorf("%s: got %d and %v unusable; want the default, and its source", value, got.Limit, unusable)
		}
	}
}

func TestCalendarsAndOveragesThatCallersBring(t *testing.T) {
	p := load(t, withQuota(`calendar: {anchor: {claim: a}, zone: {claim: z, default: Asia/Tokyo}},
    rules: [{cost: 10, per: 1mo, overage: {claim: o, default: 50%}}, {cost: 5, per: 7d, algorithm: fixed_window}]`))
	q, now := p.Quotas[0], time.Date(2027, 3, 1, 0, 0, 0, 0, time.UTC)
	for _, c := range []struct {
		claims, monthEnd, weekEnd string
		capacity                  int64
		unusable                  string
	}{
		{`{}`, "04-01 00:00 JST", "03-04 00:00 JST", 15, ""},
		{`{"a": 1800000000, "z": "UTC", "o": 0}`, "03-15 08:00 UTC", "03-04 00:00 UTC", 10, ""},
		{`{"a": "1800000000", "z": "America/New_York", "o": "7"}`, "03-15 03:00 EDT", "03-04 00:00 EST", 17, ""},
		{`{"a": "2026-08-31T23:30:00.5+02:00", "z": "America/Argentina/Buenos_Aires"}`, "03-31 18:30 -03", "03-04 00:00 -03", 15, ""},
		{`{"a": 1800000000000}`, "04-01 00:00 JST", "03-04 00:00 JST", 15, "a"},
		{`{"a": 15}`, "04-01 00:00 JST", "03-04 00:00 JST", 15, "a"},
		{`{"z": "Local"}`, "04-01 00:00 JST", "03-04 00:00 JST", 15, "z"},
		{`{"z": "Europe//Paris"}`, "04-01 00:00 JST", "03-04 00:00 JST", 15, "z"},
		{`{"o": "2027-01-15T00:00:00Z"}`, "04-01 00:00 JST", "03-04 00:00 JST", 15, "o"},
	} {
		who := resolve(p, "", c.claims, "")
		month, unusable := q.Resolve(&q.Rules[0], who)
		week, _ := q.Resolve(&q.Rules[1], who)
		end := func(r counter.Rule) string {
			_, end := r.Calendar.Window(now)
			return end.Format("01-02 15:04 MST")
		}
		if end(month) != c.monthEnd || end(week) != c.weekEnd || month.Capacity() != c.capacity || unusable.Claim != c.unusable {
			t.Errorf("%s: got %s, %s, %d and %v unusable; want %+v", c.claims, end(month), end(week), month.Capacity(), unusable, c)
		}
	}
}

func TestAChangeOfPlanKeepsTheMonth(t *testing.T) {
	const month = "rules: [{cost: 1, per: 1mo}]"
	quota := func(setting string, whens ...string) *Quota {
		var overrides []string
		for _, when := range whens {
			overrides = append(overrides, "{when: {"+when+"}, "+month+"}")
		}
		return load(t, withQuota(setting+month+", overrides: ["+strings.Join(overrides, ", ")+"]")+"callers: {account: org}\n").Quotas[0]
	}
	whens := []string{"tier: pro", "tier: [pro, team], account: acme", "not: {tier: free}", "scope: bulk, tier: pro", "scope: bulk, tier: [pro, team]"}
	usual, own, all := quota("", whens...), quota("keep_counts: false, ", whens...), quota("keep_counts: true, ", whens...)
	for i, when := range whens {
		sharer := usual.Rules[0]
		if i > 2 {
			sharer = usual.Overrides[3].Rules[0]
		}
		before, now := own.Overrides[i].Rules[0], usual.Overrides[i].Rules[0]
		if now.ID != sharer.ID || before.Shared || before.Former != nil || !slices.Contains(sharer.Former, before.ID) {
			t.Errorf("%s: the rule was %+v and is %+v, beside %+v", when, before, now, sharer)
		}
		if kept := all.Rules[0]; !slices.Contains(kept.Former, before.ID) || now.ID != kept.ID && !slices.Contains(kept.Former, now.ID) {
			t.Errorf("%s: keep_counts: true leaves a count behind: %+v", when, kept)
		}
	}
	if usual.Overrides[3].Rules[0].ID == usual.Rules[0].ID {
		t.Error("an override for a scope has no count of its own")
	}

	many := []string{"tier: pro"}
	for i := range 100 {
		many = append(many, "account: a"+strconv.Itoa(i))
	}
	usual, own = quota("", many...), quota("keep_counts: false, ", many...)
	same(t, usual.Overrides[100].Rules[0].Former, []string{own.Overrides[100].Rules[0].ID, own.Overrides[0].Rules[0].ID})
}

func TestARenamedQuotaKeepsItsCounts(t *testing.T) {
	renamed := strings.Replace(laterKeys, "  allowance:\n", "  plan:\n    was: [allowance, monthly]\n", 1)
	same(t, ruleIDs(load(t, renamed)), ruleIDs(load(t, laterKeys)))
}

func TestABucketFollowsItsCallersLimit(t *testing.T) {
	for _, c := range []struct {
		burst, rate string
		want        int64
	}{{"", "40", 40}, {", burst: 900", "40", 900}, {", burst: 900", "1", 366}, {", burst: 900", "0", 0}} {
		q := load(t, withRule("requests: {context: rate, default: 5}, per: 1d, algorithm: token_bucket"+c.burst)).Quotas[0]
		var who caller.Caller
		who.SetContext("rate", c.rate)
		if got, _ := q.Resolve(&q.Rules[0], &who); got.Burst != c.want {
			t.Errorf("%q at a rate of %s: the burst is %d, want %d", c.burst, c.rate, got.Burst, c.want)
		}
	}
}

func TestAWebhookMayHaveSeveralSecrets(t *testing.T) {
	p := load(t, withSetting("accounts: {webhook: {url: 'https://h.example', secret: [whsec_bmV3, b2xk]}}"))
	same(t, p.Accounts.Webhook.Keys, [][]byte{[]byte("new"), []byte("old")})
}

func TestTheWebhooksVariablesMayBeUnsetOffline(t *testing.T) {
	text := []byte(withSetting(`accounts: {webhook: {url: "${HOOK}", secret: "${HOOK_SECRET}"}}`))
	p, err := Parse("p.yaml", text, Options{Offline: true, LookupEnv: environment})
	if err != nil {
		t.Fatal(err)
	}
	same(t, p.Unset, []string{"HOOK", "HOOK_SECRET"})
	same(t, len(problemsOf(t, string(text))), 2)
}

func TestOneMistakeInALaterKeyIsOneProblem(t *testing.T) {
	const (
		proxies = "callers: {trusted_proxies: 1}\n"
		hook    = "accounts: {webhook: {url: 'https://h.example', secret: whsec_c2VjcmV0}}\n"
		monthly = "rules: [{requests: 1, per: 1mo}], "
	)
	for _, c := range []struct{ text, want string }{
		{withWhen("account: a"), "3:14: account needs callers.account"},
		{withQuota("by: account, " + oneRule), "by account needs callers.account"},
		{withWhen("not: {not: {ip: 203.0.113.7}}"), "3:26: ip needs callers.trusted_proxies"},
		{withWhen("ip: 203.0.113.7/24") + proxies, "is not the start of its range, which is 203.0.113.0/24"},
		{withWhen("ip: '203.0.113.7, 203.0.113.8'") + proxies, "is not an address or a CIDR range"},
		{withWhen("ip: []") + proxies, "ip is an empty list"},
		{withWhen("scope: read write"), "is not one scope"},
		{withWhen("not: {}"), "not is empty"},
		{withWhen("context: {}"), "context is empty"},
		{withWhen("context: {key: }"), "has no value"},
		{withWhen("not: {subgraph: a}"), "subgraph is known only for a fetch"},
		{withWhen("not: {field: User.name}"), "is not a root field"},
		{withQuota("by: [{claim: a, context: b}], " + oneRule), "an entry of by takes one key"},
		{withQuota("when: {field: Query.a}, by: {argument: a}, " + oneRule), "kept by argument counts fields"},
		{withQuota("by: {argument: a}, rules: [{fields: 1, per: 1s}]"), "add when: {field"},

		{withSetting("caps: {overrides: [{depth: 1}]}"), "needs when"},
		{withSetting("caps: {overrides: [{when: {tier: a}}]}"), "names no cap"},
		{withSetting("caps: {overrides: [{when: {tier: a}, depth: none}]}"), "is not a whole number"},
		{withSetting("caps: {overrides: [{when: {not: {kind: query}}, batch: 5}]}"), "checked before its operations are read"},
		{withSetting("caps: {overrides: [{when: {subgraph: a}, depth: 5}]}"), "these conditions apply to a client request"},
		{withSetting("caps: {overrides: [{when: {persisted: true}, depth: 5}]}"), "persisted needs a manifest"},
		{withSetting("graph: {safelist_except: {tier: a}}"), "safelist_except needs a safelist"},
		{withSetting("graph: {persisted_queries: []}"), "is an empty list"},
		{withSetting("cost: {lists: {Query.a: {}}}"), "give size, arguments or fields"},
		{withSetting("cost: {lists: {Query.a: {fields: 'hits {'}}}"), "does not name fields"},
		{withSetting("cost: {lists: {Query.a: 5}}"), "takes a mapping"},

		{withSetting("store: {url: memory}\naccounts: {history: 30d}"), "history needs callers.account"},
		{withSetting("callers: {account: org}\naccounts: {history: 30d}"), "accounts.history needs a store"},
		{withSetting("accounts: {grants: true}"), "accounts.grants needs a store"},
		{withSetting("accounts: {history: 36h}"), "is not a number of days"},
		{withSetting("accounts: {webhook: {url: 'https://h.example'}}"), "webhook needs secret"},
		{withSetting("accounts: {webhook: {url: 'h.example/hunter2', secret: c2VjcmV0}}"), "url is not an http(s) URL"},
		{withSetting("accounts: {webhook: {url: 'https://h.example', secret: 'hunter2!'}}"), "secret is not base64"},
		{withSetting("responses: {cost: true}"), "use none, header or extensions"},

		{withRule("requests: 1, per: 3mo"), "write 1mo for one calendar month"},
		{withRule("requests: 1, per: 1mo, algorithm: token_bucket, burst: 5"), "a calendar month is a fixed window"},
		{withRule("concurrent: 1, lease: 1mo"), "is not a duration"},
		{withRule("requests: {claim: a}, per: 1s"), "a limit needs default"},
		{withRule("requests: {default: 1}, per: 1s"), "needs either claim or context"},
		{withRule("requests: {claim: a, context: b, default: 1}, per: 1s"), "needs either claim or context"},
		{withQuota(monthly + "calendar: {day: 32}"), "use a number from 1 to 31"},
		{withQuota(monthly + "calendar: {zone: Paris}"), "is not a time zone"},
		{withQuota(monthly + "calendar: {zone: Local}"), "is not a time zone"},
		{withQuota("rules: [{requests: 1, per: 1d}], calendar: {zone: UTC}"), "this quota has neither"},
		{withQuota("rules: [{requests: 1, per: 1d, algorithm: fixed_window}], calendar: {day: 2}"), "has no 1mo rule"},
		{withQuota("rules: [{requests: 1, per: 2mo}], calendar: {day: 2}"), "is not a window"},
		{withQuota(monthly + "notify: 80%"), "notify needs a webhook"},
		{withQuota(oneRule+", notify: 80%") + hook, "notify watches fixed windows"},
		{withQuota(monthly+"notify: [0.8]") + hook, "is not a percentage"},
		{withQuota(monthly+"notify: [1200%]") + hook, "from 1% to 1000%"},
		{withRule("requests: 1, per: 1d, overage: 5"), "this is not a 1mo rule"},
		{withRule("concurrent: 1, overage: 5"), "this is not a 1mo rule"},
		{withRule("requests: 1, per: 1mo, overage: true"), "is not an overage"},
		{withRule("requests: 1, per: 1mo, overage: -5"), "is out of range"},
		{withRule("requests: 1, per: 1mo, overage: -5%"), "is not a percentage"},
		{withRule("requests: 1, per: 1mo, overage: {claim: a}"), "an overage needs default"},
		{withQuota(monthly + "calendar: {anchor: 2027-01-15}"), "is not a moment"},
		{withQuota(monthly + "calendar: {anchor: 15}"), "is not a moment"},
		{withQuota(monthly + "calendar: {anchor: 1800000000000}"), "is not a moment"},
		{withQuota(monthly + "calendar: {anchor: 1800000000, day: 2}"), "keep one of them"},
		{withQuota(monthly + "calendar: {zone: {claim: tz, default: Paris}}"), "is not a time zone"},
		{withQuota("rules: [{requests: 1, per: 7d, algorithm: fixed_window}], calendar: {anchor: {claim: a}}"), "has no 1mo rule"},
		{withQuota(oneRule + ", was: q"), "is already a name of the quota on line"},
		{withQuota(oneRule + ", was: [a, a]"), "is already a name"},
		{withQuota(oneRule + ", was: a.b"), "cannot name a quota"},
		{withQuota(monthly + "message: " + strings.Repeat("x", 501)), "longer than 500 characters"},
		{withQuota(monthly + `message: "a\eb"`), "has a control character"},

		{withQuota(oneRule + ", fair: {reserve: 20%}"), "fair needs by"},
		{withQuota(oneRule + ", fair: {by: []}"), "a single member"},
		{withQuota(oneRule + ", fair: {by: [calller]}"), `did you mean "caller"?`},
		{withQuota(oneRule + ", by: caller, fair: {by: caller}"), "a single member"},
		{withQuota(oneRule + ", fair: {by: {argument: a}}"), "an argument cannot name a member"},
		{withQuota(oneRule + ", fair: {by: ip}"), "by ip needs callers.trusted_proxies"},
		{withQuota(oneRule + ", fair: {by: subgraph}"), "subgraph is known only for a fetch"},
		{withQuota(oneRule + ", fair: {by: caller, reserve: 100%}"), "less than 100%"},
		{withQuota(monthly + "fair: {by: caller}"), "this rule is a fixed_window"},
	} {
		got := problemsOf(t, c.text)
		if len(got) != 1 || got[0].Line == 0 || got[0].Remedy == "" || !strings.Contains(got.Error(), c.want) || strings.Contains(got.Error(), "hunter2") {
			t.Errorf("%s\n got: %v\nwant: one problem with a place, a remedy, no secret and %q", c.text, got, c.want)
		}
	}
}
