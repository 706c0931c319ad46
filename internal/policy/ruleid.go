package policy

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strconv"

	"graphquota/internal/store/counter"
)

// identity is a hash of all that tells one node's counts from another's. What goes into it, and in
// what order, is part of the stored format: a change starts every count in every store afresh.
type identity [sha256.Size]byte

// extend hashes words onto the identity. Each has its length in front, so none can pose as two.
func (id identity) extend(words ...string) identity {
	text := id[:]
	for _, word := range words {
		text = strconv.AppendInt(text, int64(len(word)), 10)
		text = append(append(text, ':'), word...)
	}
	return sha256.Sum256(text)
}

// maxFormer bounds Rule.Former, since the store reads each of those counts with a charge.
const maxFormer = 16

// lineage is the identities that a node can have.
type lineage struct {
	// own is made from every condition of the chain, and month from those that do not choose a plan.
	own, month identity
	// personal is true if the chain names accounts or callers.
	personal bool
}

// identify sets the IDs of the quota's rules.
func (q *Quota) identify() {
	words := []string{q.firstName()}
	for _, d := range q.By {
		words = append(words, d.Kind.String(), d.parameter())
	}
	root := identity{}.extend(words...)
	counts := map[string][]replacement{}
	q.trace(lineage{own: root, month: root}, func(n *Node, l lineage) {
		for i := range n.Rules {
			r := &n.Rules[i]
			monthly := r.Period == counter.Monthly
			switch {
			case q.KeepCounts:
				r.ID = root.of(r)
			case monthly && !q.OwnCounts:
				r.ID = l.month.of(r)
			default:
				r.ID = l.own.of(r)
			}
			if monthly && !q.OwnCounts {
				r.Former = r.withFormer(l.own.of(r), l.month.of(r))
			}
			counts[r.ID] = append(counts[r.ID], replacement{r, r.Former, l.personal})
		}
	})
	for _, rules := range counts {
		shareFormer(rules)
	}
}

// replacement is a rule, with the IDs that its own node's count had under other values of keep_counts.
type replacement struct {
	rule     *Rule
	former   []string
	personal bool
}

// shareFormer gives the rules of one count each other's former IDs, because an account may have used
// any of the plans. If they are too many, a rule gets none of the overrides for other accounts and callers.
func shareFormer(rules []replacement) {
	var all, common []string
	for _, r := range rules {
		if all = append(all, r.former...); !r.personal && len(common) < maxFormer {
			common = append(common, r.former...)
		}
	}
	if all = sortedSet(all); len(all) <= maxFormer/2 {
		common = all
	}
	for _, r := range rules {
		r.rule.Shared, r.rule.Former = len(rules) > 1, r.rule.withFormer(common...)
	}
}

// withFormer returns the rule's former IDs, and as many of some others as there is room for.
func (r *Rule) withFormer(ids ...string) []string {
	former := slices.Clone(r.Former)
	for _, id := range ids {
		if id != r.ID && len(former) < maxFormer && !slices.Contains(former, id) {
			former = append(former, id)
		}
	}
	return former
}

// of returns the ID of a rule under the identity.
func (id identity) of(r *Rule) string {
	sum := id.extend("rule", r.counting())
	return hex.EncodeToString(sum[:8])
}

// trace visits the node and its overrides, each with its lineage.
func (n *Node) trace(l lineage, visit func(*Node, lineage)) {
	visit(n, l)
	twins := map[identity]int{}
	for _, override := range n.Overrides {
		w := &override.When
		next := lineage{own: l.own.extend(w.words()...), month: l.month, personal: l.personal || w.Account != nil || w.Caller != nil}
		// Only the first of several siblings with one `when` can match, so it alone has the plain identity.
		if twins[next.own]++; twins[next.own] > 1 {
			next.own = next.own.extend("twin", strconv.Itoa(twins[next.own]))
		}
		if rest := w.withoutPlan(); len(rest.set) > 0 {
			next.month = l.month.extend(rest.words()...)
		}
		override.trace(next, visit)
	}
}

// withoutPlan leaves out the conditions that choose a plan: those on the tier and the account.
func (w *When) withoutPlan() *When {
	rest := *w
	rest.set = slices.DeleteFunc(slices.Clone(w.set), func(kind *conditionKind) bool {
		return kind == whenTier || kind == whenAccount || kind == whenNot && len(w.Not.withoutPlan().set) == 0
	})
	return &rest
}

// counting spells what a rule counts and how, without its limit.
func (r Rule) counting() string {
	if r.Algorithm == Lease {
		return r.Unit.String()
	}
	window := strconv.FormatInt(r.Per.Milliseconds(), 10)
	if r.Period == counter.Monthly {
		window = month
	}
	return r.Unit.String() + " " + r.Algorithm.String() + " " + window
}

func (w *When) words() []string {
	words := []string{"when"}
	for _, kind := range w.set {
		for _, c := range kind.conditions(w) {
			words = append(words, cmp.Or(kind.word, kind.key.name))
			if kind == whenAccount {
				c.Values = w.accountsAsWritten
			}
			if c.Name != "" {
				words = append(words, c.Name)
			}
			words = append(append(words, strconv.Itoa(len(c.Values))), c.Values...)
		}
	}
	return words
}
