package operation

import (
	"encoding/binary"
	"slices"

	"github.com/vektah/gqlparser/v2/ast"
)

// straySearch finds an operation's strays, by following each path of response keys.
type straySearch struct {
	outliner
	branches map[branchKey]*branch
	// paths is keyed by branchSet.key, and found by that of each argument of visit.
	paths map[string]*keyPath
	found map[[3]string]*strays
}

// keyPath is all that is selected at one path of response keys, whatever the types on the way.
type keyPath struct {
	branches branchSet
	// selections is for telling types apart, and types holds the result for each declared type.
	selections ast.SelectionSet
	types      map[*namedType][]*namedType
	// below is keyed by response key.
	below map[string]branchSet
}

// branchSet is sorted and has no repeats, once it has passed through tidy.
type branchSet []*branch

func byID(a, b *branch) int { return a.id - b.id }

func (set branchSet) has(b *branch) bool {
	_, found := slices.BinarySearchFunc(set, b, byID)
	return found
}

func (set branchSet) key() string {
	var key []byte
	for _, b := range set {
		key = binary.AppendUvarint(key, uint64(b.id))
	}
	return string(key)
}

func newStraySearch(c *compiler) *straySearch {
	return &straySearch{
		outliner: outliner{c, map[term]int{}, map[*ast.Field]int{}, map[*ast.Selection]outline{}},
		branches: map[branchKey]*branch{}, paths: map[string]*keyPath{}, found: map[[3]string]*strays{},
	}
}

func (s *straySearch) tidy(set branchSet) branchSet {
	s.spend(stepsToLookUp * len(set))
	set = slices.Clone(set)
	slices.SortFunc(set, byID)
	return slices.Compact(set)
}

func (s *straySearch) fromRoot(root *namedType) *strays {
	selections := s.operation.SelectionSet
	whole := branchSet{s.branch(branchKey{outline: s.outline(selections).number, result: root, root: true}, selections)}
	return s.visit(whole, whole, nil)
}

// visit finds the strays of a field's objects. all has every branch at their path, and paid the one or more that
// are priced on them. merged has those that the planner may put into the same fetch as the field.
func (s *straySearch) visit(all, paid, merged branchSet) *strays {
	if !s.spend(len(all)) || !slices.ContainsFunc(all, func(b *branch) bool { return b.outline != 0 }) {
		return nil
	}
	// The two can differ below a field that the schema lacks, where only one of them knows the objects' type.
	if len(all) == 1 && paid[0] == all[0] {
		// A context matters only beside another, and without it the result can be shared.
		alone := all[0].branchKey
		alone.context = 0
		all = branchSet{s.branch(alone, all[0].selections)}
		paid, merged = all, nil
	}
	paid, merged = s.tidy(paid), s.tidy(merged)
	key := [3]string{all.key(), paid.key(), merged.key()}
	if found, known := s.found[key]; known || !s.spend(stepsToKeep) {
		return found
	}
	s.found[key] = nil // This also ends a cycle of @requires.
	p := s.path(key[0], all)
	found := strays{types: s.typesAt(p, paid[0].result)}
	for _, t := range found.types {
		found.onType = append(found.onType, s.object(p, t, paid, merged))
	}
	if slices.ContainsFunc(found.onType, func(o *objectStrays) bool { return o != nil }) {
		s.found[key] = new(found)
	}
	return s.found[key]
}

func (s *straySearch) path(key string, all branchSet) *keyPath {
	if s.paths[key] != nil {
		return s.paths[key]
	}
	s.spend(stepsToKeep + stepsToLookUp*(len(all)+len(s.model.schema.interfaceObjects)))
	p := &keyPath{branches: all, types: map[*namedType][]*namedType{}, below: map[string]branchSet{}}
	for _, t := range s.model.schema.interfaceObjects {
		p.selections = append(p.selections, &ast.InlineFragment{TypeCondition: t.name})
	}
	for _, b := range all {
		fragment := &ast.InlineFragment{SelectionSet: b.selections}
		if p.selections = append(p.selections, fragment); b.result != nil {
			fragment.TypeCondition = b.result.name
		}
	}
	for _, b := range all {
		for _, t := range s.typesAt(p, b.result) {
			for _, use := range s.usesOf(b, t) {
				p.below[use.node.Alias] = append(p.below[use.node.Alias], use.below)
			}
		}
	}
	for responseKey, below := range p.below {
		p.below[responseKey] = s.tidy(below)
	}
	s.paths[key] = p
	return p
}

