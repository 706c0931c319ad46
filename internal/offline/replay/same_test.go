package replay

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"graphquota/internal/admission"
	"graphquota/internal/observe/record"
	"graphquota/internal/policy"
	"graphquota/internal/policy/config"
	"graphquota/internal/reply"
	"graphquota/internal/testbed"
)

// everything has each unit, algorithm and scope, with limits that the world's traffic presses on.
const everything = `
callers: {trusted_proxies: 1}
graph: {trust_operation_names: true}
caps: {depth: 3}
cost: {refund: true}
for_instance:
  valve: {rules: [{requests: 13, per: 1s}]}
  spend: {by: [tier], rules: [{cost: 90, per: 1s}]}
for_environment:
  callers:
    by: [caller]
    rules: [{requests: 25, per: 4s}, {cost: 120, per: 2s, algorithm: token_bucket}]
    overrides: [{when: {tier: pro}, rules: [{cost: 150, per: 3s, algorithm: sliding_window}]}]
  in-flight: {by: [{claim: org}], rules: [{concurrent: 3}]}
  searches: {when: {operation: Search}, by: [caller], rules: [{concurrent: 2}]}
  login: {when: {field: Mutation.login}, by: [ip], rules: [{fields: 3, per: 2s}]}
  trial: {mode: shadow, by: [caller], rules: [{requests: 4, per: 1s}]}
  subgraphs: {by: [subgraph], rules: [{fetches: 11, per: 1s}]}
  entities: {by: [caller], rules: [{entities: 12, per: 3s}]}
  pool: {when: {kind: query}, by: [subgraph], rules: [{concurrent_fetches: 1}]}
`

var everyQuota = []string{"", "callers", "entities", "in-flight", "login", "pool", "searches", "spend", "subgraphs", "trial", "valve"}

// plans has the keys for accounts, conditions, months and fair shares. Its month ends during the traffic.
const plans = `
callers: {account: org, trusted_proxies: 1}
caps: {depth: 3, overrides: [{when: {scope: deep}, depth: 4}]}
cost: {refund: true}
for_environment:
  allowance:
    by: [account]
    calendar: {day: {claim: billing_day}, zone: {claim: tz, default: Asia/Tokyo}}
    rules: [{cost: 40, per: 1mo, overage: 50%}]
    overrides: [{when: {tier: pro}, rules: [{cost: {claim: monthly_cost, default: 1}, per: 1mo}]}]
  keys: {when: {not: {ip: 203.0.113.0/32}}, by: [{context: api_key}], rules: [{requests: 3, per: 1s}]}
  guesses: {when: {field: Mutation.login}, by: [{argument: password}], rules: [{fields: 4, per: 2s}]}
  pricing: {when: {subgraph: pricing}, rules: [{fetches: 5, per: 1s}], fair: {by: [account], reserve: 20%}}
`

// verdictLog describes the latest step.
type verdictLog struct{ last string }

func (l *verdictLog) Observe(event *admission.Result) { l.last = describe(event) }

// replayed returns the report, and every verdict on the way.
func replayed(t *testing.T, c *config.Config, in record.Input) (*Report, []string) {
	t.Helper()
	log := &verdictLog{}
	x := newReplayer(t.Context(), c, log)
	var verdicts []string
	summary, err := record.Read(t.Context(), in, func(r *record.Record) {
		x.replay(r)
		verdicts = append(verdicts, log.last)
	})
	testbed.Must(t, err)
	return x.report(summary, 100), verdicts
}

func expectNoChange(t *testing.T, report *Report) (quotas []string) {
	t.Helper()
	if report.Different != 0 || report.Recorded != report.Replayed || report.NewlyRefused+report.NewlyAdmitted != 0 || len(report.Notes) > 0 {
		t.Errorf("got %+v, with the notes %q", report.Totals, report.Notes)
	}
	for _, q := range report.Quotas {
		quotas = append(quotas, q.Quota)
	}
	slices.Sort(quotas)
	return slices.Compact(quotas)
}

// replayStepByStep requires every verdict and balance to be what it was.
func replayStepByStep(t *testing.T, c *config.Config, w *world) *Report {
	t.Helper()
	report, verdicts := replayed(t, c, w.input())
	for i, want := range w.verdicts {
		if verdicts[i] != want {
			t.Fatalf("step %d:\n got %s\nwant %s", i, verdicts[i], want)
		}
	}
	return report
}

func TestPlansGiveTheSameVerdicts(t *testing.T) {
	c := load(t, plans)
	w := newWorld(t, 4, 1).serve(c)
	w.start = w.start.Add(-4 * time.Second)
	report := replayStepByStep(t, c, w.run(150))
	expectNotes(t, report, "used of a month")
	report.Notes = nil
	if quotas := expectNoChange(t, report); !slices.Equal(quotas, []string{"", "allowance", "guesses", "keys", "pricing"}) {
		t.Errorf("only %q refused anything, so the others were not put to the test", quotas)
	}
	for _, overShare := range []bool{true, false} {
		reason := Reason{Quota: "pricing", Code: reply.RateLimited, OverShare: overShare}
		if !slices.ContainsFunc(report.Quotas, func(q Quota) bool { return q.Reason == reason && q.Recorded == q.Replayed }) {
			t.Errorf("%+v is not among %+v", reason, report.Quotas)
		}
	}
}

