package console_test

import (
	"fmt"
	"html"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"graphquota/internal/server/console"
	"graphquota/internal/testbed"
)

const (
	adminToken, viewerToken = "admin-secret", "viewer-secret"

	quotas = `version: 1
callers: {account: org}
caps: {cost: 50}
for_environment:
  allowance:
    by: [account]
    rules: [{requests: 1, per: 1mo}]
    overrides: [{when: {tier: pro}, rules: [{requests: 2, per: 1mo}]}]
`
	withAccounts = quotas + "accounts: {records: true, grants: true, history: 30d}\n"
	inMemory     = "store: {url: memory}\n"
)

// site is a real sidecar, and the headers that are sent to its console.
type site struct {
	*testbed.Sidecar
	t       testing.TB
	headers map[string]string
}

func start(t testing.TB, policy string) site {
	return site{Sidecar: testbed.StartSidecar(t, policy, "--admin-token", adminToken, "--viewer-token", viewerToken), t: t}.as(adminToken)
}

func (s site) as(token string) site {
	return s.with(map[string]string{"Authorization": "Bearer " + token})
}

func (s site) with(headers map[string]string) site {
	s.headers = headers
	return s
}

// send takes a call as "METHOD PATH", and follows no redirect.
func (s site) send(call, body string) (status int, header http.Header, page string) {
	s.t.Helper()
	method, path, _ := strings.Cut(call, " ")
	request, err := http.NewRequestWithContext(s.t.Context(), method, s.OpsURL+path, strings.NewReader(body))
	testbed.Must(s.t, err)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for name, value := range s.headers {
		request.Header.Set(name, value)
	}
	response, err := http.DefaultTransport.RoundTrip(request)
	testbed.Must(s.t, err)
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	testbed.Must(s.t, err)
	return response.StatusCode, response.Header, string(data)
}

func (s site) expect(call, body string, status int, texts ...string) string {
	s.t.Helper()
	got, _, page := s.send(call, body)
	if got != status {
		s.t.Errorf("%s: got %d, want %d:\n%s", call, got, status, page)
	}
	for _, text := range texts {
		if !strings.Contains(page, text) {
			s.t.Errorf("%s lacks %q:\n%s", call, text, page)
		}
	}
	return page
}

// ask returns the status of a request from a pro account.
func (s site) ask(account string) int {
	s.t.Helper()
	reply, err := s.Call(strings.Replace(testbed.RouterRequest("app", "{ orders { id } }"), `"azp"`, `"tier":"pro","org":`+testbed.Quote(account)+`,"azp"`, 1))
	testbed.Must(s.t, err)
	return reply.Status
}

var markup = regexp.MustCompile(`</?(bdi|a|b|code)\b[^>]*>|(<[^>]*>)`)

// says checks the words of a page that answers 200. A text that begins with ! must be absent.
func (s site) says(call, body string, texts ...string) string {
	s.t.Helper()
	page := s.expect(call, body, http.StatusOK)
	words := markup.ReplaceAllStringFunc(page, func(tag string) string {
		if markup.FindStringSubmatch(tag)[2] == "" {
			return ""
		}
		return " "
	})
	words = strings.Join(strings.Fields(html.UnescapeString(words)), " ")
	for _, text := range texts {
		if text, absent := strings.CutPrefix(text, "!"); strings.Contains(words, text) == absent {
			s.t.Errorf("%s has %q: %t\n%s", call, text, absent, words)
		}
	}
	return page
}

func (s site) find(page, pattern string) string {
	s.t.Helper()
	match := regexp.MustCompile(pattern).FindStringSubmatch(page)
	if match == nil {
		s.t.Fatalf("no %s in:\n%s", pattern, page)
	}
	return html.UnescapeString(match[1])
}

func TestEveryRouteNeedsATokenAndAViewerChangesNothing(t *testing.T) {
	s := start(t, withAccounts+inMemory)
	fill := strings.NewReplacer("{$}", "", "quotas/{name...}", "quotas/allowance", "{name...}", "203.0.113.7", "{file}", "console.css")
	for _, pattern := range console.Patterns() {
		for _, action := range []string{"grant", "block", "end", "reset", "plan"} {
			call := strings.Replace(fill.Replace(pattern), "{action}", action, 1) + "?account=acme&quota=allowance"
			stranger, viewer := 401, 200
			switch {
			case pattern == "/":
				call, viewer = "GET /console/nowhere", 404
			case strings.Contains(call, "/change/"):
				viewer = 403
			case pattern == "POST /console/sign-in":
				viewer = 401
			case pattern == "POST /console/sign-out":
				stranger, viewer = 303, 303
			case strings.Contains(call, "/subgraphs/"):
				viewer = 404
			case strings.Contains(call, "/static/"), strings.Contains(call, "/sign-in"):
				stranger = 200
			}
			const form = "step=confirm&reason=r&times=2&lasts=1h"
			s.with(nil).expect(call, form, stranger)
			s.as(viewerToken).expect(call, form, viewer)
			if _, header, _ := s.with(nil).send(call, ""); !strings.HasPrefix(header.Get("Content-Security-Policy"), "default-src 'none';") {
				t.Errorf("%s has the headers %v", call, header)
			}
		}
	}
	s.as(viewerToken).expect("POST /admin/reset?account=acme", "", 403)
	s.expect("GET /console/audit", "", 200, "No changes yet")
	site{Sidecar: testbed.StartSidecar(t, quotas+inMemory, "--viewer-token", viewerToken), t: t}.as(viewerToken).expect("GET /console/", "", 404, "--operators")
}

