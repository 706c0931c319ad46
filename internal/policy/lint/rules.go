package lint

import (
	"fmt"
	"slices"
	"strings"

	"graphquota/internal/policy"
)

func hasOwnRules(n *policy.Node) bool { return n.Unlimited || len(n.Rules) > 0 }

// replacement compares an override's rules with those that it replaces.
func (l *linter) replacement(chain []*policy.Node) {
	n := chain[len(chain)-1]
	if len(chain) == 1 || !hasOwnRules(n) {
		return
	}
	var replaced []policy.Rule
	for _, ancestor := range chain[:len(chain)-1] {
		if hasOwnRules(ancestor) {
			replaced = ancestor.Rules
		}
	}
	if slices.ContainsFunc(n.Rules, refusesAll) {
		return
	}
	if dropped := unmatched(replaced, n.Rules, keepsWindow); dropped != "" && !n.Unlimited {
		l.warn(n.At, "this override drops "+dropped+", since its rules replace its parent's",
			"give it a rule for each unit and window that should still be limited")
	}
	if loosened := unmatched(replaced, n.Rules, keepsRate); loosened != "" {
		if way := l.wayIn(chain); way != "" {
			l.warn(n.At, fmt.Sprintf("this override is looser than %s, and a client can choose it by %s", loosened, way),
				"make the looser rules the parent's and the stricter ones the override, or match on caller, tier or claims alone")
		}
	}
}

func refusesAll(r policy.Rule) bool {
	return r.Capacity() == 0 && r.LimitFrom.IsZero() && r.OverageFrom.IsZero() && r.Unit != policy.Entities
}

// unmatched names the old rules that no new rule of the same unit stands in for.
func unmatched(old, rules []policy.Rule, keeps func(old, rule policy.Rule) bool) string {
	var names []string
	for _, o := range old {
		if !slices.ContainsFunc(rules, func(r policy.Rule) bool { return r.Unit == o.Unit && keeps(o, r) }) {
			names = append(names, o.String())
		}
	}
	return strings.Join(names, " and ")
}

// keepsWindow holds for a rule with the old one's window, or one so strict that it implies the old one.
func keepsWindow(old, rule policy.Rule) bool {
	return rule.Unit.Leased() || rule.Per == old.Per && rule.Period == old.Period || rule.Capacity() <= old.Capacity() && keepsRate(old, rule)
}

func keepsRate(old, rule policy.Rule) bool {
	if rule.Unit.Leased() {
		return rule.Limit <= old.Limit
	}
	return float64(rule.Overage.Ceiling(rule.Limit))*float64(old.Per) <= float64(old.Overage.Ceiling(old.Limit))*float64(rule.Per)
}

// idle warns of a quota that only exempts, and of an override that changes nothing.
func (l *linter) idle(q *policy.Quota) {
	limits := false
	q.Walk(func(n *policy.Node) {
		limits = limits || len(n.Rules) > 0
		if n != &q.Node && !hasOwnRules(n) && len(n.Overrides) == 0 {
			l.warn(n.At, "this override has no rules, so it only keeps later overrides from matching", "add rules, or rules: unlimited to exempt")
		}
	})
	if !limits {
		l.warn(q.At, "this quota limits nothing, and exempts nobody from the other quotas", "put rules: unlimited in an override of the quota that should not apply")
	}
}

// costCapacity is the greatest cost that the node's own rules could admit, if any counts cost.
func costCapacity(n *policy.Node) (capacity int64, counted bool) {
	capacity = policy.NoCap
	for _, rule := range n.Rules {
		counted = counted || rule.Unit == policy.CostUnits
		// A limit that the caller brings can be any number.
		if rule.Unit == policy.CostUnits && rule.LimitFrom.IsZero() && rule.OverageFrom.IsZero() {
			capacity = min(capacity, rule.Capacity())
		}
	}
	return capacity, counted
}

func (l *linter) costCap(q *policy.Quota) {
	var most int64
	q.Walk(func(n *policy.Node) {
		if capacity, counted := costCapacity(n); counted {
			most = max(most, capacity)
		}
	})
	if limit := l.Policy.Caps.Cost; limit != policy.NoCap && 0 < most && most < limit {
		l.warn(q.At, fmt.Sprintf("caps.cost allows %d, but the cost rules of this quota fit at most %d, and what lies between always gets 403", limit, most),
			"lower the cap, or raise the limit")
	}
}

// costFloor warns of a cost rule that is too small for anything that its conditions let through.
func (l *linter) costFloor(chain []*policy.Node) {
	n := chain[len(chain)-1]
	capacity, _ := costCapacity(n)
	for _, ancestor := range chain {
		if above := ancestor.When.CostAbove; above != nil && 0 < capacity && capacity <= *above {
			l.warn(n.At, fmt.Sprintf("every operation here costs more than %d, and its cost rule fits at most %d, so all get 403", *above, capacity),
				"raise the limit, or use caps.cost to refuse them")
			return
		}
	}
}
