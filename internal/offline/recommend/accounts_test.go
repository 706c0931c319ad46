package recommend

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"graphquota/internal/graphql/operation"
	"graphquota/internal/observe/record"
	"graphquota/internal/observe/record/recordtest"
	"graphquota/internal/policy"
	"graphquota/internal/reply"
)

func TestAnAccountsCallersAreMeasuredTogether(t *testing.T) {
	var s script
	for minute := range 5 {
		for account := range 6 {
			for user := range 4 {
				request := from(fmt.Sprint("user", account, "-", user), "")
				request.Caller.Account = fmt.Sprint("org", account)
				s.send(minute, 3, request)
				request.Caller.Account = "${big}: [one]"
				s.send(minute, 5, request)
			}
		}
		// A caller without an account shares nothing with the account of the same name.
		s.send(minute, 10, from("org0", ""))
		s.send(minute, 200, from("export", ""))
	}
	under := policy.Default()
	under.Callers.Account = []policy.Source{{Claim: "org"}, {Context: "partner"}}
	under.Cost.Lists = map[string]operation.List{"Query.search": {Size: new(int64(5)), Arguments: []string{"page.size"}, Fields: []string{"hits"}}}
	p, loaded := s.recommendWith(t, Options{Multiple: 1, Window: time.Minute, By: ByAccount}, under)
	expectOutline(t, loaded, `
accounts[] 12 requests/1m 12 cost/1m
accounts[export] 200 requests/1m 200 cost/1m
accounts[${big}: [one]] 120 requests/1m 120 cost/1m
`)
	if !loaded.Quotas[0].KeepsBy(policy.ByAccount) || !slices.Equal(loaded.Callers.Account, under.Callers.Account) ||
		!reflect.DeepEqual(loaded.Cost.Lists, under.Cost.Lists) || !hasNote(p, "1,050 requests came without an account") {
		t.Errorf("got:\n%s", p.Policy)
	}
}

func TestCallersWithNoTierNeverGetTheLoosestByDefault(t *testing.T) {
	type use struct{ requests, cost int }
	for name, c := range map[string]struct {
		tiers map[string]use
		want  string
		guess bool
	}{
		"one tier":                    {map[string]use{"enterprise": {50, 4}}, "5 requests/1m 20 cost/1m", true},
		"equal tiers":                 {map[string]use{"a": {50, 4}, "b": {50, 4}}, "5 requests/1m 20 cost/1m", true},
		"one tier and anonymous":      {map[string]use{"enterprise": {50, 4}, "anonymous": {3, 1}}, "3 requests/1m 3 cost/1m", false},
		"anonymous is the heaviest":   {map[string]use{"enterprise": {50, 4}, "anonymous": {90, 4}}, "5 requests/1m 20 cost/1m", true},
		"few but expensive requests":  {map[string]use{"enterprise": {2, 400}, "free": {9, 1}}, "2 requests/1m 9 cost/1m", false},
		"a lower tier":                {map[string]use{"enterprise": {50, 4}, "free": {9, 1}, "anonymous": {1, 1}}, "9 requests/1m 9 cost/1m", false},
		"callers with no tier record": {map[string]use{"enterprise": {50, 4}, "": {7, 1}}, "7 requests/1m 7 cost/1m", false},
	} {
		var s script
		for tier, use := range c.tiers {
			request := from("app-"+tier, tier)
			request.Cost = int64(use.cost)
			s.send(0, use.requests, request)
		}
		p, loaded := s.recommend(t, 1, policy.Default())
		if !strings.HasPrefix(outline(loaded), "callers[] "+c.want+"\n") || hasNote(p, "a guess") != c.guess {
			t.Errorf("%s: want the base rules %s, got:\n%s", name, c.want, p.Policy)
		}
	}
}

func TestARequestThatWasNotJudgedSaysNothingOfCost(t *testing.T) {
	traffic := newTraffic(time.Minute, ByCaller)
	send := func(times int, op operation.Facts, code reply.Code) {
		for range times {
			traffic.add(&record.Record{Time: recordtest.Monday, Operations: []operation.Facts{op}, Refusal: reply.Refusal{Code: code}})
		}
	}
	// One priced operation in six is expensive, which is too many to single out. It would seem to be one in
	// eleven if the others were taken to be cheap.
	send(50, priced(1), "")
	send(10, priced(30), "")
	send(25, priced(9000), reply.LimiterBusy)
	send(25, operation.Facts{}, reply.RateLimited)
	traffic.finish()
	p := propose(traffic, &record.Summary{}, 1)
	if limits := p.Tiers[0].Limits; limits[0].P99 != 110 || limits[1].P99 != 350 || len(p.Expensive) != 0 {
		t.Errorf("got the limits %+v and the expensive operations %+v", limits, p.Expensive)
	}
}
