package replicas

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"graphquota/internal/testbed"
)

func planWithKeys(server *testbed.Valkey) string {
	return fmt.Sprintf(`version: 1
callers: {api_keys: {header: x-api-key}}
store: {url: %q, timeout: 30s, circuit_breaker: {open_for: 200ms}}
accounts: {records: true, history: 30d}
for_environment:
  plan: {by: [caller], rules: [{requests: 0, per: 1h}], overrides: [{when: {tier: pro}, rules: [{requests: 1000000, per: 1h}]}]}
`, server.URL())
}

func putKey(t *testing.T, s *testbed.Sidecar, account, key string) {
	t.Helper()
	callAdmin(t, s, http.MethodPut, "accounts/"+account, fmt.Sprintf(`{"tier": "pro", "keys": [{"name": "ci", "sha256": "%x"}]}`, sha256.Sum256([]byte(key))))
}

// admitsKey sends a request whose only credentials are the lines of the key's header.
func admitsKey(t *testing.T, s *testbed.Sidecar, lines ...string) bool {
	t.Helper()
	call := strings.Replace(testbed.RouterRequest("", pricedQuery), `"body":`, `"headers":{"x-api-key":["`+strings.Join(lines, `","`)+`"]},"body":`, 1)
	answer, err := s.Call(call)
	testbed.Must(t, err)
	if strings.Contains(answer.Body, lines[0]) {
		t.Errorf("the reply holds the key: %s", answer.Body)
	}
	return answer.Status == http.StatusOK
}

func TestRecordsAndTheirRemovalsOutlastARestore(t *testing.T) {
	t.Parallel()
	server, folder := testbed.StartValkey(t, "--appendonly", "yes"), t.TempDir()
	first := testbed.StartSidecar(t, planWithKeys(server), "--admin-token", adminToken)
	putKey(t, first, "left", "key-of-left")
	putKey(t, first, "acme", "leaked-key")
	runBackupGuide(t, 0, folder, server)
	callAdmin(t, first, http.MethodDelete, "accounts/left", "")
	putKey(t, first, "acme", "rotated-key")

	server.Kill()
	runBackupGuide(t, 1, folder, server)
	server.Restart()
	first.Await("the changes to be put back", func() bool {
		return first.Metric("account_records_put_back_total") >= 2 && first.Metric("account_records_lost") == 0
	})
	fresh := testbed.StartSidecar(t, planWithKeys(server))
	fresh.Await("the records to load", func() bool { return fresh.Metric("account_records_loaded") == 1 })
	for _, s := range []*testbed.Sidecar{first, fresh} {
		if !admitsKey(t, s, "rotated-key") || admitsKey(t, s, "leaked-key") || admitsKey(t, s, "key-of-left") {
			t.Error("a key is as it was in the backup")
		}
	}
}

func TestAKeyIsNeverStoredLoggedOrRecorded(t *testing.T) {
	t.Parallel()
	const known, unknown = "secret-known", "secret-unknown"
	server, recording := testbed.StartValkey(t, "--appendonly", "yes"), filepath.Join(t.TempDir(), "traffic.jsonl")
	s := testbed.StartSidecar(t, planWithKeys(server), "--admin-token", adminToken, "--record", recording, "--log-level", "debug")
	putKey(t, s, "acme", known)
	if !admitsKey(t, s, known) || admitsKey(t, s, unknown) || admitsKey(t, s, known, unknown) {
		t.Error("only the known key, sent once, is to be admitted")
	}
	kept := map[string]string{"the metrics": s.Get("/metrics"), "the audit log": string(callAdmin(t, s, http.MethodGet, "audit", ""))}
	s.Stop()
	server.Stop()
	kept["the log"] = s.Log()
	written, _ := filepath.Glob(filepath.Join(server.Dir(), "appendonlydir", "*.aof"))
	for _, path := range append(written, recording) {
		data, err := os.ReadFile(path)
		testbed.Must(t, err)
		if kept[path] = string(data); !strings.Contains(kept[path], "acme/ci") || written == nil {
			t.Errorf("%s does not name the key's caller", path)
		}
	}
	for place, text := range kept {
		if strings.Contains(text, "secret-") {
			t.Errorf("%s holds a key", place)
		}
	}
}
