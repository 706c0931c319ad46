package limiter

import (
	"slices"

	"graphquota/internal/accounts/grants"
	"graphquota/internal/graphql/operation"
	"graphquota/internal/policy"
	"graphquota/internal/store/counter"
)

// quota is a policy's quota, prepared for charging.
type quota struct {
	spec *policy.Quota
	// rules holds, for each policy.Node by its Number, the rules in force where it is the deepest
	// match: its own, or else its parent's.
	rules [][]*Rule
	// personal quotas are kept by caller, account or address.
	personal      bool
	needsDocument bool
	byArgument    bool
	// protects is true if the quota has priorities or adapts. lowestUpTo is that of its lowest priority.
	protects   bool
	lowestUpTo int64
}

// Rule is a policy's rule, prepared for charging. It never changes.
type Rule struct {
	Spec *policy.Rule
	// Name is quota.unit.window, such as callers.requests.10s. Window is empty for concurrency.
	Name, Window string

	// written has the limit that the policy writes.
	written counter.Rule
	quota   *quota
	// varies is true if a caller's claim or context can change the limit or the billing day.
	varies bool
	// reported is true for a unit of the policy's own.
	reported bool
	target   grants.Target
}

// compileQuota prepares a quota, and adds its rules to byID.
func compileQuota(p *policy.Policy, spec *policy.Quota, byID map[string]*Rule) *quota {
	q := &quota{spec: spec, personal: spec.Personal(), needsDocument: spec.NeedsDocument(), byArgument: spec.KeepsBy(policy.ByArgument)}
	q.protects, q.lowestUpTo = spec.Adapt != nil || len(spec.Priorities) > 0, counter.WholeLimit
	for i := range spec.Priorities {
		q.lowestUpTo = min(q.lowestUpTo, spec.Priorities[i].UpTo)
	}
	spec.WalkChains(func(chain []*policy.Node) {
		node := chain[len(chain)-1]
		var rules []*Rule
		if len(chain) > 1 && !node.Unlimited && len(node.Rules) == 0 {
			rules = q.rules[chain[len(chain)-2].Number]
		}
		for i := range node.Rules {
			r := q.compileRule(&node.Rules[i])
			r.written.Billing = p.Billing(spec, r.Spec)
			if slices.ContainsFunc(rules, func(earlier *Rule) bool { return earlier.Name == r.Name }) {
				r.Name += "." + r.Spec.Algorithm.String()
			}
			rules, byID[r.written.ID] = append(rules, r), r
		}
		q.rules = append(q.rules, rules)
	})
	return q
}

func (q *quota) compileRule(spec *policy.Rule) *Rule {
	r := &Rule{Spec: spec, Name: q.spec.Name + "." + spec.Unit.String(), written: q.spec.CounterRule(spec), quota: q}
	r.varies, r.target = q.spec.Varies(spec), grants.TargetOf(q.spec, spec)
	if r.reported = spec.Unit.Reported(); !r.Leased() {
		r.Window = spec.Window()
		r.Name += "." + r.Window
	}
	return r
}

// rulesFor returns the rules that a quota has in force for a subject.
func (q *quota) rulesFor(s policy.Subject) []*Rule {
	if node := q.spec.Match(s); node != nil {
		return q.rules[node.Number]
	}
	return nil
}

func (q *quota) shadow() bool { return q.spec.Mode == policy.Shadow }

// asInForce returns the rule through which a subject reaches this rule's counts. It can be another one
// only where overrides share a count.
func (r *Rule) asInForce(s policy.Subject) *Rule {
	for _, inForce := range r.quota.rulesFor(s) {
		if inForce.written.ID == r.written.ID {
			return inForce
		}
	}
	return r
}

// Quota is the quota that the rule belongs to.
func (r *Rule) Quota() *policy.Quota { return r.quota.spec }

// Leased reports whether the rule counts work in flight.
func (r *Rule) Leased() bool { return r.written.Algorithm == counter.Lease }

// Refundable reports whether the rule counts work that an operation may turn out not to cause.
func (r *Rule) Refundable() bool {
	return r.Spec.Unit == policy.CostUnits || r.Spec.Unit == policy.Fields || r.reported
}

// BillsRequests reports whether the rule counts a month's requests. Like the history, it gives back one that
// is refused at a later step. Shorter windows keep it, since they limit attempts.
func (r *Rule) BillsRequests() bool { return r.Spec.Unit == policy.Requests && r.written.Monthly() }

// NeedsDocument reports whether the operation must be priced before the rule can be matched and charged.
func (r *Rule) NeedsDocument() bool {
	return r.quota.needsDocument || r.Spec.Unit.OfStream() || r.Refundable()
}

// ByArgument reports whether the rule has a count for each value of an argument.
func (r *Rule) ByArgument() bool { return r.quota.byArgument }

// OwnFigures reports whether each of the rule's counts holds one client's own requests, so that the
// client may be told of it.
func (r *Rule) OwnFigures() bool {
	q := r.quota
	return q.personal && !q.spec.CountsFetches && !q.byArgument && q.spec.Fair == nil
}

// amount is what a rule charges for an operation, for a fetch of so many entities, or for so many events.
func (r *Rule) amount(s policy.Subject, entities int64) int64 {
	if r.reported {
		return s.Operation.Held(r.Spec.Unit.String())
	}
	switch r.Spec.Unit {
	case policy.CostUnits:
		return s.Operation.Cost
	case policy.Entities, policy.Events:
		return entities
	case policy.Subscriptions:
		if s.Operation.Kind != operation.Subscription {
			return 0
		}
		return 1
	case policy.Fields:
		var uses int64
		for _, use := range s.Operation.Uses {
			if slices.Contains(r.Spec.Fields, use.Field) {
				uses = operation.Sum(uses, use.Count)
			}
		}
		return uses
	default:
		return 1
	}
}
