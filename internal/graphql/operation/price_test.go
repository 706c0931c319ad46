package operation

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"graphquota/internal/graphql/jsonscan"
)

func TestCostWithoutASchema(t *testing.T) {
	checkCosts(t, options(t, ""), []costCase{
		{`{ users(first: 100) { posts(first: 10) { title } } }`, "", 1100},
		{`{ __typename }`, "", 1},
		{`{ a { b { c } } }`, "", 2},
		{`{ a { id } a { id } b: a { id } }`, "", 3},
		{`{ users(first: 3, last: 8) { id } }`, "", 8},
		{`{ node { ... on A { a { id } } ... on B { b { id } } } }`, "", 3},
		{`{ users(first: 50) { pageInfo { more } edges { node { id } } } }`, "", 102},
		{`{ users(first: 50) { ...F } } fragment F on C { nodes { id } }`, "", 51},
		{`{ users(first: 50) { nodes: owner { id } } }`, "", 100},
		{`{ users(first: 50) { owner { id } nodes @skip(if: true) { id } } }`, "", 100},
		{`mutation { a b { id } }`, "", 21},
		{`mutation { ... { a(first: 5) { id } } }`, "", 15},
		{`mutation { a(first: 0) { id } }`, "", 11},
		{`subscription { a { id } }`, "", 1},
	})
}

func TestCostWithASchema(t *testing.T) {
	checkCosts(t, options(t, shop), []costCase{
		{`{ users { id } }`, "", 10},
		{`{ users(first: 5) { email } }`, "", 15},
		{`{ recent { id } }`, "", 4},
		{`{ top { id } }`, "", 3},
		{`{ money }`, "", 3},
		{`{ report rebate }`, "", 500},
		{`{ byIDs(ids: [1, 2, 3]) { id } }`, "", 3},
		{`{ report byIDs(ids: 0) { id } }`, "", 501},
		{`query($v: [ID!]) { byIDs(ids: $v) { id } }`, `{"v":["a","b"]}`, 2},
		{`{ friends(first: 50) { pageInfo { more } edges { node { email } } nodes { id } } }`, "", 2 + 50*4 + 50},
		{`{ friends { nodes { id } } }`, "", 11},
		{`{ friends(first: 50) { nodes(first: 70) { id } } }`, "", 71},
		{`{ pages(count: 30) { items { id } others { id } } }`, "", 41},
		{`{ pages(count: 30) { others { id } } }`, "", 11},
		{`{ node { id } }`, "", 20},
		{`{ search(first: 2) { ... on User { email } ... on Post { owner { id } } } }`, "", 10},
		{`{ search(first: 1) { ... on Node { owner { id } } ... on User { email posts { id } } } }`, "", 14},
		{`{ me { ... on Node { ... on Post { owner { id } } } } }`, "", 1},
		{`mutation { login { query { report } } }`, "", 512},
	})
}

func TestWhatTheSchemaLacksIsPricedAsWithoutOne(t *testing.T) {
	checkCosts(t, options(t, shop), []costCase{
		{`{ added(first: 100) { posts(first: 10) { title } } }`, "", 1100},
		{`{ search(first: 1) { ... on Added { things(first: 40) { id } } } }`, "", 41},
		{`{ money { things(first: 40) { id } } }`, "", 43},
	})
}

func TestSizesFromVariables(t *testing.T) {
	const plain, defaulted = `query($n: Int) { recent(limit: $n) { id } }`, `query($n: Int = 30) { recent(limit: $n) { id } }`
	checkCosts(t, options(t, shop), []costCase{
		{plain, `{"n":25}`, 25},
		{plain, `{}`, 4},
		{plain, `null`, 4},
		{plain, `{"N":25}`, 4},
		{plain, `{"n":null}`, 10},
		{plain, `{"n":1,"\u006e":25}`, 25},
		{defaulted, ``, 30},
		{defaulted, `{"n":2}`, 2},
		{defaulted, `{"n":null}`, 10},
		{`query($a: Int, $b: Int) { users(first: $a, last: $b) { id } }`, `{"a":2}`, 2},
	})
	checkCosts(t, options(t, ""), []costCase{{plain, `{}`, 10}})
}

func TestSizesInsideInputObjects(t *testing.T) {
	const whole = `query($v: Find) { find(input: $v) { id } }`
	checkCosts(t, options(t, shop), []costCase{
		{`{ find { id } }`, "", 7},
		{`{ find(input: {page: {}}) { id } }`, "", 6},
		{`{ find(input: {page: {size: 40}}) { id } }`, "", 40},
		{`{ find(input: {page: null}) { id } }`, "", 7},
		{`query($p: Paging = {size: 9}) { find(input: {page: $p}) { id } }`, "", 9},
		{whole, `{"v":{"page":{"size":1,"size":40}}}`, 40},
		{whole, `{"v":{"page":{}}}`, 6},
		{whole, `{"v":{"text":"x"}}`, 7},
	})
}

func TestOddSizesAreNotCheap(t *testing.T) {
	sizes := map[string]int64{
		`-1000`: 10, `-0.5`: 10, `null`: 10, `true`: 10, `"all"`: 10, `"NaN"`: 10, `{}`: 10,
		`99.5`: 100, `1e3`: 1000, `"250"`: 250, `" 250 "`: 250, `"\u00325"`: 25, `"0x100"`: 256, `"0250"`: 250,
		`1e999`: math.MaxInt64, `99999999999999999999`: math.MaxInt64, `"Infinity"`: math.MaxInt64,
		`"` + strings.Repeat("0", 500) + `9"`: math.MaxInt64,
	}
	cases := []costCase{{"{ users(first: \"\"\"\n 250\n\"\"\") { id } }", "", 250}}
	for size, want := range sizes {
		cases = append(cases,
			costCase{`{ users(first: ` + size + `) { id } }`, "", want},
			costCase{`query($n: Size = ` + size + `) { users(first: $n) { id } }`, "", want},
			costCase{`query($n: Size) { users(first: $n) { id } }`, `{"n":` + size + `}`, want})
	}
	checkCosts(t, options(t, ""), cases)
}

