package admission

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"graphquota/internal/accounts/grants"
	"graphquota/internal/accounts/mirror"
	"graphquota/internal/caller"
	"graphquota/internal/graphql/operation"
	"graphquota/internal/limiter"
	"graphquota/internal/overload"
	"graphquota/internal/reply"
	"graphquota/internal/store/ledger"
)

const accountsOn = "callers: {account: org}\naccounts: {grants: true, history: 30d}\n"

var acme = caller.Caller{ID: "a", Account: "acme"}

// billing is a harness with grants, which adds up what the account acme uses.
type billing struct {
	*harness
	manager *grants.Manager
	used    Use
}

func newBilling(t *testing.T, text string) *billing {
	b := &billing{harness: newHarness(t, accountsOn), manager: grants.NewManager(mirror.NewMemory())}
	b.options.Grants, b.options.Observers = b.manager.Set, []Observer{b}
	b.reload(accountsOn + text)
	if err := b.manager.Refresh(t.Context(), b.now); err != nil {
		t.Fatal(err)
	}
	book := b.options.Environment.(ledger.Book)
	t.Cleanup(func() {
		var stored ledger.Counts
		err := book.Days(t.Context(), ledger.Account{Name: "acme"}, ledger.DayOf(epoch), ledger.DayOf(b.now), func(row ledger.Row) error {
			stored = stored.Plus(row.Counts)
			return nil
		})
		if u := b.used; err != nil || stored != (ledger.Counts{Requests: u.Requests, Cost: u.Cost, Refused: u.Refused}) {
			t.Errorf("the history has %+v, and the steps used %+v: %v", stored, u, err)
		}
	})
	return b
}

func (b *billing) Observe(r *Result) {
	if u := r.Use; r.Ticket.Caller.Account == "acme" {
		b.used = Use{b.used.Requests + u.Requests, b.used.Cost + u.Cost, b.used.Refused + u.Refused, b.used.Unpriced + u.Unpriced}
	}
}

func (b *billing) grant(body string, seconds time.Duration) {
	b.Helper()
	until := epoch.Add(seconds * time.Second).UTC().Format(time.RFC3339)
	grant, err := grants.Decode(fmt.Appendf(nil, `{"account": "acme", "reason": "test", "until": %q, %s}`, until, body))
	if err == nil {
		_, err = b.manager.Put(b.Context(), b.now, b.policy, grant)
	}
	if err != nil {
		b.Fatal(err)
	}
}

func (b *billing) history(requests, cost, refused int64) {
	b.Helper()
	if want := (Use{requests, cost, refused, b.used.Unpriced}); b.used != want {
		b.Fatalf("got %+v, want %+v", b.used, want)
	}
}

func TestRetryAfterAllowsForAGrantThatEndsFirst(t *testing.T) {
	// The charges are made at 0, 10, 20 and 30 s, and each is freed a minute later.
	for until, want := range map[time.Duration]int64{3600: 20, 50: 40, 60: 40, 61: 20} {
		b := newBilling(t, `for_instance: {q: {by: [account], rules: [{requests: 2, per: 1m}]}}`)
		b.grant(`"quota": "q", "times": 2`, until)
		for i := range 4 {
			b.admitted(b.at(float64(10 * i)).ask(acme))
		}
		b.refused(b.at(40).ask(acme), reply.RateLimited, want)
		b.admitted(b.at(float64(40 + want)).ask(acme))
	}
}

func TestRetryAfterEndsWithAGrantThatLowersTheLimit(t *testing.T) {
	b := newBilling(t, `for_instance: {q: {by: [account], rules: [{requests: 5, per: 1h}]}}`)
	b.grant(`"quota": "q", "limits": {"requests/1h": 1}`, 30)
	b.admitted(b.ask(acme))
	refusal := b.ask(acme)
	b.refused(refusal, reply.RateLimited, 30)
	if !strings.Contains(refusal.Message, "is 1 per 1h") || refusal.Balances[0].Limit != 1 {
		t.Errorf("the client is not told the granted limit: %+v", refusal.Verdict)
	}
	b.at(30).admits(4, 9, acme)
}

