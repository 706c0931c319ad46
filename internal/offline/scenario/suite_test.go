package scenario

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"graphquota/internal/policy"
	"graphquota/internal/router/apollo/pipeline"
)

const examples = "../../../e2e/scenarios"

// TestExamples runs the files that the real router passes, and then runs each with limits off, which
// the scenario must notice.
func TestExamples(t *testing.T) {
	files, err := Find([]string{examples})
	if err != nil {
		t.Fatal(err)
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			s, err := Load(file)
			if err != nil {
				t.Fatal(err)
			}
			want := map[bool]Verdict{false: Passed, true: Skipped}[s.NeedsRouter]
			s.Proxied = s.WhySkipped() != ""
			if got := Test(t.Context(), file, pipeline.Build, s.way()); got.Verdict != want {
				t.Fatalf("%s, want %s\n%v", got.Verdict, want, got.Problems)
			}
			if expectsRefusal := slices.ContainsFunc(s.steps, func(s *step) bool {
				return s.send != nil && s.send.expect.statuses[429] > 0
			}); expectsRefusal && !s.NeedsRouter && passesUnrestrained(t, s) {
				t.Error("the scenario also passes with limits off")
			}
		})
	}
}

func passesUnrestrained(t *testing.T, s *Scenario) bool {
	c, err := s.Config()
	if err != nil {
		t.Fatal(err)
	}
	c.Policy.Mode = policy.Disabled
	for _, quota := range c.Policy.Quotas {
		quota.Mode = policy.Disabled
	}
	env, err := simulate(t.Context(), s, c, pipeline.Build)
	if err != nil {
		t.Fatal(err)
	}
	return len(s.Run(t.Context(), env)) == 0
}

// complaints runs steps under a policy, and returns what went wrong, without places.
func complaints(t *testing.T, policy, steps string) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), "s.yaml")
	text := fmt.Sprintf("policy: {version: 1, %s}\nreplicas: 2\nsteps:\n%s", policy, strings.ReplaceAll(steps, "\t", ""))
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	var messages []string
	for _, problem := range Test(t.Context(), file, pipeline.Build, BehindApollo).Problems {
		messages = append(messages, problem.Message)
	}
	return strings.Join(messages, "\n")
}

func shared(rules string) string {
	return "store: {url: '${UNSET_IN_THIS_TEST}'}, for_environment: {q: {by: [caller], rules: [" + rules + "]}}"
}

func TestEveryExpectationCanFail(t *testing.T) {
	for expect, want := range map[string]string{
		`{status: {200: 1, 429: 1}, code: RATE_LIMITED, quota: q, retry_after: 60, calls: {a: 1}}`: "",
		`{status: {200: 1, 429: 1}, headers: {Retry-After: 60, ratelimit: '*r=0*', age: null}}`:    "",

		`{status: {200: 1, 429: 1}, extensions: {cost: {estimated: 1}}}`: `extensions.cost: got none, want {"estimated":1}`,
		`{status: 429}`: "status: got {200: 1, 429: 1} (",
		`{status: {200: 1, 429: 1}, code: OTHER}`:                  "code of response 2: got RATE_LIMITED, want OTHER",
		`{status: {200: 1, 429: 1}, quota: other}`:                 "quota of response 2: got q, want other",
		`{status: {200: 1, 429: 1}, retry_after: [1, 59]}`:         "retry_after of response 2: got 60, want [1, 59]",
		`{status: {200: 1, 429: 1}, retry_after: 61}`:              "retry_after of response 2: got 60, want 61",
		`{status: {200: 1, 429: 1}, calls: {}}`:                    "calls: got {a: 1}, want {}",
		`{status: {200: 1, 429: 1}, headers: {retry-after: 6}}`:    "header retry-after: got '60', want '6'",
		`{status: {200: 1, 429: 1}, headers: {retry-after: null}}`: "header retry-after: got '60', want none",
		`{status: {200: 1, 429: 1}, headers: {age: '*'}}`:          "header age: got none, want '*'",
	} {
		got := complaints(t, shared("{requests: 1, per: 1m}"), "- {query: '{ a }', fetches: [a], repeat: 2, expect: "+expect+"}")
		if !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("expect: %s\ngot  %s\nwant %s", expect, got, want)
		}
	}
}

