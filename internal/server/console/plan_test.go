package console_test

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"graphquota/internal/testbed"
)

const claimedLimits = `version: 1
callers: {account: org, api_keys: {header: x-api-key}}
accounts: {records: true, grants: true}
for_environment:
  allowance:
    by: [account]
    calendar: {day: {claim: billing_day, default: 1}}
    rules: [{requests: 1, per: 1mo}]
    overrides:
      - {when: {tier: pro}, rules: [{requests: {claim: seats, default: 2}, per: 1mo}]}
      - {when: {tier: team}, rules: [{requests: 50, per: 1mo, overage: 10%}]}
  users: {by: [caller], rules: [{requests: 3, per: 1d, algorithm: token_bucket, burst: 4}]}
`

// askAs returns the status of a request with these members in its token, and with an API key unless that is empty.
// It has no token if the caller is empty.
func (s site) askAs(caller, claims, key string) int {
	s.t.Helper()
	call := strings.Replace(testbed.RouterRequest(caller, "{ orders { id } }"), `"azp"`, claims+`"azp"`, 1)
	if key != "" {
		call = strings.Replace(call, `"body"`, `"headers":{"x-api-key":["`+key+`"]},"body"`, 1)
	}
	reply, err := s.Call(call)
	testbed.Must(s.t, err)
	return reply.Status
}

func TestWhatARecordOnceGaveIsNotTakenForTheTokens(t *testing.T) {
	s := start(t, claimedLimits+inMemory)
	const page, token = "GET /console/accounts/acme", `"org":"acme","tier":"free",`
	s.expect("PUT /admin/accounts/acme", `{"tier": "pro", "claims": {"seats": 90}}`, 200)
	s.askAs("ann", token, "")
	s.expect("PUT /admin/accounts/acme", `{"tier": "pro", "claims": {"seats": 70}}`, 200)
	s.says(page, "", "69 left")
	s.expect("PUT /admin/accounts/acme", `{"tier": "pro"}`, 200)
	s.says(page, "", "Tier pro", "a claim that is not known", "1 used", "!90 requests")
	s.expect("PUT /admin/accounts/acme", `{"tier": "team"}`, 200)
	s.says(page, "", "54 left")
	s.expect("DELETE /admin/accounts/acme", "", 200)
	s.says(page, "", "Plan unknown", "since the record changed", "!Tier pro")
	s.expect("GET /admin/balances?account=acme", "", 200, `"source":"unknown"`, `"plan_unknown":true`)
	s.askAs("ann", token, "")
	s.says(page, "", "Tier free", "Limited now")
}

func TestAClaimThatWasNeverReadGivesNoVerdict(t *testing.T) {
	s := start(t, strings.Replace(claimedLimits, "{claim: seats, default: 2}", "90", 1)+inMemory)
	const page, token = "GET /console/accounts/acme", `"org":"acme","tier":"pro","seats":80,`
	s.askAs("ann", token, "")
	s.askAs("ann", token, "")
	s.Reload(claimedLimits + inMemory)
	s.says(page, "", "a claim that is not known", "!Limited now")
	s.says(page+"?claim=seats=10", "", "8 left")
	s.askAs("ann", token, "")
	s.says(page, "", "77 left")
}

func TestAKeyHasItsOwnPlanAndKeepsItsBlock(t *testing.T) {
	s := start(t, claimedLimits+inMemory)
	const page, token = "GET /console/accounts/acme", `"org":"acme","seats":80,`
	s.expect("PUT /admin/accounts/acme", fmt.Sprintf(`{"tier": "pro", "keys": [{"name": "ci", "sha256": "%x"}]}`, sha256.Sum256([]byte("secret"))), 200)
	s.askAs("ann", token, "")
	s.askAs("ann", token, "secret")
	s.expect("GET /admin/balances?account=acme&caller=acme/ci&quota=allowance", "", 200, `"limit":2,"remaining":0`)

	s.expect("PUT /admin/grants/leaked", `{"caller": "acme/ci", "block": true}`, 200)
	s.says(page, "", "caller acme/ci are refused")
	s.expect("GET /admin/balances?caller=acme/ci", "", 200, `"blocked_by":"leaked"`)
	if got := fmt.Sprint(s.askAs("ann", token, "secret"), s.askAs("eve", "", "secret"), s.askAs("ann", token, "")); got != "403 403 200" {
		t.Errorf("the blocked key beside two tokens, and then a token alone, got %s", got)
	}
	s.expect("DELETE /admin/grants/leaked", "", 200)

	if got := fmt.Sprint(s.askAs("", "", "secret"), s.askAs("bob", token, "")); got != "429 200" {
		t.Errorf("the key and then a token got %s", got)
	}
	s.says(page, "", "The caller acme/ci is limited now", "76 left")
}

