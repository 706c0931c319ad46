package replicas

import (
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"graphquota/internal/accounts/audit"
	"graphquota/internal/limiter"
	"graphquota/internal/observe/usage"
	"graphquota/internal/server/admin"
	"graphquota/internal/testbed"
)

func tieredPolicy(store, accounts string) string {
	return fmt.Sprintf(`version: 1
callers: {id: sub, tier: tier, account: org}
store: {%s, timeout: 30s}
accounts: {%s}
for_instance:
  burst: {by: [caller], rules: [{requests: 1000, per: 1h}]}
for_environment:
  allowance:
    by: [account]
    calendar: {day: %d}
    rules: [{requests: 2, per: 1mo}]
    overrides: [{when: {tier: pro}, rules: [{requests: 100, per: 1mo}, {requests: 5, per: 1h, algorithm: sliding_window}]}]
`, store, accounts, billingDay.Day())
}

// sendAs sends requests as one caller, whether or not they are admitted.
func sendAs(t *testing.T, s *testbed.Sidecar, requests int, id, account, tier string) {
	t.Helper()
	claims := fmt.Sprintf(`"sub":%q,"org":%q,"tier":%q`, id, account, tier)
	for range requests {
		_, err := s.Call(strings.Replace(testbed.RouterRequest("", pricedQuery), `"azp":""`, claims, 1))
		testbed.Must(t, err)
	}
}

func fetchAdmin[Body any](t *testing.T, s *testbed.Sidecar, method, route string) (body Body) {
	t.Helper()
	testbed.Must(t, json.Unmarshal(callAdmin(t, s, method, route, ""), &body))
	return body
}

// summarize spells the plan and the lines of the allowance.
func summarize(b limiter.Balances) string {
	parts := []string{strings.TrimSpace(string(b.Plan.Source) + " " + b.Plan.Tier)}
	for _, line := range b.Lines {
		if line.Quota == "allowance" && line.PlanUnknown && !line.InForce {
			parts = append(parts, fmt.Sprint(line.Used, " of ?"))
		} else if line.Quota == "allowance" && line.InForce {
			parts = append(parts, fmt.Sprint(line.Used, " of ", line.Limit))
		}
	}
	return strings.Join(parts, ", ")
}

func wantBalances(t *testing.T, s *testbed.Sidecar, query, want string) {
	t.Helper()
	if got := summarize(fetchAdmin[limiter.Balances](t, s, http.MethodGet, "balances?"+query)); got != want {
		t.Errorf("%s: got %q, want %q", query, got, want)
	}
}

// documentedUser has the commands that the docs ask for, and no others.
func documentedUser(t *testing.T) []string {
	user := []string{"--user", "quota", "on", ">secret", "~graphquota:*"}
	for _, page := range []string{"store.md", "accounts.md"} {
		for _, command := range regexp.MustCompile(`(?m)(?:^| )(\+[a-z|]+)`).FindAllStringSubmatch(readDoc(t, "reference", page), -1) {
			user = append(user, command[1])
		}
	}
	return user
}

func TestAReplicaWithoutTrafficKnowsTheAccount(t *testing.T) {
	t.Parallel()
	server := testbed.StartValkey(t, documentedUser(t)...)
	policy := tieredPolicy("url: "+server.URL()+", username: quota, password: secret", "")
	// Those that carry the traffic have no admin API, and the second stops at once.
	carriers, desk := testbed.StartFleet(t, 2, policy), testbed.StartSidecar(t, policy, "--admin-token", adminToken)
	sendAs(t, carriers[0], 3, "al", "Acme", "pro")
	sendAs(t, carriers[1], 5, "bo", "Acme", "pro")
	carriers[1].Stop()
	desk.Await("the traffic of both", func() bool {
		return fetchAdmin[usage.Report](t, desk, http.MethodGet, "usage").AllReplicas && len(fetchAdmin[usage.Report](t, desk, http.MethodGet, "usage").Requests) == 2
	})

	wantBalances(t, desk, "account=Acme", "seen pro, 5 of 100, 5 of 5")
	wantBalances(t, desk, "caller=bo", "seen pro, 5 of 100, 5 of 5")
	wantBalances(t, desk, "account=Acme&tier=free", "given free, 5 of 2")
	wantBalances(t, desk, "account=nobody", "unknown, 0 of ?")
	seen := fetchAdmin[admin.SubjectActivity](t, desk, http.MethodGet, "activity?account=Acme")
	if r := seen.Refusals; len(seen.Callers) != 2 || len(r) != 1 || r[0].Who.Name != "bo" || r[0].Quota != "allowance" || r[0].Count != 3 {
		t.Errorf("got %+v", seen)
	}
	if found := fetchAdmin[admin.Found](t, desk, http.MethodGet, "names?search=aCM"); !slices.Equal(found.Matches, []usage.Subject{{Kind: usage.Account, Name: "Acme"}}) {
		t.Errorf("found %+v", found)
	}
	report := fetchAdmin[usage.Report](t, desk, http.MethodGet, "usage?quota=allowance&by=account")
	if got := fmt.Sprint(report.Used, report.Refusals); got != "map[requests:[{{   Acme} 5 5}]] [{{   Acme} 3 3}]" {
		t.Errorf("got %s", got)
	}
	if denied := server.Strings("ACL", "LOG"); len(denied) > 0 {
		t.Errorf("the sidecars sent commands that the docs do not list: %v", denied)
	}

	carriers[0].Stop()
	for _, key := range server.Keys() {
		if strings.Contains(key, "{seen-") {
			server.Do("DEL", key)
		}
	}
	wantBalances(t, desk, "account=Acme", "unknown, 5 of ?, 5 of ?")
}

