// Package yamltree reads a YAML document into a tree that has no aliases or merges left in it, and
// in which every scalar keeps its text and every node its place.
package yamltree

import (
	"fmt"
	"slices"

	"go.yaml.in/yaml/v4"
)

const (
	// MaxValues bounds a document once its aliases are expanded. Every 32 bytes of a scalar count
	// as one more value.
	MaxValues = 1_000_000
	// MaxDepth bounds how deeply lists and mappings nest.
	MaxDepth = 64
)

// Kind is the shape of a node.
type Kind uint8

// The shapes.
const (
	Null Kind = iota
	Scalar
	List
	Map
)

func (k Kind) String() string {
	return [...]string{"nothing", "a single value", "a list", "a mapping"}[k]
}

// Node is one value. Aliases of an anchor share its node, so a tree must not be changed.
type Node struct {
	Kind         Kind
	Line, Column int
	// Text is a scalar as written, without its quotes.
	Text string
	// Bool and Number are true for a scalar that YAML takes for one, in any of its spellings.
	Bool, Number bool
	// Blank is true for a Null in whose place nothing was written.
	Blank   bool
	Items   []*Node
	Entries []Entry
}

// Entry is one key of a mapping, which is a scalar, and its value.
type Entry struct {
	Key, Value *Node
}

// Entry returns the entry that a path of keys leads to, or the zero Entry. n may be nil.
func (n *Node) Entry(path ...string) Entry {
	found := Entry{Value: n}
	for _, key := range path {
		if found.Value == nil {
			return Entry{}
		}
		i := slices.IndexFunc(found.Value.Entries, func(e Entry) bool { return e.Key.Text == key })
		if i < 0 {
			return Entry{}
		}
		found = found.Value.Entries[i]
	}
	return found
}

// Get returns the value that a path of keys leads to, or nil. n may be nil.
func (n *Node) Get(path ...string) *Node { return n.Entry(path...).Value }

// Fault is something wrong with the YAML itself. It never quotes a value, which may be a secret.
type Fault struct {
	Line, Column    int
	Message, Remedy string
}

// Parse reads one document. The tree is nil if a fault makes the rest unreadable, and Null if the
// document is empty.
func Parse(data []byte) (*Node, []Fault) { return ParseUpTo(data, MaxValues) }

// ParseUpTo is Parse with another bound than MaxValues.
func ParseUpTo(data []byte, maxValues int) (*Node, []Fault) {
	var documents []yaml.Node
	if err := yaml.Load(data, &documents, yaml.WithAllDocuments()); err != nil {
		return nil, []Fault{syntaxFault(data, err)}
	}
	documents = slices.DeleteFunc(documents, func(d yaml.Node) bool {
		return len(d.Content) == 0 || d.Content[0].Tag == "!!null"
	})
	if len(documents) == 0 {
		return &Node{Line: 1, Column: 1}, nil
	}
	b := builder{anchors: map[*yaml.Node]anchor{}, maxValues: maxValues}
	if len(documents) > 1 {
		b.fault(documents[1].Content[0], "a second YAML document starts here", "remove the --- above it, and keep one document in the file")
	}
	root := b.build(documents[0].Content[0], 0)
	if b.stopped {
		return nil, b.faults
	}
	return root, b.faults
}

// anchor is a finished node, and what each alias of it adds to the document.
type anchor struct {
	node           *Node
	values, height int
}

type builder struct {
	anchors map[*yaml.Node]anchor
	faults  []Fault
	// values and deepest measure what has been built so far, as if aliases were copies.
	values, deepest int
	maxValues       int
	stopped         bool
}

func (b *builder) fault(at *yaml.Node, message, remedy string) {
	b.faults = append(b.faults, Fault{at.Line, at.Column, message, remedy})
}

func (b *builder) stop(at *yaml.Node, message, remedy string) {
	if !b.stopped {
		b.fault(at, message, remedy)
	}
	b.stopped = true
}

