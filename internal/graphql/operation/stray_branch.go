package operation

import "github.com/vektah/gqlparser/v2/ast"

// branch is a field's selection set, with all that decides how the router fetches it. Fields that agree on
// all of that share one branch, since the planner makes the same fetches for them, and merges those.
type branch struct {
	branchKey
	// id is a position in the order in which the branches were found.
	id         int
	selections ast.SelectionSet
	// uses holds what usesOf has returned.
	uses map[*namedType][]fieldUse
}

type branchKey struct {
	outline int
	// result and home are the field's. result is nil if that is not known.
	result *namedType
	home   home
	// context numbers the variable conditions and the @defer around the selections.
	context int
	root    bool
}

// fieldUse is a field of a branch, on one object type.
type fieldUse struct {
	fetchedAs
	node  *ast.Field
	below *branch
	// local says that the field comes in the same fetch as its object.
	local bool
	// required says that the field is there for another that @requires it, and which pays for it.
	required bool
}

// fetchedAs is the same for uses that a subgraph resolves only once for an object.
type fetchedAs struct {
	signature, context int
	// from is the entity key by which the field is fetched if that is certain, and otherwise the home of its object.
	from string
}

func (s *straySearch) branch(key branchKey, selections ast.SelectionSet) *branch {
	s.spend(stepsToLookUp)
	if s.branches[key] == nil {
		s.spend(stepsToKeep)
		s.branches[key] = &branch{branchKey: key, id: len(s.branches), selections: selections}
	}
	return s.branches[key]
}

// usesOf lists the fields that a branch selects on an object type, which is nil if it is not known.
func (s *straySearch) usesOf(b *branch, t *namedType) []fieldUse {
	if b.outline == 0 || !s.spend(stepsToLookUp) {
		return nil
	}
	uses, known := b.uses[t]
	if !known {
		s.spend(stepsToKeep)
		c := useCollector{straySearch: s, parent: b, owner: t, opened: map[openedSet]bool{}}
		c.collect(b.selections, b.context, false)
		if uses = c.uses; b.uses == nil {
			b.uses = map[*namedType][]fieldUse{}
		}
		b.uses[t] = uses
	}
	s.spend(stepsToLookUp * len(uses))
	return uses
}

type useCollector struct {
	*straySearch
	parent *branch
	owner  *namedType
	opened map[openedSet]bool
	uses   []fieldUse
}

type openedSet struct {
	outline, context int
	required         bool
}

func (c *useCollector) collect(selections ast.SelectionSet, context int, required bool) {
	for _, node := range selections {
		if !c.spend(stepsToLook) {
			return
		}
		part := c.open(node)
		if c.isFree(part) || !c.applies(part.typeCondition, scope{owner: c.owner, root: c.parent.root}) {
			continue
		}
		if _, runs := c.condition(part.directives); !runs {
			continue
		}
		inner, within := c.outline(part.selections), c.conditions(context, part.directives, false)
		if part.defers(inner) {
			// Each way to a @defer leads to fetches of its own.
			within = c.number(term{before: within, site: node})
		}
		if part.field != nil {
			c.add(part.field, inner, within, required)
		} else {
			c.collectOnce(part.selections, openedSet{inner.number, within, required})
		}
	}
}

func (c *useCollector) collectOnce(selections ast.SelectionSet, key openedSet) {
	if key.outline != 0 && c.spend(2*stepsToLookUp) && !c.opened[key] {
		c.opened[key] = true
		c.collect(selections, key.context, key.required)
	}
}

func (c *useCollector) add(node *ast.Field, inner outline, context int, required bool) {
	c.spend(stepsToKeep)
	use := fieldUse{fetchedAs: fetchedAs{c.signature(node), context, string(c.parent.home)}, node: node, required: required}
	below := branchKey{outline: inner.number, context: context}
	if c.owner != nil && c.owner.fields[node.Name] != nil {
		definition := c.owner.fields[node.Name]
		below.result, below.home = definition.result, definition.home
		switch key := c.owner.keys[c.parent.home]; {
		case c.model.schema.hasNoEntityFetches(c.owner):
			use.local = true
		case definition.home.isOneSubgraph() && definition.home == c.parent.home:
			use.local = !c.defers // A deferred field gets an entity fetch, even from the same subgraph.
		case definition.home.isOneSubgraph() && key != "":
			use.from = key
		}
		if c.model.rule(c.owner, node.Name).requires != nil {
			c.collectOnce(definition.requires, openedSet{c.outline(definition.requires).number, context, true})
		}
	}
	use.below = c.branch(below, node.SelectionSet)
	c.uses = append(c.uses, use)
}
