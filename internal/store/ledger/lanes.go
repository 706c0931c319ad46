package ledger

import (
	"context"
	"crypto/rand"
	"slices"
	"strconv"
	"sync"
	"time"
)

const (
	// RunKeptFor is how long a store remembers a lane's last run, and so how long after a lost reply
	// it can say whether that run happened.
	RunKeptFor = 35 * dayLength
	// idleAfter is how long a lane goes unused before the store is told to forget it.
	idleAfter = time.Minute
)

// Run names one write to the ledger. A lane carries one run at a time, and its numbers rise. The store
// keeps each lane's last number with what that run did, and refuses a number that is not higher.
type Run struct {
	// Group is the part of the store that holds the lane and everything that the run writes.
	Group  uint16 `json:"group"`
	Lane   string `json:"lane"`
	Number int64  `json:"number"`

	// inDoubt says that a run of the lane has gone unanswered. It might still arrive, so the store must
	// not forget the lane.
	inDoubt bool
	endedAt time.Time
}

// lanes reuses as few lanes as it can, since each is a key in the store.
type lanes struct {
	mu      sync.Mutex
	process string
	made    int64
	// free has the latest to be used last.
	free map[uint16][]Run
}

func newLanes() *lanes { return &lanes{process: rand.Text()[:16], free: map[uint16][]Run{}} }

func (l *lanes) begin(group uint16) Run {
	l.mu.Lock()
	defer l.mu.Unlock()
	if free := l.free[group]; len(free) > 0 {
		run := free[len(free)-1]
		l.free[group] = free[:len(free)-1]
		run.Number++
		return run
	}
	l.made++
	return Run{Group: group, Lane: l.process + strconv.FormatInt(l.made, 36), Number: 1}
}

func (l *lanes) end(run Run, now time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	run.endedAt = now
	l.free[run.Group] = append(l.free[run.Group], run)
}

// forgetIdle drops the lanes that were last used before a time. A lane that the store fails to forget expires.
func (l *lanes) forgetIdle(ctx context.Context, w Writer, before time.Time) {
	var idle []Run
	l.mu.Lock()
	for group, free := range l.free {
		l.free[group] = slices.DeleteFunc(free, func(run Run) bool {
			if run.endedAt.Before(before) && !run.inDoubt {
				idle = append(idle, run)
			}
			return run.endedAt.Before(before)
		})
	}
	l.mu.Unlock()
	for _, run := range idle {
		if w.Forget(ctx, run) != nil {
			return
		}
	}
}
