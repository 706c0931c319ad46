package admission

import (
	"fmt"
	"strings"
	"testing"

	"graphquota/internal/graphql/operation"
	"graphquota/internal/limiter"
	"graphquota/internal/reply"
)

var a, b = named("a"), named("b")

func TestOrderOfRefusals(t *testing.T) {
	g := newHarness(t, `
caps: {cost: 500, batch: 2}
for_instance: {spent: {rules: [{requests: 1, per: 1m}]}}
for_environment: {small: {rules: [{cost: 100, per: 1m}]}, banned: {when: {caller: b}, rules: [{requests: 0, per: 1m}]}}`)
	g.admitted(g.ask(a))
	g.refused(g.ask(a, costing(501)), reply.OperationTooLarge, 0)
	g.refused(g.ask(a, unknown, unknown, unknown), reply.OperationTooLarge, 0)
	g.refused(g.ask(a, costing(500)), reply.QuotaTooSmall, 0)
	g.refused(g.ask(b), reply.QuotaTooSmall, 0)
	g.refused(g.ask(a), reply.RateLimited, 60)
}

func TestALongBatchHasOneChargeForEachCount(t *testing.T) {
	g := newHarness(t, "graph: {trust_operation_names: true}\nfor_instance: {q: {by: [operation], rules: [{requests: 3, per: 1m}]}}")
	var batch []string
	for i := range 200 {
		batch = append(batch, fmt.Sprintf("query Q%d { a }", i%100))
	}
	g.admits(1, 2, a, batch...)
	g.admits(1, 2, a, "query Q99 { a }")

	for i := range maxBatchCounts {
		batch = append(batch, fmt.Sprintf("query R%d { a }", i))
	}
	g.refused(g.ask(a, batch...), reply.OperationTooLarge, 0)
}

func TestTheCountsOfAShadowQuotaRefuseNoBatch(t *testing.T) {
	g := newHarness(t, `graph: {trust_operation_names: true}
for_instance:
  trial: {mode: shadow, by: [operation], rules: [{requests: 3, per: 1m}]}
  all: {rules: [{requests: 1000, per: 1m}]}`)
	var batch []string
	for i := range maxBatchCounts {
		batch = append(batch, fmt.Sprintf("query Q%d { a }", i))
	}
	if got := g.ask(a, batch...); got.Refused() || got.Shadow.Code != reply.OperationTooLarge {
		t.Fatalf("got %+v, want only a note of the refusal", got.Verdict)
	}
	// The enforced quota has counted that batch.
	g.admits(1, 2, a, batch...)
}

func TestTheRefusalOfAnUncountedBatchTellsTheCost(t *testing.T) {
	g := newHarness(t, "caps: {batch: 5}\nresponses: {cost: extensions}")
	request := g.Admit(g.call(), &Arrival{ID: "first", Caller: a, Source: Priced{Operations: make([]operation.Facts, 1), Uncounted: true}, Sequel: PricesLate})
	if got := g.enter(*request, "second", costing(7)); got.Code != reply.OperationUnreadable || !got.CostInExtensions || got.Cost != 7 {
		t.Fatalf("got %+v, want a refusal with a cost of 7", got.Verdict)
	}
}

func TestFieldsCountEachUse(t *testing.T) {
	g := newHarness(t, `for_instance: {login: {when: {field: Mutation.login}, rules: [{fields: 5, per: 1m}]}}`)
	g.admits(1, 2, a, "mutation { a: login b: login ...F } fragment F on Mutation { c: login }")
	g.admits(9, 9, a, "mutation { logout login @skip(if: true) }")
	g.admits(2, 9, a, "mutation { login }")
}

func TestShadowCountsAsEnforceWouldAndChangesNothing(t *testing.T) {
	g := newHarness(t, `
for_instance:
  wide: {mode: shadow, by: [caller], rules: [{requests: 10, per: 1m}]}
  real: {by: [caller], rules: [{requests: 4, per: 1m}]}
for_environment:
  trial: {mode: shadow, by: [caller], rules: [{requests: 2, per: 1m}]}
  off: {mode: disabled, rules: [{requests: 0, per: 1m}]}`)
	g.admits(2, 2, a)
	verdict := g.admitted(g.ask(a)).Verdict
	if verdict.Shadow.Quota != "trial" || verdict.Shadow.RetryAfter != 60 || len(verdict.Balances) != 1 || verdict.Quotas[2].Outcome != limiter.ShadowRefused {
		t.Errorf("got %+v", verdict)
	}
	g.admits(1, 5, a)
	g.left("wide.requests.1m", 8)
	g.left("trial.requests.1m", 0)
}

func TestShadowModeHoldsBackEveryKindOfRefusal(t *testing.T) {
	g := newHarness(t, "mode: shadow\ncaps: {depth: 1}\nfor_instance: {q: {by: [caller], rules: [{cost: 5, per: 1m}]}}")
	pending := g.ask(a, unknown)
	for code, call := range map[reply.Code]Result{
		reply.OperationTooLarge:   g.ask(a, "{ a { b } }"),
		reply.QuotaTooSmall:       g.ask(a, "mutation { a }"),
		reply.OperationUnreadable: g.enter(pending, pending.Ticket.RequestID, "{"),
	} {
		if g.admitted(call).Shadow.Code != code {
			t.Errorf("got %+v, want a shadow %s", call.Verdict, code)
		}
	}
	g.left("q.cost.1m", 5)
}

