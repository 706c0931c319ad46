package admission

import (
	"graphquota/internal/reply"
	"testing"
)

var catalog, prices, orders = Fetch{ID: "c", Subgraph: "catalog"}, Fetch{ID: "p", Subgraph: "pricing"}, Fetch{ID: "o", Subgraph: "orders"}

const budget = `  budget: {by: [caller], rules: [{cost: 100, per: 1m}, {requests: 5, per: 1h}]}
`

func TestARefundIsMadeOnceAndOnlyToItsWindow(t *testing.T) {
	g := newHarness(t, "cost: {refund: true}\nfor_environment:\n"+budget)
	used := Ending{Ran: true, Measured: true, Used: 20}
	first := g.admitted(g.ask(a, costing(100)))
	g.finish(first, used)
	g.finish(first, used)
	g.left("budget.cost.1m", 80)

	second := g.admitted(g.ask(a, costing(80)))
	g.admitted(g.at(61).ask(a, costing(100)))
	g.finish(second, used)
	g.left("budget.cost.1m", 0)
}

func TestEachEntryOfABatchIsRefundedItsOwnShare(t *testing.T) {
	g := newHarness(t, "cost: {refund: true}\nfor_environment:\n"+budget)
	batch := g.admitted(g.ask(a, costing(10), costing(60)))
	first, second := g.enter(batch, batch.Ticket.RequestID, costing(10)), g.enter(batch, "second", costing(60))
	g.left("budget.cost.1m", 30)
	g.finish(first, Ending{Ran: true, Measured: true, Used: 4})
	g.finish(second, Ending{Ran: true, Measured: true, Used: 50})
	g.left("budget.cost.1m", 46)
}

func TestAnotherReplicaLeavesItsOwnMemoryAlone(t *testing.T) {
	g := newHarness(t, "cost: {refund: true}\nfor_instance:\n"+budget)
	call := g.admitted(g.ask(a, costing(50)))
	call.Ticket.EntryReceipts[0].Instance = "elsewhere"
	g.finish(call, Ending{Ran: true, Measured: true, Used: 1})
	g.left("budget.cost.1m", 50)
}

func TestAPlanIsReservedWhole(t *testing.T) {
	g := newHarness(t, "graph: {reserve_from_plan: true}\nfor_environment:\n"+budget+`  subgraphs: {by: [subgraph], rules: [{fetches: 2, per: 10s}]}`)
	first := g.admitted(g.plan(g.ask(a, costing(10)), prices, prices))
	g.admitted(g.fetch(first, prices))

	g.refused(g.plan(g.ask(a, costing(10)), orders, prices), reply.RateLimited, 10)
	g.refused(g.plan(g.ask(a, costing(10)), orders, Fetch{Subgraph: "pricing", Connector: true}), reply.RateLimited, 10)
	g.left("budget.cost.1m", 90)
	g.left("budget.requests.1h", 2)
	g.admitted(g.plan(g.ask(a), orders, orders, catalog))
	g.refused(g.plan(g.ask(a), prices), reply.RateLimited, 3600)
}

func TestAConnectorIsChargedWhenItIsCalled(t *testing.T) {
	g := newHarness(t, "graph: {reserve_from_plan: true}\nfor_instance: {q: {rules: [{fetches: 2, per: 10s}]}}")
	connector := Fetch{Subgraph: "rest", Connector: true}
	planned := g.admitted(g.plan(g.ask(a), connector))
	g.admitted(g.fetch(planned, connector))
	g.admitted(g.fetch(planned, connector))
	g.refused(g.fetch(planned, connector), reply.RateLimited, 10)
}

func TestARefusedFetchGivesCostBackOnlyIfNothingRan(t *testing.T) {
	g := newHarness(t, "for_environment:\n"+budget+`  subgraphs:
    by: [subgraph]
    rules: [{fetches: 1, per: 30s}]
    overrides: [{when: {subgraph: pricing}, rules: [{fetches: 1, per: 5s}]}]`)
	g.admitted(g.fetch(g.ask(b), prices))

	idle := g.ask(a, costing(60))
	g.refused(g.fetch(idle, prices), reply.RateLimited, 5)
	if wait := g.finish(idle, Ending{Refused: true}, prices).FetchRefusal.RetryAfter; wait != 5 {
		t.Errorf("the wait is %d, want 5: the cost has come back", wait)
	}
	g.left("budget.cost.1m", 100)

	busy := g.ask(a, costing(10))
	g.admitted(g.fetch(busy, catalog))
	if wait := g.finish(busy, Ending{Refused: true, Ran: true}, catalog, prices).FetchRefusal.RetryAfter; wait != 30 {
		t.Errorf("the wait is %d, want 30: a retry needs the catalog again", wait)
	}
	g.left("budget.cost.1m", 90)
}

func TestEntities(t *testing.T) {
	g := newHarness(t, `for_instance: {q: {rules: [{entities: 10, per: 1m}]}}`)
	request := g.ask(a)
	g.refused(g.fetch(request, Fetch{Entities: 11}), reply.QuotaTooSmall, 0)
	g.admitted(g.fetch(request, Fetch{Entities: 10}))
	g.refused(g.fetch(request, Fetch{Entities: 1}), reply.RateLimited, 60)
	g.admitted(g.fetch(request, Fetch{}))
}

func TestAFetchOfAnUnknownOperationMeetsTheQuotaButNoOverride(t *testing.T) {
	g := newHarness(t, `for_instance:
  q:
    when: {cost_above: 5}
    rules: [{fetches: 1, per: 1m}]
    overrides: [{when: {introspection: false}, rules: unlimited}]`)
	g.admitted(g.fetch(Result{}, catalog))
	g.refused(g.fetch(Result{}, catalog), reply.RateLimited, 60)
}

func TestConcurrency(t *testing.T) {
	for _, scope := range []string{"for_instance", "for_environment"} {
		g := newHarness(t, scope+`: {q: {by: [caller], rules: [{concurrent: 2, lease: 20s}]}}`)
		first, second := g.admitted(g.ask(a)), g.admitted(g.ask(a))
		g.refused(g.ask(a), reply.RateLimited, 1)

		g.finish(first, Ending{More: true})
		g.left("q.concurrent", 0)
		g.finish(first, Ending{})
		g.EndRequest(g.call(), first.Ticket, false, Answer{})
		g.left("q.concurrent", 1)
		g.EndRequest(g.call(), second.Ticket, false, Answer{})

		batch := g.admitted(g.ask(a, "{ a }", "{ b }"))
		g.finish(batch, Ending{})
		g.refused(g.at(19).ask(a), reply.RateLimited, 1)
		g.at(20).admits(2, 3, a)
	}
}

func TestAFetchThatFailedIsReleasedWithItsOperation(t *testing.T) {
	g := newHarness(t, `for_instance: {q: {rules: [{concurrent_fetches: 1}]}}`)
	request := g.ask(a)
	g.admitted(g.fetch(request, catalog))
	g.refused(g.fetch(request, orders), reply.RateLimited, 1)
	g.EndFetch(g.call(), request.Ticket, catalog, Answer{})
	g.admitted(g.fetch(request, orders))
	g.finish(request, Ending{Ran: true}, catalog, orders)
	g.admitted(g.fetch(request, prices))
}