func TestASessionWorksOnEveryReplicaAndOnlyFromItsOwnPages(t *testing.T) {
	a, b := start(t, withAccounts+inMemory), start(t, withAccounts+inMemory)
	_, header, _ := a.with(nil).send("POST /console/sign-in", "token="+adminToken)
	cookie, attributes, _ := strings.Cut(header.Get("Set-Cookie"), ";")
	if strings.Contains(cookie, adminToken) || !strings.Contains(attributes, "HttpOnly") {
		t.Fatalf("the cookie is %s;%s", cookie, attributes)
	}
	b = b.with(map[string]string{"Cookie": cookie})
	key := "form_key=" + b.find(b.expect("GET /console/", "", 200), `name="form_key" value="(\w+)"`)
	const block, form = "POST /console/change/block?account=acme", "step=confirm&reason=r&lasts=1h&"
	b.expect(block, form, 403)
	b.with(map[string]string{"Cookie": cookie, "Origin": "https://example.com"}).expect(block, form+key, 403)
	b.expect(block, form+key, 303)
	b.expect("POST /console/sign-out", key, 303)
	b.expect("GET /console/", "", 401)

	testbed.Eventually(t, "guessed bearer tokens to limit the form", func() bool {
		for range 15 {
			a.as("guess").send("GET /console/", "")
		}
		status, _, _ := a.with(nil).send("POST /console/sign-in", "token="+adminToken)
		return status == http.StatusTooManyRequests
	})
	a.with(map[string]string{"Cookie": cookie}).expect("GET /console/", "", 200)
}

func TestChangesNeedAReasonAndAConfirmation(t *testing.T) {
	s := start(t, withAccounts+inMemory)
	next := func(want int) {
		t.Helper()
		if got := s.ask("acme"); got != want {
			t.Fatalf("the next request got %d, want %d", got, want)
		}
	}
	next(200)
	next(200)
	const grant = "POST /console/change/grant?account=acme&quota=allowance"
	s.expect(grant, "step=confirm&times=2&lasts=1h", 400, "Give a reason")
	s.expect(grant, "step=confirm&times=x&lasts=date&date=2001-01-01T00:00&reason=r", 400, "a number above zero", "in the future")
	for _, limit := range []string{"1,5", "%2B500", "250.000"} {
		s.expect(grant, "step=confirm&how=limits&lasts=1h&reason=r&limit:requests/1mo="+limit, 400, "A limit must be a whole number")
	}
	for _, address := range []string{"account=acme&caller=app", "caller=&account=acme", "account=acme&qouta=allowance", "account=acme%C2%A0"} {
		s.expect("POST /console/change/block?"+address, "step=confirm&lasts=1h&reason=r", 400)
	}
	s.expect(grant, "step=confirm&times=2&lasts=forever&lasts=1h&reason=r", 400, "more than once")
	s.expect(grant, "times=2&lasts=monday&reason=r", 200, "limits × 2")
	next(429)
	s.expect("GET /console/accounts/acme", "", 200, "Limited now", "for tier: pro", "A limit had too little left")
	s.expect(grant, "step=confirm&how=limits&limit:requests/1mo=1,000&lasts=forever&reason=contract", 303)
	next(200)
	end := s.find(s.expect("GET /console/accounts/acme", "", 200, "997 left"), `href="(/console/change/end[^"]+)"`)
	s.expect("POST "+end, "step=confirm&reason=cancelled", 303)
	next(429)
	s.expect("POST /console/change/reset?account=acme&quota=allowance", "step=confirm&reason=goodwill", 303)
	next(200)
	s.expect("POST /console/change/block?account=acme", "step=confirm&lasts=1h&reason=abuse", 303)
	next(403)
	s.says("GET /console/", "", "It was blocked: 1", "A limit had too little left: 2")
	s.expect("GET /console/audit?q=ACME", "", 200, "contract", "cancelled", "goodwill", "abuse")
	testbed.Eventually(t, "the history", func() bool {
		_, _, csv := s.send("GET /console/history.csv?account=acme", "")
		return strings.HasPrefix(csv, "\ufeffday,") && strings.Contains(csv, ",acme,4,")
	})
}

