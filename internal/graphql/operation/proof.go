package operation

import (
	"slices"
	"strings"

	"github.com/vektah/gqlparser/v2/ast"

	"graphquota/internal/graphql/jsonscan"
)

// Proofs travel with a request, so their number and size are bounded. A use that is past a bound has no
// proof, and stays charged.
const (
	maxProofs     = 100
	maxProofDepth = 8
	maxProofKey   = 64
	// maxProofVisits bounds the selections that are looked at, since fragments can multiply them.
	maxProofVisits = 10_000
)

// ReturnRule asks which uses of a field return a value at a path.
type ReturnRule struct {
	// Field is Type.field. Path has the names of fields below it, with dots.
	Field, Path string
}

// Success is the uses of a field that have returned a value at the path of a ReturnRule.
type Success struct {
	Use
	Path string `json:"p"`
	// Values divides the uses by each ArgumentKey.
	Values []ValueUse `json:"v,omitempty"`
}

// Proof says where a response shows that one selection of a field is a Success. Its count is what was charged for that.
type Proof struct {
	Success
	// At has the response keys from the root to the use, and Keys those from there to the value.
	At   []string `json:"at"`
	Keys []string `json:"keys"`
}

// Successes returns the uses for which a response's data has the proof.
func Successes(meter Meter, proofs []Proof, data jsonscan.Value) (successes []Success) {
	for _, proof := range proofs {
		if meter.Spend((len(proof.At)+len(proof.Keys))*jsonscan.ScanSteps(data)) != nil {
			break
		}
		success := proof.Success
		// A list may be longer than was charged for. The successes in it must not pay for any failure.
		proved, others := countProved(data, proof.At, proof.Keys, MaxNesting)
		if success.Count = min(proved, proof.Count-others); success.Count <= 0 {
			continue
		}
		success.Values = slices.Clone(success.Values)
		for i := range success.Values {
			success.Values[i].Count = success.Count
		}
		successes = append(successes, success)
	}
	return successes
}

// countProved counts each item of a list above the field as a use of its own. depth bounds nested lists.
func countProved(value jsonscan.Value, at, keys []string, depth int) (proved, others int64) {
	switch {
	case len(at) == 0 && hasValue(value, keys, depth):
		return 1, 0
	case len(at) > 0 && value.Kind() == jsonscan.Object:
		return countProved(value.Get(at[0]), at[1:], keys, depth)
	case len(at) == 0 || value.Kind() != jsonscan.Array || depth == 0:
		return 0, 1
	}
	for item := range value.Elements() {
		itemProved, itemOthers := countProved(item, at, keys, depth-1)
		proved, others = proved+itemProved, others+itemOthers
	}
	return proved, others
}

// hasValue wants a value in every item of a list, since one use may stand for several attempts.
func hasValue(value jsonscan.Value, keys []string, depth int) (found bool) {
	switch {
	case value.Kind() == jsonscan.Array:
		for item := range value.Elements() {
			if found = depth > 0 && hasValue(item, keys, depth-1); !found {
				break
			}
		}
		return found
	case len(keys) > 0:
		return hasValue(value.Get(keys[0]), keys[1:], depth)
	case value.Kind() == jsonscan.Object:
		for range value.Members() {
			return true
		}
		return false
	default:
		return value.Present() && string(value) != "false" && string(value) != `""`
	}
}

// proofPlace names a use of a field by its response keys, joined by dots, and the path of a rule.
type proofPlace struct{ at, path string }

// proofKeys finds the response keys of each rule's path, under the uses whose own keys are unambiguous.
func (c *compiler) proofKeys(sets []ast.SelectionSet, at []string) {
	for _, group := range c.collect(sets) {
		if len(at) == maxProofDepth || len(c.provable) >= maxProofs || c.proofVisits > maxProofVisits {
			return
		}
		i := slices.IndexFunc(group, func(node *ast.Field) bool { return c.returning[node] != nil })
		if i < 0 || !c.isOneField(group) {
			continue
		}
		here := append(slices.Clip(at), group[0].Alias)
		for _, rule := range c.returning[group[i]] {
			if keys := c.keysOf(selectionsOf(group), strings.Split(rule.Path, ".")); keys != nil {
				c.keep()
				c.provable[proofPlace{c.clone(strings.Join(here, ".")), rule.Path}] = keys
			}
		}
		c.proofKeys(selectionsOf(group), here)
	}
}

// keysOf returns the response keys under which a path of names is first selected, or nil.
func (c *compiler) keysOf(sets []ast.SelectionSet, names []string) []string {
	for _, group := range c.collect(sets) {
		if group[0].Name != names[0] || !c.isOneField(group) {
			continue
		}
		if len(names) == 1 {
			return []string{c.clone(group[0].Alias)}
		}
		if rest := c.keysOf(selectionsOf(group), names[1:]); rest != nil {
			return append([]string{c.clone(group[0].Alias)}, rest...)
		}
	}
	return nil
}

