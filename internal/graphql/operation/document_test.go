package operation

import (
	"errors"
	"math"
	"strings"
	"testing"
)

func TestShapeIsTheRouters(t *testing.T) {
	a := NewAnalyzer(Options{})
	for text, want := range map[string]Shape{
		`{ a }`:                               {Depth: 1, Height: 1, RootFields: 1},
		`{ a { b { c } } d }`:                 {Depth: 3, Height: 4, RootFields: 2},
		`{ a { b } a { b } }`:                 {Depth: 2, Height: 3, RootFields: 1},
		`{ x: a x: a a }`:                     {Depth: 1, Height: 2, Aliases: 2, RootFields: 2},
		"{ f(s: \"é😀\") a # é\r\n , : a }":    {Depth: 1, Height: 2, Aliases: 1, RootFields: 2},
		`{ a @skip(if: true) { b } }`:         {Depth: 2, Height: 2, RootFields: 1},
		`{ a ... { a b } }`:                   {Depth: 1, Height: 3, RootFields: 2},
		`{ ...F ...F } fragment F on Q {x:a}`: {Depth: 1, Height: 2, Aliases: 2, RootFields: 1},
		doubling(40, "x: a"):                  {Depth: 1, Height: math.MaxUint32, Aliases: math.MaxUint32, RootFields: 1},
		`{ a { ...F } ... { ...F } } fragment F on Q { b ... { c } }`: {Depth: 2, Height: 5, RootFields: 3},
	} {
		if got := analyze(t, a, text).Shape; got != want {
			t.Errorf("%.80q: got %+v, want %+v", text, got, want)
		}
	}
}

// Each text has a number of root fields that depends on where its comments and strings end.
func TestTextIsSplitAsTheRouterSplitsIt(t *testing.T) {
	a := NewAnalyzer(Options{})
	for text, want := range map[string]int64{
		"{ a # comment\r b }":                      2,
		"{ a # \x00 b \x0b c \x1f d\n }":           1,
		"{ a # \u2028 b \u0085 c\n }":              1,
		"{ a # \"\"\"\n b # \"\"\"\n }":            2,
		"{ a } # no line break":                    1,
		"\uFEFF{ a\uFEFFb,c }":                     3,
		`{ a(s: "#") b }`:                          2,
		`{ a(s: "\\") b(s: "") }`:                  2,
		`{ a(s: "\") b(s: ") }`:                    1,
		"{ a(s: \"\x01\x7f\") b(s: \"\nx\") }":     2,
		`{ a(s: """\""") b(s: """) }`:              1,
		`{ a(s: """\\""") b(s: """) }`:             1,
		`{ a(s: """""") b(s: """\"""""") }`:        2,
		`{ a(s: ["""x"""""]) b(s: [""]) }`:         2,
		`{ a(s: ["""x""""]) b(s: ["]) }`:           1,
		`{ a(s: ["""x""""""]) b(s: ["""]) }`:       1,
		"{ a(s: \"\"\"\x00 \\u12 \\ #\n\"\"\") b}": 2,
		`{ a(n: [1.5e+3-2]) b }`:                   2,
	} {
		if got := analyze(t, a, text).Shape.RootFields; got != want {
			t.Errorf("%q has %d root fields, want %d", text, got, want)
		}
	}
}

func TestWhatIsAmbiguousOrBrokenIsUnreadable(t *testing.T) {
	a := NewAnalyzer(options(t, shop))
	for text, want := range map[string]string{
		``:                                     "no operation",
		`fragment F on Q { a }`:                "no operation",
		"{\n  a(s: \"\"\"\n\"\"\")\n  b( }":    "4:6: Expected Name",
		`{ a(s: "open) }`:                      "1:",
		`{ a(s: """open\""") }`:                "1:",
		"{ a \x00 }":                           "1:",
		"{ a\u00a0b }":                         "1:4: Expected Name, found text that is not GraphQL",
		`{ users(first) { id } }`:              "Expected :",
		`{ a } type Query { a: Int }`:          `Unexpected Name "type"`,
		`"x" fragment on Q { a } { ...F }`:     "Unexpected",
		`{ a } query B { b }`:                  "must be the only one",
		`query A { a } query B { b }`:          "no operationName",
		`query A { a } mutation A { b }`:       `operation "A" is given twice`,
		`query($n: Int = 1, $n: Int = 9) {a}`:  `variable "n" is given twice`,
		`{ users(first: 1, first: 99) {id} }`:  `argument "first" is given twice`,
		`{ a @skip(if: true, if: false) }`:     `argument "if" is given twice`,
		`{ a @skip(if:true) @skip(if:false) }`: "given twice",
		`{ ...F }`:                             `"F" is not defined`,

		`{ find(input: {page: {size: 1, size: 99}}) { id } }`:             `input field "size" is given twice`,
		`{ ...F } fragment F on Q { a } fragment F on Q { b }`:            `fragment "F" is given twice`,
		`{ ...F } fragment F on Q { a { ...G } } fragment G on Q {...F }`: `"F" spreads itself`,
	} {
		_, err := a.Metered(nil).Analyze([]byte(text), nil)
		if err == nil || errors.Is(err, ErrTooLarge) || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want an error with %q", text, err, want)
		}
	}
}

