// Package metrics publishes the sidecar's Prometheus metrics. No label ever holds anything that a
// client chose, and every series exists from the start.
package metrics

import (
	"encoding/binary"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"graphquota/internal/limiter"
	"graphquota/internal/reply"
)

// latencyBuckets reach from a decision in memory to the router's timeout.
var latencyBuckets = []float64{.00001, .000025, .00005, .0001, .00025, .0005, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1}

// The reasons for which a call gets no stage reply.
const (
	Malformed  = "malformed"
	Unreadable = "unreadable"
	WrongRoute = "wrong_route"
	Ambiguous  = "ambiguous"
)

// Metrics holds the series that the sidecar's parts update.
type Metrics struct {
	// Registry is what /metrics serves.
	Registry *prometheus.Registry
	factory  promauto.Factory

	decisions, anonymous *prometheus.CounterVec
	shortages            map[limiter.Shortage]*prometheus.CounterVec
	badReports           *prometheus.CounterVec
	quotas, units        []string
	enforced, shadowed   map[reply.Code]prometheus.Counter
	cost                 prometheus.Histogram
	durations            map[string]prometheus.Observer

	storeDuration                       prometheus.Histogram
	storeErrors, wiringFaults, badCalls *prometheus.CounterVec
	panics, upstreamErrors              prometheus.Counter
	reloadOK, reloadTime, configHash    prometheus.Gauge
	stale                               staleFiles
}

// Labels lists the values of the labels that other packages define.
type Labels struct {
	// Stages are the routers' stages, and Settings those of their settings that may be found missing.
	Stages, Settings []string
	// StoreReasons are the reasons for which the store may fail.
	StoreReasons []string
}

// New returns the metrics of a build.
func New(version string, labels Labels) *Metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	m := &Metrics{Registry: registry, factory: promauto.With(prometheus.WrapRegistererWithPrefix("graphquota_", registry))}

	m.factory.NewGauge(prometheus.GaugeOpts{
		Name: "build_info", Help: "Always 1, labelled with the version.", ConstLabels: prometheus.Labels{"version": version},
	}).Set(1)
	m.registerDecisions()
	durations := m.factory.NewHistogramVec(prometheus.HistogramOpts{
		Name: "request_duration_seconds", Help: "Time to answer a call from the router, from its arrival.", Buckets: latencyBuckets,
	}, []string{"stage"})
	m.durations = map[string]prometheus.Observer{}
	for _, stage := range labels.Stages {
		m.durations[stage] = durations.WithLabelValues(stage)
	}
	m.storeDuration = m.factory.NewHistogram(prometheus.HistogramOpts{
		Name: "store_duration_seconds", Help: "Time of a round trip to the store, which may serve many requests.", Buckets: latencyBuckets,
	})
	m.storeErrors = m.counters("store_errors_total", "Round trips to the store that failed.", "reason", labels.StoreReasons)
	m.wiringFaults = m.counters("wiring_faults_total", "Calls that lacked what a setting in router.yaml would have sent.", "setting", labels.Settings)
	m.badCalls = m.counters("bad_calls_total", "HTTP requests that were no stage call, or that the proxy could not read in one way only.", "reason", []string{Malformed, Unreadable, WrongRoute, Ambiguous})
	m.upstreamErrors = m.factory.NewCounter(prometheus.CounterOpts{Name: "upstream_errors_total", Help: "Requests and fetches that the proxy passed on, and that got no answer."})
	m.panics = m.factory.NewCounter(prometheus.CounterOpts{Name: "panics_total", Help: "Panics that were recovered from."})
	m.reloadOK = m.gauge("config_last_reload_successful", "Whether the policy, schema, manifest and operators on disk are the ones in force.")
	m.reloadTime = m.gauge("config_last_reload_success_timestamp_seconds", "When the configuration in force was loaded.")
	m.configHash = m.gauge("config_hash", "A hash of the policy, schema and manifest in force.")
	return m
}

func (m *Metrics) counters(name, help, label string, values []string) *prometheus.CounterVec {
	vec := m.factory.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, []string{label})
	for _, value := range values {
		vec.WithLabelValues(value)
	}
	return vec
}

func (m *Metrics) gauge(name, help string) prometheus.Gauge {
	return m.factory.NewGauge(prometheus.GaugeOpts{Name: name, Help: help})
}

// Answered times a stage call.
func (m *Metrics) Answered(stage string, took time.Duration) {
	m.durations[stage].Observe(took.Seconds())
}

// StoreCalled times a round trip to the store. The reason is empty if it succeeded.
func (m *Metrics) StoreCalled(took time.Duration, reason string) {
	m.storeDuration.Observe(took.Seconds())
	if reason != "" {
		m.storeErrors.WithLabelValues(reason).Inc()
	}
}

// Miswired counts a call that lacked one of Labels.Settings.
func (m *Metrics) Miswired(setting string) { m.wiringFaults.WithLabelValues(setting).Inc() }

// BadCall counts an HTTP request that was no stage call.
func (m *Metrics) BadCall(reason string) { m.badCalls.WithLabelValues(reason).Inc() }

// UpstreamFailed counts a request or a fetch that got no answer.
func (m *Metrics) UpstreamFailed() { m.upstreamErrors.Inc() }

// Panicked counts a recovered panic.
func (m *Metrics) Panicked() { m.panics.Inc() }

// Loaded records the configuration that has come into force.
func (m *Metrics) Loaded(digest [32]byte) {
	m.setStale(&m.stale.policy, false)
	m.reloadTime.SetToCurrentTime()
	m.configHash.Set(float64(binary.BigEndian.Uint64(digest[:]) >> 16)) // 48 bits are exact in a float.
}

// LoadFailed records that the files on disk are not in force.
func (m *Metrics) LoadFailed() { m.setStale(&m.stale.policy, true) }

// OperatorsLoaded records whether the file of operators on disk is in force.
func (m *Metrics) OperatorsLoaded(ok bool) { m.setStale(&m.stale.operators, !ok) }

// staleFiles says which files on disk are not in force.
type staleFiles struct {
	sync.Mutex
	policy, operators bool
}

func (m *Metrics) setStale(files *bool, stale bool) {
	m.stale.Lock()
	defer m.stale.Unlock()
	if *files = stale; m.stale.policy || m.stale.operators {
		m.reloadOK.Set(0)
	} else {
		m.reloadOK.Set(1)
	}
}
