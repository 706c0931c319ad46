package operation

import (
	"strings"
	"testing"

	"graphquota/internal/graphql/jsonscan"
)

func TestMeasure(t *testing.T) {
	const posts = `{ users(first: 5) { email posts(first: 4) { id } } }`
	const edges = `{ friends(first: 20) { pageInfo { more } edges { node { id } } } }`
	a := NewAnalyzer(options(t, shop))
	for _, c := range []struct {
		name, text, data  string
		clean, withErrors int64
	}{
		{"short lists", posts, `{"users":[{"email":"x","posts":[{"id":1}]},{"email":"y","posts":[]}]}`, 7, 7},
		{"no items", posts, `{"users":[]}`, 1, 1},
		{"a null list", posts, `{"users":null}`, 1, 35},
		{"a null item", posts, `{"users":[null,{"email":"x","posts":[]}]}`, 3, 10},
		{"a null leaf and a missing list", posts, `{"users":[{"email":null}]}`, 3, 7},
		{"null data", posts, `null`, 35, 35},
		{"no data", posts, ``, 35, 35},
		{"more than was estimated", `{ users(first: 2) { id } }`, `{"users":[{},{},{}]}`, 2, 2},
		{"a connection", edges, `{"friends":{"pageInfo":{},"edges":[{"node":{}},{"node":{}}]}}`, 6, 6},
		{"null edges", edges, `{"friends":{"pageInfo":{},"edges":null}}`, 2, 42},
		{"aliases", `{ me: report report: me { id } users { id } }`, `{"me":1,"report":null,"users":[]}`, 500, 501},
		{"an escaped key", `{ report users { id } }`, `{"\u0072eport":1,"users":[]}`, 500, 500},
		{"repeated selections", `{ users { id } ... { users { email } } }`, `{"users":[{"id":1,"email":"x"}]}`, 4, 4},
		{"a skipped selection", `query($s: Boolean) { users { id } users @skip(if: $s) { email } }`, `{"users":[{},{}]}`, 2, 2},
		{"the dearest type", `{ nodes { __typename } }`, `{"nodes":[{"__typename":"User"}]}`, 20, 20},
		{"one key on two types", `{ search { ... on User { x: id } ... on Post { x: owner { id } } } }`, `{"search":[{"x":{}}]}`, 5, 5},
		{"a mutation", `mutation { login { token } }`, `{"login":null}`, 10, 11},
		{"a null object", `{ me { posts { id } } }`, `{"me":null}`, 1, 11},
		{"a null object with a weight", `{ search(first: 1) { ... on Post { owner { email } } } }`, `{"search":[{"owner":null}]}`, 5, 7},
		{"a weighted scalar that holds a list", `{ money }`, `{"money":[]}`, 3, 3},
		{"a null of an abstract type", `{ node { id } nodes(first: 3) { id } }`, `{"node":null,"nodes":[null]}`, 40, 40},
		{"an alias in place of __typename", `{ me { __typename: name posts { id } } }`, `{"me":null}`, 11, 11},
		{"an alias like the router's", `{ me { id__alias_0: posts { id } } }`, `{"me":{"id__alias_0":[]}}`, 11, 11},
		{"a literal condition beside a variable", `query($s: Boolean) { me @include(if: $s) { posts @skip(if: true) { id } } }`, `{"me":{}}`, 11, 11},
		{"a list of inputs", `{ byIDs(ids: [1, 2, 3]) { posts { id } } }`, `{"byIDs":[{"posts":[]},null]}`, 23, 23},
		{"a list of inputs, and no result", `{ byIDs(ids: [1, 2, 3]) { id } }`, `{"byIDs":null}`, 3, 3},
		{"a size of no list", `mutation { login(limit: 40) { user { posts { id } } } }`, `{"login":{"user":{"posts":[]}}}`, 90, 90},
		{"a size of no list, and no result", `mutation { login(limit: 40) { token } }`, `{"login":null}`, 50, 50},
		{"a page without its list", `{ friends(first: 20) { total } }`, `{"friends":{"total":0}}`, 20, 20},
		{"lists of lists", `{ grid(first: 9) { id } }`, `{"grid":[[{},{}],[{}]]}`, 3, 3},
	} {
		o, variables := analyze(t, a, c.text), jsonscan.Value(`{"s":true}`)
		clean, withErrors := measureOf(o, variables, jsonscan.Value(c.data), false), measureOf(o, variables, jsonscan.Value(c.data), true)
		if clean != c.clean || withErrors != c.withErrors {
			t.Errorf("%s: got %d, and %d with errors; want %d and %d", c.name, clean, withErrors, c.clean, c.withErrors)
		}
	}
}

func TestASizeComesBackOnlyFromTheListThatItStoodFor(t *testing.T) {
	const schema = `type Query { a: Int } type Item { id: ID } type Result { items: [Item], ok: Boolean } input Batch { rows: [ID] }
		type Mutation { add(rows: [ID]): Result, addNamed(in: Batch): Result, write(maxTokens: Int): Result, find(count: Int): Result, page(limit: Int): Result }`
	o := options(t, schema)
	o.Lists = map[string]List{
		"Mutation.add": {Arguments: []string{"rows"}}, "Mutation.addNamed": {Arguments: []string{"in.rows"}, Fields: []string{"items"}},
		"Mutation.write": {Arguments: []string{"maxTokens"}}, "Mutation.find": {Arguments: []string{"count"}, Fields: []string{"items"}},
	}
	withSchema := NewAnalyzer(o)
	o.Schema = nil
	for _, a := range []*Analyzer{withSchema, NewAnalyzer(o)} {
		for field, comesBack := range map[string]bool{
			`add(rows: [1, 2, 3])`: false, `add(rows: $rows)`: false, `addNamed(in: {rows: $rows})`: false, `addNamed(in: $in)`: false,
			`write(maxTokens: 4000)`: false, `write(maxTokens: $n)`: false, `find(count: $n)`: true, `page(limit: $n)`: a == withSchema,
		} {
			operation := analyze(t, a, "mutation { f: "+field+" { items { id } } }")
			variables := jsonscan.Value(`{"rows":[1,2,3],"in":{"rows":[1,2,3]},"n":50}`)
			for _, data := range []string{`{"f":{"items":[{"id":1}]}}`, `{"f":null}`} {
				price, measured := priceOf(operation, variables).Cost, measureOf(operation, variables, jsonscan.Value(data), false)
				if (measured < price) != comesBack {
					t.Errorf("%s (schema: %t) costs %d, and %s measures %d", field, a == withSchema, price, data, measured)
				}
			}
		}
	}
}

func TestMeasureIsBounded(t *testing.T) {
	users := func(n int) jsonscan.Value { return jsonscan.Value(`{"users":[` + strings.Repeat(`{},`, n-1) + `{}]}`) }
	a := NewAnalyzer(options(t, shop))
	if got := measureOf(analyze(t, a, doubling(40, "users { id }")), nil, users(3), false); got != 3<<40 {
		t.Errorf("doubled fragments measure %d, want %d", got, 3<<40)
	}
	for text, data := range map[string]jsonscan.Value{
		`{ users(first: 1000000) { id } }`:                              users(maxResponseNodes),
		`{ users(first: 9000) { ` + numbered(2000, "a#: email ") + `}}`: users(2000),
	} {
		if o := analyze(t, a, text); measureOf(o, nil, data, false) != priceOf(o, nil).Cost {
			t.Errorf("%.40s: a response that is too much work must keep its estimate", text)
		}
	}
}