// collect groups the fields of selection sets by their response keys, whatever their conditions and types.
func (c *compiler) collect(sets []ast.SelectionSet) (groups [][]*ast.Field) {
	positions, opened := map[string]int{}, map[string]bool{}
	for i := 0; i < len(sets); i++ {
		if c.proofVisits += len(sets[i]); c.proofVisits > maxProofVisits || !c.spend(stepsToLookUp*len(sets[i])) {
			return nil
		}
		for _, node := range sets[i] {
			switch node := node.(type) {
			case *ast.Field:
				if _, known := positions[node.Alias]; !known {
					positions[node.Alias], groups = len(groups), append(groups, nil)
				}
				groups[positions[node.Alias]] = append(groups[positions[node.Alias]], node)
			case *ast.InlineFragment:
				sets = append(sets, node.SelectionSet)
			case *ast.FragmentSpread:
				if !opened[node.Name] {
					opened[node.Name], sets = true, append(sets, c.document.fragments[node.Name].SelectionSet)
				}
			}
		}
	}
	return groups
}

func selectionsOf(group []*ast.Field) (sets []ast.SelectionSet) {
	for _, node := range group {
		sets = append(sets, node.SelectionSet)
	}
	return sets
}

// isOneField reports whether all that share a response key have one name, and their arguments written alike.
// Not every server checks that, and fields of different types may differ. It is false for a list that is streamed,
// since the failures may come after its first part.
func (c *compiler) isOneField(group []*ast.Field) bool {
	spell := func(node *ast.Field) string { return c.spell(node.Name, node.Arguments) }
	if len(group) > 1 {
		first := spell(group[0])
		if slices.ContainsFunc(group[1:], func(node *ast.Field) bool { return spell(node) != first }) {
			return false
		}
	}
	streams := func(node *ast.Field) bool { return node.Directives.ForName("stream") != nil }
	return len(group[0].Alias) <= maxProofKey && !slices.ContainsFunc(group, streams)
}

// noteReturns marks a field that has return rules, or may lead to one that has.
func (c *compiler) noteReturns(node *ast.Field, f *field) {
	if len(c.model.returns) == 0 || len(f.watched) == 0 && f.value.watches == 0 || !c.spend(stepsToLookUp+len(c.model.returns)) {
		return
	}
	if c.returning[node] == nil {
		c.returning[node] = []ReturnRule{}
	}
	for _, rule := range c.model.returns {
		if slices.Contains(f.watched, rule.Field) {
			if f.returns = append(f.returns, rule); !slices.Contains(c.returning[node], rule) {
				c.returning[node] = append(c.returning[node], rule)
			}
		}
	}
}

// prover lists a proof for each use that is charged, so that no more can come back than was taken.
type prover struct {
	*evaluation
	program *program
	// values says how often one use of each of program.keyed has each value.
	values []valueCounts
	visits int
	proofs []Proof
}

// walk is for a set that is charged so many times, in a page whose size may be unset.
func (p *prover) walk(s *set, at []string, times, pageSize int64) {
	for _, selection := range s.selections {
		if p.visits++; p.visits > maxProofVisits || len(p.proofs) >= maxProofs || !p.spend(1) {
			return
		}
		switch f := selection.field; {
		case selection.watches == 0 || selection.condition.stray || !p.runs(selection.condition):
		case f == nil:
			p.walk(selection.fragment, at, times, pageSize)
		case len(at) < maxProofDepth && len(f.alias) <= maxProofKey:
			here := append(slices.Clip(at), f.alias)
			p.prove(f, here, times)
			// Only the type with the most uses is charged, so only one type may have proofs.
			if i := slices.IndexFunc(f.value.cases, func(c typeCase) bool { return c.set.watches != 0 }); i >= 0 {
				inner := f.value.cases[i].set
				multiplier, innerPage := f.applySize(p.of(f.size), p.cost(inner).hasItems)
				if f.fillsPage(p.of(f.sliced), pageSize) {
					multiplier, innerPage = pageSize, unset
				}
				p.walk(inner, here, Product(times, max(multiplier, 1)), innerPage)
			}
		}
	}
}

func (p *prover) prove(f *field, at []string, times int64) {
	for _, rule := range f.returns {
		keys := p.program.provable[proofPlace{strings.Join(at, "."), rule.Path}]
		proof := Proof{Success{Use: Use{rule.Field, times}, Path: rule.Path}, at, keys}
		for _, position := range f.keyed {
			key := p.program.keyed[position].rule
			// A use with a list of values is several attempts, of which a response proves only one.
			for value, count := range p.values[position] {
				if key.coordinate == rule.Field && len(p.values[position]) == 1 && count == 1 && p.spend(stepsToHashValue) {
					proof.Values = append(proof.Values, ValueUse{rule.Field, key.name, value.hash(), 1})
				}
			}
		}
		if p.spend(stepsToLookUp) && keys != nil {
			p.proofs = append(p.proofs, proof)
		}
	}
}
