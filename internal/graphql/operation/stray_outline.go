package operation

import (
	"cmp"
	"slices"

	"github.com/vektah/gqlparser/v2/ast"
)

// outliner gives equal numbers to the parts of an operation that mean the same. The many types of a union
// often have the same selections, which are then compared once.
type outliner struct {
	*compiler
	numbers    map[term]int
	signatures map[*ast.Field]int
	// outlines is keyed by the first item of a selection set.
	outlines map[*ast.Selection]outline
}

// term is a thing to be numbered. It extends the thing whose number is before, or nothing if that is 0.
type term struct {
	before, signature, conditions, inner int
	text                                 string
	// site sets the term apart from all that are written elsewhere.
	site ast.Selection
}

// outline is a selection set without the leaves that cost nothing.
type outline struct {
	// number is 0 if nothing is left.
	number int
	defers bool
}

// opened is a field or a fragment of either kind.
type opened struct {
	// field is nil for a fragment.
	field         *ast.Field
	typeCondition string
	directives    ast.DirectiveList
	selections    ast.SelectionSet
}

func (o *outliner) open(node ast.Selection) (part opened) {
	switch node := node.(type) {
	case *ast.Field:
		part = opened{node, "", node.Directives, node.SelectionSet}
	case *ast.InlineFragment:
		part = opened{nil, node.TypeCondition, node.Directives, node.SelectionSet}
	case *ast.FragmentSpread:
		definition := o.document.fragments[node.Name]
		part = opened{nil, definition.TypeCondition, node.Directives, definition.SelectionSet}
	}
	return part
}

// isFree reports whether a selection is a field that no subgraph is paid for, on whatever type.
func (o *outliner) isFree(part opened) bool {
	return part.field != nil && (isSchemaField(part.field.Name) || len(part.selections) == 0 && !o.model.costlyNames[part.field.Name])
}

func (o *outliner) number(t term) int {
	o.spend(stepsToLookUp)
	if o.numbers[t] == 0 {
		o.spend(stepsToKeep)
		o.numbers[t] = len(o.numbers) + 1
	}
	return o.numbers[t]
}

// signature numbers a field's response key, name and arguments.
func (o *outliner) signature(node *ast.Field) int {
	if o.spend(stepsToLookUp) && o.signatures[node] == 0 && o.spend(stepsToLookUp*(1+len(node.Arguments))) {
		sorted := slices.Clone(node.Arguments)
		slices.SortFunc(sorted, func(a, b *ast.Argument) int { return cmp.Compare(a.Name, b.Name) })
		o.signatures[node] = o.number(term{text: node.Alias + ":" + o.spell(node.Name, sorted)})
	}
	return o.signatures[node]
}

// conditions extends a number by each @skip and @include.
func (o *outliner) conditions(number int, directives ast.DirectiveList, literals bool) int {
	for _, directive := range directives {
		o.spend(stepsToLook * (1 + len(directive.Arguments)))
		if value := conditionOf(directive); value != nil && (literals || value.Kind == ast.Variable) {
			number = o.number(term{before: number, signature: int(value.Kind), inner: o.number(term{text: value.Raw}), text: directive.Name})
		}
	}
	return number
}

func (o *outliner) outline(selections ast.SelectionSet) (whole outline) {
	if len(selections) == 0 || !o.spend(stepsToLookUp) {
		return whole
	}
	if known, ok := o.outlines[&selections[0]]; ok {
		return known
	}
	for _, node := range selections {
		part := o.open(node)
		if !o.spend(stepsToLook) || o.isFree(part) {
			continue
		}
		inner := o.outline(part.selections)
		t := term{before: whole.number, conditions: o.conditions(0, part.directives, true), inner: inner.number, text: part.typeCondition}
		if part.field != nil {
			t.signature = o.signature(part.field)
		} else if inner.number == 0 {
			continue
		}
		if part.defers(inner) {
			t.site, whole.defers = node, true
		}
		whole.number = o.number(t)
	}
	o.spend(stepsToLookUp)
	o.outlines[&selections[0]] = whole
	return whole
}

// defers reports whether a selection has a @defer, on itself or inside.
func (part opened) defers(inner outline) bool {
	return inner.defers || part.directives.ForName("defer") != nil
}
