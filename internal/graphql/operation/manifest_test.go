package operation

import (
	"slices"
	"strings"
	"testing"
)

const manifestHead = `{"format": "apollo-persisted-query-manifest", "version": 1, "operations": `

const manifestJSON = "\uFEFF" + manifestHead + "\r\n" + `[
 {"id": "1", "name": "Find", "type": "query", "body": "query Q($n: Int = 1) { a(s: \"x y\", o: {n: $n}) { ...F } } fragment F on A { b c }"},
 {"id": "2", "body": "query Unnamed { a }"},
 {"id": "3", "name": "Short", "body": "{ short }"},
 {"id": "4", "name": "Cheap", "body": "query Cheap { a } query Find { b }"},
 {"id": "5", "name": "Web", "clientName": "web", "body": "{ web }"},
 {"id": "5", "name": "App", "clientName": "app", "body": "{ app }"},
 {"id": "5", "name": "App", "clientName": "tv", "body": "{ app }"},
 {"id": "6", "name": "Alias", "clientName": "web", "body": "query Twice { a }"},
 {"id": "6", "name": "Twice", "clientName": "app", "body": "query Twice {a}"}
]}`

func parseManifest(t testing.TB) *Manifest {
	t.Helper()
	m, err := ParseManifest("manifest.json", []byte(manifestJSON))
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func TestManifestByID(t *testing.T) {
	m := parseManifest(t)
	for id, want := range map[string]string{"3": "{ short }", "6": "query Twice {a}", "5": "", "7": ""} {
		if text, ok := m.Text(id); string(text) != want || ok != (want != "") {
			t.Errorf("Text(%s) = %q, %t; want %q", id, text, ok, want)
		}
	}
	if got, want := m.Names(), []string{"App", "Cheap", "Find", "Short", "Twice", "Unnamed", "Web"}; !slices.Equal(got, want) {
		t.Errorf("names %v, want %v", got, want)
	}
}

func TestManifestByDocument(t *testing.T) {
	const absent = "(not persisted)"
	a := NewAnalyzer(Options{Manifest: parseManifest(t)})
	for _, c := range []struct{ text, operationName, want string }{
		{"fragment F on A{b,c}# note\r\n\uFEFFquery Q($n:Int=1){a(s:\"x y\"o:{n:$n}){...F}}", "Q", "Find"},
		{"query Q($n: Int = 1) { a(s: \"\"\"\n  x y\n\"\"\", o: {n: $n}) { ...F } } fragment F on A { b c }", "", "Find"},
		{`query Q($n: Int = 1) { a(s: "x  y", o: {n: $n}) { ...F } } fragment F on A { b c }`, "", absent},
		{`query Q($n: Int = 9) { a(s: "x y", o: {n: $n}) { ...F } } fragment F on A { b c }`, "", absent},
		{`query Q($n: Int = 1) { a(s: "x y", o: {n: $n}) { ...F } } fragment F on A { bc }`, "", absent},
		{`query Find { a }`, "", absent},
		{`query Unnamed { a }`, "", "Unnamed"},
		{`query Unnamed { a } query Mine { b }`, "Mine", absent},
		{`query Unnamed { a } query Mine { b }`, "Unnamed", absent},
		{`query { short }`, "", "Short"},
		{`mutation { short }`, "", absent},
		{`query Cheap { a } query Find { b }`, "Cheap", "Cheap"},
		{`query Cheap { a } query Find { b }`, "Find", ""},
		{`{ web }`, "", "Web"},
	} {
		o, err := a.Metered(nil).Analyze([]byte(c.text), []byte(c.operationName))
		if err != nil {
			t.Fatal(err)
		}
		got := o.PersistedName
		if !o.Persisted {
			got += absent
		}
		if got != c.want {
			t.Errorf("%q as %q: got %q, want %q", c.text, c.operationName, got, c.want)
		}
	}
}

func TestRelaysManifestMergedWithApollos(t *testing.T) {
	relay, err := ParseManifest("relay.json", []byte("\uFEFF"+`{"r": "query FromRelay { a }", "3": "query {short}", "2": "{ other }"}`))
	if err != nil {
		t.Fatal(err)
	}
	for _, m := range []*Manifest{MergeManifests(relay, parseManifest(t)), MergeManifests(parseManifest(t), relay)} {
		for id, want := range map[string]bool{"r": true, "1": true, "3": true, "2": false, "5": false} {
			if _, ok := m.Text(id); ok != want {
				t.Errorf("Text(%s) reports %t", id, ok)
			}
		}
		a := NewAnalyzer(Options{Manifest: m})
		for text, want := range map[string]string{"query FromRelay{a}": "FromRelay", "{short}": "Short", "{other}": ""} {
			if o := analyze(t, a, text); !o.Persisted || o.PersistedName != want {
				t.Errorf("%s: persisted %t as %q, want %q", text, o.Persisted, o.PersistedName, want)
			}
		}
	}
}

func TestManifestErrorsSayWhere(t *testing.T) {
	for data, want := range map[string]string{
		``:                                       "m.json:1:1: unexpected end",
		"{\n  \"format\" 1}":                     "m.json:2:12: invalid character",
		`[]`:                                     "m.json:1:1: the manifest cannot be a JSON array",
		`{"abc": "{ a"}`:                         `m.json: the id "abc": its body cannot be read: 1:4`,
		`null`:                                   "m.json:1:1: not a persisted-query manifest",
		`{"abc": {"query": "{ a }"}}`:            "m.json:1:1: not a persisted-query manifest",
		manifestHead + `[{"body": "{ a }"}]}`:    `m.json: operations[0] (""): it has no "id"`,
		manifestHead + `[{"id":"x","body":""}]}`: `m.json: operations[0] ("x"): its body cannot be read: the document has no operation`,
	} {
		if _, err := ParseManifest("m.json", []byte(data)); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", data, err, want)
		}
	}
}
