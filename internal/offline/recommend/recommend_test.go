package recommend

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"graphquota/internal/admission"
	"graphquota/internal/caller"
	"graphquota/internal/observe/record/recordtest"
	"graphquota/internal/policy"
	"graphquota/internal/reply"
)

// script is generated traffic, in any order.
type script []recordtest.Request

// send spreads n requests evenly over a minute.
func (s *script) send(minute, n int, request recordtest.Request) {
	for i := range n {
		request.At = recordtest.Monday.Add(time.Duration(minute)*time.Minute + time.Duration(i)*time.Minute/time.Duration(n))
		*s = append(*s, request)
	}
}

func from(id, tier string) recordtest.Request {
	return recordtest.Request{Caller: caller.Caller{ID: id, Tier: tier}}
}

// recommend deals the traffic out to three replicas, and returns the proposal and its loaded policy.
func (s script) recommend(t *testing.T, multiple float64, recordedUnder *policy.Policy) (*Proposal, *policy.Policy) {
	t.Helper()
	return s.recommendWith(t, Options{Multiple: multiple, Window: time.Minute}, recordedUnder)
}

func (s script) recommendWith(t *testing.T, o Options, recordedUnder *policy.Policy) (*Proposal, *policy.Policy) {
	t.Helper()
	slices.SortStableFunc(s, func(a, b recordtest.Request) int { return a.At.Compare(b.At) })
	var replicas []*recordtest.Recorder
	for range 3 {
		replicas = append(replicas, recordtest.New(t, recordedUnder))
	}
	for i, request := range s {
		replicas[i%3].Send(request)
	}
	p, err := From(t.Context(), recordtest.Input(replicas...), o)
	if err != nil {
		t.Fatal(err)
	}
	loaded, err := policy.Parse("proposed.yaml", []byte(p.Policy), policy.Options{Offline: true, LookupEnv: func(string) (string, bool) { return "", false }})
	if err != nil {
		t.Fatalf("%v\nin:\n%s", err, p.Policy)
	}
	if loaded.Mode != policy.Shadow {
		t.Errorf("the policy does not start in shadow mode:\n%s", p.Policy)
	}
	return p, loaded
}

// outline lists a policy's rules, a line for each node.
func outline(p *policy.Policy) string {
	var text strings.Builder
	for _, quota := range p.Quotas {
		quota.Walk(func(n *policy.Node) {
			fmt.Fprint(&text, quota.Name, slices.Concat(n.When.Tier, n.When.Account, n.When.Caller, n.When.Subgraph, n.When.Field))
			if n.When.CostAbove != nil {
				fmt.Fprint(&text, " above ", *n.When.CostAbove)
			}
			for _, rule := range n.Rules {
				fmt.Fprintf(&text, " %d %v/%s", rule.Limit, rule.Unit, policy.FormatDuration(rule.Per))
			}
			text.WriteString("\n")
		})
	}
	return text.String()
}

func expectOutline(t *testing.T, p *policy.Policy, want string) {
	t.Helper()
	if got := outline(p); got != want[1:] {
		t.Errorf("got\n%swant%s", got, want)
	}
}

func hasNote(p *Proposal, text string) bool {
	return slices.ContainsFunc(p.Notes, func(note string) bool { return strings.Contains(note, text) })
}

func TestKnownRatesAreFound(t *testing.T) {
	var s script
	for minute := range 60 {
		for i := range 5 {
			// Of each tier's 300 windows, 15 are busy and 2 are spikes, which the p99 must ignore.
			rate := 2
			if minute%20 == i {
				rate = 4
			} else if minute == 30 && i < 2 {
				rate = 90
			}
			free, pro := from(fmt.Sprint("free", i), "free"), from(fmt.Sprint("pro", i), "pro")
			free.Cost, pro.Cost = 5, 8
			s.send(minute, rate, free)
			s.send(minute, 6*rate, pro)
			if minute%10 == i+5 {
				pro.Field, pro.Cost = "Query.report", 60
				s.send(minute, 2, pro)
			}
		}
	}
	for minute := range 3 {
		export := from("export", "pro")
		export.Fetches = []admission.Fetch{{Subgraph: "catalog"}, {Subgraph: "orders", Entities: 3}, {Subgraph: "orders", Entities: 2}}
		s.send(minute, 600, export)
	}

	p, loaded := s.recommend(t, 2.5, policy.Default())
	// The p99 of free is 4 requests, which cost 20. That of pro is 24 requests, and a cost of 12×8 + 2×60.
	// The export makes 10 requests a second.
	expectOutline(t, loaded, `
callers[] 10 requests/1m 50 cost/1m
callers[free] 10 requests/1m 50 cost/1m
callers[pro] 60 requests/1m 540 cost/1m
callers[export] 1500 requests/1m 1500 cost/1m
expensive-operations[] above 20 5 requests/1m
expensive-operations[export]
Query-report[Query.report] 5 fields/1m
Query-report[export]
subgraphs[]
subgraphs[catalog] 25 fetches/1s
subgraphs[orders] 50 fetches/1s 130 entities/1s
`)
	if free := p.Tiers[0].Limits[0]; free.P50 != 2 || free.P99 != 4 || free.Peak != 90 || free.Windows != 300 || free.Over != 2 || free.Thin {
		t.Errorf("the free tier's evidence is %+v", free)
	}
}

