package caller_test

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"

	"graphquota/internal/caller"
	"graphquota/internal/graphql/jsonscan"
	"graphquota/internal/policy"
)

func resolver(t *testing.T, callers, quota string) *caller.Resolver {
	t.Helper()
	text := "version: 1\ncallers: " + callers + "\nfor_instance:\n  q: {" + quota + " rules: [{requests: 1, per: 1s}]}\n"
	p, err := policy.Parse("policy.yaml", []byte(text), policy.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return caller.NewResolver(p.CallerSettings())
}

func TestAttribution(t *testing.T) {
	for _, c := range []struct {
		name, callers, quota, context, claims string
		want                                  caller.Caller
	}{
		{name: "no token", want: caller.Caller{Tier: "anonymous"}},
		{name: "a tier without an id", claims: `{"tier":"pro"}`, want: caller.Caller{Tier: "anonymous"}},
		{name: "first claim wins", claims: `{"sub":"u","azp":"acme","tier":"pro"}`, want: caller.Caller{ID: "acme", Tier: "pro"}},
		{name: "Rhai wins", context: `{"client_id":"r","plan_tier":"gold"}`, claims: `{"azp":"a","tier":"pro"}`, want: caller.Caller{ID: "r", Tier: "gold"}},
		{name: "unusable values", context: `{"client_id":null}`, claims: `{"azp":"","client_id":{},"sub":"u"}`, want: caller.Caller{ID: "u"}},
		{name: "a boolean is no id", claims: `{"azp":true}`, want: caller.Caller{Tier: "anonymous"}},
		{
			name: "a number that Rhai rounded", context: `{"client_id":1.8446744073709552e19}`, claims: `{"azp":18446744073709551615}`,
			want: caller.Caller{ID: "18446744073709551615"},
		},
		{name: "dots are literal", callers: `{id: [a.b]}`, claims: `{"a":{"b":"no"},"a.b":"yes"}`, want: caller.Caller{ID: "yes"}},
		{name: "a pointer", callers: `{id: [/a~1b/1/~0]}`, claims: `{"a/b":[{},{"~":"deep"}]}`, want: caller.Caller{ID: "deep"}},
		{
			name: "a list of tiers", callers: `{tier: [groups]}`, quota: `when: {tier: pro},`, claims: `{"sub":"u","groups":["beta","pro"]}`,
			want: caller.Caller{ID: "u", Tier: "pro"},
		},
		{
			name: "only the claims that quotas mention", quota: `by: [{claim: org}], when: {claims: {groups: partner}},`,
			claims: `{"sub":"u","email":"u@example.com","org":7,"groups":["staff","partner",[]]}`,
			want:   caller.Caller{ID: "u", Claims: []caller.Claim{{Name: "groups", Values: []string{"partner", "staff"}}, {Name: "org", Values: []string{"7"}}}},
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			if c.callers == "" {
				c.callers = "{trusted_proxies: 1}"
			}
			got := resolver(t, c.callers, c.quota).Resolve(caller.Evidence{Context: jsonscan.Value(c.context).Index(), Claims: jsonscan.Value(c.claims)})
			if diff := cmp.Diff(c.want, got); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestForwardedAddress(t *testing.T) {
	for _, c := range []struct {
		lines []string
		hops  int
		want  string
	}{
		{[]string{"203.0.113.7"}, 1, "203.0.113.7"},
		{[]string{"198.51.100.1, 203.0.113.7:4711"}, 1, "203.0.113.7"},
		{[]string{"::ffff:203.0.113.7"}, 1, "203.0.113.7"},
		{[]string{"[::FFFF:cb00:7107]:443"}, 1, "203.0.113.7"},
		{[]string{"2001:DB8:0:1::9"}, 1, "2001:db8:0:1::/64"},
		{[]string{"[2001:db8:0:1:aaaa::1%eth0]:80"}, 1, "2001:db8:0:1::/64"},
		{[]string{"forged, 203.0.113.7", "192.0.2.1,"}, 2, "203.0.113.7"},
		{[]string{"203.0.113.7"}, 2, ""},
		{[]string{"203.0.113.7, unknown"}, 1, ""},
		{[]string{"64:ff9b::203.0.113.7"}, 1, "203.0.113.7"},
		{[]string{"[64:FF9B::cb00:7108]:443"}, 1, "203.0.113.8"},
		{nil, 1, ""},
	} {
		if got := resolver(t, fmt.Sprintf("{trusted_proxies: %d}", c.hops), "").Resolve(caller.Evidence{ForwardedFor: c.lines}).Address; got != c.want {
			t.Errorf("%q, %d from the right: got %q, want %q", c.lines, c.hops, got, c.want)
		}
	}
}

func TestForwardedForIsIgnoredWithoutTrustedProxies(t *testing.T) {
	if got := resolver(t, "{id: [sub]}", "").Resolve(caller.Evidence{ForwardedFor: []string{"203.0.113.7"}}); got.Address != "" {
		t.Errorf("believed %q", got.Address)
	}
}
