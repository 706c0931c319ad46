package ledger

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"graphquota/internal/store/counter"
)

const (
	// BatchSize bounds the entries of one write, so that none holds the store for long.
	BatchSize = 100
	// workersPerServer bounds the writes in flight to one server.
	workersPerServer = 4
	flushEvery       = 500 * time.Millisecond
	retryAfter       = 250 * time.Millisecond
	// forgetWithin is how long Close spends on telling the store to forget the lanes.
	forgetWithin = time.Second
)

// server queues the groups that one server keeps, so that a server that is away delays only its own.
type server struct {
	queue   []*group
	workers int
}

// startTickingLocked starts the background work. So a backlog that is never used has none.
func (b *Backlog) startTickingLocked() {
	if b.ticking || b.running.Err() != nil {
		return
	}
	b.ticking = true
	b.workers.Go(func() { b.repeat(flushEvery, b.flush) })
	b.workers.Go(func() {
		b.repeat(idleAfter, func() { b.lanes.forgetIdle(b.running, b.currentWriter(), time.Now().Add(-idleAfter)) })
	})
}

func (b *Backlog) repeat(every time.Duration, do func()) {
	for tick := time.Tick(every); ; {
		select {
		case <-b.running.Done():
			return
		case <-tick:
			do()
		}
	}
}

func (b *Backlog) currentWriter() Writer {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.writer
}

func (b *Backlog) flush() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, g := range b.groups {
		b.enqueueLocked(g)
	}
}

func (b *Backlog) enqueueLocked(g *group) {
	if g.queued || b.running.Err() != nil {
		return
	}
	name := b.writer.Server(g.id)
	s := b.servers[name]
	if s == nil {
		s = &server{}
		b.servers[name] = s
	}
	if g.queued, s.queue = true, append(s.queue, g); s.workers < workersPerServer {
		s.workers++
		b.workers.Go(func() { b.work(name, s) })
	}
}

func (b *Backlog) work(name string, s *server) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for len(s.queue) > 0 && b.running.Err() == nil {
		g := s.queue[0]
		s.queue = s.queue[1:]
		err := b.writeLocked(g)
		if err != nil && b.running.Err() == nil {
			b.status.Err = err
			b.unlocked(func() {
				select {
				case <-b.running.Done():
				case <-time.After(retryAfter):
				}
			})
		}
		switch g.queued = false; {
		case err != nil:
			b.enqueueLocked(g)
		case len(g.rows) == 0 && len(g.doubts) == 0:
			delete(b.groups, g.id)
		case g.urgent:
			b.enqueueLocked(g)
		}
	}
	if s.workers--; s.workers == 0 {
		delete(b.servers, name)
	}
	if b.status.Pending == 0 {
		b.status.Err = nil
		clear(b.rules)
	}
}

func (b *Backlog) unlocked(do func()) {
	b.mu.Unlock()
	defer b.mu.Lock()
	do()
}

// writeLocked writes what a group has now. Doubts are settled first, so that a charge that was both
// made and added again cancels out.
func (b *Backlog) writeLocked(g *group) error {
	for n := len(g.doubts); n > 0; n-- {
		if err := b.settleDoubtLocked(g); err != nil {
			return err
		}
	}
	if len(g.sending) == 0 && len(g.rows) > 0 {
		g.sending = slices.Collect(maps.Values(g.rows))
		sortForWriting(g.sending, func(r *row) *counter.Entry { return &r.Entry })
		g.sendingDone, g.rows, g.urgent = g.rowsDone, nil, false
	}
	for len(g.sending) > 0 {
		if err := b.sendLocked(g); err != nil {
			return err
		}
	}
	return nil
}

func (b *Backlog) settleDoubtLocked(g *group) (err error) {
	w, first, outcome := b.writer, g.doubts[0], Outcome{}
	if b.unlocked(func() { outcome, err = w.Outcome(b.running, first.run) }); err != nil {
		return err
	}
	g.doubts = g.doubts[1:]
	b.bytes, b.status.Pending = b.bytes-rowBytes*int64(len(first.doubts)), b.status.Pending-int64(len(first.doubts))
	for _, d := range first.doubts {
		if d.At = outcome.At; outcome.spent(&d) {
			b.addLocked(d.Entry)
		}
	}
	b.lanes.end(first.run, time.Now())
	return nil
}

// sendLocked writes the next batch. One whose reply was lost is sent again unchanged, as the same run.
func (b *Backlog) sendLocked(g *group) (err error) {
	if g.sent == 0 {
		g.run, g.sent = b.lanes.begin(g.id), min(len(g.sending), BatchSize)
	}
	w, batch := b.writer, g.sending[:g.sent]
	entries := make([]counter.Entry, len(batch))
	for i, r := range batch {
		entries[i] = r.Entry
	}
	b.unlocked(func() { err = w.Write(b.running, g.run, entries) })
	if err != nil && !errors.Is(err, ErrRegroup) {
		g.run.inDoubt = true
		return err
	}
	for _, r := range batch {
		b.bytes, b.status.Pending = b.bytes-r.bytes, b.status.Pending-1
		if err != nil {
			b.addLocked(r.Entry)
		}
	}
	b.lanes.end(g.run, time.Now())
	if g.sending, g.sent = g.sending[g.sent:], 0; len(g.sending) == 0 {
		g.sending = nil
		close(g.sendingDone)
	}
	return nil
}

// Flush returns once nothing is pending, or else with the latest failure when ctx ends.
func (b *Backlog) Flush(ctx context.Context) error {
	for b.Status().Pending > 0 {
		b.flush()
		select {
		case <-ctx.Done():
			return cmp.Or(b.Status().Err, ctx.Err())
		case <-time.After(5 * time.Millisecond):
		}
	}
	return nil
}

// Close stops writing, and returns what the store has not confirmed.
func (b *Backlog) Close() []Unwritten {
	b.mu.Lock()
	b.stop()
	b.mu.Unlock()
	b.workers.Wait()
	unwritten := b.takeUnwritten()
	if len(unwritten) == 0 {
		ctx, cancel := context.WithTimeout(context.Background(), forgetWithin)
		defer cancel()
		b.lanes.forgetIdle(ctx, b.currentWriter(), time.Now())
	}
	return unwritten
}
