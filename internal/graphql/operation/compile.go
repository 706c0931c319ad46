package operation

import (
	"cmp"
	"slices"
	"strings"

	"github.com/vektah/gqlparser/v2/ast"
)

// About how much memory a field or set of a program takes, and one more case of a fieldValue.
const (
	partBytes = 240
	caseBytes = 48
)

// maxRootFields bounds how many root fields are watched without the policy naming them.
const maxRootFields = 32

// compiler turns a checked operation into a program.
type compiler struct {
	program
	*budget
	model     *model
	document  *document
	operation *ast.OperationDefinition

	// These say which conditions the router cannot be trusted with.
	doubtsLiterals, doubtsVariables bool
	// defers says that the operation mentions @defer.
	defers bool
	// tellsTypesApart says that a field's objects may be treated differently, without which there are no strays.
	tellsTypesApart bool
	search          *straySearch

	// open stacks the selections of the sets that are being compiled.
	open []selection

	// These find the parts that have been compiled already.
	fragments        map[fragmentIn]*set
	values           map[valueIn]*fieldValue
	leaves           map[int64]*fieldValue
	formulaPositions map[formula]int32
	keyedPositions   map[keyedArguments]int
	handedSizes      map[handedSize]*handedSize
	watchBits        map[string]watchBits

	// declared holds the defaults of the operation's variables, and affectsCost is keyed by slot.
	declared    map[string]*ast.Value
	affectsCost map[int]bool
	// rootFields holds what each root field is watched as, when all are.
	rootFields map[string][]string
	traits     map[string][]trait
	groups     map[groupsOf][]*namedType

	// returning has the rules of each field that has any, and none for a field that may lead to one.
	returning   map[*ast.Field][]ReturnRule
	proofVisits int

	// bytes is about how much memory the program holds.
	bytes int
}

// scope is what the price of a selection set depends on, besides its text.
type scope struct {
	// owner is the object type, or nil if that is not known.
	owner  *namedType
	handed *handedSize
	strays *objectStrays
	root   bool
	// introspection is true below __schema and __type.
	introspection bool
}

type fragmentIn struct {
	name string
	scope
}

type valueIn struct {
	field *ast.Field
	scope
	below *strays
}

func newCompiler(b *budget, m *model, d *document, operation *ast.OperationDefinition) *compiler {
	c := &compiler{
		program: program{slots: map[string]int{}, keys: map[string]int32{}},
		budget:  b, model: m, document: d, operation: operation,
		fragments: map[fragmentIn]*set{}, values: map[valueIn]*fieldValue{}, leaves: map[int64]*fieldValue{},
		formulaPositions: map[formula]int32{}, keyedPositions: map[keyedArguments]int{}, handedSizes: map[handedSize]*handedSize{},
		watchBits: map[string]watchBits{}, declared: map[string]*ast.Value{}, affectsCost: map[int]bool{},
		rootFields: map[string][]string{}, traits: map[string][]trait{}, groups: map[groupsOf][]*namedType{},
	}
	if len(m.returns) > 0 {
		c.returning, c.provable = map[*ast.Field][]ReturnRule{}, map[proofPlace][]string{}
	}
	for _, variable := range operation.VariableDefinitions {
		c.declared[variable.Variable] = variable.DefaultValue
	}
	return c
}

func (c *compiler) compile() program {
	root := scope{owner: c.model.schema.roots[Kind(c.operation.Operation)], root: true}
	if c.root = c.set(c.operation.SelectionSet, root); c.tellsTypesApart && c.err == nil {
		c.addStraysToProgram(root)
	}
	slices.SortFunc(c.watched, func(a, b watch) int { return cmp.Compare(a.coordinate, b.coordinate) })
	return c.program
}

// keep accounts for one more part of the program.
func (c *compiler) keep() {
	c.spend(stepsToKeep)
	c.bytes += partBytes
}

// clone copies a name out of the text, which the program must not hold on to.
func (c *compiler) clone(name string) string {
	c.spend(len(name) / bytesCopiedInOneStep)
	c.bytes += len(name)
	return strings.Clone(name)
}

func (c *compiler) set(selections ast.SelectionSet, in scope, unselected ...stray) *set {
	start := len(c.open)
	c.open = slices.Grow(c.open, len(selections))
	c.addSelections(selections, in)
	for _, s := range unselected {
		c.addStray(s, in)
	}
	kept := slices.Clone(c.open[start:])
	c.open = c.open[:start]
	if len(kept) == 0 {
		return emptySet
	}
	c.keep()
	s := &set{id: len(c.sets), selections: kept, steps: len(kept) / skipsInOneStep}
	var constants evaluation
	for _, selection := range kept {
		s.watches |= selection.watches
		if s.varies = s.varies || selection.varies; !selection.varies {
			s.fixed = s.fixed.plus(constants.selectionCost(selection))
		} else {
			s.steps += selection.steps()
		}
	}
	if c.sets = append(c.sets, s); s.varies {
		c.varying = append(c.varying, s)
	}
	return s
}

func (c *compiler) addSelections(selections ast.SelectionSet, in scope) {
	for _, node := range selections {
		if !c.spend(stepsToLook) {
			break
		}
		switch node := node.(type) {
		case *ast.Field:
			if when, runs := c.condition(node.Directives); runs {
				c.addSelected(node, when, in)
			}
		case *ast.InlineFragment:
			if when, runs := c.condition(node.Directives); runs && c.applies(node.TypeCondition, in) {
				c.addFragment(c.set(node.SelectionSet, in), when)
			}
		case *ast.FragmentSpread:
			definition := c.document.fragments[node.Name]
			if when, runs := c.condition(node.Directives); runs && c.applies(definition.TypeCondition, in) {
				c.addFragment(c.fragment(definition, in), when)
			}
		}
	}
}

// applies counts a fragment unless the schema shows that it is for other types.
func (c *compiler) applies(typeCondition string, in scope) bool {
	t := c.model.schema.types[typeCondition]
	c.tellsTypesApart = c.tellsTypesApart || in.owner == nil && typeCondition != "" && !in.introspection
	return t == nil || in.owner == nil || in.root || in.owner.is(t)
}

func (c *compiler) fragment(definition *ast.FragmentDefinition, in scope) *set {
	c.spend(stepsToLookUp)
	key := fragmentIn{definition.Name, in}
	if c.fragments[key] == nil {
		c.spend(stepsToKeep)
		c.fragments[key] = c.set(definition.SelectionSet, in)
	}
	return c.fragments[key]
}

func (c *compiler) addFragment(fragment *set, when condition) {
	if fragment == emptySet {
		return
	}
	c.keep()
	c.open = append(c.open, selection{fragment: fragment, condition: when, varies: fragment.varies || when.varies(), watches: fragment.watches})
}
