package sidecar

import (
	"context"
	"time"

	"graphquota/internal/observe/unenforced"
	"graphquota/internal/policy/config"
)

const (
	// pollEvery is how often the files' content is compared. Polling sees what file events miss,
	// such as the swap of a ConfigMap's symbolic link.
	pollEvery = 400 * time.Millisecond
	// retryEvery is how often a failed load is tried again though the watched files are unchanged:
	// the fault may be in a file that only the new policy names.
	retryEvery = 3 * time.Second
)

// watch is what follow remembers between polls.
type watch struct {
	// seen is the files' digest at the last poll, and tried at the last load.
	seen, tried [32]byte
	triedAt     time.Time
	// problem is why the last load failed, or empty.
	problem  string
	digester config.Digester
}

// follow keeps the configuration current until ctx ends or a listener fails.
func (s *sidecar) follow(ctx context.Context, failed <-chan error) error {
	digest := s.current.Load().config.Digest
	w := watch{seen: digest, tried: digest}
	var polls <-chan time.Time
	if s.options.Config != "" {
		polls = time.Tick(pollEvery)
	}
	for {
		select {
		case <-ctx.Done():
			return nil
		case err := <-failed:
			return err
		case <-s.options.Reload:
			w.problem = ""
			s.reload(ctx, &w)
		case s.succession.before = <-s.succession.stored:
			s.reload(ctx, &w)
		case now := <-polls:
			// A file that cannot be read counts as a change, and loading it says why.
			digest, _ := w.digester.Digest(s.current.Load().config.Files)
			// Waiting for two polls to agree passes over a file that is being written.
			settled := digest == w.seen
			w.seen = digest
			if settled && (digest != w.tried || w.problem != "" && now.Sub(w.triedAt) >= retryEvery) {
				s.reload(ctx, &w)
			}
		}
	}
}

func (s *sidecar) reload(ctx context.Context, w *watch) {
	w.tried, w.triedAt = w.seen, time.Now()
	loaded, err := s.load()
	if err == nil {
		err = s.install(ctx, loaded)
	}
	if err == nil {
		w.seen, w.tried, w.problem = loaded.Digest, loaded.Digest, ""
		setProblem(s.monitor.unenforced, unenforced.PolicyStale, nil)
		return
	}
	s.monitor.metrics.LoadFailed()
	s.monitor.unenforced.Set(unenforced.PolicyStale, true, s.options.Config)
	if err.Error() != w.problem {
		w.problem = err.Error()
		s.options.Logger.Error("cannot reload; the last good policy stays in force", "error", w.problem)
	}
}
