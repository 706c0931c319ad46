package work

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/vektah/gqlparser/v2/ast"
)

// request is the body of a GraphQL request.
type request struct {
	Query     string     `json:"query"`
	Variables jsonObject `json:"variables"`
}

// oddAliases are names that routers add to their fetches, or that mean something to pricing.
var oddAliases = []string{
	"__typename", "__typename", "__a", "id", "id", "parent", "_entities", "_e0", "id__alias_0", "_internal_qp_alias_0", "edges", "nodes", "same", "same",
}

// generator writes one operation. Each has only some of the features, since one that is priced generously
// would hide another that is priced too low. A few operations are invalid, by their aliases.
type generator struct {
	*rand.Rand
	schema *ast.Schema

	literalConditions, variableConditions, oddAliases, nulls, defers bool

	names int
	// declared is keyed by the name of a variable, and fragments by a type condition.
	declared    map[string]string
	fragments   map[string][]string
	definitions []string
	variables   jsonObject
	// keyAt holds the response key that types share at each depth.
	keyAt [4]string
}

func generate(schema *ast.Schema, seed uint64, number int, mayDefer bool) request {
	g := generator{
		Rand: rand.New(rand.NewPCG(seed, uint64(number))), schema: schema,
		declared: map[string]string{}, fragments: map[string][]string{}, variables: jsonObject{},
	}
	g.literalConditions, g.variableConditions, g.oddAliases, g.nulls = g.oneIn(2), g.oneIn(2), g.oneIn(4), g.oneIn(3)
	g.defers = g.oneIn(5) && mayDefer
	kind, root := "query", schema.Query
	if g.oneIn(5) {
		kind, root = "mutation", schema.Mutation
	}
	var body string
	if root == schema.Query && g.oneIn(3) {
		body = g.sharingRoot()
	} else {
		body = g.selections(root, 2+g.IntN(3))
	}
	if len(g.declared) > 0 {
		kind += "(" + strings.Join(slices.Sorted(maps.Values(g.declared)), ", ") + ")"
	}
	return request{strings.Join(append([]string{kind, body}, g.definitions...), " "), g.variables}
}

func (g *generator) oneIn(n int) bool { return g.IntN(n) == 0 }

func pick[T any](g *generator, items []T) T { return items[g.IntN(len(items))] }

func (g *generator) fresh(prefix string) string {
	g.names++
	return fmt.Sprint(prefix, g.names)
}

func (g *generator) selections(t *ast.Definition, depth int) string {
	var parts []string
	for range 1 + g.IntN(2) + g.IntN(2)*g.IntN(2) {
		if depth > 0 && (t.Kind == ast.Union || g.oneIn(4)) {
			parts = append(parts, g.fragment(t, depth))
		} else {
			parts = append(parts, g.field(t, depth))
		}
	}
	return "{ " + strings.Join(parts, " ") + " }"
}

func (g *generator) fragment(t *ast.Definition, depth int) string {
	on := t
	if t.IsAbstractType() || g.oneIn(5) {
		member := pick(g, slices.DeleteFunc(slices.Clone(g.schema.PossibleTypes[t.Name]), isHidden))
		on = pick(g, append(slices.DeleteFunc(slices.Clone(g.schema.Implements[member.Name]), isHidden), member, member))
	}
	directives := g.conditions()
	if g.defers && t != g.schema.Mutation && g.oneIn(2) {
		directives += " @defer"
		if g.oneIn(3) {
			directives += "(if: " + g.boolean(g.oneIn(2), g.oneIn(2)) + ")"
		}
	}
	if known := g.fragments[on.Name]; len(known) > 0 && g.oneIn(3) {
		return "..." + pick(g, known) + directives
	}
	body := g.selections(on, depth-g.IntN(2))
	switch {
	case on == t && g.oneIn(2):
		return "..." + directives + " " + body
	case g.oneIn(2):
		return "... on " + on.Name + directives + " " + body
	}
	name := g.fresh("F")
	g.fragments[on.Name] = append(g.fragments[on.Name], name)
	g.definitions = append(g.definitions, "fragment "+name+" on "+on.Name+" "+body)
	return "..." + name + directives
}

func isHidden(t *ast.Definition) bool {
	return t.Directives.ForName("inaccessible") != nil || strings.HasPrefix(t.Name, "_")
}

func (g *generator) field(t *ast.Definition, depth int) string {
	wantsObject := depth > 0 && (!g.oneIn(4) || t == g.schema.Query || t == g.schema.Mutation)
	fields := slices.DeleteFunc(slices.Clone(t.Fields), func(f *ast.FieldDefinition) bool {
		bubbles := slices.Contains([]string{"sku", "stars", "failing"}, f.Name)
		return f.Name[0] == '_' || g.schema.Types[f.Type.Name()].IsCompositeType() != wantsObject || bubbles && !g.nulls
	})
	if len(fields) == 0 || !wantsObject && g.oneIn(8) {
		return "__typename" + g.conditions()
	}
	f := pick(g, fields)
	// A field without an alias always has the same arguments, so that its selections can be merged.
	text, merges := f.Name, g.oneIn(2)
	switch {
	case g.oddAliases && g.oneIn(3):
		text, merges = pick(g, oddAliases)+": "+text, false
	case !merges:
		text = g.fresh("a") + ": " + text
	}
	for _, argument := range f.Arguments {
		text += "(" + argument.Name + ": " + g.argument(argument.Name, merges) + ")"
	}
	if text += g.conditions(); wantsObject {
		text += " " + g.selections(g.schema.Types[f.Type.Name()], depth-1)
	}
	return text
}

func (g *generator) argument(name string, fixed bool) string {
	n := g.IntN(7)
	if fixed {
		n = 4
	}
	switch {
	case name == "ids":
		return "[" + strings.Repeat("1 ", n) + "]"
	case name == "id" || fixed || !g.oneIn(3):
		return fmt.Sprint(n)
	}
	variable := g.fresh("n")
	g.declared[variable] = "$" + variable + ": Int" + pick(g, []string{"", " = 1", " = 6"})
	if !g.oneIn(4) {
		g.variables[variable] = pick(g, []any{n, n, n, nil})
	}
	return "$" + variable
}

// conditions lets most selections run, so that those below them matter.
func (g *generator) conditions() (text string) {
	for _, name := range []string{"skip", "include"} {
		if (g.literalConditions || g.variableConditions) && g.oneIn(5) {
			byVariable := !g.literalConditions || g.variableConditions && g.oneIn(2)
			text += " @" + name + "(if: " + g.boolean(g.oneIn(3) == (name == "skip"), byVariable) + ")"
		}
	}
	return text
}

// boolean draws on few variables, since planners simplify conditions that share one.
func (g *generator) boolean(value, byVariable bool) string {
	if !byVariable {
		return fmt.Sprint(value)
	}
	if g.oneIn(5) {
		name := fmt.Sprint("usually_", value)
		g.declared[name] = fmt.Sprintf("$%s: Boolean = %t", name, value)
		return "$" + name
	}
	name := fmt.Sprint("is_", value)
	g.declared[name], g.variables[name] = "$"+name+": Boolean!", value
	return "$" + name
}
