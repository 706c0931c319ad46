package transport

import (
	"context"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	// checkEvery is how often the idle connections are checked, and the missing ones are opened.
	checkEvery = 250 * time.Millisecond
	// An idle connection is used after longestIdle, so that nothing on its way drops it. Once a server
	// has dropped one, that time is shortened, to no less than shortestIdle.
	longestIdle, shortestIdle = 10 * time.Second, 400 * time.Millisecond
	// redialAfter is how long an attempt to reach a silent server goes on before another joins it.
	redialAfter = time.Second
)

// pool is the connections of a node, whose mutex guards it. They are opened and renewed in the
// background, so a call never spends its timeout on a handshake that it would then abandon.
type pool struct {
	// idle has the most recently used connection last.
	idle []*connection
	// open counts the idle connections and those in use.
	open, connecting int
	// The first of the attempts in progress began at connectingSince, and the last at lastAttempt.
	connectingSince, lastAttempt time.Time
	renewAfter                   time.Duration
	// settled is closed when the first attempts have ended, well or not.
	settled                    chan struct{}
	started, isSettled, closed bool
}

// startConnecting opens the connections that are missing, and does not wait for them.
func (n *node) startConnecting() {
	n.mu.Lock()
	defer n.mu.Unlock()
	_ = n.prepareLocked(time.Now()) // The calls will learn of a failure.
}

// connect opens the connections, and waits until the first attempts have ended, or ctx has.
func (n *node) connect(ctx context.Context) {
	n.startConnecting()
	select {
	case <-n.settled:
	case <-ctx.Done():
	}
}

// prepareLocked starts connecting if that is needed. It returns an error if waiting would be useless.
func (n *node) prepareLocked(now time.Time) error {
	if n.closed {
		return redis.ErrClosed
	}
	if n.open > 0 {
		return nil
	}
	if !n.started {
		n.started = true
		go n.maintain()
	}
	n.refillLocked(now)
	if n.failure != nil && now.Sub(n.connectingSince) > n.client.Timeout() {
		return errNotConnected
	}
	return nil
}

// refillLocked opens the connections that are missing. A server that is down gets one attempt at a time.
func (n *node) refillLocked(now time.Time) {
	missing := connectionsPerNode - n.open - n.connecting
	if n.open == 0 && n.failure != nil {
		missing = 0
		if n.connecting == 0 || now.Sub(n.lastAttempt) >= redialAfter {
			missing = 1
		}
	}
	for ; missing > 0 && !n.closed; missing-- {
		if n.connecting == 0 {
			n.connectingSince = now
		}
		n.connecting, n.lastAttempt = n.connecting+1, now
		go n.addConnection()
	}
}

func (n *node) addConnection() {
	c, took, err := n.client.openConnection(n.address)
	if err == nil && took > n.client.Timeout() {
		n.client.observe(took, errTooSlow)
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.connecting--
	if err == nil {
		if n.open++; took > n.client.Timeout() {
			n.failure = errTooSlow
		} else if n.noteRoundTripLocked(took); n.open == 1 {
			n.failure = nil
		}
		now := time.Now()
		n.releaseLocked(c, now, nil)
		if n.open == 1 {
			n.refillLocked(now)
		}
		n.dispatchLocked()
	} else if n.open == 0 {
		if n.failure = err; n.connecting == 0 {
			n.rejectAllLocked(err)
		}
	}
	if n.connecting == 0 && !n.isSettled {
		n.isSettled = true
		close(n.settled)
	}
}

// releaseLocked takes back a connection whose last command ended with err.
func (n *node) releaseLocked(c *connection, now time.Time, err error) {
	if !n.closed && n.open <= connectionsPerNode && !endsConnection(err, n.address) {
		c.usedAt, n.idle = now, append(n.idle, c)
		return
	}
	n.discardLocked(c)
	if redis.IsReadOnlyError(err) {
		// The server is now a replica. New connections look its name up again.
		n.discardIdleLocked()
	}
	n.refillLocked(now)
}

// droppedLocked discards a connection that the server has closed. If the cause may be that it was
// idle, the others are renewed sooner from now on.
func (n *node) droppedLocked(c *connection, now time.Time) {
	if idle := now.Sub(c.usedAt); idle >= 2*shortestIdle {
		n.renewAfter = min(n.renewAfter, max(idle/4, shortestIdle))
	}
	n.discardLocked(c)
	n.refillLocked(now)
}

func (n *node) discardLocked(c *connection) {
	n.open--
	go c.close()
}

func (n *node) discardIdleLocked() {
	for _, c := range n.idle {
		n.discardLocked(c)
	}
	n.idle = nil
}

// maintain runs from the node's first use until it is closed.
func (n *node) maintain() {
	for range time.Tick(checkEvery) {
		if !n.checkIdle() {
			return
		}
	}
}

// checkIdle replaces the connections that were dropped, and renews those that have been idle for long.
// It reports whether the node is still open.
func (n *node) checkIdle() bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	now := time.Now()
	// Half of the connections stay free for calls.
	renewals := (len(n.idle) + 1) / 2
	n.idle = slices.DeleteFunc(n.idle, func(c *connection) bool {
		switch {
		case c.socket.dropped():
			n.droppedLocked(c, now)
		case renewals > 0 && now.Sub(c.usedAt) >= n.renewAfter:
			renewals--
			go n.renew(c)
		default:
			return false
		}
		return true
	})
	n.refillLocked(now)
	return !n.closed
}

func (n *node) renew(c *connection) {
	ctx, cancel := context.WithTimeout(context.Background(), max(n.client.Timeout(), time.Second))
	defer cancel()
	_, err := greet(ctx, c)
	n.mu.Lock()
	defer n.mu.Unlock()
	n.releaseLocked(c, time.Now(), err)
	n.dispatchLocked()
}

// close fails the calls that wait. A round trip in progress closes its connection when it ends.
func (n *node) close() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.closed = true
	_ = n.commands.Close()
	n.discardIdleLocked()
	n.rejectAllLocked(redis.ErrClosed)
}
