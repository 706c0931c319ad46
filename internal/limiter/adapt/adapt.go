// Package adapt finds the factor by which a quota's limits are lowered while what it protects is failing.
//
// Each replica counts the fetches that begin and how they end, and five times a second puts those counts in a
// report. One judge adds up the reports of all replicas and moves the factors. A fetch that has begun and has
// not ended in time is bad, so a timeout needs no call from the router, and any replica may see the end.
//
// For a quota on requests, read "request" for "fetch". No request ever waits for the store on our account.
package adapt

import (
	"cmp"
	"context"
	"crypto/rand"
	"hash/crc32"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"graphquota/internal/caller"
	"graphquota/internal/policy"
	"graphquota/internal/store/counter"
)

const (
	// TickEvery is how often [Controller.Tick] is to be called.
	TickEvery = 200 * time.Millisecond
	// members is the number of members that are told apart. Names are hashed to it, which bounds a report.
	members = 4096
	// maxSubgraphs bounds the factors of a quota under `by: [subgraph]`.
	maxSubgraphs = 1000
	whole        = counter.WholeLimit
)

// Key names a factor. Subgraph is empty unless the quota is kept by subgraph.
type Key struct {
	Quota    string `json:"quota"`
	Subgraph string `json:"subgraph,omitempty"`
}

// KeyOf names the factor that a quota applies to a fetch from a subgraph, or with "" to a request.
func KeyOf(q *policy.Quota, subgraph string) Key { return Key{q.Name, q.AdaptsFor(subgraph)} }

// String is the quota's name, or quota/subgraph.
func (k Key) String() string {
	if k.Subgraph == "" {
		return k.Quota
	}
	return k.Quota + "/" + k.Subgraph
}

// Outcome is how a fetch ended.
type Outcome uint8

const (
	// Answered is good, if it came in time.
	Answered Outcome = iota
	// Failed is 429, a 5xx, or no answer.
	Failed
	// Withdrawn is no outcome, if it came in time: its client canceled it, or we refused a part of it.
	Withdrawn
)

// Controller has the factors of one replica. It lasts as long as the process, so they outlast a reload.
// It is safe for concurrent use.
type Controller struct {
	name   string
	logger *slog.Logger
	// watches is replaced, never changed, so that requests read it without a lock.
	watches atomic.Pointer[map[Key]*watch]

	mu     sync.Mutex
	quotas map[string]terms
	board  Board
	// reloaded is true from a reload until the next tick.
	reloaded bool
	// ticking guards the rest, which only Tick uses.
	ticking sync.Mutex
	// own judges the factors that are not shared, and common the shared ones while this replica is their judge.
	own, common *judge
	// alone is true while the store is away, and is then why common exists.
	alone     bool
	hasPosted bool
	warnedAt  time.Time
	// backAt is when the store last came back. It is not asked before retryAt.
	backAt, retryAt time.Time
}

// terms is what the policy says of a quota, and since when it has said so.
type terms struct {
	policy.Adapt
	shared bool
	since  time.Time
}

// New returns a controller for a policy in which nothing adapts.
func New(logger *slog.Logger) *Controller {
	c := &Controller{name: rand.Text()[:12], logger: logger}
	c.watches.Store(&map[Key]*watch{})
	return c
}

// Configure puts a policy in force. board is nil if it has no shared store. A quota that stays keeps its factors.
func (c *Controller) Configure(p *policy.Policy, board Board, now time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	quotas, watches := map[string]terms{}, map[Key]*watch{}
	for _, q := range p.Quotas {
		if q.Adapt == nil || q.Mode == policy.Disabled {
			continue
		}
		t := terms{*q.Adapt, board != nil && q.Scope == policy.ForEnvironment, now}
		if old := c.quotas[q.Name]; old.Adapt == t.Adapt && old.shared == t.shared {
			t = old
		}
		quotas[q.Name] = t
		if !q.KeepsBy(policy.BySubgraph) {
			watches[Key{Quota: q.Name}] = newWatch(Key{Quota: q.Name}, t)
		}
		for key, w := range *c.watches.Load() {
			if key.Quota == q.Name && q.KeepsBy(policy.BySubgraph) == (key.Subgraph != "") {
				watches[key] = w.under(t)
			}
		}
	}
	c.quotas, c.board, c.reloaded = quotas, board, len(c.quotas) > 0
	c.watches.Store(&watches)
}

// watch returns nil if the policy has no such factor.
func (c *Controller) watch(key Key) *watch {
	if w := (*c.watches.Load())[key]; w != nil || key.Subgraph == "" {
		return w
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	watches := *c.watches.Load()
	t, adapts := c.quotas[key.Quota]
	if !adapts || watches[key] != nil || watches[Key{Quota: key.Quota}] != nil || len(watches) >= maxSubgraphs*len(c.quotas) {
		return watches[key]
	}
	watches = maps.Clone(watches)
	watches[key] = newWatch(key, t)
	c.watches.Store(&watches)
	return watches[key]
}

// Factor is what is left of a quota's limits, of which counter.WholeLimit is all.
func (c *Controller) Factor(key Key) int64 {
	if w := (*c.watches.Load())[key]; w != nil {
		return w.status.Load().Factor
	}
	return whole
}

// Why says why a factor last fell, as part of a sentence. It is empty for a whole factor.
func (c *Controller) Why(key Key) string {
	if w := (*c.watches.Load())[key]; w != nil {
		return w.status.Load().Why()
	}
	return ""
}

// Refused notes that a quota had no room for something.
func (c *Controller) Refused(key Key) {
	if w := c.watch(key); w != nil && !w.refused.Load() {
		w.refused.Store(true)
	}
}

// Began notes that a fetch was admitted.
func (c *Controller) Began(key Key, who *caller.Caller, at time.Time) {
	if w := c.watch(key); w != nil {
		w.count(who, at, tally{Began: 1})
	}
}

// Ended notes, once, how a fetch ended. began is the time that Began was given, here or on another replica.
func (c *Controller) Ended(key Key, who *caller.Caller, began time.Time, took time.Duration, outcome Outcome) {
	switch w := c.watch(key); {
	case w == nil:
	case took > w.Latency:
		w.count(who, began, tally{Late: 1})
	case outcome == Answered:
		w.count(who, began, tally{Good: 1, Took: took.Microseconds()})
	case outcome == Failed:
		w.count(who, began, tally{Failed: 1})
	default:
		w.count(who, began, tally{Withdrawn: 1})
	}
}

// memberOf is the same on every replica.
func memberOf(who *caller.Caller) uint16 {
	return uint16(crc32.ChecksumIEEE([]byte(cmp.Or(who.Account, who.ID, who.Address))) % members)
}

// Statuses lists the factors, in the order of their names.
func (c *Controller) Statuses() []Status {
	statuses := []Status{}
	for _, w := range *c.watches.Load() {
		statuses = append(statuses, *w.status.Load())
	}
	slices.SortFunc(statuses, func(a, b Status) int { return cmp.Compare(a.String(), b.String()) })
	return statuses
}

// Run ticks until ctx ends. While nothing adapts, a tick does nothing.
func (c *Controller) Run(ctx context.Context) {
	for ticks := time.Tick(TickEvery); ; {
		c.Tick(ctx, time.Now())
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
	}
}
