package sidecar

import (
	"context"
	"slices"
	"time"

	"graphquota/internal/graphql/operation"
	"graphquota/internal/limiter"
	"graphquota/internal/overload"
	"graphquota/internal/router/apollo"
	"graphquota/internal/router/hive"
	"graphquota/internal/server/admin"
)

// maxPriceLines bounds the fields that a price lists, since fragments can expand to any number. It is more
// than a document can hold without them.
const maxPriceLines = 2 * operation.MaxTokens

// consoleOwner is whose turns the console's prices take. No address has this name.
var consoleOwner = overload.Owner{Name: "console", Anonymous: true}

// Price takes turns with the heavy work of stage calls, and has their deadline.
func (s *sidecar) Price(ctx context.Context, query admin.PriceQuery) (admin.Price, error) {
	work := s.guard.Begin(ctx, time.Now())
	defer work.End()
	work.Identify(consoleOwner)
	engine, request := s.current.Load().engine, query.Request
	pricer := engine.Schemas().Latest().Behind(query.Router)
	facts, analyzed := pricer.Price(&work, request)
	price := admin.Price{Facts: facts}
	// The rest is not metered, so it always takes a turn.
	if analyzed != nil && work.Spend(overload.FreeSteps+2*analyzed.Steps) == nil {
		price.Lines, price.Complete = analyzed.Breakdown(request.Variables, maxPriceLines)
		price.Required, price.Assumed = operation.MissingVariables(pricer.Text(request), request.Name, request.Variables)
		price.Assumed = slices.DeleteFunc(price.Assumed, func(name string) bool { return !slices.Contains(analyzed.Variables(), name) })
		price.Needs = engine.Limiter().Needs(time.Now(), query.Lookup, &facts)
	}
	return price, work.Err()
}

// Router is Hive for the proxy, which trusts its upstream no further.
func (s *sidecar) Router() (router operation.Router, known bool) {
	if s.options.Proxying.Upstream != nil {
		return operation.Hive, true
	}
	byApollo, byHive := s.monitor.metrics.Called(apollo.Stages()), s.monitor.metrics.Called(hive.Stages())
	if byApollo && !byHive {
		return operation.Apollo, true
	}
	return operation.Hive, byHive && !byApollo
}

func (s *sidecar) Limits(lookup limiter.Lookup) []limiter.BalanceLine {
	return s.current.Load().engine.Limiter().Limits(time.Now(), lookup)
}
