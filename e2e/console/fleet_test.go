//go:build console

package console

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"graphquota/internal/policy"
	"graphquota/internal/policy/config"
	"graphquota/internal/store/counter"
	"graphquota/internal/store/valkey"
	"graphquota/internal/store/valkey/transport"
	"graphquota/internal/testbed"
)

const plans = `version: 1
callers: {id: sub, account: org, trusted_proxies: 1}
accounts: {records: true, grants: true, history: 400d}
store: {url: "%s", timeout: 500ms}
for_environment:
  allowance:
    when: {authenticated: true}
    by: [account]
    rules: [{cost: 1000, per: 1mo}, {requests: 100, per: 1d, algorithm: token_bucket, burst: 500}]
    overrides:
      - when: {tier: pro}
        rules: [{cost: 100000, per: 1mo}, {requests: 1000, per: 1d, algorithm: sliding_window}]
      - when: {tier: enterprise}
        rules: [{cost: 3000000000, per: 1mo, overage: 100%%}]
  users:
    when: {authenticated: true}
    by: [caller]
    rules: [{requests: 5, per: 1h, algorithm: sliding_window}]
  orders:
    when: {kind: mutation}
    by: [account]
    rules: [{requests: 1, per: 1h, algorithm: sliding_window}]
  visitors:
    when: {authenticated: false}
    by: [ip]
    rules: [{requests: 2, per: 1h, algorithm: sliding_window}]
  pricing:
    when: {subgraph: legacy_pricing}
    rules: [{fetches: 3, per: 1h}]
    priorities: [{when: {scope: batch}, up_to: 70%%}]
`

// fleet is three replicas. Two take the traffic, and the third serves the console.
type fleet struct {
	t         *testing.T
	store     *testbed.Valkey
	busy      testbed.Fleet
	quiet     *testbed.Sidecar
	operators string
	calls     int
}

// startFleet has the operators dana and lee, and the viewer kim. Each one's token is the name and "-token".
func startFleet(t *testing.T) *fleet {
	var operators strings.Builder
	for name, role := range map[string]string{"dana": "admin", "lee": "admin", "kim": "viewer"} {
		fmt.Fprintf(&operators, "- {name: %s, role: %s, token_sha256: \"%x\"}\n", name, role, sha256.Sum256([]byte(name+"-token")))
	}
	f := &fleet{t: t, store: testbed.StartValkey(t), operators: testbed.WriteFile(t, "operators.yaml", operators.String())}
	f.start()
	return f
}

func (f *fleet) start() {
	all := testbed.StartFleet(f.t, 3, fmt.Sprintf(plans, f.store.URL()), "--operators", f.operators, "--drain-delay", "0s")
	f.busy, f.quiet = all[:2], all[2]
}

// restart replaces every replica.
func (f *fleet) restart() {
	for _, replica := range append(f.busy, f.quiet) {
		replica.Stop()
	}
	f.start()
}

func (f *fleet) page(path string) string { return f.quiet.OpsURL + "/console/" + path }

// client is who sends requests. One without an id is anonymous.
type client struct{ id, account, tier, address string }

func (f *fleet) call(stage map[string]any) testbed.Reply {
	f.t.Helper()
	stage["version"], stage["control"], stage["id"] = 1, "continue", fmt.Sprint("request-", f.calls)
	payload, err := json.Marshal(stage)
	testbed.Must(f.t, err)
	reply, err := f.busy[f.calls%len(f.busy)].Call(string(payload))
	testbed.Must(f.t, err)
	return reply
}

func (f *fleet) request(c client, query string) testbed.Reply {
	f.t.Helper()
	f.calls++
	entries := map[string]any{}
	if c.id != "" {
		entries["apollo::authentication::jwt_claims"] = map[string]string{"sub": c.id, "org": c.account, "tier": c.tier}
	}
	return f.call(map[string]any{
		"stage": "RouterRequest", "method": "POST", "path": "/", "body": `{"query":` + testbed.Quote(query) + `}`,
		"headers": map[string][]string{"x-forwarded-for": {c.address}}, "context": map[string]any{"entries": entries},
	})
}