func TestRandomArrivalsGiveTheirDistributionsP99(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	random := rand.New(rand.NewPCG(1, 2))
	var s script
	const meanPerMinute, poissonP99, minutes = 10, 18, 10
	for i := range 400 {
		request := from(fmt.Sprint("app", i), "")
		for at := random.ExpFloat64() / meanPerMinute; at < minutes; at += random.ExpFloat64() / meanPerMinute {
			request.At = recordtest.Monday.Add(time.Duration(at * float64(time.Minute)))
			s = append(s, request)
		}
	}
	p, _ := s.recommend(t, 3, policy.Default())
	if l := p.Tiers[0].Limits[0]; l.P50 != meanPerMinute || l.P99 != poissonP99 || l.Limit != 3*poissonP99 || len(p.Tiers[0].Standouts) > 0 {
		t.Errorf("got %+v", p.Tiers[0])
	}
}

func TestBatchJobsDoNotHideEachOther(t *testing.T) {
	var s script
	for minute := range 4 {
		for i := range 600 {
			s.send(minute, 1+i%2, from(fmt.Sprint("app", i), "pro"))
		}
		s.send(minute, 200, from("export", "pro"))
		s.send(minute, 180, from("import", "pro"))
		dear := from("analytics", "pro")
		dear.Cost = 900
		s.send(minute, 1, dear)
	}
	s.send(2, 500, from("one-spike", "pro"))
	_, loaded := s.recommend(t, 2, policy.Default())
	expectOutline(t, loaded, `
callers[] 1 requests/1m 1 cost/1m
callers[pro] 4 requests/1m 4 cost/1m
callers[export] 400 requests/1m 400 cost/1m
callers[import] 360 requests/1m 360 cost/1m
callers[analytics] 2 requests/1m 1800 cost/1m
`)
}

func TestAnAddressThatStandsOutGetsNoQuota(t *testing.T) {
	var s script
	for minute := range 3 {
		for i, rate := range []int{2, 2, 2, 300} {
			s.send(minute, rate, recordtest.Request{Caller: caller.Caller{Tier: caller.AnonymousTier, Address: fmt.Sprint("203.0.113.", i)}})
		}
	}
	recorded := policy.Default()
	recorded.Callers.TrustedProxies = 2
	p, loaded := s.recommend(t, 2.5, recorded)
	expectOutline(t, loaded, "\ncallers[] 5 requests/1m 5 cost/1m\ncallers[anonymous] 5 requests/1m 5 cost/1m\n")
	if loaded.Callers.TrustedProxies != 2 || !strings.Contains(p.Policy, "will be refused: (anonymous at 203.0.113.3)") {
		t.Errorf("got\n%s", p.Policy)
	}
}

func TestRefusalsAreDemandButRetryStormsAreNot(t *testing.T) {
	for _, c := range []struct {
		code             reply.Code
		refused, wantP99 int
		storm            bool
	}{
		{reply.RateLimited, 6, 16, false},
		{reply.RateLimited, 500, 10, true},
		{reply.OperationTooLarge, 6, 10, false},
	} {
		var s script
		refused := from("app", "pro")
		refused.Refusal = c.code
		s.send(0, 10, from("app", "pro"))
		s.send(0, c.refused, refused)
		p, _ := s.recommend(t, 2.5, policy.Default())
		if got := p.Tiers[0].Limits[0].P99; got != int64(c.wantP99) || hasNote(p, "taken for retries") != c.storm {
			t.Errorf("10 admitted and %d %s: p99 is %d, want %d; notes %q", c.refused, c.code, got, c.wantP99, p.Notes)
		}
	}
}

