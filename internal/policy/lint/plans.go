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

// plan checks a quota's months, and the limits and days that callers bring.
func (l *linter) plan(q *policy.Quota) {
	var monthly []*policy.Node
	brought := q.Calendar != nil && !q.Calendar.DayFrom.IsZero()
	if brought {
		l.sources(q.At, q.Calendar.DayFrom)
	}
	q.Walk(func(n *policy.Node) {
		if slices.ContainsFunc(n.Rules, func(r policy.Rule) bool { return r.Period == counter.Monthly }) {
			monthly = append(monthly, n)
		}
		for _, rule := range n.Rules {
			l.sources(rule.At, rule.LimitFrom)
			brought = brought || !rule.LimitFrom.IsZero()
		}
	})
	if len(monthly) > 1 && !q.KeepCounts {
		l.warn(monthly[1].At, "this override has its own count of the month, so a change of plan gives a fresh allowance",
			"add keep_counts: true to the quota; turning it on restarts the overrides' counts")
	}
	if brought && len(q.By) == 0 {
		l.warn(q.At, "everyone shares one count of this quota, but each caller brings its own limit or day for it", "add by: [account] or by: [caller]")
	}
}
