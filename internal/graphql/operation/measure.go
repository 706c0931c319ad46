package operation

import "graphquota/internal/graphql/jsonscan"

// The steps that a response may take, up to maxResponseSteps. One that needs more keeps its estimate.
const (
	responseSteps        = 500_000
	responseStepsPerByte = 2
)

// Measure prices a response's data by the same model as Price, with the number of items that each
// list really has as its size. Whatever the response may hide keeps its estimate: in a response with
// errors, that is every value that is null or missing. The result is at least 1 and at most the estimate.
// It spends at most MaxMeasureSteps, and returns the estimate for a response that needs more.
//
// Under Options.Surcharge the result may pass the estimate. A response that needs more steps then weighs
// what a Tally counts, if that is more than the estimate.
func (m Metered) Measure(o *Operation, variables, data jsonscan.Value, hasErrors bool) (int64, error) {
	p := &o.program
	e := p.evaluate(budget{meter: m.meter, limit: MaxPriceSteps, overLimit: errVariables}, variables)
	defer e.release()
	if e.err != nil {
		return 0, e.err
	}
	estimate := e.total(p)
	if o.hasReservedAlias && !o.surcharged {
		return estimate, nil
	}
	walk := measurement{evaluation: e, hasErrors: hasErrors, doubtsNulls: hasErrors || o.router >= Hive, surcharged: o.surcharged}
	cost, whole := walk.data(p, data)
	switch {
	case e.interrupted:
		return 0, e.err
	case !whole || o.hasReservedAlias:
		cost = max(cost, estimate)
	}
	if o.surcharged {
		return max(cost, 1), nil
	}
	return min(max(cost, 1), estimate), nil
}

// Weigh is Measure for data that is only a part of a response. It counts only what the data shows.
func (m Metered) Weigh(o *Operation, variables, data jsonscan.Value) int64 {
	e := o.program.evaluate(budget{meter: m.meter, limit: MaxPriceSteps, overLimit: errVariables}, variables)
	defer e.release()
	if e.err != nil {
		return 0
	}
	walk := measurement{evaluation: e, surcharged: true, partial: true}
	cost, _ := walk.data(&o.program, data)
	return cost
}

// data returns the cost of a response's data, and whether all of that was measured.
func (m *measurement) data(p *program, data jsonscan.Value) (cost int64, whole bool) {
	steps := min(responseSteps+responseStepsPerByte*len(data), maxResponseSteps)
	if m.surcharged {
		// Neither a long response nor its reading may use up the steps for counting.
		m.allow(maxResponseSteps+len(data)/bytesScannedInOneStep, ErrTooLarge)
	} else {
		m.allow(steps, ErrTooLarge)
	}
	m.response, whole = readResponse(&m.budget, data, p.keys)
	if m.surcharged && !m.interrupted && len(m.response) > 0 {
		m.err = nil
		m.allow(steps, ErrTooLarge)
	} else if !whole {
		return 0, false
	}
	if m.spend((len(p.sets) + p.valueCount) / 2) {
		m.sets, m.fieldValues = make([]measured, len(p.sets)), make([]measured, p.valueCount)
		cost = m.object(p.root, 0, noSize)
	}
	if whole = whole && m.err == nil; !whole && m.surcharged && !m.interrupted {
		m.err, steps = nil, len(data)/bytesTalliedInOneStep+stepsToKeep*maxTallySelections
		if m.allow(steps, ErrTooLarge); m.spend(steps) {
			tally := newTally(m.evaluation, p)
			tally.Add(data)
			cost = max(cost, tally.Cost())
		}
	}
	return cost, whole
}

type measurement struct {
	*evaluation
	response  response
	hasErrors bool
	// doubtsNulls says that the router may have put any null in place of a value that it had fetched.
	doubtsNulls bool
	// surcharged says that the cost may pass the estimate, and partial that other parts have the rest of the data.
	surcharged, partial bool
	// sets and fieldValues remember their latest result, which fragments and type cases ask for repeatedly.
	sets, fieldValues []measured
}

// measured is the result for one measureKey.
type measured struct {
	measureKey
	cost  int64
	known bool
}

// measureKey is all that the cost of a set or a fieldValue depends on.
type measureKey struct {
	node                      int32
	size                      number
	weight                    int64
	list, fillsPage, abstract bool
}

// sizedField is a field with its size in one object of the response.
type sizedField struct {
	*field
	size number
	// fillsPage says that the size is that of the page around the field.
	fillsPage bool
}

// object is the cost of a set on one object of the response, which may be a page of a known size.
func (m *measurement) object(s *set, node int32, pageSize number) int64 {
	if s == emptySet {
		return 0
	}
	key := measureKey{node: node, size: pageSize}
	if latest := m.sets[s.id]; latest.known && latest.measureKey == key {
		return latest.cost
	}
	var cost int64
	for _, selection := range s.selections {
		switch {
		case !m.spend(1):
			return cost
		case !m.runs(selection.condition), selection.condition.stray && m.partial:
		case selection.condition.stray:
			cost = Sum(cost, m.estimate(selection, pageSize))
		case !selection.condition.doubted || m.partial:
			cost = Sum(cost, m.shown(selection, node, pageSize))
		case m.surcharged:
			cost = Sum(cost, max(m.estimate(selection, pageSize), m.shown(selection, node, pageSize)))
		default:
			cost = Sum(cost, m.estimate(selection, pageSize))
		}
	}
	m.sets[s.id] = measured{key, cost, true}
	return cost
}

