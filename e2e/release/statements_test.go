package release

import (
	"encoding/json"
	"net/http"
	"testing"

	"graphquota/internal/testbed"
)

// No account sends a request after the upgrade, so each is found by the scan.
func TestReleasedMonthsHaveStatements(t *testing.T) {
	s := serve(t, "plans", restoredStore(t, "+scan").url, startReceiver(t, http.StatusOK).variable())
	for range 2 {
		var listed struct {
			Statements []struct {
				Account, Quota string
				Used           int
			}
		}
		text, err := json.Marshal(s.admin(http.MethodGet, "statements", ""))
		testbed.Must(t, err)
		testbed.Must(t, json.Unmarshal(text, &listed))
		calls := map[string]int{}
		for _, statement := range listed.Statements {
			if statement.Quota == "calls" {
				calls[statement.Account] += statement.Used
			}
		}
		// globex and umbrella made one request more for the dump, and hooli's last was refused.
		for account, want := range map[string]int{"acme": 3, "globex": 5, "initech": 2, "umbrella": 2, "hooli": 5} {
			if calls[account] != want {
				t.Errorf("the statements of %s have %d calls, want %d:\n%s", account, calls[account], want, text)
			}
		}
	}
}
