package admission

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"graphquota/internal/accounts/grants"
	"graphquota/internal/accounts/mirror"
	"graphquota/internal/caller"
	"graphquota/internal/limiter"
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
