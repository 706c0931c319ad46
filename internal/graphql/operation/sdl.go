package operation

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/parser"
)

// rootNames are the root types of a schema that does not name its own.
var rootNames = map[Kind]string{Query: "Query", Mutation: "Mutation", Subscription: "Subscription"}

var builtInScalars = []string{"Int", "Float", "String", "Boolean", "ID"}

// ParseSchema reads a supergraph, plain SDL or the result of an introspection query. It checks only what
// pricing relies on, so directives need no declaration and a type may be extended without being defined.
func ParseSchema(file string, text []byte) (*Schema, error) {
	if object := bytes.TrimPrefix(text, []byte(byteOrderMark)); startsWith(bytes.TrimSpace(object), "{") {
		return parseIntrospection(file, object)
	}
	return parseSDL(file, string(text))
}

func parseSDL(file, sdl string) (*Schema, error) {
	parsed, err := parser.ParseSchema(&ast.Source{Input: sdl})
	if err != nil {
		return nil, fmt.Errorf("%s:%w", file, syntaxError(err))
	}
	headers := slices.Concat(parsed.Schema, parsed.SchemaExtension)
	definitions := slices.Concat(parsed.Definitions, parsed.Extensions)
	r := sdlReader{file: file, schema: emptySchema(), names: linkedNames(headers)}
	for _, name := range builtInScalars {
		r.declare(name)
	}
	for _, definition := range definitions {
		r.declare(definition.Name).abstract = definition.IsAbstractType()
	}
	showsFetches := !usesConnectors(headers)
	for _, definition := range definitions {
		if r.define(definition); showsFetches {
			r.schema.place(definition)
		}
	}
	r.findRoots(headers)
	if r.err != nil {
		return nil, r.err
	}
	slices.Sort(r.schema.subgraphs)
	r.schema.markWeightedInputs()
	for _, t := range r.schema.types {
		t.onlyList = onlyListOfObjects(t)
	}
	return r.schema, nil
}

// emptySchema has root types without fields, which is all that is known without a schema.
func emptySchema() *Schema {
	s := &Schema{types: map[string]*namedType{}, roots: map[Kind]*namedType{}}
	for kind, name := range rootNames {
		s.roots[kind] = &namedType{name: name, weight: unset}
	}
	return s
}

// sdlReader builds a Schema. It clones every name, so that the text need not stay in memory.
type sdlReader struct {
	file   string
	schema *Schema
	names  directiveNames
	err    error
}

func (r *sdlReader) fail(at *ast.Position, problem string) {
	r.err = cmp.Or(r.err, fmt.Errorf("%s:%d:%d: %s", r.file, at.Line, at.Column, problem))
}

func (r *sdlReader) declare(name string) *namedType {
	if r.schema.types[name] == nil {
		name = strings.Clone(name)
		r.schema.types[name] = &namedType{name: name, weight: unset, fields: map[string]*fieldDefinition{}}
	}
	return r.schema.types[name]
}

func (r *sdlReader) lookUp(name string, at *ast.Position) *namedType {
	if r.schema.types[name] == nil {
		r.fail(at, fmt.Sprintf("the type %s is not defined; give the whole schema in one file", name))
	}
	return r.declare(name)
}

func (r *sdlReader) define(definition *ast.Definition) {
	t := r.schema.types[definition.Name]
	t.customScalar = definition.Kind == ast.Scalar
	t.weight = max(t.weight, r.weight(definition.Directives))
	for _, name := range definition.Interfaces {
		join(t, r.lookUp(name, definition.Position))
	}
	for _, name := range definition.Types {
		join(r.lookUp(name, definition.Position), t)
	}
	for _, field := range definition.Fields {
		if definition.Kind == ast.InputObject {
			t.inputs = t.inputs.with(strings.Clone(field.Name), r.input(field.Type, field.DefaultValue, field.Directives))
		} else {
			r.defineField(t, field)
		}
	}
	if t.name == "join__Graph" {
		for _, value := range definition.EnumValues {
			r.schema.subgraphs = append(r.schema.subgraphs, stringsOf(argumentOf(value.Directives.ForName("join__graph"), "name"))...)
		}
	}
}

func join(member, group *namedType) {
	if !member.abstract && group.abstract && !member.is(group) {
		member.supertypes = append(member.supertypes, group)
		group.possible = append(group.possible, member)
	}
}

func (r *sdlReader) defineField(owner *namedType, field *ast.FieldDefinition) {
	if owner.fields[field.Name] != nil {
		r.fail(field.Position, fmt.Sprintf("the field %s.%s is defined twice; remove one", owner.name, field.Name))
	}
	definition := &fieldDefinition{
		result:    r.lookUp(field.Type.Name(), field.Type.Position),
		list:      field.Type.Elem != nil,
		weight:    r.weight(field.Directives),
		listSizes: r.listSizes(field.Directives),
		requires:  r.requires(field.Directives),
	}
	for _, argument := range field.Arguments {
		definition.arguments = definition.arguments.with(strings.Clone(argument.Name), r.input(argument.Type, argument.DefaultValue, argument.Directives))
	}
	owner.fields[strings.Clone(field.Name)] = definition
}

func (r *sdlReader) input(of *ast.Type, defaultValue *ast.Value, directives ast.DirectiveList) *inputDefinition {
	return &inputDefinition{
		of: r.lookUp(of.Name(), of.Position), list: of.Elem != nil, weight: r.weight(directives),
		defaultValue: appendValue(unmetered(), nil, defaultValue, appendScalar),
	}
}

// onlyListOfObjects returns nil if the type has no list of objects, or several.
func onlyListOfObjects(t *namedType) (only *fieldDefinition) {
	for _, field := range t.fields {
		if field.list && field.result.isComposite() {
			if only != nil {
				return nil
			}
			only = field
		}
	}
	return only
}

func (r *sdlReader) findRoots(headers ast.SchemaDefinitionList) {
	roots := r.schema.roots
	for kind, name := range rootNames {
		roots[kind] = cmp.Or(r.schema.types[name], roots[kind])
	}
	for _, header := range headers {
		for _, root := range header.OperationTypes {
			roots[Kind(root.Operation)] = r.lookUp(root.Type, root.Position)
		}
	}
	if len(roots[Query].fields)+len(roots[Mutation].fields)+len(roots[Subscription].fields) == 0 {
		r.fail(&ast.Position{Line: 1, Column: 1}, "the schema has no Query type; give a supergraph or a schema in SDL")
	}
}
