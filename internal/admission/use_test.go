package admission

import (
	"strings"
	"testing"

	"graphquota/internal/graphql/operation"
	"graphquota/internal/reply"
)

func TestARequestThatIsRefusedLaterLeavesItsMonth(t *testing.T) {
	const policy = `graph: {reserve_from_plan: true}
caps: {cost: 50}
for_environment:
  q: {by: [account], WHEN rules: [{requests: 100, per: 1mo}]}
  subgraphs: {when: {subgraph: closed}, rules: [{fetches: 0, per: 1m}]}`
	closed, cheap, dear := Fetch{Subgraph: "closed"}, costing(1), costing(99)
	for name, c := range map[string]struct {
		play func(*billing)
		kept int64
	}{
		"at its price":       {func(b *billing) { r := b.ask(acme, unknown); b.enter(r, r.Ticket.RequestID, dear) }, 0},
		"at its plan":        {func(b *billing) { b.plan(b.ask(acme, cheap), closed) }, 0},
		"at its first fetch": {func(b *billing) { b.finish(b.ask(acme, cheap), Ending{Refused: true}) }, 0},
		"at a later fetch":   {func(b *billing) { b.finish(b.ask(acme, cheap), Ending{Refused: true, Ran: true}) }, 1},
		"unsent":             {func(b *billing) { b.finish(b.ask(acme, cheap), Ending{Unsent: true}) }, 1},
		"priced late and unsent": {func(b *billing) {
			r := b.ask(acme, unknown)
			b.finish(b.enter(r, r.Ticket.RequestID, cheap), Ending{Unsent: true})
		}, 1},
		"entries of a batch that has paid": {func(b *billing) {
			batch := b.ask(acme, cheap, cheap, cheap)
			b.plan(b.enter(batch, batch.Ticket.RequestID, cheap), closed)
			b.finish(b.enter(batch, "second", cheap), Ending{Refused: true})
			b.finish(b.enter(batch, "third", cheap), Ending{Ran: true})
		}, 1},
		"entries of a batch that is priced late": {func(b *billing) {
			batch := b.ask(acme, unknown, cheap, cheap, cheap)
			b.enter(batch, batch.Ticket.RequestID, dear)
			b.plan(b.enter(batch, "second", cheap), closed)
			b.finish(b.enter(batch, "third", cheap), Ending{Refused: true})
			b.finish(b.enter(batch, "fourth", cheap), Ending{Ran: true})
		}, 1},
		"entries of a batch that was not counted": {func(b *billing) {
			source := Priced{Operations: []operation.Facts{b.read(unknown)}, Uncounted: true}
			batch := *b.Admit(b.call(), &Arrival{ID: "first", Caller: acme, Source: source, Sequel: PricesLate})
			b.enter(batch, "first", cheap)
			b.enter(batch, "second", dear)
			b.plan(b.enter(batch, "third", cheap), closed)
		}, 1},
	} {
		// The second quota is charged only once the operation is known.
		for _, when := range []string{"", "when: {kind: query},"} {
			t.Run(name+" "+when, func(t *testing.T) {
				b := newBilling(t, strings.Replace(policy, "WHEN", when, 1))
				b.admitted(b.ask(acme, cheap))
				c.play(b)
				if b.statement(100, 1+c.kept, 0); b.used.Requests != 1+c.kept {
					t.Errorf("the history has %d requests, want %d", b.used.Requests, 1+c.kept)
				}
			})
		}
	}
}

func TestARetryDoesNotWaitForTheRequestThatCameBack(t *testing.T) {
	g := newHarness(t, `for_environment: {q: {by: [caller], rules: [{requests: 2, per: 1mo}, {requests: 9, per: 1d}, {cost: 10, per: 1m}]}}`)
	g.admitted(g.ask(a, costing(10)))
	last := g.admitted(g.ask(a, unknown))
	g.refused(g.enter(last, last.Ticket.RequestID, costing(5)), reply.RateLimited, 60)
	g.left("q.requests.1mo", 1)
	g.left("q.requests.1d", 7)
	g.admitted(g.at(60).ask(a, costing(5)))
}

func TestTheEntriesOfABatchGiveBackNoMoreOverageThanItHad(t *testing.T) {
	b := newBilling(t, soldPlan)
	b.ask(acme, costing(600))
	b.grant(`"quota": "q", "limits": {"cost/1mo": 129}`, 30)
	batch := b.at(1).ask(acme, costing(10), costing(10), costing(10))
	b.statement(129, 630, 501)
	b.at(60).ask(acme, costing(1))
	for _, id := range []string{batch.Ticket.RequestID, "second", "third"} {
		b.finish(b.enter(batch, id, costing(10)), Ending{Unsent: true})
	}
	b.statement(100, 601, 502) // The one unit that the three entries shared is rounded away from each.
}
