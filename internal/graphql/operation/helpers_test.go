package operation

import (
	"strconv"
	"strings"
	"testing"

	"graphquota/internal/graphql/jsonscan"
)

// shop has one of each thing that pricing treats apart.
const shop = `
type Query {
  me: User
  user(id: ID): User
  users(first: Int, last: Int): [User]
  recent(limit: Int = 4): [User]
  top: [User] @listSize(assumedSize: 3)
  byIDs(ids: [ID!]): [User] @listSize(slicingArguments: ["ids"])
  find(input: Find = {}): [User] @listSize(slicingArguments: ["input.page.size"], assumedSize: 7)
  friends(first: Int, last: Int): UserConnection
  pages(count: Int): Page @listSize(slicingArguments: ["count"], sizedFields: ["items"])
  node: Node
  nodes(first: Int): [Node]
  search(first: Int): [Result]
  report: Int @cost(weight: 500)
  rebate: Int @cost(weight: -100)
  money: Money
}
type Mutation { login(limit: Int): Session, logout: Boolean }
type Subscription { posted: Post }
input Find { page: Paging, text: String }
input Paging { size: Int = 6 }
scalar Money @cost(weight: 3)
interface Node { id: ID, owner: User }
type User implements Node { id: ID, owner: User, name: String, email: String @cost(weight: 2), posts(first: Int): [Post] }
type Post implements Node { id: ID, owner: User @cost(weight: 4), title: String, tags: [String] }
type Video implements Node @cost(weight: 20) { id: ID, owner: User }
union Result = User | Post
type Session { token: String, user: User, query: Query }
type UserConnection { edges: [UserEdge], nodes(first: Int): [User], pageInfo: PageInfo, total: Int }
type UserEdge { cursor: String, node: User }
type PageInfo { more: Boolean }
type Page { items: [User], others: [User] }
`

// options are the policy's defaults, with a schema unless sdl is empty.
func options(t testing.TB, sdl string) Options {
	t.Helper()
	o := Options{ListSize: 10, ListArguments: []string{"first", "last", "limit"}}
	if sdl != "" {
		var err error
		if o.Schema, err = ParseSchema("schema.graphql", []byte(sdl)); err != nil {
			t.Fatal(err)
		}
	}
	return o
}

type fataler interface {
	Helper()
	Fatalf(format string, args ...any)
}

func analyze(t fataler, a *Analyzer, text string) *Operation {
	t.Helper()
	o, err := a.Metered(nil).Analyze([]byte(text), nil)
	if err != nil {
		t.Fatalf("Analyze(%.300q): %v", text, err)
	}
	return o
}

func must[Value any](value Value, err error) Value {
	if err != nil {
		panic(err)
	}
	return value
}

func priceOf(o *Operation, variables jsonscan.Value) Price {
	return must(Metered{}.Price(o, variables))
}

func measureOf(o *Operation, variables, data jsonscan.Value, hasErrors bool) int64 {
	return must(Metered{}.Measure(o, variables, data, hasErrors))
}

type costCase struct {
	text, variables string
	want            int64
}

func checkCosts(t *testing.T, o Options, cases []costCase) {
	t.Helper()
	a := NewAnalyzer(o)
	for _, c := range cases {
		if got := priceOf(analyze(t, a, c.text), jsonscan.Value(c.variables)).Cost; got != c.want {
			t.Errorf("%.200s with %s costs %d, want %d", c.text, c.variables, got, c.want)
		}
	}
}

// numbered repeats a pattern, with # as the count so far and ^ as the next.
func numbered(count int, pattern string) string {
	var out strings.Builder
	for i := range count {
		out.WriteString(strings.ReplaceAll(strings.ReplaceAll(pattern, "#", strconv.Itoa(i)), "^", strconv.Itoa(i+1)))
	}
	return out.String()
}

// last defines the fragment that ends a chain.
func last(number int, selections string) string {
	return "fragment F" + strconv.Itoa(number) + " on Query{" + selections + "}"
}

// doubling is an operation that expands to 2^levels copies of its selections.
func doubling(levels int, selections string) string {
	return "{...F0}" + numbered(levels, "fragment F# on Query{...F^ ...F^}") + last(levels, selections)
}
