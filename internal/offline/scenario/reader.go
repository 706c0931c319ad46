package scenario

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"graphquota/internal/policy"
	"graphquota/internal/policy/yamltree"
	"graphquota/internal/router/model"
)

// problemAt places a problem at a node of a file.
func problemAt(file string, node *yamltree.Node, message string) policy.Problem {
	at := policy.Position{Line: node.Line, Column: node.Column}
	return policy.Problem{File: file, Position: at, Severity: policy.Error, Message: message}
}

// reader takes values out of a YAML tree, and collects every problem on the way.
type reader struct {
	file     string
	problems policy.Problems
}

func (r *reader) fail(at *yamltree.Node, format string, args ...any) {
	r.problems = append(r.problems, problemAt(r.file, at, fmt.Sprintf(format, args...)))
}

func (r *reader) entries(node *yamltree.Node) []yamltree.Entry {
	if node.Kind != yamltree.Map {
		r.fail(node, "expected a mapping, not %s", node.Kind)
	}
	return node.Entries
}

// keys says what to do with the value of each key that a mapping may have.
type keys map[string]func(value *yamltree.Node)

func (r *reader) mapping(node *yamltree.Node, known keys) {
	for _, e := range r.entries(node) {
		if read, ok := known[e.Key.Text]; ok {
			read(e.Value)
		} else {
			r.fail(e.Key, "unknown key %s; %s", yamltree.Quote(e.Key.Text), policy.Suggest(e.Key.Text, slices.Sorted(maps.Keys(known))))
		}
	}
}

func (r *reader) list(node *yamltree.Node) []*yamltree.Node {
	if node.Kind != yamltree.List {
		r.fail(node, "expected a list, not %s", node.Kind)
	}
	return node.Items
}

// oneOrMany returns the items of a list, or else the value itself.
func oneOrMany(node *yamltree.Node) []*yamltree.Node {
	if node.Kind == yamltree.List {
		return node.Items
	}
	return []*yamltree.Node{node}
}

func (r *reader) text(node *yamltree.Node) string {
	if node.Kind == yamltree.Null {
		r.fail(node, "the value is missing")
	} else if node.Kind != yamltree.Scalar {
		r.fail(node, "expected text, not %s; put it in quotes if it starts with { or [", node.Kind)
	}
	return node.Text
}

// name reads text that cannot be empty.
func (r *reader) name(node *yamltree.Node) string {
	if node.Kind == yamltree.Scalar && node.Text == "" {
		r.fail(node, "the value is empty")
	}
	return r.text(node)
}

func (r *reader) boolean(node *yamltree.Node) bool {
	yes := strings.EqualFold(node.Text, "true")
	if !yes && !strings.EqualFold(node.Text, "false") {
		r.fail(node, "expected true or false")
	}
	return yes
}

func (r *reader) number(node *yamltree.Node, least, most int) int {
	n, err := strconv.Atoi(strings.ReplaceAll(node.Text, "_", ""))
	if err != nil || n < least || n > most {
		r.fail(node, "expected a whole number from %d to %d", least, most)
		return least
	}
	return n
}

// object reads a mapping as the members of a JSON object.
func (r *reader) object(node *yamltree.Node) map[string]json.RawMessage {
	members := map[string]json.RawMessage{}
	for _, e := range r.entries(node) {
		members[e.Key.Text] = r.json(e.Value)
	}
	return members
}

// json writes a value as JSON. Numbers keep every digit, and dates stay text.
func (r *reader) json(node *yamltree.Node) json.RawMessage {
	switch {
	case node.Kind == yamltree.Map:
		return model.Encode(r.object(node))
	case node.Kind == yamltree.List:
		items := make([]json.RawMessage, len(node.Items))
		for i, item := range node.Items {
			items[i] = r.json(item)
		}
		return model.Encode(items)
	case node.Kind == yamltree.Null:
		return json.RawMessage("null")
	case node.Bool:
		return model.Encode(r.boolean(node))
	case !node.Number:
		return model.Encode(node.Text)
	case !json.Valid([]byte(node.Text)):
		r.fail(node, "JSON has no such number; write it in plain digits, or put it in quotes to make it text")
		return nil
	default:
		return json.RawMessage(node.Text)
	}
}