func TestStories(t *testing.T) {
	for name, c := range map[string]struct{ policy, steps, want string }{
		"the clock is exact, from midnight": {shared("{requests: 1, per: 1d}"), `
			- {query: &q '{ a }'}
			- wait: 86399999ms
			- {query: *q, expect: {status: 429, retry_after: 1}}
			- wait: 1ms
			- {query: *q}`, ""},
		"the clock starts where the file says": {shared("{requests: 1, per: 1d}"), `
			- {query: '{ a }', repeat: 2, expect: {status: {200: 1, 429: 1}, retry_after: 7200}}
			start: 2027-01-31 23:00:00+01:00`, ""},
		"a script's context key names the caller": {"callers: {id: {context: partner}}, " + shared("{requests: 1, per: 1m}"), `
			- {query: &q '{ a }', context: {partner: acme}, repeat: 2, expect: {status: {200: 1, 429: 1}}}
			- {query: *q, context: {partner: globex}}`, ""},
		"a grant needs a policy that takes grants": {shared("{requests: 1, per: 1m}"), `
			- grant: {caller: acme, quota: q, times: 2, reason: launch}
			- query: '{ a }'`, "step 1: the policy takes no grants; add accounts: {grants: true}"},
		"a grant cannot be put while the store is down": {"accounts: {grants: true}, " + shared("{requests: 1, per: 1m}"), `
			- grant: {caller: acme, quota: q, times: 2, reason: launch}
			- store: down
			- grant: {caller: acme, quota: q, times: 3, reason: launch}
			- query: '{ a }'`, "step 3: the scenario has stopped the store"},
		"a schema that is not there fails its step": {shared("{requests: 1, per: 1m}"), `
			- schema: /absent/next.graphql
			- query: '{ a }'`, "step 1: open /absent/next.graphql: no such file or directory"},
		"each replica has its own instance counts": {"for_instance: {q: {rules: [{requests: 1, per: 1m}]}}", `
			- {query: &q '{ a }', replica: 2, repeat: 2, expect: {status: {200: 1, 429: 1}}}
			- {query: *q, replica: 1}`, ""},
		"a store in memory is not shared": {"store: {url: memory}, for_environment: {q: {rules: [{requests: 1, per: 1m}]}}", `
			- {query: '{ a }', repeat: 3, expect: {status: {200: 2, 429: 1}}}`, ""},
		"the breaker follows the simulated clock": {strings.Replace(shared("{requests: 1, per: 1m}"), "url:", "on_failure: closed, circuit_breaker: {failures: 1, open_for: 30s}, url:", 1), `
			- store: down
			- {query: &q '{ a }', replica: 1, expect: {status: 503, retry_after: 30}}
			- wait: 10s
			- {query: *q, replica: 1, expect: {status: 503, retry_after: 20}}`, ""},
		"a closed gate leaves each replica to count alone": {strings.Replace(shared("{requests: 1, per: 1m}"), "url:", "activation_gate: {requests: 100, per: 1s}, url:", 1), `
			- {query: '{ a }', repeat: 3, expect: {status: {200: 2, 429: 1}}}`, ""},
		"nothing is refunded without data": {"cost: {refund: true}, " + shared("{cost: 150, per: 1m}"), `
			- {query: &q '{ a(first: 100) { b } }', data: {a: [{b: 1}]}, repeat: 5}
			- {query: *q, repeat: 2, expect: {status: {200: 1, 429: 1}}}`, ""},
		"an error under 200 must be expected": {shared("{requests: 9, per: 1m}"), `
			- persisted: abcd`, `step 1: errors of response 1: got PERSISTED_QUERY_NOT_FOUND "PersistedQueryNotFound", want none`},
		"an expected error must come": {shared("{requests: 9, per: 1m}"), `
			- {name: one, query: '{ a }', expect: {code: RATE_LIMITED}}`, "step 1 (one): errors: got none, want RATE_LIMITED"},
		"there must be a wait to obey": {shared("{requests: 9, per: 1m}"), `
			- query: '{ a }'
			- wait: retry_after`, "step 2: no response so far has said how long to wait"},
		"a held step is judged on release": {shared("{concurrent: 1}"), `
			- {query: &q '{ a }', fetches: [a], hold: a, expect: {calls: {}}}
			- {query: *q, expect: {status: 429}}
			- release: a`, "step 1: calls: got {a: 1}, want {}"},
		"a failure ends the run while requests are held": {shared("{concurrent: 2}"), `
			- {query: &q '{ a }', fetches: [a], hold: a}
			- {query: *q, expect: {status: 429}}
			- {query: *q, expect: {status: 429}}
			- release: a`, "step 2: status: got {200: 1}, want {429: 1}"},
	} {
		if got := complaints(t, c.policy, c.steps); got != c.want {
			t.Errorf("%s:\ngot  %s\nwant %s", name, got, c.want)
		}
	}
}
