package limiter

import (
	"testing"

	"graphquota/internal/caller"
	"graphquota/internal/limiter/adapt"
)

// fixedFactor lowers every limit that adapts to one factor.
type fixedFactor struct {
	factor   int64
	refusals int
}

func (f *fixedFactor) Factor(adapt.Key) int64 { return f.factor }

func (f *fixedFactor) Refused(adapt.Key) { f.refusals++ }

const bYields = "priorities: [{when: {caller: b}, up_to: 70%}]"

func (g *harness) lacks(v Verdict, want Shortage) {
	g.Helper()
	if v.Obstacle.Cause != NoRoom || v.Obstacle.Shortage != want || v.Decisions[0].Shortage != want {
		g.Fatalf("got %+v and %+v, want no room, as %q", v.Obstacle, v.Decisions, want)
	}
}

func TestAPriorityHoldsUnderEveryAlgorithmAndScope(t *testing.T) {
	for _, scope := range []string{"for_instance", "for_environment"} {
		for _, rule := range []string{"requests: 10, per: 10s", "requests: 1, per: 1s, algorithm: token_bucket, burst: 10", "concurrent: 10"} {
			g := newHarness(t, scope+": {q: {rules: [{"+rule+"}], "+bYields+"}}")
			g.admits(2, 2, a)
			g.admits(5, 9, b)
			g.lacks(g.ask(b), Yielded)
			g.admits(3, 9, a)
			g.lacks(g.ask(a), Spent)
			g.lacks(g.ask(b), Spent)
		}
	}
}

func TestWorkThatYieldsIsToldItsTrueWait(t *testing.T) {
	g := newHarness(t, "for_instance: {q: {rules: [{requests: 1, per: 1s, algorithm: token_bucket, burst: 10}], "+bYields+"}}")
	g.admits(10, 10, a)
	g.refused(g.ask(b), NoRoom, 4)
	g.at(3.9).admits(0, 1, b)
	g.at(4).admits(1, 2, b)
}

func TestTheFirstPriorityThatMatchesCounts(t *testing.T) {
	g := newHarness(t, `for_instance: {q: {rules: [{requests: 10, per: 1m}], priorities: [
  {when: {caller: a}, up_to: 100%}, {when: {kind: mutation}, up_to: 30%}, {when: {caller: b}, up_to: 50%}]}}`)
	g.admitted(g.ask(b, query, mutation))
	g.lacks(g.ask(b, query, mutation), Yielded) // A batch has the lowest priority of its operations.
	g.admits(3, 5, b)
	g.admits(5, 9, a, mutation)
}

func TestAFetchOfNoKnownRequestHasTheLowestPriority(t *testing.T) {
	g := newHarness(t, "for_instance: {q: {rules: [{entities: 10, per: 1m}], "+bYields+"}}")
	g.admitted(g.fetchOfUnknown(7))
	g.lacks(g.fetchOfUnknown(1), Yielded)
}

func (g *harness) fetchOfUnknown(entities int64) Verdict {
	bill := g.NewBill(NewCall(g.Context(), g.now), &caller.Caller{})
	bill.TakeLowestPriority()
	bill.AddFetch(&query, "pricing", entities, spendAll)
	return bill.Charge("")
}

func TestAShareIsTakenOfWhatThePriorityLeaves(t *testing.T) {
	g := newHarness(t, "for_instance: {q: {rules: [{requests: 100, per: 1m}], fair: {by: [caller, kind]}, priorities: [{when: {kind: mutation}, up_to: 50%}]}}")
	g.admits(40, 60, b, mutation)
	g.lacks(g.ask(b, mutation), OverShare)
	g.admits(48, 60, a)
	g.lacks(g.ask(named("c"), query, mutation), Yielded)
}

func TestALoweredLimitIsNeverTooSmall(t *testing.T) {
	factors := &fixedFactor{factor: 1000}
	g := newHarness(t, "for_instance: {q: {rules: [{cost: 100, per: 1m}], adapt: {}, "+bYields+"}}")
	g.options.Factors = factors
	g.lacks(g.ask(a, costing(100)), Lowered)
	g.lacks(g.ask(b, costing(70)), Lowered)
	g.lacks(g.ask(b, costing(8)), Yielded)
	if factors.refusals != 3 {
		t.Errorf("adapt was told of %d refusals, want 3", factors.refusals)
	}
	g.refused(g.ask(a, costing(101)), TooSmall, 0)
	if o := g.ask(b, costing(71)).Obstacle; o.Cause != TooSmall || o.Largest != 70 {
		t.Errorf("got %+v, want an amount that is over 70", o)
	}
	g.admits(10, 20, a)
	g.lacks(g.ask(a), Lowered)

	// The count is the same one, so the limit that the policy writes still holds.
	factors.factor = 10_000
	g.admits(90, 100, a)
	g.lacks(g.ask(a), Spent)
}

func TestALoweredBucketRefillsMoreSlowly(t *testing.T) {
	g := newHarness(t, "for_instance: {q: {rules: [{requests: 10, per: 1s, algorithm: token_bucket}, {concurrent: 1000}], adapt: {floor: 1%}}}")
	factors := &fixedFactor{factor: 5000}
	g.options.Factors = factors
	g.admits(5, 20, a)
	g.at(0.4).admits(2, 20, a)
	factors.factor = 100
	g.at(100).admits(1, 20, a)
}

func TestABalanceSaysWhatHasCutItsLimit(t *testing.T) {
	g := newHarness(t, "for_instance: {q: {by: [caller], rules: [{requests: 100, per: 1m}], adapt: {}, "+bYields+"}}")
	g.options.Factors = &fixedFactor{factor: 5000}
	if line := g.Balances(t.Context(), g.now, Lookup{Caller: b}).Lines[0]; line.Limit != 35 || line.LoweredTo != 50 || line.UpTo != 70 {
		t.Errorf("got %+v, want 70%% of 50%%", line)
	}
}
