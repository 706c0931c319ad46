package sidecar

import (
	"context"
	"runtime"
	"time"
)

// addThreadWhileCrowded gives the runtime one thread more than it has cores while the guard is crowded.
//
// Reading large calls and heavy work may then keep every core busy. A runtime with no idle thread looks
// at the network only every 10 ms, and a light call would wait that long to be accepted, again to be
// read, and again for the store's reply. At other times the thread would only cost throughput.
func addThreadWhileCrowded(ctx context.Context, crowded <-chan struct{}) {
	cores := runtime.GOMAXPROCS(0)
	var calm <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-calm:
			runtime.GOMAXPROCS(cores)
		case <-crowded:
			runtime.GOMAXPROCS(cores + 1)
			calm = time.After(10 * time.Second)
		}
	}
}
