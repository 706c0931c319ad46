package policy

import (
	"slices"
	"strconv"
	"strings"

	"graphquota/internal/graphql/operation"
	"graphquota/internal/policy/yamltree"
)

// This file has the conditions on what is asked for: the operation, and the fetch.

// ifPriced is the truth of a fact that only pricing reveals.
func ifPriced(s Subject, met bool) truth {
	if s.Operation.Reading != operation.Priced {
		return unknown
	}
	return truthOf(met)
}

// ifKnown tests the operation's name or kind, which can be known before it is priced.
func ifKnown(s Subject, wanted []string, value string) truth {
	if value == "" {
		return ifPriced(s, false)
	}
	return truthOf(has(wanted, value))
}

var whenOperation = &conditionKind{
	key: setting("operation", anyOf(word), func(w *When) *[]string { return &w.Operation },
		"The operation's name in the persisted-query manifest is one of these; with trust_operation_names, the name that the client gave."),
	about:      aboutOperation,
	conditions: func(w *When) []Condition { return oneValue(w.Operation) },
	test:       func(w *When, s Subject) truth { return ifKnown(s, w.Operation, s.Operation.Name) },
	newColumn:  columnOfOne(func(s Subject) string { return s.Operation.Name }),
	check:      func(v validation, _ *When, at Position) { v.needOperationNames(at) },
}

var whenPersisted = &conditionKind{
	key: setting("persisted", pointer(boolean), func(w *When) **bool { return &w.Persisted },
		"Whether the operation is in the persisted-query manifest."),
	about:      aboutOperation,
	conditions: func(w *When) []Condition { return flagValue(w.Persisted) },
	test:       func(w *When, s Subject) truth { return ifPriced(s, *w.Persisted == s.Operation.Persisted) },
	check:      func(v validation, _ *When, at Position) { v.needManifest(at, "persisted") },
}

var whenKind = &conditionKind{
	key: setting("kind", anyOf(oneOf("query", "mutation", "subscription")), func(w *When) *[]string { return &w.Kind },
		"The operation is of one of these kinds."),
	about:      aboutOperation,
	conditions: func(w *When) []Condition { return oneValue(w.Kind) },
	test:       func(w *When, s Subject) truth { return ifKnown(s, w.Kind, string(s.Operation.Kind)) },
}

var whenField = &conditionKind{
	key: setting("field", anyOf(matching(coordinate)), func(w *When) *[]string { return &w.Field },
		"The operation uses one of these fields, as Type.field. Fields below the root need a schema."),
	about:      aboutOperation,
	conditions: func(w *When) []Condition { return manyValues(w.Field) },
	test: func(w *When, s Subject) truth {
		return ifPriced(s, slices.ContainsFunc(s.Operation.Uses, func(use operation.Use) bool { return has(w.Field, use.Field) }))
	},
	newColumn: newFieldColumn,
	needs:     func(w *When, n *Needs) { n.Fields = append(n.Fields, w.Field...) },
	check: func(v validation, w *When, at Position) {
		for _, field := range w.Field {
			if !IsRootField(field) && !v.hasSchema() {
				v.in.fail(at, yamltree.Quote(field)+" is not a root field, and only a schema can tell where it is used",
					"set graph.schema, or name a field of Query, Mutation or Subscription")
			}
		}
	},
}

// IsRootField reports whether a Type.field can be recognised without a schema.
func IsRootField(coordinate string) bool {
	owner, _, _ := strings.Cut(coordinate, ".")
	return owner == "Query" || owner == "Mutation" || owner == "Subscription"
}

var whenCostAbove = &conditionKind{
	key: setting("cost_above", pointer(amount(0)), func(w *When) **int64 { return &w.CostAbove },
		"The operation costs more than this."),
	about: aboutOperation,
	conditions: func(w *When) []Condition {
		if w.CostAbove == nil {
			return nil
		}
		return manyValues([]string{strconv.FormatInt(*w.CostAbove, 10)})
	},
	test: func(w *When, s Subject) truth { return ifPriced(s, s.Operation.Cost > *w.CostAbove) },
}

var whenIntrospection = &conditionKind{
	key: setting("introspection", pointer(boolean), func(w *When) **bool { return &w.Introspection },
		"Whether every root field starts with __. In a quota's own when, true also holds for any use of __schema or __type."),
	about:      aboutOperation,
	conditions: func(w *When) []Condition { return flagValue(w.Introspection) },
	test:       func(w *When, s Subject) truth { return ifPriced(s, *w.Introspection == s.Operation.Introspection) },
}

// whenAnyIntrospection stands for `introspection: true` in a quota's own conditions. A match there only
// adds a limit, so an ordinary field beside __schema must not end it. Elsewhere a match may exempt.
var whenAnyIntrospection = &conditionKind{
	key:        whenIntrospection.key,
	about:      aboutOperation,
	conditions: func(*When) []Condition { return manyValues([]string{"true"}) },
	test: func(_ *When, s Subject) truth {
		return ifPriced(s, s.Operation.Introspection || s.Operation.ReadsSchema)
	},
}

func widenIntrospection(_ value, w When) (When, bool) {
	if at := slices.Index(w.set, whenIntrospection); at >= 0 && *w.Introspection {
		w.set[at] = whenAnyIntrospection
	}
	return w, true
}

var whenSubgraph = &conditionKind{
	key: setting("subgraph", anyOf(word), func(w *When) *[]string { return &w.Subgraph },
		"The fetch goes to one of these subgraphs. Only for quotas that count fetches, entities or concurrent_fetches."),
	about:      aboutFetch,
	conditions: func(w *When) []Condition { return oneValue(w.Subgraph) },
	test:       func(w *When, s Subject) truth { return truthOf(has(w.Subgraph, s.Subgraph)) },
	newColumn:  columnOfOne(func(s Subject) string { return s.Subgraph }),
	needs:      func(w *When, n *Needs) { n.Subgraphs = append(n.Subgraphs, w.Subgraph...) },
}
