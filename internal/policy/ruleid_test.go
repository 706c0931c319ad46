package policy

import (
	"slices"
	"strings"
	"testing"
)

func ruleIDs(p *Policy) (ids []string) {
	for _, q := range p.Quotas {
		q.Walk(func(n *Node) {
			for _, rule := range n.Rules {
				ids = append(ids, rule.ID)
			}
		})
	}
	return ids
}

// Counts in running stores are filed under these. If this test fails, a release would reset them all.
func TestRuleIDsNeverChange(t *testing.T) {
	same(t, ruleIDs(load(t, everyKey)), []string{
		"2f08beac6604dd0f", "7ee98abbc22da9a3", "1ec9ec6379cfb9b9", "bbd23d34a90064c7", "eb1cc86c843e074c", "3e6d2452634e9e02", "3e6b439e2d7d8338",
	})
}

func TestWhatKeepsACount(t *testing.T) {
	const original = `version: 1
for_instance:
  q:
    when: {kind: query}
    by: [caller, {claim: org}]
    overrides:
      - when: {caller: someone}
        rules: unlimited
      - when: {tier: [a, b], claims: {x: 1, y: 2}}
        overrides:
          - when: {authenticated: true}
            rules: [{requests: 5, per: 1m, algorithm: token_bucket}]
`
	id := ruleIDs(load(t, original))[0]
	for _, c := range []struct {
		old, edited string
		keeps       bool
	}{
		{"requests: 5", "requests: 8, burst: 20", true},
		{"per: 1m", "per: 60s", true},
		{"rules: [", "rules: [{cost: 1, per: 1s}, ", true},
		{"caller: someone", "caller: another", true},
		{"      - when: {caller: someone}\n        rules: unlimited\n", "", true},
		{"[caller, {claim: org}]", "[{claim: org}, caller, caller]", true},
		{"{tier: [a, b], claims: {x: 1, y: 2}}", "{claims: {y: [2], x: '1'}, tier: [b, a, b]}", true},
		{"when: {kind: query}", "mode: shadow", true},
		{"  q:", "  r:", false},
		{"claim: org", "claim: team", false},
		{"[a, b]", "[ab]", false},
		{"[a, b]", "['a, b']", false},
		{"tier: [a, b]", "caller: [a, b]", false},
		{"x: 1, y: 2", "x: 2, y: 1", false},
		{"authenticated: true", "authenticated: false", false},
		{"requests:", "cost:", false},
		{"per: 1m", "per: 61s", false},
		{"token_bucket", "fixed_window", false},
	} {
		if kept := slices.Contains(ruleIDs(load(t, strings.Replace(original, c.old, c.edited, 1))), id); kept != c.keeps {
			t.Errorf("%q to %q: keeps its count = %v, want %v", c.old, c.edited, kept, c.keeps)
		}
	}
	same(t, ruleIDs(load(t, withRule("concurrent: 1"))), ruleIDs(load(t, withRule("concurrent: 2, lease: 5s"))))
}

func TestTwinsHaveTheirOwnCounts(t *testing.T) {
	const twin = "{when: {tier: a}, " + oneRule + ", overrides: [{when: {tier: a}, " + oneRule + "}]}"
	ids := ruleIDs(load(t, withQuota("overrides: ["+twin+", "+twin+", "+twin+"]")))
	same(t, ids[:2], ruleIDs(load(t, withQuota("overrides: ["+twin+"]"))))
	same(t, len(sortedSet(ids)), 6)
}
