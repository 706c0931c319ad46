// Package admin is the admin API. API holds what operators can do, for the HTTP routes and the
// console alike, and Handler serves it.
package admin

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"time"

	"graphquota/internal/accounts"
	"graphquota/internal/accounts/grants"
	"graphquota/internal/accounts/history"
	"graphquota/internal/accounts/input"
	"graphquota/internal/accounts/records"
	"graphquota/internal/graphql/operation"
	"graphquota/internal/limiter"
	"graphquota/internal/limiter/adapt"
	"graphquota/internal/observe/usage"
	"graphquota/internal/policy"
	"graphquota/internal/store/ledger"
)

// Sidecar is what the admin API asks of the running sidecar.
type Sidecar interface {
	Tracker() *usage.Tracker
	Balances(ctx context.Context, lookup limiter.Lookup) limiter.Balances
	// Reset returns the names of the quotas whose counts it forgot.
	Reset(ctx context.Context, lookup limiter.Lookup) (quotas []string, err error)
	// Restate writes an account's limits to its running statements, or only to one.
	Restate(ctx context.Context, lookup limiter.Lookup, only *ledger.Statement) error

	// The rest is for the console. The methods of API with the same names describe them.
	Replica() Replica
	StoreHealth(ctx context.Context) StoreHealth
	Factors() []adapt.Status
	Price(ctx context.Context, query PriceQuery) (Price, error)
	Router() (router operation.Router, known bool)
	Limits(lookup limiter.Lookup) []limiter.BalanceLine
}

// API is what operators can do. It checks no token: its callers must let only an Operator reach the
// methods that change something. StatusOf sorts its errors, and their text is fit to show.
type API struct {
	sidecar  Sidecar
	accounts *accounts.Service
	logger   *slog.Logger
	signOuts SignOuts
	// restating takes a request to restate all accounts. FollowLimits closes the request when it has.
	restating chan chan struct{}
}

// New returns the API of a sidecar.
func New(sidecar Sidecar, service *accounts.Service, logger *slog.Logger) *API {
	return &API{sidecar: sidecar, accounts: service, logger: logger, restating: make(chan chan struct{}, 1)}
}

// The errors for features that the policy has not turned on.
var (
	ErrGrantsOff  = errors.New("grants are off: set accounts.grants to true in the policy")
	ErrRecordsOff = errors.New("records are off: set accounts.records to true in the policy")
)

// StatusOf returns the HTTP status for an error of the API.
func StatusOf(err error) int {
	_, invalid := errors.AsType[*input.InvalidError](err)
	_, tooLarge := errors.AsType[*http.MaxBytesError](err)
	switch {
	case invalid:
		return http.StatusBadRequest
	case tooLarge:
		return http.StatusRequestEntityTooLarge
	case errors.Is(err, ErrGrantsOff), errors.Is(err, history.ErrOff), errors.Is(err, ErrRecordsOff),
		errors.Is(err, grants.ErrNotFound), errors.Is(err, records.ErrNotFound):
		return http.StatusNotFound
	default:
		return http.StatusServiceUnavailable
	}
}

// Status returns this replica's figures for grants, history and events.
func (a *API) Status() accounts.Status { return a.accounts.Status() }

// SignOuts returns the console's sessions that have ended early.
func (a *API) SignOuts() *SignOuts { return &a.signOuts }

// Balances returns what a caller or an account has left. It describes a lookup that has no Plan first.
func (a *API) Balances(ctx context.Context, lookup limiter.Lookup) (limiter.Balances, error) {
	if err := a.checkLookup(&lookup); err != nil {
		return limiter.Balances{}, err
	}
	if lookup.Plan.Source == "" {
		lookup = a.Describe(ctx, lookup)
	}
	balances := a.sidecar.Balances(ctx, lookup)
	if block := a.accounts.Grants().Blocked(grants.SubjectOf(&lookup.Caller), time.Now()); block != nil {
		balances.BlockedBy = block.ID
	} else if lookup.Caller.Authenticated() && lookup.Caller.Address == "" && a.accounts.Policy().Accounts.Grants {
		// Without the store, no last request is known.
		if last, _ := a.Seen(ctx, usage.Subject{Kind: usage.Caller, Name: lookup.Caller.ID}); last.Caller != nil {
			if block = a.accounts.Grants().Blocked(grants.Subject{Address: grants.SubjectOf(last.Caller).Address}, time.Now()); block != nil {
				balances.AddressBlockedBy = block.ID
			}
		}
	}
	return balances, nil
}

// checkLookup also gives a lookup the quota that its rule's name begins with.
func (a *API) checkLookup(lookup *limiter.Lookup) error {
	quotas := a.accounts.Policy().Quotas
	at := slices.IndexFunc(quotas, func(q *policy.Quota) bool {
		return q.Name == lookup.Quota || lookup.Quota == "" && strings.HasPrefix(lookup.Rule, q.Name+".")
	})
	switch {
	case at < 0 && lookup.Quota != "":
		return input.Invalid("quota", "%.64q is not in the policy", lookup.Quota)
	case lookup.Rule == "":
		return nil
	case at < 0:
		return input.Invalid("rule", "%.64q belongs to no quota; write it as balances do, or also give the quota", lookup.Rule)
	}
	q, found := quotas[at], false
	lookup.Quota = q.Name
	var names []string
	q.Walk(func(n *policy.Node) {
		for i := range n.Rules {
			short := grants.RuleName(&n.Rules[i])
			name := q.Name + "." + strings.Replace(short, "/", ".", 1)
			names = append(names, name)
			found = found || slices.Contains([]string{short, name, name + "." + n.Rules[i].Algorithm.String()}, lookup.Rule)
		}
	})
	if slices.Sort(names); !found {
		return input.Invalid("rule", "%.64q is not one of %q", lookup.Rule, slices.Compact(names))
	}
	return nil
}