func TestTheRecordingPolicyGivesTheSameVerdicts(t *testing.T) {
	for name, text := range map[string]string{
		"enforced": everything,
		"reserved": strings.Replace(everything, "graph: {", "graph: {reserve_from_plan: true, ", 1),
		"shadow":   everything + "mode: shadow\n",
	} {
		t.Run(name, func(t *testing.T) {
			c := load(t, text)
			w := newWorld(t, 1, 3).serve(c).run(150)
			report := replayStepByStep(t, c, w)
			if quotas := expectNoChange(t, report); name != "shadow" && !slices.Equal(quotas, everyQuota) {
				t.Errorf("only %q refused anything, so the others were not put to the test", quotas)
			}
		})
	}
}

func TestAnotherPolicyRefusesWhatItWouldHaveLive(t *testing.T) {
	proposed := load(t, `
callers: {trusted_proxies: 1}
caps: {depth: 3}
for_instance:
  valve: {rules: [{requests: 10, per: 1s}]}
for_environment:
  callers: {by: [caller], rules: [{requests: 15, per: 4s}, {cost: 150, per: 2s}]}
  login: {when: {field: Mutation.login}, by: [ip], rules: [{fields: 3, per: 2s}]}
  subgraphs: {by: [subgraph], rules: [{fetches: 7, per: 1s}]}
`)
	// Whether a router knows a hash depends on what it has admitted, so each is taught it first.
	start := func(c *config.Config) *world { return newWorld(t, 2, 0).serve(c).teachHash().run(150) }
	live, _ := replayed(t, proposed, start(proposed).input())
	report, _ := replayed(t, proposed, start(load(t, "callers: {trusted_proxies: 1}\ncaps: {depth: 99}")).input())

	if report.Recorded.Refused != 0 || report.Replayed != live.Recorded || report.NewlyRefused != live.Recorded.Refused || len(live.Quotas) < 5 {
		t.Fatalf("replayed %+v, and live it was %+v by %+v", report.Totals, live.Totals, live.Quotas)
	}
	for i, want := range live.Quotas {
		if got := report.Quotas[i]; got.Reason != want.Reason || got.Replayed != want.Recorded {
			t.Errorf("replayed %+v, and live it was %+v", got, want)
		}
	}
	for i, want := range live.Callers {
		if got := report.Callers[i]; got.Who != want.Who || got.Replayed != want.Recorded || !slices.Equal(got.Reasons, want.Reasons) {
			t.Errorf("replayed %+v, and live it was %+v", got, want)
		}
	}
}

func TestTheBinaryOnValkeyRecordsWhatReplaysTheSame(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	// The windows outlast the test, so that Valkey's clock and the recorded one cannot disagree.
	text := `version: 1
store: {url: "` + testbed.StartValkey(t).URL() + `", timeout: 10s}
cost: {refund: true}
for_instance:
  valve: {when: {tier: free}, rules: [{requests: 20, per: 1d}]}
for_environment:
  callers: {by: [caller], rules: [{cost: 110, per: 1d, algorithm: sliding_window}]}
  in-flight: {rules: [{concurrent: 4, lease: 1h}]}
  subgraphs: {by: [subgraph], rules: [{entities: 80, per: 1d, algorithm: sliding_window}]}
`
	c, err := config.Parse("policy.yaml", []byte(text), policy.Options{})
	testbed.Must(t, err)
	w, dir := newWorld(t, 3, 3), t.TempDir()
	var sidecars []*testbed.Sidecar
	for _, name := range []string{"a", "b"} {
		sidecar := testbed.StartSidecar(t, text, "--record", filepath.Join(dir, name))
		sidecars = append(sidecars, sidecar)
		w.addRouter(c, func(ctx context.Context, payload []byte) ([]byte, error) { return post(ctx, sidecar.URL, payload) })
	}
	w.run(100)
	for _, sidecar := range sidecars {
		sidecar.Stop()
	}

	paths, _ := filepath.Glob(filepath.Join(dir, "*"))
	report, err := Run(t.Context(), c, nil, record.Input{Paths: paths}, 10)
	testbed.Must(t, err)
	if quotas := expectNoChange(t, report); !slices.Equal(quotas, []string{"callers", "in-flight", "subgraphs", "valve"}) || report.Recording.Replicas != 2 {
		t.Errorf("%d replicas, and refusals by %q", report.Recording.Replicas, quotas)
	}
	for _, path := range paths {
		if data, _ := os.ReadFile(path); strings.Contains(string(data), "hunter2") {
			t.Errorf("%s holds a variable or a document's text", path)
		}
	}
}

func post(ctx context.Context, url string, payload []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(payload))
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	return io.ReadAll(response.Body)
}
