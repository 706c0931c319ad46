package admin

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"graphquota/internal/accounts/grants"
	"graphquota/internal/accounts/mirror"
	"graphquota/internal/caller"
	"graphquota/internal/limiter"
	"graphquota/internal/store/counter"
	"graphquota/internal/store/ledger"
)

// A request writes the limit in force to its statement. But an account may make no further request in its
// month, so this file does the same when a grant, a record or the policy changes the limit.

const (
	// restateWait is how long a change for many accounts waits for their statements. The rest follows in the background.
	restateWait = 2 * time.Second
	// maxRestateFailures is how many accounts may fail before a pass over all of them gives up.
	maxRestateFailures = 10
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
	var accounts []string
	for _, g := range changed {
		accounts = append(accounts, g.Whom().Account)
	}
	// A grant and the one that it replaces are usually for the same account.
	for _, account := range slices.Compact(accounts) {
		a.restate(ctx, account)
	}
	if slices.ContainsFunc(changed, a.changesAllStatements) {
		a.askToRestateAll()
	}
}

// changesAllStatements reports whether a grant is for everyone, on a quota that has statements.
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

// askToRestateAll has FollowLimits make a pass over all accounts, and waits for that up to restateWait.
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
