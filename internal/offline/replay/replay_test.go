package replay

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"graphquota/internal/admission"
	"graphquota/internal/caller"
	"graphquota/internal/graphql/operation"
	"graphquota/internal/observe/record"
	"graphquota/internal/observe/record/recordtest"
	"graphquota/internal/policy"
	"graphquota/internal/reply"
)

var app = caller.Caller{ID: "app", Tier: "pro"}

const roomy = "for_environment: {q: {rules: [{requests: 9, per: 1m}]}}"

func expectNotes(t *testing.T, report *Report, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !slices.ContainsFunc(report.Notes, func(note string) bool { return strings.Contains(note, want) }) {
			t.Errorf("no note says %q", want)
		}
	}
	if len(report.Notes) != len(wanted) {
		t.Errorf("got the notes %q", report.Notes)
	}
}

func TestInstanceQuotasCountPerReplica(t *testing.T) {
	replicas := []*recordtest.Recorder{recordtest.New(t, policy.Default()), recordtest.New(t, policy.Default())}
	for i := range 10 {
		replicas[i%2].Send(recordtest.Request{At: recordtest.Monday.Add(time.Duration(i)), Caller: app})
	}
	for scope, want := range map[string]int64{"for_instance": 4, "for_environment": 7} {
		report, _ := replayed(t, load(t, scope+": {q: {rules: [{requests: 3, per: 1m}]}}"), recordtest.Input(replicas...))
		if report.Replayed.Refused != want {
			t.Errorf("%s refused %d of 10, want %d", scope, report.Replayed.Refused, want)
		}
	}
}

func TestARefusedRequestMakesNoFetches(t *testing.T) {
	recorder := recordtest.New(t, policy.Default())
	for _, id := range []string{"greedy", "greedy", "greedy", "modest"} {
		recorder.Send(recordtest.Request{At: recordtest.Monday, Caller: caller.Caller{ID: id}, Fetches: []admission.Fetch{{Subgraph: "orders"}}})
	}
	report, _ := replayed(t, load(t, `for_environment:
  callers: {by: [caller], rules: [{requests: 1, per: 1m}]}
  subgraphs: {rules: [{fetches: 2, per: 1m}]}`), recordtest.Input(recorder))
	if len(report.Callers) != 1 || report.Callers[0].ID != "greedy" || report.Replayed.Refused != 2 {
		t.Errorf("got %+v", report.Callers)
	}
}

func TestLeasesWithoutARecordedEndAreNotHeld(t *testing.T) {
	recorder := recordtest.New(t, policy.Default())
	for range 3 {
		recorder.Send(recordtest.Request{At: recordtest.Monday, Caller: app, Fetches: []admission.Fetch{{Subgraph: "orders"}}})
	}
	report, _ := replayed(t, load(t, `for_environment:
  requests: {rules: [{concurrent: 1}]}
  fetches: {rules: [{concurrent_fetches: 1}]}`), recordtest.Input(recorder))
	if report.Replayed.Refused != 0 {
		t.Errorf("refused %+v", report.Quotas)
	}
	expectNotes(t, report, "lacks the end of 3 requests", "no ends of fetches")
}

func TestARequestThatNoLongerWaitsForItsEntryIsChargedOnce(t *testing.T) {
	x := newReplayer(t.Context(), load(t, "for_environment: {q: {rules: [{cost: 10, per: 1m}]}}"))
	for _, step := range []admission.Step{admission.StepAdmit, admission.StepPriceLate} {
		x.replay(&record.Record{
			Time: recordtest.Monday, Step: step, RequestID: "r", EntryID: "r", PricePostponed: true, LeasesPostponed: true,
			Operations: []operation.Facts{{Reading: operation.Priced, Cost: 10}},
		})
	}
	if x.score.Replayed.Refused != 0 {
		t.Errorf("got %+v", x.score.Totals)
	}
}

func TestNotesSayWhatWasNotRecorded(t *testing.T) {
	recorder := recordtest.New(t, policy.Default())
	recorder.Send(recordtest.Request{At: recordtest.Monday, Caller: app, Refusal: reply.QuotaUnavailable})
	report, _ := replayed(t, load(t, `
callers: {id: [sub], trusted_proxies: 1}
graph: {schema: ../../../e2e/graph/supergraph.graphql, persisted_queries: ../../../e2e/graph/manifest.json, trust_operation_names: true, reserve_from_plan: true}
cost: {refund: true}
for_environment:
  orgs: {by: [{claim: org}], rules: [{cost: 10, per: 1m}]}
  fields: {when: {field: [Product.name, Query.products]}, rules: [{fields: 10, per: 1m}]}
  subgraphs: {rules: [{fetches: 10, per: 1m}]}`), recordtest.Input(recorder))
	expectNotes(t, report, "identified by other settings", "no addresses", "claim org was not", "Uses of Product.name", "priced with other settings",
		"without a manifest", "names that clients gave", "no query plans", "no response costs", "has no fetches", "lifts 1 refusal", "store was away for 1")
	if report.NewlyAdmitted != 1 {
		t.Errorf("got %+v", report.Totals)
	}
}

