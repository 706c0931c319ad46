package limiter

import (
	"fmt"
	"strings"
	"testing"

	"graphquota/internal/caller"
	"graphquota/internal/policy"
)

func TestWaitsAreRoundedUp(t *testing.T) {
	g := newHarness(t, `for_instance: {q: {rules: [{requests: 1, per: 10s}]}}`)
	g.admitted(g.ask(a))
	g.refused(g.at(7.6).ask(a), NoRoom, 3)
	g.refused(g.at(9.9).ask(a), NoRoom, 1)
	g.admitted(g.at(10).ask(a))
}

func TestTheLongestWaitIsGiven(t *testing.T) {
	const minute, hour = `{requests: 5, per: 1m, algorithm: fixed_window}`, `{requests: 5, per: 1h, algorithm: fixed_window}`
	for text, want := range map[string]int64{
		`for_environment: {q: {rules: [` + minute + `]}}`:                                             15,
		`for_environment: {q: {rules: [` + minute + `, ` + hour + `]}}`:                               3555,
		`for_instance: {p: {rules: [` + minute + "]}}\nfor_environment: {q: {rules: [" + hour + `]}}`: 3555,
		`for_instance: {p: {rules: [` + hour + "]}}\nfor_environment: {q: {rules: [" + minute + `]}}`: 3555,
	} {
		g := newHarness(t, text)
		g.admits(5, 5, a)
		g.refused(g.at(45).ask(a), NoRoom, want)
	}
}

func TestRefusalsDrainNothing(t *testing.T) {
	const own, shared = `own: {by: [caller], rules: [{requests: 2, per: 1m}]}`, `shared: {rules: [{requests: 10, per: 1m}]}`
	for _, text := range []string{
		"for_environment: {" + own + ", " + shared + "}",
		"for_instance: {" + own + "}\nfor_environment: {" + shared + "}",
		"for_instance: {" + shared + "}\nfor_environment: {" + own + "}",
	} {
		g := newHarness(t, text)
		g.admits(2, 50, a)
		g.admits(2, 2, b)
		for i := range 6 {
			g.admitted(g.ask(named(fmt.Sprint(i))))
		}
		g.refused(g.ask(named("last")), NoRoom, 60)
		g.left("last", "own.requests.1m", 2)
	}
}

func TestAnOversizedRequestTakesNothing(t *testing.T) {
	g := newHarness(t, `for_environment: {q: {by: [caller], rules: [{cost: 100, per: 1m}]}}`)
	g.admitted(g.ask(a, costing(70)))
	g.refused(g.ask(a, costing(50)), NoRoom, 60)
	g.refused(g.ask(a, costing(1_000_000)), TooSmall, 0)
	g.admitted(g.ask(a, costing(30)))
}

func TestABatchCountsEachEntryAndIsRefusedWhole(t *testing.T) {
	g := newHarness(t, `for_environment: {q: {rules: [{requests: 3, per: 1m}]}}`)
	g.admits(1, 2, a, query, query)
	g.admits(1, 2, a)
}

func TestQuotasWithTheSameShapeCountApart(t *testing.T) {
	g := newHarness(t, `for_environment:
  one: {by: [caller], rules: [{requests: 3, per: 1m}]}
  two: {by: [caller], rules: [{requests: 3, per: 1m}]}`)
	g.admits(3, 5, a)
}

