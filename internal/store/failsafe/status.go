package failsafe

import (
	"time"

	"graphquota/internal/store/counter"
)

// Status is what a [Store] reports to metrics.
type Status struct {
	// Breaker is one of BreakerClosed, BreakerHalfOpen and BreakerOpen.
	Breaker int
	// GateOpen is also true when there is no gate.
	GateOpen bool
	// Replicas is the last known number of replicas, and at least 1.
	Replicas int
	// Evictions is how many counts in use have been dropped from the local counts and the gate's.
	Evictions uint64
}

// Status never calls the remote store.
func (s *Store) Status() Status {
	return Status{
		Breaker:   s.fallback.breaker.state(),
		GateOpen:  s.GateOpen(s.gate.now()),
		Replicas:  int(s.fallback.replicas.count.Load()),
		Evictions: evictions(s.fallback.local) + evictions(s.gate.own),
	}
}

// GateOpen is true unless the activation gate is closed. It takes no lock, so each call may ask. It
// tells why a result is CountedLocally: because of the gate, or of on_failure.
func (s *Store) GateOpen(now time.Time) bool { return s.gate.traffic.isOpen(now) }

// Away reports whether the breaker is open, or the last heartbeat failed. It takes no lock.
func (s *Store) Away() bool {
	return s.fallback.breaker.open.Load() || s.fallback.replicas.failing.Load()
}

// LastFailure is the latest error for which on_failure was applied, or nil. It is for the log.
func (s *Store) LastFailure() error {
	if err := s.fallback.lastFailure.Load(); err != nil {
		return *err
	}
	return nil
}

func evictions(local counter.LocalStore) uint64 {
	if bounded, ok := local.(interface{ Evictions() uint64 }); ok {
		return bounded.Evictions()
	}
	return 0
}
