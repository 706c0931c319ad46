package apollo

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"graphquota/internal/admission"
	"graphquota/internal/graphql/operation"
	"graphquota/internal/overload"
	"graphquota/internal/router"
	"graphquota/internal/store/counter"
	"graphquota/internal/store/memory"
)

// heavyQuery is a new document that takes more than overload.FreeSteps to read.
func heavyQuery(serial int) string {
	return fmt.Sprintf("{ x%d %s}", serial, strings.Repeat("a{a}", 2000))
}

func batchOf(queries ...string) string {
	var entries []object
	for _, query := range queries {
		entries = append(entries, object{"query": query})
	}
	body, _ := json.Marshal(entries)
	return string(body)
}

// guarded has the rig's calls pass a guard.
func (r *rig) guarded(storeTimeout time.Duration) *rig {
	r.guard = overload.NewGuard(2)
	r.guard.SetStoreTimeout(storeTimeout)
	return r
}

// occupyTurn takes the only turn, until the test ends.
func (r *rig) occupyTurn() {
	work := r.guard.Begin(context.Background(), time.Now())
	if err := work.Spend(overload.FreeSteps + 1); err != nil {
		r.Fatal(err)
	}
	r.Cleanup(work.End)
}

const metered = "for_instance: {q: {by: [caller], rules: [{requests: 2, per: 1m}, {cost: 1000000, per: 1m}]}}\n"

func TestCheapChecksComeBeforeHeavyWork(t *testing.T) {
	r := newRig(t, metered+"caps: {batch: 3}")
	for i, c := range []struct {
		body   string
		status int
		heavy  bool
	}{
		{batchOf(heavyQuery(1), heavyQuery(2), heavyQuery(3), heavyQuery(4)), 400, false},
		{batchOf(heavyQuery(5)), 200, true},
		{batchOf(heavyQuery(6), heavyQuery(7)), 429, false},
		{batchOf(heavyQuery(8)), 200, true},
		{batchOf(heavyQuery(9)), 429, false},
	} {
		want(t, fmt.Sprint("status ", i), r.visit("a").post(c.body).status(), c.status)
		want(t, fmt.Sprint("heavy work ", i), r.steps > overload.FreeSteps, c.heavy)
	}
}

func TestWhatGetsNoTurnIsBusyAndSpendsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, metered).guarded(0)
		r.occupyTurn()
		for _, body := range []string{batchOf(heavyQuery(1)), `{"query":"{a}","variables":{"v":"` + strings.Repeat("x", 1<<20) + `"}}`} {
			start := time.Now()
			reply := r.visit("a").post(body)
			want(t, "in time", time.Since(start) <= overload.LeastDeadline, true)
			want(t, "status", reply.status(), 429)
			want(t, "Retry-After", fmt.Sprint(reply.Headers["retry-after"]), "[1]")
			want(t, "code", strings.Contains(reply.Text, "LIMITER_BUSY"), true)
		}
		start := time.Now()
		want(t, "a light call", r.visit("a").query("{ a }").status(), 200)
		want(t, "its wait", time.Since(start), 0)
		want(t, "requests left", r.left("a"), 1)
	})
}

func TestOnlyWhatIsEnforcedRefusesABusyCall(t *testing.T) {
	for policy, status := range map[string]int{
		metered + "mode: shadow": 200,
		"for_instance: {q: {mode: shadow, rules: [{cost: 9, per: 1m}]}, p: {rules: [{requests: 9, per: 1m}]}}": 200,
		"for_instance: {p: {rules: [{requests: 9, per: 1m}]}}":                                                 200,
		"caps: {depth: 9}": 429,
	} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t, policy).guarded(100 * time.Millisecond)
			r.occupyTurn()
			want(t, policy, r.visit("a").query(heavyQuery(1)).status(), status)
		})
	}
}

func TestAResponseThatGetsNoTurnPassesAndFreesItsLease(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, "cost: {refund: true}\nfor_instance: {q: {by: [caller], rules: [{concurrent: 1}, {cost: 9999, per: 1m}]}}").guarded(0)
		v := r.visit("a")
		v.query("{ items(first: 9000) { id } }")
		r.occupyTurn()
		items := make([]object, 8000)
		for i := range items {
			items[i] = object{"id": i}
		}
		reply := v.call("SupergraphResponse", object{"body": object{"data": object{"items": items}}})
		want(t, "reply", reply.Text, `{"version":1,"stage":"SupergraphResponse"}`)
		want(t, "leases left", r.left("a"), 1)
	})
}