func TestMemoryIsBoundedAndTheMostRefusedAreKept(t *testing.T) {
	x := newReplayer(t.Context(), load(t, `cost: {refund: true}
for_environment: {callers: {by: [caller], rules: [{cost: 1, per: 1d}]}}`))
	const capacity, crowd = 500, 2200
	x.requests.capacity, x.score.callerLimit = capacity, capacity
	for i := range crowd {
		r := &record.Record{
			Time: recordtest.Monday, RequestID: strconv.Itoa(i), EntryID: strconv.Itoa(i), Caller: caller.Caller{ID: strconv.Itoa(i)},
			Operations: []operation.Facts{{Reading: operation.Priced, Cost: 1}},
		}
		if i < 3 {
			r.Caller = app
		}
		x.replay(r)
	}
	if requests := len(x.requests.newer) + len(x.requests.older); requests > 2*capacity || len(x.score.callers) > capacity {
		t.Errorf("%d requests and %d callers are in memory", requests, len(x.score.callers))
	}
	report := x.report(&record.Summary{}, 5)
	if got := fmt.Sprint(report.Requests, report.Callers[0].Who, report.Callers[0].Requests, report.Callers[0].Replayed); got != fmt.Sprint(crowd, " app 3 2") {
		t.Errorf("got %s", got)
	}
	expectNotes(t, report, "does not say what policy", "so dense", "over 500 callers")
}

func TestNotesNameTheLaterKeysThatWereNotRecorded(t *testing.T) {
	recorder := recordtest.New(t, policy.Default())
	recorder.Send(recordtest.Request{At: recordtest.Monday, Caller: app})
	report, _ := replayed(t, load(t, `
callers: {account: org}
accounts: {grants: true}
for_environment:
  allowance: {when: {scope: write}, by: [account, {context: key}], rules: [{requests: {claim: most, default: 5}, per: 1mo}]}`), recordtest.Input(recorder))
	expectNotes(t, report, "no accounts", "context key key", "scope write", "claim:most", "does not know grants", "used of a month")

	withGrants := recordtest.New(t, load(t, "accounts: {grants: true}\n"+roomy).Policy)
	withGrants.Send(recordtest.Request{At: recordtest.Monday, Caller: app})
	report, _ = replayed(t, load(t, roomy), recordtest.Input(withGrants))
	expectNotes(t, report, "does not know grants")
}

func TestRefusalsThatSayNothingOfThePolicyAreKeptAndSpendNothing(t *testing.T) {
	c := load(t, "for_environment: {q: {rules: [{requests: 1, per: 1m}, {cost: 10, per: 1m}]}}")
	recorder := recordtest.New(t, c.Policy)
	for _, code := range []reply.Code{reply.LimiterBusy, reply.CallerBlocked, reply.RateLimited, reply.OperationTooLarge} {
		recorder.Write(&record.Record{
			Time: recordtest.Monday, RequestID: string(code), EntryID: string(code), Caller: app,
			Operations: []operation.Facts{{}}, Refusal: reply.Refusal{Code: code},
		})
	}
	recorder.Send(recordtest.Request{At: recordtest.Monday, Caller: app})
	report, _ := replayed(t, c, recordtest.Input(recorder))
	if want := (Totals{Requests: 5, Refusals: Refusals{Count{Refused: 4}, Count{Refused: 4}}, Decisions: 1, NotJudged: 4}); report.Totals != want {
		t.Errorf("got %+v, want %+v", report.Totals, want)
	}
	expectNotes(t, report, "too busy for 1 call", "Blocks refused 1 request", "price of 2 requests")

	// A policy that needs no price can judge the last two.
	report, _ = replayed(t, load(t, roomy), recordtest.Input(recorder))
	if report.NotJudged != 2 || report.NewlyAdmitted != 2 {
		t.Errorf("got %+v", report.Totals)
	}
}

func TestBusyAtALaterStep(t *testing.T) {
	busy, priced := reply.Refusal{Code: reply.LimiterBusy}, []operation.Facts{{Reading: operation.Priced, Cost: 10}}
	for name, steps := range map[string][]record.Record{
		"a refused plan gets its cost back": {
			{Step: admission.StepAdmit, Operations: priced},
			{Step: admission.StepReserve, Operations: priced, Refusal: busy},
		},
		"what shadow mode let run unpriced is not called unreadable": {
			{Step: admission.StepAdmit, Operations: []operation.Facts{{}}, PricePostponed: true},
			{Step: admission.StepPriceLate, Operations: []operation.Facts{{}}, PricePostponed: true, Shadow: busy},
		},
	} {
		x := newReplayer(t.Context(), load(t, `graph: {reserve_from_plan: true}
for_environment: {q: {rules: [{cost: 10, per: 1m}]}, f: {rules: [{fetches: 10, per: 1m}]}}`))
		for _, r := range steps {
			r.Time, r.RequestID, r.EntryID = recordtest.Monday, "first", "first"
			x.replay(&r)
		}
		x.replay(&record.Record{Time: recordtest.Monday, RequestID: "next", EntryID: "next", Operations: priced})
		if totals := x.score.Totals; totals.Different != 0 || totals.Recorded != totals.Replayed {
			t.Errorf("%s: got %+v", name, totals)
		}
	}
}
