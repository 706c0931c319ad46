package operation

import "github.com/vektah/gqlparser/v2/ast"

// condition is what @skip and @include say of a selection.
type condition struct {
	// skip and include are the slots of variables, or unset.
	skip, include int32
	// doubted says that the router may fetch the selection and leave it out of the response. It is priced
	// as if it runs, and is not refunded.
	doubted bool
	// stray says that the selection is a stray, of which the response shows nothing.
	stray bool
}

func (c condition) varies() bool { return c.skip != unset || c.include != unset }

// conditionOf returns the value that a @skip or @include depends on, and nil for any other directive.
func conditionOf(directive *ast.Directive) *ast.Value {
	if directive.Name != "skip" && directive.Name != "include" {
		return nil
	}
	return argumentOf(directive, "if")
}

// condition reads @skip and @include, and reports false for a selection that never runs.
func (c *compiler) condition(directives ast.DirectiveList) (when condition, runs bool) {
	when = condition{skip: unset, include: unset}
	for _, directive := range directives {
		c.spend(stepsToLook * (1 + len(directive.Arguments)))
		value, skip := conditionOf(directive), directive.Name == "skip"
		switch {
		case value == nil:
		case value.Kind == ast.BooleanValue && (value.Raw == "true") == skip:
			if !c.doubtsLiterals {
				return when, false
			}
			when.doubted = true
		case value.Kind != ast.Variable:
		case c.doubtsVariables:
			when.doubted = true
		case skip:
			when.skip = int32(c.costSlot(value.Raw))
		default:
			when.include = int32(c.costSlot(value.Raw))
		}
	}
	return when, true
}

// runs leaves a selection out only on a real boolean, as the router does.
func (e *evaluation) runs(when condition) bool {
	skipped := when.skip != unset && e.values[when.skip].True()
	excluded := when.include != unset && string(e.values[when.include]) == "false"
	return !skipped && !excluded
}
