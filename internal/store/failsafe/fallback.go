package failsafe

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"graphquota/internal/store/counter"
)

// fallback asks the remote store, and when that fails answers as each rule's OnFailure says.
//
// What it admits meanwhile is recorded in the ledger. The other counts are never added to the remote
// store, which may have run the very call whose reply was lost.
type fallback struct {
	target      atomic.Pointer[target]
	breaker     *breaker
	replicas    *replicaCounter
	local       counter.LocalStore
	strays      strays
	lastFailure atomic.Pointer[error]
}

// target is the latest remote store, and whether the policy in force has one.
type target struct {
	remote Remote
	inUse  bool
}

func (f *fallback) setRemote(remote Remote) {
	next := &target{remote: remote, inUse: remote != nil}
	if previous := f.target.Load(); remote == nil && previous != nil {
		next.remote = previous.remote
	}
	f.target.Store(next)
}

func (f *fallback) remote() Remote { return f.target.Load().remote }

func (f *fallback) inUse() bool { return f.target.Load().inUse }

func (f *fallback) Take(ctx context.Context, now time.Time, holder string, charges []counter.Charge) error {
	remote := f.remote()
	// A recalled answer says nothing of the store's health, so it must not count as a success.
	if f.breaker.hasFailures() && remote.Recall(charges) {
		return nil
	}
	err := f.breaker.call(ctx, func() error { return remote.Take(ctx, now, holder, charges) })
	if err == nil {
		return nil
	}
	if !errors.Is(err, errBreakerOpen) && !errors.Is(err, counter.ErrNotSent) {
		// The store may have taken leases for a request that is now refused, and so will never free them.
		defer func() { f.strays.add(now, holder, only(charges, isUnspentLease)) }()
	}
	if errors.Is(err, counter.ErrBusy) {
		for i := range charges {
			charges[i].Result = counter.Result{}
		}
		return err
	}
	f.noteFailure(err)
	if partial := asPartial(err); partial != nil {
		err = f.answerTheRest(ctx, now, holder, charges, partial)
	} else {
		err = f.answerByOnFailure(ctx, now, holder, charges)
	}
	recordAdmitted(remote, now, charges)
	return err
}

// recordAdmitted spends the ledger's charges that the store did not answer, if their set allows it.
// Leases count as spent too, so that they are freed if only the reply was lost.
func recordAdmitted(remote Remote, now time.Time, charges []counter.Charge) {
	var set counter.AllOrNone
	set.Note(charges)
	for i := range charges {
		if c := &charges[i]; (c.Rule.InLedger() || isLease(*c)) && c.Source != counter.Counted && set.Allows(c.Role) {
			if c.Spent, c.Stamp = true, max(c.Stamp, now.UnixMicro()); c.Rule.InLedger() {
				remote.Record(now, c.Entry())
			}
		}
	}
}

func (f *fallback) noteFailure(err error) {
	if !errors.Is(err, errBreakerOpen) {
		f.lastFailure.Store(&err)
	}
}

func asPartial(err error) *counter.PartialError {
	partial, _ := errors.AsType[*counter.PartialError](err)
	return partial
}

// answerTheRest applies on_failure to the charges that a failed part of the store did not answer, and
// keeps the set all or none.
func (f *fallback) answerTheRest(ctx context.Context, now time.Time, holder string, charges []counter.Charge, partial *counter.PartialError) error {
	var set counter.AllOrNone
	if set.Note(charges); !set.Allows(counter.Binding) {
		// The refusal that is known is the answer. A 503 would hide its true Retry-After.
		return nil
	}
	rest, places := pick(charges, func(c counter.Charge) bool { return c.Source == counter.FailedOpen })
	set.Restrict(rest)
	err := f.answerByOnFailure(ctx, now, holder, rest)
	for i, place := range places {
		charges[place].Result = rest[i].Result
	}
	set.Note(rest)
	excess, places := pick(charges, func(c counter.Charge) bool { return c.Spent && !set.Allows(c.Role) })
	if len(excess) > 0 {
		partial.Undo(excess)
	}
	for _, place := range places {
		charges[place].Forget(charges[place].Amount)
	}
	return err
}