func TestABlockComesFirstAndHoldsInShadowMode(t *testing.T) {
	b := newBilling(t, "mode: shadow\ncaps: {batch: 1}\nfor_instance: {q: {by: [account], rules: [{requests: 5, per: 1h}]}}")
	b.grant(`"block": true`, 30)
	b.refused(b.ask(acme, "{ a }", "{ b }"), reply.CallerBlocked, 0)
	b.admitted(b.ask(caller.Caller{ID: "acme"}))
	b.admitted(b.at(30).ask(acme))
}

func TestUseCountsARequestOnce(t *testing.T) {
	b := newBilling(t, `cost: {refund: true}
caps: {cost: 500}
for_environment:
  own: {by: [account], rules: [{cost: 100, per: 7d}]}
  subgraphs: {rules: [{fetches: 0, per: 1m}]}`)
	first := b.admitted(b.ask(acme, costing(60)))
	b.admitted(b.ask(named("no account"), costing(5)))
	b.history(1, 60, 0)
	b.refused(b.ask(acme, costing(30), costing(30)), reply.RateLimited, b.ask(acme, costing(50)).RetryAfter)
	b.refused(b.ask(acme, costing(501)), reply.OperationTooLarge, 0)
	b.history(1, 60, 3)

	late, tooDear, rejected := b.ask(acme, unknown), b.ask(acme, unknown), b.ask(acme, costing(7))
	b.history(4, 67, 3)
	b.at(86_400)
	b.admitted(b.enter(late, late.Ticket.RequestID, costing(10)))
	b.enter(tooDear, tooDear.Ticket.RequestID, costing(99))
	b.history(3, 77, 4)
	b.finish(first, Ending{Ran: true, Measured: true, Used: 20})
	b.EndRequest(b.call(), rejected.Ticket, true, Answer{})
	b.history(3, 30, 4)
}

func TestUseHasWhatShadowModeLetsRun(t *testing.T) {
	b := newBilling(t, "mode: shadow\ncaps: {cost: 50}\nfor_environment: {own: {by: [account], rules: [{requests: 1, per: 1d}]}}")
	b.admits(3, 3, acme, costing(10))
	b.admitted(b.ask(acme, costing(70)))
	pending := b.ask(acme, "{")
	b.admitted(b.enter(pending, pending.Ticket.RequestID, "{"))
	b.history(5, 100, 0)
	if b.used.Unpriced != 1 {
		t.Errorf("%d requests were reported as unpriced, want 1", b.used.Unpriced)
	}
}

func TestARefusalByAMonthGivesTheDateAndTheQuotasMessage(t *testing.T) {
	g := newHarness(t, `for_environment:
  q: {by: [caller], calendar: {zone: Europe/Paris}, message: "Wait. Retry in March.", rules: [{requests: 1, per: 1mo}]}`)
	g.admitted(g.ask(a))
	refusal := g.ask(a).WithWait(2_000_000)
	const want = "Rate limit exceeded: the limit on requests in quota 'q' is 1 per 1mo. It resets at 2027-02-01T00:00:00+01:00. " +
		"Wait. Retry in March. Retry in 2000000 seconds."
	if refusal.Message != want || refusal.ResetAt != "2027-01-31T23:00:00Z" {
		t.Errorf("got %+v", refusal)
	}
}

func TestASpentShareIsToldFromASpentQuota(t *testing.T) {
	g := newHarness(t, `for_environment: {q: {rules: [{requests: 10, per: 1m}], fair: {by: [caller], reserve: 20%}}}`)
	g.admits(8, 20, a)
	if refusal := g.ask(a); refusal.Shortage != limiter.OverShare || !strings.Contains(refusal.Message, "your share") || len(refusal.Balances) > 0 {
		t.Errorf("got %+v", refusal.Verdict)
	}
	g.refused(g.ask(b, strings.Fields(strings.Repeat("{a} ", 9))...), reply.QuotaTooSmall, 0)
	g.admitted(g.ask(b))
	g.admitted(g.ask(named("c")))
	if refusal := g.ask(named("d")); refusal.Code != reply.RateLimited || refusal.Shortage != limiter.Spent {
		t.Errorf("got %+v", refusal.Verdict)
	}
	if line := g.limiter.Balances(t.Context(), g.now, limiter.Lookup{Caller: a}).Lines[0]; line.Used != 10 || line.Share.Used != 8 {
		t.Errorf("got %+v", line)
	}
}

