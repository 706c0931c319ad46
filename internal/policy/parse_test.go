package policy

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"graphquota/internal/caller"
	"graphquota/internal/store/settings"
)

// environment is all that the tests' policies can read.
func environment(name string) (string, bool) {
	text, ok := map[string]string{
		"LIMIT": "250", "WINDOW": "5m", "EMPTY": "", "ZERO": "0", "YAML": "{a: [b]} # ${LIMIT}", "FROM_FILE": "hunter2\n",
		"SECRET": "hunter2", "URL": "rediss://app:hunter2@valkey.example:6380/2",
	}[name]
	return text, ok
}

func load(t testing.TB, text string) *Policy {
	t.Helper()
	p, err := Parse("dir/p.yaml", []byte(text), Options{LookupEnv: environment})
	if err != nil {
		t.Fatalf("%v\nin:\n%s", err, text)
	}
	return p
}

func problemsOf(t testing.TB, text string) Problems {
	t.Helper()
	p, err := Parse("p.yaml", []byte(text), Options{LookupEnv: environment})
	problems, ok := errors.AsType[Problems](err)
	if !ok || p != nil {
		t.Fatalf("got %v, want problems, for:\n%s", err, text)
	}
	return problems
}

// withQuota is a policy with one quota, q, whose keys are given in flow style.
func withQuota(keys string) string { return "version: 1\nfor_instance:\n  q: {" + keys + "}\n" }

var ignorePlaces = cmp.Options{
	cmpopts.IgnoreTypes(Position{}), cmpopts.IgnoreFields(Policy{}, "Places"), cmpopts.EquateEmpty(),
	cmpopts.IgnoreUnexported(Policy{}, Node{}, When{}), cmpopts.IgnoreFields(Node{}, "Number"),
}

func same[T any](t *testing.T, got, want T, options ...cmp.Option) {
	t.Helper()
	if diff := cmp.Diff(want, got, append(options, ignorePlaces)...); diff != "" {
		t.Errorf("(-want +got)\n%s", diff)
	}
}

const everyKey = `version: 1
mode: enforce
callers:
  id: [{context: who}, /app/id]
  tier: https://example.com/plan
  trusted_proxies: 2
  jwt: {jwks: keys/jwks.json, issuer: https://id.example, audience: [b, a], algorithms: [RS256, ES256]}
graph: {schema: s.graphql, persisted_queries: /etc/m.json, safelist: true, trust_operation_names: true, reserve_from_plan: true}
caps: {depth: 1, height: 2, aliases: 0, root_fields: 4, batch: 5, cost: 6}
cost: {list_size: 7, list_arguments: [take], weights: {User.posts: 8}, refund: true}
responses: {headers: x-ratelimit}
store:
  url: valkey://one/3
  topology: sentinel
  durable: true
  addresses: [two:26380]
  master_name: main
  username: u
  password: p
  sentinel_username: su
  sentinel_password: sp
  tls: {ca: ca.pem, cert: c.pem, key: k.pem}
  prefix: "prod:gq"
  timeout: 50ms
  on_failure: local
  circuit_breaker: {failures: 3, open_for: 2s}
  activation_gate: {requests: 9, per: 1s}
for_environment:
  fetching:
    by: [subgraph, {claim: org}, tier]
    mode: shadow
    on_failure: closed
    rules: [{fetches: 1, per: 1s}, {entities: 2, per: 1d, algorithm: token_bucket}, {concurrent_fetches: 3, lease: 5s}]
  inheriting:
    rules: [{concurrent: 4}]
for_instance:
  calling:
    when: {field: [User.posts, Query.me], kind: query}
    by: [kind, operation, ip, caller]
    rules: [{requests: 5, per: 1m}, {cost: 6, per: 1h, algorithm: token_bucket, burst: 60}]
    overrides:
      - when: {caller: [b, a, b], tier: pro, claims: {z: 1, admin: True}, authenticated: true}
        rules: unlimited
        overrides:
          - when: {operation: Op, persisted: false, cost_above: 0, introspection: false}
            rules: [{fields: 0, per: 500ms, algorithm: fixed_window}]
  quiet:
    when: {subgraph: orders}
    rules: unlimited
`