// expect sends a query once for each status that it is to get.
func (f *fleet) expect(c client, query string, statuses ...int) {
	f.t.Helper()
	for i, want := range statuses {
		if got := f.request(c, query); got.Status != want {
			f.t.Fatalf("request %d of %v got %d, want %d: %s", i+1, c, got.Status, want, got.Body)
		}
	}
}

// follow waits until both busy replicas answer a client's small query with a status, after a change.
func (f *fleet) follow(c client, want int) {
	f.t.Helper()
	for range f.busy {
		next := f.calls
		testbed.Eventually(f.t, fmt.Sprintf("%v to get %d", c, want), func() bool {
			f.calls = next
			return f.request(c, costing(1)).Status == want
		})
	}
}

// fetch sends a request that fetches once from the subgraph legacy_pricing.
func (f *fleet) fetch(c client) {
	f.t.Helper()
	var admitted struct{ Context json.RawMessage }
	testbed.Must(f.t, json.Unmarshal([]byte(f.request(c, costing(1)).Body), &admitted))
	f.call(map[string]any{"stage": "SubgraphRequest", "serviceName": "legacy_pricing", "subgraphRequestId": "1", "context": admitted.Context})
}

func costing(points int) string { return fmt.Sprintf("{ items(first: %d) { id } }", points) }

// admin calls the admin API of a busy replica, as lee.
func (f *fleet) admin(method, path, body string) {
	f.t.Helper()
	request, err := http.NewRequestWithContext(f.t.Context(), method, f.busy[0].OpsURL+"/admin/"+path, strings.NewReader(body))
	testbed.Must(f.t, err)
	request.Header.Set("Authorization", "Bearer lee-token")
	response, err := http.DefaultClient.Do(request)
	testbed.Must(f.t, err)
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		f.t.Fatalf("%s %s: %s", method, path, response.Status)
	}
}

// writePast gives an account 45 days of history, of which yesterday is the busiest with 20 units.
func (f *fleet) writePast(account string, unit int64) {
	loaded, err := config.Load(f.quiet.PolicyFile, policy.Options{})
	testbed.Must(f.t, err)
	store, err := valkey.New(transport.Options{Store: *loaded.Policy.SharedStore()})
	testbed.Must(f.t, err)
	defer store.Close()
	now, rule := time.Now(), counter.HistoryRule(loaded.Policy.Accounts.History)
	for age := range int64(45) {
		requests := unit * (20 - (age*5)%7 - min(age, 1) - age/5)
		store.Record(now, counter.Entry{
			Rule: rule, Subject: policy.AccountKey(account), Account: account, At: now.AddDate(0, 0, -1-int(age)).UnixMicro(),
			Amount: requests, Cost: 3 * requests, Refused: unit * (age % 9 / 8) * 3,
		})
	}
	testbed.Must(f.t, store.Backlog().Flush(f.t.Context()))
}

// post sends a form from outside the browser. It must be accepted. Any goroutine may use it.
func post(b browser, address, cookie, form string) {
	request, _ := http.NewRequestWithContext(b.t.Context(), http.MethodPost, address, strings.NewReader(form)) // The address is valid.
	request.Header = http.Header{"Cookie": {cookie}, "Content-Type": {"application/x-www-form-urlencoded"}}
	response, err := http.DefaultTransport.RoundTrip(request)
	if err != nil {
		b.t.Error(err)
		return
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusSeeOther {
		b.t.Errorf("POST %s: %s", address, response.Status)
	}
}

// sendTwice confirms the review that the browser shows, on both busy replicas at once.
func (f *fleet) sendTwice(b browser) {
	form := evaluate[string](b, "new URLSearchParams(new FormData(document.querySelector('main form'))) + '&step=confirm'")
	path, cookie := evaluate[string](b, "location.pathname + location.search"), b.cookie()
	var sent sync.WaitGroup
	for _, replica := range f.busy {
		sent.Go(func() { post(b, replica.OpsURL+path, cookie, form) })
	}
	sent.Wait()
}
