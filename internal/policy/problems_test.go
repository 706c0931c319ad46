package policy

import (
	"fmt"
	"strings"
	"testing"
)

const oneRule = "rules: [{requests: 1, per: 1s}]"

// withSetting is a valid policy, and more keys at its top level, from line 4 on.
func withSetting(text string) string { return withQuota(oneRule) + text + "\n" }

func withRule(keys string) string { return withQuota("rules: [{" + keys + "}]") }

func withWhen(keys string) string { return withQuota("when: {" + keys + "}, " + oneRule) }

// Each file has one mistake, and must get one problem: no silence, and no echo.
func TestOneMistakeIsOneProblem(t *testing.T) {
	for _, c := range []struct{ text, want string }{
		{"", "1:1: the policy is empty"},
		{"# soon\n---\n", "1:1: the policy is empty"},
		{"version: 1\n", "1:1: the policy limits nothing"},
		{"version: 1\nfor_instance: {}\ncaps: {}\n", "1:1: the policy limits nothing"},
		{withQuota("rules: unlimited"), "1:1: the policy limits nothing"},
		{"version: 1\nfor_instance:\n", "for_instance has no value"},
		{"version: 1\nfor_instance:\n  q:\n", `"q" has no value`},
		{"- version: 1", "the policy takes a mapping, not a list"},
		{"caps: {depth: 1}", "1:1: the policy needs version; start the file with version: 1"},
		{"version: 2\ncaps: {depth: 1}", `1:10: version: "2" is not a version that this build reads`},
		{"Version: 1\ncaps: {depth: 1}", `did you mean "version"?`},

		{withSetting("version: 1"), `4:1: the key "version" is already set on line 1`},
		{withSetting("---\nmode: shadow"), "5:1: a second YAML document"},
		{withSetting("caps:\n\tdepth: 1"), "indent with spaces"},
		{"version:\u00a01\ncaps: {depth: 1}", "line 1 has a no-break space"},
		{"```yaml\n" + withSetting("```"), "remove the Markdown fence"},
		{withSetting("caps: {depth: 1"), "not valid YAML"},
		{withSetting("caps: {depth: ${LIMIT}}"), `put a variable in quotes: "${NAME}"`},
		{withSetting("caps: *none"), "4:7: this alias has no anchor"},
		{withSetting("caps: &a {depth: *a}"), "inside the value that it stands for"},
		{withSetting("caps: {<<: 3}"), "<< merges mappings, not a single value"},
		{withSetting("mode: !env shadow"), "YAML tags are not supported"},
		{withSetting("[a]: b"), "a key must be a name"},
		{withSetting("# \xff"), "save the file as UTF-8"},
		{withSetting("# " + strings.Repeat("x", MaxSize)), "larger than 8 MiB"},
		{withSetting("caps: " + strings.Repeat("[", 70) + strings.Repeat("]", 70)), "nests more than 64 levels"},

		{withSetting("for_enviroment: {}"), `4:1: unknown key "for_enviroment" in the policy; did you mean "for_environment"?`},
		{withSetting("caps: {rootFields: 1}"), `did you mean "root_fields"?`},
		{withSetting("caps: {size: 1}"), "use depth, height, aliases, root_fields, batch, cost or overrides"},
		{withSetting("caps: {depth:1}"), "put a space after the colon"},
		{withSetting("caps: {depth: 0}"), `depth: "0" is out of range; use a number from 1 to`},
		{withSetting("caps: [depth]"), "caps takes a mapping, not a list"},
		{withSetting("mode: Shadow"), `did you mean "shadow"?`},
		{withSetting("mode: off"), "use enforce, shadow or disabled"},
		{withSetting("responses: {headers: x_ratelimit}"), `did you mean "x-ratelimit"?`},
		{withSetting("graph: {safelist: yes}"), "write true or false"},
		{withSetting("graph: {safelist: true}"), "4:9: safelist needs a manifest"},
		{withSetting("graph: {schema: ''}"), "schema is empty"},
		{withSetting("cost: {weights: {posts: 1}}"), `"posts" is not Type.field`},
		{withSetting("cost: {weights: {User.posts: -1}}"), "out of range"},
		{withSetting("cost: {list_arguments: [$first]}"), "is not the name of an argument"},
		{withSetting("callers: {id: []}"), "id is an empty list"},
		{withSetting("callers: {id: [{contxt: a}]}"), `did you mean "context"?`},
		{withSetting("callers: {id: /a~b}"), "write ~0 for ~"},
		{withSetting("callers: {jwt: {jwks: k.json, audience: a}}"), "callers.jwt needs issuer"},
		{withSetting("callers: {jwt: {jwks: k.json, issuer: i}}"), "callers.jwt needs audience"},
		{withSetting("callers: {jwt: {issuer: i, audience: a}}"), "callers.jwt needs jwks"},
		{withSetting("callers: {jwt: {jwks: 'ftp://k', issuer: i, audience: a}}"), "not an http(s) URL"},
		{withSetting("callers: {jwt: {jwks: k, issuer: i, audience: a, algorithms: [none]}}"), "use ES256,"},
		{withSetting("callers: {jwt: {jwks: 'https://k', issuer: i, audience: a, algorithms: [HS256]}}"), "HS256 needs a shared secret"},
		{withSetting("callers: {jwt: [{secret: s, issuer: i, audience: a, algorithms: [RS256]}]}"), "RS256 needs a public key"},
		{withSetting("callers: {jwt: {secret: s, jwks: k, issuer: i, audience: a}}"), "has both jwks and secret"},
		{withSetting("callers: {jwt: {secret: '', issuer: i, audience: a}}"), "secret is empty"},
		{withSetting("callers: {jwt: []}"), "is an empty list"},

		{withSetting("mode: ${MISSING}"), "mode: the environment variable MISSING is not set"},
		{withSetting("mode: ${MODE:-shadow}"), "does not start a variable"},
		{withSetting("store: {url: '${MISSING}'}"), "MISSING is not set"},
		{withWhen(`caller: "${EMPTY}"`), "caller is empty"},

		{withSetting("store: {timeout: 1s}"), "store needs url"},
		{withSetting("store: {url: 'cache:6379'}"), "url has no known scheme"},
		{withSetting("store: {url: 'redis://h?db=1'}"), "write options as keys of store"},
		{withSetting("store: {url: 'redis://h:0'}"), "valid port"},
		{withSetting("store: {url: 'redis://'}"), "does not name one host"},
		{withSetting("store: {url: 'redis://h/main'}"), "not a database number"},
		{withSetting("store: {url: 'redis://h/1', topology: cluster}"), "only database 0"},
		{withSetting("store: {url: 'redis://h', topology: sentinel}"), "Sentinel needs master_name"},
		{withSetting("store: {url: 'redis://h', topology: sentinal, master_name: m}"), `did you mean "sentinel"?`},
		{withSetting("store: {url: 'redis://h', master_name: m}"), "only for Sentinel"},
		{withSetting("store: {addresses: ['a:1', 'b:1']}"), "a standalone store has one address"},
		{withSetting("store: {addresses: ['a:1,b:1']}"), "is not HOST:PORT"},
		{withSetting("store: {url: memory, prefix: '{app}'}"), "cannot start a key"},
		{withSetting("store: {url: memory, tls: {cert: c}}"), "only one of cert and key"},
		{withSetting("store: {url: memory, activation_gate: {requests: 1}}"), "activation_gate needs per"},
		{withSetting("for_environment: {r: {" + oneRule + "}}"), "4:1: for_environment needs a store"},
		{withSetting("store: {url: memory}\nfor_environment: {q: {" + oneRule + "}}"), `5:19: a quota named "q" is already on line 3`},

		{"version: 1\nfor_instance: {a.b: {" + oneRule + "}}", `"a.b" cannot name a quota`},
		{"version: 1\nfor_instance: {\"a\\r\\nb\": {" + oneRule + "}}", `"a\r\nb" cannot name a quota`},
		{withQuota("by: [caller]"), `3:3: the quota "q" has no rules`},
		{withQuota("rule: []"), `did you mean "rules"?`},
		{withQuota("rules: []"), "write rules: unlimited to exempt"},
		{withQuota("rules: none"), "is not a list of rules"},
		{withQuota("rules: {requests: 1, per: 1s}"), "rules takes a list, not a mapping"},
		{withQuota("rules: [100]"), "an entry of rules takes a mapping"},
		{withQuota("on_failure: closed, " + oneRule), "no meaning in for_instance"},
		{withQuota("by: [ip], " + oneRule), "3:7: by ip needs callers.trusted_proxies"},
		{withQuota("by: [ip], "+oneRule) + "callers: {trusted_proxies: '${ZERO}'}", "needs callers.trusted_proxies"},
		{withQuota("by: [ip], "+oneRule) + "callers: {trusted_proxies: one}", "is not a whole number"},
		{withQuota("by: [operation], " + oneRule), "match on field or cost_above instead"},
		{withQuota("by: [subgraph], " + oneRule), "subgraph is known only for a fetch, and this quota counts requests"},
		{withQuota("by: [{claims: org}], " + oneRule), `did you mean "claim"?`},
		{withQuota(oneRule + ", overrides: [{rules: unlimited}]"), "an override needs when"},
		{withQuota(oneRule + ", overrides: [{when: {tier: a}, by: [caller]}]"), `unknown key "by" in an override`},
		{withQuota(oneRule + ", overrides: [{when: {tier: a}, rules: [{fetches: 1, per: 1s}]}]"), "fetches cannot share a quota with requests"},
		{withQuota("rules: [{requests: 1, per: 1m}, {requests: 2, per: 60s, algorithm: sliding_window}]"), "counts the same requests in the same way"},
		{withQuota("rules: [{concurrent: 1}, {concurrent: 2, lease: 5s}]"), "counts the same concurrent"},

		{withWhen(""), "when is empty"},
		{withWhen("claims: {}"), "claims is empty"},
		{withWhen("claims: {org: {id: 1}}"), "takes a single value, not a mapping"},
		{withWhen("tier: []"), "tier is an empty list"},
		{withWhen("tier: null"), "tier has no value"},
		{withWhen("kind: mutations"), `did you mean "mutation"?`},
		{withWhen("operation: Op"), "operation needs names that can be trusted"},
		{withWhen("persisted: true"), "persisted needs a manifest"},
		{withWhen("field: login"), "as in Mutation.login"},
		{withWhen("field: User.posts"), `"User.posts" is not a root field`},
		{withWhen("subgraph: orders"), "subgraph is known only for a fetch"},

		{withRule("per: 1s"), "a rule needs a unit"},
		{withRule("requests: 1"), "a rule of requests needs per"},
		{withRule("requests: 1, pr: 1s"), `did you mean "per"?`},
		{withRule("requests: 1, cost: 2, per: 1s"), "give cost a rule of its own"},
		{withRule("requests: 1,000, per: 1s"), "without commas"},
		{withRule("requests: 1.000, per: 1s"), "is not a whole number"},
		{withRule("requests: 010, per: 1s"), "no leading zero"},
		{withRule("requests: 1.5, per: 1s"), "is not a whole number"},
		{withRule("requests: -1, per: 1s"), "out of range"},
		{withRule("requests: 1000000000000001, per: 1s"), "from 0 to 1000000000000000"},
		{withRule("requests: 99999999999999999999, per: 1s"), "out of range"},
		{withRule("requests: 1, per: 0s"), "out of range"},
		{withRule("requests: 1, per: 367d"), "from 1ms to 366d"},
		{withRule("requests: 1, per: 999999999d"), "is not a duration"},
		{withRule("requests: 1, per: 1M"), "write 1mo for one calendar month, 1m for a minute"},
		{withRule("requests: 1, per: 1.5ms"), "whole number of milliseconds"},
		{withRule("requests: 1, per: 1s, burst: 2"), "burst is only for a token bucket"},
		{withRule("requests: 1, per: 1s, burst: 2, algorithm: token-bucket"), `did you mean "token_bucket"?`},
		{withRule("requests: 0, per: 1s, burst: 2, algorithm: token_bucket"), "would never refill"},
		{withRule("requests: 1, per: 1d, burst: 400, algorithm: token_bucket"), "more than 366d to fill"},
		{withRule("requests: 1, per: 1s, algorithm: lease"), "use sliding_window, fixed_window or token_bucket"},
		{withRule("requests: 1, lease: 1s"), "lease is only for concurrent"},
		{withRule("concurrent: 1, per: 1s"), "takes no per"},
		{withRule("concurrent_fetches: 1, algorithm: fixed_window"), "takes no algorithm"},
		{withRule("fields: 1, per: 1s"), "add when: {field: Type.field}"},
	} {
		problems := problemsOf(t, c.text)
		if p := problems[0]; len(problems) > 1 || !strings.Contains(p.String(), c.want) || p.Remedy == "" || p.Line == 0 {
			t.Errorf("%.200s\n got: %v\nwant: one problem with a place, a remedy and %q", c.text, problems, c.want)
		}
	}
}