func (f *fallback) answerByOnFailure(ctx context.Context, now time.Time, holder string, charges []counter.Charge) error {
	for i := range charges {
		charges[i].Result = counter.Result{Fits: true, Source: counter.FailedOpen}
		if failsClosed(charges[i]) {
			charges[i].Result = counter.Result{Source: counter.FailedClosed, Wait: f.breaker.wait()}
		}
	}
	shares, places := pick(charges, failsLocal)
	if len(shares) == 0 {
		return nil
	}
	var set counter.AllOrNone
	set.Note(charges)
	set.Restrict(shares)
	divideLimits(shares, f.replicas.count.Load(), now)
	err := f.local.Take(ctx, now, holder, shares)
	for i, place := range places {
		charges[place].Result = shares[i].Result
		charges[place].Source = counter.CountedLocally
	}
	return err
}

// divideLimits gives each charge one replica's part of its rule. That part grows to hold a request that
// is larger, which then fits only an unused count and is charged in full. Otherwise an outage would
// refuse the request with a wait that never ends.
func divideLimits(charges []counter.Charge, replicas int64, now time.Time) {
	type countID struct{ rule, subject string }
	// The members of a fair quota are several charges to one count, and need one rule.
	parts := make(map[countID]*counter.Rule)
	amounts := make(map[countID]int64)
	for i := range charges {
		c := &charges[i]
		id := countID{c.Rule.ID, c.Subject}
		part := parts[id]
		if part == nil {
			part = new(*c.Rule)
			if part.Monthly() {
				// Without the store, the request's own calendar has to say which top-ups are running.
				start, _ := part.Calendar.Window(now)
				*part = part.From(start.UnixMicro())
				part.Limit, part.Overage, part.Billing = part.Capacity(), counter.Overage{}, nil
			}
			part.Limit, part.Burst = (part.Limit+replicas-1)/replicas, (part.Burst+replicas-1)/replicas
			parts[id] = part
		}
		amounts[id] = min(amounts[id]+c.Amount, counter.MaxLimit)
		if part.Algorithm == counter.TokenBucket {
			part.Burst = max(part.Burst, amounts[id])
		} else {
			part.Limit = max(part.Limit, amounts[id])
		}
		c.Rule = part
	}
}

// Return drops what the remote store does not take, except for the ledger and leases: a lost refund only
// leaves the caller with less. A lease is freed in both stores, because not every stage that returns one
// knows its Source, and only its holder's units can be freed anyway.
func (f *fallback) Return(ctx context.Context, now time.Time, token string, charges []counter.Charge) error {
	remote := only(charges, func(c counter.Charge) bool { return c.Source == counter.Counted || isLease(c) || c.Rule.InLedger() })
	if len(remote) > 0 {
		f.returnRemote(ctx, now, token, remote)
	}
	local, _ := pick(charges, func(c counter.Charge) bool {
		return failsLocal(c) && (c.Source == counter.CountedLocally || isLease(c))
	})
	if len(local) == 0 {
		return nil
	}
	divideLimits(local, f.replicas.count.Load(), now)
	return f.local.Return(ctx, now, token, local)
}

// returnRemote goes on even if the caller has gone, since what it returns would stay held.
func (f *fallback) returnRemote(ctx context.Context, now time.Time, token string, charges []counter.Charge) {
	ctx = context.WithoutCancel(ctx)
	err := f.breaker.call(ctx, func() error { return f.remote().Return(ctx, now, token, charges) })
	if err != nil {
		f.strays.add(now, token, only(charges, isLease))
	}
	if errors.Is(err, errBreakerOpen) {
		f.remote().Record(now, counter.Reversals(token, charges)...)
	}
}

// lookup stops asking the remote store once that has failed as a whole, so that an outage costs one timeout.
func (f *fallback) lookup(ctx context.Context, now time.Time, charges []counter.Charge) (err error) {
	stopped := false
	for chunk := range slices.Chunk(charges, operatorChunk) {
		if !stopped {
			failure := ctx.Err()
			if failure == nil {
				failure = counter.Lookup(ctx, f.remote(), now, chunk)
			}
			if failure == nil {
				continue
			}
			err = failure
			if partial := asPartial(failure); partial != nil {
				_ = f.answerTheRest(ctx, now, "", chunk, partial) // A local store never fails.
				continue
			}
			stopped = true
		}
		_ = f.answerByOnFailure(ctx, now, "", chunk)
	}
	return err
}
