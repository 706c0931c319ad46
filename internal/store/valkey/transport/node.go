package transport

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"graphquota/internal/store/counter"
)

const (
	// connectionsPerNode is how many connections to one server are kept open. Each carries one round
	// trip at a time.
	connectionsPerNode = 8
	// secondBatchSize is how many waiting calls start a second round trip, so that the server has its
	// next batch ready when it finishes one.
	secondBatchSize = 16
	// maxBatchWeight bounds a batch of small calls, and maxLargeWeight all the large calls in flight.
	maxBatchWeight, maxLargeWeight = 4096, 2048
	// maxLargeBatches leaves the other connections to the small calls.
	maxLargeBatches = 3
)

var (
	errNotConnected = fmt.Errorf("waiting for a connection: %w", context.DeadlineExceeded)
	errQueued       = fmt.Errorf("waiting behind other calls: %w", context.DeadlineExceeded)
	errTooSlow      = fmt.Errorf("the server takes longer to answer than store.timeout: %w", context.DeadlineExceeded)
	// ErrNoTimeLeft answers a call that ran out of time while the server was healthy. It may have run.
	ErrNoTimeLeft = fmt.Errorf("%w: too little time was left to ask the store", counter.ErrBusy)
	// ErrIsCluster answers a call without a slot once the server is known to be a cluster. It has not run.
	ErrIsCluster = errors.New("the server is a cluster")
)

// node sends calls to one server, in batches.
//
// A caller that finds nothing in flight makes the round trip itself. Calls that arrive meanwhile wait,
// and go together in the next one, so batches grow with the load. A further round trip starts when
// many calls wait, or when the last one began an eighth of the timeout ago. So a call to a distant
// server never waits for a whole round trip before its own.
//
// Large calls have a queue of their own, and a bound on their work in flight. If they run out of time
// while the server is healthy, they fail with counter.ErrBusy, which is not the server's fault.
type node struct {
	client  *Client
	address string
	// commands has the connections for commands, which it opens on first use.
	commands *redis.Client
	// roundTrip is close to the shortest of the recent round trips, in nanoseconds.
	roundTrip atomic.Int64

	mu           sync.Mutex
	small, large queue
	// failure is the server's latest fault, until it answers again.
	failure error
	// timer starts or rejects the waiting calls at timerAt, which is zero when it is not set.
	timer   *time.Timer
	timerAt time.Time
	pool
}

// queue holds the calls of one size that wait, and counts the batches of that size in flight.
type queue struct {
	waiting          []*Call
	inFlight, weight int
	lastStart        time.Time
}

// newNode connects when it is first used.
func newNode(c *Client, address string) *node {
	n := &node{client: c, address: address, commands: c.newLibraryClient(address, commandConnections)}
	n.pool = pool{renewAfter: longestIdle, settled: make(chan struct{})}
	n.small.lastStart = time.Now()
	n.timer = time.AfterFunc(time.Hour, n.onTimer)
	n.timer.Stop()
	return n
}

// do sends one call, and waits for its outcome.
func (n *node) do(c *Call) {
	b := n.submit(c)
	switch {
	case b == nil:
	case b.calls[len(b.calls)-1] == c:
		q := b.queue
		b.send(n)
		if b = n.next(q); b != nil {
			go n.drain(b)
		}
	default:
		go n.drain(b)
	}
	n.await(c)
}