func (b *builder) grow(at *yaml.Node, values, depth int) {
	b.values += values
	b.deepest = max(b.deepest, depth)
	if b.values > b.maxValues {
		b.stop(at, fmt.Sprintf("the file holds more than %d values once its aliases are expanded", b.maxValues), "use fewer or smaller aliases")
	}
	if depth > MaxDepth {
		b.stop(at, fmt.Sprintf("the file nests more than %d levels deep", MaxDepth), "flatten it")
	}
}

func (b *builder) build(from *yaml.Node, depth int) *Node {
	if from.Kind == yaml.AliasNode {
		return b.alias(from, depth)
	}
	if from.Anchor == "" {
		return b.convert(from, depth)
	}
	values, deepest := b.values, b.deepest
	b.deepest = depth
	node := b.convert(from, depth)
	b.anchors[from] = anchor{node, b.values - values, b.deepest - depth}
	b.deepest = max(b.deepest, deepest)
	return node
}

func (b *builder) alias(from *yaml.Node, depth int) *Node {
	target, finished := b.anchors[from.Alias]
	if !finished {
		b.stop(from, "this alias is inside the value that it stands for", "move it out of its own anchor")
		return &Node{}
	}
	b.grow(from, target.values, depth+target.height)
	return target.node
}

var plainTags = []string{"!!str", "!!int", "!!float", "!!bool", "!!null", "!!seq", "!!map"}

func (b *builder) convert(from *yaml.Node, depth int) *Node {
	node := &Node{Line: from.Line, Column: from.Column}
	b.grow(from, 1+len(from.Value)/32, depth)
	if from.Style&yaml.TaggedStyle != 0 && !slices.Contains(plainTags, from.Tag) {
		b.fault(from, "YAML tags are not supported", "put a value that starts with ! in quotes")
	}
	switch {
	case b.stopped, from.Tag == "!!null":
		node.Blank = from.Value == ""
	case from.Kind == yaml.SequenceNode:
		node.Kind = List
		for _, item := range from.Content {
			node.Items = append(node.Items, b.build(item, depth+1))
		}
	case from.Kind == yaml.MappingNode:
		node.Kind, node.Entries = Map, b.entries(from, depth+1)
	default:
		node.Kind, node.Text, node.Bool = Scalar, from.Value, from.Tag == "!!bool"
		node.Number = from.Tag == "!!int" || from.Tag == "!!float"
	}
	return node
}

// entries returns a mapping's own entries, then those that it merges and does not set itself.
func (b *builder) entries(from *yaml.Node, depth int) []Entry {
	var own, merged []Entry
	lines := map[string]int{}
	for pair := range slices.Chunk(from.Content, 2) {
		key, value := b.build(pair[0], depth), b.build(pair[1], depth)
		first, repeated := lines[key.Text]
		switch {
		case b.stopped:
			return nil
		case pair[0].Tag == "!!merge":
			merged = append(merged, b.merge(pair[1], value)...)
		case key.Kind != Scalar:
			b.fault(pair[0], "a key must be a name, not "+key.Kind.String(), "check the indentation and the colons")
		case repeated:
			b.faults = append(b.faults, repeatedKey(key, first))
		default:
			lines[key.Text] = pair[0].Line
			own = append(own, Entry{key, value})
		}
	}
	for _, entry := range merged {
		if _, set := lines[entry.Key.Text]; !set {
			lines[entry.Key.Text] = entry.Key.Line
			own = append(own, entry)
		}
	}
	return own
}

func repeatedKey(key *Node, first int) Fault {
	return Fault{key.Line, key.Column, fmt.Sprintf("the key %s is already set on line %d", Quote(key.Text), first), "keep one of the two"}
}

func (b *builder) merge(at *yaml.Node, value *Node) (entries []Entry) {
	sources := []*Node{value}
	if value.Kind == List {
		sources = value.Items
	}
	for _, source := range sources {
		if source.Kind != Map {
			b.fault(at, "<< merges mappings, not "+source.Kind.String(), "give it the alias of a mapping")
		}
		entries = append(entries, source.Entries...)
	}
	return entries
}
