package admission

import (
	"testing"

	"graphquota/internal/graphql/operation"
	"graphquota/internal/pricing"
	"graphquota/internal/reply"
)

const tokens = "units: {tokens: {from: {header: x}, hold: {Query.ask: 100, Query.sum: 30}}}\n"

func reports(amount int64) pricing.Reports { return pricing.Reports{{Unit: "tokens", Amount: amount}} }

func holding(field string, amount int64) []operation.Hold {
	return []operation.Hold{{Unit: "tokens", Field: field, Amount: amount}}
}

func TestACorrectionUpwardPassesTheLimitAndRefusesUntilThereIsRoom(t *testing.T) {
	for rule, wait := range map[string]int64{"per: 1m": 60, "per: 1m, algorithm: fixed_window": 60, "per: 1m, algorithm: token_bucket": 96} {
		g := newHarness(t, tokens+"for_instance: {q: {by: [caller], rules: [{tokens: 1000, "+rule+"}]}}")
		g.Settle(g.call(), g.admitted(g.ask(named("a"), "{ ask }")).Ticket, &Response{Answer: Answer{Reports: reports(2500)}})
		g.refused(g.ask(named("a"), "{ ask }"), reply.RateLimited, wait)
		g.admitted(g.ask(named("a"), "{ other }"))
		g.admitted(g.at(float64(wait)).ask(named("a"), "{ ask }"))
	}
}

func TestTheLargestReportFillsACount(t *testing.T) {
	g := newHarness(t, tokens+"for_instance: {q: {by: [caller], rules: [{tokens: 1000, per: 1m}]}}")
	g.admitted(g.ask(named("a"), "{ sum }"))
	g.Settle(g.call(), g.admitted(g.ask(named("a"), "{ ask }")).Ticket, &Response{Answer: Answer{Reports: reports(1e15)}})
	g.left("q.tokens.1m", 0)
}

func TestWhichHoldsAReportSettles(t *testing.T) {
	ask, sum := holding("Query.ask", 100), holding("Query.sum", 30)
	for name, c := range map[string]struct {
		query   string
		fetches []FetchUse
		router  pricing.Reports
		want    int64
	}{
		"a fetch that was refused":          {"{ ask sum }", []FetchUse{{Holds: ask, Unsent: true}, {Holds: sum, Reports: reports(5)}}, nil, 5},
		"a report for another field":        {"{ ask other }", []FetchUse{{Holds: ask}, {Reports: reports(0)}}, nil, 100},
		"the router repeats a fetch":        {"{ ask }", []FetchUse{{Holds: ask, Reports: reports(5)}}, reports(5), 5},
		"the router repeats another":        {"{ ask }", []FetchUse{{Holds: ask}}, reports(5), 100},
		"one fetch is not seen":             {"{ ask sum }", []FetchUse{{Holds: ask, Reports: reports(5)}}, reports(5), 35},
		"the router shows the one not seen": {"{ ask sum }", []FetchUse{{Holds: ask, Reports: reports(5)}}, reports(900), 900},
		"an unread fetch of one use":        {"{ ask }", []FetchUse{{Unread: true, Reports: reports(5)}}, nil, 5},
		"an unread fetch of two":            {"{ ask sum }", []FetchUse{{Unread: true, Reports: reports(5)}}, nil, 130},
	} {
		t.Run(name, func(t *testing.T) {
			g := newHarness(t, tokens+"for_instance: {q: {by: [caller], rules: [{tokens: 1000, per: 1m}]}}")
			g.Settle(g.call(), g.admitted(g.ask(named("a"), c.query)).Ticket, &Response{FetchUses: c.fetches, Answer: Answer{Reports: c.router}})
			g.left("q.tokens.1m", 1000-c.want)
		})
	}
}
