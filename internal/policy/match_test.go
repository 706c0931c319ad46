package policy

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"graphquota/internal/caller"
	"graphquota/internal/graphql/jsonscan"
	"graphquota/internal/graphql/operation"
)

const knowsCallers = "callers: {id: sub, account: org, trusted_proxies: 1}\ngraph: {trust_operation_names: true}\n"

func resolve(p *Policy, context, claims, address string) *caller.Caller {
	return new(caller.NewResolver(p.CallerSettings()).Resolve(caller.Evidence{
		Context: jsonscan.Value(context).Index(), Claims: jsonscan.Value(claims), ForwardedFor: []string{address},
	}))
}

var (
	pricedQuery = &operation.Facts{Reading: operation.Priced, Kind: operation.Query, Cost: 5}
	unpriced    = &operation.Facts{}
)

func TestConditions(t *testing.T) {
	for _, c := range []struct {
		when, context, claims, address string
		operation                      *operation.Facts
		want                           truth
	}{
		{when: "account: acme", claims: `{"sub":"u","org":"acme"}`, want: holds},
		{when: "account: acme", claims: `{"sub":"acme"}`, want: fails},
		{when: "scope: bulk", claims: `{"scope":"openid  bulk"}`, want: holds},
		{when: "scope: [admin, bulk]", claims: `{"scope":"openid","scp":["bulk"]}`, want: holds},
		{when: "scope: bulk", claims: `{"scope":"bulky Bulk"}`, want: fails},
		{when: "context: {k: [a, 7]}", context: `{"k":7}`, want: holds},
		{when: "context: {k: True}", context: `{"k":true}`, want: holds},
		{when: "context: {k: a}", context: `{"k":["b","a"]}`, want: holds},
		{when: "context: {k: a, l: b}", context: `{"k":"a"}`, claims: `{"l":"b"}`, want: fails},
		{when: "ip: [10.0.0.0/8, 10.1.0.0/16, 9.9.9.9]", address: "10.200.0.1", want: holds},
		{when: "ip: 10.0.0.0/8", address: "11.0.0.0", want: fails},
		{when: "ip: 10.0.0.0/8", address: "64:ff9b::10.0.0.1", want: holds},
		{when: "ip: '::ffff:10.0.0.0/104'", address: "10.0.0.1", want: holds},
		{when: "ip: '::/0'", address: "10.0.0.1", want: fails},
		{when: "ip: '2001:db8::/32'", address: "2001:db8:1::1", want: holds},
		{when: "ip: '2001:db8::/127'", address: "2001:db8::1", want: holds},
		{when: "ip: '2001:db8::/127'", address: "2001:db8::2", want: fails},
		{when: "ip: [0.0.0.0/0, '::/0']", want: fails},
		{when: "not: {ip: 0.0.0.0/0}", want: holds},
		{when: "not: {tier: a, kind: query}", claims: `{"sub":"u","tier":"a"}`, want: fails},
		{when: "not: {tier: a, kind: mutation}", claims: `{"sub":"u","tier":"a"}`, want: holds},
		{when: "not: {tier: a, kind: query}", claims: `{"sub":"u","tier":"a"}`, operation: unpriced, want: unknown},
		{when: "not: {tier: a, kind: query}", claims: `{"sub":"u","tier":"b"}`, operation: unpriced, want: holds},
		{when: "not: {not: {cost_above: 1}}", operation: unpriced, want: unknown},
		{when: "not: {kind: query}", operation: &operation.Facts{Kind: operation.Query}, want: fails},
		{when: "operation: A", want: fails},
		{when: "operation: A", operation: unpriced, want: unknown},
	} {
		p := load(t, withQuota("when: {"+c.when+"}, "+oneRule+", overrides: [{when: {"+c.when+"}, "+oneRule+"}]")+knowsCallers)
		q, s := p.Quotas[0], Subject{Caller: resolve(p, c.context, c.claims, c.address), Operation: c.operation}
		if s.Operation == nil {
			s.Operation = pricedQuery
		}
		// What is unknown neither switches a quota off nor chooses an override.
		if want := map[truth]*Node{holds: q.Overrides[0], unknown: &q.Node}[c.want]; q.Match(s) != want {
			t.Errorf("%+v: got the truth %d, or the wrong node", c, q.When.test(s))
		}
	}
}

func TestAnIPv6CallerWithoutItsExactAddressIsInNoNarrowRange(t *testing.T) {
	q := load(t, withWhen("ip: '2001:db8::/127'")+knowsCallers).Quotas[0]
	same(t, q.Applies(Subject{Caller: &caller.Caller{Address: "2001:db8::/64"}, Operation: pricedQuery}), false)
}

