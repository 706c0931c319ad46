package lint

import (
	"fmt"
	"maps"
	"slices"

	"graphquota/internal/policy"
	"graphquota/internal/policy/yamltree"
)

// introspectionFields are in every graph, and in no schema file.
var introspectionFields = []string{"Query.__schema", "Query.__type"}

// vocabulary is the names of one kind that the graph has.
type vocabulary struct {
	// lacks starts the warning for any other name. It is empty if the names are not known.
	lacks  string
	sorted []string
}

type vocabularies struct {
	fields, subgraphs, operations vocabulary
}

func (l *linter) vocabularies() (known vocabularies) {
	if l.Schema != nil {
		known.fields = vocabulary{"the schema has no field", l.Schema.Fields()}
		if subgraphs := l.Schema.Subgraphs(); subgraphs != nil {
			known.subgraphs = vocabulary{"the supergraph has no subgraph", subgraphs}
		}
	}
	if l.Manifest != nil && !l.Policy.Graph.TrustOperationNames {
		known.operations = vocabulary{"the manifest has no operation", l.Manifest.Names()}
	}
	return known
}

// conditions checks the names in one `when`.
func (l *linter) conditions(at policy.Position, when *policy.When, known vocabularies) {
	when.Walk(func(w *policy.When) {
		l.lookUp(at, known.fields, w.Field...)
		l.lookUp(at, known.subgraphs, w.Subgraph...)
		l.lookUp(at, known.operations, w.Operation...)
		for _, c := range w.Context {
			l.sources(at, policy.Source{Context: c.Key})
		}
	})
}

func (l *linter) lists(known vocabularies) {
	for _, field := range slices.Sorted(maps.Keys(l.Policy.Cost.Lists)) {
		at := l.Policy.Places["cost.lists."+field]
		l.lookUp(at, known.fields, field)
		switch {
		case !l.hasSchema() && !policy.IsRootField(field):
			l.warn(at, "without a schema, the size of "+field+" is not applied wherever the field is used", "set graph.schema")
		case l.Schema != nil && l.Schema.HasField(field):
			if err := l.Schema.CheckList(field, l.Policy.Cost.Lists[field]); err != nil {
				l.warn(at, err.Error(), "correct the name, or remove it")
			}
		}
	}
}

func (l *linter) units(known vocabularies) {
	counted := l.Policy.Needs().Units
	for _, unit := range l.Policy.Units {
		if !slices.Contains(counted, unit) && l.Policy.Mode != policy.Disabled {
			l.warn(unit.At, "no rule counts "+unit.Name+", so its reports are not read", "add a rule such as {"+unit.Name+": 1000000, per: 1mo}")
		}
		for _, hold := range unit.Holds {
			l.lookUp(l.Policy.Places["units."+unit.Name+".hold."+hold.Field], known.fields, hold.Field)
		}
	}
}

// hasSchema reports whether operations will be priced with a schema, from a file or from the router.
func (l *linter) hasSchema() bool { return l.Schema != nil || l.Policy.Graph.SchemaFromRouter }

func (l *linter) weights(known vocabularies) {
	for _, field := range slices.Sorted(maps.Keys(l.Policy.Cost.Weights)) {
		at := l.Policy.Places["cost.weights."+field]
		l.lookUp(at, known.fields, field)
		if !l.hasSchema() && !policy.IsRootField(field) {
			l.warn(at, "without a schema, the weight of "+field+" is not applied wherever the field is used", "set graph.schema")
		}
	}
}

func (l *linter) lookUp(at policy.Position, known vocabulary, names ...string) {
	for _, name := range names {
		if known.lacks != "" && !has(known.sorted, name) && !has(introspectionFields, name) {
			l.warn(at, known.lacks+" "+yamltree.Quote(name), l.guess(name, known))
		}
	}
}

func (l *linter) guess(name string, known vocabulary) string {
	if l.guesses--; l.guesses >= 0 {
		if closest, ok := policy.Closest(name, known.sorted); ok {
			return fmt.Sprintf("did you mean %q?", closest)
		}
	}
	return "correct the name, or remove it"
}