func TestOverrides(t *testing.T) {
	g := newHarness(t, `for_instance:
  q:
    by: [caller]
    rules: [{requests: 1, per: 1m}]
    overrides:
      - {when: {caller: health}, rules: unlimited}
      - when: {tier: [pro, enterprise]}
        rules: [{requests: 3, per: 1m}]
        overrides: [{when: {kind: mutation}, rules: [{requests: 2, per: 1m}]}]
      - {when: {caller: late}, rules: [{requests: 9, per: 1m}]}
      - {when: {claims: {groups: partner}}, rules: [{requests: 4, per: 1m}]}
      - when: {tier: trial}
        overrides: [{when: {cost_above: 10}, rules: [{requests: 0, per: 1m}]}]`)
	groups := func(id string, values ...string) caller.Caller {
		return caller.Caller{ID: id, Claims: []caller.Claim{{Name: "groups", Values: values}}}
	}
	g.admits(10, 10, named("health"))
	g.admits(3, 10, caller.Caller{ID: "late", Tier: "pro"})
	g.admits(2, 10, caller.Caller{ID: "late", Tier: "pro"}, mutation)
	g.admits(4, 10, groups("c", "partner", "staff"))
	g.admits(1, 10, groups("d", "partners"))
	g.admits(0, 10, caller.Caller{ID: "e", Tier: "trial"}, costing(11))
	g.admits(1, 10, caller.Caller{ID: "e", Tier: "trial"}, costing(10))
	g.admits(0, 10, named("e"))
}

func TestNoIdSharesAnotherCallersCount(t *testing.T) {
	g := newHarness(t, "callers: {trusted_proxies: 1}\nfor_instance: {q: {by: [caller, tier], rules: [{requests: 1, per: 1m}]}}")
	long := strings.Repeat("x", 1000)
	for _, who := range []caller.Caller{
		{Tier: "anonymous"}, {Tier: "anonymous", Address: "203.0.113.7"}, {ID: "203.0.113.7", Tier: "anonymous"},
		{ID: "~203.0.113.7", Tier: "~"}, {ID: "~", Tier: "~"}, {ID: "a|b", Tier: "c"}, {ID: "a", Tier: "b|c"}, {ID: "a%7Cb", Tier: "c"},
		{ID: long + "1"}, {ID: long + "2"},
	} {
		g.admits(1, 2, who)
	}
}

