package operation

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"graphquota/internal/graphql/jsonscan"
)

const outcomeSchema = `
type Query { ask(max: Int = 1, input: Ask): String  products(first: Int): [Product] }
input Ask { max: Int }
type Product { id: ID  summary(max: Int): String }
type Mutation { login(email: String, emails: [String]): Result  accounts: [Account] }
type Account { login(email: String): Result }
union Result = Session | Failure
type Session { token: String  note: String }
type Failure { reason: String }`

func TestHolds(t *testing.T) {
	o := options(t, outcomeSchema)
	o.Holds = []HoldRule{{"tokens", "Query.ask", "max", 400}, {"tokens", "Product.summary", "", 7}, {"deep", "Query.ask", "input.max", 3}}
	a := NewAnalyzer(o)
	for _, c := range []struct {
		text, variables string
		tokens, deep    int64
	}{
		{`{ products { id } }`, "", 0, 0},
		{`{ ask }`, "", 400, 3},
		{`{ a: ask(max: 5, input: {max: 9}) ...F } fragment F on Query { b: ask(max: 0) }`, "", 405, 12},
		{`query($n: Int) { ask(max: $n) }`, `{"n":12}`, 12, 3},
		{`query($n: Int = 2) { ask(max: $n) }`, `{"n":null}`, 400, 3},
		{`query($i: Ask) { ask(input: $i) }`, `{"i":{"max":-1}}`, 400, 3},
		{`query($s: Boolean!) { ask @skip(if: $s) }`, `{"s":true}`, 0, 0},
		{`{ products(first: 6) { summary(max: 1) } }`, "", 42, 0},
	} {
		facts := Facts{Holds: priceOf(analyze(t, a, c.text), jsonscan.Value(c.variables)).Holds}
		if facts.Held("tokens") != c.tokens || facts.Held("deep") != c.deep {
			t.Errorf("%s with %s holds %v, want %d and %d", c.text, c.variables, facts.Holds, c.tokens, c.deep)
		}
	}
}

type noMeter struct{}

func (noMeter) Spend(int) error { return nil }

func TestOnlyAValueAtThePathProvesASuccess(t *testing.T) {
	o := options(t, outcomeSchema)
	o.Returns = []ReturnRule{{"Mutation.login", "token"}, {"Account.login", "token"}}
	a := NewAnalyzer(o)
	const token = `{ ... on Session { token } }`
	for _, c := range []struct {
		selections, data string
		want             int64
	}{
		{`login ` + token, `{"login":{"token":"t"}}`, 1},
		{`login ` + token, `{"login":{"token":0}}`, 1},
		{`login ` + token, `{"login":{"token":""}}`, 0},
		{`login ` + token, `{"login":{"token":false}}`, 0},
		{`login ` + token, `{"login":{"token":[]}}`, 0},
		{`login ` + token, `{"login":{"token":{}}}`, 0},
		{`login ` + token, `{"login":null}`, 0},
		{`login ` + token, `{"login":[{"token":"t"},{"token":null}]}`, 0},
		{`login ` + token + ` login ` + token, `{"login":{"token":"t"}}`, 2},
		{`login { ... on Session { token } ... on Failure { token: reason } }`, `{"login":{"token":"wrong"}}`, 0},
		{`login ` + token + ` login { ... on Failure { token: reason } }`, `{"login":{"token":"wrong"}}`, 0},
		{`login { ... on Session { token @skip(if: true) token: note } }`, `{"login":{"token":"wrong"}}`, 0},
		{`login(email: "mine") ` + token + ` login(email: "theirs") ` + token, `{"login":{"token":"t"}}`, 0},
		{`login { ... on Session { __typename: token } }`, `{"login":{"__typename":"Failure"}}`, 0},
		{`login ` + token + ` other: login { ... on Failure { token: reason } }`, `{"login":{"token":"t"},"other":{"token":"wrong"}}`, 1},
		{`accounts { login ` + token + ` }`, `{"accounts":[{"login":{"token":"t"}},{"login":{}},{"login":{"token":"t"}}]}`, 2},
		// Ten accounts are charged for. Those beyond must not pay for the failures.
		{`accounts { login ` + token + ` }`, `{"accounts":[` + strings.Repeat(`{"login":{"token":"t"}},`, 20) + `{"login":null},{},null]}`, 7},
		{`accounts { a: login ` + token + ` b: login { __typename } }`, `{"accounts":[` + strings.Repeat(`{"a":{"token":"t"}},`, 19) + `{"a":{"token":"t"}}]}`, 10},
		{`accounts(first: 2) { login ` + token + ` }`, `{"accounts":[{"login":{"token":"t"}},{},{},{}]}`, 0},
		{`login @stream(initialCount: 1) ` + token, `{"login":[{"token":"t"}]}`, 0},
	} {
		var got int64
		for _, success := range Successes(noMeter{}, priceOf(analyze(t, a, "mutation { "+c.selections+" }"), nil).Proofs, jsonscan.Value(c.data)) {
			got += success.Count
		}
		if got != c.want {
			t.Errorf("%s with %s: %d uses come back, want %d", c.selections, c.data, got, c.want)
		}
	}
}