func TestARecordComesBeforeWhatWasSeenAndAResetIsOfOneRuleOnce(t *testing.T) {
	t.Parallel()
	fleet := testbed.StartFleet(t, 2, tieredPolicy("url: "+testbed.StartValkey(t).URL(), "records: true"), "--admin-token", adminToken)
	sendAs(t, fleet[0], 2, "al", "acme", "free")
	callAdmin(t, fleet[0], http.MethodPut, "accounts/acme", `{"tier": "pro"}`)
	callAdmin(t, fleet[0], http.MethodPut, "accounts/globex", `{"claims": {"seats": 3}}`)
	wantBalances(t, fleet[0], "account=acme", "record pro, 2 of 100, 0 of 5")
	wantBalances(t, fleet[0], "account=globex", "unknown, 0 of ?")

	const reset = "reset?account=acme&caller=al&rule=allowance.requests.1h&id=ticket-7"
	sendAs(t, fleet[0], 4, "al", "acme", "free")
	if first := fetchAdmin[admin.ResetResult](t, fleet[0], http.MethodPost, reset); first.Repeated || first.OnlyHere != nil || summarize(first.Balances) != "record pro, 6 of 100, 0 of 5" {
		t.Errorf("the first reset gave %+v", first)
	}
	sendAs(t, fleet[0], 1, "al", "acme", "free")
	if second := fetchAdmin[admin.ResetResult](t, fleet[1], http.MethodPost, reset); !second.Repeated {
		t.Errorf("the second gave %+v", second)
	}
	wantBalances(t, fleet[0], "account=acme", "record pro, 7 of 100, 1 of 5")
	if local := fetchAdmin[admin.ResetResult](t, fleet[1], http.MethodPost, "reset?account=acme&caller=al&quota=burst"); !slices.Equal(local.OnlyHere, []string{"burst"}) {
		t.Errorf("a reset of a for_instance quota gave %+v", local)
	}
	var logged []string
	for _, entry := range fetchAdmin[audit.Page](t, fleet[1], http.MethodGet, "audit?search=reset").Entries {
		logged = append(logged, fmt.Sprintf("%s: %s/%s %v %t", entry.By, entry.Reset.Account, entry.Reset.Caller, entry.Reset.Rules, entry.Reset.Replica != ""))
	}
	if want := []string{"admin: /al [] true", "admin: acme/ [allowance.requests.1h] false"}; !slices.Equal(logged, want) {
		t.Errorf("the audit log has %q", logged)
	}
}

// within fails the test unless something comes true in the time that is promised for it.
func within(t *testing.T, promised time.Duration, what string, holds func() bool) {
	t.Helper()
	began := time.Now()
	// Only an attempt that began too late is a failure, so a slow test is not blamed on the sidecar.
	for attempt := began; !holds(); attempt = time.Now() {
		if attempt.Sub(began) > promised {
			t.Fatalf("%s took more than %v", what, promised)
		}
		time.Sleep(20 * time.Millisecond)
	}
	t.Logf("%s took %v", what, time.Since(began).Round(time.Millisecond))
}