func TestABusyResponseIsWithheldOnlyIfItIsBilledBy(t *testing.T) {
	const (
		cost  = "\nfor_instance: {q: {rules: [{cost: 9999, per: 1m}]}}"
		units = "units: {tokens: {from: {extension: tokens}, hold: {Query.items: 5}}}\nfor_instance: {q: {rules: [{tokens: 99, per: 1m}]}}"
	)
	for policy, withheld := range map[string]struct{ response, fetch bool }{
		"cost: {refund: true, surcharge: true}" + cost: {true, false},
		units:                         {true, true},
		units + "\nmode: shadow":      {},
		"cost: {refund: true}" + cost: {},
	} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t, policy).guarded(0)
			for stage, expected := range map[string]bool{"SupergraphResponse": withheld.response, "SubgraphResponse": withheld.fetch} {
				text, err := r.Reply(t.Context(), router.Call{Now: epoch, Payload: []byte(`{"version":1,"stage":"` + stage + `","body":{`), Unread: overload.ErrBusy}, nil)
				if err != nil || !json.Valid(text) || strings.Contains(string(text), "LIMITER_BUSY") != expected {
					t.Errorf("%s without room under %s: got %s, %v", stage, policy, text, err)
				}
			}
			v := r.visit("a")
			v.query("{ items(first: 2) { id } }")
			r.occupyTurn()
			reply := v.call("SupergraphResponse", object{"body": object{"data": object{"items": slices.Repeat([]object{{"id": 1000}}, 30_000)}}})
			want(t, "withheld without a turn under "+policy, strings.Contains(reply.Text, "LIMITER_BUSY"), withheld.response)
		})
	}
}

func TestAResponseThatGetsNoTurnPaysForItsReports(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, "units: {tokens: {from: {extension: tokens}, hold: {Query.ask: 5}}}\nfor_instance: {q: {by: [caller], rules: [{tokens: 1000, per: 1h}]}}").guarded(0)
		v, data := r.visit("a"), object{"ask": strings.Repeat("x", 4<<20)}
		v.query("{ ask }")
		v.call("SubgraphRequest", object{"serviceName": "chat", "subgraphRequestId": "1", "body": object{"query": "{ ask }"}})
		r.occupyTurn()
		v.call("SubgraphResponse", object{"serviceName": "chat", "subgraphRequestId": "1", "body": object{"data": data, "extensions": object{"tokens": 700}}})
		want(t, "withheld", strings.Contains(v.call("SupergraphResponse", object{"body": object{"data": data}}).Text, "LIMITER_BUSY"), true)
		want(t, "tokens left", r.left("a"), 300)
	})
}

func TestACallWithoutRoomIsAnsweredFromItsEnds(t *testing.T) {
	r := newRig(t, metered)
	for payload, expected := range map[string]string{
		`{"version":1,"stage":"RouterRequest","body":"aaaa`:           "LIMITER_BUSY",
		`{"body":"aaaa","stage":"RouterRequest","version":1}`:         "LIMITER_BUSY",
		`{"version":1,"stage":"SubgraphRequest","body":{"stage":"x"}`: `"continue"`,
		`{"version":1,"stage":"SupergraphResponse","body":{`:          `"SupergraphResponse"}`,
	} {
		text, err := r.Reply(t.Context(), router.Call{Now: epoch, Payload: []byte(payload), Unread: overload.ErrBusy}, nil)
		if err != nil || !json.Valid(text) || !strings.Contains(string(text), expected) {
			t.Errorf("%s: got %s, %v", payload, text, err)
		}
	}
}

// slowStore answers every call after a delay.
type slowStore struct {
	counter.Store
	delay time.Duration
}

func (s slowStore) Take(ctx context.Context, now time.Time, holder string, charges []counter.Charge) error {
	time.Sleep(s.delay)
	return s.Store.Take(ctx, now, holder, charges)
}

func (s slowStore) Return(ctx context.Context, now time.Time, token string, charges []counter.Charge) error {
	time.Sleep(s.delay)
	return s.Store.Return(ctx, now, token, charges)
}

func TestAllStoreCallsOfAStageShareOneDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, `store: {url: memory}
graph: {reserve_from_plan: true}
for_environment:
  own: {by: [caller], rules: [{cost: 100, per: 1m}]}
  rest: {when: {subgraph: rest}, rules: [{fetches: 9, per: 1m}]}
  none: {when: {subgraph: orders}, rules: [{fetches: 0, per: 1m}]}`, func(o *admission.Options) {
			o.Environment = slowStore{memory.New(100), 380 * time.Millisecond}
		}).guarded(450 * time.Millisecond)
		v := r.visit("a")
		v.query("{ items(first: 40) { id } }")
		start := time.Now()
		plan := object{"root": object{"nodes": []object{{"serviceName": "rest_Query_items_0"}, {"serviceName": "orders"}}}}
		want(t, "status", v.call("ExecutionRequest", object{"queryPlan": plan}).status(), 403)
		want(t, "time", time.Since(start), 760*time.Millisecond)
		time.Sleep(time.Second)
		want(t, "the cost has come back", r.left("a"), 100)
	})
}

