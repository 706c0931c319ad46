package scenario

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"graphquota/internal/graphql/jsonscan"
	"graphquota/internal/policy/yamltree"
	"graphquota/internal/router/model"
)

// readExtensions reads `expect.extensions`: a pattern for one response, or a list of them for a batch.
func (p *parser) readExtensions(node *yamltree.Node) *yamltree.Node {
	for _, pattern := range oneOrMany(node) {
		p.object(pattern) // This reports whatever JSON could not hold.
	}
	return node
}

// compareExtensions returns how the extensions in a response's body differ from a pattern.
func compareExtensions(body []byte, pattern *yamltree.Node) []string {
	var entries []json.RawMessage
	if json.Unmarshal(body, &entries) != nil {
		return compareJSON("extensions", jsonscan.Value(extensionsOf(body)), pattern)
	}
	for i, entry := range entries {
		entries[i] = extensionsOf(entry)
	}
	return compareJSON("extensions", jsonscan.Value(model.Encode(entries)), pattern)
}

// extensionsOf gives a response without extensions an empty object.
func extensionsOf(response json.RawMessage) json.RawMessage {
	if extensions := jsonscan.Value(response).Get("extensions"); extensions.Present() {
		return json.RawMessage(extensions)
	}
	return json.RawMessage("{}")
}

// compareJSON returns how the value at path, which is nil if there is none, differs from a pattern.
// A mapping checks only the members that it names, and a list checks every item.
func compareJSON(path string, value jsonscan.Value, pattern *yamltree.Node) (differences []string) {
	items := slices.Collect(value.Elements())
	switch {
	case pattern.Kind == yamltree.Map && value.Kind() == jsonscan.Object:
		for _, e := range pattern.Entries {
			differences = append(differences, compareJSON(path+"."+e.Key.Text, value.Get(e.Key.Text), e.Value)...)
		}
	case pattern.Kind == yamltree.List && value.Kind() == jsonscan.Array && len(items) == len(pattern.Items):
		for i, item := range items {
			differences = append(differences, compareJSON(fmt.Sprintf("%s[%d]", path, i), item, pattern.Items[i])...)
		}
	case !matchesScalar(value, pattern):
		want := jsonscan.Value(new(reader).json(pattern))
		differences = []string{fmt.Sprintf("%s: got %s, want %s", path, formatJSON(value), formatJSON(want))}
	}
	return differences
}

func matchesScalar(value jsonscan.Value, pattern *yamltree.Node) bool {
	switch {
	case pattern.Kind == yamltree.Null || !value.Present():
		return pattern.Kind == yamltree.Null && !value.Present()
	case pattern.Kind != yamltree.Scalar:
		return false
	case pattern.Bool:
		return strings.EqualFold(string(value), pattern.Text)
	case pattern.Number:
		got, err := strconv.ParseFloat(string(value), 64)
		want, _ := strconv.ParseFloat(pattern.Text, 64) // The parser has checked it.
		return err == nil && got == want
	default:
		return value.Kind() == jsonscan.String && matchesText(pattern.Text, value.Text())
	}
}

func formatJSON(value jsonscan.Value) string {
	if !value.Present() {
		return "none"
	}
	return string(value)
}
