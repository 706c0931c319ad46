package main

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/vektah/gqlparser/v2"
	"github.com/vektah/gqlparser/v2/ast"
)

// priceGenerator writes one valid operation over any schema. It avoids what docs/reference/cost.md lists as
// departures from the router's estimate, so the two must be equal.
type priceGenerator struct {
	generator
	schema                  *ast.Schema
	declarations, fragments []string
}

func generateOver(sdl string, seed uint64, count int) ([]request, error) {
	schema, err := gqlparser.LoadSchema(&ast.Source{Input: sdl})
	if err != nil {
		return nil, err
	}
	requests := make([]request, count)
	for i := range requests {
		g := priceGenerator{schema: schema}
		g.Rand, g.variables = rand.New(rand.NewPCG(seed, uint64(i))), map[string]json.RawMessage{}
		kind, body := "query", ""
		if g.chance(8) {
			kind, body = "mutation", "{ "+g.field(schema.Mutation, 2, "")+" }"
		} else {
			body = g.selections(schema.Query, 1+g.IntN(4))
		}
		if len(g.declarations) > 0 {
			kind += "(" + strings.Join(g.declarations, ", ") + ")"
		}
		requests[i] = request{Query: strings.Join(append([]string{kind, body}, g.fragments...), " "), Variables: g.variables}
	}
	return requests, nil
}

// selections gives an abstract type one fragment, and never skips its first selection.
func (g *priceGenerator) selections(t *ast.Definition, depth int) string {
	if depth < 0 {
		return "{ __typename }"
	}
	if t.IsAbstractType() {
		return "{ __typename " + g.fragment(pick(&g.generator, g.schema.PossibleTypes[t.Name]), depth) + " }"
	}
	parts := []string{g.field(t, depth, "")}
	for range g.IntN(3) {
		switch {
		case g.chance(5):
			parts = append(parts, g.fragment(t, depth))
		case g.chance(8):
			parts = append(parts, g.field(t, 0, " @skip(if: true)"))
		default:
			parts = append(parts, g.field(t, depth, ""))
		}
	}
	return "{ " + strings.Join(parts, " ") + " }"
}

func (g *priceGenerator) fragment(t *ast.Definition, depth int) string {
	body := " on " + t.Name + " { " + g.field(t, depth, "") + " }"
	if g.chance(2) {
		return "..." + body
	}
	name := g.fresh("F")
	g.fragments = append(g.fragments, "fragment "+name+body)
	return "..." + name
}

// field always has an alias of its own, so that the planner merges nothing.
func (g *priceGenerator) field(t *ast.Definition, depth int, directives string) string {
	f := pick(&g.generator, slices.DeleteFunc(slices.Clone(t.Fields), func(f *ast.FieldDefinition) bool {
		return f.Description == "departure" || strings.HasPrefix(f.Name, "__")
	}))
	var arguments []string
	for _, argument := range f.Arguments {
		if argument.Description == "departure" || !argument.Type.NonNull && g.chance(3) {
			continue
		}
		literal, encoded := g.value(argument.Type, 2)
		if g.chance(2) {
			name := g.fresh("v")
			g.declarations = append(g.declarations, "$"+name+": "+argument.Type.String())
			literal, g.variables[name] = "$"+name, json.RawMessage(encoded)
		}
		arguments = append(arguments, argument.Name+": "+literal)
	}
	text := g.fresh("a") + ": " + f.Name
	if len(arguments) > 0 {
		text += "(" + strings.Join(arguments, ", ") + ")"
	}
	text += directives
	if result := g.schema.Types[f.Type.Name()]; result.IsCompositeType() {
		text += " " + g.selections(result, depth-1)
	}
	return text
}

// value returns one value, as GraphQL and as JSON.
func (g *priceGenerator) value(t *ast.Type, depth int) (literal, encoded string) {
	var literals, encodings []string
	switch named := g.schema.Types[t.Name()]; {
	case !t.NonNull && g.chance(6):
		return "null", "null"
	case t.Elem != nil:
		for range g.IntN(4) {
			literal, encoded := g.value(t.Elem, depth)
			literals, encodings = append(literals, literal), append(encodings, encoded)
		}
		return "[" + strings.Join(literals, ", ") + "]", "[" + strings.Join(encodings, ",") + "]"
	case named.Kind == ast.InputObject:
		for _, f := range named.Fields {
			if depth > 0 && !g.chance(4) {
				literal, encoded := g.value(f.Type, depth-1)
				literals, encodings = append(literals, f.Name+": "+literal), append(encodings, fmt.Sprintf("%q:%s", f.Name, encoded))
			}
		}
		return "{" + strings.Join(literals, ", ") + "}", "{" + strings.Join(encodings, ",") + "}"
	case named.Kind == ast.Enum:
		return named.EnumValues[0].Name, `"` + named.EnumValues[0].Name + `"`
	case named.Name == "Int":
		literal = fmt.Sprint(g.IntN(25))
	case named.Name == "Boolean":
		literal = fmt.Sprint(g.chance(2))
	default:
		literal = `"text"`
	}
	return literal, literal
}
