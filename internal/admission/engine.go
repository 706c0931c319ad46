// Package admission takes a request through its life. It knows no router and no wire format: every
// transport, and `explain`, `test` and `replay`, call the same steps.
//
// A request passes these steps, of which only the first is always taken:
//
//	Admit       checks the caller, prices the operations and charges them   admit.go
//	PriceLate   does that for one operation whose text was not known yet    admit.go
//	Reserve     charges the fetches of a query plan                         fetch.go
//	AdmitFetch  charges one fetch, and EndFetch frees its leases            fetch.go
//	Settle      corrects one operation, and frees its leases                settle.go
//	EndRequest  frees the request's leases                                  settle.go
//	Deliver     charges an event of a subscription, or ends that            stream.go
//
// An open subscription also has KeepSubscription from time to time, and EndSubscription at last.
//
// Each step returns a [Result], whose [Ticket] the transport carries to the next step. The first two share
// the one path from priced operations to a verdict, which is in decide.go.
package admission

import (
	"cmp"
	"fmt"
	"time"

	"graphquota/internal/accounts/records"
	"graphquota/internal/caller"
	"graphquota/internal/limiter"
	"graphquota/internal/limiter/adapt"
	"graphquota/internal/overload"
	"graphquota/internal/policy"
	"graphquota/internal/policy/config"
	"graphquota/internal/pricing"
)

// Options are the parts of an engine that outlive a policy.
type Options struct {
	limiter.Options
	// Outcomes, unless nil, is told how requests and fetches end, for the quotas that adapt.
	Outcomes *adapt.Controller
	// Tokens is for a policy that has callers.jwt.
	Tokens caller.Tokens
	// Previous is the engine that this one replaces, whose routers' schemas it takes over.
	Previous *Engine
	// Recording has every operation priced, whatever the policy needs. It refuses nothing more.
	Recording bool
	// MayGoUnsent is for a transport that can fail to reach the server, and then has the cost given back.
	MayGoUnsent bool
	// FollowsStreams is for a simulation that follows every subscription itself, whatever its transport can do.
	FollowsStreams bool
	Observers      []Observer
	// OnPanic, if set, is told of a panic that the engine recovers from, on the goroutine that had it.
	OnPanic func(cause error)
}

// Engine applies one version of a policy. It keeps no counts of its own, so a reload is a new
// engine on the same stores. It is safe for concurrent use.
type Engine struct {
	policy   *policy.Policy
	needs    policy.Needs
	resolver *caller.Resolver
	schemas  *pricing.Schemas
	limiter  *limiter.Limiter
	modes    modes
	patience time.Duration
	options  Options
	// billsByOperation is true if a month's count of requests depends on the operation.
	billsByOperation bool
}

// modes says how strictly the policy treats what the sidecar could not look into. Each is the strongest
// mode among the parts of the policy that would have looked. Enforce is the lowest number.
type modes struct {
	// request covers everything, document what needs the operation priced, and fetch the quotas of fetches.
	request, document, fetch policy.Mode
	// stream covers the rules of subscriptions and events.
	stream policy.Mode
}

// New returns the engine of a configuration.
func New(c *config.Config, options Options) *Engine {
	if options.OnPanic == nil {
		options.OnPanic = func(error) {}
	}
	priced := pricing.Options{Recording: options.Recording, OnPanic: options.OnPanic}
	if options.Previous != nil {
		priced.Previous, options.Previous = options.Previous.schemas, nil
	}
	p := c.Policy
	e := &Engine{
		policy: p, needs: p.Needs(), resolver: caller.NewResolver(p.CallerSettings()), schemas: pricing.NewSchemas(c, priced),
		limiter: limiter.New(p, options.Options), options: options,
	}
	e.modes = e.strongestModes()
	for rule := range e.limiter.Rules() {
		if rule.Spec.Unit == policy.Concurrent {
			e.patience = max(e.patience, rule.Spec.Per)
		}
		e.billsByOperation = e.billsByOperation || rule.BillsRequests() && rule.NeedsDocument()
	}
	e.patience = cmp.Or(e.patience, time.Minute)
	return e
}

