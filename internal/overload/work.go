package overload

import (
	"context"
	"time"
)

// Owner is whose turns a call takes: an authenticated caller, or an anonymous caller's address.
type Owner struct {
	Name      string
	Anonymous bool
}

// Precheck is a cheap test that can make heavy work needless.
type Precheck interface {
	// BeforeHeavyWork returns an error to stop the call's work.
	BeforeHeavyWork() error
}

// Work meters one stage call, and is used by one goroutine. The zero Work counts steps, but has no
// deadline and never waits, which suits offline tools.
type Work struct {
	guard   *Guard
	sender  context.Context
	arrived time.Time
	// chargeBy is the last moment at which a whole store timeout is left before the deadline.
	chargeBy time.Time

	// size is the bytes of the call, and room is the part of RoomBytes that it holds.
	size, room int
	owner      Owner
	identified bool
	precheck   Precheck

	steps int
	// turn is nil unless the call has one, from turnOf. stepsBeforeTurn is what the call had spent by then.
	turn            *waiter
	turnOf          *turns
	queuedLight     bool
	stepsBeforeTurn int
	// err is why the call's work has stopped.
	err error
}

// Steps is how much work the call has done.
func (w *Work) Steps() int { return w.steps }

// Err is why the call's work has stopped, or nil.
func (w *Work) Err() error { return w.err }

// MayHaveWaited reports whether the call can have been delayed, so that its time of arrival is stale.
func (w *Work) MayHaveWaited() bool {
	return w.guard != nil && (w.steps > instantSteps || w.size > SmallCall || w.err != nil)
}

// WaitEnd is when the call stops waiting and its heavy work stops.
func (w *Work) WaitEnd() time.Time { return w.chargeBy.Add(-spareTime) }

// MakeRoom is called before a call of this many bytes is read. A large call may have to wait, for at
// most half of its time: if it gets no room, its bytes must still be read and dropped.
func (w *Work) MakeRoom(size int) error {
	if w.size = size; size <= SmallCall {
		return nil
	}
	if !w.guard.room.take(w.sender, size, w.halfway()) {
		return w.stop(NoRoom)
	}
	w.room = size
	return nil
}

// Identify says whose call this is. The calls that have no owner yet share the turns of one.
func (w *Work) Identify(owner Owner) {
	w.EndTurn()
	w.owner, w.identified = owner, true
}

// SetPrecheck sets a test to be made once, if the work turns out to be heavy. Nil removes it.
func (w *Work) SetPrecheck(check Precheck) { w.precheck = check }

// Spend is called before each piece of work. Past FreeSteps it waits for a turn, which the call
// keeps until EndTurn. After an error, every later Spend returns the same one.
func (w *Work) Spend(steps int) error {
	switch total := w.steps + steps; {
	case w.err != nil:
	case total > FreeSteps:
		w.err = w.prepareHeavyWork(steps)
	case total > instantSteps && w.identified && !w.queuedLight && w.guard != nil:
		// Many calls that each take most of a millisecond would delay all others, if they ran at once.
		w.queuedLight = true
		w.takeTurn(&w.guard.lightTurns, steps, time.Now().Add(lightWait))
	}
	if w.err == nil {
		w.steps += steps
	}
	return w.err
}

func (w *Work) prepareHeavyWork(steps int) error {
	if w.turn != nil && w.turnOf == &w.guard.lightTurns {
		w.EndTurn()
	}
	if check := w.precheck; check != nil {
		w.precheck = nil
		if err := check.BeforeHeavyWork(); err != nil {
			return err
		}
	}
	switch {
	case w.guard == nil:
		return nil
	case w.sender.Err() != nil || time.Now().After(w.WaitEnd()):
		return w.stop(NoTime)
	case w.turn == nil && !w.takeTurn(&w.guard.turns, steps, w.WaitEnd()):
		return w.stop(NoTurn)
	default:
		return nil
	}
}

// takeTurn reports whether the call got a turn by the given time.
func (w *Work) takeTurn(from *turns, steps int, until time.Time) bool {
	turn := &waiter{steps: steps, bytes: w.size + waiterBytes, arrived: w.arrived}
	if !w.identified {
		turn.bytes = 0 // It holds its part of the room, and cannot be charged to anyone yet.
	}
	start := time.Now()
	granted := from.take(w.sender, w.owner, turn, until)
	if time.Since(start) >= longWait {
		w.guard.noteCrowd()
	}
	if !granted {
		return false
	}
	w.turn, w.turnOf, w.stepsBeforeTurn = turn, from, w.steps
	return true
}

// EndTurn lets others work. It is called between pieces of heavy work, and before any waiting.
func (w *Work) EndTurn() {
	if w.turn != nil {
		w.turnOf.release(w.turn, w.steps-w.stepsBeforeTurn)
		w.turn = nil
	}
}

// EndLongTurn is EndTurn between pieces of work that may be very small. It keeps a turn that has only
// just begun, since each new one may have to wait for a long turn of another caller.
func (w *Work) EndLongTurn() {
	if w.turn != nil && w.steps-w.stepsBeforeTurn >= longTurn {
		w.EndTurn()
	}
}

// WaitBriefly reports whether done was closed within half of the time that the call has left, so that
// it can still do its own work.
func (w *Work) WaitBriefly(done <-chan struct{}) bool {
	if w.guard == nil {
		<-done
		return true
	}
	w.EndTurn()
	return await(w.sender, done, w.halfway())
}

func (w *Work) halfway() time.Time { return time.Now().Add(time.Until(w.WaitEnd()) / 2) }

// StoreHasTime reports whether a call to the shared store would end by the deadline.
func (w *Work) StoreHasTime() bool { return w.guard == nil || time.Until(w.chargeBy) >= 0 }

// MayCharge returns ErrBusy if the sender has gone, or if the charge needs the shared store and less
// than its whole timeout is left.
func (w *Work) MayCharge(needsStore bool) error {
	if w.guard != nil && (w.sender.Err() != nil || needsStore && !w.StoreHasTime()) {
		return w.stop(NoTime)
	}
	return nil
}

// GiveUp stops the work of a call whose body did not arrive in time.
func (w *Work) GiveUp() { _ = w.stop(NoTime) }

// ReleaseRoom is for a call that no longer holds its bytes.
func (w *Work) ReleaseRoom() {
	if w.room > 0 {
		w.guard.room.release(w.room)
		w.room = 0
	}
}

// End gives back what the call holds.
func (w *Work) End() {
	w.EndTurn()
	w.ReleaseRoom()
	*w = Work{}
}

func (w *Work) stop(cause Cause) error {
	w.EndTurn()
	if w.err == nil {
		w.err = ErrBusy
		w.guard.busy[cause].Add(1)
	}
	return ErrBusy
}

// await returns when done is closed, the sender goes or the time comes. It reports whether done was closed.
func await(sender context.Context, done <-chan struct{}, until time.Time) bool {
	timer := time.NewTimer(time.Until(until))
	defer timer.Stop()
	select {
	case <-done:
		return true
	case <-sender.Done():
	case <-timer.C:
	}
	return false
}
