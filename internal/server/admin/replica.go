package admin

import (
	"context"
	"time"

	"graphquota/internal/graphql"
	"graphquota/internal/graphql/operation"
	"graphquota/internal/observe/metrics"
	"graphquota/internal/observe/unenforced"
	"graphquota/internal/policy"
	"graphquota/internal/reply"
)

// Replica is what one sidecar knows of itself. Its counts begin at Started.
type Replica struct {
	Host, Version, PolicyHash string
	Started                   time.Time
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

// Price is what an operation weighs. If it cannot be priced, Problem says why.
type Price struct {
	operation.Facts
	Lines []operation.Line
	// Complete is false if there were too many fields to list.
	Complete bool
}

// Policy returns the policy in force.
func (a *API) Policy() *policy.Policy { return a.accounts.Policy() }

// Replica returns this replica's figures.
func (a *API) Replica() Replica { return a.sidecar.Replica() }

// StoreHealth calls the store, and cannot open its breaker.
func (a *API) StoreHealth(ctx context.Context) StoreHealth { return a.sidecar.StoreHealth(ctx) }

// Price prices an operation, and spends no quota. It fails if the sidecar is too busy.
func (a *API) Price(ctx context.Context, request graphql.Request) (Price, error) {
	return a.sidecar.Price(ctx, request)
}