func TestNothingIsChargedForASenderThatHasGone(t *testing.T) {
	r := newRig(t, metered).guarded(0)
	var hangUp func()
	r.sender, hangUp = context.WithCancel(t.Context())
	hangUp()
	r.visit("a").query("{ a }")
	want(t, "requests left", r.left("a"), 2)
}

// The bound is in two parts. Passing over a call takes steps in proportion to its size, which
// router.MaxCallSize bounds. All other work is bounded whatever the size.
func TestTheStepsOfAnyCallAreBounded(t *testing.T) {
	const stepsForEachByte, fixedSteps = 4, 2_000_000 + operation.MaxReadSteps + operation.MaxPriceSteps + operation.MaxMeasureSteps
	random := rand.New(rand.NewPCG(11, 8))
	pick := func(options ...string) string { return options[random.IntN(len(options))] }
	repeat := func(most int, text string) string { return strings.Repeat(text, 1+random.IntN(most)) }
	document := func() string {
		depth := 1 + random.IntN(500)
		return fmt.Sprintf("query Q($v: Int) { x%d %s }", random.Int(), pick(
			repeat(2000, "a{a}"), repeat(300, "...F ")+"} fragment F on T {"+repeat(300, "a(first:$v){b} "),
			strings.Repeat("a{", depth)+"a"+strings.Repeat("}", depth), "a(s: \""+repeat(9000, "é\\n")+"\")", repeat(500, "a @skip(if: $v) "),
		))
	}
	variables := func() json.RawMessage {
		return json.RawMessage(`{"v":` + pick("1", "["+repeat(20_000, "1,")+"1]", `"`+repeat(20_000, `\u0001`)+`"`, "1"+repeat(5000, `,"v":true`)) + "}")
	}
	r, heavy := newRig(t, strings.ReplaceAll(everything, "99", "999999")), 0
	for range 40 {
		v, batch := r.visit(fmt.Sprint(random.Int())), make([]object, 1+random.IntN(2)*random.IntN(30))
		for i := range batch {
			batch[i] = object{"query": document(), "variables": variables()}
		}
		body, _ := json.Marshal(batch)
		conditions := 1 + random.IntN(300)
		plan := strings.Repeat(`{"condition":"v","elseClause":{"serviceName":"a"},"ifClause":`, conditions) + "null" + strings.Repeat("}", conditions)
		failure := `{"message":"m","extensions":{"code":"RATE_LIMITED","graphquota.refusedFetch":{"subgraph":"a"}}},`
		for _, call := range []struct {
			stage  string
			fields object
		}{
			{"RouterRequest", object{"method": "POST", "body": string(body)}},
			{"SupergraphRequest", object{"body": batch[0]}},
			{"ExecutionRequest", object{"body": batch[0], "queryPlan": object{"root": json.RawMessage(plan)}}},
			{"SubgraphRequest", object{"serviceName": "a", "body": object{"variables": object{"representations": make([]int, random.IntN(20_000))}}}},
			{"SupergraphResponse", object{"body": json.RawMessage(`{"errors":[` + repeat(500, failure) + `{}],"data":{"a":[` + repeat(9000, `{"a":1},`) + "1]}}")}},
		} {
			v.call(call.stage, call.fields)
			if r.steps > fixedSteps+stepsForEachByte*r.size {
				t.Fatalf("%s of %d bytes took %d steps", call.stage, r.size, r.steps)
			} else if r.steps > overload.FreeSteps {
				heavy++
			}
		}
	}
	want(t, fmt.Sprint("many of the calls were heavy: ", heavy), heavy >= 50, true)
	want(t, "panics", r.panics, 0)
}

func TestALongBatchOfSmallDearDocumentsIsPricedEntryByEntry(t *testing.T) {
	var queries []string
	for i := range 200 {
		queries = append(queries, fmt.Sprintf("{ x%d %s}", i, strings.Repeat("a{a}", 250)))
	}
	v := newRig(t, "caps: {depth: 9}").visit("a")
	v.post(batchOf(queries...))
	want(t, "left to SupergraphRequest", v.context[KeyUnpriced] != nil, true)
	want(t, "bounded", v.steps < 2_500_000, true)
}