func TestThinDataIsCalledThin(t *testing.T) {
	for minutes, thin := range map[int]bool{99: true, 7 * 24 * 60: false} {
		var s script
		for minute := 0; minute < minutes; minute += 1 + minutes/200 {
			s.send(minute, 1, from("app", "pro"))
		}
		if p, _ := s.recommend(t, 2.5, policy.Default()); p.Tiers[0].Limits[0].Thin != thin || hasNote(p, "the data is thin") != thin || hasNote(p, "marked thin") != thin {
			t.Errorf("%d minutes: got %+v and the notes %q", minutes, p.Tiers[0], p.Notes)
		}
	}
}

func TestTheRecordedSettingsAreCarriedOver(t *testing.T) {
	recorded := policy.Default()
	recorded.Callers.ID = []policy.Source{{Context: "tenant::id"}, {Claim: "https://example.com/app"}}
	recorded.Callers.Tier = []policy.Source{{Claim: "/plan/name"}}
	recorded.Cost = policy.Cost{ListSize: 25, ListArguments: []string{"take"}, Weights: map[string]int64{"Query.search": 50}, Requires: true}
	recorded.Graph.Schema = "supergraph.graphql"
	var s script
	s.send(0, 1, from("app", "pro"))
	p, loaded := s.recommend(t, 2.5, recorded)
	if got, want := fmt.Sprint(loaded.Callers, loaded.Cost), fmt.Sprint(recorded.Callers, recorded.Cost); got != want || !hasNote(p, "graph.schema") {
		t.Errorf("got %s, want %s, in\n%s", got, want, p.Policy)
	}
}

func TestWhatAProposalLeavesOutIsNamed(t *testing.T) {
	var s script
	s.send(0, 1, from("app", "pro"))
	recorded := policy.Default()
	if p, _ := s.recommend(t, 2.5, recorded); hasNote(p, "from the running policy") {
		t.Errorf("the default policy has the notes %q", p.Notes)
	}
	recorded.Chain, recorded.Accounts.History = &policy.Chain{}, 24*time.Hour
	p, _ := s.recommend(t, 2.5, recorded)
	for _, text := range []string{"copy chain", "copy accounts"} {
		if !hasNote(p, text) {
			t.Errorf("no note says %q: %q", text, p.Notes)
		}
	}
}

func TestRecordedTextStaysText(t *testing.T) {
	for _, text := range []string{
		"${HOME}", "$${HOME}", "$$${", "a: [b]} # c", "x\nmode: enforce", "\x1b[2J\u202e\u2028\u0085\ufeff", `"'\`, "null", "007", "1e3", "~", " é ",
		"<script>alert(1)</script>", "</pre><img src=x>", "{{.}}",
	} {
		var s script
		for minute := range 3 {
			s.send(minute, 1, from("a", text))
			s.send(minute, 1, from("b", text))
			job := from(text, text)
			job.Field, job.Cost, job.Fetches = "Query."+text, 100, []admission.Fetch{{Subgraph: text}}
			s.send(minute, 60, job)
		}
		p, loaded := s.recommend(t, 1, policy.Default())
		expectOutline(t, loaded, strings.ReplaceAll(`
callers[] 1 requests/1m 1 cost/1m
callers[TEXT] 1 requests/1m 1 cost/1m
callers[TEXT] 60 requests/1m 6000 cost/1m
subgraphs[]
subgraphs[TEXT] 1 fetches/1s
`, "TEXT", text))

		var page strings.Builder
		if err := p.WriteHTML(&page); err != nil {
			t.Fatal(err)
		}
		if strings.ContainsAny(p.Policy+page.String(), "\x1b\u202e\u2028") || strings.Contains(page.String(), "<script") || strings.Contains(page.String(), "<img") {
			t.Errorf("%q was not escaped in\n%s", text, p.Policy)
		}
	}
}

func TestHugeCostsStayWithinWhatAPolicyHolds(t *testing.T) {
	var s script
	huge := from("app", "pro")
	huge.Cost = 1<<63 - 1
	s.send(0, 3, huge)
	p, loaded := s.recommend(t, 1000, policy.Default())
	expectOutline(t, loaded, "\ncallers[] 300 requests/1m 100000000000000 cost/1m\ncallers[pro] 3000 requests/1m 1000000000000000 cost/1m\n")
	var page strings.Builder
	if err := p.WriteHTML(&page); err != nil || strings.Contains(page.String(), "NaN") {
		t.Errorf("the report failed: %v", err)
	}
}
