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
	m.registerReports()
	m.decisions = m.factory.NewCounterVec(prometheus.CounterOpts{
		Name: "decisions_total", Help: "Decisions of each quota. A refused call counts only under the quotas that refused it.",
	}, []string{"quota", "outcome"})
	shortage := func(name, help string) *prometheus.CounterVec {
		return m.factory.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help + " They are part of decisions_total."}, []string{"quota"})
	}
	m.shortages = map[limiter.Shortage]*prometheus.CounterVec{
		limiter.OverShare: shortage("share_refusals_total", "Refusals by a fair quota that had room, but not for that member."),
		limiter.Yielded:   shortage("yielded_refusals_total", "Refusals by a quota that had room, but only for a higher priority."),
		limiter.Lowered:   shortage("lowered_refusals_total", "Refusals by a quota that would have had room, had adapt not lowered its limit."),
	}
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
		for shortage, possible := range map[limiter.Shortage]bool{
			limiter.OverShare: quota.Fair != nil, limiter.Yielded: len(quota.Priorities) > 0, limiter.Lowered: quota.Adapt != nil,
		} {
			if possible {
				m.shortages[shortage].WithLabelValues(quota.Name)
			}
		}
		counter.outcomes[quota], names = &outcomes, append(names, quota.Name)
	}
	for _, name := range m.quotas {
		if !slices.Contains(names, name) {
			m.decisions.DeletePartialMatch(prometheus.Labels{"quota": name})
			for _, refusals := range m.shortages {
				refusals.DeleteLabelValues(name)
			}
		}
	}
	m.quotas = names
	m.followUnits(p)
	return counter
}

func (c *decisionCounter) Observe(event *admission.Result) {
	c.countReports(event)
	verdict := &event.Verdict
	for _, decision := range verdict.Quotas {
		c.outcomes[decision.Quota][decision.Outcome].Inc()
		if decision.Shortage != limiter.Spent {
			c.shortages[decision.Shortage].WithLabelValues(decision.Quota.Name).Inc()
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