// shown is the cost of a selection in one object of the response.
func (m *measurement) shown(s selection, node int32, pageSize number) int64 {
	if s.field == nil {
		return m.object(s.fragment, node, pageSize)
	}
	return m.member(s, node, pageSize)
}

// estimate is what a selection was charged.
func (m *measurement) estimate(s selection, pageSize number) int64 {
	m.spend(s.steps())
	return m.selectionCost(s).at(pageSize.constant)
}

// member is the cost of a field, found in an object by its response key.
func (m *measurement) member(s selection, object int32, pageSize number) int64 {
	f := sizedField{field: s.field, size: m.resolved(s.field.size)}
	if f.fillsPage = s.field.fillsPage(m.of(f.sliced), pageSize.constant); f.fillsPage {
		f.size = pageSize
	}
	if !m.spend(int(m.response[object].members) / skipsInOneStep) {
		return 0
	}
	cost, found := m.of(f.extra), false
	for node := range m.response.children(object) {
		switch n := m.response[node]; {
		case n.key != f.key:
			continue
		// The resolver of one scalar has run, whatever it returned.
		case f.isOneScalar(), n.kind == jsonscan.Null && m.nullMayHideWork(f):
			return m.estimate(s, pageSize)
		case n.kind != jsonscan.Null:
			cost = Sum(cost, m.value(f, node))
		case !f.list:
			// A weight on the field itself is for looking, even if nothing was found.
			cost = Sum(cost, max(f.weight, 0))
		}
		found = true
	}
	if !found && (m.hasErrors || f.mayStray && !m.partial) {
		return m.estimate(s, pageSize)
	}
	return cost
}

// doubtsNullsOf reports whether the router may have put a null in place of one of a field's objects.
// Every router does so in silence for an object whose type is hidden from clients.
func (m *measurement) doubtsNullsOf(f sizedField) bool { return m.doubtsNulls || f.abstract }

// nullMayHideWork reports whether a field that is null keeps its estimate.
func (m *measurement) nullMayHideWork(f sizedField) bool {
	if m.doubtsNullsOf(f) || f.size.kept || m.resolved(f.handed).kept {
		return true
	}
	multiplier, _ := m.applySize(f, f.value.cases[0])
	return multiplier > 1 && !f.list
}

// applySize is field.applySize for one of the types that a value can have.
func (m *measurement) applySize(f sizedField, c typeCase) (multiplier int64, pageSize number) {
	if f.fillsPage {
		return f.size.constant, noSize
	}
	multiplier, page := f.applySize(f.size.constant, m.cost(c.set).hasItems)
	if page == unset {
		return multiplier, noSize
	}
	return multiplier, f.size
}

// value is the cost of what a field returned.
func (m *measurement) value(f sizedField, node int32) int64 {
	key := measureKey{node, f.size, f.weight, f.list, f.fillsPage, f.abstract}
	if latest := m.fieldValues[f.value.id]; latest.known && latest.measureKey == key {
		return latest.cost
	}
	var cost int64
	switch n := m.response[node]; {
	case n.kind != jsonscan.Array:
		cost = m.single(f, node)
	case f.size.kept && !m.partial:
		unseen := max(f.size.constant-int64(n.objects)-m.opaqueItems(f, n), 0)
		cost = Sum(m.items(f, node), Product(unseen, m.itemEstimate(f)))
	default:
		cost = m.items(f, node)
	}
	m.fieldValues[f.value.id] = measured{key, cost, true}
	return cost
}

// single is the cost of a value that is no list. A size that multiplied it stood for something that the
// response does not show, and so still does.
func (m *measurement) single(f sizedField, node int32) (cost int64) {
	if !m.spend(1 + len(f.value.cases)/4) {
		return 0
	}
	for _, c := range f.value.cases {
		multiplier, pageSize := m.applySize(f, c)
		inner := m.cost(c.set).at(pageSize.constant)
		if m.response[node].kind == jsonscan.Object {
			seen := m.object(c.set, node, pageSize)
			if multiplier <= 1 || seen < inner {
				inner = seen
			}
			if m.surcharged {
				cost = max(cost, Sum(f.weightOf(c), seen))
			}
			if m.partial {
				continue // The object may stand for one item of a list.
			}
		}
		cost = max(cost, Product(max(multiplier, 1), Sum(f.weightOf(c), inner)))
	}
	return cost
}

// items is the cost of a list, or of one item of it. It takes each object for the dearest type that it could be.
func (m *measurement) items(f sizedField, node int32) (cost int64) {
	if !m.spend(1 + len(f.value.cases)/4) {
		return 0
	}
	n := m.response[node]
	if n.kind == jsonscan.Object {
		for _, c := range f.value.cases {
			_, pageSize := m.applySize(f, c)
			cost = max(cost, Sum(f.weightOf(c), m.object(c.set, node, pageSize)))
		}
		return cost
	}
	cost = Product(m.opaqueItems(f, n), m.itemEstimate(f))
	for item := range m.response.children(node) {
		if m.err != nil {
			break
		}
		cost = Sum(cost, m.items(f, item))
	}
	return cost
}

// opaqueItems counts the items of a list whose inside cannot be seen.
func (m *measurement) opaqueItems(f sizedField, list responseNode) int64 {
	if m.doubtsNullsOf(f) {
		return int64(list.scalars) + int64(list.nulls)
	}
	return int64(list.scalars)
}

// itemEstimate is the cost of an item whose inside cannot be seen.
func (m *measurement) itemEstimate(f sizedField) (cost int64) {
	for _, c := range f.value.cases {
		_, pageSize := m.applySize(f, c)
		cost = max(cost, Sum(f.weightOf(c), m.cost(c.set).at(pageSize.constant)))
	}
	return cost
}
