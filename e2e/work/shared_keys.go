package work

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/vektah/gqlparser/v2/ast"
)

// sharedKeys take the place of the first generated operations. In each, the fragments on two types use one response
// key, and Apollo Router gives the objects of one type the entity fetches of the other.
var sharedKeys = []string{
	`{ search(first: 8) { ... on Item { x: related(first: 1) { reviews(first: 20) { id } } } ... on Brand { x: related(first: 10) { __typename id } } } }`,
	`{ everything(first: 8) { ... on Item { x: related(first: 1) { reviews(first: 20) { id } } } ... on Brand { x: related(first: 10) { __typename id } } } }`,
	`{ search(first: 8) { ... on Item { x: related(first: 1) { reviews(first: 20) { id } } } } search(first: 8) { ... on Brand { x: related(first: 10) { __typename id } } } }`,
	`{ search(first: 8) { ... on Item { z: related(first: 1) { y: related(first: 1) { reviews(first: 20) { id } } } }
		... on Brand { z: related(first: 2) { y: related(first: 10) { __typename id } } } } }`,
	// The planner merges two fields of an entity fetch, and keeps the arguments of only one.
	`{ search(first: 4) { ... on Item { x: related(first: 2) { reviews(first: 12) { id } } } ... on Brand { x: related(first: 2) { reviews(first: 1) { replies(first: 12) { id } } } } } }`,
	`{ search(first: 4) { ... on Item { x: related(first: 2) { reviews(first: 1) { replies(first: 12) { id } } } } ... on Brand { x: related(first: 2) { reviews(first: 12) { id } } } } }`,
	// Equal selections are fetched twice if they are deferred, or if one needs an entity fetch and the other does not.
	`{ search(first: 8) { ... on Item { x: related(first: 1) { ...R @defer ...R @defer ...R @defer ...R @defer ...R @defer } } ... on Brand { x: related(first: 6) { ...R @defer } } } }
		fragment R on Item { reviews(first: 20) { id } }`,
	`{ search(first: 8) { ... on Item { x: reviews(first: 4) { y: item { ...R } } } ... on Brand { x: products(first: 4) { y: parent { ...R } } } } }
		fragment R on Item { __typename id related(first: 20) { id } }`,
	// A subgraph with an @interfaceObject resolves for each type what is selected on any.
	`{ search(first: 8) { ... on Item { a: notes(first: 20) { id } } ... on Brand { b: notes(first: 20) { id } } } }`,
}

// sharingRoot selects a field of an abstract type, whose types have different fields under the same response keys.
func (g *generator) sharingRoot() string {
	f := g.schema.Query.Fields.ForName(pick(g, []string{"search", "everything"}))
	field := fmt.Sprintf("%s(first: %d) ", f.Name, 3+g.IntN(3))
	if g.oneIn(4) {
		depth := 2 + g.IntN(2)
		return "{ " + field + "{ " + g.sharingFragment("Item", depth) + " } " + field + "{ " + g.sharingFragment("Brand", depth) + " } }"
	}
	return "{ " + field + g.sharing(g.schema.Types[f.Type.Name()], 2+g.IntN(2)) + " }"
}

func (g *generator) sharingFragment(on string, depth int) string {
	return "... on " + on + g.conditions() + g.mayDefer() + " " + g.sharing(g.schema.Types[on], depth)
}

// sharing writes a selection set whose response keys depend only on the shapes of their values, as validation demands.
func (g *generator) sharing(t *ast.Definition, depth int) string {
	if t.IsAbstractType() {
		return "{ " + g.sharingFragment("Item", depth) + " " + g.sharingFragment("Brand", depth) + " }"
	}
	group := fmt.Sprint(t.Name, depth)
	if known := g.fragments[group]; len(known) > 0 && g.oneIn(4) {
		return "{ ..." + pick(g, known) + " }"
	}
	// An entity fetch finds only the objects that have their key.
	parts, used := []string{"__typename id"}, map[string]bool{}
	if t.Name == "Item" && g.oneIn(6) {
		parts = append(parts, "rank")
	}
	fields := slices.DeleteFunc(slices.Clone(t.Fields), func(f *ast.FieldDefinition) bool { return !g.schema.Types[f.Type.Name()].IsCompositeType() })
	if related := t.Fields.ForName("related"); related != nil && depth > 1 {
		fields = append(fields, related, related, related) // It leads to entities on both types.
	}
	count := min(depth, 1+g.IntN(2))
	if g.keyAt[depth] != "" && t.Name == "Item" && g.oneIn(2) {
		count = 0 // These objects pay for nothing of their own that could hide what others add to them.
	}
	for range count {
		f := pick(g, fields)
		// Most fields take the key that the first at their depth took.
		for try := 0; try < 4 && g.keyAt[depth] != "" && keyOf(f) != g.keyAt[depth]; try++ {
			f = pick(g, fields)
		}
		key := keyOf(f)
		g.keyAt[depth] = cmp.Or(g.keyAt[depth], key)
		if used[key] {
			continue
		}
		used[key] = true
		text := key + ": " + f.Name
		if len(f.Arguments) > 0 {
			text += fmt.Sprintf("(first: %d)", pick(g, []int{1, 2, 5, 8}))
		}
		text += g.conditions() + " " + g.sharing(g.schema.Types[f.Type.Name()], depth-1)
		if directive := g.mayDefer(); directive != "" {
			text = "..." + directive + " { " + text + " }"
		}
		parts = append(parts, text)
	}
	name := g.fresh("F")
	g.fragments[group] = append(g.fragments[group], name)
	g.definitions = append(g.definitions, "fragment "+name+" on "+t.Name+" { "+strings.Join(parts, " ")+" }")
	return "{ ..." + name + " }"
}

// keyOf names the shape of a field's value.
func keyOf(f *ast.FieldDefinition) string {
	return strings.NewReplacer(f.Type.Name(), "x", "[", "list_", "]", "_", "!", "_nonnull").Replace(f.Type.String())
}

func (g *generator) mayDefer() string {
	if g.defers && g.oneIn(3) {
		return " @defer"
	}
	return ""
}