func TestProblemsNeverShowSecrets(t *testing.T) {
	for _, store := range []string{
		"url: redis://u:hunter2@h:port",
		"url: redis://u:hunter2%zz@h",
		"url: redis://u:1/hunter2@h",
		"url: redis://u:1?hunter2@h",
		"url: http://u:hunter2@h",
		"url: hunter2",
		"url:redis://u:hunter2@h",
		"urk: redis://u:hunter2@h",
		"url: [redis://u:hunter2@h]",
		"addresses: [redis://u:hunter2@h:1]",
		"url: memory\n  topology: redis://u:hunter2@h",
		"url: memory\n  timeout: ${SECRET}",
		"url: memory\n  prefix: '{${SECRET}}'",
		"url: memory\n  password: *hunter2",
		"url: memory\n  password: !hunter2",
		"url: memory\n  password: ${hunter2",
		"url: memory\n  password: {hunter2}",
		"url: memory\n  password: \"hunter2",
		"{url: memory, password:hunter2}",
	} {
		if got := problemsOf(t, withSetting("store:\n  "+store)).Error(); strings.Contains(got, "hunter2") {
			t.Errorf("%s\nis answered with: %s", store, got)
		}
	}
}

// A reload may catch the file at any length. What loads then must still limit something.
func TestAFileCutShortNeverLiftsEveryLimit(t *testing.T) {
	text := "version: 1\nstore:\n  url: memory\nfor_environment:\n  q:\n    by: [caller]\n    rules:\n      - requests: 100\n        per: 10s\n"
	for length := range len(text) - 1 {
		if _, err := Parse("p.yaml", []byte(text[:length]), Options{}); err == nil {
			t.Errorf("loaded:\n%s", text[:length])
		}
	}
	load(t, text)
	load(t, "version: 1\nmode: disabled\n")
}

func TestAliasesCannotBlowUp(t *testing.T) {
	for _, next := range []string{"[*a%[2]d, *a%[2]d]", "{<<: [*a%[2]d, *a%[2]d]}"} {
		text := []byte("a0: &a0 {x: y}\n")
		for i := 1; i < 25; i++ {
			text = fmt.Appendf(text, "a%[1]d: &a%[1]d "+next+"\n", i, i-1)
		}
		if got := problemsOf(t, string(text)); len(got) != 1 || !strings.Contains(got.Error(), "more than 1000000 values") {
			t.Errorf("%s: got %v", next, got)
		}
	}
}

func TestAnAliasedMistakeIsReportedOnce(t *testing.T) {
	got := problemsOf(t, "version: 1\nfor_instance:\n  a: &q {rules: [{requests: 1, per: soon}]}\n  b: *q\n  c: {<<: *q}\n")
	if len(got) != 1 {
		t.Errorf("got %v", got)
	}
}
