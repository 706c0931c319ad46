package limiter

import (
	"slices"
	"time"

	"graphquota/internal/accounts/grants"
	"graphquota/internal/graphql/operation"
	"graphquota/internal/policy"
)

// This file answers an operator's questions of "what if", with the code that enforces the limits.

// termsOfLookup are the caller's terms, with the lookup's pending change.
func (l *Limiter) termsOfLookup(lookup *Lookup, now time.Time) terms {
	t := l.termsFor(&lookup.Caller, now)
	t.grants = t.grants.With(lookup.Pending, grants.SubjectOf(t.caller), now)
	return t
}

// mayBeMet reports whether some operation or fetch of a lookup's caller could be charged under the rule.
func (r *Rule) mayBeMet(lookup *Lookup) bool {
	s, subgraphs := lookup.subject(""), []string{lookup.Subgraph}
	if r.quota.spec.CountsFetches && lookup.Subgraph == "" {
		r.quota.spec.Walk(func(n *policy.Node) { subgraphs = append(subgraphs, n.When.Subgraph...) })
	}
	return slices.ContainsFunc(subgraphs, func(subgraph string) bool {
		s.Subgraph = subgraph
		return r.mayBeMetUnder(&r.quota.spec.Node, s)
	})
}

func (r *Rule) mayBeMetUnder(node *policy.Node, s policy.Subject) bool {
	if !node.When.MayHold(s) {
		return false
	}
	for _, override := range node.Overrides {
		if r.mayBeMetUnder(override, s) {
			return true
		} else if override.When.Holds(s) {
			return false
		}
	}
	return slices.Contains(r.quota.rules[node.Number], r)
}

// Need is what an operation would take from one count.
type Need struct {
	Rule   *Rule
	Amount int64
	// Capacity is the most that one request may take. An amount over it never fits.
	Capacity int64
	Shadow   bool
}

// Needs lists what an operation of a lookup's caller would be charged, under its grants. It asks no store.
func (l *Limiter) Needs(now time.Time, lookup Lookup, facts *operation.Facts) (needs []Need) {
	b := Bill{limiter: l, terms: l.termsOfLookup(&lookup, now)}
	b.terms.factors = nil // A limit that adapt has lowered comes back.
	s := lookup.subject(facts.Kind)
	s.Operation = facts
	b.addQuotas(l.requestQuotas, s, 0, func(*Rule) Treatment { return Spend })
	for item, charge := range b.all() {
		needs = append(needs, Need{item.rule, charge.Amount, charge.Rule.Capacity(), item.rule.quota.shadow()})
	}
	return needs
}

// Limits lists the limit of each rule of a lookup's quota, in every override, as the lookup's caller would
// have it. It asks no store, so the lines have no counts and no top-ups.
func (l *Limiter) Limits(now time.Time, lookup Lookup) (lines []BalanceLine) {
	t := l.termsOfLookup(&lookup, now)
	for _, q := range slices.Concat(l.requestQuotas, l.fetchQuotas) {
		if q.spec.Name != lookup.Quota {
			continue
		}
		q.spec.Walk(func(n *policy.Node) {
			for _, r := range q.rules[n.Number][:len(n.Rules)] {
				limit := t.limitOf(r)
				line := BalanceLine{
					Quota: q.spec.Name, Rule: r.Name, Line: r.Spec.At.Line, Spec: r.Spec, Limit: limit.rule.Limit, Grants: limit.granted.IDs(never),
				}
				if r.Spec.Algorithm == policy.TokenBucket {
					line.Limit, line.Rate = limit.rule.Burst, limit.rule.Limit
				}
				if from := r.Spec.LimitFrom; !from.IsZero() {
					line.From = policy.DescribeSource(from)
				}
				lines = append(lines, line)
			}
		})
	}
	return lines
}
