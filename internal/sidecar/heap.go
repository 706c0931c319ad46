package sidecar

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	// The heap may grow by leastHeadroom bytes between collections, or if that is more, by
	// leastPercent of what is live.
	leastHeadroom = 8 << 20
	leastPercent  = 25
	// runtimeFloor is the heap that the runtime scales by the percentage while less is live.
	runtimeFloor = 4 << 20
)

// paceCollector replaces the runtime's rule of letting the heap double, unless GOGC is set. That
// rule collects a small heap many times a second under load, and wastes as much again as a large
// one holds, though counts have no pointers and cost next to nothing to collect.
func paceCollector(ctx context.Context) {
	if os.Getenv("GOGC") != "" {
		return
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	for current, ticks := 0, time.Tick(time.Second); ; {
		metrics.Read(live)
		// In steps, because setting it stops the world.
		wanted := max(int(100*leastHeadroom/max(live[0].Value.Uint64(), runtimeFloor))/leastPercent, 1) * leastPercent
		if wanted != current {
			current = wanted
			debug.SetGCPercent(wanted)
		}
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
	}
}
