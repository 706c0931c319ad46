package policy

import (
	"strings"

	"graphquota/internal/store/counter"
)

// Billing returns the names on the statements of one of a quota's rules, or nil if it has none.
func (p *Policy) Billing(q *Quota, r *Rule) *counter.Billing {
	byAccount := len(q.By) == 1 && q.By[0].Kind == ByAccount
	if p.Accounts.History == 0 || r.Period != counter.Monthly || q.Scope != ForEnvironment || q.Mode != Enforce || !byAccount {
		return nil
	}
	unit := r.Unit.String()
	return &counter.Billing{Quota: q.Name, Rule: q.Name + "." + unit + "." + r.Window(), Unit: unit, Keep: p.Accounts.History}
}

// BilledRules returns the rules that have statements, with their default limits and calendars.
func (p *Policy) BilledRules() (rules []*counter.Rule) {
	for _, q := range p.Quotas {
		q.Walk(func(n *Node) {
			for i := range n.Rules {
				rule := q.CounterRule(&n.Rules[i])
				if rule.Billing = p.Billing(q, &n.Rules[i]); rule.Billing != nil {
					rules = append(rules, &rule)
				}
			}
		})
	}
	return rules
}

// AccountKey is the key of an account's counts under `by: [account]`.
func AccountKey(account string) string { return shorten(escape(account)) }

// AccountOfKey is the reverse of AccountKey. It is empty for the key of a caller who has no account. A key
// that is the hash of a long name stands for itself.
func AccountOfKey(key string) string {
	if strings.HasPrefix(key, "~") {
		return ""
	}
	return keyUnescapes.Replace(key)
}
