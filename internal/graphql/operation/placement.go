package operation

import (
	"path"
	"slices"
	"strings"

	"github.com/vektah/gqlparser/v2/ast"
)

// home names the subgraphs that may resolve a field, with spaces between them. It is empty if the schema does not say.
type home string

// afterOthers is added to the home of a field that waits for other fetches, and so may need one of its own.
const afterOthers = "+"

func (h home) isOneSubgraph() bool { return h != "" && !strings.Contains(string(h), " ") }

// usesConnectors reports whether a supergraph has connectors. The router splits their subgraphs up and gives
// their types keys, so that the supergraph does not show which fields are fetched together.
func usesConnectors(headers ast.SchemaDefinitionList) bool {
	return slices.ContainsFunc(headers, func(header *ast.SchemaDefinition) bool {
		return slices.ContainsFunc(header.Directives.ForNames("link"), func(link *ast.Directive) bool {
			return path.Base(path.Dir(textOf(argumentOf(link, "url")))) == "connect"
		})
	})
}

// place reads what a supergraph says of the subgraphs that have a type and its fields.
func (s *Schema) place(definition *ast.Definition) {
	t := s.types[definition.Name]
	var graphs, asObject []string
	for _, directive := range definition.Directives.ForNames("join__type") {
		graph := textOf(argumentOf(directive, "graph"))
		if graphs = append(graphs, graph); t.keys == nil {
			t.keys = map[home]string{}
		}
		if key := textOf(argumentOf(directive, "key")); key != "" {
			t.keys[home(graph)] += "{" + key + "}"
		}
		if textOf(argumentOf(directive, "isInterfaceObject")) == "true" {
			asObject = append(asObject, graph)
		}
	}
	if len(asObject) > 0 {
		s.interfaceObjects = append(s.interfaceObjects, t)
	}
	for _, field := range definition.Fields {
		var own []string
		for _, directive := range field.Directives.ForNames("join__field") {
			own = append(own, textOf(argumentOf(directive, "graph")))
			if argumentOf(directive, "requires") != nil || argumentOf(directive, "contextArguments") != nil {
				own = append(own, afterOthers)
			}
		}
		if own == nil {
			own = slices.Clone(graphs)
		}
		if f := t.fields[field.Name]; f != nil {
			f.ofInterfaceObject = slices.ContainsFunc(own, func(graph string) bool { return slices.Contains(asObject, graph) })
			f.home = home(strings.Join(distinct(own), " "))
		}
	}
}

// hasNoEntityFetches reports whether the schema shows that a type's fields always come in the same fetch as the object.
func (s *Schema) hasNoEntityFetches(t *namedType) bool {
	return t.keys != nil && len(t.keys) == 0 && t != s.roots[Query] && t != s.roots[Mutation]
}
