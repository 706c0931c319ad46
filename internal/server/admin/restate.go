package admin

import (
	"context"
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"graphquota/internal/accounts/grants"
	"graphquota/internal/accounts/mirror"
	"graphquota/internal/accounts/remote"
	"graphquota/internal/caller"
	"graphquota/internal/limiter"
	"graphquota/internal/store/counter"
	"graphquota/internal/store/ledger"
	"graphquota/internal/store/valkey"
)

// A request writes the limit in force to its statement. But an account may make no further request in its
// month, so this file does the same when a grant, a record or the policy changes the limit.

const (
	// restateWait is how long a change for many accounts waits for their statements. The rest follows in the background.
	restateWait = 2 * time.Second
	// restateAgainAfter is when all accounts are restated once more. Replicas that did not have the change yet
	// may have written the old limit since, or the one that was restating may have stopped.
	restateAgainAfter = 10 * time.Minute
	restatedKeptFor   = 400 * 24 * time.Hour
	// A pass over all accounts gives up after maxRestateFailures, and is tried again after restateRetry.
	maxRestateFailures = 10
	restateRetry       = time.Minute
)

var errPlanUnread = errors.New("cannot read what the replicas have seen")

func (a *API) describeAccount(ctx context.Context, account string) limiter.Lookup {
	return a.Describe(ctx, limiter.Lookup{Caller: caller.Caller{Account: account}})
}

// restate only logs a failure, since the change that it follows has been made.
func (a *API) restate(ctx context.Context, account string) {
	if account == "" || a.Policy().Accounts.History == 0 {
		return
	}
	ctx = context.WithoutCancel(ctx)
	if err := a.sidecar.Restate(ctx, a.describeAccount(ctx, account), nil); err != nil {
		a.logger.Warn("a statement keeps its old limit until the account's next request", "account", account, "error", err)
	}
}

// restateFor restates the accounts that some grants are for. A grant may be nil.
func (a *API) restateFor(ctx context.Context, changed ...*grants.Grant) {
	changed = slices.DeleteFunc(changed, func(g *grants.Grant) bool { return g == nil })
	for _, g := range changed {
		a.restate(ctx, g.Whom().Account)
	}
	if slices.ContainsFunc(changed, a.changesAllStatements) {
		a.askToRestateAll()
	}
}

func (a *API) changesAllStatements(g *grants.Grant) bool {
	p := a.Policy()
	for _, q := range p.Quotas {
		if g.Everyone && q.Named(g.Quota) {
			return slices.ContainsFunc(p.BilledRules(), func(r *counter.Rule) bool { return r.Billing.Quota == q.Name })
		}
	}
	return false
}

// restateAfter follows a list of grants or records, even one that failed halfway.
func (a *API) restateAfter(options mirror.SyncOptions, summary mirror.Summary) {
	if !options.DryRun && summary.Added+summary.Changed+summary.Removed > 0 && len(a.Policy().BilledRules()) > 0 {
		a.askToRestateAll()
	}
}

func (a *API) askToRestateAll() {
	done := make(chan struct{})
	select {
	case a.restating <- done:
	default:
		return // A pass that has not begun yet is waiting already.
	}
	select {
	case <-done:
	case <-time.After(restateWait):
	}
}

// restateAll corrects each running statement whose limit is not the one in force.
func (a *API) restateAll(ctx context.Context) error {
	if len(a.Policy().BilledRules()) == 0 {
		return nil
	}
	var failures []error
	err := a.Statements(ctx, "", Days{ledger.DayOf(time.Now()), math.MaxInt32}, func(s ledger.Statement) error {
		if !time.Now().Before(s.End) {
			return nil
		}
		if lookup := a.describeAccount(ctx, s.Account); lookup.Plan.StoreAway {
			failures = append(failures, errPlanUnread)
		} else if err := a.sidecar.Restate(ctx, lookup, &s); err != nil {
			failures = append(failures, err)
		}
		if len(failures) == maxRestateFailures {
			return failures[0]
		}
		return ctx.Err()
	})
	if err == nil && failures != nil {
		return failures[0]
	}
	return err
}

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
	if marks[0] != "" && strings.HasPrefix(marks[0], f.cause) {
		f.cause = ""
		return
	}
	mark, lasts := f.cause, restateAgainAfter
	if mark == "" {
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
