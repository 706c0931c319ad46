package console_test

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"graphquota/internal/testbed"
)

// startProxy stands in front of a server that answers every request with one status.
func startProxy(t *testing.T, policy string, status int) (s site, send func(header, value string) int) {
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) }))
	t.Cleanup(upstream.Close)
	address := testbed.FreeAddress(t)
	s = site{t: t, Sidecar: testbed.StartSidecar(t, policy, "--admin-token", adminToken, "--upstream", upstream.URL, "--proxy-listen", address)}
	return s.as(adminToken), func(header, value string) int {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, "http://"+address, strings.NewReader(`{"query": "{ ask { id } }"}`))
		testbed.Must(t, err)
		request.Header.Set("Content-Type", "application/json")
		request.Header.Set(header, value)
		response, err := http.DefaultClient.Do(request)
		testbed.Must(t, err)
		defer response.Body.Close()
		return response.StatusCode
	}
}

func TestALimitThatAdaptsSaysWhyItIsLower(t *testing.T) {
	s, send := startProxy(t, `version: 1
accounts: {grants: true}
for_instance:
  everything:
    rules: [{requests: 100000, per: 1s}]
    priorities: [{when: {authenticated: false}, up_to: 70%}]
    adapt: {latency: 5s, failures: 5%, floor: 10%}
`+inMemory, http.StatusBadGateway)
	testbed.Eventually(t, "the limit to fall", func() bool {
		for range 25 {
			send("Accept", "application/json")
		}
		return strings.Contains(s.says("GET /console/", ""), "has lowered its limits")
	})
	s.says("GET /console/quotas/everything", "", "has lowered its limits to", "mostly errors", "may use up to 70%", "100,000 requests per second")
	const grant = change + "grant?everyone=true&quota=everything"
	s.expect(grant, s.reviewed(grant, "times=0.5&lasts=1h&reason=r", "100,000 50,000", "This quota adapts"), 303)
	page := s.says("GET /console/quotas/everything", "", "50,000 requests per second", "Grants for everyone")
	s.says("POST "+s.find(page, `href="(/console/change/end[^"]+)"`), "reason=r", "50,000 100,000")
}

func TestKeysOwnUnitsAndSubscriptionsAreShown(t *testing.T) {
	s, send := startProxy(t, `version: 1
callers: {api_keys: {header: x-api-key}}
accounts: {records: true, grants: true, history: 30d}
units: {tokens: {from: {header: x-tokens}, hold: {Query.ask: {argument: most, default: 4000}}}}
for_environment:
  llm: {by: [account], rules: [{tokens: 10000, per: 1mo}]}
  streams: {by: [account], rules: [{subscriptions: 20}, {events: 600, per: 1m}]}
  keys: {by: [caller], rules: [{requests: 1, per: 1h}]}
`+inMemory, http.StatusOK)
	s.expect("PUT /admin/accounts/acme", fmt.Sprintf(`{"keys": [{"name": "ci", "sha256": "%x"}]}`, sha256.Sum256([]byte("secret"))), 200)
	if first, second := send("X-Api-Key", "secret"), send("X-Api-Key", "secret"); first != 200 || second != 429 {
		t.Fatalf("the key's requests got %d and %d", first, second)
	}
	s.says("GET /console/accounts/acme", "", "The caller acme/ci is limited now", "10,000 tokens per month", "6,000 left", "llm tokens 10,000 4,000 None",
		"20 open subscriptions", "600 events per minute")
	s.says("GET /console/quotas/llm", "", "Most tokens acme 4,000")
	s.says(change+"grant?account=acme&quota=llm", "how=add&add:tokens/1mo=%2B1,000&reason=r", "10,000 11,000 7,000")
	s.says(pricePage, priceForm("{ ask(most: 50000) { id } }", ""), "can never fit", "tokens per month 50,000 (over) 10,000", "!subscriptions")
	s.says(pricePage, priceForm("subscription { news { id } }", ""), "open subscriptions 1 20")

	const reset = change + "reset?caller=acme/ci&quota=keys"
	s.expect(reset, s.reviewed(reset, "reason=r"), 303)
	if got := send("X-Api-Key", "secret"); got != 200 {
		t.Errorf("after a reset, the key's request got %d", got)
	}
	s.expect(change+"block?caller=acme/ci", "step=confirm&lasts=1h&reason=leaked", 303)
	s.says("GET /console/accounts/acme", "", "One of its callers is blocked", "caller acme/ci are refused")
}
