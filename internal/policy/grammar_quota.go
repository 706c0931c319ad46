package policy

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"graphquota/internal/policy/yamltree"
)

// quotaName keeps to what needs no escaping in a header, a label or a key. Dots are left out
// because headers join a quota's name to its unit with one.
var quotaName = textRule{
	regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$`),
	"cannot name a quota", "use up to 64 letters, digits, - and _, starting with a letter or digit",
}

func scopeKey(scope Scope, description string) key[Policy] {
	return action(scope.String(), defined("quotas", quotasForm), func(p *Policy, quotas []named[*Quota]) {
		for _, q := range quotas {
			q.value.Name, q.value.At, q.value.Scope = q.name, q.at, scope
			p.Quotas = append(p.Quotas, q.value)
		}
	}, description)
}

var quotasForm = dictionary("a quota's name, with its rules below it", quotaName, then(
	mapping("a quota", Quota{},
		setting("when", defined("when", whenForm), func(q *Quota) *When { return &q.When },
			"What the quota applies to. Without it, everything."),
		setting("by", dimensionsForm, func(q *Quota) *[]Dimension { return &q.By },
			"What the quota keeps separate counts for. Without it, everyone shares one count."),
		action("rules", defined("rules", rulesForm), (*Quota).setRules,
			"The limits, all of which must have room; or unlimited."),
		setting("overrides", overridesOf(overrideForm()), func(q *Quota) *[]*Node { return &q.Overrides },
			overridesDescription),
		setting("mode", enum[Mode](modeNames), func(q *Quota) *Mode { return &q.Mode },
			"enforce (the default), shadow (count and report, but refuse nothing) or disabled."),
		setting("on_failure", enum[OnFailure](onFailureNames), func(q *Quota) *OnFailure { return &q.OnFailure },
			"What this for_environment quota does while the store is away: open, local or closed. Default: the store's on_failure."),
	),
	func(v value, q Quota) (*Quota, bool) {
		v.in.sources[&q.Node] = v.Node
		return &q, true
	},
))

const overridesDescription = "Exceptions. The first that matches wins, and the deepest match that has rules replaces its parents' rules and keeps its own counts."

func overridesOf(override form[*Node]) form[[]*Node] {
	return list("a list of entries that have when and rules", "", defined("override", override))
}

// overrideForm is a function because an override holds overrides.
func overrideForm() form[*Node] {
	var self form[*Node]
	nested := form[*Node]{read: func(v value) (*Node, bool) { return self.read(v) }}
	self = then(
		mapping("an override", Node{},
			setting("when", defined("when", whenForm), func(n *Node) *When { return &n.When },
				"What the override applies to, among the requests that its parent applies to.").required("say what it applies to, as in when: {tier: pro}"),
			action("rules", defined("rules", rulesForm), (*Node).setRules,
				"The limits that replace the parent's; or unlimited. Without it, the parent's stay in force."),
			setting("overrides", overridesOf(nested), func(n *Node) *[]*Node { return &n.Overrides },
				overridesDescription),
		),
		func(v value, n Node) (*Node, bool) {
			n.At = place(v.Node)
			v.in.sources[&n] = v.Node
			return &n, true
		},
	)
	return self
}

var dimensionsForm = then(several("", dimensionForm), func(_ value, by []Dimension) ([]Dimension, bool) {
	slices.SortFunc(by, func(a, b Dimension) int { return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Claim, b.Claim)) })
	return slices.Compact(by), true
})

var dimensionForm = either(
	then(enum[DimensionKind](dimensionNames[:ByClaim]), func(_ value, kind DimensionKind) (Dimension, bool) {
		return Dimension{Kind: kind}, true
	}),
	yamltree.Map,
	mapping("an entry of by", Dimension{Kind: ByClaim},
		setting("claim", matching(claimName), func(d *Dimension) *string { return &d.Claim },
			"A claim's name, or a JSON Pointer into the claims if it starts with /.").required("write {claim: NAME}"),
	),
)

var whenForm = nonEmpty("name a condition, or remove it", mapping("when", When{},
	setting("caller", anyOf(word), func(w *When) *[]string { return &w.Caller },
		"The caller's id is one of these."),
	setting("tier", anyOf(word), func(w *When) *[]string { return &w.Tier },
		"The caller's tier is one of these. A caller without an id has the tier anonymous."),
	action("claims", nonEmpty("name a claim, or remove it", dictionary("NAME: VALUE", claimName, anyOf(claimValue))), (*When).setClaims,
		"Each claim is one of the values, or is a list that contains one. A name that starts with / is a JSON Pointer."),
	setting("authenticated", pointer(boolean), func(w *When) **bool { return &w.Authenticated },
		"Whether the caller has an id."),
	setting("operation", anyOf(word), func(w *When) *[]string { return &w.Operation },
		"The operation's name in the persisted-query manifest is one of these; with trust_operation_names, the name that the client gave."),
	setting("persisted", pointer(boolean), func(w *When) **bool { return &w.Persisted },
		"Whether the operation is in the persisted-query manifest."),
	setting("kind", anyOf(oneOf("query", "mutation", "subscription")), func(w *When) *[]string { return &w.Kind },
		"The operation is of one of these kinds."),
	setting("field", anyOf(matching(coordinate)), func(w *When) *[]string { return &w.Field },
		"The operation uses one of these fields, as Type.field. Fields below the root need graph.schema."),
	setting("subgraph", anyOf(word), func(w *When) *[]string { return &w.Subgraph },
		"The fetch goes to one of these subgraphs. Only for quotas that count fetches, entities or concurrent_fetches."),
	setting("cost_above", pointer(amount(0)), func(w *When) **int64 { return &w.CostAbove },
		"The operation costs more than this."),
	setting("introspection", pointer(boolean), func(w *When) **bool { return &w.Introspection },
		"Whether every root field starts with __."),
))

// claimValue spells YAML's True as JSON does.
var claimValue = then(word, func(v value, text string) (string, bool) {
	if v.Bool {
		text = strings.ToLower(text)
	}
	return text, true
})

func (w *When) setClaims(claims []named[[]string]) {
	for _, claim := range claims {
		w.Claims = append(w.Claims, ClaimCondition{claim.name, claim.value})
	}
	slices.SortFunc(w.Claims, func(a, b ClaimCondition) int { return cmp.Compare(a.Name, b.Name) })
}

// nonEmpty refuses a mapping without keys, which as a condition would hold for everyone.
func nonEmpty[V any](remedy string, f form[V]) form[V] {
	return then(f, func(v value, read V) (V, bool) {
		if len(v.Entries) == 0 {
			v.fail(v.name+" is empty", remedy)
		}
		return read, true
	})
}