// Keys name counts in the store, so they are the same in every release.
func TestKeysAreStable(t *testing.T) {
	g := newHarness(t, "callers: {trusted_proxies: 1}\nfor_instance: {q: {by: [{claim: org}, kind, ip, tier, caller], rules: [{requests: 1, per: 1m}]}}")
	for want, who := range map[string]caller.Caller{
		"a%7C%25%7E%23|pro|203.0.113.7|query|x%2C,y": {
			ID: "a|%~#", Tier: "pro", Address: "203.0.113.7", Claims: []caller.Claim{{Name: "org", Values: []string{"x,", "y"}}},
		},
		"~2001:db8::/64|~|2001:db8::/64|query|":        {Tier: "anonymous", Address: "2001:db8::/64"},
		"#lCzG1kK70Yr7rWl2mAQ5uGOn5kI60pzgG9ZBxYqI_bU": {ID: strings.Repeat("x", 200)},
	} {
		if got := g.Choose(&who, &query, "")[0].Key; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAReloadKeepsWhatWasUsed(t *testing.T) {
	const text = `for_environment: {%s q: {by: [caller], rules: [%s {requests: %d, per: %s}]}}`
	g := newHarness(t, fmt.Sprintf(text, "", "", 5, "1m"))
	g.admits(5, 5, a)
	g.reload(fmt.Sprintf(text, "first: {rules: [{requests: 99, per: 1s}]},", "{requests: 99, per: 1h},", 5, "60s"))
	g.admits(0, 5, a)
	g.reload(fmt.Sprintf(text, "", "", 8, "1m"))
	g.admits(3, 5, a)
}

func TestAResetLeavesSharedCountsAlone(t *testing.T) {
	g := newHarness(t, `for_environment:
  own: {by: [caller], rules: [{requests: 9, per: 1m}], overrides: [{when: {tier: pro}, rules: [{requests: 2, per: 1m}]}]}
  shared: {rules: [{requests: 3, per: 1m}]}
  tiers: {by: [caller, tier], rules: [{requests: 9, per: 1m}]}`)
	pro := caller.Caller{ID: "a", Tier: "pro"}
	g.admits(2, 5, pro)
	if account := g.Balances(t.Context(), g.now, Lookup{Caller: a}); len(account.Lines) != 2 || fmt.Sprint(account.Unknown) != "[tiers]" {
		t.Errorf("got %+v", account)
	}
	if _, err := g.Reset(t.Context(), Lookup{Caller: a}); err != nil {
		t.Fatal(err)
	}
	g.admits(1, 5, pro)
}

func TestABatchThatSharesACountMeetsTheLowestLimit(t *testing.T) {
	g := newHarness(t, `for_environment:
  q: {by: [caller], keep_counts: true, rules: [{requests: 10, per: 1m}], overrides: [{when: {kind: mutation}, rules: [{requests: 3, per: 1m}]}]}`)
	g.admits(1, 2, a, query, mutation)
	g.admits(8, 20, a)
}

func TestALookupByAccountLeavesAnonymousCallersAlone(t *testing.T) {
	g := newHarness(t, `callers: {account: org}
for_environment:
  accounts: {when: {authenticated: true}, by: [account], rules: [{requests: 9, per: 1m}]}
  callers: {by: [caller], rules: [{requests: 1, per: 1m}]}`)
	anonymous := caller.Caller{Tier: caller.AnonymousTier}
	g.admitted(g.ask(anonymous))
	if lines := g.Balances(t.Context(), g.now, Lookup{Caller: caller.Caller{Account: "acme"}}).Lines; len(lines) != 1 || !lines[0].InForce {
		t.Errorf("got %+v", lines)
	}
	quotas, err := g.Reset(t.Context(), Lookup{Caller: caller.Caller{Account: "acme"}})
	if err != nil || fmt.Sprint(quotas) != "[accounts]" {
		t.Errorf("reset %v: %v", quotas, err)
	}
	g.admits(0, 1, anonymous)
}

func TestACheckSpendsNothing(t *testing.T) {
	g := newHarness(t, `for_environment: {q: {by: [caller], rules: [{cost: 100, per: 1m}]}}`)
	g.admitted(g.bill(a, costing(100)).Check())
	g.admitted(g.ask(a, costing(100)))
	g.refused(g.bill(a, costing(1)).Check(), NoRoom, 60)
}

func TestAVerdictOutlivesTheNextBillOfItsCall(t *testing.T) {
	g := newHarness(t, `for_instance: {q: {by: [caller], rules: [{requests: 5, per: 1m}]}}`)
	call := NewCall(t.Context(), g.now)
	var verdicts []Verdict
	for range 3 {
		bill := g.NewBill(call, &a)
		bill.AddOperation(&query, spendAll)
		verdicts = append(verdicts, bill.Charge(""))
	}
	for i, v := range verdicts {
		if left := v.Balances[0].Remaining; left != int64(4-i) {
			t.Errorf("verdict %d says that %d are left", i, left)
		}
	}
}

func TestAnAdjustmentGoesDownOnceAndUpPastTheLimit(t *testing.T) {
	for _, algorithm := range []string{"sliding_window", "fixed_window", "token_bucket"} {
		g := newHarness(t, `for_environment: {q: {by: [caller], rules: [{cost: 100, per: 1m, algorithm: `+algorithm+`}]}}`)
		receipt := g.ask(a, costing(60)).Charges.Receipts((*Rule).Refundable)[0]
		adjust := func(change int64) {
			g.Adjust(NewCall(t.Context(), g.now), "holder", policy.Subject{Caller: &a, Operation: &query}, []Adjustment{{receipt, change}}, Use{})
		}
		adjust(-20)
		adjust(-20)
		g.left("a", "q.cost.1m", 60)
		adjust(110)
		if line := g.Balances(t.Context(), g.now, Lookup{Caller: a}).Lines[0]; line.Used != 150 || line.Limit != 100 {
			t.Errorf("%s: got %+v, want 150 used of 100", algorithm, line)
		}
		g.admits(0, 1, a)
	}
}