func (e *Engine) strongestModes() modes {
	p, m := e.policy, modes{policy.Disabled, policy.Disabled, policy.Disabled, policy.Disabled}
	if p.ScreensOperations() || e.needs.History {
		m.document = p.Mode
	}
	if p.AnyCaps().Batch != policy.NoCap || e.needs.Grants {
		m.request = p.Mode
	}
	for rule := range e.limiter.Rules() {
		quota := rule.Quota()
		m.request = min(m.request, quota.Mode)
		if rule.NeedsDocument() {
			m.document = min(m.document, quota.Mode)
		}
		if rule.Spec.Unit.OfStream() {
			m.stream = min(m.stream, quota.Mode)
		}
		if quota.CountsFetches {
			m.fetch = min(m.fetch, quota.Mode)
		}
	}
	m.request = min(m.request, m.document)
	return m
}

// Policy is the policy that the engine applies.
func (e *Engine) Policy() *policy.Policy { return e.policy }

// Needs is what the policy must be told about a request.
func (e *Engine) Needs() *policy.Needs { return &e.needs }

// Schemas has the pricers with which a transport opens a request, and measures a response.
func (e *Engine) Schemas() *pricing.Schemas { return e.schemas }

// Limiter answers operators' questions about counts.
func (e *Engine) Limiter() *limiter.Limiter { return e.limiter }

// WatchesFetches reports whether a request's fetches are counted, recorded or read for reports.
func (e *Engine) WatchesFetches() bool {
	return e.limiter.FetchQuotas() > 0 || e.options.Recording || e.needs.Reports()
}

// RequiresPrice reports whether an operation that cannot be priced is refused.
func (e *Engine) RequiresPrice() bool { return e.modes.document == policy.Enforce }

// RequiresStreams reports whether a subscription that cannot be followed is refused.
func (e *Engine) RequiresStreams() bool { return e.modes.stream == policy.Enforce }

// Patience is how long a request whose client has gone is still waited for: the longest lease of a request, or
// else a minute.
func (e *Engine) Patience() time.Duration { return e.patience }

// refunds reports whether cost, fields or holds can ever come back under this policy.
func (e *Engine) refunds() bool {
	return e.needs.Corrects() || e.needs.Refundable && (e.limiter.FetchQuotas() > 0 || e.options.MayGoUnsent)
}

// Identify says who sent a request, and why it is anonymous if it brought credentials. Its Authorization header,
// which may be empty, is verified unless the evidence has claims. The call takes that caller's turns from now on.
func (e *Engine) Identify(call *Call, evidence caller.Evidence, authorization string) (caller.Caller, caller.Reason) {
	call.mayBeBlocked = true
	if tokens := e.options.Tokens; tokens != nil && authorization != "" && !evidence.Claims.Present() {
		evidence.Claims, evidence.TokenFault = tokens.Verify(call.Context, authorization, call.Now, call.Work.WaitEnd())
	}
	who, why := e.resolver.Identify(evidence, e.records())
	call.Work.Identify(OwnerOf(&who))
	return who, why
}

// records is nil, and so empty, while they are off or not yet loaded.
func (e *Engine) records() *records.Set {
	if !e.policy.Accounts.Records || e.options.Records == nil {
		return nil
	}
	return e.options.Records()
}

// ApplyRecord brings a caller who was identified earlier up to date with its account's record.
func (e *Engine) ApplyRecord(c *caller.Caller) {
	if record, found := e.records().OfAccount(c.Account); found {
		e.resolver.Apply(c, record)
	}
}

// OwnerOf says whose turns a caller's heavy work takes.
func OwnerOf(c *caller.Caller) overload.Owner {
	if c.Authenticated() {
		return overload.Owner{Name: c.ID}
	}
	return overload.Owner{Name: c.Address, Anonymous: true}
}

// recoverFrom is deferred by a goroutine, whose panic would otherwise end the process.
func (e *Engine) recoverFrom(work string) {
	if cause := recover(); cause != nil {
		e.options.OnPanic(fmt.Errorf("%s: %v", work, cause))
	}
}
