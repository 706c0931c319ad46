package events

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"
)

// Queue is one of the two in which events wait. They are delivered apart, so events that the receiver
// rejects never delay new ones.
type Queue int

// The queues: of events that have not been tried yet, and of those that have failed.
const (
	Fresh Queue = iota
	Failed
)

const (
	// deliveriesAtOnce is how many attempts a replica starts together, for each queue.
	deliveriesAtOnce = 16
	// After slowAfter, the next attempts start beside those that have no answer yet, up to maxAttempts.
	slowAfter   = 250 * time.Millisecond
	maxAttempts = 512
	// attemptTimeout is how long the receiver has to answer.
	attemptTimeout = 10 * time.Second
	// claimFor is how long other replicas leave an event alone once one has taken it.
	claimFor = attemptTimeout + 5*time.Second
	// giveUpAfter is the age at which an event that fails is dropped.
	giveUpAfter = 72 * time.Hour
)

// retryDelay grows with an event's age, from a second to an hour. A random quarter is added, so that events
// which failed together do not come back together.
func retryDelay(age time.Duration) time.Duration {
	delay := min(max(age/2, time.Second), time.Hour)
	return delay + rand.N(delay/4)
}

// Deliver starts one attempt at each of a few events that are due, and waits a moment for them. It reports
// whether more may be due. Its error may be that of an attempt which an earlier call started.
func (n *Notifier) Deliver(ctx context.Context, now time.Time, queue Queue) (more bool, err error) {
	s := n.settings.Load()
	if s == nil || n.open[queue].Load() > maxAttempts-deliveriesAtOnce {
		return false, nil
	}
	events, queued, err := s.backend.claim(ctx, queue, now, now.Add(claimFor), deliveriesAtOnce)
	if err != nil {
		return false, fmt.Errorf("the store did not answer: %w", err)
	}
	n.queued.Store(queued)

	var attempts sync.WaitGroup
	for i := range events {
		n.open[queue].Add(1)
		attempts.Go(func() {
			defer n.open[queue].Add(-1)
			if err := n.attempt(ctx, now, s, &events[i]); err != nil {
				n.failure.Store(&err)
			}
		})
	}
	ended := make(chan struct{})
	n.attempts.Go(func() {
		attempts.Wait()
		close(ended)
	})
	select {
	case <-ended:
	case <-time.After(slowAfter):
	}
	if failure := n.failure.Swap(nil); failure != nil {
		err = *failure
	}
	return len(events) == deliveriesAtOnce, err
}

// Wait returns when the attempts that have been started have ended. No call of Deliver may run beside it.
func (n *Notifier) Wait() { n.attempts.Wait() }

func (n *Notifier) attempt(ctx context.Context, now time.Time, s *settings, e *event) error {
	var retryAt time.Time
	asked, err := s.webhook.send(ctx, now, e)
	switch age := e.age(now); {
	case err == nil:
		n.delivered.Add(1)
	case errors.Is(err, errGone), age >= giveUpAfter:
		n.failedAttempts.Add(1)
		n.dropped.Add(1)
		err = fmt.Errorf("gave up on the event %s: %w", e.id, err)
	default:
		n.failedAttempts.Add(1)
		retryAt = now.Add(min(max(retryDelay(age), asked), giveUpAfter-age))
	}
	// The outcome is recorded during a shutdown too, so that another replica need not wait for the claim to end.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	return errors.Join(err, s.backend.finish(ctx, e.id, retryAt))
}