func TestEveryKeyIsRead(t *testing.T) {
	same(t, load(t, everyKey), &Policy{
		File: "dir/p.yaml",
		Callers: Callers{
			ID: []Source{{Context: "who"}, {Claim: "/app/id"}}, Tier: []Source{{Claim: "https://example.com/plan"}}, TrustedProxies: 2,
			JWT: []caller.Provider{{JWKS: "dir/keys/jwks.json", Issuers: []string{"https://id.example"}, Audiences: []string{"a", "b"}, Algorithms: []string{"ES256", "RS256"}}},
		},
		Graph:   Graph{Schema: "dir/s.graphql", Manifests: []string{"/etc/m.json"}, PersistedQueries: "/etc/m.json", Safelist: true, TrustOperationNames: true, ReserveFromPlan: true},
		Caps:    Caps{Depth: 1, Height: 2, Aliases: 0, RootFields: 4, Batch: 5, Cost: 6},
		Cost:    Cost{ListSize: 7, ListArguments: []string{"take"}, Weights: map[string]int64{"User.posts": 8}, Requires: true, Refund: true},
		Headers: HeadersXRateLimit,
		Store: &Store{OnFailure: FailLocal, Durable: true, Store: settings.Store{
			Topology: settings.Sentinel, Addresses: []string{"one:26379", "two:26380"}, Database: 3, MasterName: "main",
			Username: "u", Password: "p", SentinelUsername: "su", SentinelPassword: "sp",
			TLS: &settings.TLS{CA: "dir/ca.pem", Cert: "dir/c.pem", Key: "dir/k.pem"}, Prefix: "prod:gq", Timeout: 50 * time.Millisecond,
			Breaker: settings.Breaker{Failures: 3, OpenFor: 2 * time.Second}, Gate: &settings.Gate{Requests: 9, Per: time.Second},
		}},
		Quotas: []*Quota{
			{
				Name: "fetching", Scope: ForEnvironment, Mode: Shadow, OnFailure: FailClosed, CountsFetches: true,
				By: []Dimension{{Kind: ByTier}, {Kind: BySubgraph}, {Kind: ByClaim, Claim: "org"}},
				Node: Node{Rules: []Rule{
					{Unit: Fetches, Limit: 1, Algorithm: FixedWindow, Per: time.Second},
					{Unit: Entities, Limit: 2, Algorithm: TokenBucket, Burst: 2, Per: day},
					{Unit: ConcurrentFetches, Limit: 3, Algorithm: Lease, Per: 5 * time.Second},
				}},
			},
			{
				Name: "inheriting", Scope: ForEnvironment, OnFailure: FailLocal,
				Node: Node{Rules: []Rule{{Unit: Concurrent, Limit: 4, Algorithm: Lease, Per: time.Minute}}},
			},
			{
				Name: "calling", By: []Dimension{{Kind: ByCaller}, {Kind: ByIP}, {Kind: ByOperation}, {Kind: ByKind}},
				Node: Node{
					When: When{Field: []string{"Query.me", "User.posts"}, Kind: []string{"query"}},
					Rules: []Rule{
						{Unit: Requests, Limit: 5, Algorithm: SlidingWindow, Per: time.Minute},
						{Unit: CostUnits, Limit: 6, Algorithm: TokenBucket, Burst: 60, OwnBurst: true, Per: time.Hour},
					},
					Overrides: []*Node{{
						When: When{
							Caller: []string{"a", "b"}, Tier: []string{"pro"}, Authenticated: new(true),
							Claims: []ClaimCondition{{"admin", []string{"true"}}, {"z", []string{"1"}}},
						},
						Unlimited: true,
						Overrides: []*Node{{
							When:  When{Operation: []string{"Op"}, Persisted: new(false), CostAbove: new(int64(0)), Introspection: new(false)},
							Rules: []Rule{{Unit: Fields, Algorithm: FixedWindow, Per: 500 * time.Millisecond, Fields: []string{"Query.me", "User.posts"}}},
						}},
					}},
				},
			},
			{Name: "quiet", CountsFetches: true, Node: Node{When: When{Subgraph: []string{"orders"}}, Unlimited: true}},
		},
	}, cmpopts.IgnoreFields(Rule{}, "ID"))
}

func TestBuiltInPolicy(t *testing.T) {
	p := Default()
	q := p.Quotas[0]
	same(t, []string{q.Name, q.Rules[0].String(), q.Overrides[0].When.String(), q.Overrides[0].Rules[0].String()},
		[]string{"callers", "100 requests per 1s", "{authenticated: false}", "20 requests per 10s"})
	same(t, p.Needs(), Needs{})
}

func TestEveryProblemIsReportedAtOnce(t *testing.T) {
	got := problemsOf(t, `version: 1
mod: shadow
caps: {depth: deep}
for_environment:
  login:
    by: [ip, colour]
    rules:
      - {requets: 5, per: 1m}
      - {cost: 5, per: 60}
`).Error()
	same(t, strings.Split(got, "\n"), []string{
		`p.yaml:2:1: unknown key "mod" in the policy; did you mean "mode"?`,
		`p.yaml:3:15: depth: "deep" is not a whole number; write plain digits, such as 1000, with no leading zero`,
		`p.yaml:4:1: for_environment needs a store; add store: {url: redis://HOST:PORT}, or store: {url: memory} for a single replica`,
		`p.yaml:6:5: by ip needs callers.trusted_proxies, since the router does not pass on the client's address; set it to the client's place in X-Forwarded-For, counted from the right`,
		`p.yaml:6:14: by: "colour" is not a known value; use caller, tier, ip, operation, kind, subgraph or account`,
		`p.yaml:8:10: unknown key "requets" in a rule; did you mean "requests"?`,
		`p.yaml:9:24: per: "60" is not a duration; write a number and its unit: 500ms, 1s, 5m, 1h or 1d`,
	})
}
