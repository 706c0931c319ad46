package replicas

import (
	"slices"
	"strings"
	"testing"
	"time"

	"graphquota/internal/reply"
	"graphquota/internal/testbed"
)

func TestMonthsGrantsAndHistoryOnClusterAndSentinel(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(*testing.T) string{
		"cluster":  func(t *testing.T) string { return testbed.StartCluster(t).Settings() },
		"sentinel": func(t *testing.T) string { return testbed.StartSentinelGroup(t).Settings() },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			fleet := plan{store: start(t), accounts: "grants: true, history: 30d", requests: 5}.start(t, 2)
			putGrant(t, fleet[0], `{"account": "acme", "quota": "allowance", "limits": {"requests/1mo": 12}}`)
			for _, s := range fleet {
				s.Await("the grant", func() bool { return s.Metric("grants") == 1 })
			}
			traffic := startLoad(t, fleet, "acme", "globex", "initech")
			for account, want := range map[string]int64{"acme": 12, "globex": 5, "initech": 5} {
				traffic.awaitMore(10, account, reply.RateLimited)
				if got := traffic.count(account, admitted); got != want {
					t.Errorf("%s got %d requests of its %d", account, got, want)
				}
			}
			traffic.expectHistory("acme", "globex", "initech")

			reply, err := fleet[1].Call(testbed.RouterRequest("acme", pricedQuery))
			testbed.Must(t, err)
			if resetAt := billingDay.Format(time.DateOnly) + "T00:00:00Z"; !strings.Contains(reply.Body, resetAt) {
				t.Errorf("the refusal lacks %s: %s", resetAt, reply.Body)
			}
		})
	}
}

// releasedCommands are those that the docs ask an ACL user to have for counts.
const releasedCommands = "+eval +evalsha +time +mget +set +setrange +del +pexpireat +zadd +zrem +zrangebylex +select +asking +cluster|slots"

func TestAPolicyWithoutAccountsSendsTheStoreNothingNew(t *testing.T) {
	t.Parallel()
	user := slices.Concat([]string{"--user", "quota", "on", ">secret", "~graphquota:*"}, strings.Fields(releasedCommands))
	server := testbed.StartValkey(t, user...)
	policy := sharedPolicy("url: "+server.URL()+", username: quota, password: secret", hourly(5))
	fleet := testbed.StartFleet(t, 1, policy, "--admin-token", adminToken)
	expectAdmitted(t, fleet, "acme", 8, 5)

	// An idle sidecar sends only heartbeats, one a second. A slow machine can only make them fewer.
	scripts := func() int { return server.Calls("evalsha") + server.Calls("eval") }
	began, before := time.Now(), scripts()
	fleet[0].Await("three heartbeats", func() bool { return scripts() >= before+3 })
	if sent, seconds := scripts()-before, int(time.Since(began).Seconds()); sent > seconds+3 {
		t.Errorf("an idle sidecar ran %d scripts in %d seconds", sent, seconds)
	}
	fleet[0].Stop()

	if denied := server.Strings("ACL", "LOG"); len(denied) > 0 {
		t.Errorf("the sidecar sent commands that the release did not: %v", denied)
	}
	for _, key := range server.Keys() {
		if !strings.Contains(key, "acme") && !strings.HasSuffix(key, ".replicas") {
			t.Errorf("the store has the key %s", key)
		}
	}
}