func TestEveryLimitedCallerIsNamed(t *testing.T) {
	s := start(t, claimedLimits+inMemory)
	for i := range 7 * 5 {
		s.askAs(fmt.Sprint("user", i/5), `"org":"acme","tier":"team",`, "")
	}
	s.says("GET /console/accounts/acme", "", "The caller user6 is limited now", "Also limited now: user1, user0.")
}

func TestAReviewOfAResetOrABillingDayComesTrue(t *testing.T) {
	s := start(t, claimedLimits+inMemory)
	s.askAs("ann", `"org":"acme","tier":"team",`, "")
	s.expect("POST /admin/grants", `{"account": "acme", "quota": "allowance", "add": {"requests/1mo": 50}}`, 200)
	for address, want := range map[string][2]string{"account=acme&quota=allowance": {"of overage 110", "110"}, "caller=ann&quota=users": {"in bursts of 4 4", "4"}} {
		s.expect(change+"reset?"+address, s.reviewed(change+"reset?"+address, "reason=r", want[0]), 303)
		s.expect("GET /admin/balances?"+address, "", 200, `"remaining":`+want[1]+",")
	}
	day := time.Now().UTC().Day()%20 + 5
	s.says(change+"plan?account=acme", fmt.Sprint("reason=r&claim:billing_day=", day), "A whole new allowance starts then")
	s.says(change+"plan?account=acme", "reason=r&plan=pro", "!new allowance")
}

func TestAfterTheStoreIsEmptiedAPageSaysSoAndWhoMadeEachChange(t *testing.T) {
	server := testbed.StartValkey(t)
	s := start(t, claimedLimits+"store: {url: '"+server.URL()+"', timeout: 1s}\n")
	s.expect("PUT /admin/accounts/acme", `{"tier": "team"}`, 200)
	s.expect("PUT /admin/grants/launch", `{"account": "acme", "quota": "allowance", "times": 2}`, 200)
	s.says("GET /console/accounts/acme", "", "!lost writes")
	testbed.Eventually(t, "the mark by which a loss is noticed", func() bool {
		return slices.ContainsFunc(server.Keys(), func(key string) bool { return strings.Contains(key, "mark") })
	})
	server.Do("FLUSHALL")
	testbed.Eventually(t, "the loss on the page, and both entries with their operator", func() bool {
		_, _, page := s.send("GET /console/accounts/acme", "")
		_, _, log := s.send("GET /admin/audit", "")
		return strings.Contains(page, "The store lost writes on") && strings.Count(log, `"by":"admin"`) == 2
	})
	if exported := s.expect("GET /admin/export/grants", "", 200); strings.Contains(exported, `"by"`) {
		t.Errorf("an export has a member that an import refuses: %s", exported)
	}
}

func TestAnAccountNamesTheBlockOnItsCallersAddress(t *testing.T) {
	s := start(t, plans+inMemory)
	s.expect("PUT /admin/grants/scraping", `{"ip": "203.0.113.0/24", "block": true}`, 200)
	call := strings.NewReplacer(`"azp"`, `"org":"acme","azp"`, `"body"`, `"headers":{"x-forwarded-for":["203.0.113.7"]},"body"`)
	_, err := s.Call(call.Replace(testbed.RouterRequest("ann", "{ orders { id } }")))
	testbed.Must(t, err)
	s.says("GET /console/accounts/acme", "", "One of its callers is blocked", "range 203.0.113.0/24 are refused", "!may be")
}
