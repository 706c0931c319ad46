package operation

import (
	"cmp"
	"slices"
	"strings"

	"github.com/vektah/gqlparser/v2/ast"

	"graphquota/internal/graphql/jsonscan"
)

// unset stands for a weight or size that nothing gives. Those that are given are never negative.
const unset = -1

// Schema holds what pricing needs of a graph's types. It is safe for concurrent use.
type Schema struct {
	types     map[string]*namedType
	roots     map[Kind]*namedType
	subgraphs []string
	// interfaceObjects lists the interfaces that some subgraph takes for an object type.
	interfaceObjects []*namedType
}

type namedType struct {
	name         string
	weight       int64
	customScalar bool
	// abstract is true of interfaces and unions, and possible then lists their object types.
	abstract bool
	possible []*namedType
	// supertypes lists the interfaces and unions that an object type belongs to.
	supertypes []*namedType
	fields     map[string]*fieldDefinition
	// onlyList is the type's list of objects, if it has exactly one.
	onlyList *fieldDefinition
	// keys has the type's entity keys in each subgraph that gives it any. It is nil if the schema does not say.
	keys map[home]string
	// inputs are the fields of an input type. hasWeightedInput says that one of them can cost something.
	inputs           inputDefinitions
	hasWeightedInput bool
}

type fieldDefinition struct {
	result    *namedType
	list      bool
	weight    int64
	listSizes []*listSize
	arguments inputDefinitions
	requires  ast.SelectionSet
	home      home
	// ofInterfaceObject marks an interface's field that a subgraph resolves without knowing the object's type.
	ofInterfaceObject bool
}

// returnsItems reports whether a field is a list or a connection, or may be one because the schema lacks it.
func (d *fieldDefinition) returnsItems() bool {
	return d.list || d.result == nil || d.result.fields["edges"] != nil || d.result.fields["nodes"] != nil
}

// inputDefinition is an argument, or a field of an input type.
type inputDefinition struct {
	of           *namedType
	list         bool
	weight       int64
	defaultValue jsonscan.Value
}

// inputDefinitions is keyed by name.
type inputDefinitions map[string]*inputDefinition

// unknownInput stands for an argument or input field that the schema lacks.
var unknownInput = &inputDefinition{of: &namedType{weight: unset}, weight: unset}

func (d inputDefinitions) find(name string) *inputDefinition { return cmp.Or(d[name], unknownInput) }

// with adds a definition to d, which may be nil.
func (d inputDefinitions) with(name string, input *inputDefinition) inputDefinitions {
	if d == nil {
		d = inputDefinitions{}
	}
	d[name] = input
	return d
}

// listSize is a @listSize directive.
type listSize struct {
	assumed int64
	slicing []string
	// sized is nil without sizedFields. sizedText is the same for those that are written alike.
	sized     *sizedFields
	sizedText string
}

// field returns nil if the schema has no such Type.field.
func (s *Schema) field(coordinate string) *fieldDefinition {
	typeName, name, _ := strings.Cut(coordinate, ".")
	if owner := s.types[typeName]; owner != nil {
		return owner.fields[name]
	}
	return nil
}

// HasArgument reports whether the field at Type.field has this argument. A dot leads into an input object.
// A custom scalar may hold any JSON, so every path into one is accepted.
func (s *Schema) HasArgument(coordinate, path string) bool {
	definition := s.field(coordinate)
	if definition == nil {
		return false
	}
	first, rest, nested := strings.Cut(path, ".")
	input := definition.arguments[first]
	for input != nil && nested && !input.of.customScalar {
		first, rest, nested = strings.Cut(rest, ".")
		input = input.of.inputs[first]
	}
	return input != nil
}

// HasField reports whether an object type or interface has this field, written as Type.field.
func (s *Schema) HasField(coordinate string) bool {
	typeName, name, _ := strings.Cut(coordinate, ".")
	return s.field(coordinate) != nil || s.types[typeName] == s.roots[Query] && isSchemaField(name)
}

// Fields lists every field as Type.field, sorted.
func (s *Schema) Fields() []string {
	var coordinates []string
	for _, owner := range s.types {
		for name := range owner.fields {
			coordinates = append(coordinates, owner.name+"."+name)
		}
	}
	slices.Sort(coordinates)
	return coordinates
}

// Subgraphs lists a supergraph's subgraphs, sorted. It is nil for any other schema.
func (s *Schema) Subgraphs() []string { return slices.Clone(s.subgraphs) }

// isComposite reports whether a value of the type has selections.
func (t *namedType) isComposite() bool { return t.abstract || len(t.fields) > 0 }

// withSupertypes lists an object type, followed by the abstract types that it belongs to.
func (t *namedType) withSupertypes() []*namedType { return append([]*namedType{t}, t.supertypes...) }

// is reports whether a fragment on condition applies to this object type.
func (t *namedType) is(condition *namedType) bool {
	return t == condition || condition.abstract && slices.Contains(t.supertypes, condition)
}
