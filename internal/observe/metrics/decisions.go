package metrics

import (
	"slices"

	"github.com/prometheus/client_golang/prometheus"

	"graphquota/internal/admission"
	"graphquota/internal/caller"
	"graphquota/internal/graphql/operation"
	"graphquota/internal/limiter"
	"graphquota/internal/policy"
	"graphquota/internal/reply"
)

func (m *Metrics) registerDecisions() {
	m.decisions = m.factory.NewCounterVec(prometheus.CounterOpts{
		Name: "decisions_total", Help: "Decisions of each quota. A refused call counts only under the quotas that refused it.",
	}, []string{"quota", "outcome"})
	m.sharesSpent = m.factory.NewCounterVec(prometheus.CounterOpts{
		Name: "share_refusals_total", Help: "Refusals by a fair quota that had room, but not for that member. They are part of decisions_total.",
	}, []string{"quota"})
	var reasons []string
	for _, reason := range caller.Reasons {
		reasons = append(reasons, string(reason))
	}
	m.anonymous = m.counters("anonymous_total", "Requests that brought a token, and got no caller id from it.", "reason", reasons)
	refusals := m.factory.NewCounterVec(prometheus.CounterOpts{
		Name: "refusals_total", Help: "Refusals of every kind, made or held back by shadow mode.",
	}, []string{"code", "mode"})
	m.enforced, m.shadowed = map[reply.Code]prometheus.Counter{}, map[reply.Code]prometheus.Counter{}
	for _, code := range reply.Codes {
		m.enforced[code] = refusals.WithLabelValues(string(code), "enforce")
		m.shadowed[code] = refusals.WithLabelValues(string(code), "shadow")
	}
	m.cost = m.factory.NewHistogram(prometheus.HistogramOpts{
		Name: "operation_cost", Help: "Estimated cost of the operations that were priced.", Buckets: prometheus.ExponentialBuckets(1, 4, 12),
	})
}

// decisionCounter counts the verdicts of one policy, through handles that are looked up once.
type decisionCounter struct {
	*Metrics
	outcomes map[*policy.Quota]*[limiter.Refused + 1]prometheus.Counter
}

// Observer returns what counts a policy's verdicts, and drops the series of quotas that have gone.
// It must not be called concurrently.
func (m *Metrics) Observer(p *policy.Policy) admission.Observer {
	counter := &decisionCounter{m, map[*policy.Quota]*[limiter.Refused + 1]prometheus.Counter{}}
	var names []string
	for _, quota := range p.Quotas {
		var outcomes [limiter.Refused + 1]prometheus.Counter
		for outcome := range outcomes {
			outcomes[outcome] = m.decisions.WithLabelValues(quota.Name, limiter.Outcome(outcome).String())
		}
		if quota.Fair != nil {
			m.sharesSpent.WithLabelValues(quota.Name)
		}
		counter.outcomes[quota], names = &outcomes, append(names, quota.Name)
	}
	for _, name := range m.quotas {
		if !slices.Contains(names, name) {
			m.decisions.DeletePartialMatch(prometheus.Labels{"quota": name})
			m.sharesSpent.DeleteLabelValues(name)
		}
	}
	m.quotas = names
	return counter
}

func (c *decisionCounter) Observe(event *admission.Result) {
	verdict := &event.Verdict
	for _, decision := range verdict.Quotas {
		c.outcomes[decision.Quota][decision.Outcome].Inc()
		if decision.OverShare {
			c.sharesSpent.WithLabelValues(decision.Quota.Name).Inc()
		}
	}
	if event.WhyAnonymous != "" {
		c.anonymous.WithLabelValues(string(event.WhyAnonymous)).Inc()
	}
	if verdict.Refused() {
		c.enforced[verdict.Code].Inc()
	} else if verdict.Shadow.Code != "" {
		c.shadowed[verdict.Shadow.Code].Inc()
	}
	for i := range event.Judged {
		if facts := &event.Judged[i]; facts.Reading == operation.Priced {
			c.cost.Observe(float64(facts.Cost))
		}
	}
}
