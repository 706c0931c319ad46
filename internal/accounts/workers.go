package accounts

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"graphquota/internal/accounts/events"
)

const (
	// refreshEvery leaves room for one slow or failed read within the two seconds that a grant has
	// to reach every replica.
	refreshEvery = 500 * time.Millisecond
	upkeepEvery  = time.Hour
	flushEvery   = time.Second
	deliverEvery = time.Second
	sweepEvery   = 10 * time.Minute
	inspectEvery = 10 * time.Second
	// markEvery is about the shortest span whose loss is sure to be noticed.
	markEvery = 250 * time.Millisecond
	// warnEvery bounds how often one job logs a failure that goes on.
	warnEvery = time.Minute
)

// job is background work that repeats.
type job struct {
	every time.Duration
	// wake, unless nil, runs the job early.
	wake <-chan struct{}
	run  func(ctx context.Context, now time.Time) error
	// failure is the log's message if run fails.
	failure string
}

func (s *Service) startWorkers(c *configuration) {
	ctx, stop := context.WithCancel(context.Background())
	s.stop = stop
	start := func(j job) { s.workers.Go(func() { s.repeat(ctx, j) }) }
	for _, m := range c.mirrors() {
		start(job{every: refreshEvery, run: m.Refresh, failure: "cannot read the " + m.Name() + ", or put them back; those already loaded stay in force"})
		start(job{every: refreshEvery, run: reportPutBack(m), failure: "the store has lost " + m.Name() + " or removals"})
	}
	if c.grantManager != nil {
		start(job{every: sweepEvery, run: c.grantManager.Sweep, failure: "cannot remove the grants that have ended"})
	}
	if c.retention > 0 {
		start(job{every: upkeepEvery, failure: "cannot free the history that is too old", run: func(ctx context.Context, now time.Time) error {
			return s.History().Trim(ctx, now)
		}})
		start(job{every: upkeepEvery, failure: "cannot give statements to the months that were counted before", run: func(ctx context.Context, _ time.Time) error {
			return s.History().CarryOver(ctx)
		}})
	}
	if c.retention > 0 || c.sharesMonths {
		start(job{every: flushEvery, failure: "cannot write use to the store; it waits in memory", run: func(context.Context, time.Time) error {
			return c.backlog().Err
		}})
	}
	if c.webhookURL != "" {
		start(job{every: flushEvery, wake: s.events.Raised(), run: s.events.Store, failure: "cannot store events; they wait in memory"})
		start(job{every: events.JudgeEvery, failure: "cannot tell settled use from estimates; threshold events wait", run: func(ctx context.Context, now time.Time) error {
			// An estimate whose refund has not reached the store is not settled yet.
			if err := c.backlog().Err; err != nil {
				return err
			}
			return s.events.Judge(ctx, now)
		}})
		start(job{every: deliverEvery, run: s.deliver(events.Fresh), failure: "cannot deliver events"})
		start(job{every: deliverEvery, run: s.deliver(events.Failed), failure: "cannot deliver events that have failed before"})
	}
	if c.retention > 0 || c.sharesMonths || c.webhookURL != "" {
		start(job{every: warnEvery, run: s.reportDrops(c), failure: "use or events were dropped"})
	}
	if c.billing {
		start(job{every: inspectEvery, run: func(ctx context.Context, _ time.Time) error {
			s.inspectStore(ctx, c.commands, c.durable)
			return nil
		}})
		start(job{every: markEvery, failure: "cannot tell whether the store has gone back in time", run: func(ctx context.Context, _ time.Time) error {
			return s.checkRollbacks(ctx, c.rollbacks, c.commands)
		}})
	}
}

func (s *Service) repeat(ctx context.Context, j job) {
	ticker := time.NewTicker(j.every)
	defer ticker.Stop()
	var warned time.Time
	for {
		now, wake := time.Now(), j.wake
		if err := j.run(ctx, now); err != nil && ctx.Err() == nil {
			wake = nil // A store that is failing is tried only at the regular pace.
			if now.Sub(warned) >= warnEvery-time.Second {
				warned = now
				s.logger.Warn(j.failure, "error", err)
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		case <-wake:
		}
	}
}

func (s *Service) deliver(queue events.Queue) func(context.Context, time.Time) error {
	return func(ctx context.Context, _ time.Time) (last error) {
		for more := true; more && ctx.Err() == nil; {
			var err error
			more, err = s.events.Deliver(ctx, time.Now(), queue)
			last = cmp.Or(err, last)
		}
		return last
	}
}

func reportPutBack(manager mirrored) func(context.Context, time.Time) error {
	total := manager.Status().PutBack
	return func(context.Context, time.Time) error {
		before := total
		if total = manager.Status().PutBack; total > before {
			return fmt.Errorf("this replica has put back %d", total-before)
		}
		return nil
	}
}

func (s *Service) reportDrops(c *configuration) func(context.Context, time.Time) error {
	entries, events := c.backlog().Dropped, s.events.Status().Dropped
	return func(context.Context, time.Time) error {
		entriesBefore, eventsBefore := entries, events
		entries, events = c.backlog().Dropped, s.events.Status().Dropped
		if entries == entriesBefore && events == eventsBefore {
			return nil
		}
		return fmt.Errorf("%d entries of use and %d events in the last minute", entries-entriesBefore, events-eventsBefore)
	}
}