func TestProofsAreBounded(t *testing.T) {
	o := options(t, outcomeSchema)
	o.Returns = []ReturnRule{{"Mutation.login", "token"}}
	text := "mutation { ...F40 } fragment F0 on Mutation { login { ... on Session { token } } }"
	var fragments strings.Builder
	for i := range 40 {
		fmt.Fprintf(&fragments, " fragment F%d on Mutation { ...F%d ...F%[2]d }", i+1, i)
	}
	if price := priceOf(analyze(t, NewAnalyzer(o), text+fragments.String()), nil); len(price.Proofs) != maxProofs || price.Uses[0].Count != 1<<40 {
		t.Errorf("got %d proofs for %v", len(price.Proofs), price.Uses)
	}
}

func TestPaddingHidesNothingFromASurcharge(t *testing.T) {
	o := options(t, shop)
	o.Surcharge = true
	a := NewAnalyzer(o)
	list := func(count int, item string) string { return "[" + strings.Repeat(item+",", count-1) + item + "]" }
	const wanted = `users(first: 1) { email posts(first: 1) { owner { id } } }`
	users := `"users":` + list(1000, `{"email":"}\"","id":{"posts":[{}]},"posts":[{"owner":{}},{"owner":{}}]}`)
	for name, c := range map[string]struct {
		padding, data string
		cost          int64
	}{
		"nothing":                    {`me { id }`, `"me":{}`, 1},
		"many objects":               {`top { id }`, `"top":` + list(maxResponseNodes, "{}"), maxResponseNodes},
		"empty lists":                {`top { id }`, `"top":` + list(maxResponseNodes, "[]"), 0},
		"selections that do not run": {`top { ` + numbered(1000, "a#: email @skip(if: $s) ") + `}`, `"top":` + list(1000, "{}"), 1000},
		"many places":                {numbered(30, "a#: me { ...Wide } "), numbered(30, `"a#":{},`) + `"a0":` + list(maxResponseNodes, "[]"), 30},
	} {
		text := `query($s: Boolean!) { ` + c.padding + wanted + ` }`
		if strings.Contains(text, "Wide") {
			text += `fragment Wide on User { ` + numbered(1000, "b#: posts(first: 0) { id } ") + `}`
		}
		operation := analyze(t, a, text)
		if got, want := measureOf(operation, jsonscan.Value(`{"s":true}`), jsonscan.Value("{"+c.data+","+users+"}"), false), c.cost+13_000; got != want {
			t.Errorf("padded with %s, the response measures %d, want %d", name, got, want)
		}
	}
}

func FuzzATallyDoesNotDependOnHowItsBytesArrive(f *testing.F) {
	o := analyze(f, NewAnalyzer(options(f, shop)), `{ report users { email posts { owner { id } } } }`)
	f.Add(`data: {"data":{"report":[1],"users":[[{"email":"\"{","x":[{"posts":[{}]}]}],null,{"posts":[{"owner":{}}]}]}} {"data":{"report":1}}`)
	f.Add(`{"incremental":[{"data":{"posts":[{}]},"items":[1,{"email":null}]}]]}}{,"`)
	f.Fuzz(func(t *testing.T, text string) {
		whole, bytewise := Metered{}.Tally(o, nil, false), Metered{}.Tally(o, nil, false)
		whole.Add([]byte(text))
		for piece := range slices.Chunk([]byte(text), 1) {
			bytewise.Add(piece)
		}
		if whole.Cost() != bytewise.Cost() || whole.Cost() < 0 {
			t.Errorf("at once it counts %d, and byte by byte %d", whole.Cost(), bytewise.Cost())
		}
	})
}