func TestErrorsHaveAPosition(t *testing.T) {
	a := NewAnalyzer(Options{})
	for text, want := range map[string][2]int{
		"{\r\n a\r\n b( }":                          {3, 5},
		"{\r a(s: \"\"\"\r\"\"\") b( }":             {3, 9},
		"\uFEFF{ a(s: \"é😀\") b( }":                 {1, 17},
		"{ a(s: \"open\n) b(s: \"x\") }":            {1, 8},
		"# é\n{ a ...F }":                           {2, 8},
		"{ a(x: 1,\n  x: 2) }":                      {2, 3},
		"query A { a }\nquery A { b }":              {2, 1},
		"{" + strings.Repeat("a ", MaxTokens) + "}": {0, 0},
	} {
		_, err := a.Metered(nil).Analyze([]byte(text), nil)
		if line, column, ok := Position(err); err == nil || [2]int{line, column} != want || ok != (line > 0) {
			t.Errorf("%.40q: %v is at %d:%d, want %v", text, err, line, column, want)
		}
	}
}

func TestOperationNameChooses(t *testing.T) {
	a, text := NewAnalyzer(Options{}), []byte(`query A { a } mutation B { b } subscription C { c }`)
	for name, want := range map[string]Kind{"A": Query, "B": Mutation, "C": Subscription} {
		if o, err := a.Metered(nil).Analyze(text, []byte(name)); err != nil || o.Kind != want || o.Name != name {
			t.Errorf("%s: got %+v, %v; want a %s", name, o, err, want)
		}
	}
	for _, text := range []string{string(text), `query A { a }`, `{ a }`} {
		if _, err := a.Metered(nil).Analyze([]byte(text), []byte("a")); err == nil {
			t.Errorf("%s: an unknown operationName chose something", text)
		}
	}
}

func TestIntrospectionAndDefer(t *testing.T) {
	a := NewAnalyzer(Options{})
	for text, want := range map[string][2]bool{
		`{ __schema { types { name } } x: __typename }`:  {true, false},
		`{ ...F } fragment F on Query { __typename }`:    {true, false},
		`{ __schema: users { id } }`:                     {false, false},
		`{ __typename ... { ... { users } } }`:           {false, false},
		`{ a { ...F } } fragment F on A {... @defer{b}}`: {false, true},
		`{ a(s: "@defer") }`:                             {false, false},
	} {
		if o := analyze(t, a, text); [2]bool{o.Introspection, o.Defers} != want {
			t.Errorf("%s: introspection %t and defers %t, want %v", text, o.Introspection, o.Defers, want)
		}
	}
}

func TestLimits(t *testing.T) {
	fields := func(n int) string { return "{" + strings.Repeat("a ", n-2) + "}" }
	nested := func(n int) string { return strings.Repeat("{a", n) + strings.Repeat("}", n) }
	padded := func(n int) string { return "{a}" + strings.Repeat("\n", n-3) }
	named := func(n int) string { return "{" + strings.Repeat("a", n) + "}" }
	chained := func(n int) string { return "{...F0}" + numbered(n-2, "fragment F# on Q{...F^}") + last(n-2, "a") }
	a := NewAnalyzer(Options{})
	for _, c := range []struct {
		text  func(int) string
		limit int
	}{{fields, MaxTokens}, {nested, MaxNesting}, {padded, MaxBytes}, {named, MaxName}, {chained, MaxNesting}} {
		analyze(t, a, c.text(c.limit))
		if _, err := a.Metered(nil).Analyze([]byte(c.text(c.limit+1)), nil); !errors.Is(err, ErrTooLarge) {
			t.Errorf("%.20q: one past %d gave %v, want ErrTooLarge", c.text(c.limit), c.limit, err)
		}
	}
	// Spread from the far end first, no walk of this chain is ever deep.
	backwards := "{" + numbered(1000, "...F^ ") + "}" + numbered(1000, "fragment F^ on Q{...F#}") + last(0, "a")
	if _, err := a.Metered(nil).Analyze([]byte(backwards), nil); !errors.Is(err, ErrTooLarge) {
		t.Errorf("a long chain gave %v, want ErrTooLarge", err)
	}
}
