package operation

import (
	"slices"

	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/parser"
)

// Definition is one operation or fragment of a file.
type Definition struct {
	Fragment bool
	// Name is empty for an operation without one.
	Name string
	// Text is a part of the file, which starts on Line.
	Text []byte
	Line int
	// Spreads names the fragments that the definition spreads directly.
	Spreads []string
}

// Definitions splits a file into its operations and fragments, and lists as Type.field the fields of its
// type definitions and extensions. A client's files may hold more than one document can, and may spread
// each other's fragments. The error is a *SyntaxError.
func Definitions(file []byte) (definitions []Definition, fields []string, err error) {
	var spreads []string
	var previous []byte
	start, depth, line, counted := unset, 0, 1, 0
	end := func(at int) error {
		lines, _ := lineAndColumn(file[counted:], start-counted)
		line, counted = line+lines-1, start
		source := &ast.Source{Input: normalize(file[start:at])}
		parsed, err := parser.ParseQueryWithTokenLimit(source, MaxTokens)
		if err != nil && startsType(file[start:at]) {
			var types *ast.SchemaDocument
			if types, err = parser.ParseSchemaWithLimit(source, MaxTokens); err == nil {
				fields, spreads, start = appendFields(fields, types), nil, unset
				return nil
			}
		}
		if err != nil {
			syntax := syntaxError(err)
			syntax.Line, syntax.Column = lineAndColumn(file, start+syntax.Column-1)
			return syntax
		}
		d := Definition{Fragment: len(parsed.Fragments) > 0, Text: file[start:at], Line: line, Spreads: spreads}
		if d.Fragment {
			d.Name = parsed.Fragments[0].Name
		} else {
			d.Name = parsed.Operations[0].Name
		}
		definitions, spreads, start = append(definitions, d), nil, unset
		return nil
	}
	for at, token := range tokens(file) {
		// A scalar, a union or a directive has no closing brace, so it ends where an operation or a fragment begins.
		if start != unset && depth == 0 && slices.Contains(executableKeywords, string(token)) && startsType(file[start:at]) {
			if err := end(at); err != nil {
				return nil, nil, err
			}
		}
		if start == unset {
			start = at
		}
		if string(previous) == "..." && inName(token[0]) && string(token) != "on" {
			spreads = append(spreads, string(token))
		}
		previous = token
		switch depth += nesting(token); {
		case depth > MaxNesting:
			line, column := lineAndColumn(file, at)
			return nil, nil, &SyntaxError{line, column, errNesting.Error()}
		case depth == 0 && token[0] == '}':
			if err := end(at + 1); err != nil {
				return nil, nil, err
			}
		}
	}
	if start != unset {
		err = end(len(file))
	}
	return definitions, fields, err
}

var (
	executableKeywords = []string{"query", "mutation", "subscription", "fragment"}
	typeSystemKeywords = []string{"extend", "schema", "type", "interface", "input", "enum", "union", "scalar", "directive"}
)

// startsType reports whether the first word of a definition, after any description, is one of SDL.
func startsType(definition []byte) bool {
	for _, token := range tokens(definition) {
		if token[0] != '"' {
			return slices.Contains(typeSystemKeywords, string(token))
		}
	}
	return false
}

func appendFields(fields []string, types *ast.SchemaDocument) []string {
	for _, t := range slices.Concat(types.Definitions, types.Extensions) {
		for _, field := range t.Fields {
			fields = append(fields, t.Name+"."+field.Name)
		}
	}
	return fields
}
