package accounts

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"graphquota/internal/accounts/rollback"
	"graphquota/internal/store/valkey"
)

// maxLostSpans bounds the lost spans that a replica remembers.
const maxLostSpans = 100

// rollbacks is what a replica knows of the times that one store has gone back.
type rollbacks struct {
	watch rollback.Watch
	count atomic.Int64

	mu sync.Mutex
	// lost is oldest first. The store has been told of those before marked.
	lost   []rollback.Span
	marked int
}

// checkRollbacks reports each span that the store has lost, and marks the statements that cover it.
func (s *Service) checkRollbacks(ctx context.Context, r *rollbacks, store *valkey.Store) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	spans, err := r.watch.Check(ctx, store)
	for _, span := range spans {
		s.logger.Error("the store has gone back in time; grants and records are put back, but the use of this span is lost",
			"from", span.From.Format(time.RFC3339Nano), "to", span.To.Format(time.RFC3339Nano), "runbook", "docs/runbook.md#graphquotastorewentback")
		r.count.Add(1)
		// The store may also have lost what it was told of the earlier spans, and events that were not yet delivered.
		r.lost, r.marked = append(r.lost[max(0, len(r.lost)+1-maxLostSpans):], span), 0
		s.events.ForgetRaised()
	}
	for ; r.marked < len(r.lost); r.marked++ {
		if failure := store.MarkLost(ctx, r.lost[r.marked].From, r.lost[r.marked].To); failure != nil {
			return errors.Join(err, failure)
		}
	}
	return err
}

// LastLoss is when the store last went back in time. It is zero if none is known, or the store is away.
func (s *Service) LastLoss(ctx context.Context) (last time.Time) {
	if commands := s.current.Load().commands; commands != nil {
		last, _ = commands.LastLoss(ctx) // The reads of the use itself report a store that is away.
	}
	return last
}
