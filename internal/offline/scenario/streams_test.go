package scenario

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"

	"graphquota/internal/router/apollo/pipeline"
	"graphquota/internal/testbed"
)

func TestSubscriptionsInEachWayOfRunning(t *testing.T) {
	const (
		notJudged = "skipped not judged"
		passed    = "passed"
		records   = "accounts: {records: true}, callers: {account: azp}, "
	)
	for name, c := range map[string]struct{ policy, steps, apollo, hive, proxy string }{
		"places": {shared("{subscriptions: 2}, {concurrent: 1}"), `
			- {query: 'subscription { a }', hold: a, repeat: 3, expect: {status: {200: 2, 429: 1}, quota: q, calls: {}}}
			- release: a
			- {query: 'subscription { a }', repeat: 3}
			- {batch: [{query: 'subscription { a }'}, {query: '{ a }'}], expect: {status: 400}}`, notJudged, notJudged, passed},
		"no subscription": {shared("{subscriptions: 0}"), `
			- {query: '{ a }'}`, passed, passed, passed},
		"events": {shared("{events: 3, per: 1m}"), `
			- {query: 'subscription { a }', data: {a: 1}, events: 4, expect: {events: 3, code: RATE_LIMITED}}`, passed, notJudged, passed},
		"a wrong count": {shared("{events: 3, per: 1m}"), `
			- {query: 'subscription { a }', events: 2, expect: {events: 3}}`, "events: got 2, want 3", notJudged, "events: got 2, want 3"},
		"an ending must be expected": {shared("{events: 3, per: 1m}"), `
			- {query: 'subscription { a }', events: 4}`, "got RATE_LIMITED", notJudged, "got RATE_LIMITED"},
		"shadow mode": {"mode: shadow, " + shared("{events: 1, per: 1m}"), `
			- {query: 'subscription { a }', events: 4, expect: {events: 4}}`, passed, notJudged, passed},
		"a block": {"store: {url: memory}, accounts: {grants: true}", `
			- {as: app, query: 'subscription { a }', hold: a, events: 1, expect: {events: 0, code: CALLER_BLOCKED}}
			- grant: {caller: app, block: true}
			- release: a`, passed, "events: got 1, want 0", passed},
		"a persisted query": {shared("{subscriptions: 1}"), `
			- {query: 'subscription { a }', persisted: &id ` + hashOf("subscription { a }") + `, repeat: 2}
			- {persisted: *id, events: 0, hold: a, repeat: 2, expect: {status: {200: 1, 429: 1}}}
			- release: a`, notJudged, notJudged, passed},
		"an outage": {strings.Replace(shared("{subscriptions: 2}"), "url:", "on_failure: local, url:", 1), `
			- {query: &s 'subscription { a }', hold: a, replica: 1}
			- store: down
			- {query: *s, replica: 1, expect: {status: 429}}
			- release: a
			- {query: *s, replica: 1}`, notJudged, notJudged, passed},
		"another plan": {records + strings.Replace(shared("{subscriptions: 1}"), "rules:", "overrides: [{when: {tier: pro}, rules: [{subscriptions: 2}]}], rules:", 1), `
			- {as: app, query: &s 'subscription { a }', hold: a}
			- record: {account: app, tier: pro}
			- {as: app, query: *s, hold: a, repeat: 2, expect: {status: {200: 1, 429: 1}}}
			- release: a`, notJudged, notJudged, passed},
		"a record that no longer has the tier": {records + shared("{events: 9, per: 1m}"), `
			- record: {account: app, tier: pro}
			- {as: app, query: 'subscription { a }', hold: a, events: 1, expect: {events: 0, code: CALLER_BLOCKED}}
			- record: {account: app, claims: {other: 1}}
			- release: a`, passed, notJudged, passed},
	} {
		text := fmt.Sprintf("policy: {version: 1, %s}\nreplicas: 2\ncallers: {app: {azp: app}}\nsteps:%s", c.policy, strings.ReplaceAll(c.steps, "\t", ""))
		file := testbed.WriteFile(t, "scenario.yaml", text)
		for way, want := range map[Way]string{BehindApollo: c.apollo, BehindHive: c.hive, AsProxy: c.proxy} {
			result := Test(t.Context(), file, pipeline.Build, way)
			if got := fmt.Sprint(result.Verdict, " ", result.Reason, result.Problems); !strings.Contains(got, want) {
				t.Errorf("%s, %s: got %s, want %s", name, way, got, want)
			}
		}
	}
}

func hashOf(query string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(query))) }

func TestEventsThatCouldNotComeAreRefused(t *testing.T) {
	for step, want := range map[string]string{
		"{query: '{ a }', events: 1}":                                                                                     "only a subscription",
		"{batch: [{query: 'subscription { a }'}], events: 1}":                                                             "sent by itself",
		"{query: 'subscription { a }', events: -1}":                                                                       "from 0 to 1000000",
		"{query: 'subscription { a }', events: 1000, repeat: 1001}":                                                       "at most 1000000 events",
		"{query: 'subscription { a }', expect: {events: 1}}":                                                              "none would come",
		"{query: 'subscription { a }', hold: a}":                                                                          "never released",
		"{query: 'subscription { a }', events: 1}\nneeds_router: true":                                                    "only simulated",
		"{query: '{ a }', persisted: &id " + hashOf("{ a }") + ", replica: 1}\n- {persisted: *id, replica: 1, events: 1}": "is no subscription",
	} {
		if got := complaints(t, shared("{events: 1, per: 1m}"), "- "+step); !strings.Contains(got, want) {
			t.Errorf("%s: got %q, want %q", step, got, want)
		}
	}
}
