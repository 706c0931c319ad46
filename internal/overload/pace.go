package overload

import (
	"context"
	"io"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// strideBytes is how much a transfer moves before it looks whether it still has its turn.
	strideBytes = 16 << 10
	oneStep     = 40 * time.Nanosecond
)

// Transfer paces the work on one connection that cannot be counted in steps, because it is mixed with waiting for
// the network: copying a large body, a handshake, or a run of messages.
//
// Such work takes turns by owner too, but a turn ends by itself after stallTime, so a peer that stalls keeps no
// one waiting. Work is only delayed, never refused. The zero Transfer paces nothing until [Transfer.Identify].
// It is safe for concurrent use.
type Transfer struct {
	mu    sync.Mutex
	guard *Guard
	owner Owner
	// moved counts bytes towards strideBytes.
	moved int
	slice *timeSlice
}

// timeSlice is one turn of a transfer.
type timeSlice struct {
	waiter
	of    *turns
	began time.Time
	timer *time.Timer
	over  atomic.Bool
}

func (s *timeSlice) end() {
	if !s.over.Swap(true) {
		s.of.release(&s.waiter, int(min(time.Since(s.began), stallTime)/oneStep))
	}
}

// Identify says whose turns the transfer takes from now on.
func (t *Transfer) Identify(guard *Guard, owner Owner) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.guard, t.owner = guard, owner
}

// Allow lets so many more bytes pass before a turn is needed.
func (t *Transfer) Allow(bytes int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.moved = strideBytes - bytes
}

// Read reads a piece from a reader. After enough bytes, it waits for a turn in which to handle them and read on.
func (t *Transfer) Read(from io.Reader, buffer []byte) (int, error) {
	n, err := from.Read(buffer[:min(len(buffer), transferChunk)])
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.moved += n; err != nil {
		t.pauseLocked()
	} else if t.moved > strideBytes {
		t.continueLocked()
	}
	return n, err
}

// Continue waits for a turn, unless the transfer still has one.
func (t *Transfer) Continue() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.continueLocked()
}

func (t *Transfer) continueLocked() {
	if t.moved = 0; t.guard == nil || t.slice != nil && !t.slice.over.Load() {
		return
	}
	asked := time.Now()
	s := &timeSlice{waiter: waiter{steps: int(stallTime / oneStep), arrived: asked}, of: &t.guard.transfers}
	granted := s.of.take(context.Background(), t.owner, &s.waiter, asked.Add(TransferTimeout))
	if s.began = time.Now(); s.began.Sub(asked) > stallTime {
		t.guard.noteCrowd()
	}
	if granted {
		t.slice, s.timer = s, time.AfterFunc(stallTime, s.end)
	}
}

// Pause ends the turn early. It is called before a wait that is sure to come.
func (t *Transfer) Pause() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.pauseLocked()
}

func (t *Transfer) pauseLocked() {
	if t.slice != nil {
		t.slice.timer.Stop()
		t.slice.end()
		t.slice = nil
	}
}
