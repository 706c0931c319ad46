package grants

import (
	"slices"
	"strings"
	"testing"
	"time"

	"graphquota/internal/accounts/mirror"
	"graphquota/internal/policy"
	"graphquota/internal/testbed"
)

func TestAGrantForEveryoneComesBeforeTheOthers(t *testing.T) {
	p, err := policy.Parse("policy.yaml", []byte(`version: 1
store: {url: memory}
callers: {account: org}
accounts: {grants: true}
for_instance: {pricing: {was: old, rules: [{fetches: 100, per: 1s}]}}
for_environment: {each: {by: [account], rules: [{requests: 100, per: 1s, algorithm: token_bucket, burst: 40}]}}`), policy.Options{})
	testbed.Must(t, err)
	now, manager := time.Unix(1_800_000_000, 0), NewManager(mirror.NewMemory())
	testbed.Must(t, manager.Refresh(t.Context(), now))
	put := func(body string) error {
		g, err := Decode([]byte(body))
		if err == nil {
			_, err = manager.Put(t.Context(), now, p, g)
		}
		return err
	}
	want := func(quota int, account string, limit, burst int64, ids ...string) Limit {
		t.Helper()
		rule := &p.Quotas[quota].Rules[0]
		got := manager.Set().Limit(new(TargetOf(p.Quotas[quota], rule)), Subject{Account: account}, rule.Limit, rule.Burst, now)
		if got.Limit != limit || got.Burst != burst || !slices.Equal(got.IDs(0), ids) {
			t.Errorf("%q has %+v, want %d and %d by %q", account, got, limit, burst, ids)
		}
		return got
	}

	testbed.Must(t, put(`{"id": "weak", "everyone": true, "quota": "old", "limits": {"fetches/1s": 60}, "until": "2030-01-01T00:00:00Z"}`))
	testbed.Must(t, put(`{"id": "half", "everyone": true, "quota": "each", "times": 0.5}`))
	testbed.Must(t, put(`{"id": "acme", "account": "acme", "quota": "each", "times": 3}`))
	testbed.Must(t, put(`{"id": "globex", "account": "globex", "quota": "each", "limits": {"requests/1s": 70}}`))
	if got := want(0, "", 60, 0, "weak"); got.Until.Year() != 2030 || !manager.Set().Get("weak").Everyone {
		t.Errorf("got %+v, by %+v", got, manager.Set().Get("weak"))
	}
	want(1, "", 50, 20, "half")
	want(1, "acme", 150, 60, "half", "acme")
	want(1, "globex", 70, 40, "globex")

	acme, target := Subject{Account: "acme"}, TargetOf(p.Quotas[1], &p.Quotas[1].Rules[0])
	if got := manager.Set().With(Pending{Remove: "acme"}, acme, now).Limit(&target, acme, 100, 40, now); got.Limit != 50 {
		t.Errorf("without its own grant the account would have %+v, want 50", got)
	}

	testbed.Must(t, put(`{"id": "half", "everyone": true, "quota": "each", "limits": {"requests/1s": 0}}`))
	want(1, "acme", 0, 0, "half", "acme")
	want(1, "globex", 70, 40, "globex")
	testbed.Must(t, put(`{"id": "half", "account": "initech", "quota": "each", "times": 2}`))
	want(1, "", 100, 40)

	for body, problem := range map[string]string{
		`{"everyone": true, "account": "acme", "quota": "each", "times": 2}`: "cannot stand beside account",
		`{"everyone": true, "block": true}`:                                  "cannot be blocked",
		`{"everyone": true, "quota": "each", "add": {"requests/1s": 5}}`:     "a top-up is for one",
		`{"everyone": false, "quota": "each", "times": 2}`:                   "account: is missing",
		`{"everyone": "yes", "quota": "each", "times": 2}`:                   "must be true or false",
	} {
		if err := put(body); err == nil || !strings.Contains(err.Error(), problem) {
			t.Errorf("%s: got %v, want %q", body, err, problem)
		}
	}
}
