package lint

import (
	"fmt"
	"maps"
	"slices"

	"graphquota/internal/policy"
	"graphquota/internal/policy/yamltree"
)

// vocabulary is the names of one kind that the graph has.
type vocabulary struct {
	// lacks starts the warning for any other name. It is empty if the names are not known.
	lacks  string
	sorted []string
}

// introspectionFields are in every graph, and in no schema file.
var introspectionFields = []string{"Query.__schema", "Query.__type"}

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

func (l *linter) names(n *policy.Node, known vocabularies) {
	l.lookUp(n.At, known.fields, n.When.Field...)
	l.lookUp(n.At, known.subgraphs, n.When.Subgraph...)
	l.lookUp(n.At, known.operations, n.When.Operation...)
}

func (l *linter) weights(known vocabularies) {
	for _, field := range slices.Sorted(maps.Keys(l.Policy.Cost.Weights)) {
		at := l.Policy.Places["cost.weights."+field]
		l.lookUp(at, known.fields, field)
		if l.Schema == nil && !policy.IsRootField(field) {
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
