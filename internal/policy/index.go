package policy

import (
	"math"
	"slices"

	"graphquota/internal/graphql/operation"
)

// Index finds in a list of conditions those that a subject may meet. Each is filed under the values of one
// of its keys, so a search takes no longer among ten thousand than among ten. Those that have no such key
// are tested one by one. The zero Index is empty.
type Index struct {
	whens   []*When
	columns []*indexColumn
	byName  map[columnName]*indexColumn
	// unfiled, like every list of positions here, is in rising order.
	unfiled []int
}

type columnName struct {
	kind *conditionKind
	name string
}

// column holds the positions of the conditions that are filed under one key of `when`.
type column interface {
	// filed counts the positions under a value.
	filed(value string) int
	file(value string, position int)
	// under returns the positions under a subject's value number n, or false if it has fewer values.
	under(s Subject, n int) ([]int, bool)
}

type indexColumn struct {
	column
	about topic
	all   []int
}

// Add files the next condition under that key whose values have the fewest positions so far.
func (x *Index) Add(w *When) {
	position := len(x.whens)
	x.whens = append(x.whens, w)
	var chosen *indexColumn
	var values []string
	fewest := math.MaxInt
	for _, kind := range w.set {
		if kind.newColumn == nil {
			continue
		}
		for _, c := range kind.conditions(w) {
			candidate, most := x.column(columnName{kind, c.Name}), 0
			for _, value := range c.Values {
				most = max(most, candidate.filed(value))
			}
			if most < fewest {
				chosen, values, fewest = candidate, c.Values, most
			}
		}
	}
	if chosen == nil {
		x.unfiled = append(x.unfiled, position)
		return
	}
	chosen.all = append(chosen.all, position)
	for _, value := range values {
		chosen.file(value, position)
	}
}

func (x *Index) column(name columnName) *indexColumn {
	if x.byName == nil {
		x.byName = map[columnName]*indexColumn{}
	}
	if x.byName[name] == nil {
		x.byName[name] = &indexColumn{column: name.kind.newColumn(name.name), about: name.kind.about}
		x.columns = append(x.columns, x.byName[name])
	}
	return x.byName[name]
}

// filedFor yields the lists of positions under each of a subject's values.
func (c *indexColumn) filedFor(s Subject, yield func(positions []int)) {
	for n := 0; ; n++ {
		positions, found := c.under(s, n)
		if !found {
			return
		}
		yield(positions)
	}
}

// Candidates returns in rising order the positions of the conditions that a subject may meet. It leaves out
// only some that are known to fail. The result uses the memory of buffer.
func (x *Index) Candidates(s Subject, buffer []int) []int {
	found := buffer[:0]
	found = append(found, x.unfiled...)
	for _, c := range x.columns {
		if c.about == aboutOperation && s.Operation.Reading != operation.Priced {
			found = append(found, c.all...)
		} else {
			c.filedFor(s, func(positions []int) { found = append(found, positions...) })
		}
	}
	slices.Sort(found)
	return slices.Compact(found)
}

// first returns the position of the first condition that a subject is known to meet.
func (x *Index) first(s Subject) (position int, found bool) {
	position = x.earlier(x.unfiled, s, len(x.whens))
	for _, c := range x.columns {
		c.filedFor(s, func(positions []int) { position = x.earlier(positions, s, position) })
	}
	return position, position < len(x.whens)
}

// earlier returns the first of the candidates before best that the subject meets, or else best.
func (x *Index) earlier(candidates []int, s Subject, best int) int {
	for _, position := range candidates {
		if position >= best {
			break
		}
		if x.whens[position].Holds(s) {
			return position
		}
	}
	return best
}

// textColumn is the column of a key that compares text.
type textColumn struct {
	value     func(s Subject, n int) (string, bool)
	positions map[string][]int
}

// columnOf takes a subject's values in two parts, so that a single one needs no slice.
func columnOf(values func(s Subject, name string) (string, []string)) func(string) column {
	return func(name string) column {
		return newTextColumn(func(s Subject, n int) (string, bool) {
			one, others := values(s, name)
			if n < len(others) {
				return others[n], true
			}
			return one, n == len(others)
		})
	}
}

func columnOfOne(value func(Subject) string) func(string) column {
	return func(string) column {
		return newTextColumn(func(s Subject, n int) (string, bool) { return value(s), n == 0 })
	}
}

func newFieldColumn(string) column {
	return newTextColumn(func(s Subject, n int) (string, bool) {
		if n >= len(s.Operation.Uses) {
			return "", false
		}
		return s.Operation.Uses[n].Field, true
	})
}

func newTextColumn(value func(s Subject, n int) (string, bool)) column {
	return &textColumn{value, map[string][]int{}}
}

func (c *textColumn) filed(value string) int { return len(c.positions[value]) }

func (c *textColumn) file(value string, position int) {
	c.positions[value] = append(c.positions[value], position)
}

func (c *textColumn) under(s Subject, n int) ([]int, bool) {
	value, found := c.value(s, n)
	if !found {
		return nil, false
	}
	return c.positions[value], true
}
