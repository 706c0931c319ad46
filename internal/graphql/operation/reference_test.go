package operation

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/vektah/gqlparser/v2"
	"github.com/vektah/gqlparser/v2/ast"
)

var shopSchema = gqlparser.MustLoadSchema(&ast.Source{Input: shop + `
directive @cost(weight: Int) on FIELD_DEFINITION | OBJECT | SCALAR
directive @listSize(assumedSize: Int, slicingArguments: [String], sizedFields: [String]) on FIELD_DEFINITION`})

// node is a generated field, or a fragment if it has no name.
type node struct {
	name, on string
	sizes    map[string]int64
	skipped  bool
	children []*node
}

// reference is the cost formula, written for reading: it expands every fragment for every type, and
// shares no code with the compiler. Without a schema its types are nil.
type reference struct {
	schema *ast.Schema
	// counted is a field whose uses are counted in place of the cost.
	counted string
}

func (r reference) operation(root string, nodes []*node) int64 {
	var t *ast.Definition
	if r.schema != nil {
		t = r.schema.Types[root]
	}
	var sum int64
	for _, n := range r.collect(t, nodes) {
		if sum += r.field(t, n, unset); root == "Mutation" && r.counted == "" {
			sum += 10
		}
	}
	return sum
}

func (r reference) collect(t *ast.Definition, nodes []*node) (fields []*node) {
	for _, n := range nodes {
		switch {
		case n.skipped:
		case n.name != "":
			fields = append(fields, n)
		case t == nil || n.on == "" || slices.Contains(r.schema.PossibleTypes[n.on], t):
			fields = append(fields, r.collect(t, n.children)...)
		}
	}
	return fields
}

func (r reference) field(parent *ast.Definition, n *node, received int64) int64 {
	definition, types := &ast.FieldDefinition{Type: &ast.Type{}}, []*ast.Definition{nil}
	if parent != nil {
		definition = parent.Fields.ForName(n.name)
		result := r.schema.Types[definition.Type.Name()]
		if types = []*ast.Definition{result}; result.IsAbstractType() {
			types = r.schema.PossibleTypes[result.Name]
		}
	}
	var dearest int64
	for _, t := range types {
		dearest = max(dearest, r.fieldAs(t, definition, n, received))
	}
	if parent != nil && r.counted == parent.Name+"."+n.name {
		dearest++
	}
	return dearest
}

func (r reference) fieldAs(t *ast.Definition, definition *ast.FieldDefinition, n *node, received int64) int64 {
	children, list := r.collect(t, n.children), definition.Type.Elem != nil
	size := firstSet(r.sliced(definition, n), received, directiveNumber(definition.Directives, "listSize", "assumedSize"))
	sized := []string{"edges", "nodes"}
	if t != nil && t.Name == "User" {
		sized = []string{"posts"}
	}
	connection := !list && slices.ContainsFunc(children, func(c *node) bool { return slices.Contains(sized, c.name) })
	if n.name == "pages" && t != nil {
		sized, connection = []string{"items"}, true
	}
	handed := int64(unset)
	if connection && received == unset {
		size, handed = unset, size
	}
	if size == unset {
		size = map[bool]int64{true: 10, false: 1}[list]
	}
	sum := r.weight(t, definition, n)
	for _, child := range children {
		if slices.Contains(sized, child.name) && r.sliced(&ast.FieldDefinition{}, child) == unset {
			sum += r.field(t, child, handed)
		} else {
			sum += r.field(t, child, unset)
		}
	}
	if r.counted != "" || !list {
		size = max(size, 1)
	}
	return size * sum
}

func (r reference) weight(t *ast.Definition, definition *ast.FieldDefinition, n *node) int64 {
	if r.counted != "" {
		return 0
	}
	ofType := int64(unset)
	if t != nil {
		ofType = directiveNumber(t.Directives, "cost", "weight")
	}
	return firstSet(directiveNumber(definition.Directives, "cost", "weight"), ofType, int64(min(len(n.children), 1)))
}

func (r reference) sliced(definition *ast.FieldDefinition, n *node) int64 {
	largest := int64(unset)
	for name, size := range n.sizes {
		if size < 0 {
			size = 10
		}
		if name != "count" || r.schema != nil {
			largest = max(largest, size)
		}
	}
	if limit := definition.Arguments.ForName("limit"); largest == unset && limit != nil && limit.DefaultValue != nil {
		largest, _ = strconv.ParseInt(limit.DefaultValue.Raw, 10, 64)
	}
	return largest
}

func directiveNumber(directives ast.DirectiveList, directive, argument string) int64 {
	found := cmp.Or(directives.ForName(directive), &ast.Directive{}).Arguments.ForName(argument)
	if found == nil {
		return unset
	}
	n, _ := strconv.ParseInt(found.Value.Raw, 10, 64)
	return max(n, 0)
}

func firstSet(values ...int64) int64 {
	for _, value := range values {
		if value != unset {
			return value
		}
	}
	return unset
}
