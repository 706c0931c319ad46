package live

import (
	"encoding/json"
	"net/http"
	"testing"

	"graphquota/internal/testbed"
)

// Used adds up an account's statements of a unit.
func (d *Deployment) Used(t testing.TB, account, unit string) (used int64) {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, d.Sidecars[0].OpsURL+"/admin/statements?account="+account, nil)
	testbed.Must(t, err)
	request.Header.Set("Authorization", "Bearer "+adminToken)
	response, err := Exchange(request)
	testbed.Must(t, err)
	var page struct {
		Statements []struct {
			Unit string
			Used int64
		}
	}
	if err := json.Unmarshal(response.Body, &page); err != nil || response.Status != http.StatusOK {
		t.Fatalf("the admin API answered %d: %s", response.Status, response.Body)
	}
	for _, statement := range page.Statements {
		if statement.Unit == unit {
			used += statement.Used
		}
	}
	return used
}
