package sidecar

import (
	"context"
	"encoding/hex"
	"os"

	"graphquota/internal/server/admin"
)

func (s *sidecar) Replica() admin.Replica {
	host, _ := os.Hostname() // The console does without a name.
	return admin.Replica{
		Host: host, Started: s.tracker.Started(), PolicyHash: s.policyHash(),
		Decisions: s.monitor.metrics.Decisions(), Refusals: s.monitor.metrics.Refusals(), Unenforced: s.monitor.unenforced.Current(),
	}
}

func (s *sidecar) policyHash() string { return hex.EncodeToString(s.current.Load().config.Digest[:6]) }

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
