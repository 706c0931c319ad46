package operation

import (
	"reflect"
	"strings"
	"testing"
)

func TestAnIntrospectionResultGivesTheSameSchemaAsSDL(t *testing.T) {
	want := options(t, `schema { query: Root } scalar JSON enum Order { UP } input Page { size: Int = 25, order: Order }
		interface Node { id: ID! } type Item implements Node { id: ID! } union Hit = Item
		type Root { find(page: Page = {size: 5}, filter: JSON): [Hit!]! }`).Schema
	const id = `"fields": [{"name": "id", "args": [], "type": {"kind": "NON_NULL", "name": null, "ofType": {"name": "ID"}}}]`
	const result = `{"__schema": {"queryType": {"name": "Root"}, "mutationType": null, "directives": [], "types": [
		{"kind": "SCALAR", "name": "Int"}, {"kind": "OBJECT", "name": "__Type"}, {"kind": "SCALAR", "name": "JSON"},
		{"kind": "ENUM", "name": "Order", "enumValues": [{"name": "UP"}]},
		{"kind": "INPUT_OBJECT", "name": "Page", "fields": null, "inputFields": [
			{"name": "size", "type": {"name": "Int"}, "defaultValue": "25"}, {"name": "order", "type": {"name": "Order"}, "defaultValue": null}]},
		{"kind": "INTERFACE", "name": "Node", "possibleTypes": [{"name": "Item"}], ` + id + `},
		{"kind": "OBJECT", "name": "Item", "interfaces": [{"name": "Node"}], ` + id + `},
		{"kind": "UNION", "name": "Hit", "possibleTypes": [{"name": "Item"}]},
		{"kind": "OBJECT", "name": "Root", "fields": [{"name": "find",
			"args": [{"name": "page", "type": {"name": "Page"}, "defaultValue": "{size: 5}"}, {"name": "filter", "type": {"name": "JSON"}}],
			"type": {"kind": "NON_NULL", "ofType": {"kind": "LIST", "ofType": {"kind": "NON_NULL", "ofType": {"name": "Hit"}}}}}]}]}}`
	for _, text := range []string{result, byteOrderMark + "\r\n" + `{"data": ` + result + `, "extensions": {}}`} {
		if got, err := ParseSchema("s.json", []byte(text)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%.30q gave another schema: %v", text, err)
		}
	}
	for text, want := range map[string]string{
		`{"data": null, "errors": []}`:                              "s.json: the JSON has no __schema",
		"{\n\"__schema\": }":                                        "s.json: line 2 is not valid JSON",
		strings.Replace(result, `{"name": "Hit"}`, `null`, 1):       "s.json: the introspection result is not complete",
		strings.Replace(result, `"name": "JSON"`, `"name": "X"`, 1): "the type JSON is not defined",
	} {
		if _, err := ParseSchema("s.json", []byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
