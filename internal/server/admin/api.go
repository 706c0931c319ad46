// Package admin is the admin API. API holds what operators can do, for the HTTP routes and the
// console alike, and Handler serves it.
package admin

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"time"

	"graphquota/internal/accounts"
	"graphquota/internal/accounts/grants"
	"graphquota/internal/graphql"
	"graphquota/internal/limiter"
	"graphquota/internal/observe/usage"
	"graphquota/internal/policy"
)

// Sidecar is what the admin API asks of the running sidecar.
type Sidecar interface {
	Usage(top int) usage.Report
	Balances(ctx context.Context, lookup limiter.Lookup) limiter.Balances
	// Reset returns the names of the quotas whose counts it forgot.
	Reset(ctx context.Context, lookup limiter.Lookup) (quotas []string, err error)

	// The rest is for the console. The methods of API with the same names describe them.
	Replica() Replica
	StoreHealth(ctx context.Context) StoreHealth
	AccountUsage(top int) usage.Report
	Activity(subject usage.Subject) usage.Activity
	Price(ctx context.Context, request graphql.Request) (Price, error)
}

// API is what operators can do. It checks no token: its callers must let only an Operator reach the
// methods that change something. StatusOf sorts its errors, and their text is fit to show.
type API struct {
	sidecar  Sidecar
	accounts *accounts.Service
	logger   *slog.Logger
}

// New returns the API of a sidecar.
func New(sidecar Sidecar, service *accounts.Service, logger *slog.Logger) *API {
	return &API{sidecar: sidecar, accounts: service, logger: logger}
}

// The errors for features that the policy has not turned on.
var (
	ErrGrantsOff  = errors.New("grants are off: set accounts.grants to true in the policy")
	ErrHistoryOff = errors.New("history is off: set accounts.history in the policy, as in 400d")
)

// StatusOf returns the HTTP status for an error of the API.
func StatusOf(err error) int {
	_, invalid := errors.AsType[*grants.InvalidError](err)
	_, tooLarge := errors.AsType[*http.MaxBytesError](err)
	switch {
	case invalid:
		return http.StatusBadRequest
	case tooLarge:
		return http.StatusRequestEntityTooLarge
	case errors.Is(err, ErrGrantsOff), errors.Is(err, ErrHistoryOff), errors.Is(err, grants.ErrNotFound):
		return http.StatusNotFound
	default:
		return http.StatusServiceUnavailable
	}
}

// Status returns this replica's figures for grants, history and events.
func (a *API) Status() accounts.Status { return a.accounts.Status() }

// Usage returns this replica's heaviest and most refused callers.
func (a *API) Usage(top int) usage.Report { return a.sidecar.Usage(top) }

// Balances returns what a caller or an account has left.
func (a *API) Balances(ctx context.Context, lookup limiter.Lookup) (limiter.Balances, error) {
	if err := a.checkLookup(&lookup); err != nil {
		return limiter.Balances{}, err
	}
	return a.sidecar.Balances(ctx, lookup), nil
}

func (a *API) checkLookup(lookup *limiter.Lookup) error {
	named := func(q *policy.Quota) bool { return q.Name == lookup.Quota }
	if lookup.Quota != "" && !slices.ContainsFunc(a.accounts.Policy().Quotas, named) {
		return grants.Invalid("quota", "%.64q is not in the policy", lookup.Quota)
	}
	return nil
}

// ResetResult is the balances after a reset.
type ResetResult struct {
	limiter.Balances
	// Reset lists the quotas whose counts were forgotten.
	Reset []string `json:"reset_quotas"`
}

// Reset forgets the counts of a caller or an account, in one quota or in all. It is logged, and is in
// the audit log if grants are on.
func (a *API) Reset(ctx context.Context, lookup limiter.Lookup, reason string) (ResetResult, error) {
	if err := errors.Join(a.checkLookup(&lookup), grants.CheckReason(reason)); err != nil {
		return ResetResult{}, err
	}
	// Once begun, a reset must reach the audit log even if the operator hangs up.
	ctx = context.WithoutCancel(ctx)
	quotas, err := a.sidecar.Reset(ctx, lookup)
	if err == nil && len(quotas) == 0 && lookup.Quota != "" {
		return ResetResult{}, grants.Invalid("quota",
			"nothing was reset: %q is shared by all callers, or is kept by more than was given", lookup.Quota)
	}
	who, quotas := &lookup.Caller, append([]string{}, quotas...)
	a.logger.Info("reset a caller's counts", "caller", who.ID, "account", who.Account, "ip", who.Address,
		"quotas", quotas, "reason", reason, "done", err == nil)
	if err != nil {
		return ResetResult{}, fmt.Errorf("the store did not reset the counts: %w", err)
	}
	if manager := a.accounts.GrantManager(); manager != nil {
		reset := grants.Reset{Account: who.Account, Caller: who.ID, IP: who.Address, Keys: otherKeys(&lookup), Quotas: quotas}
		if err := manager.NoteReset(ctx, time.Now(), reset, reason); err != nil {
			return ResetResult{}, fmt.Errorf("the counts were reset, but the store did not confirm the audit entry: %w", err)
		}
	}
	lookup.Quota = ""
	return ResetResult{a.sidecar.Balances(ctx, lookup), quotas}, nil
}