func (b *billing) statement(limit, used, over int64) {
	b.Helper()
	var got []ledger.Statement
	err := b.options.Environment.(ledger.Book).Statements(b.Context(), b.now, ledger.Account{}, func(s ledger.Statement) error {
		got = append(got, s)
		return nil
	})
	if err != nil || len(got) != 1 || got[0].Limit != limit || got[0].Used != used || got[0].Over != over {
		b.Fatalf("got %+v and %v, want one statement with the limit %d, %d used and %d over", got, err, limit, used, over)
	}
}

const soldPlan = `cost: {refund: true, surcharge: true}
for_environment:
  q:
    by: [account]
    rules: [{cost: 100, per: 1mo, overage: unlimited}]
    overrides: [{when: {caller: special}, rules: [{cost: 100, per: 1mo, overage: unlimited}]}]`

func TestAnEstimateThatSpansATopUpErasesOnlyItsOwnOverage(t *testing.T) {
	b := newBilling(t, soldPlan)
	b.ask(acme, costing(600))
	b.at(1)
	b.grant(`"id": "first", "quota": "q", "add": {"cost/1mo": 400}`, 9999)
	batch := b.at(2).ask(acme, costing(250), costing(250))
	first, second := b.enter(batch, batch.Ticket.RequestID, costing(250)), b.enter(batch, "second", costing(250))
	b.statement(500, 1100, 600)
	b.at(3)
	b.grant(`"id": "second", "quota": "q", "add": {"cost/1mo": 1}`, 9999)
	b.at(4).ask(acme, costing(1))
	b.finish(first, Ending{Ran: true, Measured: true, Used: 10})
	b.finish(second, Ending{Ran: true, Measured: true, Used: 10})
	b.statement(501, 621, 500)
}

func TestASurchargeHasTheLimitOfItsRequest(t *testing.T) {
	b := newBilling(t, soldPlan)
	b.grant(`"quota": "q", "times": 5`, 30)
	underGift := b.ask(acme, costing(10))
	b.at(60).finish(underGift, Ending{Ran: true, Measured: true, Used: 300})
	b.statement(500, 300, 0)

	beforeTopUp := b.ask(acme, costing(10))
	b.at(61)
	b.grant(`"quota": "q", "add": {"cost/1mo": 1000}`, 9999)
	b.at(62).finish(beforeTopUp, Ending{Ran: true, Measured: true, Used: 50})
	b.statement(100, 350, 50)
}

func TestARefundFollowsAMonthThatAReloadHasMerged(t *testing.T) {
	b, special := newBilling(t, soldPlan), caller.Caller{ID: "special", Account: "acme"}
	running := b.ask(special, costing(500))
	b.reload(accountsOn + soldPlan + "\n    keep_counts: true")
	b.ask(special, costing(1))
	b.finish(running, Ending{Ran: true, Measured: true, Used: 5})
	b.statement(100, 6, 0)
}

// heavy is a source whose operations take more than a call may do without a turn.
type heavy struct{ Priced }

func (h heavy) Price(work *overload.Work, facts []operation.Facts) {
	if work.Spend(overload.FreeSteps+1) == nil {
		h.Priced.Price(work, facts)
	}
}

func TestAnEntryThatHasPaidIsNotTurnedAwayAsBusy(t *testing.T) {
	b := newBilling(t, soldPlan+"\n  dear: {when: {cost_above: 5}, rules: [{fetches: 9, per: 1m}]}")
	batch, call := b.ask(acme, costing(10), costing(60)), b.call()
	late := overload.NewGuard(2).Begin(t.Context(), time.Now().Add(-time.Hour))
	defer late.End()
	call.Work = &late
	entry := b.admitted(*b.PriceLate(call, batch.Ticket, heavy{Priced{Operations: []operation.Facts{b.read(costing(60))}}}))
	b.finish(entry, Ending{Ran: true, Measured: true, Used: 4})
	b.statement(100, 14, 0)
}
