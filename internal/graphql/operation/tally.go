package operation

import "graphquota/internal/graphql/jsonscan"

const (
	// maxTallySelections bounds the selections that a Tally looks at to tell places apart, and so its memory.
	maxTallySelections = 20_000
	// maxTallyDepth is beyond any selection, in lists of lists.
	maxTallyDepth = 4 * MaxNesting
	// bytesTalliedInOneStep covers one pass of a Tally.
	bytesTalliedInOneStep = 4
)

// Tally adds up the weights in one JSON object as its bytes go by. It is for a response that is too large, or too much
// work, to measure, since a client could otherwise hide a list behind padding. Its time is linear, and its memory does
// not depend on the response.
//
// It counts only what the response shows, and each value once however often it was selected. A value that could
// belong to several fields weighs as the dearest.
type Tally struct {
	evaluation *evaluation
	cost       int64
	// anywhere stands for an object whose place is not known. looked counts towards maxTallySelections.
	anywhere place
	looked   int

	// next is the place of the next value, or nil if nothing in that has a cost.
	next *place
	// open has the objects and lists that are open. ignored counts those inside the last that have no cost.
	open    []openValue
	ignored int
	key     []byte

	wantsKey, inString, inEscape, ended bool
}

// place stands for all the values that one path of response keys leads to.
type place struct {
	// extra is for each member that is here, and weight for each of its values or items.
	extra, weight int64
	sets          []*set
	// members is made from sets, when the first object is met.
	members map[string]*place
}

// openValue has the members of an object, or else the place of a list's items.
type openValue struct {
	members map[string]*place
	items   *place
}

// Tally returns one for a whole response, or for a part of one. The data of a later part may belong anywhere.
func (m Metered) Tally(o *Operation, variables jsonscan.Value, later bool) *Tally {
	// The evaluation is not released, since the Tally goes on using it.
	e := o.program.evaluate(budget{meter: m.meter, limit: MaxPriceSteps, overLimit: errVariables}, variables)
	if e.err != nil {
		return nil
	}
	t := newTally(e, &o.program)
	data, items := t.next, &place{sets: o.program.sets}
	if later {
		data = &t.anywhere
	}
	for _, p := range t.membersOf(&t.anywhere) {
		items.weight = max(items.weight, p.weight)
	}
	increment := &place{members: map[string]*place{"data": &t.anywhere, "items": items}}
	t.next = &place{members: map[string]*place{"data": data, "incremental": increment}}
	return t
}

// newTally returns one for a response's data.
func newTally(e *evaluation, p *program) *Tally {
	return &Tally{evaluation: e, anywhere: place{sets: p.sets}, next: &place{sets: []*set{p.root}}}
}

// Cost is the sum so far. That of a nil Tally is zero.
func (t *Tally) Cost() int64 {
	if t == nil {
		return 0
	}
	return t.cost
}

// Add takes the next bytes. It passes over the text before the object, and after it. A nil Tally takes nothing.
func (t *Tally) Add(text []byte) {
	if t == nil {
		return
	}
	for _, c := range text {
		switch {
		case t.inEscape:
			t.inEscape = false
		case t.inString && c != '"':
			if t.inEscape = c == '\\'; t.wantsKey && len(t.key) <= MaxName {
				t.key = append(t.key, c)
			}
		case t.inString:
			if t.inString = false; t.wantsKey {
				t.endKey()
			}
		case t.ended || len(t.open) == 0 && c != '{', c <= ' ', c == ':':
		case c == '"' && t.wantsKey:
			t.inString, t.key = true, t.key[:0]
		case (c == '}' || c == ']') && t.ignored > 0:
			t.ignored--
		case c == '}' || c == ']':
			t.open = t.open[:len(t.open)-1]
			t.next, t.wantsKey, t.ended = nil, false, len(t.open) == 0
		case c != ',':
			t.beginValue(c)
		case t.ignored == 0:
			around := t.open[len(t.open)-1]
			t.next, t.wantsKey = around.items, around.items == nil
		}
	}
}

func (t *Tally) endKey() {
	if t.next, t.wantsKey = t.open[len(t.open)-1].members[string(t.key)], false; t.next != nil {
		t.cost = Sum(t.cost, t.next.extra)
	}
}

// beginValue also gets the later bytes of a number or a word, which have no place.
func (t *Tally) beginValue(c byte) {
	p := t.next
	if t.next, t.wantsKey, t.inString = nil, false, c == '"'; p != nil && c != 'n' && c != '[' {
		t.cost = Sum(t.cost, p.weight)
	}
	switch {
	case c != '{' && c != '[':
	case p == nil || len(t.open) == maxTallyDepth:
		t.ignored++
	case c == '{':
		t.open, t.wantsKey = append(t.open, openValue{members: t.membersOf(p)}), true
	default:
		t.open, t.next = append(t.open, openValue{items: p}), p
	}
}

// membersOf returns the places inside an object, by their response keys. Once too many have been told apart, the
// others are taken for any place that has the same key.
func (t *Tally) membersOf(p *place) map[string]*place {
	switch {
	case p.members != nil || len(p.sets) == 0:
		return p.members
	case t.looked > maxTallySelections && p != &t.anywhere:
		return t.membersOf(&t.anywhere)
	}
	p.members = map[string]*place{}
	seen, looked := map[*set]bool{}, len(p.sets)
	var gather func(s *set)
	gather = func(s *set) {
		if seen[s] {
			return
		}
		seen[s] = true
		for _, selection := range s.selections {
			switch looked += selection.steps(); {
			case !t.evaluation.runs(selection.condition):
			case selection.field == nil:
				gather(selection.fragment)
			default:
				t.addField(p.members, selection)
			}
		}
	}
	for _, s := range p.sets {
		gather(s)
	}
	t.looked += looked
	return p.members
}

func (t *Tally) addField(members map[string]*place, s selection) {
	f := s.field
	p := members[f.alias]
	if p == nil {
		p = new(place)
		members[f.alias] = p
	}
	if f.isOneScalar() {
		p.extra = max(p.extra, t.evaluation.selectionCost(s).unpaged)
		return
	}
	p.extra = max(p.extra, t.evaluation.of(f.extra))
	for _, c := range f.value.cases {
		if p.weight = max(p.weight, f.weightOf(c)); c.set != emptySet {
			p.sets = append(p.sets, c.set)
		}
	}
}

// isOneScalar reports whether the field costs the same whatever it returns.
func (f *field) isOneScalar() bool { return f.leaf && !f.list && !f.guessed }
