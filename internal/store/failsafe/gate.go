package failsafe

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"graphquota/internal/store/counter"
)

// gate avoids calls to the shared store while traffic is light. It keeps this process's own counts
// whether it is open or closed, so that neither change forgets what has been spent:
//
//   - When it is closed, the own counts decide, and unsent notes what the store has not seen.
//   - When it is open, the store decides, and what it spends is copied to the own counts.
//   - When it is open but the store may lack something, a charge must fit both.
//
// A set with a rule that fails closed, or is in the ledger, goes to the store whatever the traffic.
type gate struct {
	shared *fallback
	own    counter.LocalStore
	log    *slog.Logger
	now    func() time.Time
	// changed wakes the goroutine that logs changes and sends the unsent counts.
	changed    chan struct{}
	loggedOpen bool
	// everEnabled is true once any policy has had a gate. Until then, the own counts are empty.
	everEnabled atomic.Bool

	mu      sync.Mutex
	traffic trafficMeter
	unsent  map[unsentKey]unsentCount
	// hasUnsent is true from the first call behind a closed gate until all of unsent has been sent.
	hasUnsent atomic.Bool
	// uncopied counts the calls whose charges the store may have spent, and the own counts still lack.
	uncopied atomic.Int64
	// uncertainUntil is when the counts whose sending failed will have expired, in Unix nanoseconds.
	uncertainUntil atomic.Int64
}

func newGate(shared *fallback, o Options, now func() time.Time) *gate {
	return &gate{
		shared:  shared,
		own:     o.NewLocal(),
		log:     o.Logger,
		now:     now,
		changed: make(chan struct{}, 1),
		unsent:  make(map[unsentKey]unsentCount),
	}
}

func (g *gate) configure(threshold int64, per time.Duration) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if threshold > 0 {
		g.everEnabled.Store(true)
	}
	g.traffic.configureLocked(g.now(), threshold, per)
}

// matters is false when the policy has no gate, and the store has all that an earlier gate admitted.
func (g *gate) matters(now time.Time) bool { return g.traffic.enabled.Load() || g.storeMayLack(now) }

func (g *gate) storeMayLack(now time.Time) bool {
	return g.hasUnsent.Load() || now.UnixNano() < g.uncertainUntil.Load()
}

func (g *gate) Take(ctx context.Context, now time.Time, holder string, charges []counter.Charge) error {
	if g.traffic.needsCounting(now) {
		if taken, err := g.takeIfClosed(ctx, now, holder, charges); taken {
			return err
		}
	}
	if !g.storeMayLack(now) {
		g.uncopied.Add(1)
		defer g.uncopied.Add(-1)
		// The gate may close at this moment. This call raises uncopied and then reads hasUnsent, and
		// takeIfClosed does the reverse. So at least one of them sees the other, and asks both stores.
		if !g.hasUnsent.Load() {
			return g.takeAndCopy(ctx, now, holder, charges)
		}
	}
	return g.takeFromBoth(ctx, now, holder, charges)
}

func (g *gate) takeAndCopy(ctx context.Context, now time.Time, holder string, charges []counter.Charge) error {
	err := g.shared.Take(ctx, now, holder, charges)
	for i := range charges {
		if charges[i].Spent && isGated(charges[i]) {
			err = errors.Join(err, g.copyToOwn(ctx, now, holder, charges[i:i+1]))
		}
	}
	return err
}

func (g *gate) takeIfClosed(ctx context.Context, now time.Time, holder string, charges []counter.Charge) (taken bool, err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	wasOpen := g.traffic.isOpen(now)
	g.traffic.countLocked(now)
	if len(g.unsent) >= maxUnsent {
		g.traffic.openLocked()
	}
	if g.traffic.isOpen(now) {
		if !wasOpen {
			g.wake()
		}
		return false, nil
	}
	g.hasUnsent.Store(true)
	if g.uncopied.Load() > 0 || slices.ContainsFunc(charges, bypassesGate) {
		return false, nil
	}
	err = g.own.Take(ctx, now, holder, charges)
	for i := range charges {
		charges[i].Source = counter.CountedLocally
		if charges[i].Spent {
			g.addUnsentLocked(now, holder, charges[i])
		}
	}
	return true, err
}