// submit queues calls of one set, and returns a batch if one is to be sent now.
func (n *node) submit(calls ...*Call) *batch {
	for _, c := range calls {
		c.done, c.unsent = signals.Get().(chan struct{}), false
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	now := time.Now()
	if err := n.prepareLocked(now); err != nil {
		for _, c := range calls {
			c.reject(err)
		}
		return nil
	}
	q, deadline := &n.small, calls[0].Deadline
	if calls[0].Large {
		q = &n.large
	}
	q.waiting = append(q.waiting, calls...)
	var b *batch
	if n.mayStartLocked(q, now) {
		b = n.startLocked(q, now)
	}
	n.setTimerLocked(q, now, deadline)
	return b
}

// await waits for the outcome of a call.
func (n *node) await(c *Call) {
	<-c.done
	signals.Put(c.done)
	if c.unsent && isStoreFault(c.Err) {
		n.client.observe(max(0, n.client.Timeout()-time.Until(c.Deadline)), c.Err)
	}
	if c.Err != nil {
		c.Err = fmt.Errorf("valkey: %w", c.Err)
	}
}

// startGap is the longest that a call waits for a round trip to start, if a connection is free.
func (n *node) startGap() time.Duration { return n.client.Timeout() / connectionsPerNode }

func (n *node) mayStartLocked(q *queue, now time.Time) bool {
	return q.inFlight == 0 || q == &n.small && q.inFlight == 1 && len(q.waiting) >= secondBatchSize ||
		now.Sub(q.lastStart) >= n.startGap()
}

// timeNeeded is the least time that a call must have left to be sent. A batch has the earliest of its
// calls' deadlines, so a call with less would make the others fail too.
func (n *node) timeNeeded(large bool) time.Duration {
	timeout := n.client.Timeout()
	needed := min(time.Duration(n.roundTrip.Load())*5/4, timeout*3/4)
	if large {
		return max(needed, timeout/3)
	}
	return max(needed, timeout/4)
}

// startLocked moves waiting calls to a batch, and gives it a connection. It returns nil if it cannot.
func (n *node) startLocked(q *queue, now time.Time) *batch {
	large, room := q == &n.large, maxBatchWeight
	if large {
		room = maxLargeWeight - q.weight
	}
	if len(q.waiting) == 0 || len(n.idle) == 0 || large && q.inFlight >= maxLargeBatches {
		return nil
	}
	// A call that is larger than all the room is sent alone.
	mayExceed := !large || q.weight == 0
	b := batches.Get().(*batch)
	b.queue, b.weight, b.started, b.deadline = q, 0, now, now.Add(n.client.Timeout())
	b.timeNeeded, b.wasHealthy = n.timeNeeded(large), n.failure == nil
	taken := 0
	for _, c := range q.waiting {
		if b.weight+c.Weight > room && (b.weight > 0 || !mayExceed) {
			break
		}
		taken++
		switch {
		case !c.HasSlot && n.client.IsCluster():
			c.reject(ErrIsCluster)
		case c.Deadline.Sub(now) < b.timeNeeded:
			c.reject(n.lateErrorLocked(c))
		default:
			b.calls, b.weight = append(b.calls, c), b.weight+c.Weight
			if c.Deadline.Before(b.deadline) {
				b.deadline = c.Deadline
			}
		}
	}
	q.waiting = slices.Delete(q.waiting, 0, taken)
	if len(b.calls) == 0 {
		batches.Put(b)
		return nil
	}
	b.connection, n.idle = n.idle[len(n.idle)-1], n.idle[:len(n.idle)-1]
	q.inFlight, q.weight, q.lastStart = q.inFlight+1, q.weight+b.weight, now
	return b
}

// lateErrorLocked says whose fault it is that a call could not be sent in time.
func (n *node) lateErrorLocked(c *Call) error {
	switch {
	case n.open == 0:
		n.failure = errNotConnected
		return errNotConnected
	case n.failure != nil:
		return errQueued
	case c.Large:
		return ErrNoTimeLeft
	default:
		return counter.ErrNotSent
	}
}

// setTimerLocked makes sure that the calls in q are looked at again, by deadline at the latest.
func (n *node) setTimerLocked(q *queue, now, deadline time.Time) {
	if len(q.waiting) == 0 {
		return
	}
	at := q.lastStart.Add(n.startGap())
	if !at.After(now) {
		at = now.Add(n.startGap())
	}
	if deadline.Before(at) {
		at = deadline
	}
	if n.timerAt.IsZero() || at.Before(n.timerAt) {
		n.timerAt = at
		n.timer.Reset(at.Sub(now))
	}
}

func (n *node) onTimer() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.timerAt = time.Time{}
	n.dispatchLocked()
}

// dispatchLocked starts the round trips that are due, and rejects the calls that are out of time.
func (n *node) dispatchLocked() {
	now := time.Now()
	for _, q := range [...]*queue{&n.small, &n.large} {
		if n.mayStartLocked(q, now) {
			if b := n.startLocked(q, now); b != nil {
				go n.drain(b)
			}
		}
		earliest := now.Add(n.client.Timeout())
		q.waiting = slices.DeleteFunc(q.waiting, func(c *Call) bool {
			if !c.Deadline.After(now) {
				c.reject(n.lateErrorLocked(c))
				return true
			}
			if c.Deadline.Before(earliest) {
				earliest = c.Deadline
			}
			return false
		})
		n.setTimerLocked(q, now, earliest)
	}
}

func (n *node) rejectAllLocked(err error) {
	for _, q := range [...]*queue{&n.small, &n.large} {
		for _, c := range q.waiting {
			c.reject(err)
		}
		q.waiting = nil
	}
}

// drain sends batches until no call of their size waits.
func (n *node) drain(b *batch) {
	for q := b.queue; b != nil; b = n.next(q) {
		b.send(n)
		// Let the callers that are ready run first, so that the next batch is a full one.
		runtime.Gosched()
	}
}

// next follows a round trip. It returns the batch for another, or nil.
func (n *node) next(q *queue) *batch {
	n.mu.Lock()
	defer n.mu.Unlock()
	q.inFlight--
	if len(q.waiting) == 0 {
		return nil
	}
	return n.startLocked(q, time.Now())
}

// finish takes back a batch's connection, and notes what its outcome says about the server.
func (n *node) finish(b *batch, received time.Time, err error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	b.queue.weight -= b.weight
	switch {
	case err == nil:
		n.failure = nil
		if b.queue == &n.small {
			n.noteRoundTripLocked(received.Sub(b.started))
		}
	case isStoreFault(err):
		n.failure = err
	}
	n.releaseLocked(b.connection, received, err)
}

// putBack returns the calls of a batch to the head of their queue, because its connection was closed
// before anything was sent.
func (n *node) putBack(b *batch) {
	n.mu.Lock()
	defer n.mu.Unlock()
	b.queue.weight -= b.weight
	b.queue.waiting = slices.Insert(b.queue.waiting, 0, b.calls...)
	n.droppedLocked(b.connection, b.started)
	n.setTimerLocked(b.queue, b.started, b.deadline)
}

// noteRoundTripLocked follows a shorter round trip at once, and a longer one by degrees.
func (n *node) noteRoundTripLocked(took time.Duration) {
	if known := time.Duration(n.roundTrip.Load()); known > 0 && took > known {
		took = known + (took-known)/8
	}
	n.roundTrip.Store(int64(took))
}

func (n *node) healthy() bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.failure == nil && n.open > 0
}

func (n *node) unusedFor() time.Duration {
	n.mu.Lock()
	defer n.mu.Unlock()
	return min(time.Since(n.small.lastStart), time.Since(n.large.lastStart))
}
