package scenario

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"graphquota/internal/policy/yamltree"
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
		return compareJSON("extensions", extensionsOf(body), pattern)
	}
	for i, entry := range entries {
		entries[i] = extensionsOf(entry)
	}
	return compareJSON("extensions", encode(entries), pattern)
}

// extensionsOf gives a response without extensions an empty object.
func extensionsOf(response json.RawMessage) json.RawMessage {
	if extensions := member(response, "extensions"); !isAbsent(extensions) {
		return extensions
	}
	return json.RawMessage("{}")
}

// member returns nil unless object is a JSON object that has the member.
func member(object json.RawMessage, name string) json.RawMessage {
	var members map[string]json.RawMessage
	_ = json.Unmarshal(object, &members) // Any other value has no members.
	return members[name]
}

// compareJSON returns how the value at path, which is nil if there is none, differs from a pattern.
// A mapping checks only the members that it names, and a list checks every item.
func compareJSON(path string, value json.RawMessage, pattern *yamltree.Node) (differences []string) {
	var items []json.RawMessage
	switch {
	case pattern.Kind == yamltree.Map && bytes.HasPrefix(value, []byte("{")):
		for _, e := range pattern.Entries {
			differences = append(differences, compareJSON(path+"."+e.Key.Text, member(value, e.Key.Text), e.Value)...)
		}
	case pattern.Kind == yamltree.List && json.Unmarshal(value, &items) == nil && len(items) == len(pattern.Items):
		for i, item := range items {
			differences = append(differences, compareJSON(fmt.Sprintf("%s[%d]", path, i), item, pattern.Items[i])...)
		}
	case !matchesScalar(value, pattern):
		want := new(reader).json(pattern)
		differences = []string{fmt.Sprintf("%s: got %s, want %s", path, formatJSON(value), formatJSON(want))}
	}
	return differences
}

func matchesScalar(value json.RawMessage, pattern *yamltree.Node) bool {
	var text string
	switch {
	case pattern.Kind == yamltree.Null || isAbsent(value):
		return pattern.Kind == yamltree.Null && isAbsent(value)
	case pattern.Kind != yamltree.Scalar:
		return false
	case pattern.Bool:
		return strings.EqualFold(string(value), pattern.Text)
	case pattern.Number:
		got, err := strconv.ParseFloat(string(value), 64)
		want, _ := strconv.ParseFloat(pattern.Text, 64) // The parser has checked it.
		return err == nil && got == want
	default:
		return json.Unmarshal(value, &text) == nil && matchesText(pattern.Text, text)
	}
}

func isAbsent(value json.RawMessage) bool { return value == nil || string(value) == "null" }

func formatJSON(value json.RawMessage) string {
	if isAbsent(value) {
		return "none"
	}
	return string(value)
}
