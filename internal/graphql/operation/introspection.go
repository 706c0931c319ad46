package operation

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// introspection is the result of an introspection query, with or without the envelope of a response.
type introspection struct {
	Data   *introspection
	Schema *struct {
		QueryType, MutationType, SubscriptionType *typeReference
		Types                                     []introspectedType
	} `json:"__schema"`
}

type introspectedType struct {
	Kind, Name                string
	Fields, InputFields       []introspectedField
	Interfaces, PossibleTypes []typeReference
}

// introspectedField is a field, an argument or a field of an input type.
type introspectedField struct {
	Name         string
	Args         []introspectedField
	Type         *typeReference
	DefaultValue string
}

type typeReference struct {
	Kind, Name string
	OfType     *typeReference
}

var typeKeywords = map[string]string{
	"OBJECT": "type", "INTERFACE": "interface", "INPUT_OBJECT": "input", "UNION": "union", "ENUM": "enum", "SCALAR": "scalar",
}

// introspectedSDL writes as SDL what pricing needs of an introspection result.
func introspectedSDL(text []byte) (string, error) {
	var result introspection
	if err := json.Unmarshal(text, &result); err != nil {
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			line, _ := lineAndColumn(text, int(syntax.Offset)-1)
			return "", fmt.Errorf("line %d is not valid JSON: %w", line, err)
		}
		return "", fmt.Errorf("the JSON is not the result of an introspection query: %w", err)
	}
	if result.Data != nil {
		result = *result.Data
	}
	if result.Schema == nil {
		return "", errors.New("the JSON has no __schema; give SDL, or the result of an introspection query that succeeded")
	}
	var sdl strings.Builder
	for kind, root := range map[Kind]*typeReference{Query: result.Schema.QueryType, Mutation: result.Schema.MutationType, Subscription: result.Schema.SubscriptionType} {
		if root != nil {
			fmt.Fprintf(&sdl, "extend schema { %s: %s }\n", kind, root.Name)
		}
	}
	for _, t := range result.Schema.Types {
		// SDL leaves out the types that every schema has.
		if strings.HasPrefix(t.Name, "__") || slices.Contains(builtInScalars, t.Name) {
			continue
		}
		fmt.Fprintf(&sdl, "%s %s", typeKeywords[t.Kind], t.Name)
		writeNames(&sdl, " implements ", " & ", t.Interfaces)
		if t.Kind == "UNION" {
			writeNames(&sdl, " = ", " | ", t.PossibleTypes)
		}
		writeFields(&sdl, " {", "}", slices.Concat(t.Fields, t.InputFields))
		sdl.WriteByte('\n')
	}
	return sdl.String(), nil
}

func writeNames(sdl *strings.Builder, before, between string, types []typeReference) {
	for _, t := range types {
		sdl.WriteString(before + t.Name)
		before = between
	}
}

func writeFields(sdl *strings.Builder, opening, closing string, fields []introspectedField) {
	if len(fields) == 0 {
		return
	}
	sdl.WriteString(opening)
	for _, field := range fields {
		sdl.WriteString(field.Name)
		writeFields(sdl, "(", ")", field.Args)
		sdl.WriteString(": " + field.Type.String())
		if field.DefaultValue != "" {
			sdl.WriteString(" = " + field.DefaultValue)
		}
		sdl.WriteByte(',')
	}
	sdl.WriteString(closing)
}

// String spells a type that the query did not follow to its end as "?", which is not valid SDL.
func (t *typeReference) String() string {
	switch {
	case t == nil:
		return "?"
	case t.Kind == "LIST":
		return "[" + t.OfType.String() + "]"
	case t.Kind == "NON_NULL":
		return t.OfType.String() + "!"
	default:
		return t.Name
	}
}

// parseIntrospection reports a fault without its place, which would be in text that the user has not seen.
func parseIntrospection(file string, text []byte) (*Schema, error) {
	sdl, err := introspectedSDL(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	schema, err := parseSDL("", sdl)
	if err != nil {
		_, problem, _ := strings.Cut(err.Error(), " ")
		return nil, fmt.Errorf("%s: the introspection result is not complete; fetch it with the standard query (%s)", file, problem)
	}
	return schema, nil
}
