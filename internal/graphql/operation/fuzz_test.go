package operation

import (
	"errors"
	"slices"
	"testing"

	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/lexer"

	"graphquota/internal/graphql/jsonscan"
)

func FuzzPrice(f *testing.F) {
	f.Add(`query($n: Int = 2, $s: Boolean) { friends(first: $n) { nodes { ...F @skip(if: $s) } } } fragment F on Node { x: owner { email } }`,
		`{"n":5,"s":false}`, `{"friends":{"nodes":[{"x":{"email":"e"}},null]}}`)
	f.Add(`query($v: Find = {page: {size: "3"}}) { find(input: $v) { id } byIDs(ids: [1]) { id } }`, `{"v":{"page":{"size":1e3}}}`, `{"find":[[{}],1]}`)
	f.Add("mutation { login(limit: \"\"\"\\\"\"\"\"\"\") # \r { query { search { ... on Post { tags } } } } }", `null`, `{"login":null}`)
	f.Add(onBoth(oneWithReviews+" rank notes { id }", tenAlone+" x: added { y: related { id } ... @defer { y: similar { id } } }"), `{}`, `{"search":[{"x":[{}]}]}`)
	federated := options(f, market)
	federated.Requires = true
	o := options(f, shop)
	o.Fields, o.RootFields, o.Manifest = []string{"User.email", "Node.owner"}, true, parseManifest(f)
	o.ArgumentKeys = []ArgumentKey{{"Query.find", []string{"input.text", "input.page"}}, {"Query.byIDs", []string{"ids"}}}
	analyzers := []*Analyzer{NewAnalyzer(o), NewAnalyzer(options(f, "")), NewAnalyzer(federated)}
	f.Fuzz(func(t *testing.T, text, variablesJSON, dataJSON string) {
		variables, _ := jsonscan.Parse([]byte(variablesJSON))
		data, _ := jsonscan.Parse([]byte(dataJSON))
		for _, a := range analyzers {
			o, err := a.Metered(nil).Analyze([]byte(text), nil)
			if err != nil {
				return
			}
			if _, err := a.Metered(nil).Price(o, variables); errors.Is(err, ErrTooLarge) {
				continue
			}
			price, clean, failed := priceOf(o, variables), measureOf(o, variables, data, false), measureOf(o, variables, data, true)
			if clean < 1 || clean > failed || failed > price.Cost || slices.ContainsFunc(price.Uses, func(u Use) bool { return u.Count < 1 }) {
				t.Errorf("price %v, measured %d, and %d with errors", price, clean, failed)
			}
			o.Breakdown(variables, 20)
		}
	})
}

// FuzzNormalize checks that gqlparser finds our strings, and no comments, in what it is given.
func FuzzNormalize(f *testing.F) {
	f.Add("{ a(s: [\"\"\"x\"\"\"\"y\" \"\"\"\\\"\"\"\"\"\" \"\\\"#\"]) # \x00 \"\r\uFEFFb }")
	f.Fuzz(func(t *testing.T, text string) {
		d, err := parseDocument(unmetered(), []byte(text))
		if err != nil {
			return
		}
		var ours, theirs int
		for _, token := range tokens([]byte(text)) {
			if token[0] == '"' {
				ours++
			}
		}
		for reader := lexer.New(&ast.Source{Input: d.source}); ; {
			token, err := reader.ReadToken()
			if err != nil || token.Kind == lexer.Comment || token.Kind == lexer.BlockString {
				t.Fatalf("%q became %q: %v, %v", text, d.source, token, err)
			}
			if token.Kind == lexer.EOF {
				break
			}
			if token.Kind == lexer.String {
				theirs++
			}
		}
		if ours != theirs {
			t.Errorf("%q has %d strings, and %q has %d", text, ours, d.source, theirs)
		}
	})
}

func FuzzSchema(f *testing.F) {
	f.Add(shop)
	f.Add(`extend schema @link(url: "a/cost/v1", import: [{name: "@cost", as: "@c"}]) type Query { node: Query @c(weight: 1) }`)
	f.Fuzz(func(t *testing.T, sdl string) {
		o := options(t, "")
		o.Schema, _ = ParseSchema("schema.graphql", []byte(sdl))
		if cost := priceOf(analyze(t, NewAnalyzer(o), `{ node { ... on User { owner { id } } } find { id } }`), nil).Cost; cost < 1 {
			t.Errorf("cost %d", cost)
		}
	})
}
