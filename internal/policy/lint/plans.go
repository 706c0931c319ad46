package lint

import (
	"slices"

	"graphquota/internal/policy"
	"graphquota/internal/store/counter"
)

// minWebhookKey is the size of the shortest secret that Standard Webhooks allows, in bytes.
const minWebhookKey = 24

func (l *linter) accounts() {
	p := l.Policy
	a := p.Accounts
	if p.Store == nil && a.Webhook != nil {
		l.warn(p.Places["accounts"], "without a store, each replica keeps its own events, and loses them when it stops",
			"add a store, or say store: {url: memory} if that is meant")
	}
	if a.Webhook == nil {
		return
	}
	if !slices.ContainsFunc(p.Quotas, func(q *policy.Quota) bool { return q.Notify != nil }) {
		l.warn(p.Places["accounts.webhook"], "the webhook has no effect, since no quota has notify", "add notify: [80%, 100%] to a quota, or remove it")
	}
	if slices.ContainsFunc(a.Webhook.Keys, func(key []byte) bool { return 0 < len(key) && len(key) < minWebhookKey }) {
		l.warn(p.Places["accounts.webhook.secret"], "the secret is shorter than 24 bytes, so it may be guessed", "make one with: echo whsec_$(openssl rand -base64 32)")
	}
}

// plan checks a quota's months, and the values that callers bring.
func (l *linter) plan(q *policy.Quota) {
	var seen []policy.Source
	var overage, pooled bool
	q.Walk(func(n *policy.Node) {
		for i := range n.Rules {
			rule := &n.Rules[i]
			for _, source := range q.Sources(rule) {
				if !slices.Contains(seen, source) {
					seen = append(seen, source)
					l.sources(rule.At, source)
				}
			}
			if rule.HasOverage() && !overage && !l.billed(q) {
				l.warn(rule.At, "this overage is on no statement, so it cannot be invoiced", "keep the quota by: [account] in for_environment, and set accounts.history")
			}
			if rule.Overage.Percent > 0 && rule.Limit == 0 && rule.LimitFrom.IsZero() {
				l.warn(rule.At, "a percentage of a limit of 0 admits nothing", "write overage as a number, or unlimited")
			}
			overage = overage || rule.HasOverage()
			pooled = pooled || rule.Shared && rule.Period == counter.Monthly && !q.KeepCounts
		}
	})
	if len(q.By) == 0 && len(seen) > 0 {
		l.warn(q.At, "everyone shares one count of this quota, but each caller brings its own limit or day for it", "add by: [account] or by: [caller]")
	}
	if len(q.By) == 0 && pooled {
		l.warn(q.At, "all tiers and accounts share one count of the month here, although their limits differ",
			"add by: [account], or keep_counts: false to give each override a count of its own")
	}
	if last := len(q.Notify) - 1; last >= 0 && q.Notify[last] > 100 && !overage {
		l.warn(q.At, "notify has a share above 100%, and no rule admits requests past its limit", "add overage to a 1mo rule, or remove the share")
	}
}

// billed reports whether the quota's months are statements.
func (l *linter) billed(q *policy.Quota) bool {
	return l.Policy.Accounts.History > 0 && q.Scope == policy.ForEnvironment && len(q.By) == 1 && q.KeepsBy(policy.ByAccount)
}
