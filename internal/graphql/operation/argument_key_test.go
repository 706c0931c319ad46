package operation

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"graphquota/internal/graphql/jsonscan"
)

const accounts = `
type Query { users(first: Int): [User], node: Node }
type Mutation { login(email: String): Int, reset(email: String = "Nobody"): Int, order(input: Order): Int }
input Order { shop: ID = 7, lines: [Line] }
input Line { sku: ID, size: String = "M" }
interface Node { secret(pin: ID): Int }
type User implements Node { secret(pin: ID): Int }
type Team implements Node { secret(pin: ID): Int }
`

func keyedAnalyzer(t *testing.T, sdl, field string, paths ...string) Metered {
	o := options(t, sdl)
	o.ArgumentKeys = []ArgumentKey{{field, paths}}
	return NewAnalyzer(o).Metered(nil)
}

// countsOf is keyed by hash.
func countsOf(m Metered, text, variables string) (map[string]int64, error) {
	o, err := m.Analyze([]byte(text), nil)
	if err != nil {
		return nil, err
	}
	price, err := m.Price(o, jsonscan.Value(variables))
	counts := map[string]int64{}
	for _, use := range price.Values {
		counts[use.Hash] += use.Count
	}
	return counts, err
}

var nullHash = valueTuple(make([]byte, len(digest{}))).hash()

func checkCounts(t *testing.T, m Metered, text, variables string, want map[string]int64) {
	t.Helper()
	if got, err := countsOf(m, text, variables); err != nil || !cmp.Equal(want, got) {
		t.Errorf("%.200s with %.200s: error %v (-want +got):\n%s", text, variables, err, cmp.Diff(want, got))
	}
}

