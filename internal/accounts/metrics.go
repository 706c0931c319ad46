package accounts

import (
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"graphquota/internal/accounts/mirror"
)

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("graphquota_"+name, help, labels, nil)
}

// mirrorMetrics are those of the grants or of the records.
type mirrorMetrics struct{ held, loaded, lost, putBack, synced *prometheus.Desc }

func describeMirror(name, heldHelp string) mirrorMetrics {
	items := strings.ReplaceAll(name, "_", " ")
	return mirrorMetrics{
		held:    describe(name, heldHelp),
		loaded:  describe(name+"_loaded", "1 once the "+items+" have been read from the store. Until then none applies."),
		lost:    describe(name+"_lost", "The "+items+" and removals that the store has lost, and has not taken back yet."),
		putBack: describe(name+"_put_back_total", "The "+items+" and removals that this replica has sent again because the store had lost them."),
		synced:  describe(name+"_last_sync_timestamp_seconds", "When this replica's "+items+" were last up to date, or 0."),
	}
}

var (
	grantMetrics  = describeMirror("grants", "Grants and blocks that this replica holds, with those that ended in the last hour.")
	recordMetrics = describeMirror("account_records", "Account records that this replica holds.")

	historyPending  = describe("history_pending", "Entries of use, for months and the history, that the store has not confirmed.")
	historyDropped  = describe("history_dropped_total", "Entries of use that were dropped for lack of room.")
	historyUnpriced = describe("history_unpriced_total", "Admitted requests whose cost is missing from the history.")

	eventsPending   = describe("events_pending", "Events that wait in the store, or in this replica for the store.")
	eventsDelivered = describe("events_delivered_total", "Events that the webhook accepted from this replica.")
	eventsFailed    = describe("events_failed_attempts_total", "Deliveries that the webhook did not accept.")
	eventsDropped   = describe("events_dropped_total", "Events that were dropped for lack of room, after three days of failures, or at a 410.")

	settingsUnsafe = describe("store_settings_unsafe", "1 if this setting of the store can lose billing data.", "setting")
	storeMemory    = describe("store_memory_used_ratio", "The part of its memory that the store's fullest primary uses.")
	storeRollbacks = describe("store_rollbacks_total", "Times that this replica has found a primary of the store to have gone back in time.")
)

// collector reports the metrics of each feature that is on.
type collector struct{ service *Service }

func (collector) Describe(out chan<- *prometheus.Desc) {
	for _, m := range []mirrorMetrics{grantMetrics, recordMetrics} {
		for _, d := range []*prometheus.Desc{m.held, m.loaded, m.lost, m.putBack, m.synced} {
			out <- d
		}
	}
	for _, d := range []*prometheus.Desc{
		historyPending, historyDropped, historyUnpriced,
		eventsPending, eventsDelivered, eventsFailed, eventsDropped, settingsUnsafe, storeMemory, storeRollbacks,
	} {
		out <- d
	}
}

func (c collector) Collect(out chan<- prometheus.Metric) {
	gauge := func(d *prometheus.Desc, value int64, labels ...string) {
		out <- prometheus.MustNewConstMetric(d, prometheus.GaugeValue, float64(value), labels...)
	}
	total := func(d *prometheus.Desc, value int64) {
		out <- prometheus.MustNewConstMetric(d, prometheus.CounterValue, float64(value))
	}
	status := c.service.Status()
	for m, s := range map[mirrorMetrics]*mirror.Status{grantMetrics: status.Grants, recordMetrics: status.Records} {
		if s != nil {
			gauge(m.held, int64(s.Count))
			gauge(m.loaded, oneIf(s.Loaded))
			gauge(m.lost, int64(s.Lost))
			total(m.putBack, s.PutBack)
			gauge(m.synced, max(s.Synced.Unix(), 0))
		}
	}
	if h := status.History; h != nil {
		gauge(historyPending, h.Pending)
		total(historyDropped, h.Dropped)
		total(historyUnpriced, h.Unpriced)
	}
	if e := status.Events; e != nil {
		gauge(eventsPending, e.Unstored+e.Queued)
		total(eventsDelivered, e.Delivered)
		total(eventsFailed, e.FailedAttempts)
		total(eventsDropped, e.Dropped)
	}
	if r := c.service.current.Load().rollbacks; r != nil {
		total(storeRollbacks, r.count.Load())
	}
	if found := c.service.inspected.Load(); found != nil {
		out <- prometheus.MustNewConstMetric(storeMemory, prometheus.GaugeValue, found.memory)
		gauge(settingsUnsafe, oneIf(found.Persistence), "persistence")
		gauge(settingsUnsafe, oneIf(found.Eviction), "eviction")
	}
}

func oneIf(condition bool) int64 {
	if condition {
		return 1
	}
	return 0
}
