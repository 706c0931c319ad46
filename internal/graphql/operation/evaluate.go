package operation

import (
	"slices"
	"sync"

	"graphquota/internal/graphql/jsonscan"
)

// evaluation is a program with one request's variables. Its zero value can price what does not vary.
type evaluation struct {
	budget
	// values is indexed by slot, results by formula, and costs and uses by set.
	values      []jsonscan.Value
	results     []number
	costs, uses []subtotal
}

var evaluations = sync.Pool{New: func() any { return new(evaluation) }}

// evaluate reads the variables in one pass, and prices each set that varies once. If it fails, the
// reason is in the result's budget, and nothing else in the result may be used.
func (p *program) evaluate(b budget, variables jsonscan.Value) *evaluation {
	e := evaluations.Get().(*evaluation)
	e.budget = b
	if !e.spend(1+(len(p.defaults)+len(p.sets))/skipsInOneStep+len(p.formulas)/2) || len(p.slots) > 0 && !e.scan(variables) {
		return e
	}
	e.values = append(e.values[:0], p.defaults...)
	if len(p.slots) > 0 {
		for name, value := range variables.Members() {
			if !e.spend(1) {
				return e
			}
			if slot, ok := p.slots[string(name)]; ok {
				e.values[slot] = value
			}
		}
	}
	e.results = e.results[:0]
	for i := range p.formulas {
		e.results = append(e.results, e.result(&p.formulas[i]))
	}
	e.costs = resized(e.costs, len(p.sets))
	for _, s := range p.varying {
		if !e.spend(s.steps) {
			break
		}
		sum := s.fixed
		for _, selection := range s.selections {
			if selection.varies && e.runs(selection.condition) {
				sum = sum.plus(e.selectionCost(selection))
			}
		}
		e.costs[s.id] = sum
	}
	return e
}

func (e *evaluation) release() {
	clear(e.values)
	e.meter = nil
	evaluations.Put(e)
}

func resized(sums []subtotal, length int) []subtotal { return slices.Grow(sums[:0], length)[:length] }

// total is the cost of the whole operation.
func (e *evaluation) total(p *program) int64 { return max(e.cost(p.root).unpaged, 1) }

func (e *evaluation) cost(s *set) subtotal {
	if s.varies {
		return e.costs[s.id]
	}
	return s.fixed
}

func (e *evaluation) selectionCost(s selection) subtotal {
	f := s.field
	if f == nil {
		return e.cost(s.fragment)
	}
	var whole, item int64
	size := e.of(f.size)
	for _, c := range f.value.cases {
		inner, weight := e.cost(c.set), f.weightOf(c)
		multiplier, pageSize := f.applySize(size, inner.hasItems)
		whole = max(whole, Product(multiplier, Sum(weight, inner.at(pageSize))))
		item = max(item, Sum(weight, inner.unpaged))
	}
	return f.subtotal(e.of(f.sliced), whole, item, e.of(f.extra))
}

// count says how often a watched field is used, where ownUses gives what one use of any field counts. It
// visits only the sets that have the watched field's bit.
func (e *evaluation) count(p *program, bit watchBits, ownUses func(*field) int64) int64 {
	if !e.spend(1 + len(p.sets)/skipsInOneStep) {
		return 0
	}
	e.uses = resized(e.uses, len(p.sets))
	for _, s := range p.sets {
		if s.watches&bit == 0 {
			continue
		}
		if !e.spend(1 + len(s.selections)/skipsInOneStep) {
			return 0
		}
		var sum subtotal
		for _, selection := range s.selections {
			switch {
			case selection.watches&bit == 0 || !e.runs(selection.condition) || !e.spend(selection.steps()):
			case selection.field == nil:
				sum = sum.plus(e.usesIn(selection.fragment, bit))
			default:
				sum = sum.plus(e.fieldUses(selection.field, bit, ownUses(selection.field)))
			}
		}
		e.uses[s.id] = sum
	}
	return e.usesIn(p.root, bit).unpaged
}

func (e *evaluation) usesIn(s *set, bit watchBits) subtotal {
	if s.watches&bit == 0 {
		return subtotal{}
	}
	return e.uses[s.id]
}

// fieldUses takes a size of 0 for 1, since some servers read 0 as "no limit".
func (e *evaluation) fieldUses(f *field, bit watchBits, own int64) subtotal {
	var whole, item int64
	size := e.of(f.size)
	for _, c := range f.value.cases {
		inner := e.usesIn(c.set, bit)
		multiplier, pageSize := f.applySize(size, e.cost(c.set).hasItems)
		if pageSize == 0 {
			pageSize = 1
		}
		whole = max(whole, Product(max(multiplier, 1), inner.at(pageSize)))
		item = max(item, inner.unpaged)
	}
	return f.subtotal(e.of(f.sliced), whole, item, own)
}