func TestEverySpellingOfAValueHasOneCount(t *testing.T) {
	for _, sdl := range []string{"", accounts} {
		m := keyedAnalyzer(t, sdl, "Mutation.login", "email")
		for value, spellings := range map[string]struct{ literals, variables []string }{
			"zoë😀@example.com": {
				[]string{`"ZOË😀@Example.com"`, `" zo\u00eb\ud83d\ude00@example.com\t\n"`, "\"\"\"\r\n   zoë😀@example.com\r\n \"\"\"", `["zoë😀@example.com"]`, `"\u{7A}o\u{000eb}\u{1F600}\u0040example.com\u{a}"`},
				[]string{`"\u00a0zo\u00CB😀@example.com"`, `[["zoë😀@example.com"]]`},
			},
			`"\u{61}\`:                     {[]string{`"\u{22}\\u{61}\u{5c}"`, `""" "\u{61}\ """`}, []string{`"\"\\u{61}\\"`}},
			"1":                            {[]string{`1`, `"1"`, `1.0`, `10e-1`}, []string{`1`, `" 1"`, `1.00`}},
			"0":                            {[]string{`-0`, `0.0`}, []string{`-0.0`}},
			"admin":                        {[]string{`ADMIN`}, []string{`"Admin"`}},
			"οδος":                         {[]string{`"ΟΔΟΣ"`, `"οδοσ"`}, nil},
			"true":                         {[]string{`true`}, []string{`true`}},
			"":                             {[]string{`""`, `""" """`}, []string{`" "`}},
			"a\n b\n\"\"\"":                {[]string{"\"\"\"a\r    b\n   \\\"\"\"\n\"\"\""}, []string{`"a\n b\n\"\"\""`}},
			strings.Repeat("x", 900) + "y": {[]string{`"""` + strings.Repeat("x", 900) + `y"""`}, nil},
		} {
			want := map[string]int64{hashOfValues(value): 1}
			for _, literal := range spellings.literals {
				checkCounts(t, m, "\uFEFF# é\nmutation { login(email: "+literal+") }", "", want)
				checkCounts(t, m, `mutation($e: T = `+literal+`) { login(email: $e) }`, "{}", want)
			}
			for _, variable := range spellings.variables {
				checkCounts(t, m, `mutation($e: T = "other") { login(email: $e) }`, `{"e":"first","\u0065":`+variable+`}`, want)
			}
		}
		checkCounts(t, m, `mutation($e: T, $n: T) { a: login b: login(email: null) c: login(email: $e) d: login(email: $n) e: login(email: []) f: login(email: "null") }`,
			`{"n":null}`, map[string]int64{nullHash: 5, hashOfValues("null"): 1})
	}
}

func TestOnlyAFloatLosesDigits(t *testing.T) {
	const sdl, text = `type Query { f(price: Float, id: ID): Int }`, `{ a: f(price: 9007199254740992, id: 9007199254740992) b: f(price: 9007199254740993, id: 9007199254740993) }`
	checkCounts(t, keyedAnalyzer(t, sdl, "Query.f", "price"), text, "", map[string]int64{hashOfValues("9007199254740992"): 2})
	checkCounts(t, keyedAnalyzer(t, sdl, "Query.f", "id"), text, "", map[string]int64{hashOfValues("9007199254740992"): 1, hashOfValues("9007199254740993"): 1})
}

func TestEachUseCountsUnderItsOwnValue(t *testing.T) {
	a, b := hashOfValues("a"), hashOfValues("b")
	login := keyedAnalyzer(t, accounts, "Mutation.login", "email")
	checkCounts(t, login, `mutation($e: T, $s: T) { x: login(email: "a") ...F ...F z: login(email: "c") @skip(if: $s) } fragment F on Mutation { y: login(email: $e) }`,
		`{"e":"B","s":true}`, map[string]int64{a: 1, b: 2})
	checkCounts(t, login, `mutation($e: T) { login(email: ["a", $e, "A", $missing]) }`, `{"e":"b"}`, map[string]int64{a: 2, b: 1, nullHash: 1})
	checkCounts(t, login, `mutation { reset(email: "a") }`, "", map[string]int64{})

	reset := keyedAnalyzer(t, accounts, "Mutation.reset", "email")
	checkCounts(t, reset, `mutation($e: T) { a: reset b: reset(email: $e) c: reset(email: "nobody") d: reset(email: null) }`, "", map[string]int64{hashOfValues("nobody"): 3, nullHash: 1})

	secret := keyedAnalyzer(t, accounts, "Node.secret", "pin")
	checkCounts(t, secret, `{ users(first: 5) { secret(pin: "a") } node { secret(pin: "a") ... on Team { t: secret(pin: "b") } } }`, "", map[string]int64{a: 6, b: 1})
}

func TestTwoArgumentsMakeOneKey(t *testing.T) {
	m := keyedAnalyzer(t, accounts, "Mutation.order", "input.lines.sku", "input.shop", "input.lines.size")
	want := map[string]int64{hashOfValues("a", "7", "m"): 2, hashOfValues("b", "7", "s"): 1}
	checkCounts(t, m, `mutation($s: T, $l: T) { order(input: {shop: $s, lines: [{sku: "a"}, $l, {size: "M", sku: "a"}]}) }`, `{"l":{"sku":"b","size":"S"}}`, want)
	checkCounts(t, m, `mutation($o: T) { order(input: $o) }`, `{"o":{"shop":"7","lines":[{"sku":"a"},{"sku":"A"},{"sku":"b","size":"s"}]}}`, want)
	if hashOfValues("a", "b") == hashOfValues("b", "a") || hashOfValues("ab", "") == hashOfValues("a", "b") {
		t.Error("different tuples have one hash")
	}
}

func TestAnInputObjectIsOneValueHoweverItIsWritten(t *testing.T) {
	m := keyedAnalyzer(t, accounts, "Mutation.order", "input")
	counts, err := countsOf(m, `mutation($o: T, $v: T) {
		a: order(input: {lines: {sku: 1}}) b: order(input: {lines: [{size: "m", sku: "1"}], shop: 7}) c: order(input: $o)
		d: order(input: {lines: {sku: 2}}) e: order(input: $v) }`, `{"o":{"lines":[{"sku":1,"other":null}]},"v":{"$":0}}`)
	var got []int64
	for _, count := range counts {
		got = append(got, count)
	}
	if slices.Sort(got); err != nil || !slices.Equal(got, []int64{1, 1, 3}) {
		t.Errorf("got the counts %v (error: %v), want 1, 1 and 3", got, err)
	}
}

func TestTooManyValuesAreRefusedQuickly(t *testing.T) {
	const byVariable = `mutation($e: T) { login(email: $e) }`
	list := func(n int) string { return `{"e":[` + strings.TrimSuffix(numbered(n, `"v#",`), ",") + `]}` }
	aliases := func(n int) string { return "mutation {" + numbered(n, `a#: login(email: "v#") `) + "}" }
	m, c := keyedAnalyzer(t, "", "Mutation.login", "email"), &counter{}
	m.meter = c
	for _, request := range [][2]string{{byVariable, list(MaxArgumentValues)}, {aliases(MaxArgumentValues), ""}, {byVariable, `{"e":` + jsonList(`"a"`, 5000) + `}`}} {
		if _, err := countsOf(m, request[0], request[1]); err != nil {
			t.Errorf("%.60s: %v", request, err)
		}
	}
	deep := `{"e":` + strings.Repeat("[", 2000) + strings.Repeat("]", 2000) + `}`
	for _, request := range [][2]string{{byVariable, list(MaxArgumentValues + 1)}, {aliases(MaxArgumentValues + 1), ""}, {byVariable, list(100_000)}, {byVariable, deep}} {
		c.take()
		_, err := countsOf(m, request[0], request[1])
		if limit := 2*lightSteps + 3*len(request[1])/bytesScannedInOneStep; !errors.Is(err, ErrTooLarge) || c.steps > limit && request[1] != deep {
			t.Errorf("%.60s: got %v after %d steps, want ErrTooLarge within %d", request, err, c.steps, limit)
		}
	}
}

func TestMeasuringNeedsNoValueOfAKey(t *testing.T) {
	m := keyedAnalyzer(t, accounts, "User.secret", "pin")
	o := analyze(t, m.analyzer, `query($n: Int, $pin: ID) { users(first: $n) { secret(pin: $pin) } }`)
	if got := fmt.Sprint(o.Variables()); got != "[n]" {
		t.Errorf("the variables to keep are %s, want only n", got)
	}
}

// hashOfValues is the ValueUse.Hash of a key whose arguments have these texts or numbers as their values.
func hashOfValues(values ...string) string {
	var tuple []byte
	for _, value := range values {
		d := digestOfText([]byte(value))
		tuple = append(tuple, d[:]...)
	}
	return valueTuple(tuple).hash()
}
