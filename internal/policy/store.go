package policy

import (
	"time"

	"graphquota/internal/store/settings"
)

// OnFailure is what a shared quota does while the store is away.
type OnFailure uint8

// The ways to fail.
const (
	FailOpen OnFailure = iota
	FailLocal
	FailClosed
)

// Store is where for_environment quotas are counted. The parts of `url` are already spread over
// the other fields.
type Store struct {
	settings.Store
	// Memory is true for `url: memory`, which leaves the connection's fields empty.
	Memory    bool
	OnFailure OnFailure
	// Durable says that the store keeps its data without an append-only file.
	Durable bool
}

// HasSharedStore reports whether the policy names a store outside this process.
func (p *Policy) HasSharedStore() bool { return p.Store != nil && !p.Store.Memory }

// SharedStore is nil unless the policy names a store outside this process.
func (p *Policy) SharedStore() *settings.Store {
	if !p.HasSharedStore() {
		return nil
	}
	return &p.Store.Store
}

// StoreTimeout is the longest that one call to the shared store can take. Without one it is zero.
func (p *Policy) StoreTimeout() time.Duration {
	if !p.HasSharedStore() {
		return 0
	}
	return p.Store.Timeout
}
