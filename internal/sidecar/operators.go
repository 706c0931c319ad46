package sidecar

import "context"

// followOperators keeps the named operators current. It stands apart from the policy's reload, so that a
// mistake in the policy cannot keep an operator in.
func (s *sidecar) followOperators(ctx context.Context) {
	named, logger := s.options.Server.Tokens.Named, s.options.Logger
	if named == nil {
		return
	}
	go named.Follow(ctx, func(count int, err error) {
		if s.monitor.metrics.OperatorsLoaded(err == nil); err != nil {
			logger.Error("cannot reload the operators; the last good file stays in force", "error", err)
			return
		}
		logger.Info("operators loaded", "count", count)
	})
}
