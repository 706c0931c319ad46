package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"graphquota/internal/limiter/adapt"
	"graphquota/internal/store/counter"
)

var (
	factorDesc = prometheus.NewDesc("graphquota_adapt_factor",
		"What is left of the limits of a quota that adapts: 1 is all. subgraph is empty unless the quota is kept by subgraph.", []string{"quota", "subgraph"}, nil)
	causeDesc = prometheus.NewDesc("graphquota_adapt_lowered",
		"1 while the limits are lowered, under the cause of their last fall.", []string{"quota", "subgraph", "cause"}, nil)
)

// factors collects the factors that are in force at each scrape.
type factors func() []adapt.Status

// WatchFactors publishes the factors that read returns at each scrape.
func (m *Metrics) WatchFactors(read func() []adapt.Status) { m.Registry.MustRegister(factors(read)) }

func (factors) Describe(descs chan<- *prometheus.Desc) {
	descs <- factorDesc
	descs <- causeDesc
}

func (read factors) Collect(out chan<- prometheus.Metric) {
	for _, s := range read() {
		out <- prometheus.MustNewConstMetric(factorDesc, prometheus.GaugeValue, float64(s.Factor)/counter.WholeLimit, s.Quota, s.Subgraph)
		for _, cause := range adapt.Causes {
			out <- prometheus.MustNewConstMetric(causeDesc, prometheus.GaugeValue, float64(bit(s.Lowered() && s.Cause == cause)), s.Quota, s.Subgraph, string(cause))
		}
	}
}
