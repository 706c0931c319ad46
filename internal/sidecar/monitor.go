package sidecar

import (
	"context"
	"log/slog"
	"runtime/debug"
	"time"

	"golang.org/x/time/rate"

	"graphquota/internal/admission"
	"graphquota/internal/observe/metrics"
	"graphquota/internal/observe/tracing"
	"graphquota/internal/observe/unenforced"
)

// monitor passes what happens to stage calls on to metrics, traces and the log.
type monitor struct {
	metrics    *metrics.Metrics
	unenforced *unenforced.Reporter
	// tracer is nil while tracing is off.
	tracer              *tracing.Tracer
	logger              *slog.Logger
	stacks, upstreamLog rate.Sometimes
}

func newMonitor(m *metrics.Metrics, logger *slog.Logger) *monitor {
	return &monitor{
		metrics: m, unenforced: unenforced.New(m.Registry, logger), logger: logger,
		stacks: rate.Sometimes{Interval: time.Minute}, upstreamLog: rate.Sometimes{Interval: time.Minute},
	}
}

func (m *monitor) Answered(ctx context.Context, stage string, arrived time.Time, result *admission.Result) {
	m.metrics.Answered(stage, time.Since(arrived))
	if m.tracer != nil {
		m.tracer.Record(ctx, stage, arrived, result)
	}
}

func (m *monitor) Miswired(setting string) {
	m.metrics.Miswired(setting)
	m.unenforced.Report(unenforced.Wiring, setting)
}

func (m *monitor) Panicked(cause error) {
	m.metrics.Panicked()
	m.unenforced.Report(unenforced.Panic, cause.Error())
	m.stacks.Do(func() { m.logger.Error("recovered from a panic", "error", cause, "stack", string(debug.Stack())) })
}
