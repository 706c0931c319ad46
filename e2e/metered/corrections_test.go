package metered

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"graphquota/e2e/live"
	seen "graphquota/internal/observe/usage"
	"graphquota/internal/testbed"
)

const token = "a-token-for-these-tests"

// everyWindow counts tokens and cost in each way that a store can.
const everyWindow = `version: 1
callers: {account: azp}
store: {url: "%s", timeout: 900ms}
accounts: {history: 40d, grants: true, webhook: {url: "%s", secret: whsec_MDEyMzQ1Njc4OTAxMjM0NTY3ODkwMTIzNDU2Nzg5MDE=}}
cost: {refund: true, surcharge: true}
units: {tokens: {from: {header: x-tokens-used}, hold: {Query.ask: 100}}}
for_instance:
  local: {by: [account], rules: [{tokens: 1000, per: 300d}, {cost: 1000, per: 300d}]}
for_environment:
  month: {by: [account], notify: [50%%], rules: [{tokens: 1000, per: 1mo, overage: 100%%}, {cost: 1000, per: 1mo}]}
  others:
    by: [account]
    rules:
      - {tokens: 1000, per: 300d}
      - {tokens: 1000, per: 300d, algorithm: sliding_window}
      - {tokens: 1000, per: 300d, algorithm: token_bucket}
      - {cost: 1000, per: 300d}
`

func call(t *testing.T, method, url, body string) []byte {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	testbed.Must(t, err)
	request.Header = http.Header{"Content-Type": {"application/json"}, "Authorization": {"Bearer " + token}}
	response, err := live.Exchange(request)
	testbed.Must(t, err)
	if response.Status >= http.StatusMultipleChoices {
		t.Fatalf("%s answered %d: %s", url, response.Status, response.Body)
	}
	return response.Body
}

// admit makes Apollo Router's first call for a request that holds 100 tokens and costs 10. It returns the
// call that brings a response with this report and so many items.
func admit(t *testing.T, s *testbed.Sidecar, account, id string, report, items int) string {
	t.Helper()
	first := strings.Replace(testbed.RouterRequest(account, "{ ask notes(first: 10) { id } }"), `"testbed"`, testbed.Quote(id), 1)
	var reply struct{ Context json.RawMessage }
	testbed.Must(t, json.Unmarshal(call(t, http.MethodPost, s.URL, first), &reply))
	return fmt.Sprintf(`{"version":1,"stage":"SupergraphResponse","id":%q,"statusCode":200,"headers":{"x-tokens-used":["%d"]},"body":{"data":{"notes":[%s{}]}},"context":%s}`,
		id, report, strings.Repeat("{},", items-1), reply.Context)
}

func TestNoCorrectionIsMadeTwice(t *testing.T) {
	t.Parallel()
	var events sync.Map
	billing := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var event struct {
			Data struct{ Rule string }
		}
		if err := json.NewDecoder(r.Body).Decode(&event); err != nil {
			t.Error(err)
		}
		events.Store(event.Data.Rule, true)
	}))
	defer billing.Close()
	fleet := testbed.StartFleet(t, 2, fmt.Sprintf(everyWindow, testbed.StartValkey(t).URL(), billing.URL), "--admin-token", token)
	for account, c := range map[string]struct{ tokens, cost int }{"down": {7, 3}, "up": {1250, 40}} {
		// An earlier request leaves something in each count that a second refund could take.
		admit(t, fleet[0], account, account+"-1", 100, 10)
		response := admit(t, fleet[0], account, account+"-2", c.tokens, c.cost)
		for _, s := range []*testbed.Sidecar{fleet[0], fleet[1], fleet[0]} {
			call(t, http.MethodPost, s.URL, response)
		}
		var page struct {
			Balances []struct {
				Rule string
				Used int
			}
		}
		testbed.Must(t, json.Unmarshal(call(t, http.MethodGet, fleet[0].OpsURL+"/admin/balances?account="+account, ""), &page))
		for _, line := range page.Balances {
			if want := map[bool]int{true: 100 + c.tokens, false: 10 + c.cost}[strings.Contains(line.Rule, "tokens")]; line.Used != want {
				t.Errorf("%s: %s has %d used, want %d", account, line.Rule, line.Used, want)
			}
		}
		history := string(call(t, http.MethodGet, fleet[1].OpsURL+"/admin/history?account="+account, ""))
		if len(page.Balances) != 8 || !strings.Contains(strings.Join(strings.Fields(history), ""), fmt.Sprintf(`"cost":%d,`, 10+c.cost)) {
			t.Errorf("%s has %d balances, and the history %s", account, len(page.Balances), history)
		}
	}
	statements := strings.Join(strings.Fields(string(call(t, http.MethodGet, fleet[0].OpsURL+"/admin/statements?account=up", ""))), "")
	if !strings.Contains(statements, `"used":1350,"over":350`) {
		t.Errorf("the statements are %s", statements)
	}
	testbed.Eventually(t, "the event for a share that only a correction has reached", func() bool {
		_, sent := events.Load("month.tokens.1mo")
		return sent
	})
}

