package operation

import (
	"slices"
	"strings"
	"testing"
)

func TestDirectivesAreFoundUnderTheirLinkedNames(t *testing.T) {
	const url = `url: "https://specs.apollo.dev/cost/v0.1"`
	for _, c := range []struct{ link, cost, listSize string }{
		{url, "cost", "cost__listSize"},
		{url + `, import: ["@cost", "@listSize"]`, "cost", "listSize"},
		{url + `, import: [{name: "@cost", as: "@price"}, {name: "@listSize", as: "@page"}]`, "price", "page"},
		{url + `, import: {name: "@listSize"}`, "cost", "listSize"},
		{url + `, as: "demand"`, "demand", "demand__listSize"},
		{`url: "https://specs.apollo.dev/federation/v2.9"`, "federation__cost", "federation__listSize"},
	} {
		sdl := `extend schema @link(` + c.link + `) type Query { a: [Int] @` + c.cost + `(weight: 7) @` + c.listSize + `(assumedSize: 3) }`
		t.Run(c.link, func(t *testing.T) { checkCosts(t, options(t, sdl), []costCase{{`{ a }`, "", 21}}) })
	}
	renamed := `extend schema @link(` + url + `, import: [{name: "@cost", as: "@price"}]) type Query { a: Int @cost(weight: 7) }`
	checkCosts(t, options(t, renamed), []costCase{{`{ a }`, "", 1}})
}

func TestPlainSDL(t *testing.T) {
	const sdl = `schema { query: Root mutation: Change }
"""Only extended."""
interface Lister { items(count: Int): [Item] @listSize(slicingArguments: "count") }
type Root implements Lister @key(fields: "id") { items(count: Int): [Item] }
extend type Root { page: Page @listSize(assumedSize: 4, sizedFields: ["found { id }"]), lonely: Lonely }
extend type Change { save: Int @cost(weight: "2.5") }
interface Lonely { items: [Item] }
type Page { found: [Item] }
type Item { id: ID }
extend type Item @cost(weight: 2)
`
	for _, saved := range []string{sdl, "\uFEFF" + strings.ReplaceAll(sdl, "\n", "\r\n")} {
		o := options(t, saved)
		checkCosts(t, o, []costCase{
			{`{ items(count: 30) { id } }`, "", 60},
			{`{ page { found { id } } }`, "", 9},
			{`{ lonely { items { id } } }`, "", 21},
			{`mutation { save }`, "", 13},
		})
		want := []string{"Change.save", "Item.id", "Lister.items", "Lonely.items", "Page.found", "Root.items", "Root.lonely", "Root.page"}
		if got := o.Schema.Fields(); !slices.Equal(got, want) || o.Schema.Subgraphs() != nil {
			t.Errorf("fields %v and subgraphs %v, want %v and none", got, o.Schema.Subgraphs(), want)
		}
		for coordinate, want := range map[string]bool{"Root.page": true, "Root.__schema": true, "Query.page": false, "Item.name": false, "Item": false} {
			if o.Schema.HasField(coordinate) != want {
				t.Errorf("HasField(%s) is not %t", coordinate, want)
			}
		}
	}
}

func TestSubgraphs(t *testing.T) {
	const sdl = `type Query { a: Int } enum join__Graph { B @join__graph(name: "legacy-b", url: "") A @join__graph(name: "a", url: "") }`
	if got := options(t, sdl).Schema.Subgraphs(); !slices.Equal(got, []string{"a", "legacy-b"}) {
		t.Errorf("got %v", got)
	}
}

func TestSchemaErrorsSayWhere(t *testing.T) {
	for sdl, want := range map[string]string{
		"":                       "s.graphql:1:1: the schema has no Query type",
		"type Query {\n  a: \n}": "s.graphql:3:1: Expected Name",
		`type Query { a: Int @listSize(sizedFields: "b {") }`: `s.graphql:1:22: sizedFields: "b {" is not a selection of fields`,
		`type Query { a: Int @requires(fields: "...F") }`:     `s.graphql:1:22: requires: "...F" is not a selection of fields`,
		"query { a }":                            "s.graphql:1:1: Unexpected Name",
		"type Query {\n  a: [User]\n}":           "s.graphql:2:7: the type User is not defined",
		"type Query { a: Int\n a: Int }":         "s.graphql:2:2: the field Query.a is defined twice",
		"type Query { a: Int @cost(weight: x) }": "s.graphql:1:35: expected a number, found x",
	} {
		if _, err := ParseSchema("s.graphql", []byte(sdl)); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", sdl, err, want)
		}
	}
}
