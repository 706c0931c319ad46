package accounts

import (
	"context"
	"fmt"
	"time"

	"graphquota/internal/accounts/events"
)

// lastJudging bounds the time in which a replica that stops judges its thresholds. A brief doubt must pass,
// and it then takes three rounds to leave the reports, and three to read the count again and judge it.
const lastJudging = time.Duration(events.Briefly) + 6*events.JudgeEvery

// Close stops the background work, and writes the events that are waiting. If the store
// is away, it keeps trying until ctx ends, so ctx needs a deadline.
func (s *Service) Close(ctx context.Context) error {
	s.stop()
	s.judgeLast(ctx)
	for {
		err := s.events.Store(ctx, time.Now())
		if err == nil {
			break
		}
		select {
		case <-time.After(100 * time.Millisecond):
		case <-ctx.Done():
			return fmt.Errorf("the store did not confirm %d events: %w", s.events.Status().Unstored, err)
		}
	}
	if s.current.Load().commands == nil {
		s.deliverLast(ctx)
	}
	stopped := make(chan struct{})
	go func() {
		s.workers.Wait()
		s.events.Wait()
		close(stopped)
	}()
	select {
	case <-stopped:
	case <-ctx.Done():
	}
	return nil
}

// judgeLast gives the thresholds that are in doubt their rounds, as their accounts may make no further request.
// It leaves a quarter of the time for what must still be written.
func (s *Service) judgeLast(ctx context.Context) {
	deadline, _ := ctx.Deadline()
	ctx, cancel := context.WithTimeout(ctx, min(lastJudging, time.Until(deadline)/4*3))
	defer cancel()
	for s.events.Judging() {
		select {
		case <-time.After(events.JudgeEvery):
		case <-ctx.Done():
			return
		}
		if s.events.Judge(ctx, time.Now()) != nil {
			return
		}
	}
}

// deliverLast tries once to send the events that are in memory, as no other replica can.
func (s *Service) deliverLast(ctx context.Context) {
	for _, queue := range []events.Queue{events.Fresh, events.Failed} {
		_ = s.deliver(queue)(ctx, time.Now()) // There is no later attempt to report a failure for.
	}
}
