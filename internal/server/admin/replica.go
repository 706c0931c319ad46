package admin

import (
	"context"
	"time"

	"graphquota/internal/limiter/adapt"
	"graphquota/internal/observe/metrics"
	"graphquota/internal/observe/unenforced"
	"graphquota/internal/policy"
	"graphquota/internal/reply"
)

// Replica is what one sidecar knows of itself. Its counts begin at Started.
type Replica struct {
	Host, PolicyHash string
	Started          time.Time
	// Decisions is keyed by the quota's name.
	Decisions map[string]metrics.Decisions
	// Refusals counts those that were enforced.
	Refusals   map[reply.Code]int64
	Unenforced []unenforced.Description
}

// StoreHealth is how the store looks from this replica.
type StoreHealth struct {
	// Shared is false if all counts are in this replica's memory.
	Shared bool
	// Problem is why the store did not answer just now, or nil.
	Problem error
	// BreakerOpen is true while stage calls avoid the store.
	BreakerOpen bool
	// Replicas is how many were last seen to share the store.
	Replicas int
}

// Policy returns the policy in force.
func (a *API) Policy() *policy.Policy { return a.accounts.Policy() }

// Replica returns this replica's figures.
func (a *API) Replica() Replica { return a.sidecar.Replica() }

// StoreHealth calls the store, and cannot open its breaker.
func (a *API) StoreHealth(ctx context.Context) StoreHealth { return a.sidecar.StoreHealth(ctx) }

// Factors returns how far each quota that adapts has lowered its limits.
func (a *API) Factors() []adapt.Status { return a.sidecar.Factors() }

// Once makes a change unless one with the same key has been made within a day, on any replica.
func (a *API) Once(ctx context.Context, key string, change func() error) (made bool, err error) {
	return a.accounts.Once(ctx, key, change)
}