func TestTheIndexFindsTheFirstMatch(t *testing.T) {
	values := map[string][]string{
		"caller": {"a", "[a, b]"}, "tier": {"a", "b"}, "account": {"a", "[a, b]"}, "claims": {"{g: a}", "{g: b, org: a}"}, "scope": {"a", "[a, b]"},
		"context": {"{k: a}", "{k: [b, c]}"}, "ip": {"10.0.0.0/8", "[10.0.0.1, '2001:db8::1']", "'2001:db8::/32'"}, "operation": {"A", "B"},
		"kind": {"query"}, "authenticated": {"true", "false"}, "not": {"{tier: a}", "{operation: A}"},
	}
	keys := rapid.SampledFrom([]string{"caller", "tier", "account", "claims", "scope", "context", "ip", "operation", "kind", "authenticated", "not"})
	policies := rapid.Custom(func(t *rapid.T) string {
		var overrides []string
		for range 8 {
			var when []string
			for _, key := range rapid.SliceOfNDistinct(keys, 1, 3, rapid.ID).Draw(t, "keys") {
				when = append(when, key+": "+rapid.SampledFrom(values[key]).Draw(t, key))
			}
			overrides = append(overrides, "{when: {"+strings.Join(when, ", ")+"}, "+oneRule+"}")
		}
		return withQuota("overrides: ["+strings.Join(overrides, ", ")+"]") + knowsCallers
	})
	for seed := range 200 {
		text := policies.Example(seed)
		p := load(t, text)
		q := p.Quotas[0]
		for _, who := range []*caller.Caller{
			resolve(p, "", "", ""),
			resolve(p, `{"k":"a"}`, `{"sub":"a","tier":"a","org":"a","g":["a","b"],"scope":"b"}`, "10.0.0.1"),
			resolve(p, `{"k":["c","d"]}`, `{"sub":"b","tier":"b","org":"b","g":"b","scope":"a"}`, "2001:db8::1"),
			resolve(p, `{"k":"z"}`, `{"sub":"c","tier":"b"}`, "2001:db8::2"),
		} {
			for _, o := range []*operation.Facts{unpriced, pricedQuery, {Name: "A"}, {Reading: operation.Priced, Name: "B", Kind: operation.Mutation}} {
				s := Subject{Caller: who, Operation: o}
				want := slices.IndexFunc(q.Overrides, func(n *Node) bool { return n.When.Holds(s) })
				if got := q.Match(s).Number - 1; got != want {
					t.Fatalf("%s%+v, %+v: got override %d, want %d", text, who, o, got, want)
				}
			}
		}
	}
}

// crowd is a quota with n overrides of one shape, and a subject that only the last of them matches.
func crowd(t testing.TB, shape string, n int) (*Quota, Subject) {
	var overrides strings.Builder
	for i := n; i > 0; i-- {
		fmt.Fprintf(&overrides, "{when: {"+shape+"}, "+oneRule+"},\n", i)
	}
	p := load(t, withQuota("by: account, overrides: ["+overrides.String()+"]")+knowsCallers)
	who := resolve(p, `{"k":"x1"}`, `{"sub":"x1","org":"x1","tier":"pro","env":"prod","scope":"x1"}`, "2001:db8::1")
	return p.Quotas[0], Subject{Caller: who, Operation: pricedQuery}
}

var crowdShapes = []string{"caller: x%d", "tier: pro, account: x%d", "claims: {env: prod, org: x%d}", "context: {k: x%d}", "scope: x%d", "ip: '2001:db8::%d'"}

func TestMatchingAmongManyOverridesTestsFewAndAllocatesNothing(t *testing.T) {
	for _, shape := range crowdShapes {
		q, s := crowd(t, shape, 500)
		if allocations := testing.AllocsPerRun(10, func() { _, _ = q.Match(s), q.Key(s) }); allocations > 0 {
			t.Errorf("%s: %v allocations", shape, allocations)
		}
		tested := 0
		counting := &conditionKind{test: func(*When, Subject) truth { tested++; return holds }}
		for _, override := range q.Overrides {
			override.When.set = slices.Insert(override.When.set, 0, counting)
		}
		if got := q.Match(s).Number; got != 500 || tested > 2 {
			t.Errorf("%s: found override %d after testing %d, want 500 after at most 2", shape, got, tested)
		}
	}
}

func BenchmarkMatch(b *testing.B) {
	for _, shape := range crowdShapes {
		for _, n := range []int{10, 9_999} {
			b.Run(fmt.Sprint(shape, "/", n), func(b *testing.B) {
				q, s := crowd(b, shape, n)
				for b.Loop() {
					q.Match(s)
				}
			})
		}
	}
}

