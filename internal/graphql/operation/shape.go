package operation

import (
	"cmp"
	"math"
	"strings"

	"github.com/vektah/gqlparser/v2/ast"
)

// setShape is what a selection set shows without a schema or variables.
type setShape struct {
	Shape
	// nesting counts fragments as well as fields.
	nesting int
	// readsData says that a field at the top is not introspection.
	readsData bool
}

// mentions says what an operation has anywhere in it, whether or not that part runs.
type mentions struct {
	defers, readsSchema, hasVariableCondition, hasReservedAlias bool
}

type checkedOperation struct {
	setShape
	mentions
}

// checkOperation finds an operation's shape, and refuses one that is ambiguous or has a cycle of fragments.
// What it accepts can be walked without further checks.
func checkOperation(d *document, operation *ast.OperationDefinition) (checkedOperation, error) {
	s := shapeChecker{document: d, fragments: map[string]*setShape{}}
	shape := s.selections(operation.SelectionSet, 1)
	if s.err == nil {
		keys := map[string]bool{}
		s.collectKeys(operation.SelectionSet, keys)
		shape.RootFields = int64(len(keys))
	}
	return checkedOperation{shape, s.mentions}, s.err
}

// collectKeys finds the response keys of a selection set and of the fragments in it. It opens each
// fragment once, by taking it out of s.fragments.
func (s *shapeChecker) collectKeys(selections ast.SelectionSet, keys map[string]bool) {
	for _, selection := range selections {
		switch selection := selection.(type) {
		case *ast.Field:
			keys[selection.Alias] = true
		case *ast.InlineFragment:
			s.collectKeys(selection.SelectionSet, keys)
		case *ast.FragmentSpread:
			if s.fragments[selection.Name] != nil {
				delete(s.fragments, selection.Name)
				s.collectKeys(s.document.fragments[selection.Name].SelectionSet, keys)
			}
		}
	}
}

type shapeChecker struct {
	document *document
	// fragments holds nil for a fragment that is being checked.
	fragments map[string]*setShape
	mentions
	err error
}

// selections follows the router's arithmetic to the letter: @skip is ignored, and a response key adds to the
// height once in each selection set.
func (s *shapeChecker) selections(selections ast.SelectionSet, level int) setShape {
	var sum setShape
	keys := make(map[string]bool, len(selections))
	for _, selection := range selections {
		if level > MaxNesting {
			s.fail(errNesting)
		}
		if s.err != nil {
			break
		}
		switch selection := selection.(type) {
		case *ast.Field:
			keys[selection.Alias] = true
			sum.include(s.field(selection, level))
		case *ast.InlineFragment:
			s.checkDirectives(selection.Directives)
			sum.include(s.selections(selection.SelectionSet, level+1))
		case *ast.FragmentSpread:
			s.checkDirectives(selection.Directives)
			sum.include(s.fragment(selection, level+1))
		}
	}
	sum.Height = addCount(sum.Height, int64(len(keys)))
	if sum.nesting++; sum.nesting > MaxNesting {
		s.fail(errNesting)
	}
	return sum
}

func (o *setShape) include(inner setShape) {
	o.Depth = max(o.Depth, inner.Depth)
	o.Height = addCount(o.Height, inner.Height)
	o.Aliases = addCount(o.Aliases, inner.Aliases)
	o.nesting = max(o.nesting, inner.nesting)
	o.readsData = o.readsData || inner.readsData
}

// addCount stops where the router's counters do.
func addCount(a, b int64) int64 { return min(a+b, math.MaxUint32) }

func (s *shapeChecker) field(field *ast.Field, level int) setShape {
	s.checkArguments(field.Arguments)
	s.checkDirectives(field.Directives)
	var inner setShape
	if len(field.SelectionSet) > 0 {
		inner = s.selections(field.SelectionSet, level+1)
	}
	inner.Depth++
	inner.readsData = !strings.HasPrefix(field.Name, "__")
	s.readsSchema = s.readsSchema || isSchemaField(field.Name)
	s.hasReservedAlias = s.hasReservedAlias || field.Alias != field.Name && isReservedAlias(field.Alias)
	if s.document.aliased(field) {
		inner.Aliases = addCount(inner.Aliases, 1)
	}
	return inner
}

func isSchemaField(name string) bool { return name == "__schema" || name == "__type" }

func (s *shapeChecker) fragment(spread *ast.FragmentSpread, level int) setShape {
	name := spread.Name
	known, met := s.fragments[name]
	definition := s.document.fragments[name]
	switch {
	case known != nil:
		return *known
	case met:
		s.fail(errorAt(spread.Position, "the fragment %.80q spreads itself", name))
		return setShape{}
	case definition == nil:
		s.fail(errorAt(spread.Position, "the fragment %.80q is not defined", name))
		return setShape{}
	}
	s.fragments[name] = nil
	inner := s.selections(definition.SelectionSet, level)
	s.fragments[name] = &inner
	return inner
}

func (s *shapeChecker) checkDirectives(directives ast.DirectiveList) {
	for _, directive := range directives {
		s.defers = s.defers || directive.Name == "defer"
		if value := conditionOf(directive); value != nil && value.Kind == ast.Variable {
			s.hasVariableCondition = true
		}
		s.checkArguments(directive.Arguments)
	}
	for _, name := range []string{"skip", "include"} {
		if given := directives.ForNames(name); len(given) > 1 {
			s.fail(errorAt(given[1].Position, "@%s is given twice", name))
		}
	}
}

func (s *shapeChecker) checkArguments(arguments ast.ArgumentList) {
	s.fail(unique("argument", arguments, func(a *ast.Argument) (string, *ast.Position) { return a.Name, a.Position }))
}

func (s *shapeChecker) fail(err error) { s.err = cmp.Or(s.err, err) }
