// Package admission decides whether a request, an operation or a fetch may go ahead. It knows no
// router: the adapters, replays and tests all call the same steps.
//
// A request passes these steps, of which only the first is always taken:
//
//	Admit       names the caller, prices the operations and charges them    admit.go
//	PriceLate   does that for one operation whose text was not known yet    price_late.go
//	Reserve     charges the fetches of a query plan                         plan.go
//	AdmitFetch  charges one fetch, and EndFetch frees its leases            fetch.go
//	Settle      refunds one operation, and frees its leases                 settle.go
//	EndRequest  frees the request's leases                                  end_request.go
//
// Each step returns a [Ticket], which the router carries in its context to the next one.
package admission

import (
	"context"
	"time"

	"graphquota/internal/accounts/grants"
	"graphquota/internal/caller"
	"graphquota/internal/graphql/jsonscan"
	"graphquota/internal/graphql/operation"
	"graphquota/internal/policy"
	"graphquota/internal/policy/config"
	"graphquota/internal/store/counter"
)

// Tokens verifies bearer tokens.
type Tokens interface {
	// Verify returns the claims of an Authorization header's token, or else why it has none. For a token
	// with a new key it may wait for the keys, until waitEnd. If they do not come, the reason is KeyPending.
	Verify(ctx context.Context, authorization string, now, waitEnd time.Time) (jsonscan.Value, caller.Reason)
}

// Options are the parts of an engine that outlive a policy.
type Options struct {
	// Instance keeps the counts of for_instance, and Environment those of for_environment.
	Instance    counter.LocalStore
	Environment counter.Store
	// InstanceID tells this process from its replicas, whose memory it cannot refund.
	InstanceID string
	// Tokens is for a policy that has callers.jwt.
	Tokens Tokens
	// Grants returns the grants in force. It, History and Notifier are for a policy that has accounts.
	Grants   func() *grants.Set
	History  History
	Notifier Notifier
	// Previous is the engine that this one replaces, whose routers' schemas it takes over.
	Previous *Engine
	// Recording has every operation priced, whatever the policy needs. It refuses nothing more.
	Recording bool
	Observers []Observer
	// OnPanic, if set, is told of a panic that the engine recovers from, on the goroutine that had it.
	OnPanic func(cause error)
}

// Engine applies one version of a policy. It keeps no counts of its own, so a reload is a new
// engine on the same stores. It is safe for concurrent use.
type Engine struct {
	policy   *policy.Policy
	needs    policy.Needs
	resolver *caller.Resolver
	pricing  operation.Options
	schemas  *schemas

	requestQuotas, fetchQuotas []*quota
	rules                      map[string]*rule
	modes                      modes

	ledger  ledger
	options Options
}

// modes says how strictly the policy treats a call that the sidecar could not look into. Each is the
// strongest mode among the parts of the policy that would have looked. Enforce is the lowest number.
type modes struct {
	// request covers everything, document what needs the operation priced, and fetch the quotas of fetches.
	request, document, fetch policy.Mode
}

// New returns the engine of a configuration.
func New(c *config.Config, options Options) *Engine {
	p := c.Policy
	e := &Engine{
		policy:   p,
		needs:    p.Needs(),
		resolver: caller.NewResolver(p.CallerSettings()),
		pricing:  c.OperationOptions(),
		rules:    map[string]*rule{},
		ledger:   ledger{instance: options.Instance, environment: options.Environment},
		options:  options,
	}
	e.pricing.RootFields = options.Recording
	e.schemas, e.options.Previous = newSchemas(e, c.Schema, options.Previous), nil
	for _, spec := range p.Quotas {
		switch {
		case spec.Mode == policy.Disabled:
		case spec.CountsFetches:
			e.fetchQuotas = append(e.fetchQuotas, compileQuota(spec, e.rules))
		default:
			e.requestQuotas = append(e.requestQuotas, compileQuota(spec, e.rules))
		}
	}
	e.modes = e.strongestModes()
	return e
}

func (e *Engine) strongestModes() modes {
	p, m := e.policy, modes{policy.Disabled, policy.Disabled, policy.Disabled}
	if p.ScreensOperations() {
		m.document = p.Mode
	}
	if p.AnyCaps().Batch != policy.NoCap || e.needs.Grants {
		m.request = p.Mode
	}
	for _, r := range e.rules {
		mode := r.quota.spec.Mode
		m.request = min(m.request, mode)
		if r.needsDocument() {
			m.document = min(m.document, mode)
		}
		if r.quota.spec.CountsFetches {
			m.fetch = min(m.fetch, mode)
		}
	}
	m.request = min(m.request, m.document)
	return m
}

// Policy is the policy that the engine applies.
func (e *Engine) Policy() *policy.Policy { return e.policy }

// Needs is what the policy needs of the router.
func (e *Engine) Needs() *policy.Needs { return &e.needs }

// Subgraphs lists, sorted, the subgraphs that the schema or the policy names.
func (e *Engine) Subgraphs() []string { return e.schemas.latest().subgraphs }

// Wants reports whether the policy has anything to do at a step. If not, an adapter may let the call
// go on without reading it.
func (e *Engine) Wants(step Step) bool {
	switch step {
	case StepReserve:
		return e.needs.Plan
	case StepAdmitFetch:
		return e.watchesFetches()
	case StepEndFetch:
		return e.needs.FetchLeases
	case StepSettle:
		return e.watchesFetches() || e.needs.Refund || e.needs.Leases
	case StepEndRequest:
		return e.needs.Leases || e.needs.Refund
	default:
		return true
	}
}

// watchesFetches reports whether a request's fetches are counted or recorded.
func (e *Engine) watchesFetches() bool { return len(e.fetchQuotas) > 0 || e.options.Recording }

// prices reports whether operations are priced.
func (e *Engine) prices() bool { return e.needs.Document || e.options.Recording }

// refunds reports whether cost or fields can ever come back under this policy.
func (e *Engine) refunds() bool {
	return e.needs.Refund || e.needs.Refundable && len(e.fetchQuotas) > 0
}
