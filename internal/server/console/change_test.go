package console_test

import (
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	"graphquota/internal/testbed"
)

const plans = `version: 1
callers: {account: org, trusted_proxies: 1}
accounts: {records: true, grants: true, history: 30d}
for_instance:
  local: {by: [account], rules: [{requests: 50, per: 1h}]}
for_environment:
  allowance:
    by: [account]
    rules: [{requests: 10, per: 1mo}, {requests: 5, per: 1d, algorithm: token_bucket, burst: 20}]
    overrides: [{when: {tier: pro}, rules: [{requests: {claim: seats, default: 100}, per: 1mo}, {requests: 30, per: 1d}]}]
  users: {by: [caller], rules: [{requests: 7, per: 1h}], overrides: [{when: {tier: pro}, rules: [{requests: 70, per: 1h}]}]}
  visitors: {by: [ip], when: {authenticated: false}, rules: [{requests: 9, per: 1h}]}
`

const change = "POST /console/change/"

// reviewed sends a form for its review, and returns the form that confirms it.
func (s site) reviewed(call, form string, texts ...string) string {
	s.t.Helper()
	return form + "&step=confirm&once=" + s.find(s.says(call, form, texts...), `name="once" value="([^"]+)"`)
}

func TestAFormThatIsSentAgainLaterActsOnce(t *testing.T) {
	for _, store := range []string{inMemory, "store: {url: '" + testbed.StartValkey(t).URL() + "', timeout: 1s}\n"} {
		s := start(t, plans+store)
		s.ask("acme")
		const reset, block = change + "reset?account=acme&quota=allowance", change + "block?account=acme"
		resetForm := s.reviewed(reset, "rule=all&reason=first")
		s.expect(reset, resetForm, 303)
		s.ask("acme")
		s.expect(reset, resetForm, 303)
		s.says("GET /console/accounts/acme", "", "99 left", "and 1 forgiven")

		blockForm := s.reviewed(block, "lasts=forever&reason=second")
		s.expect(block, blockForm, 303)
		end := "POST " + s.find(s.says("GET /console/grants", ""), `href="(/console/change/end[^"]+)"`)
		endForm := s.reviewed(end, "reason=third")
		s.expect(end, endForm, 303)
		s.expect(end, endForm, 303)
		s.expect(block, blockForm, 303)
		if got := s.ask("acme"); got != 200 {
			t.Errorf("after the block's form was sent again, a request got %d", got)
		}
		log := s.says("GET /console/audit", "")
		for _, reason := range []string{"first", "second", "third"} {
			if n := strings.Count(log, ">"+reason+"<"); n != 1 {
				t.Errorf("%q is in the log %d times", reason, n)
			}
		}
	}
}

func TestAReviewShowsWhatWillResult(t *testing.T) {
	s := start(t, plans+inMemory)
	const grant, plan = change + "grant?account=acme&quota=allowance", change + "plan?account=acme"
	s.says(grant, "times=2&lasts=1h&reason=r", "cannot be worked out", "Check the spelling", "!Limit after")
	s.says(grant+"&tier=free", "times=2&lasts=1h&reason=r", "As you gave it", "5 in bursts of 20 10 in bursts of 40")
	s.ask("acme")
	s.says(grant, "times=0.5&lasts=1h&reason=r", "100 50 49", "This lowers")
	s.expect(grant, s.reviewed(grant, "times=5&lasts=1h&reason=r", "100 500 499"), 303)
	s.says(grant, "times=2&lasts=1h&reason=r", "This changes no limit")
	s.says(grant, "how=limits&limit:requests/1mo=8000&lasts=1h&reason=r", "The result is 40,000 requests per month, not 8,000")
	s.says(grant, "how=limits&limit:requests/1mo=0&lasts=1h&reason=r", "requests will be refused")
	s.expect(grant, "how=limits&limit:cost/1mo=5&lasts=1h&reason=r", 400, "is not a rule of the quota")
	s.says("POST "+s.find(s.says("GET /console/grants", ""), `href="(/console/change/end[^"]+)"`), "reason=r", "500 100 99")
	s.says(change+"reset?account=acme&quota=local", "reason=r", "Only the one that takes this form")
	s.expect(change+"reset?account=acme&quota=allowance", "step=confirm&reason=r", 400, "Choose which count")

	s.says(plan, "plan=gold&reason=r", "names no tier “gold”", "500 50 49", "70 7 –")
	s.expect(plan, "plan=pro&claim:seats=250.000&reason=r", 400, "must be a whole number")
	s.expect("PUT /admin/accounts/acme", `{"claims": {"region": "eu"}, "keys": [{"name": "ci", "sha256": "`+strings.Repeat("a", 64)+`"}]}`, 200)
	s.expect(plan, s.reviewed(plan, "plan=pro&claim:seats=2,000&reason=r", "500 10,000 9,999"), 303)
	s.says("GET /console/accounts/acme", "", "10,000 requests per month", "API keys ci")
	s.says("GET /console/audit?account=acme&kind=record", "", `tier pro, region "eu", seats 2000, key ci (aaaaaaaa) Before: no tier, region "eu", key ci`, "admin")
	s.says(plan, "plan=&claim:seats=&reason=r", "what they hold is not known", "cannot be worked out")
}