func (g *gate) wake() {
	select {
	case g.changed <- struct{}{}:
	default:
	}
}

// takeFromBoth spends from the own counts first, so that calls in flight see each other, and undoes
// what the store does not confirm.
func (g *gate) takeFromBoth(ctx context.Context, now time.Time, holder string, charges []counter.Charge) error {
	own, places := pick(charges, isGated)
	ownErr := g.own.Take(ctx, now, holder, own)
	var set counter.AllOrNone
	set.Note(own)
	asked := slices.Clone(charges)
	set.Restrict(asked)
	sharedErr := g.shared.Take(ctx, now, holder, asked)
	if set.Note(asked); sharedErr != nil {
		set.Refuse(counter.Binding)
	}

	for i := range charges {
		charges[i].Result = asked[i].Result
	}
	for i, place := range slices.Backward(places) {
		if !set.Allows(own[i].Role) {
			g.own.Undo(now, holder, own[i:i+1])
		}
		charges[place].Result = stricter(charges[place].Result, own[i].Result)
	}
	return errors.Join(ownErr, sharedErr)
}

// stricter is the store's answer, narrowed by that of the own count.
func stricter(shared, own counter.Result) counter.Result {
	if !own.Fits && (shared.Fits || own.Wait > shared.Wait) {
		own.Source = counter.CountedLocally
		return own
	}
	shared.Remaining = min(shared.Remaining, own.Remaining)
	return shared
}

// copyToOwn adds one charge that the store has spent to the own count, or as much of it as fits. It
// borrows the caller's slice, so as not to allocate.
func (g *gate) copyToOwn(ctx context.Context, now time.Time, holder string, one []counter.Charge) error {
	answered := one[0]
	defer func() { one[0] = answered }()
	if err := g.own.Take(ctx, now, holder, one); err != nil || one[0].Fits {
		return err
	}
	one[0].Amount = one[0].Remaining
	return g.own.Take(ctx, now, holder, one)
}

func (g *gate) Return(ctx context.Context, now time.Time, token string, charges []counter.Charge) error {
	ownErr := g.own.Return(ctx, now, token, only(charges, isGated))
	if g.hasUnsent.Load() {
		// The store does not know of a lease that is still unsent.
		charges, _ = pick(charges, func(c counter.Charge) bool { return !isLease(c) || !g.removeUnsent(token, c) })
	}
	return errors.Join(ownErr, g.shared.Return(ctx, now, token, charges))
}

// lookup answers from the counts that would decide a request now. It does not count as traffic.
func (g *gate) lookup(ctx context.Context, now time.Time, charges []counter.Charge) error {
	closed := !g.traffic.isOpen(now)
	asked, askedPlaces := pick(charges, func(c counter.Charge) bool { return !closed || !isGated(c) })
	err := g.shared.lookup(ctx, now, asked)
	for i, place := range askedPlaces {
		charges[place].Result = asked[i].Result
	}
	if !closed && !g.storeMayLack(now) {
		return err
	}
	own, places := pick(charges, isGated)
	err = errors.Join(err, g.own.Take(ctx, now, "", own))
	for i, place := range places {
		if own[i].Source = counter.CountedLocally; closed {
			charges[place].Result = own[i].Result
		} else {
			charges[place].Result = stricter(charges[place].Result, own[i].Result)
		}
	}
	return err
}

// logChange logs it if the gate has opened or closed, and returns whether it is open.
func (g *gate) logChange() bool {
	open := g.traffic.isOpen(g.now())
	if open != g.loggedOpen && g.traffic.enabled.Load() {
		g.log.Info("activation gate changed", "open", open)
		g.loggedOpen = open
	}
	return open
}

func isGated(c counter.Charge) bool { return !bypassesGate(c) }

func bypassesGate(c counter.Charge) bool { return failsClosed(c) || c.Rule.InLedger() }
