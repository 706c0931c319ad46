package gaps

import (
	"slices"
	"strconv"

	"graphquota/internal/policy"
)

// OfApollo is for the coprocessor of Apollo Router. The severity is that of its one gap, since a policy is
// also checked without saying how it will be run.
func OfApollo(p *policy.Policy, severity policy.Severity) List {
	l := List{Subject: "Apollo Router"}
	l.addUnits(p, severity, "it does not say when a client leaves a subscription", policy.Subscriptions)
	return l
}

// addUnits has a gap for each rule of these units, which only the proxy can count.
func (l *List) addUnits(p *policy.Policy, severity policy.Severity, cause string, units ...policy.Unit) {
	for _, quota := range p.Quotas {
		quota.Walk(func(n *policy.Node) {
			for _, rule := range n.Rules {
				if quota.Mode != policy.Disabled && slices.Contains(units, rule.Unit) {
					l.add(Gap{
						Part: rule.Unit.String() + " in quota " + strconv.Quote(quota.Name), At: rule.At, Severity: severity,
						Cause: cause + ", so the rule counts nothing", Remedy: "remove the rule, or run the sidecar in front and give --upstream to both serve and check",
					})
				}
			}
		})
	}
}
