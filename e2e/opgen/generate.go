package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
)

// generator writes one valid document, as tokens.
type generator struct {
	*rand.Rand
	names int
	// definitions holds the finished ones, and fragments their names by type condition.
	definitions [][]string
	fragments   map[string][]string
	variables   map[string]json.RawMessage
}

func generate(seed uint64, count int) []request {
	requests := make([]request, count)
	for i := range requests {
		g := generator{Rand: rand.New(rand.NewPCG(seed, uint64(i))), fragments: map[string][]string{}, variables: map[string]json.RawMessage{}}
		requests[i] = g.request()
	}
	return requests
}

func (g *generator) chance(oneIn int) bool { return g.IntN(oneIn) == 0 }

func pick[Item any](g *generator, items []Item) Item { return items[g.IntN(len(items))] }

func (g *generator) fresh(prefix string) string {
	g.names++
	return fmt.Sprint(prefix, g.names)
}

func (g *generator) request() request {
	root := pick(g, []string{"Query", "Query", "Query", "Mutation"})
	body := g.selections(root, 1+g.IntN(4))
	r := request{Variables: g.variables}
	head := []string{strings.ToLower(root)}
	if g.chance(2) {
		r.OperationName = new("Chosen")
		head = append(head, "Chosen")
		if g.chance(2) {
			g.definitions = append(g.definitions, strings.Fields("query Other { other : orders { id } }"))
		}
	}
	if head = append(head, g.variableDefinitions()...); len(head) == 1 && root == "Query" && g.chance(2) {
		head = nil
	}
	g.definitions = append(g.definitions, append(head, body...))
	g.Shuffle(len(g.definitions), func(i, j int) { g.definitions[i], g.definitions[j] = g.definitions[j], g.definitions[i] })
	r.Query = g.spell(slices.Concat(g.definitions...))
	return r
}

func (g *generator) variableDefinitions() []string {
	if len(g.variables) == 0 {
		return nil
	}
	types := map[string]string{"size": "Int = 2", "flag": "Boolean !"}
	tokens := []string{"("}
	for _, name := range slices.Sorted(maps.Keys(g.variables)) {
		tokens = append(append(tokens, "$", name, ":"), strings.Fields(types[name])...)
	}
	return append(tokens, ")")
}

func (g *generator) spell(tokens []string) string {
	var text strings.Builder
	for _, token := range append(tokens, "") {
		if g.chance(5) {
			text.WriteString(pick(g, gaps))
		} else {
			text.WriteByte(' ')
		}
		text.WriteString(token)
	}
	return text.String()
}

func (g *generator) selections(on string, depth int) []string {
	tokens := []string{"{"}
	for range 1 + g.IntN(3) {
		if depth > 0 && (g.chance(4) || on == "SearchResult" && g.chance(2)) {
			tokens = append(tokens, g.fragment(on, depth-1)...)
		} else {
			tokens = append(tokens, g.field(pick(g, fields[on]), depth)...)
		}
	}
	return append(tokens, "}")
}

// field gives unusual arguments only to a key that is used once, so that fields can always merge.
func (g *generator) field(f field, depth int) []string {
	tokens, value := []string{f.name}, []string{map[string]string{"size": "2", "id": "1", "text": `"EUR"`}[f.takes]}
	switch {
	case g.chance(3) || f.takes == "text" && g.chance(2):
		tokens, value = []string{g.fresh(pick(g, aliases)), ":", f.name}, g.value(f.takes)
	case g.chance(6):
		tokens = []string{f.name, ":", f.name}
	}
	if f.argument != "" {
		tokens = slices.Concat(tokens, []string{"(", f.argument, ":"}, value, []string{")"})
	}
	switch tokens = append(tokens, g.condition()...); {
	case f.result == "":
		return tokens
	case depth == 0:
		return append(tokens, "{", "__typename", "}")
	default:
		return append(tokens, g.selections(f.result, depth-1)...)
	}
}

func (g *generator) value(kind string) []string {
	if kind != "size" {
		return []string{pick(g, texts)}
	}
	if g.chance(2) {
		return []string{pick(g, []string{"0", "-0", "1", "3"})}
	}
	g.variables["size"] = json.RawMessage("1")
	return []string{"$", "size"}
}

func (g *generator) condition() []string {
	if !g.chance(8) {
		return nil
	}
	if g.chance(2) {
		return strings.Fields(pick(g, []string{"@ skip ( if : false )", "@ skip ( if : true )", "@ include ( if : true )"}))
	}
	g.variables["flag"] = json.RawMessage("true")
	return strings.Fields("@ include ( if : $ flag )")
}

func (g *generator) fragment(within string, depth int) []string {
	on := pick(g, append([]string{within}, overlapping[within]...))
	switch {
	case g.chance(4):
		return slices.Concat([]string{"..."}, g.condition(), g.selections(within, depth))
	case g.chance(3):
		return slices.Concat([]string{"...", "on", on}, g.condition(), g.selections(on, depth))
	case len(g.fragments[on]) == 0 || g.chance(2):
		name, body := g.fresh("F"), g.selections(on, depth)
		g.definitions = append(g.definitions, append([]string{"fragment", name, "on", on}, body...))
		g.fragments[on] = append(g.fragments[on], name)
		return append([]string{"...", name}, g.condition()...)
	default:
		return append([]string{"...", pick(g, g.fragments[on])}, g.condition()...)
	}
}
