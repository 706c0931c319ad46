package operation

import "graphquota/internal/graphql/jsonscan"

// Line is one field's part in a cost: Cost = Size × (Weight + the cost of the lines under it) + Extra.
type Line struct {
	// Depth is 0 for a root field. A line belongs to the nearest one before it that is less deep.
	Depth int    `json:"depth"`
	Field string `json:"field"`
	Alias string `json:"alias,omitempty"`
	// Type is the dearest type that the value can have, when the field's own type is abstract.
	Type   string `json:"type,omitempty"`
	Size   int64  `json:"size"`
	Weight int64  `json:"weight"`
	// Extra is what the field adds once: for its arguments, for what it @requires, and as a mutation's root field.
	Extra int64 `json:"extra,omitempty"`
	Cost  int64 `json:"cost"`
	// Stray says that the field is selected for other objects, and that the router may fetch it for these too.
	Stray bool `json:"stray,omitempty"`
	// Coordinate is Type.field, or empty if the type is not known.
	Coordinate string `json:"-"`
	// Guessed says that nothing gave the size, so that it is the policy's list size.
	Guessed bool `json:"-"`
}

// Breakdown lists the fields behind Price in document order, leaving out leaves that weigh nothing.
// Fragments can expand without bound, so it stops at limit lines, and then reports false.
func (o *Operation) Breakdown(variables jsonscan.Value, limit int) (lines []Line, complete bool) {
	e := o.program.evaluate(budget{limit: MaxPriceSteps, overLimit: errVariables}, variables)
	defer e.release()
	b := breakdown{evaluation: e, maxLines: limit, empty: map[*set]bool{}}
	b.set(o.program.root, 0, unset)
	return b.lines[:min(len(b.lines), limit)], len(b.lines) <= limit && e.err == nil
}

type breakdown struct {
	*evaluation
	lines    []Line
	maxLines int
	// empty holds the sets that gave no line. They do not count towards maxLines, so each is walked only once.
	empty map[*set]bool
}

func (b *breakdown) set(s *set, depth int, pageSize int64) {
	if b.empty[s] {
		return
	}
	before := len(b.lines)
	for _, selection := range s.selections {
		switch {
		case len(b.lines) > b.maxLines || !b.spend(selection.steps()):
			return
		case !b.runs(selection.condition):
		case selection.field == nil:
			b.set(selection.fragment, depth, pageSize)
		default:
			b.field(selection, depth, pageSize)
		}
	}
	b.empty[s] = len(b.lines) == before
}

func (b *breakdown) field(s selection, depth int, outerPageSize int64) {
	f := s.field
	line := Line{Depth: depth, Field: f.name, Extra: b.of(f.extra), Cost: unset, Stray: s.condition.stray}
	if f.alias != f.name {
		line.Alias = f.alias
	}
	if f.owner != nil {
		line.Coordinate = f.owner.name + "." + f.name
	}
	var dearest *set
	var dearestPageSize int64
	size, sliced := b.of(f.size), b.of(f.sliced) != unset
	fillsPage := f.fillsPage(b.of(f.sliced), outerPageSize)
	line.Guessed = !fillsPage && !sliced && (f.list && size == unset || f.guessed)
	for _, c := range f.value.cases {
		inner := b.cost(c.set)
		multiplier, pageSize := f.applySize(size, inner.hasItems)
		if fillsPage {
			multiplier, pageSize = outerPageSize, unset
		}
		if cost := Sum(line.Extra, Product(multiplier, Sum(f.weightOf(c), inner.at(pageSize)))); cost > line.Cost {
			line.Type, line.Size, line.Weight, line.Cost = c.name, multiplier, f.weightOf(c), cost
			dearest, dearestPageSize = c.set, pageSize
		}
	}
	if line.Weight > 0 || line.Extra > 0 || dearest != emptySet {
		b.lines = append(b.lines, line)
		b.set(dearest, depth+1, dearestPageSize)
	}
}
