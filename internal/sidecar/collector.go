package sidecar

import (
	"cmp"
	"os"
	"runtime/debug"
	"runtime/metrics"

	"graphquota/internal/accounts/mirror"
)

const (
	defaultGCPercent, leastGCPercent = 100, 20
	// gcRoom is the garbage that may gather between two collections, until leastGCPercent allows more.
	gcRoom = 12 << 20
)

// gcPacer keeps account records from taking twice their size. Go lets garbage grow to the size of the live
// heap, to pay for the work of marking it. Records hold no pointers and take no such work, so they need no such room.
type gcPacer struct {
	// percent is what was last set, or zero if nothing was.
	percent uint64
}

// update leaves the collector alone without records, or if the operator has set GOGC.
func (p *gcPacer) update(records *mirror.Status) {
	percent := uint64(defaultGCPercent)
	if records != nil && !records.Loaded {
		percent = leastGCPercent
	} else if records != nil {
		live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		metrics.Read(live)
		// Whole tens spare the process a pause for each small change.
		percent = min(max(10*gcRoom/(1+live[0].Value.Uint64())*10, leastGCPercent), percent)
	}
	if percent != cmp.Or(p.percent, defaultGCPercent) && os.Getenv("GOGC") == "" {
		p.percent = percent
		debug.SetGCPercent(int(percent))
	}
}
