package admin

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"graphquota/internal/accounts/grants"
	"graphquota/internal/accounts/remote"
	"graphquota/internal/store/valkey"
)

// This file decides, in the background, when statements are restated and by which replica.

const (
	// restateAgainAfter is when all accounts are restated once more. Replicas that did not have the change yet
	// may have written the old limit since, or the one that was restating may have stopped.
	restateAgainAfter = 10 * time.Minute
	// restatedKeptFor is how long the store remembers that this second pass has been taken on.
	restatedKeptFor = 400 * 24 * time.Hour
	// restateRetry is the wait after a pass that has failed.
	restateRetry = time.Minute
)

// limitFollower is the state of FollowLimits.
type limitFollower struct {
	api *API
	// policy is the hash of the policy, and grants the set, as they were at checked. nextEnd is when a grant next runs out.
	policy           string
	grants           *grants.Set
	checked, nextEnd time.Time
	// cause names a change for all accounts that no replica is known to have taken on. It begins with the policy's hash.
	cause string
	// due is true while this replica has to restate all accounts, which it does not try before retryAt.
	due     bool
	retryAt time.Time
}

// FollowLimits keeps the limits of running statements current, until ctx ends. The store is nil unless it is shared.
func (a *API) FollowLimits(ctx context.Context, store func() *valkey.Store, policyHash func() string) {
	f := limitFollower{api: a, checked: time.Now()}
	for ticks := time.Tick(time.Second); ; {
		done, asked := make(chan struct{}), false
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		case done = <-a.restating:
			asked = true
		}
		if hash := policyHash(); hash != f.policy {
			f.policy, f.cause = hash, hash
		}
		if asked {
			f.cause, f.due, f.retryAt = f.policy+" "+time.Now().Format(time.RFC3339Nano), true, time.Time{}
		}
		// Until the grants and the records are loaded, the limits are not known.
		if on := a.Policy().Accounts; on.History == 0 {
			f.checked = time.Now()
		} else if (!on.Grants || a.accounts.Grants() != nil) && (!on.Records || a.accounts.Records() != nil) {
			f.followEndings(ctx)
			f.claim(ctx, store())
			f.restateIfDue(ctx)
		}
		close(done)
	}
}

// followEndings takes the grants that have run out off their statements.
func (f *limitFollower) followEndings(ctx context.Context) {
	now, set := time.Now(), f.api.accounts.Grants()
	if set != nil && (set != f.grants || !f.nextEnd.IsZero() && !now.Before(f.nextEnd)) {
		accounts, forEveryone, next := set.Ended(f.checked, now)
		for i := 0; i < len(accounts) && ctx.Err() == nil; i++ {
			f.api.restate(ctx, accounts[i])
		}
		if i := slices.IndexFunc(forEveryone, f.api.changesAllStatements); i >= 0 {
			f.cause = f.policy + " " + forEveryone[i].Until.UTC().Format(time.RFC3339Nano)
		}
		f.grants, f.nextEnd = set, next
	}
	f.checked = now
}

// claim has one replica restate for a cause that all of them see. It leaves a mark in the store, whose expiry has
// one replica restate again. Two may do so at once, which does no harm. After a failure, the next call tries again.
func (f *limitFollower) claim(ctx context.Context, store *valkey.Store) {
	if store == nil {
		f.due, f.cause = f.due || f.cause != "", ""
		return
	}
	key := store.Key("policy", ".restated")
	marks, err := remote.Strings(store.Do(ctx, key, "mget", key))
	if err != nil || len(marks) != 1 {
		return
	}
	// Without a cause, any mark will do.
	if marks[0] != "" && strings.HasPrefix(marks[0], f.cause) {
		f.cause = ""
		return
	}
	mark, lasts := f.cause, restateAgainAfter
	if mark == "" { // The mark has expired, so this is the second pass.
		mark, lasts = f.policy, restatedKeptFor
	}
	if _, err := store.Do(ctx, key, "set", key, mark, "px", strconv.FormatInt(lasts.Milliseconds(), 10)); err == nil {
		f.due, f.cause = true, ""
	}
}

func (f *limitFollower) restateIfDue(ctx context.Context) {
	if !f.due || time.Now().Before(f.retryAt) {
		return
	}
	err := f.api.restateAll(ctx)
	if f.due = err != nil; f.due && ctx.Err() == nil {
		f.retryAt = time.Now().Add(restateRetry)
		f.api.logger.Warn("cannot write the limits in force to the statements; this is tried again in a minute", "error", err)
	}
}
