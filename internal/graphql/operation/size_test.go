package operation

import (
	"fmt"
	"strings"
	"testing"

	"graphquota/internal/graphql/jsonscan"
)

const library = `
type Query {
  logs(first: Int = 80, limit: Int): [Book] @listSize(assumedSize: 500, slicingArguments: ["first"])
  few(first: Int): [Book] @listSize(assumedSize: 2)
  twice(a: Int, b: Int): Shelves @listSize(slicingArguments: ["a"], sizedFields: ["left"]) @listSize(slicingArguments: ["b"], sizedFields: ["left", "right"])
  find(first: Int): Answer @listSize(slicingArguments: ["first"], sizedFields: ["hits { rows }"])
  grouped(first: Int): Answer @listSize(slicingArguments: ["first"], sizedFields: ["groups { rows }"])
  wrapped(first: Int): Answer @listSize(slicingArguments: ["first"], sizedFields: ["hits"])
  many(first: Int): [Shelves] @listSize(slicingArguments: ["first"], sizedFields: ["left"])
  unsized(first: Int): Shelves @listSize(sizedFields: ["left"])
  page(limit: Int): BookPage
  either(limit: Int): PageOrError
  shelves(limit: Int): Shelves
  search(page: Paging, first: Int): Shelves
  menu: [Item]
}
type Mutation { add(titles: [String]): Book }
input Paging { size: Int }
type Book { title: String, author: Author }
type Author { name: String }
type Answer { hits: Hits, groups: [Hits] }
type Hits { rows: [Book], others: [Book] }
type Shelves { left(first: Int): [Book], right: [Book] }
type BookPage { items(first: Int): [Book], labels: [String], top: Book }
type Error { message: String }
union PageOrError = BookPage | Error
interface Parent { children: [Item] }
type Item implements Parent { name: String, children: [Item] @listSize(assumedSize: 50) }
`

func TestSizesUnderListSize(t *testing.T) {
	checkCosts(t, options(t, library), []costCase{
		{`{ logs { title } }`, "", 80},
		{`{ logs(first: null) { title } }`, "", 500},
		{`{ logs(first: -1) { title } }`, "", 500},
		{`{ logs(first: "all") { title } }`, "", 500},
		{`{ logs(first: 5, limit: 900) { title } }`, "", 5},
		{`{ logs(first: null, limit: 900) { title } }`, "", 900},
		{`{ logs(first: null, limit: 0) { title } }`, "", 500},
		{`{ few(first: 1) { title } }`, "", 2},
		{`{ few(first: 5000) { title } }`, "", 5000},
		{`query($n: Int) { few(first: $n) { title } }`, `{"n":5000}`, 5000},
		{`query($n: Int) { few(first: $n) { title } }`, "", 2},
		{`{ twice(a: 7) { left(first: 3) { title } } }`, "", 1 + 7},
		{`{ twice(a: 7, b: 3) { left { title } right { title } } }`, "", 1 + 7 + 3},
		{`{ twice(a: 7) { left(first: 900) { title } } }`, "", 1 + 900},
		{`{ twice { left(first: 900) { title } } }`, "", 1 + 900},
		{`{ find(first: 50) { hits { rows { title } others { title } } } }`, "", 2 + 50 + 10},
		{`{ find(first: 50) { groups { rows { title } } } }`, "", 1 + 10*11},
		{`{ grouped(first: 5) { groups { rows { title } } } }`, "", 1 + 5*6},
		{`{ wrapped(first: 50) { hits { rows { title } } } }`, "", 2 + 10},
		{`{ many(first: 5) { left { title } } }`, "", 5 * 6},
		{`{ unsized(first: 30) { left { title } } }`, "", 1 + 30},
		{`query($n: Int) { a: find(first: $n) { ...F } b: find(first: 3) { ...F } } fragment F on Answer { hits { rows { title } } }`, `{"n":40}`, 42 + 5},
	})
}

func TestAPageHandsItsSizeToItsOnlyList(t *testing.T) {
	checkCosts(t, options(t, library), []costCase{
		{`{ page(limit: 20) { items { title } top { title } labels } }`, "", 1 + 20 + 1},
		{`{ page(limit: 20) { top { title } } }`, "", 20 * 2},
		{`{ page(limit: 0) { top { author { name } } } }`, "", 3},
		{`{ page(limit: 20) { items(first: 30) { title } } }`, "", 1 + 30},
		{`{ page { items { title } } }`, "", 1 + 10},
		{`{ shelves(limit: 20) { right { title } } }`, "", 20 * 11},
		{`{ either(limit: 20) { ... on BookPage { items { author { name } } } } }`, "", 1 + 20*2},
	})
}

