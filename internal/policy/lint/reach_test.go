package lint

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"graphquota/internal/policy"
)

// request holds the values that a request has for each key of `when`.
type request map[string][]string

// everyRequest lists all that the generated conditions can tell apart.
func everyRequest() (all []request) {
	callers := []request{{"tier": {"anonymous"}, "authenticated": no}}
	for _, id := range []string{"a", "b", "other"} {
		for _, tier := range []string{"a", "b", "other"} {
			callers = append(callers, request{"caller": {id}, "tier": {tier}, "authenticated": yes})
		}
	}
	for _, c := range callers {
		for _, fields := range [][]string{nil, {"Query.a"}, {"Query.b"}, {"Query.a", "Query.b"}} {
			for _, cost := range []string{"1", "2", "3"} {
				all = append(all, request{"caller": c["caller"], "tier": c["tier"], "authenticated": c["authenticated"], "field": fields, "cost": {cost}})
			}
		}
	}
	return all
}

func (r request) meets(w *policy.When) bool {
	return !slices.ContainsFunc(w.Conditions(), func(c policy.Condition) bool {
		if c.Key == "cost_above" {
			return r["cost"][0] <= c.Values[0]
		}
		return !slices.ContainsFunc(r[c.Key], func(value string) bool { return slices.Contains(c.Values, value) })
	})
}

func (r request) descend(n *policy.Node, reached map[policy.Position]bool) {
	if i := slices.IndexFunc(n.Overrides, func(o *policy.Node) bool { return r.meets(&o.When) }); i >= 0 {
		reached[n.Overrides[i].At] = true
		r.descend(n.Overrides[i], reached)
	}
}

func drawOverrides(t *rapid.T, depth int) (overrides []string) {
	values := map[string][]string{
		"caller": {"a", "b", "[a, b]"}, "tier": {"a", "b", "[a, b]", "anonymous", "[a, anonymous]"},
		"authenticated": {"true", "false"}, "field": {"Query.a", "Query.b", "[Query.a, Query.b]"}, "cost_above": {"0", "1", "2"},
	}
	keys := rapid.SampledFrom([]string{"caller", "tier", "authenticated", "field", "cost_above"})
	for range rapid.IntRange(0, 4-depth).Draw(t, "overrides") {
		var when []string
		for _, key := range rapid.SliceOfNDistinct(keys, 1, 2, rapid.ID).Draw(t, "keys") {
			when = append(when, key+": "+rapid.SampledFrom(values[key]).Draw(t, key))
		}
		nested := lines(drawOverrides(t, depth+2))
		overrides = append(overrides, "when: {"+strings.Join(when, ", ")+"}, "+ten+", overrides: ["+nested+"]")
	}
	return overrides
}

func TestAnOverrideThatCanMatchIsNeverAccused(t *testing.T) {
	requests, accused := everyRequest(), 0
	policies := rapid.Custom(func(t *rapid.T) string { return quota(ten, drawOverrides(t, 0)...) })
	for seed := range 300 {
		text := policies.Example(seed)
		c, reached := load(t, text), map[policy.Position]bool{}
		for _, request := range requests {
			request.descend(&c.Policy.Quotas[0].Node, reached)
		}
		for _, warning := range Warnings(c) {
			if strings.Contains(warning.Message, "can never match") {
				if accused++; reached[warning.Position] {
					t.Fatalf("%s\n%s", text, warning)
				}
			}
		}
	}
	if accused == 0 {
		t.Error("no generated override was accused, so nothing was tested")
	}
}
