package policy

import (
	"crypto/sha256"
	"encoding/hex"
	"strconv"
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
		words = append(words, d.Kind.String(), d.Claim)
	}
	q.Node.identify(identity{}.extend(words...))
}

func (n *Node) identify(id identity) {
	for i, rule := range n.Rules {
		sum := id.extend("rule", rule.window())
		n.Rules[i].ID = hex.EncodeToString(sum[:8])
	}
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

// window spells what a rule counts and how, without its limit.
func (r Rule) window() string {
	if r.Algorithm == Lease {
		return r.Unit.String()
	}
	return r.Unit.String() + " " + r.Algorithm.String() + " " + strconv.FormatInt(r.Per.Milliseconds(), 10)
}

func (w *When) words() []string {
	words := []string{"when"}
	for _, c := range w.Conditions() {
		words = append(append(words, c.Key, strconv.Itoa(len(c.Values))), c.Values...)
	}
	for _, c := range w.Claims {
		words = append(append(words, "claim", c.Name, strconv.Itoa(len(c.Values))), c.Values...)
	}
	return words
}

// Condition is one key of a `when`, with its values as sorted text.
type Condition struct {
	Key    string
	Values []string
}

// Conditions lists the keys that are set, other than claims. Rule IDs depend on its order.
func (w *When) Conditions() []Condition {
	flag := func(b *bool) []string {
		if b == nil {
			return nil
		}
		return []string{strconv.FormatBool(*b)}
	}
	var costAbove []string
	if w.CostAbove != nil {
		costAbove = []string{strconv.FormatInt(*w.CostAbove, 10)}
	}
	var set []Condition
	for _, c := range [...]Condition{
		{"caller", w.Caller}, {"tier", w.Tier}, {"authenticated", flag(w.Authenticated)},
		{"operation", w.Operation}, {"persisted", flag(w.Persisted)}, {"kind", w.Kind}, {"field", w.Field},
		{"subgraph", w.Subgraph}, {"cost_above", costAbove}, {"introspection", flag(w.Introspection)},
	} {
		if c.Values != nil {
			set = append(set, c)
		}
	}
	return set
}
