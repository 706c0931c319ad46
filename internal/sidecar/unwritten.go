package sidecar

import (
	"cmp"
	"context"
	"fmt"
)

// linesBetweenWaits keeps the lines of unwritten use well within the log's queue.
const linesBetweenWaits = 200

// writeLastUse writes the use that still waits for the store, until ctx ends. It logs the rest, for
// `usage import`.
func (s *sidecar) writeLastUse(ctx context.Context) error {
	backlog := s.shared.Backlog()
	cause := backlog.Flush(ctx)
	unwritten := backlog.Close()
	if len(unwritten) == 0 {
		return nil
	}
	for i := range unwritten {
		u := &unwritten[i]
		s.options.Logger.Error("unwritten use", "account", u.Account, "count", u.Rule.ID, "amount", u.Amount, "cost", u.Cost, "entry", u.Text())
		if wait := s.options.AwaitLog; wait != nil && (i%linesBetweenWaits == 0 || i == len(unwritten)-1) {
			wait()
		}
	}
	return fmt.Errorf("use is not written: keep this log, and give it to `coprocessor usage import` when the store is back (%d entries): %w", len(unwritten), cmp.Or(cause, context.Canceled))
}
