package operation

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/parser"
)

// document is a parsed text in which every name means one thing.
type document struct {
	// text is as the client wrote it, and source is what the parser was given.
	text       []byte
	source     string
	tokens     int
	operations ast.OperationList
	fragments  map[string]*ast.FragmentDefinition
}

func parseDocument(b *budget, text []byte) (*document, error) {
	count := countTokens(b, text)
	if !b.spend(len(text)/bytesParsedInOneStep + stepsToParseToken*count) {
		return nil, b.err
	}
	source := normalize(text)
	parsed, err := parser.ParseQueryWithTokenLimit(&ast.Source{Input: source}, MaxTokens)
	if err != nil {
		syntax := syntaxError(err)
		syntax.Line, syntax.Column = lineAndColumn(text, syntax.Column-1)
		return nil, syntax
	}
	if len(parsed.Operations) == 0 {
		return nil, errors.New("the document has no operation")
	}
	if len(parsed.Operations) > 1 && slices.ContainsFunc(parsed.Operations, func(o *ast.OperationDefinition) bool { return o.Name == "" }) {
		return nil, errors.New("an operation without a name must be the only one in its document")
	}
	err = errors.Join(
		unique("operation", parsed.Operations, func(o *ast.OperationDefinition) (string, *ast.Position) { return o.Name, o.Position }),
		unique("fragment", parsed.Fragments, func(f *ast.FragmentDefinition) (string, *ast.Position) { return f.Name, f.Position }))
	if err != nil {
		return nil, err
	}
	d := &document{text, source, count, parsed.Operations, make(map[string]*ast.FragmentDefinition, len(parsed.Fragments))}
	for _, fragment := range parsed.Fragments {
		d.fragments[fragment.Name] = fragment
	}
	return d, nil
}

// choose returns the operation that a request with this operationName runs.
func (d *document) choose(name string) (*ast.OperationDefinition, error) {
	if name == "" && len(d.operations) > 1 {
		return nil, fmt.Errorf("the document has %d operations, and no operationName chooses one", len(d.operations))
	}
	chosen := d.operations.ForName(name)
	if chosen == nil {
		return nil, fmt.Errorf("the document has no operation named %.80q", name)
	}
	return chosen, unique("variable", chosen.VariableDefinitions, func(v *ast.VariableDefinition) (string, *ast.Position) { return v.Variable, v.Position })
}

// aliased reports whether a field is written with an alias. The syntax tree cannot tell `a: a` from `a`.
func (d *document) aliased(field *ast.Field) bool {
	after := d.source[field.Position.Start+len(field.Alias):]
	return strings.HasPrefix(strings.TrimLeft(after, " "), ":")
}

// hasString reports whether a value is a string in the document's text. Those of a @requires are not.
func (d *document) hasString(value *ast.Value) bool {
	return value.Kind == ast.StringValue && value.Position.Src.Input == d.source
}

// stringToken returns a string value as the client wrote it, with its quotes.
func (d *document) stringToken(value *ast.Value) []byte {
	rest := d.text[value.Position.Start:]
	return rest[:tokenLength(rest)]
}

// unique refuses a name that is given twice, since two readers need not pick the same one.
func unique[Item any](what string, items []Item, nameOf func(Item) (string, *ast.Position)) error {
	if len(items) < 2 {
		return nil
	}
	seen := map[string]bool{}
	for _, item := range items {
		name, at := nameOf(item)
		if seen[name] {
			return errorAt(at, "the "+what+" %.80q is given twice", name)
		}
		seen[name] = true
	}
	return nil
}
