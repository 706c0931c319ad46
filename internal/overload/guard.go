// Package overload keeps one client's calls from delaying the calls of others. It gives each stage
// call a deadline, bounds the bytes of the calls in flight, and makes heavy work take turns.
//
// Work is counted in steps. A step is about 40 ns of one core, whatever the kind of work.
package overload

import (
	"context"
	"errors"
	"sync/atomic"
	"time"
)

const (
	// LeastDeadline is how long a stage call may take, unless twice the store's timeout is more.
	LeastDeadline = 750 * time.Millisecond
	// FreeSteps is the work that a call does without a turn.
	FreeSteps = 20_000
	// SmallCall is the size in bytes up to which a call is always read.
	SmallCall = 64 << 10
	// RoomBytes bounds the bytes of all larger calls in flight.
	RoomBytes = 48 << 20

	// instantSteps is the work that a call does whatever else is going on. From there to FreeSteps it
	// queues with other light work, never behind heavy work, and is never refused.
	instantSteps = 5_000
	// lightWait bounds the wait in that queue.
	lightWait = 100 * time.Millisecond
	// longWait is the wait for a turn that ordinary traffic does not cause.
	longWait = 20 * time.Millisecond
	// longTurn is the work after which a call lets others work, if it can pause.
	longTurn = 500_000
	// spareTime separates the end of heavy work from the last moment to start a charge, so that work
	// which ends just in time is not wasted.
	spareTime = 50 * time.Millisecond
)

// Deadline is how long a stage call may take, if one call to the shared store may take storeTimeout.
func Deadline(storeTimeout time.Duration) time.Duration { return max(LeastDeadline, 2*storeTimeout) }

// ErrBusy is returned for work that cannot be done in time.
var ErrBusy = errors.New("the rate limiter is busy")

// Cause says why a call was found busy.
type Cause uint8

const (
	// NoTurn is for a call whose heavy work got no turn.
	NoTurn Cause = iota
	// NoRoom is for a large call that could not be read.
	NoRoom
	// NoTime is for a call that passed its deadline, or whose sender went away.
	NoTime
)

// Causes lists every Cause.
var Causes = []Cause{NoTurn, NoRoom, NoTime}

// String is the cause's name in metrics.
func (c Cause) String() string { return [...]string{"turn", "room", "deadline"}[c] }

// Guard holds what the calls of one process compete for. It is safe for concurrent use.
type Guard struct {
	room room
	// turns is for heavy work, and lightTurns for the work between instantSteps and FreeSteps.
	turns, lightTurns turns
	// transfers is for the work of a Transfer.
	transfers              turns
	largeReads, smallReads chan struct{}
	crowded                chan struct{}
	storeTimeout           atomic.Int64
	busy                   [NoTime + 1]atomic.Uint64
}

// NewGuard returns a guard that lets heavy work use half of so many cores, and at least one.
func NewGuard(cores int) *Guard {
	half := max(cores/2, 1)
	return &Guard{
		room: room{free: RoomBytes}, largeReads: make(chan struct{}, half), smallReads: make(chan struct{}, half), crowded: make(chan struct{}, 1),
		turns: turns{free: half, queues: map[Owner]*queue{}}, lightTurns: turns{free: half, queues: map[Owner]*queue{}},
		transfers: turns{free: half, queues: map[Owner]*queue{}},
	}
}

// SetStoreTimeout says how long one call to the shared store may take. Without a store it is zero.
func (g *Guard) SetStoreTimeout(timeout time.Duration) { g.storeTimeout.Store(int64(timeout)) }

// Begin returns the Work of a call that arrived at the given time. Its context ends when the sender
// goes away. The call must end with [Work.End].
func (g *Guard) Begin(ctx context.Context, arrived time.Time) Work {
	timeout := time.Duration(g.storeTimeout.Load())
	deadline := arrived.Add(Deadline(timeout))
	return Work{guard: g, sender: ctx, arrived: arrived, chargeBy: deadline.Add(-timeout)}
}

// Crowded yields a value when a call has had to wait to be read, or long for a turn. It is for one receiver.
func (g *Guard) Crowded() <-chan struct{} { return g.crowded }

func (g *Guard) noteCrowd() {
	select {
	case g.crowded <- struct{}{}:
	default:
	}
}

// Status is the guard's state, for metrics.
type Status struct {
	BytesInFlight, TurnsWaiting int
	// Busy counts the calls that were found busy, by Cause.
	Busy [NoTime + 1]uint64
}

// Status never waits for a call.
func (g *Guard) Status() Status {
	status := Status{BytesInFlight: RoomBytes - g.room.left(), TurnsWaiting: g.turns.waiting()}
	for cause := range status.Busy {
		status.Busy[cause] = g.busy[cause].Load()
	}
	return status
}
