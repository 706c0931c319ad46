package admission

import (
	"fmt"
	"testing"
	"time"

	"graphquota/internal/caller"
	"graphquota/internal/graphql"
	"graphquota/internal/graphql/operation"
	"graphquota/internal/limiter"
	"graphquota/internal/policy"
	"graphquota/internal/policy/config"
	"graphquota/internal/reply"
	"graphquota/internal/store/memory"
)

// epoch is the start of an hour.
var epoch = time.Unix(1_800_000_000, 0)

// harness is an engine on a simulated clock.
type harness struct {
	*testing.T
	*Engine
	now   time.Time
	calls int
}

func newHarness(t *testing.T, text string) *harness {
	t.Helper()
	g := &harness{T: t, now: epoch}
	g.Engine = &Engine{options: Options{Options: limiter.Options{Instance: memory.New(10_000), Environment: memory.New(10_000), InstanceID: "here"}}}
	g.reload(text)
	return g
}

func (g *harness) reload(text string) {
	g.Helper()
	loaded, err := config.Parse("policy.yaml", []byte("version: 1\nstore: {url: memory}\n"+text), policy.Options{})
	if err != nil {
		g.Fatal(err)
	}
	g.Engine = New(loaded, g.options)
}

func (g *harness) at(seconds float64) *harness {
	g.now = epoch.Add(time.Duration(seconds * float64(time.Second)))
	return g
}

func named(id string) caller.Caller { return caller.Caller{ID: id} }

func costing(cost int) string { return fmt.Sprintf("{ items(first: %d) { id } }", cost) }

// unknown stands for an operation whose text the sidecar does not have.
const unknown = ""

func (g *harness) call() *Call { return NewCall(g.Context(), g.now) }

func (g *harness) read(query string) operation.Facts {
	if !g.schemas.Prices() {
		return operation.Facts{Reading: operation.Unread}
	}
	var request graphql.Request
	if query != unknown {
		request.Text = []byte(query)
	}
	facts, _ := g.schemas.Latest().Price(g.call().Work, request)
	return facts
}

// ask makes a request: of `{ a }`, or of the queries as a batch.
func (g *harness) ask(who caller.Caller, queries ...string) Result {
	if queries == nil {
		queries = []string{"{ a }"}
	}
	g.calls++
	var source Priced
	for _, query := range queries {
		source.Operations = append(source.Operations, g.read(query))
	}
	return *g.Admit(g.call(), &Arrival{ID: fmt.Sprint("request-", g.calls), Caller: who, Source: source, Sequel: PricesLate})
}

func (g *harness) enter(request Result, id, query string) Result {
	request.Ticket.EntryID = id
	return *g.PriceLate(g.call(), request.Ticket, Priced{Operations: []operation.Facts{g.read(query)}})
}

func (g *harness) plan(earlier Result, fetches ...Fetch) Result {
	return *g.Reserve(g.call(), earlier.Ticket, fetches)
}

func (g *harness) fetch(earlier Result, fetch Fetch) Result {
	return *g.AdmitFetch(g.call(), earlier.Ticket, fetch)
}

func (g *harness) finish(earlier Result, ending Ending, fetches ...Fetch) Result {
	response := &Response{Ending: ending, Fetches: fetches}
	if ending.Refused {
		response.FetchRefusal = reply.Refusal{Code: reply.RateLimited, Quota: "subgraphs"}
	}
	return *g.Settle(g.call(), earlier.Ticket, response)
}

func (g *harness) admitted(call Result) Result {
	g.Helper()
	if call.Refused() {
		g.Fatalf("refused, want admitted: %+v", call.Verdict)
	}
	return call
}

func (g *harness) refused(call Result, code reply.Code, retryAfter int64) {
	g.Helper()
	if call.Code != code || call.RetryAfter != retryAfter {
		g.Fatalf("got %+v, want %s with Retry-After %d", call.Verdict, code, retryAfter)
	}
}

// admits sends n requests, and requires that so many are admitted.
func (g *harness) admits(want, n int, who caller.Caller, queries ...string) {
	g.Helper()
	got := 0
	for range n {
		if !g.ask(who, queries...).Refused() {
			got++
		}
	}
	if got != want {
		g.Fatalf("%+v had %d of %d admitted, want %d", who, got, n, want)
	}
}

// left checks what remains of a rule for the caller "a".
func (g *harness) left(rule string, want int64) {
	g.Helper()
	const id = "a"
	account := g.limiter.Balances(g.Context(), g.now, limiter.Lookup{Caller: named(id)})
	for _, line := range account.Lines {
		if line.Rule == rule && line.Remaining == want {
			return
		}
	}
	g.Fatalf("%s has %+v, want %d left of %s", id, account.Lines, want, rule)
}
