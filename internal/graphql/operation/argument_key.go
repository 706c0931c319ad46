package operation

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/vektah/gqlparser/v2/ast"

	"graphquota/internal/graphql/jsonscan"
)

// MaxArgumentValues bounds the distinct values that one operation may give to one ArgumentKey.
const MaxArgumentValues = 100

// ArgumentKey asks for the uses of a watched field to be counted by the values of its arguments.
type ArgumentKey struct {
	// Field is Type.field.
	Field string
	// Paths are the arguments whose values together make one key. A dot leads into an input object.
	Paths []string
}

// Name is what ValueUse calls the key.
func (k ArgumentKey) Name() string { return strings.Join(k.Paths, ",") }

// ValueUse says how often a field is used with one value of an ArgumentKey.
type ValueUse struct {
	// Field is Type.field, and Key is ArgumentKey.Name.
	Field string `json:"f"`
	Key   string `json:"k"`
	// Hash stands for the value. It does not depend on the field or on the names of the arguments.
	Hash  string `json:"h"`
	Count int64  `json:"n"`
}

// keyRule says how to read an ArgumentKey from one field of one object type.
type keyRule struct {
	// coordinate is the watched field, and name is ArgumentKey.Name.
	coordinate, name string
	paths            *pathNode
	pathCount        int
	// arguments describes the field's arguments as one input object.
	arguments *inputDefinition
}

// pathNode is one name in a tree of argument paths. Paths that lead through the same list share its
// node, so that their values are taken from the same item.
type pathNode struct {
	name string
	// ends lists the paths that end here, by their position in ArgumentKey.Paths.
	ends     []int
	children []*pathNode
}

func newKeyRule(key ArgumentKey, arguments inputDefinitions) *keyRule {
	r := &keyRule{
		coordinate: key.Field, name: key.Name(), paths: &pathNode{}, pathCount: len(key.Paths),
		arguments: &inputDefinition{of: &namedType{inputs: arguments}},
	}
	for position, path := range key.Paths {
		node := r.paths
		for name := range strings.SplitSeq(path, ".") {
			node = node.child(name)
		}
		node.ends = append(node.ends, position)
	}
	return r
}

// child adds the child if there is none of that name.
func (n *pathNode) child(name string) *pathNode {
	for _, child := range n.children {
		if child.name == name {
			return child
		}
	}
	n.children = append(n.children, &pathNode{name: name})
	return n.children[len(n.children)-1]
}

// keyedArguments is what the document gives to the arguments of one key, in one or more uses of a field.
type keyedArguments struct {
	rule *keyRule
	// literal is a JSON object, with variables written after variablePrefix.
	literal string
}

// keyedArguments adds a field's arguments to the program, and returns their positions in program.keyed.
func (c *compiler) keyedArguments(node *ast.Field, rules []*keyRule) (positions []int, varies bool) {
	for _, rule := range rules {
		given := ast.Value{Kind: ast.ObjectValue}
		for _, child := range rule.paths.children {
			c.spend(stepsToLook * len(node.Arguments))
			if value := valueOf(node.Arguments, child.name); value != nil {
				given.Children = append(given.Children, &ast.ChildValue{Name: child.name, Value: value})
			}
		}
		arguments := keyedArguments{rule, string(c.appendLiteral(nil, &given, &varies))}
		position, ok := c.keyedPositions[arguments]
		if !ok {
			position = len(c.keyed)
			c.keyedPositions[arguments] = position
			c.keyed = append(c.keyed, arguments)
			c.keep()
			c.bytes += len(arguments.literal)
		}
		positions = append(positions, position)
	}
	return positions, varies
}

// valueUses counts the uses of watched fields by the values of their arguments. counts says how often one use
// of each of p.keyed has each value.
func (e *evaluation) valueUses(p *program) (uses []ValueUse, counts []valueCounts) {
	type keyValue struct {
		name  string
		value valueTuple
	}
	type fieldKeyValue struct {
		coordinate string
		keyValue
	}
	counts = make([]valueCounts, len(p.keyed))
	found, known, distinct := map[fieldKeyValue]bool{}, map[keyValue]bool{}, map[string]int{}
	for i, arguments := range p.keyed {
		rule := arguments.rule
		reader := valueReader{evaluation: e, pathCount: rule.pathCount}
		counts[i] = reader.read(rule.paths, rule.arguments, inputValue{jsonscan.Value(arguments.literal), true})
		for value := range counts[i] {
			key := keyValue{rule.name, value}
			if !known[key] {
				known[key] = true
				if distinct[rule.name]++; distinct[rule.name] > MaxArgumentValues {
					e.fail(errValues)
				}
			}
			found[fieldKeyValue{rule.coordinate, key}] = true
		}
		if !e.spend(stepsToLookUp * len(counts[i])) {
			return nil, nil
		}
	}
	// The order is fixed so that the steps are the same each time.
	for _, use := range slices.SortedFunc(maps.Keys(found), func(a, b fieldKeyValue) int {
		return cmp.Or(cmp.Compare(a.coordinate, b.coordinate), cmp.Compare(a.name, b.name), cmp.Compare(a.value, b.value))
	}) {
		count := e.count(p, p.bitOf(use.coordinate), func(f *field) int64 {
			for _, position := range f.keyed {
				if rule := p.keyed[position].rule; rule.coordinate == use.coordinate && rule.name == use.name {
					return counts[position][use.value]
				}
			}
			return 0
		})
		if count > 0 && e.spend(stepsToHashValue) {
			uses = append(uses, ValueUse{use.coordinate, use.name, use.value.hash(), count})
		}
	}
	return uses, counts
}