func TestOnlyAnEnforcedNeedRefusesAnUnreadableOperation(t *testing.T) {
	g := newHarness(t, `for_instance:
  trial: {mode: shadow, rules: [{cost: 5, per: 1m}]}
  real: {rules: [{requests: 2, per: 1m}]}`)
	pending := g.ask(a, "{")
	g.admitted(g.enter(pending, pending.Ticket.RequestID, "{"))
	g.admits(1, 3, a, "{"+strings.Repeat("a ", 1_000_000)+"}")
}

const earlyAndLate = `for_environment:
  early: {by: [caller], rules: [{requests: 3, per: 1h}]}
  late: {by: [caller], rules: [{cost: 100, per: 1m}]}`

func TestAnUnpricedRequestIsChargedOnceForEachRule(t *testing.T) {
	g := newHarness(t, earlyAndLate)
	batch := g.admitted(g.ask(a, costing(10), unknown))
	g.left("early.requests.1h", 1)
	g.left("late.cost.1m", 100)
	g.admitted(g.enter(batch, batch.Ticket.RequestID, costing(10)))
	g.admitted(g.enter(batch, "second", costing(20)))
	g.refused(g.enter(batch, "third", "{"), reply.OperationUnreadable, 0)
	g.left("early.requests.1h", 1)
	g.left("late.cost.1m", 70)
}

func TestALateRefusalWaitsForTheEarlierRulesToo(t *testing.T) {
	g := newHarness(t, earlyAndLate)
	g.admitted(g.ask(a, costing(100)))
	for _, wait := range []int64{60, 3600} {
		pending := g.admitted(g.ask(a, unknown))
		g.refused(g.enter(pending, pending.Ticket.RequestID, costing(1)), reply.RateLimited, wait)
	}
}

func TestABatchThatWeCouldNotSeePaysForEachEntry(t *testing.T) {
	g := newHarness(t, `for_instance: {q: {rules: [{requests: 2, per: 1m}]}}`)
	uncounted := g.admitted(*g.Admit(g.call(), &Arrival{ID: "first", Source: Priced{[]operation.Facts{g.read(unknown)}, true}, Sequel: PricesLate}))
	g.admitted(g.enter(uncounted, "first", "{ a }"))
	g.admitted(g.enter(uncounted, "second", "{ a }"))
	g.refused(g.enter(uncounted, "third", "{ a }"), reply.RateLimited, 60)

	g.reload("caps: {batch: 5}")
	g.refused(g.enter(uncounted, "fourth", "{ a }"), reply.OperationUnreadable, 0)
}

func TestAnOperationThatWouldBeBilledMustHaveAPrice(t *testing.T) {
	alias := "{ " + strings.Repeat("x", 1025) + ": items(first: 3000) { id } }"
	g := newHarness(t, "callers: {account: org}\naccounts: {history: 9d}\nfor_environment: {q: {rules: [{requests: 9, per: 1m}]}}")
	for _, query := range []string{alias, "{"} {
		for _, sequel := range []Sequel{Settles, PricesLate, NoSequel} {
			r := *g.Admit(g.call(), &Arrival{ID: "r", Caller: acme, Source: Priced{Operations: []operation.Facts{g.read(query)}}, Sequel: sequel})
			if !r.Refused() && r.Ticket.Phase.AwaitsPriceLate() {
				r = g.enter(r, "r", query)
			}
			if r.Code.Status() != 400 {
				t.Errorf("%.20s with sequel %d: got %+v", query, sequel, r.Verdict)
			}
		}
	}
}

func TestAnOperationThatTheWiringHidesMeetsOnlyTheRulesThatNeedNoDocument(t *testing.T) {
	g := newHarness(t, `caps: {depth: 1}
for_instance:
  all: {rules: [{requests: 2, per: 1m}, {cost: 1, per: 1m}]}
  logins: {when: {field: Mutation.login}, rules: [{requests: 1, per: 1m}]}`)
	hidden := &Arrival{Source: Priced{Operations: []operation.Facts{{Reading: operation.Unread}}}}
	g.admitted(*g.Admit(g.call(), hidden))
	g.admitted(*g.Admit(g.call(), hidden))
	g.refused(*g.Admit(g.call(), hidden), reply.RateLimited, 60)
}

func TestARequestWithNoLaterStepTakesNoLease(t *testing.T) {
	g := newHarness(t, `for_instance: {q: {by: [caller], rules: [{concurrent: 1}]}}`)
	g.admitted(*g.Admit(g.call(), &Arrival{Caller: a, Source: Priced{Operations: []operation.Facts{g.read("{ a }")}}, Sequel: NoSequel}))
	g.left("q.concurrent", 1)
}
