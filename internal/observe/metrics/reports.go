package metrics

import (
	"slices"

	"github.com/prometheus/client_golang/prometheus"

	"graphquota/internal/admission"
	"graphquota/internal/policy"
)

// The reasons for which a hold is not settled by a report.
const (
	invalidReport = "invalid"
	missingReport = "missing"
)

func (m *Metrics) registerReports() {
	m.badReports = m.factory.NewCounterVec(prometheus.CounterOpts{
		Name: "bad_reports_total", Help: "Reports of a unit that were repeated or no whole number (invalid), and operations that kept a hold for want of one (missing).",
	}, []string{"unit", "reason"})
}

// followUnits keeps a series for each unit of a policy, and for no other.
func (m *Metrics) followUnits(p *policy.Policy) {
	var names []string
	for _, unit := range p.Needs().Units {
		m.badReports.WithLabelValues(unit.Name, invalidReport)
		m.badReports.WithLabelValues(unit.Name, missingReport)
		names = append(names, unit.Name)
	}
	for _, name := range m.units {
		if !slices.Contains(names, name) {
			m.badReports.DeletePartialMatch(prometheus.Labels{"unit": name})
		}
	}
	m.units = names
}

func (m *Metrics) countReports(event *admission.Result) {
	for _, report := range event.Answer.Reports {
		if report.Invalid {
			m.badReports.WithLabelValues(report.Unit, invalidReport).Inc()
		}
	}
	for _, use := range event.Ending.Units {
		if use.Unreported {
			m.badReports.WithLabelValues(use.Unit, missingReport).Inc()
		}
	}
}