func TestListsFromThePolicy(t *testing.T) {
	o := options(t, library)
	o.Lists = map[string]List{
		"Parent.children": {Size: new(int64(2))},
		"Mutation.add":    {Arguments: []string{"titles"}},
		"Query.search":    {Arguments: []string{"page.size"}, Fields: []string{"right"}},
		"Query.wrapped":   {Arguments: []string{"first"}, Fields: []string{"hits.others"}},
		"Query.logs":      {Size: new(int64(0))},
	}
	common := []costCase{
		{`mutation { add(titles: ["a", "b", "c"]) { title } }`, "", 13},
		{`mutation($t: [String]) { add(titles: $t) { title } }`, `{"t":["a","b"]}`, 12},
		{`{ search(page: {size: 30}, first: 900) { right { title } } }`, "", 31},
		{`{ wrapped(first: 30) { hits { others { title } } } }`, "", 32},
		{`{ logs(first: null) { title } }`, "", 1},
	}
	checkCosts(t, o, append(common, costCase{`{ menu { children { children { name } } } }`, "", 70}))
	for coordinate, list := range o.Lists {
		if err := o.Schema.CheckList(coordinate, list); err != nil {
			t.Error(err)
		}
	}
	for want, list := range map[string]List{
		`has no argument "first.size"`: {Arguments: []string{"first.size"}},
		`Hits has no field "row"`:      {Fields: []string{"hits { row }"}},
		`Answer.hits is not a list`:    {Fields: []string{"hits"}},
		`is not a selection of fields`: {Fields: []string{"hits."}},
	} {
		if err := o.Schema.CheckList("Query.find", list); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want an error with %q", list, err, want)
		}
	}
	o.Schema = nil
	checkCosts(t, o, common)
}

func TestArgumentsAndInputFieldsCost(t *testing.T) {
	o := options(t, `
type Query { count(fuzzy: Boolean = true @cost(weight: 200), where: Filter, tags: [String] @cost(weight: 2), area: Area, mode: Mode): Int, all: [Query], node: Node }
input Filter { text: String @cost(weight: 5), or: [Filter], plain: Int }
input Area @cost(weight: 30) { radius: Int }
enum Mode @cost(weight: 7) { FAST }
interface Node { links(deep: Boolean @cost(weight: 40)): [Node] }
type Page implements Node { links(deep: Boolean): [Node] }`)
	var cases []costCase
	for _, c := range []struct {
		argument, literal, json string
		want                    int64
	}{
		{"fuzzy", `false`, `false`, 200},
		{"fuzzy", `null`, `null`, 0},
		{"mode", `FAST`, `"FAST"`, 7},
		{"area", `{radius: 1}`, `{"radius":1}`, 30},
		{"tags", `["a", null, "b"]`, `["a",null,"b"]`, 2 + 2*2},
		{"tags", `"a"`, `"a"`, 2},
		{"where", `{plain: 1}`, `{"plain":1}`, 0},
		{"where", `{text: "a", or: [{text: "b"}, {or: {text: "c"}}]}`, `{"te\u0078t":"a","or":[{"text":"b"},{"or":{"text":"c"}}]}`, 15},
	} {
		want := 10 * (1 + c.want)
		cases = append(cases,
			costCase{fmt.Sprintf(`{ all { count(%s: %s) } }`, c.argument, c.literal), "", want},
			costCase{fmt.Sprintf(`query($v: T = %s) { all { count(%s: $v) } }`, c.literal, c.argument), "", want},
			costCase{fmt.Sprintf(`query($v: T) { all { count(%s: $v) } }`, c.argument), `{"v":` + c.json + `}`, want})
	}
	checkCosts(t, o, append(cases,
		costCase{`query($v: T) { a: count b: count(fuzzy: $v) }`, "", 1},
		costCase{`query($v: T) { count(where: {or: [{text: $v}, {text: $v}]}) }`, `{"v":"a"}`, 10},
		costCase{`{ node { links(deep: true) { __typename } } }`, "", 1 + 10 + 40}))

	counted := analyze(t, NewAnalyzer(o), `{ all { count(fuzzy: true) } }`)
	if got := measureOf(counted, nil, jsonscan.Value(`{"all":[{"count":1},{"count":null}]}`), false); got != 2*201 {
		t.Errorf("two items measure %d, want %d", got, 2*201)
	}
}

