package admin

import (
	"context"

	"graphquota/internal/graphql"
	"graphquota/internal/graphql/operation"
	"graphquota/internal/limiter"
)

// PriceQuery is an operation, who would send it, and through which kind of router.
type PriceQuery struct {
	Request graphql.Request
	Lookup  limiter.Lookup
	Router  operation.Router
}

// Price is what an operation weighs. If it cannot be priced, Problem says why.
type Price struct {
	operation.Facts
	Lines []operation.Line
	// Complete is false if there were too many fields to list.
	Complete bool
	// Required names the variables that the request lacks and must have. Assumed names the others that it
	// lacks, if the cost depends on them.
	Required, Assumed []string
	// Needs is what the operation would take from each count.
	Needs []limiter.Need
}

// Price prices an operation, and spends no quota. It fails if the sidecar is too busy.
func (a *API) Price(ctx context.Context, query PriceQuery) (Price, error) {
	return a.sidecar.Price(ctx, query)
}

// Router is the kind of router that this replica prices for. That is not known until one kind alone has called.
func (a *API) Router() (router operation.Router, known bool) { return a.sidecar.Router() }

// Limits returns the limit of every rule of a lookup's quota, with grants and without counts.
func (a *API) Limits(lookup limiter.Lookup) []limiter.BalanceLine { return a.sidecar.Limits(lookup) }
