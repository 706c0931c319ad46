package limiter

import (
	"testing"
	"time"

	"graphquota/internal/caller"
	"graphquota/internal/graphql/operation"
	"graphquota/internal/policy"
	"graphquota/internal/store/memory"
)

var (
	// epoch is the start of an hour.
	epoch    = time.Unix(1_800_000_000, 0)
	a, b     = named("a"), named("b")
	query    = costing(1)
	mutation = operation.Facts{Reading: operation.Priced, Kind: operation.Mutation, Cost: 10}
)

func named(id string) caller.Caller { return caller.Caller{ID: id} }

func costing(cost int64) operation.Facts {
	return operation.Facts{Reading: operation.Priced, Kind: operation.Query, Cost: cost}
}

func spendAll(*Rule) Treatment { return Spend }

// harness is a limiter on a simulated clock.
type harness struct {
	*testing.T
	*Limiter
	now time.Time
}

func newHarness(t *testing.T, text string) *harness {
	t.Helper()
	g := &harness{t, &Limiter{options: Options{Instance: memory.New(10_000), Environment: memory.New(10_000)}}, epoch}
	g.reload(text)
	return g
}

func (g *harness) reload(text string) {
	g.Helper()
	p, err := policy.Parse("policy.yaml", []byte("version: 1\nstore: {url: memory}\n"+text), policy.Options{})
	if err != nil {
		g.Fatal(err)
	}
	g.Limiter = New(p, g.options)
}

func (g *harness) at(seconds float64) *harness {
	g.now = epoch.Add(time.Duration(seconds * float64(time.Second)))
	return g
}

// bill is that of the operations, or of one query.
func (g *harness) bill(who caller.Caller, operations ...operation.Facts) *Bill {
	if operations == nil {
		operations = []operation.Facts{query}
	}
	bill := g.NewBill(NewCall(g.Context(), g.now), &who)
	for i := range operations {
		bill.AddOperation(&operations[i], spendAll)
	}
	return bill
}

func (g *harness) ask(who caller.Caller, operations ...operation.Facts) Verdict {
	return g.bill(who, operations...).Charge("holder")
}

func (g *harness) admitted(v Verdict) { g.Helper(); g.refused(v, NoCause, 0) }

func (g *harness) refused(v Verdict, cause Cause, seconds int64) {
	g.Helper()
	if v.Obstacle.Cause != cause || WholeSeconds(v.Obstacle.Wait) != seconds {
		g.Fatalf("got %+v, want cause %d with a wait of %d s", v.Obstacle, cause, seconds)
	}
}

// admits charges n bills, and requires that so many are admitted.
func (g *harness) admits(want, n int, who caller.Caller, operations ...operation.Facts) {
	g.Helper()
	got := 0
	for range n {
		if g.ask(who, operations...).Obstacle.Cause == NoCause {
			got++
		}
	}
	if got != want {
		g.Fatalf("%+v had %d of %d admitted, want %d", who, got, n, want)
	}
}

func (g *harness) left(id, rule string, want int64) {
	g.Helper()
	balances := g.Balances(g.Context(), g.now, Lookup{Caller: named(id)})
	for _, line := range balances.Lines {
		if line.Rule == rule && line.Remaining == want {
			return
		}
	}
	g.Fatalf("%s has %+v, want %d left of %s", id, balances.Lines, want, rule)
}
