package failsafe

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"
)

const (
	heartbeatEvery = time.Second
	// heartbeatTTL is how long a replica that died without leaving is still counted.
	heartbeatTTL = 5 * heartbeatEvery
)

// replicaCounter learns the number of replicas through the store, and remembers it while the store is
// away. Only count and failing may be used concurrently.
type replicaCounter struct {
	count   atomic.Int64
	failing atomic.Bool

	self string
	log  *slog.Logger
	// previous is the last reading, and zero before the first.
	previous int
}

func newReplicaCounter(self string, log *slog.Logger) *replicaCounter {
	c := &replicaCounter{self: self, log: log}
	c.count.Store(1)
	return c
}

// sendHeartbeat reports whether the store took it.
func (c *replicaCounter) sendHeartbeat(ctx context.Context, remote Remote) bool {
	alive, err := remote.Replicas(ctx, c.self, heartbeatTTL)
	if err != nil {
		if !c.failing.Swap(true) && ctx.Err() == nil {
			c.log.Warn("the store does not take our heartbeat", "error", err, "replicas", c.count.Load())
		}
		return false
	}
	if c.failing.Swap(false) {
		c.log.Info("the store takes our heartbeat again")
	}
	// A store that has just come back knows only the replicas that were quickest to call, so a lower
	// number needs two readings.
	c.count.Store(int64(max(1, alive, c.previous)))
	c.previous = alive
	return true
}

func (c *replicaCounter) leave(remote Remote) {
	if c.previous == 0 {
		return
	}
	if err := remote.Leave(context.Background(), c.self); err != nil {
		c.log.Warn("could not leave: other replicas will count this one a little longer", "error", err, "for", heartbeatTTL)
	}
}
