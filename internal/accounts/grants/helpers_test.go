package grants

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"graphquota/internal/accounts/input"
	"graphquota/internal/accounts/mirror"
	"graphquota/internal/policy"
	"graphquota/internal/testbed"
)

var start = time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)

var plans = mustParse(`version: 1
callers: {id: sub, account: org, trusted_proxies: 1}
store: {url: memory}
accounts: {grants: true}
for_environment:
  allowance: {by: [account], rules: [{cost: 100, per: 1mo}, {requests: 10, per: 60s}, {concurrent: 4}]}
  bursts: {by: [caller, ip], rules: [{requests: 10, per: 1s, algorithm: token_bucket, burst: 30}, {cost: 10, per: 1s, algorithm: token_bucket}]}
`)

func mustParse(text string) *policy.Policy {
	p, err := policy.Parse("policy.yaml", []byte(text), policy.Options{})
	if err != nil {
		panic(err)
	}
	return p
}

func tryPut(t testing.TB, m *Manager, body string) error {
	g, err := Decode([]byte(body))
	if err == nil {
		_, err = m.Put(t.Context(), start, plans, g)
	}
	return err
}

func put(t testing.TB, m *Manager, bodies ...string) {
	t.Helper()
	for _, body := range bodies {
		testbed.Must(t, tryPut(t, m, body))
	}
}

func block(id string) string { return fmt.Sprintf(`{"id": %q, "account": %[1]q, "block": true}`, id) }

func remove(t testing.TB, m *Manager, id string) {
	t.Helper()
	_, err := m.Remove(t.Context(), start, id, "done")
	testbed.Must(t, err)
}

// holds refreshes a replica, and checks its grants and that the store has them all.
func holds(t testing.TB, m *Manager, ids ...string) {
	t.Helper()
	testbed.Must(t, m.Refresh(t.Context(), start))
	var got []string
	for g := range m.Set().all() {
		got = append(got, g.ID)
	}
	if slices.Sort(got); !slices.Equal(got, ids) || m.Status().Lost != 0 {
		t.Fatalf("the replica holds %q with %d lost, want %q", got, m.Status().Lost, ids)
	}
}

// contracts returns grants for so many accounts, as a billing system would list them.
func contracts(n int) []Grant {
	list := make([]Grant, n)
	for i := range list {
		list[i] = Grant{
			ID: fmt.Sprintf("contract-%06d", i), Account: fmt.Sprintf("org_%020d", i), Quota: "allowance",
			Limits: Limits{{"cost/1mo", int64(1000 + i)}}, Reason: fmt.Sprintf("Contract %d, signed for the year 2027", i),
		}
	}
	return list
}

func syncSet(t testing.TB, m *Manager, set string, list []Grant) mirror.Summary {
	t.Helper()
	summary, err := m.Sync(t.Context(), start, plans, Batch{Set: set, Grants: Form.Of(list), SyncOptions: mirror.SyncOptions{Force: true}})
	testbed.Must(t, err)
	return summary
}

// logged returns the newest page of the audit log.
func logged(t testing.TB, backend mirror.Backend) []mirror.StoredEntry {
	t.Helper()
	entries, err := backend.Entries(t.Context(), math.MaxInt64)
	testbed.Must(t, err)
	return entries
}

func readFile(format input.Format, text string) ([]Grant, error) {
	return Form.File(input.File{Data: []byte(text), Format: format}).All()
}

func target(quota, rule int) *Target {
	return new(TargetOf(plans.Quotas[quota], &plans.Quotas[quota].Rules[rule]))
}