func TestARangeIsNeverTakenForAName(t *testing.T) {
	s := start(t, plans+inMemory)
	for _, c := range []struct{ term, page string }{
		{"203.0.113.0/24", "203.0.113.0%2F24"}, {" 203.0.113.7/32 ", "203.0.113.7"}, {"2001:DB8::/32", "2001:db8::%2F32"}, {"2001:db8::1", "2001:db8::%2F64"},
	} {
		if _, header, _ := s.send("GET /console/find?q="+url.QueryEscape(c.term), ""); header.Get("Location") != "/console/addresses/"+c.page {
			t.Errorf("%q leads to %q", c.term, header.Get("Location"))
		}
	}
	for _, term := range []string{"203.0.113.7/24", "203.0.113.*", "203.0.113.0/33", "203.0.113.0 - 203.0.113.255", "10/8"} {
		s.says("GET /console/find?q="+url.QueryEscape(term), "", "Write a range as in", "!Open this exact name")
		s.expect(change+"block?caller="+url.QueryEscape(term), "step=confirm&lasts=1h&reason=r", 400, "looks like an address")
	}
	s.expect(change+"block?caller=203.0.113.0/24", "step=confirm&lasts=1h&reason=r", 400)
	for _, addresses := range []string{"203.0.113.0/24", "203.0.113.0/25"} {
		s.expect(change+"block?ip="+addresses, "step=confirm&lasts=1h&reason="+addresses, 303)
	}
	s.says("GET /console/addresses/203.0.113.200", "", "Blocked until", "!Another block")
	s.says("GET /console/addresses/203.0.112.0%2F23", "", "A part of it is blocked", "!Blocked until")
	s.says("POST "+s.find(s.says("GET /console/grants?q=/25", ""), `href="(/console/change/end[^"]+)"`), "reason=r", "Another block also keeps")
	s.says(change+"grant?quota=visitors&ip=198.51.100.0/24", "times=3&lasts=1h&reason=r", "9 27 –")
	start(t, withAccounts+inMemory).expect(change+"block?ip=203.0.113.0/24", "lasts=1h&reason=r", 400, "trusted_proxies")
}

func TestSearchesPutTheWholeNameFirstAndSayWhatTheyLeaveOut(t *testing.T) {
	s := start(t, plans+inMemory)
	list := []string{`{"id": "z", "account": "acme", "quota": "allowance", "times": 2, "reason": "the real one"}`, `{"id": "y", "caller": "acme", "block": true}`}
	for i := range 60 {
		list = append(list, fmt.Sprintf(`{"id": "g%d", "account": "acme-partner-%d", "quota": "allowance", "times": 3, "reason": "do not block"}`, i, i))
	}
	s.expect("POST /admin/import/grants", `{"grants": [`+strings.Join(list, ",")+"]}", 200)
	s.says("GET /console/find?q=ACME", "", "acme account acme caller acme-partner-0", "the first 30 of 62")
	s.says("GET /console/find?q=ACME&show=1000", "", "acme-partner-59", "!the first")
	today := time.Now().UTC()
	for _, list := range []string{"GET /console/grants?", "GET /console/audit?"} {
		s.says(list+"q=acme", "", "the real one", "Show only the account acme")
		s.says(list+"account=acme", "", "the real one", "!partner")
		s.says(list+"q=one+REAL", "", "the real one", "!partner")
		s.says(list+"kind=block", "", "acme caller", "!partner")
		s.says(list+"q=real&to="+today.Format(time.DateOnly), "", "the real one")
		s.says(list+"from="+today.AddDate(0, 0, 2).Format(time.DateOnly), "", "Nothing matches")
		s.says(list+"from=soon", "", "This request is not valid")
	}
}

func TestAnAccountListsItsPastPeriods(t *testing.T) {
	s := start(t, withAccounts+inMemory)
	anchor := time.Now().Add(4 * time.Second).UTC().Truncate(time.Second)
	s.Reload(strings.NewReplacer("by: [account]\n", "by: [account]\n    calendar: {anchor: '"+anchor.Format(time.RFC3339)+"'}\n",
		"requests: 2, per: 1mo", "requests: 2, per: 1mo, overage: 100%").Replace(withAccounts) + inMemory)
	for range 3 {
		s.ask("acme")
	}
	s.says("GET /console/accounts/acme", "", "In overage. It has used 3 of 2")
	time.Sleep(time.Until(anchor))
	s.ask("acme")
	s.says("GET /console/accounts/acme", "", "Running allowance requests 2 1 None", "Not final yet allowance requests 2 3 1", "!In overage")
	if _, _, csv := s.send("GET /console/statements.csv?account=acme", ""); !strings.HasPrefix(csv, "\ufeffid,") || strings.Count(csv, ",acme,") != 2 {
		t.Errorf("the statements are %q", csv)
	}
}

func TestTheOverviewAgreesWithItselfAfterAnOutage(t *testing.T) {
	store := testbed.StartValkey(t)
	s := start(t, quotas+"store: {url: '"+store.URL()+"'}\n")
	store.Kill()
	s.ask("acme")
	s.says("GET /console/", "", "Not answering", "Some limits are not being enforced")
	store.Restart()
	testbed.Eventually(t, "the store to be used again", func() bool {
		s.ask("acme")
		return strings.Contains(s.says("GET /console/", ""), "Healthy")
	})
	s.says("GET /console/", "", "All limits apply", "has recovered", "!not being enforced")
}
