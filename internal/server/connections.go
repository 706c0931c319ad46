package server

import (
	"context"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// connections bounds the connections of one listener, and yet always lets a new one in.
//
// A connection is on trial until a handler keeps it. When too many are on trial, the oldest is closed
// to make room, once it has had its grace. So peers that connect and stall cannot lock out a probe
// or the router, as they could under a plain limit.
type connections struct {
	maxOnTrial, maxKept int
	grace               time.Duration

	mu   sync.Mutex
	open map[net.Conn]*connection
	// onTrial is in the order in which the trials began.
	onTrial []*connection
	// trialEnded wakes the listener, if it waits for room.
	trialEnded chan struct{}
}

type connection struct {
	conn       net.Conn
	of         *connections
	trialBegan time.Time
	kept       atomic.Bool
}

type connectionKey struct{}

// boundConnections sets the hooks of a server that has not started.
func boundConnections(server *http.Server, maxOnTrial, maxKept int, grace time.Duration) {
	all := &connections{maxOnTrial: maxOnTrial, maxKept: maxKept, grace: grace, open: map[net.Conn]*connection{}, trialEnded: make(chan struct{}, 1)}
	// The server accepts no other connection until this returns, so the others wait in the kernel.
	server.ConnContext = func(ctx context.Context, conn net.Conn) context.Context {
		return context.WithValue(ctx, connectionKey{}, all.admit(conn))
	}
	server.ConnState = func(conn net.Conn, state http.ConnState) {
		if state == http.StateClosed || state == http.StateHijacked {
			all.mu.Lock()
			defer all.mu.Unlock()
			all.forgetLocked(conn)
		}
	}
}

func connectionOf(r *http.Request) *connection {
	c, _ := r.Context().Value(connectionKey{}).(*connection)
	return c
}

func (all *connections) admit(conn net.Conn) *connection {
	all.mu.Lock()
	defer all.mu.Unlock()
	for len(all.onTrial) >= all.maxOnTrial {
		oldest := all.onTrial[0]
		left := all.grace - time.Since(oldest.trialBegan)
		if left <= 0 {
			all.forgetLocked(oldest.conn)
		}
		all.mu.Unlock()
		if left <= 0 {
			_ = oldest.conn.Close() // It may have closed already.
		} else {
			select {
			case <-all.trialEnded:
			case <-time.After(left):
			}
		}
		all.mu.Lock()
	}
	c := &connection{conn: conn, of: all, trialBegan: time.Now()}
	all.open[conn], all.onTrial = c, append(all.onTrial, c)
	return c
}

func (all *connections) forgetLocked(conn net.Conn) {
	all.endTrialLocked(all.open[conn])
	delete(all.open, conn)
}

func (all *connections) endTrialLocked(c *connection) {
	if i := slices.Index(all.onTrial, c); i >= 0 {
		all.onTrial = slices.Delete(all.onTrial, i, i+1)
		select {
		case all.trialEnded <- struct{}{}:
		default:
		}
	}
}

// keep ends the connection's trial, unless too many are kept. It reports whether this one is.
func (c *connection) keep() bool {
	if c.kept.Load() {
		return true
	}
	all := c.of
	all.mu.Lock()
	defer all.mu.Unlock()
	if len(all.open)-len(all.onTrial) < all.maxKept {
		all.endTrialLocked(c)
		c.kept.Store(true)
	}
	return c.kept.Load()
}

// release puts a kept connection on trial again.
func (c *connection) release() {
	all := c.of
	all.mu.Lock()
	defer all.mu.Unlock()
	if c.kept.Swap(false) && all.open[c.conn] != nil {
		c.trialBegan, all.onTrial = time.Now(), append(all.onTrial, c)
	}
}
