package yamltree

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"unicode/utf8"
)

const (
	// maxJSONValues bounds the values of one item of a JSON list, and those outside the list.
	maxJSONValues = 1000
	// maxJSONText bounds one value, with the space before it.
	maxJSONText = 1 << 20
)

var errLongValue = errors.New("a value is longer than 1 MiB")

// ReadJSON reads JSON into the tree that Parse would give, without columns, and stops at the first fault.
// If visit is not nil and the document is a list, or has one directly under a key, each item goes to visit and
// is not kept. So a long list takes little memory, which it would not in the YAML parser. The error is the source's.
func ReadJSON(source io.Reader, visit func(item *Node)) (*Node, []Fault, error) {
	r := &jsonReader{source: source, visit: visit, line: 1}
	r.decoder = json.NewDecoder(r)
	r.decoder.UseNumber()
	root := &Node{Line: 1}
	if r.decoder.More() {
		root = r.value(0)
	}
	if r.faults == nil {
		if _, err := r.decoder.Token(); err == nil {
			r.failSyntax(errors.New("more follows the end of the document"))
		} else if !errors.Is(err, io.EOF) {
			r.failSyntax(err)
		}
	}
	if r.faults != nil {
		return nil, r.faults, r.sourceErr
	}
	return root, nil, nil
}

// jsonReader stands between the source and the decoder, in order to count lines.
type jsonReader struct {
	source    io.Reader
	sourceErr error
	decoder   *json.Decoder
	visit     func(*Node)
	// pending is what the decoder has read from offset on, and line is that of its first byte.
	pending []byte
	offset  int64
	line    int
	values  int
	faults  []Fault
}

func (r *jsonReader) Read(p []byte) (int, error) {
	if len(r.pending) > maxJSONText {
		return 0, errLongValue
	}
	n, err := r.source.Read(p)
	if r.pending = append(r.pending, p[:n]...); err != nil && !errors.Is(err, io.EOF) {
		r.sourceErr = err
	}
	return n, err
}

func (r *jsonReader) fail(fault Fault) {
	if r.faults == nil {
		r.faults = []Fault{fault}
	}
}

func (r *jsonReader) failSyntax(err error) {
	if r.advance(); errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = errors.New("unexpected end of JSON input")
	}
	r.fail(Fault{Line: r.line, Message: "not valid JSON: " + err.Error(), Remedy: "check the commas, brackets and quotes here"})
}

// advance passes over what the decoder has used.
func (r *jsonReader) advance() {
	used := r.pending[:r.decoder.InputOffset()-r.offset]
	r.pending, r.offset, r.line = r.pending[len(used):], r.offset+int64(len(used)), r.line+bytes.Count(used, []byte("\n"))
	if !utf8.Valid(used) {
		r.fail(encodingFault(r.line))
	}
}

func (r *jsonReader) token() json.Token {
	if r.faults != nil {
		return nil
	}
	token, err := r.decoder.Token()
	if r.advance(); err != nil {
		r.failSyntax(err)
	}
	return token
}

func (r *jsonReader) value(depth int) *Node {
	token := r.token()
	node := &Node{Line: r.line}
	if r.values++; r.values > maxJSONValues {
		r.fail(Fault{Line: node.Line, Message: fmt.Sprintf("more than %d values stand in one entry", maxJSONValues), Remedy: "check that it is the right file"})
	}
	switch token := token.(type) {
	case string:
		node.Kind, node.Text = Scalar, token
	case json.Number:
		node.Kind, node.Text, node.Number = Scalar, token.String(), true
	case bool:
		node.Kind, node.Text, node.Bool = Scalar, strconv.FormatBool(token), true
	case json.Delim:
		if token == '[' {
			r.items(node, depth)
		} else {
			r.entries(node, depth)
		}
		r.token() // It is the closing bracket.
	}
	return node
}

func (r *jsonReader) items(list *Node, depth int) {
	list.Kind = List
	for before := r.values; r.faults == nil && r.decoder.More(); {
		if item := r.value(2); depth > 1 || r.visit == nil {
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
			r.fail(repeatedKey(key, first.Line))
		}
		object.Entries = append(object.Entries, Entry{key, r.value(depth + 1)})
	}
}

// CheckEncoding returns a fault at the first line that is not UTF-8, or nil.
func CheckEncoding(data []byte) []Fault {
	number := 1
	for line := range bytes.Lines(data) {
		if !utf8.Valid(line) {
			return []Fault{encodingFault(number)}
		}
		number++
	}
	return nil
}

func encodingFault(line int) Fault {
	return Fault{Line: line, Message: "the text is not UTF-8", Remedy: "save the file as UTF-8 text"}
}
