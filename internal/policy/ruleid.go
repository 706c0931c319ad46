package policy

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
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

// identify sets the ID of each of the quota's rules.
func (q *Quota) identify() {
	words := []string{q.Name}
	for _, d := range q.By {
		words = append(words, d.Kind.String(), d.parameter())
	}
	id := identity{}.extend(words...)
	if q.KeepCounts {
		q.Walk(func(n *Node) { n.identifyRules(id) })
	} else {
		q.Node.identify(id)
	}
}

func (n *Node) identifyRules(id identity) {
	for i, rule := range n.Rules {
		sum := id.extend("rule", rule.counting())
		n.Rules[i].ID = hex.EncodeToString(sum[:8])
	}
}

func (n *Node) identify(id identity) {
	n.identifyRules(id)
	twins := map[identity]int{}
	for _, override := range n.Overrides {
		own := id.extend(override.When.words()...)
		// Only the first of several siblings with one `when` can match, so it alone has the plain identity.
		if twins[own]++; twins[own] > 1 {
			own = own.extend("twin", strconv.Itoa(twins[own]))
		}
		override.identify(own)
	}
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