func TestAFieldPaysForWhatItRequires(t *testing.T) {
	o := options(t, `
type Query { carts: [Cart] }
type Line { text: String }
type Cart {
  lines(first: Int): [Line]
  tax: Int @join__field(graph: A, requires: "lines { text }") @join__field(graph: B, requires: "lines { text }")
  total: Int @join__field(graph: A, requires: "tax lines(first: 3) { ... on Line { text } }")
  offers: [Line] @requires(fields: "tax")
  hen: Line @requires(fields: "egg { text }")
  egg: Line @requires(fields: "hen { text }")
}`)
	checkCosts(t, o, []costCase{{`{ carts { tax total } }`, "", 10}})
	o.Requires = true
	checkCosts(t, o, []costCase{
		{`{ carts { tax } }`, "", 10 * (1 + 10)},
		{`{ carts { total } }`, "", 10 * (1 + 10 + 3)},
		{`{ carts { offers { text } } }`, "", 10 * (1 + 10 + 10)},
		{`{ carts { egg { text } } }`, "", 10 * (1 + 3)},
	})
	if got := measureOf(analyze(t, NewAnalyzer(o), `{ carts { tax } }`), nil, jsonscan.Value(`{"carts":[{"tax":1},{"tax":2}]}`), false); got != 22 {
		t.Errorf("two carts measure %d, want 22", got)
	}
}

// The test tries every combination, and works out what the subgraph is asked for by the rules of GraphQL
// for arguments. A subgraph that gets no size returns its usual page, and one that gets a negative size
// may return the larger of that and the policy's list size.
func TestNoChoiceOfVariablesIsPricedBelowWhatIsAskedFor(t *testing.T) {
	const absent = ""
	forms := []struct {
		// inputs has %s for the default in the schema, and arguments has %s for the value.
		name, inputs, result, path, sizedFields, arguments, selections string
		wrappers                                                       int64
	}{
		{"list", "first: Int%s", "[Item]", "first", "", "first: %s", "id", 0},
		{"connection", "first: Int%s", "Connection", "first", "", "first: %s", "nodes { id }", 1},
		{"page", "first: Int%s", "Page", "first", "", "first: %s", "items { id }", 1},
		{"sized field", "first: Int%s", "Connection", "first", "others", "first: %s", "others { id }", 1},
		{"nested field", "first: Int%s", "Answer", "first", "page { items }", "first: %s", "page { items { id } }", 2},
		{"input object", "in: Input", "[Item]", "in.first", "", "in: {first: %s}", "id", 0},
	}
	values := []string{absent, "null", "-5", "0", "3", "700"}
	tried := 0
	for _, form := range forms {
		for _, schemaDefault := range values {
			for _, assumed := range []int64{unset, 2, 500} {
				usual, withDefault, directive := int64(10), "", fmt.Sprintf("slicingArguments: [%q]", form.path)
				if assumed != unset {
					usual, directive = assumed, fmt.Sprintf("%s, assumedSize: %d", directive, assumed)
				}
				if form.sizedFields != "" {
					directive += fmt.Sprintf(", sizedFields: [%q]", form.sizedFields)
				}
				if schemaDefault != absent {
					withDefault = " = " + schemaDefault
				}
				a := NewAnalyzer(options(t, fmt.Sprintf(`type Query { f(%s): %s @listSize(%s) } input Input { first: Int%s }
					type Item { id: ID } type Connection { nodes: [Item], others: [Item] } type Page { items: [Item] } type Answer { page: Page }`,
					strings.ReplaceAll(form.inputs, "%s", withDefault), form.result, directive, withDefault)))
				for _, variableDefault := range values {
					for _, supplied := range values {
						declared, variables, received := "$n: Int", "{}", schemaDefault
						if variableDefault != absent {
							declared, received = declared+" = "+variableDefault, variableDefault
						}
						if supplied != absent {
							variables, received = `{"n":`+supplied+`}`, supplied
						}
						asked, ok := jsonscan.Value(received).Int()
						if !ok {
							asked = usual
						} else if asked < 0 {
							asked = max(usual, 10)
						}
						text := fmt.Sprintf("query(%s) { f(%s) { %s } }", declared, fmt.Sprintf(form.arguments, "$n"), form.selections)
						if got, want := priceOf(analyze(t, a, text), jsonscan.Value(variables)).Cost, max(form.wrappers+asked, 1); got != want {
							t.Fatalf("%s, @listSize(%s), default %q: %s with %s costs %d, want %d", form.name, directive, schemaDefault, text, variables, got, want)
						}
						tried++
					}
				}
			}
		}
	}
	t.Logf("%d combinations", tried)
}
