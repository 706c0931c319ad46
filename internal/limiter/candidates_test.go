package limiter

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"graphquota/internal/caller"
	"graphquota/internal/graphql/jsonscan"
	"graphquota/internal/graphql/operation"
	"graphquota/internal/policy"
)

// withQuotas has one quota for each condition, which counts a unit.
func withQuotas(t *testing.T, unit string, conditions []string) (*Limiter, *caller.Resolver) {
	t.Helper()
	var text strings.Builder
	text.WriteString("version: 1\ncallers: {id: sub, account: org, trusted_proxies: 1}\ngraph: {trust_operation_names: true}\nfor_instance:\n")
	for i, when := range conditions {
		fmt.Fprintf(&text, "  q%d: {when: {%s}, rules: [{%s: 1, per: 1s}]}\n", i, when, unit)
	}
	p, err := policy.Parse("policy.yaml", []byte(text.String()), policy.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return New(p, Options{}), caller.NewResolver(p.CallerSettings())
}

func resolve(r *caller.Resolver, context, claims, address string) *caller.Caller {
	return new(r.Resolve(caller.Evidence{Context: jsonscan.Value(context).Index(), Claims: jsonscan.Value(claims), ForwardedFor: []string{address}}))
}

func TestTheIndexBillsWhatTestingEveryQuotaWould(t *testing.T) {
	values := map[string][]string{
		"caller": {"a", "[a, b]"}, "tier": {"a", "b", "anonymous"}, "account": {"a", "[a, b]"}, "claims": {"{g: a}", "{g: [a, b]}", "{g: b, org: a}"},
		"scope": {"a", "[a, b]"}, "context": {"{k: a}", "{k: [b, c]}"}, "ip": {"10.0.0.0/8", "[10.0.0.1, '2001:db8::1']", "'2001:db8::/32'"},
		"operation": {"A", "[A, B]"}, "field": {"Query.a", "[Query.a, Query.b]"}, "kind": {"query"}, "authenticated": {"true", "false"},
		"not": {"{tier: a}", "{operation: A}"}, "subgraph": {"x", "[x, y]"},
	}
	keys := []string{"subgraph", "caller", "tier", "account", "claims", "scope", "context", "ip", "operation", "field", "kind", "authenticated", "not"}
	operations := []operation.Facts{
		{}, {Name: "A"}, {Reading: operation.Unread}, query,
		{Reading: operation.Priced, Name: "B", Kind: operation.Mutation, Uses: []operation.Use{{Field: "Query.b", Count: 1}}},
		{Reading: operation.Priced, Name: "A", Kind: operation.Query, Uses: []operation.Use{{Field: "Query.a", Count: 1}, {Field: "Query.b", Count: 2}}},
	}
	billed := 0
	for seed := range 100 {
		unit, subgraph, allowed := "requests", "", keys[1:]
		if seed%2 == 1 {
			unit, subgraph, allowed = "fetches", "y", keys
		}
		conditions := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) string {
			var when []string
			for _, key := range rapid.SliceOfNDistinct(rapid.SampledFrom(allowed), 1, 3, rapid.ID).Draw(t, "keys") {
				when = append(when, key+": "+rapid.SampledFrom(values[key]).Draw(t, key))
			}
			return strings.Join(when, ", ")
		}), 20, 20).Example(seed)
		l, resolver := withQuotas(t, unit, conditions)
		for _, who := range []*caller.Caller{
			resolve(resolver, "", "", ""),
			resolve(resolver, `{"k":"a"}`, `{"sub":"a","tier":"a","org":"a","g":["a","b"],"scope":"a b"}`, "10.0.0.1"),
			resolve(resolver, `{"k":["c","d"]}`, `{"sub":"b","tier":"b","org":"b","g":"b","scope":"b"}`, "2001:db8::1"),
		} {
			for _, facts := range operations {
				var got, want []string
				for _, q := range slices.Concat(l.requestQuotas, l.fetchQuotas) {
					if q.spec.Applies(policy.Subject{Caller: who, Operation: &facts, Subgraph: subgraph}) {
						want = append(want, q.spec.Name)
					}
				}
				note := func(r *Rule) Treatment {
					got = append(got, r.Quota().Name)
					return Omit
				}
				bill := l.NewBill(NewCall(t.Context(), epoch), who)
				bill.AddOperation(&facts, note)
				bill.AddFetch(&facts, subgraph, 0, note)
				if billed += len(got); !slices.Equal(got, want) {
					t.Fatalf("seed %d, %q, %+v, %+v: got %v, want %v", seed, conditions, who, facts, got, want)
				}
			}
		}
	}
	if billed == 0 {
		t.Error("no quota applied")
	}
}

func TestFewOfManyQuotasAreTested(t *testing.T) {
	facts := operation.Facts{Reading: operation.Priced, Name: "x1", Uses: []operation.Use{{Field: "Query.x1", Count: 1}}}
	for _, shape := range []string{
		"caller: x%d", "tier: pro, account: x%d", "claims: {env: prod, org: x%d}", "context: {k: x%d}", "scope: x%d", "ip: '2001:db8::%d'",
		"operation: x%d", "kind: query, field: Query.x%d",
	} {
		conditions := make([]string, 200)
		for i := range conditions {
			conditions[i] = fmt.Sprintf(shape, i)
		}
		l, resolver := withQuotas(t, "requests", conditions)
		who := resolve(resolver, `{"k":"x1"}`, `{"sub":"x1","org":"x1","tier":"pro","env":"prod","scope":"x1"}`, "2001:db8::1")
		if got := len(l.requestIndex.Candidates(policy.Subject{Caller: who, Operation: &facts}, nil)); got < 1 || got > 2 {
			t.Errorf("%s: %d quotas are tested, want 1 or 2", shape, got)
		}
	}
}
