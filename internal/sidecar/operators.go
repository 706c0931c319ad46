package sidecar

import (
	"context"

	"github.com/prometheus/client_golang/prometheus"
)

// followOperators keeps the named operators current. It stands apart from the policy's reload, so that a
// mistake in the policy cannot keep an operator in.
func (s *sidecar) followOperators(ctx context.Context) {
	named, logger := s.options.Server.Tokens.Named, s.options.Logger
	if named == nil {
		return
	}
	loaded := prometheus.NewGauge(prometheus.GaugeOpts{
		Name: "graphquota_operators_last_reload_successful", Help: "0 while the file of operators on disk is not the one in force.",
	})
	loaded.Set(1)
	s.monitor.metrics.Registry.MustRegister(loaded)
	go named.Follow(ctx, func(count int, err error) {
		if err != nil {
			loaded.Set(0)
			logger.Error("cannot reload the operators; the last good file stays in force", "error", err)
			return
		}
		loaded.Set(1)
		logger.Info("operators loaded", "count", count)
	})
}
