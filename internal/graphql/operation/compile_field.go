package operation

import (
	"cmp"
	"slices"

	"github.com/vektah/gqlparser/v2/ast"
)

func (c *compiler) addField(node *ast.Field, when condition, in scope, below *strays) {
	c.spend(stepsToLookUp)
	r := c.model.rule(in.owner, node.Name)
	if in.owner == nil && !in.introspection {
		r = cmp.Or(c.model.byName[node.Name], r)
	}
	f := field{
		owner:     in.owner,
		mayStray:  in.strays != nil && in.strays.unsure,
		weight:    r.weight,
		leaf:      len(node.SelectionSet) == 0,
		abstract:  r.result != nil && r.result.abstract,
		pageItems: r.onlyList || node.Name == "edges" || node.Name == "nodes",
		watched:   c.watchedAs(node.Name, r, in),
		extra:     c.combine(sumOf, c.argumentsCost(node, r.weighted), constant(c.model.requiredCost(r))),
	}
	if in.root && c.operation.Operation == ast.Mutation {
		f.extra = c.combine(sumOf, f.extra, constant(mutationCost))
	}
	if !f.leaf {
		f.value = c.value(node, scope{owner: r.result, handed: c.size(&f, node, r, in.handed), introspection: in.introspection || isSchemaField(node.Name)}, below)
	} else if f.value = c.leaf(typeWeight(r.result, nil, 0)); !f.free() {
		c.size(&f, node, r, in.handed)
	}
	if c.err != nil || f.free() {
		return
	}
	c.keep()
	c.spend(stepsToLook * len(f.value.cases))
	c.name(&f, node)
	watches := f.value.watches
	for _, coordinate := range f.watched {
		watches |= c.watchBit(coordinate)
	}
	c.noteReturns(node, &f)
	var varies, holdsVary bool
	f.holds, holdsVary = c.fieldHolds(node, f.watched)
	f.keyed, varies = c.keyedArguments(node, r.keys)
	varies = varies || holdsVary || when.varies() || f.value.varies || f.sliced.varies() || f.size.varies() || f.extra.varies()
	c.open = append(c.open, selection{field: new(f), condition: when, watches: watches, varies: varies})
}

// free reports whether the field adds nothing to any price.
func (f *field) free() bool {
	costs := func(c typeCase) bool { return f.weightOf(c) > 0 || c.set != emptySet }
	return f.extra == constant(0) && !f.pageItems && len(f.watched) == 0 && !slices.ContainsFunc(f.value.cases, costs)
}

func (c *compiler) name(f *field, node *ast.Field) {
	f.name = c.clone(node.Name)
	if f.alias = f.name; node.Alias != node.Name {
		f.alias = c.clone(node.Alias)
	}
	key, ok := c.keys[f.alias]
	if !ok {
		key = int32(len(c.keys))
		c.keys[f.alias] = key
	}
	f.key = key
}

// watchedAs lists the coordinates under which a field's uses are counted.
func (c *compiler) watchedAs(name string, r *rule, in scope) []string {
	// A subscription may outlast the policy, and the next one may name its root field.
	kind := Kind(c.operation.Operation)
	if !c.model.rootFields && kind != Subscription || name == "__typename" || in.owner != c.model.schema.roots[kind] {
		return r.watched
	}
	if c.rootFields[name] == nil && len(c.rootFields) < maxRootFields {
		c.rootFields[name] = distinct(append(slices.Clone(r.watched), c.clone(in.owner.name+"."+name)))
	}
	if watched := c.rootFields[name]; watched != nil {
		return watched
	}
	return r.watched
}

func (c *compiler) watchBit(coordinate string) watchBits {
	if c.watchBits[coordinate] == 0 {
		c.watchBits[coordinate] = 1 << (len(c.watched) % 64)
		c.watched = append(c.watched, watch{coordinate, c.watchBits[coordinate]})
	}
	return c.watchBits[coordinate]
}

// value compiles a field's selections, once for all the parent types that give them the same scope. The
// scope's owner is the field's declared type, which may be abstract.
func (c *compiler) value(node *ast.Field, declared scope, below *strays) *fieldValue {
	key := valueIn{node, declared, below}
	if known := c.values[key]; known != nil {
		return known
	}
	value := c.newValue()
	var types []*namedType
	if below != nil {
		types = below.types
	} else {
		types = c.representatives(declared.owner, node.SelectionSet)
	}
	c.tellsTypesApart = c.tellsTypesApart || len(types) > 1
	for i, t := range types {
		in := scope{owner: t, handed: declared.handed, introspection: declared.introspection}
		var unselected []stray
		if below != nil && below.onType[i] != nil {
			in.strays, unselected = below.onType[i], below.onType[i].fields
		}
		option := typeCase{weight: typeWeight(t, declared.owner, 1), set: c.set(node.SelectionSet, in, unselected...)}
		if t != declared.owner {
			option.name = t.name
			c.spend(stepsToLookUp)
			c.bytes += caseBytes
		}
		value.cases = append(value.cases, option)
		value.varies = value.varies || option.set.varies
		value.watches |= option.set.watches
	}
	c.values[key] = value
	return value
}

func (c *compiler) leaf(weight int64) *fieldValue {
	if c.leaves[weight] == nil {
		c.leaves[weight] = c.newValue()
		c.leaves[weight].cases = []typeCase{{weight: weight, set: emptySet}}
	}
	return c.leaves[weight]
}

func (c *compiler) newValue() *fieldValue {
	c.keep()
	c.valueCount++
	return &fieldValue{id: c.valueCount - 1}
}

// typeWeight is the @cost of a value's type, else that of the field's declared type, else the usual.
func typeWeight(actual, declared *namedType, usual int64) int64 {
	for _, t := range []*namedType{actual, declared} {
		if t != nil && t.weight != unset {
			return t.weight
		}
	}
	return usual
}
