package operation

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"maps"
	"slices"
	"strconv"
	"unicode"

	"graphquota/internal/graphql/jsonscan"
)

// digest stands for one argument's value. That of null is all zeros.
type digest [16]byte

// valueTuple holds one digest for each path of an ArgumentKey.
type valueTuple string

// valueCounts says how often each value occurs.
type valueCounts map[valueTuple]int64

func (t valueTuple) hash() string {
	d := digestOf('t', []byte(t))
	return base64.RawURLEncoding.EncodeToString(d[:])
}

// merge joins two tuples that have filled different positions.
func (t valueTuple) merge(other valueTuple) valueTuple {
	merged := []byte(t)
	for i := range merged {
		merged[i] |= other[i]
	}
	return valueTuple(merged)
}

// digestOf hashes data after a byte that tells texts, lists and objects apart.
func digestOf(kind byte, data []byte) digest {
	sum := sha256.Sum256(append([]byte{kind}, data...))
	return digest(sum[:len(digest{})])
}

// digestOfText ignores case and surrounding space. Mapping to upper case first also joins the letters
// that have two lower-case forms.
func digestOfText(text []byte) digest {
	text = bytes.TrimFunc(text, func(r rune) bool { return unicode.IsSpace(r) || r == '\uFEFF' })
	return digestOf('s', bytes.ToLower(bytes.ToUpper(text)))
}

// inputValue is a JSON value. If it is a literal of the document, it may have variables inside.
type inputValue struct {
	jsonscan.Value
	literal bool
}

var nullValue = inputValue{Value: jsonscan.Value("null")}

// valueReader finds the values of an ArgumentKey as the subgraph will see them, with variables and
// defaults put in. If it fails, the reason is in the evaluation's budget.
type valueReader struct {
	*evaluation
	pathCount int
	depth     int
}

// enter reports whether one more value may be read. Every call needs a call of leave.
func (r *valueReader) enter(value inputValue) bool {
	if r.depth++; r.depth > MaxNesting {
		r.fail(errNesting)
	}
	return r.spend(stepsToHashValue) && r.scan(value.Value)
}

func (r *valueReader) leave() { r.depth-- }

// resolve replaces a variable by its value, and a value that is absent by a default or else by null.
func (r *valueReader) resolve(value inputValue, defaultValue jsonscan.Value) inputValue {
	if value.literal && startsWith(value.Value, variablePrefix) {
		slot, _ := value.Value[len(variablePrefix) : len(value.Value)-1].Int()
		value = inputValue{Value: r.values[slot]}
	}
	switch {
	case value.Kind() != jsonscan.Absent:
		return value
	case defaultValue != nil:
		return inputValue{Value: defaultValue}
	default:
		return nullValue
	}
}

// read returns the values of the paths that end at or below a node. Each item of a list has its own,
// and an empty list counts as null.
func (r *valueReader) read(node *pathNode, input *inputDefinition, value inputValue) valueCounts {
	defer r.leave()
	if !r.enter(value) {
		return nil
	}
	if value.Kind() == jsonscan.Array {
		counts := valueCounts{}
		for item := range value.Elements() {
			for tuple, count := range r.read(node, input, r.resolve(inputValue{item, value.literal}, nil)) {
				r.addValue(counts, tuple, count)
			}
			if r.err != nil {
				return nil
			}
		}
		if len(counts) > 0 {
			return counts
		}
		value = nullValue
	}

	own := make([]byte, r.pathCount*len(digest{}))
	for _, position := range node.ends {
		d := r.digest(input, value)
		copy(own[position*len(d):], d[:])
	}
	counts := valueCounts{valueTuple(own): 1}
	for _, child := range node.children {
		definition, member := input.of.inputs.find(child.name), nullValue
		if value.Kind() == jsonscan.Object && r.scan(value.Value) {
			member = r.resolve(inputValue{value.Get(child.name), value.literal}, definition.defaultValue)
		}
		counts = r.combinations(counts, r.read(child, definition, member))
	}
	return counts
}

// combinations pairs every value of some paths with every value of others.
func (r *valueReader) combinations(left, right valueCounts) valueCounts {
	if len(left)*len(right) > MaxArgumentValues {
		r.fail(errValues)
		return nil
	}
	pairs := valueCounts{}
	for a, timesA := range left {
		for b, timesB := range right {
			r.addValue(pairs, a.merge(b), Product(timesA, timesB))
		}
	}
	return pairs
}

func (r *valueReader) addValue(counts valueCounts, tuple valueTuple, count int64) {
	if !r.spend(stepsToLookUp) {
		return
	}
	if counts[tuple] = Sum(counts[tuple], count); len(counts) > MaxArgumentValues {
		r.fail(errValues)
	}
}

// digest is the same for all spellings of one value.
func (r *valueReader) digest(input *inputDefinition, value inputValue) digest {
	defer r.leave()
	if !r.enter(value) {
		return digest{}
	}
	switch value.Kind() {
	case jsonscan.Null:
		return digest{}
	case jsonscan.Object:
		return r.digestOfObject(input, value)
	case jsonscan.Array:
		return r.digestOfList(input, value)
	}
	if !r.spend(len(value.Value) / bytesFoldedInOneStep) {
		return digest{}
	}
	switch text := value.Value; {
	case text.Kind() == jsonscan.String:
		return digestOfText(text.Bytes())
	case text.Kind() == jsonscan.Number && (input.of.name == "Float" || bytes.ContainsAny(text, ".eE") || string(text) == "-0") && r.spend(stepsToParseFloat):
		// A number that is out of range comes back as an infinity. Adding 0 turns -0 into 0.
		f, _ := strconv.ParseFloat(string(text), 64)
		return digestOfText(strconv.AppendFloat(nil, f+0, 'f', -1, 64))
	default:
		return digestOfText(text)
	}
}

// digestOfList takes a list of one for its item, as GraphQL takes a single value for a list of one.
func (r *valueReader) digestOfList(input *inputDefinition, value inputValue) digest {
	var items []byte
	for item := range value.Elements() {
		d := r.digest(input, r.resolve(inputValue{item, value.literal}, nil))
		if items = append(items, d[:]...); r.err != nil {
			break
		}
	}
	if len(items) == len(digest{}) {
		return digest(items)
	}
	return digestOf('l', items)
}

// digestOfObject ignores the order of members, and members that are null.
func (r *valueReader) digestOfObject(input *inputDefinition, value inputValue) digest {
	members := map[string]jsonscan.Value{}
	if !r.spend(stepsToHashValue * len(input.of.inputs)) {
		return digest{}
	}
	for name := range input.of.inputs {
		members[name] = nil
	}
	for name, member := range value.Members() {
		if members[string(name)] = member; len(members) > MaxTokens {
			r.fail(errVariables)
		}
		if !r.spend(stepsToHashValue) {
			return digest{}
		}
	}
	var text []byte
	for _, name := range slices.Sorted(maps.Keys(members)) {
		definition := input.of.inputs.find(name)
		if d := r.digest(definition, r.resolve(inputValue{members[name], value.literal}, definition.defaultValue)); d != (digest{}) {
			text = append(jsonscan.AppendString(text, name), d[:]...)
		}
	}
	return digestOf('o', text)
}