func TestNegativeAndHugePageSizes(t *testing.T) {
	const huge = `users(first: 2147483647) { posts(first: 2147483647) { owner { posts(first: 2147483647) { id } } } }`
	checkCosts(t, options(t, shop), []costCase{
		{`{ users(first: -1000) { id } report }`, "", 510},
		{`{ ` + huge + ` }`, "", math.MaxInt64},
		{`{ a: ` + huge + ` b: ` + huge + ` report }`, "", math.MaxInt64},
	})
}

func TestSkipAndInclude(t *testing.T) {
	const both = `query($s: Boolean, $i: Boolean = false) { me { id } ...F @skip(if: $s) @include(if: $i) } fragment F on Query { report }`
	checkCosts(t, options(t, shop), []costCase{
		{`{ report @skip(if: true) }`, "", 1},
		{`{ report @skip(if: false) @include(if: true) }`, "", 500},
		{`{ ... @include(if: false) { report } }`, "", 1},
		{`{ report @skip(if: "true") @other(if: true) }`, "", 500},
		{both, `{}`, 1},
		{both, `{"i":true}`, 501},
		{both, `{"i":true,"s":true}`, 1},
		{both, `{"i":null,"s":"true"}`, 501},
	})
}

func TestWeightsFromThePolicy(t *testing.T) {
	weights := map[string]int64{"Query.report": 7, "Node.owner": 30, "Video.owner": 2, "Query.me": -5, "Mutation.login": 40}
	o := options(t, shop)
	o.Weights = weights
	checkCosts(t, o, []costCase{
		{`{ report }`, "", 7},
		{`{ report me { id } }`, "", 7},
		{`{ user { owner { id } } }`, "", 31},
		{`{ node { ... on Video { owner { id } } } }`, "", 22},
	})
	o.Schema = nil
	checkCosts(t, o, []costCase{{`mutation { ... on Mutation { x: login } }`, "", 50}})
}

func TestUses(t *testing.T) {
	for _, c := range []struct {
		sdl, text, variables string
		want                 []Use
	}{
		{"", `mutation { a: login b: login ...F } fragment F on Root { c: login }`, "", []Use{{"Mutation.login", 3}}},
		{"", `mutation { login(limit: 0) }`, "", []Use{{"Mutation.login", 1}}},
		{"", `mutation { login(limit: 9) }`, "", []Use{{"Mutation.login", 1}}},
		{"", `mutation { login: logout }`, "", nil},
		{"", `{ login }`, "", nil},
		{"", `mutation($s: Boolean) { login @skip(if: $s) }`, `{"s":true}`, nil},
		{shop, `{ users(first: 5) { email e: email } }`, "", []Use{{"User.email", 10}}},
		{shop, `{ users(first: 0) { email } }`, "", []Use{{"User.email", 1}}},
		{shop, `query($n: Int) { friends(first: $n) { nodes { email } } }`, `{"n":8}`, []Use{{"User.email", 8}}},
		{shop, `{ nodes(first: 3) { owner { email } } }`, "", []Use{{"Post.owner", 3}, {"User.email", 3}}},
		{shop, `{ newerThanTheSchema(first: 4) { author { email login } } }`, "", []Use{{"User.email", 4}}},
		{shop, `{ __schema { types { id } } }`, "", nil},
		{"", `{ users { email report } }`, "", nil},
		{shop, `{ me { id } }`, "", []Use{{"Node.id", 1}}},
		{shop, `{ search(first: 2) { ... on User { id } ... on Post { id } } }`, "", []Use{{"Node.id", 2}}},
		{shop, `mutation { login { query { report } } }`, "", []Use{{"Mutation.login", 1}, {"Query.report", 1}}},
	} {
		o := options(t, c.sdl)
		o.Fields = []string{"Mutation.login", "User.email", "Post.owner", "Node.id", "Query.report"}
		got := priceOf(analyze(t, NewAnalyzer(o), c.text), jsonscan.Value(c.variables)).Uses
		if diff := cmp.Diff(c.want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", c.text, diff)
		}
	}
}

func TestRootFieldsAreWatchedForRecording(t *testing.T) {
	o := options(t, "")
	o.RootFields, o.Fields = true, []string{"Query.b"}
	a := NewAnalyzer(o)
	got := priceOf(analyze(t, a, `{ __typename b x: a { c } ... { a } }`), nil).Uses
	if diff := cmp.Diff([]Use{{"Query.a", 2}, {"Query.b", 1}}, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	got = priceOf(analyze(t, a, "{"+numbered(100, "f# ")+"b }"), nil).Uses
	if len(got) != maxRootFields+1 || !slices.Contains(got, Use{"Query.b", 1}) {
		t.Errorf("a field that the policy names must be watched after any number of others, got %v", got)
	}
}

func TestVariablesAreThoseThatMatter(t *testing.T) {
	o := analyze(t, NewAnalyzer(options(t, shop)), `query($id: ID, $n: Int, $s: Boolean) { user(id: $id) { posts(first: $n) @skip(if: $s) { id } } }`)
	if got := slices.Sorted(slices.Values(o.Variables())); !slices.Equal(got, []string{"n", "s"}) {
		t.Errorf("got %v, want n and s", got)
	}
}
