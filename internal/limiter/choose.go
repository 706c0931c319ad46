package limiter

import (
	"graphquota/internal/caller"
	"graphquota/internal/graphql/operation"
	"graphquota/internal/policy"
	"graphquota/internal/store/counter"
)

// Choice is how one quota applies to a request or a fetch.
type Choice struct {
	Quota *policy.Quota
	// Path holds the quota's own node, then each override that matched. The last of them that has
	// rules or is unlimited has replaced the rules of those before it.
	Path []*policy.Node
	// Key tells this count from the quota's others. Member is empty unless the quota is fair.
	Key, Member string
	// Priority is nil unless the subject yields to others.
	Priority *policy.Priority
	// Charges is empty if the subject is exempt.
	Charges []RuleCharge
}

// RuleCharge is what one rule would charge to one count.
type RuleCharge struct {
	// Name is quota.unit.window.
	Name string
	// Rule is as the policy writes it. InForce has the caller's own limit and billing day.
	Rule    *policy.Rule
	InForce counter.Rule
	// UpTo is the most that the count may hold for this subject's priority, and Largest the most that it may ask for.
	UpTo, Largest int64
	// Key is set for a quota that is kept by argument, which has a charge for each value.
	Key    string
	Amount int64
}

// Choose lists the quotas that apply to a client request, or with a subgraph's name to a fetch of
// no entities. It spends nothing, and leaves grants out.
func (l *Limiter) Choose(c *caller.Caller, o *operation.Facts, subgraph string) []Choice {
	s, quotas := policy.Subject{Caller: c, Operation: o, Subgraph: subgraph}, l.requestQuotas
	if subgraph != "" {
		quotas = l.fetchQuotas
	}
	var choices []Choice
	for _, q := range quotas {
		if !q.spec.Applies(s) {
			continue
		}
		choice := Choice{Quota: q.spec, Key: q.spec.Key(s), Member: q.spec.Member(s), Priority: q.spec.PriorityOf(s)}
		for n := &q.spec.Node; n != nil; n = n.FirstOverride(s) {
			choice.Path = append(choice.Path, n)
		}
		for _, r := range q.rulesFor(s) {
			choice.Charges = append(choice.Charges, r.chargesFor(s)...)
		}
		choices = append(choices, choice)
	}
	return choices
}

// chargesFor returns at least one charge, which may be of nothing.
func (r *Rule) chargesFor(s policy.Subject) (charges []RuleCharge) {
	own := terms{caller: s.Caller}
	charge := RuleCharge{Name: r.Name, Rule: r.Spec, InForce: *own.limitOf(r).rule, Amount: r.amount(s, 0)}
	yielding, _ := own.protect(r.quota, &charge.InForce, s)
	charge.UpTo, charge.Largest = *size(yielding), yielding.Capacity()
	if r.quota.byArgument {
		for _, value := range r.quota.spec.ArgumentKeys(r.Spec, s) {
			charge.Key, charge.Amount = value.Key, value.Amount
			charges = append(charges, charge)
		}
	}
	if charges == nil {
		return []RuleCharge{charge}
	}
	return charges
}
