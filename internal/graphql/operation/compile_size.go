package operation

import "github.com/vektah/gqlparser/v2/ast"

// handedSize is a size that a @listSize gives to its sizedFields. Equal lists of them share a pointer.
type handedSize struct {
	fields *sizedFields
	size   number
	// fromParent is false for a size that has come through a nested path.
	fromParent bool
	next       *handedSize
}

// size fills in all that decides how many items a field has, given the sizes that were handed to its
// selection set. It returns those that it hands to its own selections.
func (c *compiler) size(f *field, node *ast.Field, r *rule, handed *handedSize) (below *handedSize) {
	f.sliced, f.size, f.handed = noSize, noSize, noSize
	for _, s := range r.sizes {
		sliced, written := c.sliced(node, s.arguments)
		other, _ := c.sliced(node, s.otherArguments)
		sliced = c.combine(firstSetOf, sliced, other)
		size := c.combine(firstSetOf, sliced, constant(s.assumed))
		if r.result == nil && written && s.assumed == unset {
			// A field that can be sliced is a list, even when its argument gives no size.
			size, f.guessed = c.combine(firstSetOf, size, constant(c.model.listSize)), true
		}
		f.sliced, f.size = c.combine(largerOf, f.sliced, sliced), c.combine(largerOf, f.size, size)
		if s.fields != nil {
			below = c.hand(handedSize{s.fields, size, true, below})
		}
	}
	namesFields := below != nil

	f.list = r.list
	fromParent, fromAbove := noSize, noSize
	for h := handed; h != nil && c.spend(stepsToLookUp); h = h.next {
		nested := h.fields.nested[node.Name]
		switch {
		case nested != nil:
			below = c.hand(handedSize{nested, h.size, false, below})
			if r.list {
				f.sliced, f.size = c.combine(largerOf, f.sliced, h.size), c.combine(largerOf, f.size, h.size)
			}
		case !h.fields.lists[node.Name] || !r.list && r.result != nil:
		case h.fromParent:
			f.list, fromParent = true, c.combine(largerOf, fromParent, h.size)
		default:
			f.list, fromAbove = true, c.combine(largerOf, fromAbove, h.size)
		}
	}
	if received := c.combine(firstSetOf, fromParent, fromAbove); received != noSize {
		// The field's own arguments can ask for more than it receives.
		f.sliced = c.combine(largerOf, received, f.sliced)
		f.size = c.combine(firstSetOf, f.sliced, f.size)
	}
	for h := below; h != nil; h = h.next {
		f.handed = c.combine(largerOf, f.handed, h.size)
	}

	f.usualSize = 1
	switch {
	case f.list:
		f.usualSize = c.model.listSize
	case namesFields:
		f.sliced, f.size = noSize, noSize
	}
	return below
}

func (c *compiler) hand(h handedSize) *handedSize {
	c.spend(stepsToLookUp)
	if c.handedSizes[h] == nil {
		c.spend(stepsToKeep)
		c.handedSizes[h] = new(h)
	}
	return c.handedSizes[h]
}

// sliced is the largest size that the slicing arguments give. written says that the field has one of them.
func (c *compiler) sliced(node *ast.Field, arguments []*slicingArgument) (size number, written bool) {
	size = noSize
	for _, s := range arguments {
		c.spend(stepsToLook * len(node.Arguments))
		value := valueOf(node.Arguments, s.path[0].name)
		size, written = c.combine(largerOf, size, c.slice(s, value, 0)), written || value != nil
	}
	return size, written
}

// slice follows a slicing argument's path through the document, until it finds a size or a variable.
func (c *compiler) slice(s *slicingArgument, value *ast.Value, part int) number {
	switch last := part+1 == len(s.path); {
	case value == nil:
		return s.size(c.budget, nil, part)
	case value.Kind == ast.Variable:
		return c.formula(formula{kind: sizeOfVariable, slot: c.costSlot(value.Raw), slicing: s, part: part})
	case value.Kind == ast.ObjectValue && !last:
		c.spend(stepsToLookUp * len(value.Children))
		c.fail(unique("input field", value.Children, func(v *ast.ChildValue) (string, *ast.Position) { return v.Name, v.Position }))
		return c.slice(s, value.Children.ForName(s.path[part+1].name), part+1)
	case value.Kind == ast.ListValue && last:
		return s.length(int64(len(value.Children)))
	default:
		return s.size(c.budget, c.appendLiteral(nil, value, nil), part)
	}
}
