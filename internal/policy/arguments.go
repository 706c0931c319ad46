package policy

import (
	"math"
	"slices"
	"strings"

	"graphquota/internal/graphql/operation"
)

// KeyAmount is what one count is charged.
type KeyAmount struct {
	Key    string
	Amount int64
}

// ArgumentKeys replaces Key for a quota that is kept by argument. It lists the counts that one of the
// quota's rules charges for a subject, each once and with its number of uses.
func (q *Quota) ArgumentKeys(r *Rule, s Subject) (keys []KeyAmount) {
	// Arguments come last in `by`, so a hash completes what the other dimensions begin.
	start, name := joinValues(q.By, s), strings.Join(q.argumentPaths(), ",")
	add := func(hash string, uses int64) {
		key := shorten(start + hash)
		if i := slices.IndexFunc(keys, func(k KeyAmount) bool { return k.Key == key }); i >= 0 {
			keys[i].Amount = min(keys[i].Amount, math.MaxInt64-uses) + uses
		} else {
			keys = append(keys, KeyAmount{key, uses})
		}
	}
	for _, use := range s.Operation.Uses {
		if !has(r.Fields, use.Field) {
			continue
		}
		found := false
		for _, value := range s.Operation.Values {
			if value.Field == use.Field && value.Key == name {
				add(value.Hash, value.Count)
				found = true
			}
		}
		// An operation that was priced under another policy has no values. Its uses share one count.
		if !found {
			add("", use.Count)
		}
	}
	return keys
}

func (q *Quota) argumentPaths() (paths []string) {
	for _, d := range q.By {
		if d.Kind == ByArgument {
			paths = append(paths, d.Argument)
		}
	}
	return paths
}

// addArguments asks for the values that a rule of the quota counts by.
func (n *Needs) addArguments(q *Quota, r *Rule) {
	paths := q.argumentPaths()
	if paths == nil {
		return
	}
	for _, field := range r.Fields {
		if !slices.ContainsFunc(n.Arguments, func(k operation.ArgumentKey) bool { return k.Field == field && slices.Equal(k.Paths, paths) }) {
			n.Arguments = append(n.Arguments, operation.ArgumentKey{Field: field, Paths: paths})
		}
	}
}

func (v validation) arguments(q *Quota) {
	if !q.KeepsBy(ByArgument) {
		return
	}
	q.Walk(func(n *Node) {
		for _, rule := range n.Rules {
			if rule.Unit != Fields {
				v.in.fail(rule.At, "a quota that is kept by argument counts fields, and this rule counts "+rule.Unit.String(),
					"write fields: N, with when: {field: Type.field}, or move the rule to another quota")
			}
		}
	})
}
