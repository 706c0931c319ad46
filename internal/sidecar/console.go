package sidecar

import (
	"context"
	"encoding/hex"
	"os"
	"time"

	"graphquota/internal/graphql"
	"graphquota/internal/overload"
	"graphquota/internal/server/admin"
)

// maxPriceLines bounds the fields that a price lists, since fragments can expand to any number.
const maxPriceLines = 300

// consoleOwner is whose turns the console's prices take. No address has this name.
var consoleOwner = overload.Owner{Name: "console", Anonymous: true}

func (s *sidecar) Replica() admin.Replica {
	host, _ := os.Hostname() // The console does without a name.
	return admin.Replica{
		Host: host, Version: s.options.Version, Started: s.tracker.Started(), PolicyHash: hex.EncodeToString(s.current.Load().config.Digest[:6]),
		Decisions: s.monitor.metrics.Decisions(), Refusals: s.monitor.metrics.Refusals(), Unenforced: s.monitor.unenforced.Current(),
	}
}

// StoreHealth asks for the store's time, which the scripts also read, so it needs no further permission.
// The call does not pass the breaker.
func (s *sidecar) StoreHealth(ctx context.Context) admin.StoreHealth {
	commands := s.shared.Commands()
	if commands == nil {
		return admin.StoreHealth{Replicas: 1}
	}
	_, err := commands.OnEachPrimary(ctx, "time")
	state := s.state()
	return admin.StoreHealth{Shared: true, Problem: err, BreakerOpen: state.Breaker != 0, Replicas: state.Replicas}
}

// Price takes turns with the heavy work of stage calls, and has their deadline.
func (s *sidecar) Price(ctx context.Context, request graphql.Request) (admin.Price, error) {
	work := s.guard.Begin(ctx, time.Now())
	defer work.End()
	work.Identify(consoleOwner)
	facts, analyzed := s.current.Load().engine.Schemas().Latest().Price(&work, request)
	price := admin.Price{Facts: facts}
	// Listing the fields is not metered, so it always takes a turn.
	if analyzed != nil && work.Spend(overload.FreeSteps+analyzed.Steps) == nil {
		price.Lines, price.Complete = analyzed.Breakdown(request.Variables, maxPriceLines)
	}
	return price, work.Err()
}
