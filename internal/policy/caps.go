package policy

import (
	"slices"

	"graphquota/internal/caller"
	"graphquota/internal/graphql/operation"
	"graphquota/internal/policy/yamltree"
)

// NoCap is the value of a cap that is not set.
const NoCap = 1<<63 - 1

// Caps are the most that one request may ask for.
type Caps struct {
	Depth, Height, Aliases, RootFields, Batch, Cost int64
}

// CapOverride changes some of the caps for the requests that it matches.
type CapOverride struct {
	At   Position
	When When
	// Caps holds those that the override names, and the policy's own for the rest.
	Caps Caps
}

var noCaps = Caps{NoCap, NoCap, NoCap, NoCap, NoCap, NoCap}

// CapsFor returns the caps in force for a priced operation. It does not allocate. The size of a batch
// is held to BatchCap instead.
func (p *Policy) CapsFor(s Subject) *Caps {
	if position, found := p.capIndex.first(s); found {
		return &p.CapOverrides[position].Caps
	}
	return &p.Caps
}

var unreadOperation = operation.Facts{Reading: operation.Unread}

// BatchCap returns the size of the largest batch that a caller may send. It is known before anything
// is priced, because it passes over the overrides that depend on the operation.
func (p *Policy) BatchCap(c *caller.Caller) int64 {
	return p.CapsFor(Subject{Caller: c, Operation: &unreadOperation}).Batch
}

// AnyCaps returns for each cap the lowest value that any request can have.
func (p *Policy) AnyCaps() Caps {
	lowest := p.Caps
	for _, override := range p.CapOverrides {
		for _, kind := range capKinds {
			*kind.field(&lowest) = min(*kind.field(&lowest), *kind.field(&override.Caps))
		}
	}
	return lowest
}

// ScreensOperations reports whether a cap or the safelist reads the operation, for any caller.
func (p *Policy) ScreensOperations() bool {
	c := p.AnyCaps()
	return p.Graph.Safelist || min(c.Depth, c.Height, c.Aliases, c.RootFields, c.Cost) != NoCap
}

// Safelisted reports whether the safelist, if there is one, lets a priced operation through.
func (p *Policy) Safelisted(s Subject) bool {
	g := &p.Graph
	return !g.Safelist || s.Operation.Persisted || g.SafelistExcept != nil && g.SafelistExcept.Holds(s)
}

// Cap is one of the caps, under its name in the file.
type Cap struct {
	Name  string
	Limit int64
}

// List returns all of the caps, set or not.
func (c Caps) List() []Cap {
	list := make([]Cap, len(capKinds))
	for i, kind := range capKinds {
		list[i] = Cap{kind.name, *kind.field(&c)}
	}
	return list
}

var capKinds = []struct {
	name        string
	least       int64
	field       func(*Caps) *int64
	description string
}{
	{"depth", 1, func(c *Caps) *int64 { return &c.Depth }, "The deepest nesting of fields."},
	{"height", 1, func(c *Caps) *int64 { return &c.Height }, "The number of fields, as the router counts them."},
	{"aliases", 0, func(c *Caps) *int64 { return &c.Aliases }, "The number of aliased fields."},
	{"root_fields", 1, func(c *Caps) *int64 { return &c.RootFields }, "The number of root fields."},
	{"batch", 1, func(c *Caps) *int64 { return &c.Batch }, "The number of operations in one batch."},
	{"cost", 1, func(c *Caps) *int64 { return &c.Cost }, "The cost of one operation."},
}

// capsSection is what `caps` holds.
type capsSection struct {
	caps      Caps
	overrides []*CapOverride
}

// capNotNamed marks a cap that an override leaves alone, until the policy's own is known.
const capNotNamed = -1

var capsForm = func() form[capsSection] {
	var own []key[capsSection]
	changed := []key[CapOverride]{
		setting("when", defined("when", whenForm), func(o *CapOverride) *When { return &o.When },
			"What the override applies to.").required("say what it applies to, as in when: {tier: internal}"),
	}
	var blank CapOverride
	for _, kind := range capKinds {
		*kind.field(&blank.Caps) = capNotNamed
		own = append(own, setting(kind.name, amount(kind.least), func(s *capsSection) *int64 { return kind.field(&s.caps) }, kind.description))
		changed = append(changed, setting(kind.name, amountOrUnlimited(kind.least), func(o *CapOverride) *int64 { return kind.field(&o.Caps) }, kind.description))
	}
	override := then(mapping("an override of caps", blank, changed...), finishCapOverride)
	own = append(own, setting("overrides", list("a list of entries that have when and a cap", "", override),
		func(s *capsSection) *[]*CapOverride { return &s.overrides },
		"Exceptions. The first that matches changes the caps that it names, each to a number or to unlimited."))
	return mapping("caps", capsSection{caps: noCaps}, own...)
}()

func amountOrUnlimited(least int64) form[int64] {
	number := amount(least)
	described := schema{AnyOf: append(slices.Clone(number.schema.AnyOf), schema{Enum: []string{"unlimited"}})}
	return form[int64]{described, func(v value) (int64, bool) {
		text, ok := v.text("a whole number, or unlimited")
		if !ok || text == "unlimited" {
			return NoCap, ok
		}
		return number.read(v)
	}}
}

func finishCapOverride(v value, o CapOverride) (*CapOverride, bool) {
	o.At = place(v.Node)
	if len(v.Entries) == 1 && v.has("when") {
		v.fail("this override of caps names no cap", "add the caps that it changes, as in depth: 20")
	}
	if v.has("batch") && o.When.NeedsDocument() {
		v.failKey("batch", "the size of a batch is checked before its operations are read, so this cap cannot depend on them",
			"give batch an override of its own, with conditions on the caller only")
	}
	v.in.capSources[&o] = v.Node
	return &o, true
}

func (p *Policy) setCaps(s capsSection) {
	p.Caps, p.CapOverrides = s.caps, s.overrides
	for _, override := range s.overrides {
		for _, kind := range capKinds {
			if limit := kind.field(&override.Caps); *limit == capNotNamed {
				*limit = *kind.field(&p.Caps)
			}
		}
		p.capIndex.Add(&override.When)
	}
}

func (v validation) caps() {
	for _, override := range v.policy.CapOverrides {
		v.requestConditions(&override.When, v.in.capSources[override].Get("when"))
	}
}

// requestConditions checks conditions that stand outside any quota, and so never meet a fetch.
func (v validation) requestConditions(w *When, source *yamltree.Node) {
	v.conditions(w, source)
	w.walkKeys(source, func(kind *conditionKind, _ *When, at Position) {
		if kind.about == aboutFetch {
			v.in.fail(at, kind.key.name+" is known only for a fetch, and these conditions apply to a client request", "match on field instead")
		}
	})
}