// Counts in running stores are filed under these keys.
func TestKeysNeverChange(t *testing.T) {
	for _, c := range []struct{ by, context, claims, address, want string }{
		{by: "[tier, caller]", claims: `{"sub":"auth0|7","tier":"pro"}`, want: "auth0%7C7|pro"},
		{by: "[caller, tier, ip]", address: "2001:db8::1", want: "~2001:db8::/64|~|2001:db8::/64"},
		{by: "[{claim: g}, kind, operation]", claims: `{"g":["b,","a"]}`, want: "|query|a,b%2C"},
		{by: "caller", claims: `{"sub":"` + strings.Repeat("x", 201) + `"}`, want: "#hKBnjJCTf13PmZTVhmZo2muZUQnIrYRUEFWbSKTsr-0"},
		{by: "account", claims: `{"sub":"u","org":"acme"}`, want: "acme"},
		{by: "account", claims: `{"sub":"u","org":"~u"}`, want: "%7Eu"},
		{by: "account", claims: `{"sub":"u"}`, want: "~u"},
		{by: "account", claims: `{"sub":"203.0.113.7"}`, want: "~203.0.113.7"},
		{by: "account", address: "203.0.113.7", want: "~~203.0.113.7"},
		{by: "{context: key}", context: `{"key":"hunter2"}`, want: "9S-9MrKzuG_4jvbEkGKChQ"},
		{by: "{context: key}", want: ""},
	} {
		p := load(t, withQuota("by: "+c.by+", "+oneRule)+knowsCallers)
		if got := p.Quotas[0].Key(Subject{Caller: resolve(p, c.context, c.claims, c.address), Operation: pricedQuery}); got != c.want {
			t.Errorf("by %s, for %.40s: got %q, want %q", c.by, c.context+c.claims+c.address, got, c.want)
		}
	}
}

func TestDescribingACount(t *testing.T) {
	q := load(t, withQuota("by: [account, ip, {claim: g}], fair: {by: {context: k}}, "+oneRule)+knowsCallers).Quotas[0]
	s := Subject{Caller: &caller.Caller{ID: "u", Account: "a|100%", Address: "203.0.113.7"}, Operation: unpriced}
	same(t, q.ByValues(s), map[string]string{"account": "a|100%", "ip": "203.0.113.7", "claim:g": ""})
	same(t, q.Lacks(s), []Dimension{{Kind: ByClaim, Claim: "g"}})
	same(t, q.MemberLacks(s), []Dimension{{Kind: ByContext, Context: "k"}})
	same(t, q.Member(s), "~")
	s.Caller.SetContext("k", "v")
	same(t, q.Member(s), caller.Digest("v"))
}

func TestEachArgumentValueHasItsOwnKey(t *testing.T) {
	q := load(t, withQuota("when: {field: [Mutation.a, Mutation.b, Mutation.c]}, by: [{argument: email}, caller], rules: [{fields: 5, per: 1m}]")).Quotas[0]
	s := Subject{Caller: &caller.Caller{ID: "u"}, Operation: &operation.Facts{
		Reading: operation.Priced,
		Uses:    []operation.Use{{Field: "Mutation.a", Count: 3}, {Field: "Mutation.b", Count: 4}, {Field: "Mutation.c", Count: 5}, {Field: "Mutation.d", Count: 6}},
		Values: []operation.ValueUse{
			{Field: "Mutation.a", Key: "email", Hash: "x", Count: 1}, {Field: "Mutation.a", Key: "email", Hash: "y", Count: 2},
			{Field: "Mutation.a", Key: "name", Hash: "z", Count: 3}, {Field: "Mutation.b", Key: "email", Hash: "x", Count: 4},
			{Field: "Mutation.d", Key: "email", Hash: "x", Count: 6},
		},
	}}
	same(t, q.ArgumentKeys(&q.Rules[0], s), []KeyAmount{{"u|x", 5}, {"u|y", 2}, {"u|", 5}})
}

func TestCapsAndTheSafelistFollowTheirExceptions(t *testing.T) {
	p := load(t, laterKeys)
	stranger, internal := resolve(p, "", "", ""), resolve(p, "", `{"sub":"u","tier":["other","internal"],"scope":"explorer"}`, "")
	introspection := &operation.Facts{Reading: operation.Priced, Introspection: true}
	same(t, []int64{
		p.CapsFor(Subject{Caller: stranger, Operation: pricedQuery}).Depth, p.CapsFor(Subject{Caller: stranger, Operation: introspection}).Depth,
		p.CapsFor(Subject{Caller: internal, Operation: pricedQuery}).Depth, p.CapsFor(Subject{Caller: internal, Operation: introspection}).Depth,
		p.CapsFor(Subject{Caller: internal, Operation: pricedQuery}).Height, p.BatchCap(stranger), p.BatchCap(internal),
	}, []int64{12, 20, NoCap, 20, NoCap, 5, 50})
	same(t, []bool{
		p.Safelisted(Subject{Caller: stranger, Operation: pricedQuery}), p.Safelisted(Subject{Caller: internal, Operation: pricedQuery}),
		p.Safelisted(Subject{Caller: stranger, Operation: &operation.Facts{Reading: operation.Priced, Persisted: true}}),
	}, []bool{false, true, true})
	same(t, load(t, "version: 1\ncaps: {overrides: [{when: {tier: a}, depth: 3}]}").Needs().Document, true)
}
