package operation

import "github.com/vektah/gqlparser/v2/ast"

// Apollo Router's planner says where an entity fetch applies by a path of response keys, without the types on
// the way. So in this operation, the router fetches the reviews of a brand's 10 items too, and then drops them:
//
//	{ search { ... on Item  { x: related(first: 1)  { reviews { id } } }
//	           ... on Brand { x: related(first: 10) { id } } } }
//
// A stray is such a field: the router may fetch it for an object on which it is not selected. It is priced
// as if it were selected there, and is never refunded.

// strays says what the router may fetch for the objects of one field, and for those below them, beyond what is
// selected. It is nil where that is nothing.
type strays struct {
	// types has one type from each group that the objects can be of, and onType an item for each of those.
	types  []*namedType
	onType []*objectStrays
}

// objectStrays is what strays says of the objects of one type. It is nil where that is nothing.
type objectStrays struct {
	fields []stray
	// below is keyed by the signatures of the selected fields.
	below map[int]*strays
	// overwritten has the response keys of the strays. The router merges their values into those of
	// selected fields with the same key, which can hide what was fetched for those.
	overwritten map[string]bool
	// unsure says that the type is not known. A selected field that the response lacks may then be a stray too.
	unsure bool
}

type stray struct {
	node  *ast.Field
	below *strays
}

// addStraysToProgram compiles again the parts of the operation that have strays.
func (c *compiler) addStraysToProgram(root scope) {
	c.allow(maxStraySteps, errStrays)
	c.search = newStraySearch(c)
	if found := c.search.fromRoot(root.owner); found != nil && c.err == nil {
		root.strays = found.onType[0]
		c.root = c.set(c.operation.SelectionSet, root, root.strays.fields...)
	}
}

// addSelected adds a field that the operation selects.
func (c *compiler) addSelected(node *ast.Field, when condition, in scope) {
	var below *strays
	if in.strays != nil {
		below = in.strays.below[c.search.signature(node)]
		when.doubted = when.doubted || in.strays.overwritten[node.Alias]
	}
	c.addField(node, when, in, below)
}

func (c *compiler) addStray(s stray, in scope) {
	when, _ := c.condition(s.node.Directives)
	when.stray = true
	c.addField(s.node, when, in, s.below)
}
