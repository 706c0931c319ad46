package policy

import (
	"slices"
	"strings"

	"graphquota/internal/caller"
	"graphquota/internal/graphql/operation"
	"graphquota/internal/policy/yamltree"
)

// Subject is what conditions and keys are applied to: one operation of a client request, or one fetch.
// Neither pointer may be nil.
type Subject struct {
	Caller    *caller.Caller
	Operation *operation.Facts
	// Subgraph is empty for a client request.
	Subgraph string
}

// When is a set of conditions that must all hold. A nil field sets none. A list is sorted, has no
// repeats, and means any of its values. Only Parse can make a When.
type When struct {
	Caller, Tier, Account []string
	Claims                []ClaimCondition
	Scope                 []string
	Authenticated         *bool
	Context               []ContextCondition
	IP                    Ranges
	Operation             []string
	Persisted             *bool
	// Kind holds "query", "mutation" or "subscription".
	Kind []string
	// Field holds Type.field names.
	Field         []string
	Subgraph      []string
	CostAbove     *int64
	Introspection *bool
	Not           *When

	// set lists the keys that are set, in the order of conditionKinds.
	set []*conditionKind
	// accountsAsWritten is Account before long names were hashed. Rule IDs are made from it.
	accountsAsWritten []string
}

// conditionKinds lists every key of `when`. To add one, give When a field, define its conditionKind in
// one of the when_*.go files, and add it at the end: rule IDs depend on this order.
var conditionKinds = []*conditionKind{
	whenCaller, whenTier, whenAuthenticated, whenOperation, whenPersisted, whenKind, whenField, whenSubgraph,
	whenCostAbove, whenIntrospection, whenClaims, whenAccount, whenContext, whenIP, whenScope, whenNot,
}

// conditionKind is all that there is to know about one key of `when`.
type conditionKind struct {
	key   key[When]
	about topic
	// conditions spells the key's values, for rule IDs and for lint. It is empty if the key is not set.
	conditions func(*When) []Condition
	// test must not allocate.
	test func(*When, Subject) truth

	// The rest may be left out.

	// newColumn lets overrides be found by this key without testing each of them.
	newColumn func(name string) column
	// needs adds what callers and operations must carry for test to work.
	needs func(*When, *Needs)
	// check reports what the rest of the policy lacks for this key, which stands at a position.
	check func(validation, *When, Position)
	// spell writes the key's value as YAML, where conditions does not give it.
	spell func(*When) string
	// word replaces the key's name in rule IDs.
	word string
}

// topic is what a condition or a dimension reads.
type topic uint8

const (
	// aboutOthers is the topic of `not`, which reads only what its own conditions do.
	aboutOthers topic = iota
	aboutToken
	aboutContext
	aboutAddress
	aboutOperation
	aboutFetch
)

// truth is the answer of a condition. It is unknown while the operation that it asks about is unpriced.
type truth uint8

const (
	fails truth = iota
	unknown
	holds
)

func truthOf(b bool) truth {
	if b {
		return holds
	}
	return fails
}

func (w *When) test(s Subject) truth {
	result := holds
	for _, kind := range w.set {
		if result = min(result, kind.test(w, s)); result == fails {
			break
		}
	}
	return result
}

// Holds reports whether the subject is known to meet every condition.
func (w *When) Holds(s Subject) bool { return w.test(s) == holds }

// MayHold reports whether the subject meets every condition that is known. Those about an unpriced operation are not.
func (w *When) MayHold(s Subject) bool { return w.test(s) != fails }

// NamesOthers reports whether the conditions list callers or accounts, and this one is not among them.
func (w *When) NamesOthers(c *caller.Caller) bool {
	return w.Caller != nil && !has(w.Caller, c.ID) || w.Account != nil && !has(w.Account, c.Account)
}

// Walk visits the conditions themselves, and then those under each `not`.
func (w *When) Walk(visit func(*When)) {
	for ; w != nil; w = w.Not {
		visit(w)
	}
}

func (w *When) asks(about topic) bool {
	return slices.ContainsFunc(w.set, func(kind *conditionKind) bool { return kind.about == about }) || w.Not != nil && w.Not.asks(about)
}

// NeedsDocument reports whether any of the conditions is about the operation.
func (w *When) NeedsDocument() bool { return w.asks(aboutOperation) }

func (w *When) addNeeds(n *Needs) {
	w.Walk(func(w *When) {
		for _, kind := range w.set {
			if kind.needs != nil {
				kind.needs(w, n)
			}
		}
	})
}

// walkKeys visits each key that is set, at any depth of `not`, with its place in source.
func (w *When) walkKeys(source *yamltree.Node, visit func(*conditionKind, *When, Position)) {
	w.Walk(func(w *When) {
		for _, kind := range w.set {
			visit(kind, w, place(source.Entry(kind.key.name).Key))
		}
		source = source.Get("not")
	})
}

// Condition is one key of a `when` with its values as sorted text. It holds if a request has any of them.
type Condition struct {
	Key string
	// Name is the claim or the key of the context, for the keys that hold a mapping of those.
	Name   string
	Values []string
	// Single is true if a request has only one value, so that two lists with none in common exclude
	// each other.
	Single bool
}

// Conditions lists the keys that are set.
func (w *When) Conditions() (all []Condition) {
	for _, kind := range w.set {
		for _, c := range kind.conditions(w) {
			c.Key = kind.key.name
			all = append(all, c)
		}
	}
	return all
}

// oneValue is the conditions of a key for which a request has one value.
func oneValue(values []string) []Condition {
	if values == nil {
		return nil
	}
	return []Condition{{Values: values, Single: true}}
}

// manyValues is the conditions of a key for which a request can have several values at once.
func manyValues(values []string) []Condition {
	if values == nil {
		return nil
	}
	return []Condition{{Values: values}}
}

// String spells the conditions as a YAML flow mapping, in one normal form.
func (w *When) String() string {
	parts := make([]string, len(w.set))
	for i, kind := range w.set {
		if kind.spell != nil {
			parts[i] = kind.key.name + ": " + kind.spell(w)
		} else {
			parts[i] = kind.key.name + ": " + spellConditions(kind.conditions(w))
		}
	}
	return "{" + strings.Join(parts, ", ") + "}"
}

func spellConditions(conditions []Condition) string {
	if conditions[0].Name == "" {
		return flowList(conditions[0].Values)
	}
	parts := make([]string, len(conditions))
	for i, c := range conditions {
		parts[i] = plain(c.Name) + ": " + flowList(c.Values)
	}
	return "{" + strings.Join(parts, ", ") + "}"
}

var whenForm = func() form[When] {
	keys := make([]key[When], len(conditionKinds))
	for i, kind := range conditionKinds {
		keys[i] = kind.key
	}
	return then(nonEmpty("name a condition, or remove it", mapping("when", When{}, keys...)), func(_ value, w When) (When, bool) {
		for _, kind := range conditionKinds {
			if len(kind.conditions(&w)) > 0 {
				w.set = append(w.set, kind)
			}
		}
		return w, true
	})
}()

func has(sorted []string, value string) bool {
	_, found := slices.BinarySearch(sorted, value)
	return found
}

func hasAny(sorted, values []string) bool {
	return slices.ContainsFunc(values, func(value string) bool { return has(sorted, value) })
}
