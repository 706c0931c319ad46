package limiter

import (
	"slices"
	"time"

	"graphquota/internal/accounts/grants"
	"graphquota/internal/caller"
	"graphquota/internal/policy"
)

// PlanSource says where a lookup's tier and claims come from.
type PlanSource string

// The sources, each of which comes before the next.
const (
	// PlanGiven is a tier that the operator has named.
	PlanGiven      PlanSource = "given"
	PlanFromRecord PlanSource = "record"
	// PlanSeen is what the last request had.
	PlanSeen    PlanSource = "seen"
	PlanUnknown PlanSource = "unknown"
)

// Plan says how a lookup's tier and claims are known. It is zero for anonymous callers, who have neither.
type Plan struct {
	Source PlanSource `json:"source"`
	Tier   string     `json:"tier,omitempty"`
	// Seen is the time of the last request, if one is known.
	Seen time.Time `json:"seen,omitzero"`
	// StoreAway is true if what the other replicas have seen could not be read.
	StoreAway bool `json:"store_away,omitempty"`
	// Partial is true if the tokens may hold claims that the lookup lacks.
	Partial bool `json:"-"`
}

// lacksPlanFor reports whether a quota's limits depend on something about the caller that is not known.
func (l *Lookup) lacksPlanFor(q *policy.Quota) (lacks bool) {
	if l.Plan.Source != PlanUnknown {
		return false
	}
	q.Walk(func(n *policy.Node) {
		n.When.Walk(func(w *policy.When) {
			// Whoever is looked up by name does not have the anonymous tier.
			lacks = lacks || slices.ContainsFunc(w.Tier, func(tier string) bool { return tier != caller.AnonymousTier }) ||
				w.Account != nil && l.Caller.Account == "" || l.lacksClaimOf(w)
		})
		lacks = lacks || slices.ContainsFunc(n.Rules, func(r policy.Rule) bool { return l.lacksLimitOf(&r) })
	})
	return lacks
}

// lacksClaimUnder reports whether a claim that the caller lacks could choose an override, given its tier.
func (l *Lookup) lacksClaimUnder(n *policy.Node) (lacks bool) {
	if n.When.Tier != nil && !slices.Contains(n.When.Tier, l.Caller.Tier) || n.When.NamesOthers(&l.Caller) {
		return false
	}
	n.When.Walk(func(w *policy.When) { lacks = lacks || l.lacksClaimOf(w) })
	return lacks || slices.ContainsFunc(n.Overrides, l.lacksClaimUnder)
}

func (l *Lookup) lacksClaimOf(w *policy.When) bool {
	return w.Scope != nil && l.Caller.Scopes == nil ||
		slices.ContainsFunc(w.Claims, func(claim policy.ClaimCondition) bool { return l.lacks(caller.Source{Claim: claim.Name}) }) ||
		slices.ContainsFunc(w.Context, func(key policy.ContextCondition) bool { return l.lacks(caller.Source{Context: key.Key}) })
}

func (l *Lookup) lacksLimitOf(r *policy.Rule) bool {
	return l.lacks(r.LimitFrom) || l.lacks(r.OverageFrom)
}

func (l *Lookup) lacks(s caller.Source) bool {
	_, isNumber := l.Caller.Number(s)
	return !s.IsZero() && !isNumber && l.Caller.Claim(s.Claim) == nil && l.Caller.ContextValue(s.Context).Digest == ""
}

// withholdVerdicts marks the lines of the quotas whose limits would be a guess. An unused line of such a
// quota gives way to one that shows the same rule's use.
func (l *Limiter) withholdVerdicts(lookup *Lookup, lines []BalanceLine) []BalanceLine {
	unknown, used := map[string]bool{}, map[string]bool{}
	for _, q := range slices.Concat(l.requestQuotas, l.fetchQuotas) {
		has := func(test func(BalanceLine) bool) bool {
			return slices.ContainsFunc(lines, func(line BalanceLine) bool { return line.Quota == q.spec.Name && test(line) })
		}
		// Use shows that there were requests, and so a default may not be the limit that they had.
		unknown[q.spec.Name] = lookup.lacksPlanFor(q.spec) || lookup.Plan.Partial && has(func(line BalanceLine) bool { return line.Used > 0 }) &&
			(lookup.lacksClaimUnder(&q.spec.Node) || has(func(line BalanceLine) bool { return line.Applies && lookup.lacksLimitOf(line.Spec) }))
	}
	for i := range lines {
		if line := &lines[i]; unknown[line.Quota] {
			line.PlanUnknown, line.InForce, used[line.Rule] = true, false, used[line.Rule] || line.Used > 0
		}
	}
	return slices.DeleteFunc(lines, func(line BalanceLine) bool { return line.Used == 0 && used[line.Rule] })
}

// isNamed takes a rule's name as headers or as grants spell it. The empty name stands for any.
func (r *Rule) isNamed(name string) bool {
	return name == "" || name == r.Name || name == grants.RuleName(r.Spec)
}