func TestATopUpRaisesTheLimitOfAUnit(t *testing.T) {
	t.Parallel()
	s := testbed.StartSidecar(t, `version: 1
callers: {account: azp}
store: {url: memory}
accounts: {grants: true}
units: {tokens: {from: {header: x-tokens-used}, hold: {Query.ask: 100}}}
for_environment: {month: {by: [account], rules: [{tokens: 1000, per: 1mo}]}}
`, "--admin-token", token)
	call(t, http.MethodPost, s.URL, admit(t, s, "acme", "1", 950, 1))
	for _, want := range []int{http.StatusTooManyRequests, http.StatusOK} {
		if reply, err := s.Call(testbed.RouterRequest("acme", "{ ask }")); err != nil || reply.Status != want {
			t.Errorf("got %+v, %v, want %d", reply, err, want)
		}
		call(t, http.MethodPut, s.OpsURL+"/admin/grants/more", `{"account":"acme","quota":"month","add":{"tokens/1mo":50},"reason":"a pack"}`)
	}
}

func TestASuccessComesBackAfterItsOverrideIsEdited(t *testing.T) {
	t.Parallel()
	const policy = `version: 1
callers: {account: azp}
store: {url: memory}
for_environment:
  tries:
    when: {field: Mutation.login}
    by: [account]
    free_if_returned: token
    keep_counts: false
    rules: [{fields: 9, per: 1mo}]
    overrides: [{when: {account: [%s]}, rules: [{fields: 1, per: 1mo}]}]
`
	s, login := testbed.StartSidecar(t, fmt.Sprintf(policy, "acme")), testbed.RouterRequest("acme", "mutation { login { token } }")
	var admitted struct{ Context json.RawMessage }
	testbed.Must(t, json.Unmarshal(call(t, http.MethodPost, s.URL, login), &admitted))
	s.Reload(fmt.Sprintf(policy, "acme, globex"))
	call(t, http.MethodPost, s.URL, fmt.Sprintf(`{"version":1,"stage":"SupergraphResponse","body":{"data":{"login":{"token":"t"}}},"context":%s}`, admitted.Context))
	for _, want := range []int{http.StatusOK, http.StatusTooManyRequests} {
		if reply, err := s.Call(login); err != nil || reply.Status != want {
			t.Errorf("got %+v, %v, want %d", reply, err, want)
		}
	}
}

func TestAReplayMakesTheRecordedCorrections(t *testing.T) {
	t.Parallel()
	const policy = `version: 1
units: {tokens: {from: {header: x-tokens-used}, hold: {Query.ask: 100}}}
for_instance: {llm: {by: [caller], rules: [{tokens: %d, per: 1d}]}}
`
	recording := filepath.Join(t.TempDir(), "recording.jsonl")
	s := testbed.StartSidecar(t, fmt.Sprintf(policy, 10_000), "--record", recording)
	for i, report := range []int{1, 1, 1, 900, 1} {
		call(t, http.MethodPost, s.URL, admit(t, s, "acme", fmt.Sprint(i), report, 1))
	}
	s.Stop()
	// Holds alone would have the third refused, and the two after it.
	smaller := testbed.WriteFile(t, "policy.yaml", fmt.Sprintf(policy, 250))
	output, err := exec.CommandContext(t.Context(), testbed.Binary(t), "replay", "--config", smaller, "--format", "json", recording).Output()
	testbed.Must(t, err)
	var report struct{ Replayed struct{ Refused int } }
	if err := json.Unmarshal(output, &report); err != nil || report.Replayed.Refused != 1 {
		t.Errorf("want only the last request refused, and got %s", output)
	}
}

func TestAResponseOverTheSizeOfACallIsStillPaidFor(t *testing.T) {
	if testing.Short() {
		t.Skip("it sends 20 MB")
	}
	// The store's timeout lengthens the deadline of a call, so that a busy machine has time to read this one.
	billing := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer billing.Close()
	text := strings.Replace(fmt.Sprintf(everyWindow, testbed.StartValkey(t).URL(), billing.URL), "timeout: 900ms", "timeout: 10s", 1)
	s := testbed.StartFleet(t, 1, text, "--admin-token", token)[0]
	response := strings.ReplaceAll(admit(t, s, "large", "large-1", 555, 1200), "{},", `{"id":"`+strings.Repeat("x", 16<<10)+`"},`)
	if reply := call(t, http.MethodPost, s.URL, response); strings.Contains(string(reply), `"body"`) {
		t.Errorf("the reply has a body: %.200s", reply)
	}
	statements := strings.Join(strings.Fields(string(call(t, http.MethodGet, s.OpsURL+"/admin/statements?account=large", ""))), "")
	if !strings.Contains(statements, `"used":555,`) || !strings.Contains(statements, `"used":1024,`) {
		t.Errorf("the statements are %s", statements)
	}
}

func TestTheTopListsCountWhatWasUsed(t *testing.T) {
	t.Parallel()
	billing := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer billing.Close()
	s := testbed.StartFleet(t, 1, fmt.Sprintf(everyWindow, testbed.StartValkey(t).URL(), billing.URL), "--admin-token", token)[0]
	call(t, http.MethodPost, s.URL, admit(t, s, "up", "1", 555, 40))
	began := time.Now()
	call(t, http.MethodPost, s.URL, admit(t, s, "down", "2", 7, 3))
	var report seen.Report
	testbed.Must(t, json.Unmarshal(call(t, http.MethodGet, s.OpsURL+"/admin/usage?by=account&quota=others", ""), &report))
	got := fmt.Sprint(report.Used["tokens"], report.Used["cost"])
	// A refund is missed if a period of the lists has ended since its charge.
	justTurned := time.Since(began.Truncate(10*time.Minute)) >= 10*time.Minute
	if want := "[{{   up} 555 555} {{   down} 7 7}] [{{   up} 40 40} {{   down} 3 3}]"; got != want && !justTurned {
		t.Errorf("got %s, want %s", got, want)
	}
}
