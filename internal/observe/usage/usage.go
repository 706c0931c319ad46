// Package usage keeps what the replicas have seen: each account's, caller's and address's latest plan and
// recent refusals, and the top lists.
//
// A request only changes this replica's memory. [Tracker.Flush] moves the changes into tables of bounded
// size, which are in the store if the replicas share them, and otherwise in memory.
package usage

import (
	"context"
	"crypto/rand"
	"fmt"
	"hash/crc32"
	"hash/maphash"
	"log/slog"
	mathrand "math/rand/v2"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"graphquota/internal/admission"
	"graphquota/internal/caller"
	"graphquota/internal/store/valkey"
)

const (
	// flushEvery leaves room for a slow or failed round within the ten seconds that news has to reach every replica.
	flushEvery = 3 * time.Second
	// maxName bounds the text kept for a name.
	maxName = 256
)

// Kind is a way to name who sent a request. Its values are the parameters of the admin API.
type Kind string

// The kinds of subject.
const (
	Account Kind = "account"
	Caller  Kind = "caller"
	Address Kind = "ip"
	// Range is an IPv4 /24 or an IPv6 /48. Only the top lists have ranges.
	Range Kind = "range"
)

// Subject is an account, a caller or an address.
type Subject struct {
	Kind Kind   `json:"kind"`
	Name string `json:"name"`
}

// Tracker is an admission.Observer. Its memory is bounded, however many callers there are. It is safe
// for concurrent use.
type Tracker struct {
	// id tells this process's top lists from those of the other replicas.
	id      string
	started time.Time
	seed    maphash.Seed
	ranking ranking
	reading atomic.Uint32
	// accounts, callers and addresses wait apart, so that a flood of one kind leaves the others alone.
	accounts, callers, addresses *pending

	inMemory *tables
	tables   atomic.Pointer[tables]
	// flushing lets one Flush run at a time. A wait for it ends with its context.
	flushing *semaphore.Weighted
}

// NewTracker returns a tracker that starts at now, and shares nothing.
func NewTracker(now time.Time) *Tracker {
	t := &Tracker{
		id: rand.Text()[:12], started: now, seed: maphash.MakeSeed(), inMemory: newMemoryTables(), flushing: semaphore.NewWeighted(1),
		accounts: newPending(Account, 1<<20), callers: newPending(Caller, 384<<10), addresses: newPending(Address, 128<<10),
	}
	t.tables.Store(t.inMemory)
	return t
}

// Use has the tracker share through a store from now on, or not at all if that is nil.
func (t *Tracker) Use(store *valkey.Store) {
	if store == nil {
		t.tables.Store(t.inMemory)
	} else if t.tables.Load().store != store {
		t.tables.Store(newSharedTables(store))
	}
}

// SetReading tells the tracker what the policy reads of a caller from now on.
func (t *Tracker) SetReading(s caller.Settings) {
	t.reading.Store(crc32.ChecksumIEEE(fmt.Append(nil, s.Claims, s.Scopes, s.Context, s.Numbers)))
}

// Reading stands for the claims that the policy reads. A caller that was seen under another may lack some of them.
func (t *Tracker) Reading() uint32 { return t.reading.Load() }

// Shared reports whether the tracker knows what other replicas have seen.
func (t *Tracker) Shared() bool { return t.tables.Load().store != nil }

// Started is when the tracker began to count.
func (t *Tracker) Started() time.Time { return t.started }

// Observe counts a step.
func (t *Tracker) Observe(event *admission.Result) {
	if event.Unread || event.Step > admission.StepAdmitFetch && len(event.Quotas)+len(event.Corrections) == 0 && event.Use.Cost <= 0 && !event.Refused() {
		return
	}
	c := &event.Ticket.Caller
	t.ranking.add(event, t.hashesOf(c))
	if event.Step != admission.StepAdmit && !event.Refused() && !event.Shadow.Refused() {
		return
	}
	sender, waiting := Subject{Caller, storedName(c.ID)}, t.callers
	if !c.Authenticated() {
		sender, waiting = Subject{Address, c.Address}, t.addresses
	}
	waiting.note(sender.Name, sender, t.Reading(), event)
	t.accounts.note(c.Account, sender, t.Reading(), event)
}

// Run flushes until ctx ends.
func (t *Tracker) Run(ctx context.Context, logger *slog.Logger) {
	warning := rate.Sometimes{Interval: time.Minute}
	for {
		select {
		case <-ctx.Done():
			return
		// Replicas that start together would otherwise write the same rows at the same moment, every time.
		case <-time.After(flushEvery - mathrand.N(flushEvery/4)):
		}
		// A round that has begun is finished, so that the last one need not repeat it.
		if err := t.Flush(context.WithoutCancel(ctx), time.Now()); err != nil {
			warning.Do(func() {
				logger.Warn("cannot share what this replica has seen; the others do not know it yet", "error", err)
			})
		}
	}
}

// Flush writes what has been seen since the last call. What cannot be written waits for the next one.
func (t *Tracker) Flush(ctx context.Context, now time.Time) error {
	if err := t.flushing.Acquire(ctx, 1); err != nil {
		return err
	}
	defer t.flushing.Release(1)
	to := t.tables.Load()
	for _, waiting := range []*pending{t.accounts, t.callers, t.addresses} {
		if err := waiting.flush(ctx, now, to); err != nil {
			return err
		}
	}
	return to.inTurn(ctx, func() error { return t.publish(ctx, now, to) })
}

// storedName keeps long names apart, in bounded room. Applying it twice changes nothing more.
func storedName(name string) string {
	if len(name) <= maxName {
		return name
	}
	return shorten(name, maxName-32) + caller.Digest(name)
}

func shorten(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}
