package events

import (
	"context"
	"crypto/rand"
	"hash/maphash"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// recentSlots is the size of the table that recognizes repeats without a lock.
	recentSlots = 1 << 16
	// bufferBytes bounds the events that wait in a replica for the store.
	bufferBytes = 16 << 20
	// eventBytes is what a waiting event takes besides its body, rounded up.
	eventBytes = 256
	// batchSize bounds the events that one call to the store adds.
	batchSize = 200
	// refusalsRepeatAfter is when a replica raises a refusal again, in case another has reset the count.
	refusalsRepeatAfter = 5 * time.Second
)

// Notifier takes events from requests, puts them in a Backend when Store is called, and sends them
// when Deliver is called.
type Notifier struct {
	settings atomic.Pointer[settings]
	seed     maphash.Seed
	raised   chan struct{}
	capacity int
	judge    judge

	mu sync.Mutex
	// pending is in order of arrival, and waiting has the hashes of the same events.
	pending []pendingEvent
	waiting map[uint64]struct{}
	bytes   int
	// storing lets one call of Store run at a time.
	storing sync.Mutex

	// attempts are the deliveries in progress, of which open counts those of each queue.
	attempts sync.WaitGroup
	open     [2]atomic.Int64
	// failure is the error of an attempt that Deliver has not yet returned.
	failure atomic.Pointer[error]

	queued, delivered, failedAttempts, dropped atomic.Int64
}

type settings struct {
	backend Backend
	webhook *Webhook
	// recent holds the hashes of recent events, each in the slot that its low bits choose. One that
	// has been overwritten is sent to the store again, which knows it as a repeat.
	recent *[recentSlots]atomic.Uint64
}

type pendingEvent struct {
	event
	hash   uint64
	raised time.Time
	// note, unless empty, names the note of the count's latest reset.
	note string
}

// NewNotifier returns a notifier that is off until Use is called.
func NewNotifier() *Notifier {
	return &Notifier{
		seed: maphash.MakeSeed(), raised: make(chan struct{}, 1), capacity: bufferBytes, waiting: map[uint64]struct{}{},
		judge: judge{name: rand.Text(), candidates: map[countHash]*candidate{}},
	}
}

// Use says where events are kept and sent. A nil backend turns the notifier off.
func (n *Notifier) Use(backend Backend, webhook *Webhook) {
	if backend == nil {
		n.settings.Store(nil)
	} else {
		n.settings.Store(&settings{backend, webhook, new([recentSlots]atomic.Uint64)})
	}
}

// hash tells an event from all others in this replica.
func (n *Notifier) hash(now time.Time, r *Reading, share int) uint64 {
	generation := r.Answer.ResetAt
	if r.Needed > 0 && !r.isMonth() {
		generation = now.UnixNano() / int64(refusalsRepeatAfter)
	}
	return maphash.Comparable(n.seed, struct {
		ruleID, key            string
		end, limit, generation int64
		share                  int
	}{r.Answer.Rule.ID, r.Key, r.Answer.End, r.limit(), generation, share})
}

// isRepeat reports whether the replica has raised an event lately. A count that crosses its share again
// may have been reset, which only the store knows.
func (s *settings) isRepeat(r *Reading, share int, hash uint64) bool {
	slot := &s.recent[hash%recentSlots]
	if r.crosses(share) {
		slot.CompareAndSwap(hash, 0)
	}
	return slot.Load() == hash
}

func (n *Notifier) raise(s *settings, now time.Time, r *Reading, share int, used int64, by func() map[string]string) {
	hash := n.hash(now, r, share)
	if s.isRepeat(r, share, hash) {
		return
	}
	e := pendingEvent{event: newEvent(now, r, share, used, by()), hash: hash, raised: now}
	if !r.isMonth() {
		e.note = noteOf(r.Rule, r.Key, time.UnixMicro(r.Answer.End))
	}
	if n.buffer(e) {
		s.recent[hash%recentSlots].Store(hash)
	} else {
		n.dropped.Add(1)
	}
}

// buffer reports whether the event is now waiting for the store.
func (n *Notifier) buffer(e pendingEvent) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	if _, waits := n.waiting[e.hash]; waits {
		return true
	}
	if n.bytes+e.size() > n.capacity {
		return false
	}
	n.pending, n.waiting[e.hash] = append(n.pending, e), struct{}{}
	n.bytes += e.size()
	select {
	case n.raised <- struct{}{}:
	default:
	}
	return true
}

func (e *event) size() int { return eventBytes + len(e.body) }

// Raised receives a value soon after an event begins to wait for Store.
func (n *Notifier) Raised() <-chan struct{} { return n.raised }

// Store puts the waiting events in the backend. After an error they wait for the next call.
func (n *Notifier) Store(ctx context.Context, now time.Time) error {
	s := n.settings.Load()
	if s == nil {
		return nil
	}
	n.storing.Lock()
	defer n.storing.Unlock()
	n.mu.Lock()
	pending := n.pending
	n.mu.Unlock()
	for batch := range slices.Chunk(pending, batchSize) {
		events, err := withResets(ctx, s.backend, batch)
		if err != nil {
			return err
		}
		dropped, err := s.backend.add(ctx, now, events)
		if err != nil {
			return err
		}
		n.dropped.Add(int64(dropped))
		n.release(batch)
	}
	return nil
}

// release forgets the oldest waiting events.
func (n *Notifier) release(batch []pendingEvent) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for i := range batch {
		delete(n.waiting, batch[i].hash)
		n.bytes -= batch[i].size()
	}
	if n.pending = n.pending[len(batch):]; len(n.pending) == 0 {
		n.pending = nil
	}
}

// Status holds a replica's figures.
type Status struct {
	// Unstored counts the events that wait in this replica for the store.
	Unstored int64 `json:"unstored"`
	// Queued counts the events of all replicas that wait in the store, as last seen.
	Queued int64 `json:"queued"`
	// The rest count since the process started.
	Delivered      int64 `json:"delivered"`
	FailedAttempts int64 `json:"failed_attempts"`
	Dropped        int64 `json:"dropped"`
}

// Status returns the notifier's figures.
func (n *Notifier) Status() Status {
	n.mu.Lock()
	defer n.mu.Unlock()
	return Status{int64(len(n.pending)), n.queued.Load(), n.delivered.Load(), n.failedAttempts.Load(), n.dropped.Load()}
}
