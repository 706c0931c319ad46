package sidecar

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"graphquota/internal/accounts/mirror"
	"graphquota/internal/observe/metrics"
	"graphquota/internal/observe/unenforced"
)

const (
	// statesEvery is how often the lasting reasons for an unenforced quota are looked at.
	statesEvery = 250 * time.Millisecond
	// grantsOverdue is how long a replica may go without news of the grants before that is reported.
	grantsOverdue = 10 * time.Second
)

// watchStates reports the lasting reasons for which a quota is not enforced, until ctx ends.
func (s *sidecar) watchStates(ctx context.Context) {
	reporter, evictions := s.monitor.unenforced, uint64(0)
	var pacer gcPacer
	for ticks := time.Tick(statesEvery); ; {
		pacer.update(s.accounts.Status().Records)
		current, now := s.current.Load(), time.Now()
		reporter.Set(unenforced.KeysUnavailable, current.keys != nil && current.keys.Missing() != nil, "callers.jwt.jwks")
		setProblem(reporter, unenforced.CountsRestarted, s.succession.problem(now))
		setProblem(reporter, unenforced.SchemaStale, current.engine.Schemas().Problem(now))
		setProblem(reporter, unenforced.GrantsUnavailable, s.grantsProblem(now))
		if total := s.evictions(); total > evictions {
			reporter.Report(unenforced.CountsEvicted, fmt.Sprint(total-evictions, " counts"))
			evictions = total
		}
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
	}
}

func setProblem(reporter *unenforced.Reporter, state unenforced.State, problem error) {
	if problem == nil {
		reporter.Set(state, false, "")
	} else {
		reporter.Set(state, true, problem.Error())
	}
}

func (s *sidecar) grantsProblem(now time.Time) error {
	status := s.accounts.Status()
	return cmp.Or(mirrorProblem("grants", status.Grants, now), mirrorProblem("account records", status.Records, now))
}

func mirrorProblem(items string, status *mirror.Status, now time.Time) error {
	switch {
	case status == nil:
		return nil
	case !status.Loaded:
		return fmt.Errorf("the %s have not been loaded yet", items)
	case status.Lost > 0:
		return fmt.Errorf("the store has lost %d %s", status.Lost, items)
	case now.Sub(status.Synced) > grantsOverdue:
		return fmt.Errorf("the %s were last read at %s", items, status.Synced.UTC().Format(time.RFC3339))
	default:
		return nil
	}
}

func (s *sidecar) evictions() uint64 { return s.counts.Evictions() + s.shared.Status().Evictions }

// state is read at each scrape of the metrics.
func (s *sidecar) state() metrics.State {
	current := s.current.Load()
	state := metrics.State{
		Replicas: 1, GateOpen: true, KeysFresh: current.keys == nil || current.keys.Fresh(),
		Counts: s.counts.Len(), CountsCapacity: s.options.MaxCounts, Evictions: s.evictions(), Overload: s.guard.Status(),
	}
	if current.config.Policy.HasSharedStore() {
		status := s.shared.Status()
		state.Breaker, state.Replicas, state.GateOpen = status.Breaker, status.Replicas, status.GateOpen
	}
	if s.recorder != nil {
		state.RecordsWritten, state.RecordsDropped = s.recorder.Written(), s.recorder.Dropped()
	}
	if dropped := s.options.LogLinesDropped; dropped != nil {
		state.LogLinesDropped = dropped()
	}
	return state
}
