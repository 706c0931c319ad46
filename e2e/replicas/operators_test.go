package replicas

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"graphquota/internal/accounts/audit"
	"graphquota/internal/testbed"
)

func readDoc(t *testing.T, folder, page string) string {
	text, err := os.ReadFile(filepath.Join(testbed.Root(t), "docs", folder, page))
	testbed.Must(t, err)
	return string(text)
}

func operatorEntry(name, token string) string {
	return fmt.Sprintf("- {name: %s, role: admin, token_sha256: %x}\n", name, sha256.Sum256([]byte(token)))
}

// visit asks for a page of the console, or posts a form, and follows no redirect.
func visit(t *testing.T, s *testbed.Sidecar, page string, form url.Values, session *http.Cookie) (status int, cookies []*http.Cookie) {
	t.Helper()
	method := http.MethodGet
	if form != nil {
		method = http.MethodPost
	}
	request, err := http.NewRequestWithContext(t.Context(), method, s.OpsURL+"/console/"+page, strings.NewReader(form.Encode()))
	testbed.Must(t, err)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	if session != nil {
		request.AddCookie(session)
	}
	response, err := http.DefaultTransport.RoundTrip(request)
	testbed.Must(t, err)
	defer response.Body.Close()
	return response.StatusCode, response.Cookies()
}

func TestASessionThatHasEndedWorksOnNoReplica(t *testing.T) {
	t.Parallel()
	server, dana := testbed.StartValkey(t), operatorEntry("dana", adminToken)
	file := testbed.WriteFile(t, "operators.yaml", dana+operatorEntry("eli", "eli's token"))
	policy := tieredPolicy("url: "+server.URL(), "grants: true")
	fleet := testbed.StartFleet(t, 3, policy, "--operators", file)
	signIn := func(token string) *http.Cookie {
		status, cookies := visit(t, fleet[0], "sign-in", url.Values{"token": {token}}, nil)
		if status != http.StatusSeeOther {
			t.Fatalf("signing in gave %d", status)
		}
		return cookies[0]
	}
	everywhere := func(session *http.Cookie, want int) func() bool {
		return func() bool {
			return !slices.ContainsFunc(fleet, func(s *testbed.Sidecar) bool {
				status, _ := visit(t, s, "price", nil, session)
				return status != want
			})
		}
	}
	ended, kept, elis := signIn(adminToken), signIn(adminToken), signIn("eli's token")
	for _, session := range []*http.Cookie{ended, kept, elis} {
		if !everywhere(session, http.StatusOK)() {
			t.Fatal("a new session does not work on every replica")
		}
	}
	putGrant(t, fleet[1], `{"account": "acme", "block": true}`)
	if log := fetchAdmin[audit.Page](t, fleet[2], http.MethodGet, "audit").Entries; len(log) != 1 || log[0].By != "dana" {
		t.Errorf("the audit log has %+v", log)
	}

	// The first tab has the form of an earlier session, and the second signs out after it.
	for tab, session := range []*http.Cookie{ended, nil} {
		if status, cookies := visit(t, fleet[tab], "sign-out", url.Values{"form_key": {"old"}}, session); status != http.StatusSeeOther || cookies[0].MaxAge >= 0 {
			t.Errorf("signing out in tab %d gave %d", tab, status)
		}
	}
	within(t, 2*time.Second, "a sign-out", everywhere(ended, http.StatusUnauthorized))

	// The store loses the sign-out, and the replica that took it is replaced.
	fleet[0].Kill()
	server.Do("FLUSHALL")
	testbed.Eventually(t, "the sign-out to be put back", func() bool { return len(server.Strings("KEYS", "*sign-outs")) == 1 })
	if fleet[0] = testbed.StartSidecar(t, policy, "--operators", file); !everywhere(ended, http.StatusUnauthorized)() {
		t.Error("the session works again")
	}

	write := func(text string) {
		testbed.Must(t, os.WriteFile(file+".new", []byte(text), 0o600))
		testbed.Must(t, os.Rename(file+".new", file))
	}
	write("- {name: dana}\n")
	fleet[0].Await("the bad file to be noticed", func() bool { return fleet[0].Metric("config_last_reload_successful") == 0 })
	if !everywhere(elis, http.StatusOK)() {
		t.Error("a bad file has ended a session")
	}
	write(dana)
	within(t, 2*time.Second, "a removal", everywhere(elis, http.StatusUnauthorized))
	if !everywhere(kept, http.StatusOK)() {
		t.Error("another session has ended too")
	}
	fleet[0].Await("the good file to be reported", func() bool { return fleet[0].Metric("config_last_reload_successful") == 1 })
}
