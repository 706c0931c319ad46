package admin

import (
	"context"
	"time"

	"graphquota/internal/accounts/grants"
	"graphquota/internal/caller"
	"graphquota/internal/limiter"
)

// A request writes the limit in force to its statement. But an account may make no further request in its
// month, so this file does the same when a grant or a record changes the limit.

// restate only logs a failure, since the change that it follows has been made.
func (a *API) restate(ctx context.Context, account string) {
	if account == "" || a.Policy().Accounts.History == 0 {
		return
	}
	ctx = context.WithoutCancel(ctx)
	if err := a.sidecar.Restate(ctx, a.Describe(ctx, limiter.Lookup{Caller: caller.Caller{Account: account}})); err != nil {
		a.logger.Warn("a statement keeps its old limit until the account's next request", "account", account, "error", err)
	}
}

// FollowEndingGrants takes each grant that runs out off its account's statements, until ctx ends.
func (a *API) FollowEndingGrants(ctx context.Context) {
	var known *grants.Set
	var next time.Time
	for last, ticks := time.Now(), time.Tick(time.Second); ctx.Err() == nil; {
		now, set := time.Now(), a.accounts.Grants()
		if set != nil && a.Policy().Accounts.History > 0 && (set != known || !next.IsZero() && !now.Before(next)) {
			var accounts []string
			accounts, next = set.Ended(last, now)
			for i := 0; i < len(accounts) && ctx.Err() == nil; i++ {
				a.restate(ctx, accounts[i])
			}
			known = set
		}
		last = now
		select {
		case <-ctx.Done():
		case <-ticks:
		}
	}
}