func TestTheLeaseOfASubscriptionsFailedFetchIsFreed(t *testing.T) {
	r := newRig(t, "for_instance: {q: {by: [caller], rules: [{concurrent_fetches: 1}]}}")
	v := r.visit("a")
	v.query("subscription { a }")
	v.context[KeyKind] = "subscription"
	v.fetch("orders")
	want(t, "in flight", r.left("a"), 0)
	v.call("SupergraphResponse", object{"body": object{"errors": []object{{"message": "the subgraph is down"}}}})
	want(t, "after the failure", r.left("a"), 1)
}

func TestAStoreThatHangsLeavesAHeavyRequestToOnFailure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, "store: {url: memory}\n"+strings.Replace(metered, "for_instance", "for_environment", 1), func(o *admission.Options) {
			o.Environment = failingStore{delay: 400 * time.Millisecond, err: context.DeadlineExceeded}
		}).guarded(400 * time.Millisecond)
		start := time.Now()
		want(t, "status", r.visit("a").query(heavyQuery(1)).status(), 200)
		want(t, "in time", time.Since(start) <= 800*time.Millisecond, true)
	})
}

// failingStore fails every charge after a delay.
type failingStore struct {
	counter.Store
	delay time.Duration
	err   error
}

func (s failingStore) Take(context.Context, time.Time, string, []counter.Charge) error {
	time.Sleep(s.delay)
	return s.err
}

func TestABusyStoreRefusesOnlyWhatItHadToDecide(t *testing.T) {
	for mode, expected := range map[string]string{"shadow": "[ RATE_LIMITED]", "enforce": "[LIMITER_BUSY LIMITER_BUSY]"} {
		r := newRig(t, `store: {url: memory}
for_instance: {own: {rules: [{requests: 1, per: 1m}]}}
for_environment: {shared: {mode: `+mode+`, rules: [{requests: 9, per: 1m}]}}`, func(o *admission.Options) {
			o.Environment = failingStore{err: counter.ErrBusy}
		})
		var codes []string
		for range 2 {
			codes = append(codes, regexp.MustCompile("RATE_LIMITED|LIMITER_BUSY").FindString(r.visit("a").query("{ a }").Text))
		}
		want(t, mode, fmt.Sprint(codes), expected)
	}
}

// recoveringStore fails its first calls, and answers the later ones.
type recoveringStore struct {
	counter.Store
	failures []error
}

func (s *recoveringStore) Take(ctx context.Context, now time.Time, holder string, charges []counter.Charge) error {
	if len(s.failures) == 0 {
		return s.Store.Take(ctx, now, holder, charges)
	}
	err := s.failures[0]
	s.failures = s.failures[1:]
	return err
}

func TestOnlyAChargeThatWasNeverSentIsTriedAgain(t *testing.T) {
	for name, c := range map[string]struct {
		failures []error
		codes    string
	}{
		"not sent":       {[]error{counter.ErrNotSent}, "[ RATE_LIMITED]"},
		"not sent twice": {[]error{counter.ErrNotSent, counter.ErrNotSent}, "[LIMITER_BUSY ]"},
		"perhaps sent":   {[]error{counter.ErrBusy}, "[LIMITER_BUSY ]"},
	} {
		r := newRig(t, `store: {url: memory}
for_environment: {shared: {rules: [{requests: 1, per: 1d}]}}`, func(o *admission.Options) {
			o.Environment = &recoveringStore{o.Environment, c.failures}
		})
		var codes []string
		for range 2 {
			codes = append(codes, regexp.MustCompile("RATE_LIMITED|LIMITER_BUSY").FindString(r.visit("a").query("{ a }").Text))
		}
		want(t, name, fmt.Sprint(codes), c.codes)
	}
}

// compete has another caller take turns of 50 ms, with two calls at a time, for two seconds.
func (r *rig) compete() {
	var calls sync.WaitGroup
	for range 2 {
		calls.Go(func() {
			for range 20 {
				work := r.guard.Begin(context.Background(), time.Now())
				work.Identify(overload.Owner{Name: "heavy"})
				if work.Spend(1_250_000) == nil {
					time.Sleep(50 * time.Millisecond)
				}
				work.End()
			}
		})
	}
	synctest.Wait()
	r.Cleanup(calls.Wait)
}

func TestALongBatchOfKnownOperationsNeedsFewTurns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, "caps: {depth: 9}").guarded(0)
		body := batchOf(slices.Repeat([]string{"{ " + strings.Repeat("a ", 300) + "}"}, 400)...)
		r.visit("a").post(body)
		r.compete()
		want(t, "status", r.visit("a").post(body).status(), 200)
		want(t, "it was heavy", r.steps > overload.FreeSteps, true)
	})
}