// typesAt returns one object type from each group that nothing at a path tells apart.
func (s *straySearch) typesAt(p *keyPath, declared *namedType) []*namedType {
	if p.types[declared] == nil {
		p.types[declared] = s.representatives(declared, p.selections)
	}
	if !s.spend(stepsToLook * len(p.types[declared])) {
		return nil
	}
	return p.types[declared]
}

// resolution is a field that a subgraph resolves for an object, for one or more uses.
type resolution struct {
	fieldUse
	paid branchSet
	// selected and stray say why the field is fetched, besides being required.
	selected, stray bool
}

// object finds the strays of a field's objects of one type.
func (s *straySearch) object(p *keyPath, t *namedType, paid, merged branchSet) *objectStrays {
	s.spend(stepsToKeep)
	var resolutions []*resolution
	selected, fetched := map[int]*resolution{}, map[fetchedAs]bool{}
	// Within a fetch, the planner merges the selections of fields with one key, even if their arguments differ.
	byKey := map[string]branchSet{}
	for _, b := range paid {
		for _, use := range s.usesOf(b, t) {
			r := selected[use.signature]
			if r == nil {
				r = &resolution{fieldUse: use}
				selected[use.signature], resolutions = r, append(resolutions, r)
			}
			if r.paid, r.selected = append(r.paid, use.below), r.selected || !use.required; use.required {
				r.fieldUse = use
			}
			fetched[use.fetchedAs], byKey[use.node.Alias] = true, append(byKey[use.node.Alias], use.below)
		}
	}
	s.forUnpaidUses(p, t, paid, merged, func(use fieldUse) {
		if byKey[use.node.Alias] = append(byKey[use.node.Alias], use.below); !fetched[use.fetchedAs] {
			s.spend(stepsToKeep)
			fetched[use.fetchedAs] = true
			resolutions = append(resolutions, &resolution{fieldUse: use, paid: branchSet{use.below}, stray: true})
		}
	})

	found := objectStrays{below: map[int]*strays{}, overwritten: map[string]bool{}, unsure: t == nil && len(p.branches) > 1}
	for _, r := range resolutions {
		s.spend(2 * stepsToLookUp)
		below := s.visit(p.below[r.node.Alias], r.paid, byKey[r.node.Alias])
		if r.selected && below != nil {
			found.below[r.signature] = below
		}
		if r.stray {
			found.overwritten[r.node.Alias] = true
		}
		// What a field requires is in that field's price, but the strays below it are not.
		if r.stray && !r.required || r.required && below != nil {
			found.fields = append(found.fields, stray{r.node, below})
		}
	}
	if len(found.fields)+len(found.below)+len(found.overwritten) == 0 && !found.unsure {
		return nil
	}
	return new(found)
}

// forUnpaidUses calls found with each field that may be fetched for an object because it is selected on others at its path.
func (s *straySearch) forUnpaidUses(p *keyPath, t *namedType, paid, merged branchSet, found func(fieldUse)) {
	for _, b := range p.branches {
		if !s.spend(stepsToLook) || paid.has(b) || t != nil && b.result != nil && !t.is(b.result) {
			continue
		}
		for _, use := range s.usesOf(b, t) {
			if !use.local || merged.has(b) {
				found(use)
			}
		}
	}
	// A subgraph with an @interfaceObject cannot tell its types apart, so it resolves for each what is selected on any.
	for _, shared := range s.model.schema.interfaceObjects {
		if !s.spend(stepsToLook) || t == nil || !t.is(shared) {
			continue
		}
		for _, b := range p.branches {
			for _, other := range s.typesAt(p, b.result) {
				if other == nil || other == t || !other.is(shared) {
					continue
				}
				for _, use := range s.usesOf(b, other) {
					if definition := shared.fields[use.node.Name]; definition != nil && definition.ofInterfaceObject {
						found(use)
					}
				}
			}
		}
	}
}
