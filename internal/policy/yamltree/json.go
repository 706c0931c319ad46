package yamltree

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"
)

// maxJSONValues bounds the values of one item of a JSON list, and those outside the list.
const maxJSONValues = 256

// ParseJSON reads JSON into the tree that Parse would give, without columns, and stops at the first
// fault. If the document is a list, or has one directly under a key, each item goes to visit and is not
// kept. So a long list takes little memory, which it would not in the YAML parser.
func ParseJSON(data []byte, visit func(item *Node)) (*Node, []Fault) {
	r := jsonReader{data: data, decoder: json.NewDecoder(bytes.NewReader(data)), visit: visit, line: 1}
	r.decoder.UseNumber()
	switch {
	case len(bytes.TrimSpace(data)) == 0:
		return &Node{Line: 1}, nil
	case !utf8.Valid(data):
		return nil, []Fault{encodingFault(data)}
	case !json.Valid(data):
		err, line := json.Unmarshal(data, new(json.RawMessage)), 1
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			line = r.lineAt(syntax.Offset - 1)
		}
		return nil, []Fault{{Line: line, Message: "not valid JSON: " + err.Error(), Remedy: "check the commas, brackets and quotes here"}}
	}
	if root := r.value(0); r.faults == nil {
		return root, nil
	}
	return nil, r.faults
}

// jsonReader reads JSON that is known to be valid.
type jsonReader struct {
	data    []byte
	decoder *json.Decoder
	visit   func(*Node)
	// line is that of the byte at offset.
	line   int
	offset int64
	values int
	faults []Fault
}

func (r *jsonReader) lineAt(offset int64) int {
	r.line += bytes.Count(r.data[r.offset:offset], []byte("\n"))
	r.offset = offset
	return r.line
}

func (r *jsonReader) value(depth int) *Node {
	token, _ := r.decoder.Token()
	node := &Node{Line: r.lineAt(r.decoder.InputOffset())}
	if r.values++; r.values > maxJSONValues {
		r.faults = []Fault{{Line: node.Line, Message: fmt.Sprintf("more than %d values stand in one entry", maxJSONValues), Remedy: "check that it is the right file"}}
	}
	switch token := token.(type) {
	case string:
		node.Kind, node.Text = Scalar, token
	case json.Number:
		node.Kind, node.Text, node.Number = Scalar, token.String(), true
	case bool:
		node.Kind, node.Text, node.Bool = Scalar, fmt.Sprint(token), true
	case json.Delim:
		if token == '[' {
			r.items(node, depth)
		} else {
			r.entries(node, depth)
		}
		_, _ = r.decoder.Token() // It is the closing bracket.
	}
	return node
}

func (r *jsonReader) items(list *Node, depth int) {
	list.Kind = List
	for before := r.values; r.faults == nil && r.decoder.More(); {
		if item := r.value(2); depth > 1 {
			list.Items = append(list.Items, item)
		} else if r.values = before; r.faults == nil {
			r.visit(item)
		}
	}
}

func (r *jsonReader) entries(object *Node, depth int) {
	object.Kind = Map
	for r.faults == nil && r.decoder.More() {
		key := r.value(depth + 1)
		if first := object.Entry(key.Text).Key; first != nil {
			r.faults = []Fault{repeatedKey(key, first.Line)}
		}
		object.Entries = append(object.Entries, Entry{key, r.value(depth + 1)})
	}
}

func encodingFault(data []byte) Fault {
	number := 1
	for line := range strings.Lines(string(data)) {
		if !utf8.ValidString(line) {
			break
		}
		number++
	}
	return Fault{Line: number, Message: "the text is not UTF-8", Remedy: "save the file as UTF-8 text"}
}
