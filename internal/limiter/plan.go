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
}

// lacksPlanFor reports whether a quota's limits depend on something about the caller that is not known.
func (l *Lookup) lacksPlanFor(q *policy.Quota) (lacks bool) {
	if l.Plan.Source != PlanUnknown {
		return false
	}
	c := &l.Caller
	missing := func(s caller.Source) bool {
		return !s.IsZero() && c.Claim(s.Claim) == nil && c.ContextValue(s.Context).Digest == ""
	}
	q.Walk(func(n *policy.Node) {
		n.When.Walk(func(w *policy.When) {
			// Whoever is looked up by name does not have the anonymous tier.
			lacks = lacks || slices.ContainsFunc(w.Tier, func(tier string) bool { return tier != caller.AnonymousTier }) || w.Scope != nil ||
				w.Account != nil && c.Account == "" ||
				slices.ContainsFunc(w.Claims, func(claim policy.ClaimCondition) bool { return missing(caller.Source{Claim: claim.Name}) }) ||
				slices.ContainsFunc(w.Context, func(key policy.ContextCondition) bool { return missing(caller.Source{Context: key.Key}) })
		})
		lacks = lacks || slices.ContainsFunc(n.Rules, func(r policy.Rule) bool { return missing(r.LimitFrom) || missing(r.OverageFrom) })
	})
	return lacks
}

// withholdVerdicts marks the lines of the quotas whose limits would be a guess. An unused line of such a
// quota gives way to one that shows the same rule's use.
func (l *Limiter) withholdVerdicts(lookup *Lookup, lines []BalanceLine) []BalanceLine {
	unknown, used := map[string]bool{}, map[string]bool{}
	for _, q := range slices.Concat(l.requestQuotas, l.fetchQuotas) {
		unknown[q.spec.Name] = lookup.lacksPlanFor(q.spec)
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
