package operation

import (
	"fmt"
	"strings"

	"graphquota/internal/graphql/jsonscan"
)

// slicingArgument is an argument that says how many items a field returns.
type slicingArgument struct {
	// path leads from the argument, through input objects, to the size.
	path []pathPart
	// list says that the schema makes the value a list, whose length is the size.
	list bool
	// unusable is what a value counts as when it is negative or not a number.
	unusable int64
	// least is the smallest size that any value gives.
	least int64
	// kept says that no value is known to be the length of a list in the response.
	kept bool
}

type pathPart struct {
	name         string
	defaultValue jsonscan.Value
}

// newSlicingArgument follows a dotted path through a field's arguments, as far as the schema declares it.
func newSlicingArgument(dotted string, inputs inputDefinitions, unusable int64) *slicingArgument {
	s := &slicingArgument{unusable: unusable}
	for name := range strings.SplitSeq(dotted, ".") {
		input := inputs.find(name)
		s.path, s.list, inputs = append(s.path, pathPart{name, input.defaultValue}), input.list, input.of.inputs
	}
	return s
}

// key is the same for arguments that give the same sizes.
func (s *slicingArgument) key() string {
	return fmt.Sprintf("%t %t %d %d %q", s.list, s.kept, s.unusable, s.least, s.path)
}

// size reads the value found at one part of the path. It is unset if neither the value nor a default
// in the schema gives one. A null gives none, and the subgraph does not replace it by the default.
func (s *slicingArgument) size(b *budget, value jsonscan.Value, at int) number {
	if value.Kind() == jsonscan.Absent {
		value = s.path[at].defaultValue
	}
	switch kind := value.Kind(); {
	case !value.Present() || !b.scan(value):
		return noSize
	case kind == jsonscan.Object && at+1 < len(s.path):
		return s.size(b, value.Get(s.path[at+1].name), at+1)
	case at+1 < len(s.path):
		return s.count(s.unusable)
	case kind == jsonscan.Array:
		var length int64
		for range value.Elements() {
			length++
		}
		return s.length(length)
	case s.list:
		// GraphQL takes a single value for a list of one.
		return s.length(1)
	case kind == jsonscan.String:
		value = value.Bytes()
	}
	if !isShortInteger(value) && !b.spend(stepsToParseFloat) {
		return noSize
	}
	if n, ok := parseNumber(string(value[:min(len(value), maxNumberLength+1)])); ok && n >= 0 {
		return s.count(n)
	}
	return s.count(s.unusable)
}

// count is the size that a number gives.
func (s *slicingArgument) count(n int64) number {
	return number{constant: max(n, s.least), kept: s.kept}
}

// length is the size that a list of inputs gives. The subgraph works on each, whatever it returns.
func (s *slicingArgument) length(n int64) number {
	return number{constant: max(n, s.least), kept: true}
}