func TestOverageIsShownAndATopUpIsConfirmedOnce(t *testing.T) {
	s := start(t, strings.Replace(withAccounts, "requests: 2, per: 1mo", "requests: 2, per: 1mo, overage: 50%", 1)+inMemory)
	s.ask("acme")
	s.expect("GET /console/accounts/acme", "", 200, "up to 1 more is admitted as overage", "2 left with overage")
	const grant, form = " /console/change/grant?account=acme&quota=allowance", "how=add&add:requests/1mo=100&lasts=1h&reason=r"
	s.expect("GET"+grant, "", 200, "Top up the running month")
	once := s.find(s.expect("POST"+grant, form, 200, "100 requests", "The month resets"), `name="once" value="([^"]+)"`)
	for range 2 {
		s.expect("POST"+grant, form+"&step=confirm&once="+once, 303)
	}
	s.expect("GET /console/accounts/acme", "", 200, "up to 51 more", "152 left", "a top-up of 100 requests")
}

func TestAnyNameHasAPageAndStaysText(t *testing.T) {
	s := start(t, withAccounts+inMemory)
	for name, shown := range map[string]string{
		"a/../b": "a/../b", "..": "..", ".": ".", "/": "/", "50% ?#": "50% ?#", `<script>"`: "&lt;script&gt;&#34;", "a\n\x00\u202eb": `a\n\x00\u202eb`,
	} {
		status, header, _ := s.send("POST /console/change/block?account="+url.QueryEscape(name), "step=confirm&lasts=1h&reason=<script>")
		page := s.expect("GET "+header.Get("Location"), "", 200, "<h1><bdi>"+shown+"</bdi></h1>", "Blocked until")
		if status != http.StatusSeeOther || strings.Contains(page+s.expect("GET /console/audit", "", 200)+s.expect("GET /console/grants", "", 200), "<script") {
			t.Errorf("%q: got %d, or markup on a page", name, status)
		}
	}
}

func TestALongOrSpacedNameIsResetAndBlocked(t *testing.T) {
	long := strings.Repeat("a", 600)
	s := start(t, strings.Replace(withAccounts, "tier: pro", "account: ['acme ', "+long+"]", 1)+inMemory)
	for _, name := range []string{long, "acme "} {
		got := []int{s.ask(name), s.ask(name), s.ask(name)}
		s.expect("POST /console/change/reset?quota=allowance&account="+url.QueryEscape(name), "step=confirm&reason=r", 303)
		got = append(got, s.ask(name))
		s.expect("POST /console/change/block?account="+url.QueryEscape(name), "step=confirm&lasts=1h&reason=r", 303)
		s.expect("GET /console/accounts/"+url.PathEscape(name), "", 200, "Blocked until")
		if got = append(got, s.ask(name)); !slices.Equal(got, []int{200, 200, 429, 200, 403}) {
			t.Errorf("%.20q got %v", name, got)
		}
	}
}

func TestGrantsArePagedAndSearched(t *testing.T) {
	s := start(t, withAccounts+inMemory)
	var list []string
	for i := range 1020 {
		list = append(list, fmt.Sprintf(`{"id": "g%04d", "account": "name-%d", "block": true}`, i, i))
	}
	s.expect("POST /admin/import/grants", `{"grants": [`+strings.Join(list, ",")+"]}", 200)
	next := s.find(s.expect("GET /console/grants", "", 200, "1,020 in force", "g0049"), `rel="next" href="([^"]+)"`)
	s.expect("GET "+next, "", 200, "g0050", "g0099")
	s.expect("GET /console/grants?q=NAME-101", "", 200, "11 found")
	s.expect("GET /console/find?q=me-777", "", 200, "/console/accounts/name-777")
}

func TestPagesLoadWhileTheStoreIsAway(t *testing.T) {
	store := testbed.StartValkey(t)
	s := start(t, withAccounts+"store: {url: '"+store.URL()+"'}\n")
	s.expect("POST /console/change/block?account=acme", "step=confirm&lasts=1h&reason=abuse", 303)
	store.Kill()
	s.expect("GET /console/", "", 200, "Not answering")
	s.expect("GET /console/accounts/acme", "", 200, "cannot say whether", "Blocked until")
	s.expect("GET /console/grants", "", 200, "abuse")
	s.expect("GET /console/audit", "", 200, "The store did not answer")
	s.expect("POST /console/change/block?account=other", "step=confirm&lasts=1h&reason=typed", 503, `value="typed"`)
}
