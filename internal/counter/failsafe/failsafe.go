// Package failsafe stands between decisions and a shared store, so that every charge gets an answer
// whatever that store does. It holds the circuit breaker, on_failure and the activation gate.
package failsafe

import (
	"context"
	"log/slog"
	"time"

	"graphquota/internal/counter"
)

// Remote is a store that replicas share. It bounds each of its calls with a timeout of its own.
type Remote interface {
	counter.Store

	// Recall answers charges as Take would, and reports true, if that needs no round trip.
	Recall(charges []counter.Charge) bool
	// Replicas notes that self is alive for ttl, and returns how many replicas are.
	Replicas(ctx context.Context, self string, ttl time.Duration) (int, error)
	// Leave withdraws self.
	Leave(ctx context.Context, self string) error
}

// Options configure a [Store].
type Options struct {
	// Instance tells this process from the other replicas.
	Instance string
	// Failures in a row open the breaker for OpenFor.
	Failures int
	OpenFor  time.Duration
	// The activation gate opens at GateRequests in GatePer. With zero there is no gate.
	GateRequests int64
	GatePer      time.Duration
	// NewLocal makes an empty store in this process.
	NewLocal func() counter.LocalStore
	Logger   *slog.Logger
}

// Status is what a [Store] reports to metrics.
type Status struct {
	// Breaker is one of BreakerClosed, BreakerHalfOpen and BreakerOpen.
	Breaker int
	// GateOpen is also true when there is no gate.
	GateOpen bool
	// Replicas is the last known number of replicas, and at least 1.
	Replicas int
}

// Store is a [counter.Store] whose Take and Return never fail, and wait for at most one call to the
// remote store. The Source of each result says who answered.
type Store struct {
	counter.Store

	breaker *breaker
	census  *census
	gate    *gate // nil without a gate
	stop    context.CancelFunc
	stopped chan struct{}
}

// New starts a heartbeat, which runs until Close. It does not wait for the remote store.
func New(remote Remote, o Options) *Store {
	s := &Store{
		breaker: &breaker{failures: int64(o.Failures), openFor: o.OpenFor, log: o.Logger},
		census:  newCensus(remote, o.Instance, o.Logger),
		stopped: make(chan struct{}),
	}
	shared := &fallback{remote: remote, breaker: s.breaker, census: s.census, local: o.NewLocal()}
	s.Store = shared
	if o.GateRequests > 0 {
		s.gate = newGate(shared, o)
		s.Store = s.gate
	}
	ctx, stop := context.WithCancel(context.Background())
	s.stop = stop
	go s.tend(ctx)
	return s
}

// tend does everything that no request should wait for.
func (s *Store) tend(ctx context.Context) {
	defer close(s.stopped)
	ticker := time.NewTicker(heartbeatEvery)
	defer ticker.Stop()
	var opened <-chan struct{}
	if s.gate != nil {
		opened = s.gate.opened
	}
	for {
		if (s.gate == nil || s.gate.report()) && s.census.beat(ctx) {
			// The heartbeat ends an outage for a process that has no traffic to probe with.
			s.breaker.closeIfDue()
			s.flush()
		}
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		case <-opened:
		}
	}
}

// Status never calls the remote store.
func (s *Store) Status() Status {
	return Status{
		Breaker:  s.breaker.state(),
		GateOpen: s.gate == nil || s.gate.meter.isOpen(time.Now()),
		Replicas: int(s.census.replicas.Load()),
	}
}

// Close hands the gate's counts to the remote store and leaves the replicas, if that store answers.
// It is for after the last Take, and leaves the remote store open.
func (s *Store) Close() {
	s.stop()
	<-s.stopped
	if s.breaker.state() != BreakerOpen {
		s.flush()
		s.census.leave()
	}
}

func (s *Store) flush() {
	if s.gate != nil {
		s.gate.flush()
	}
}
