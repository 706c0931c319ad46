package metrics

import (
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"

	"graphquota/internal/limiter"
	"graphquota/internal/reply"
)

// Decisions counts what one quota has decided, by limiter.Outcome.
type Decisions [limiter.Refused + 1]int64

// Decisions returns this replica's counts for each quota of the policy.
func (m *Metrics) Decisions() map[string]Decisions {
	series := make(chan prometheus.Metric)
	go func() {
		m.decisions.Collect(series)
		close(series)
	}()
	byQuota := map[string]Decisions{}
	for metric := range series {
		sample, labels := read(metric), map[string]string{}
		for _, label := range sample.GetLabel() {
			labels[label.GetName()] = label.GetValue()
		}
		counts := byQuota[labels["quota"]]
		for outcome := range counts {
			if limiter.Outcome(outcome).String() == labels["outcome"] {
				counts[outcome] = int64(sample.GetCounter().GetValue())
			}
		}
		byQuota[labels["quota"]] = counts
	}
	return byQuota
}

// Refusals returns how often this replica has refused a call with each code.
func (m *Metrics) Refusals() map[reply.Code]int64 {
	counts := map[reply.Code]int64{}
	for code, counter := range m.enforced {
		counts[code] = int64(read(counter).GetCounter().GetValue())
	}
	return counts
}

// Called reports whether this replica has answered a call at any of the stages.
func (m *Metrics) Called(stages []string) bool {
	return slices.ContainsFunc(stages, func(stage string) bool {
		histogram, ok := m.durations[stage].(prometheus.Metric)
		return ok && read(histogram).GetHistogram().GetSampleCount() > 0
	})
}

func read(metric prometheus.Metric) *dto.Metric {
	var sample dto.Metric
	_ = metric.Write(&sample) // It cannot fail for a counter or a histogram.
	return &sample
}
