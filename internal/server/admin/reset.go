package admin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"graphquota/internal/accounts/audit"
	"graphquota/internal/accounts/input"
	"graphquota/internal/accounts/mirror"
	"graphquota/internal/caller"
	"graphquota/internal/limiter"
	"graphquota/internal/policy"
)

// ResetResult is the balances after a reset.
type ResetResult struct {
	limiter.Balances
	// Reset lists the quotas whose counts were forgotten. If Rules is not empty, only those of its rules were.
	Reset []string `json:"reset_quotas"`
	Rules []string `json:"reset_rules,omitempty"`
	// OnlyHere lists the quotas of Reset that each replica counts for itself. Only Replica has reset them.
	OnlyHere []string `json:"this_replica_only,omitempty"`
	Replica  string   `json:"replica,omitempty"`
	// Repeated is true if a reset with the same id had been made, so that nothing was done.
	Repeated bool `json:"repeated,omitempty"`
}

// Reset forgets the counts of a caller or an account, in one rule, in one quota or in all. It is logged, and
// is in the audit log if there is one. Only the lookup chooses the counts, never what has been seen.
func (a *API) Reset(ctx context.Context, lookup limiter.Lookup, reason string) (ResetResult, error) {
	if err := errors.Join(a.checkLookup(&lookup), input.CheckReason(reason)); err != nil {
		return ResetResult{}, err
	}
	if key := (caller.Caller{ID: lookup.Caller.ID, Account: lookup.Caller.Account}); a.ApplyRecord(&key) && key.ByKey {
		lookup.Caller.Account, lookup.Caller.ByKey = key.Account, true
	}
	// Once begun, a reset must reach the audit log even if the operator hangs up.
	ctx = context.WithoutCancel(ctx)
	names, err := a.sidecar.Reset(ctx, lookup)
	if err == nil && len(names) == 0 && lookup.Quota != "" {
		return ResetResult{}, input.Invalid("quota",
			"nothing was reset: %q is shared by all callers, or is kept by more than was given", lookup.Quota)
	}
	result, p := ResetResult{Reset: append([]string{}, names...)}, a.Policy()
	if lookup.Rule != "" {
		result.Rules = []string{lookup.Rule}
	}
	quotas := slices.DeleteFunc(slices.Clone(p.Quotas), func(q *policy.Quota) bool { return !slices.Contains(names, q.Name) })
	for _, q := range quotas {
		if q.Scope == policy.ForInstance || !p.HasSharedStore() {
			result.OnlyHere, result.Replica = append(result.OnlyHere, q.Name), a.Replica().Host
		}
	}
	who := ownerOf(&lookup.Caller, quotas)
	a.logger.Info("reset a caller's counts", "caller", who.ID, "account", who.Account, "ip", who.Address,
		"quotas", result.Reset, "rule", lookup.Rule, "reason", reason, "by", mirror.OperatorOf(ctx), "done", err == nil)
	if err != nil {
		return ResetResult{}, fmt.Errorf("the store did not reset the counts: %w", err)
	}
	if log := a.accounts.Audit(); log != nil {
		reset := audit.Reset{Account: who.Account, Caller: who.ID, IP: who.Address, Keys: otherKeys(&lookup), Quotas: result.Reset}
		reset.Rules, reset.Replica = result.Rules, result.Replica
		if err := log.NoteReset(ctx, time.Now(), reset, reason); err != nil {
			return ResetResult{}, fmt.Errorf("the counts were reset, but the store did not confirm the audit entry: %w", err)
		}
	}
	lookup.Quota, lookup.Rule = "", ""
	result.Balances, err = a.Balances(ctx, lookup)
	return result, err
}

// ownerOf leaves out the names that chose none of the quotas' counts, so that the logs say whose counts they were.
func ownerOf(c *caller.Caller, quotas []*policy.Quota) caller.Caller {
	uses := func(kind policy.DimensionKind) bool {
		return slices.ContainsFunc(quotas, func(q *policy.Quota) bool {
			return q.KeepsBy(kind) || q.Fair != nil && slices.ContainsFunc(q.Fair.By, func(d policy.Dimension) bool { return d.Kind == kind })
		})
	}
	var owner caller.Caller
	if uses(policy.ByAccount) {
		owner.Account = c.Account
	}
	// A caller stands in for an account that it lacks, and an address for a caller.
	byCaller := uses(policy.ByCaller) || uses(policy.ByAccount) && c.Account == ""
	if byCaller {
		owner.ID = c.ID
	}
	if uses(policy.ByIP) || byCaller && !c.Authenticated() {
		owner.Address = c.Address
	}
	if owner.Account+owner.ID+owner.Address == "" {
		return *c
	}
	return owner
}

func (x *exchange) reset() (result ResetResult, err error) {
	if err := x.readParametersFromBody("quota", "rule", "reason", "id"); err != nil {
		return result, err
	}
	lookup, err := ParseLookup(x.query)
	if err != nil {
		return result, err
	}
	ctx := x.request.Context()
	reset := func() (err error) {
		result, err = x.api.Reset(ctx, lookup, x.query.Get("reason"))
		return err
	}
	if !x.query.Has("id") {
		err = reset()
		return result, err
	}
	// The other parameters are part of the key, so one id may serve the resets of several accounts.
	made, err := x.api.accounts.Once(ctx, "reset?"+x.query.Encode(), reset)
	if err == nil && !made {
		lookup.Quota, lookup.Rule, result = "", "", ResetResult{Reset: []string{}, Repeated: true}
		result.Balances, err = x.api.Balances(ctx, lookup)
	}
	return result, err
}
