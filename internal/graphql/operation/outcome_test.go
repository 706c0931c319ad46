package operation

import (
	"fmt"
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

func TestASurchargeCountsWhatCanBeRead(t *testing.T) {
	o := options(t, outcomeSchema)
	o.Surcharge = true
	operation := analyze(t, NewAnalyzer(o), `{ products(first: 5) { id } }`)
	for items, least := range map[int]int64{2: 2, 9000: 9000, 2 * maxResponseNodes: maxResponseNodes - 10} {
		data := `{"products":[` + strings.Repeat(`{"id":1},`, items-1) + `{"id":1}]}`
		if got := measureOf(operation, nil, jsonscan.Value(data), false); got < least || got > int64(items) {
			t.Errorf("%d items measure %d, want at least %d", items, got, least)
		}
	}
}
