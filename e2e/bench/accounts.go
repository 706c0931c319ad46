package main

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"

	"graphquota/internal/testbed"
)

// manyGrants is enough for every caller to have one, and nine times as many other accounts.
const manyGrants = 10 * callers

const adminToken = "bench"

// withGrants has the rules of the target valkey, by account, and so many grants.
func withGrants(count int) starter {
	return func(b *bed, build build) (*server, error) {
		policy := b.ownStore() + fmt.Sprintf(`callers: {account: azp}
accounts: {grants: true}
for_environment:
  allowance: {by: [account], rules: [{requests: %d, per: 1m}, {requests: %[1]d, per: 1h}, {cost: %[1]d, per: 1m}]}
`, roomy)
		type grant struct {
			Account string           `json:"account"`
			Quota   string           `json:"quota"`
			Limits  map[string]int64 `json:"limits"`
			Reason  string           `json:"reason"`
		}
		grants := make([]grant, count)
		for i := range grants {
			// Contracts differ, so each has a limit of its own.
			grants[i] = grant{fmt.Sprintf("client-%06d", i), "allowance", map[string]int64{"cost/1m": roomy + int64(i)}, "contract"}
		}
		return startAfterSync(b, build, policy, "sets/billing", "grants", grants)
	}
}

// withRecords has the rules of the target valkey, by account, and requests with both a token and an API key. With
// no records the token names the account. Otherwise only the key does, and a request that it does not name is refused.
func withRecords(count int) starter {
	return func(b *bed, build build) (s *server, err error) {
		policy := b.ownStore() + fmt.Sprintf(`for_environment:
  strangers: {when: {authenticated: false}, rules: [{requests: 0, per: 1m}]}
  allowance: {by: [account], rules: [{requests: %d, per: 1m}, {requests: %[1]d, per: 1h}, {cost: %[1]d, per: 1m}]}
`, roomy)
		records := make([]json.RawMessage, count)
		for i := range records {
			records[i] = fmt.Appendf(nil, `{"account": "org_%020d", "tier": "pro", "claims": {"billing_day": %d}, "keys": [{"name": "default", "sha256": "%x"}]}`,
				i, 1+i%28, sha256.Sum256(fmt.Appendf(nil, "sk_live_4f9a0c1e7b2d8e35a6c1_%06d", i)))
		}
		if count == 0 {
			s, err = b.startSidecar(build, policy+"callers: {account: azp}\n", admitted)
		} else {
			policy += "callers: {id: absent, api_keys: {header: x-api-key}}\naccounts: {records: true}\n"
			s, err = startAfterSync(b, build, policy, "accounts", "account_records", records)
		}
		if err != nil {
			return nil, err
		}
		s.store = b.valkey.Process
		s.bodies[0] = strings.Replace(s.bodies[0], `"body":`, `"headers":{"x-api-key":["sk_live_4f9a0c1e7b2d8e35a6c1_######"]},"body":`, 1)
		return s, nil
	}
}

// startAfterSync has another sidecar store a list and then stop, so that the measured one holds what any replica would.
func startAfterSync[Item any](b *bed, build build, policy, route, metric string, list []Item) (*server, error) {
	writer, err := b.startSidecar(build, policy, admitted, "--admin-token", adminToken)
	if err != nil {
		return nil, err
	}
	err = putList(writer.sidecar, route, list)
	if writer.process.Stop(); err != nil {
		return nil, err
	}
	s, err := b.startSidecar(build, policy, admitted)
	if err != nil {
		return nil, err
	}
	s.store = b.valkey.Process
	s.sidecar.Await("the list to load", func() bool { return s.sidecar.Metric(metric) == float64(len(list)) })
	return s, nil
}

func putList[Item any](to *testbed.Sidecar, route string, list []Item) error {
	body, err := json.Marshal(list)
	if err != nil {
		return err
	}
	request, err := http.NewRequest(http.MethodPut, to.OpsURL+"/admin/"+route, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+adminToken)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("the list was refused: %s: %s", response.Status, reply)
	}
	return err
}

// sharedLimit has one sliding window for all callers. The settings are further entries of its quota.
func sharedLimit(settings string) starter {
	return func(b *bed, build build) (*server, error) {
		return b.startOnValkey(build, fmt.Sprintf(`callers: {account: azp}
for_environment:
  everyone: {rules: [{requests: %d, per: 1m, algorithm: sliding_window}], %s}
`, roomy, settings), admitted)
	}
}
