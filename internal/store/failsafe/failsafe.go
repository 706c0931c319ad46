// Package failsafe stands between decisions and a shared store, so that every charge gets an answer
// whatever that store does. It holds the circuit breaker, on_failure and the activation gate.
package failsafe

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"graphquota/internal/store/counter"
)

// operatorChunk is how many counts one call to the remote store reads or resets for an operator.
const operatorChunk = 256

// Remote is a store that replicas share. It bounds each of its calls with a timeout of its own.
//
// A call may fail with counter.ErrBusy or a [counter.PartialError]. Neither can open the breaker.
type Remote interface {
	counter.Store

	// Recall answers charges as Take would, and reports true, if that needs no round trip.
	Recall(charges []counter.Charge) bool
	// Replicas notes that self is alive for ttl, and returns how many replicas are.
	Replicas(ctx context.Context, self string, ttl time.Duration) (int, error)
	// Leave takes self out of the replicas.
	Leave(ctx context.Context, self string) error
}

// Options configure a [Store]. A reload can change the breaker's and the gate's.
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

// Store is a [counter.Store] that answers even when the remote store does not. Take and Return wait for
// at most one call to that store, and the Source of each result says who answered.
//
// Take fails only with counter.ErrBusy, and Return never fails.
//
// A process needs one Store. Its local counts, the gate's counts, the number of replicas and the state
// of the breaker all outlast [Store.Reconfigure].
type Store struct {
	fallback *fallback
	gate     *gate
	// stop ends the heartbeat, and waits for that.
	stop func()
}

var _ counter.Store = (*Store)(nil)

// New starts a heartbeat, which runs until Close. It does not wait for the remote store, which may be
// nil until [Store.Reconfigure] gives one.
func New(remote Remote, o Options) *Store {
	s := NewSimulated(remote, o, time.Now)
	ctx, cancel := context.WithCancel(context.Background())
	var heartbeat sync.WaitGroup
	heartbeat.Go(func() { s.maintainUntil(ctx) })
	s.stop = func() {
		cancel()
		heartbeat.Wait()
	}
	return s
}

// NewSimulated returns a store that runs on the given clock, and does nothing by itself: its user
// calls Maintain between requests.
func NewSimulated(remote Remote, o Options, now func() time.Time) *Store {
	f := &fallback{
		breaker:  &breaker{log: o.Logger, now: now},
		replicas: newReplicaCounter(o.Instance, o.Logger),
		local:    o.NewLocal(),
	}
	s := &Store{fallback: f, gate: newGate(f, o, now), stop: func() {}}
	s.configure(remote, o)
	return s
}

// Reconfigure changes the remote store, and the settings of the breaker and the gate. It ignores the
// other options. Calls in progress finish on the remote store that they began with.
//
// A nil remote stops the heartbeat. Calls that still come go to the last remote store.
func (s *Store) Reconfigure(remote Remote, o Options) {
	s.configure(remote, o)
	s.gate.wake()
}

func (s *Store) configure(remote Remote, o Options) {
	if remote != nil {
		s.fallback.breaker.configure(int64(o.Failures), o.OpenFor)
		s.gate.configure(o.GateRequests, o.GatePer)
	}
	s.fallback.setRemote(remote)
}

// Take implements counter.Store.
func (s *Store) Take(ctx context.Context, now time.Time, holder string, charges []counter.Charge) error {
	if !s.gate.matters(now) {
		return s.fallback.Take(ctx, now, holder, charges)
	}
	return s.gate.Take(ctx, now, holder, charges)
}

// Return implements counter.Store.
func (s *Store) Return(ctx context.Context, now time.Time, token string, charges []counter.Charge) error {
	if !s.gate.everEnabled.Load() {
		return s.fallback.Return(ctx, now, token, charges)
	}
	return s.gate.Return(ctx, now, token, charges)
}

// Record implements counter.Store.
func (s *Store) Record(now time.Time, entries ...counter.Entry) {
	s.fallback.remote().Record(now, entries...)
}

// Lookup answers any number of charges for an operator, and spends none: it gives each the role Look.
// It neither obeys nor affects the breaker. After an error, the charges that the remote store did not
// answer have the results that on_failure would give them.
func (s *Store) Lookup(ctx context.Context, now time.Time, charges []counter.Charge) error {
	for i := range charges {
		charges[i].Role = counter.Look
	}
	if !s.gate.matters(now) {
		return s.fallback.lookup(ctx, now, charges)
	}
	return s.gate.lookup(ctx, now, charges)
}

// Reset forgets any number of counts, here and in the remote store. It neither obeys nor affects the
// breaker, and it reports a failure, because an operator has asked.
func (s *Store) Reset(ctx context.Context, charges []counter.Charge) error {
	err := errors.Join(s.gate.own.Reset(ctx, charges), s.fallback.local.Reset(ctx, charges))
	for chunk := range slices.Chunk(charges, operatorChunk) {
		if failure := s.fallback.remote().Reset(ctx, chunk); failure != nil {
			return errors.Join(err, failure)
		}
	}
	return err
}

func (s *Store) maintainUntil(ctx context.Context) {
	ticker := time.NewTicker(heartbeatEvery)
	defer ticker.Stop()
	for {
		s.Maintain(ctx)
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		case <-s.gate.changed:
		}
	}
}

// Maintain does once what no request should wait for: it sends the heartbeat and the gate's unsent
// counts, and frees the leases that an outage has left. A store from [New] does this by itself.
func (s *Store) Maintain(ctx context.Context) {
	f := s.fallback
	if f.inUse() && s.gate.logChange() && f.replicas.sendHeartbeat(ctx, f.remote()) {
		// The heartbeat ends an outage for a process that has no traffic to probe with.
		f.breaker.closeIfDue()
		// A store that is out of memory takes heartbeats, but would lose the counts that are sent to it.
		if !f.breaker.hasFailures() {
			s.gate.flush()
		}
		f.strays.free(ctx, f.remote(), s.gate.now)
	}
}

// Close sends the gate's unsent counts, frees stray leases and leaves the replicas, if the remote store
// answers. It is for after the last Take, and leaves the remote store open.
func (s *Store) Close() {
	s.stop()
	if f := s.fallback; f.inUse() && f.breaker.state() != BreakerOpen {
		s.gate.flush()
		f.strays.free(context.Background(), f.remote(), s.gate.now)
		f.replicas.leave(f.remote())
	}
}
