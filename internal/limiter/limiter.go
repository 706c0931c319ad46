// Package limiter applies a policy's quotas. It finds the rules that an operation or a fetch meets,
// resolves their limits for the caller, and charges, checks, adjusts and releases their counts.
//
// Start a [Bill] with [Limiter.NewBill], add operations or fetches to it, and charge it. The answer is a
// [Verdict]. The package knows nothing of requests, routers or replies.
package limiter

import (
	"context"
	"iter"
	"maps"
	"slices"
	"time"

	"graphquota/internal/accounts/grants"
	"graphquota/internal/accounts/records"
	"graphquota/internal/overload"
	"graphquota/internal/policy"
	"graphquota/internal/store/counter"
)

// Options are the parts of a limiter that outlive a policy.
type Options struct {
	// Instance keeps the counts of for_instance, and Environment those of for_environment.
	Instance    counter.LocalStore
	Environment counter.Store
	// InstanceID tells this process from its replicas, whose memory it cannot refund.
	InstanceID string
	// Grants returns the grants in force. It is nil if there can be none.
	Grants func() *grants.Set
	// Records does the same for the account records. They reach the limiter through the callers that they describe.
	Records func() *records.Set
	// Factors is nil if no limit is ever lowered.
	Factors Factors
}

// Limiter applies the quotas of one version of a policy. It keeps no counts of its own, so a reload is a
// new limiter on the same stores. It is safe for concurrent use.
type Limiter struct {
	options                    Options
	requestQuotas, fetchQuotas []*quota
	requestIndex, fetchIndex   policy.Index
	// rules is keyed by Rule.ID, and heirs by the former IDs of the months that a rule has taken over.
	rules, heirs map[string]*Rule
	// history is nil unless the policy keeps one.
	history *counter.Rule
}

// New returns the limiter of a policy.
func New(p *policy.Policy, options Options) *Limiter {
	l := &Limiter{options: options, rules: map[string]*Rule{}, heirs: map[string]*Rule{}}
	if !p.Accounts.Grants {
		l.options.Grants = nil
	}
	if p.Accounts.History > 0 {
		l.history = counter.HistoryRule(p.Accounts.History)
	}
	for _, spec := range p.Quotas {
		switch {
		case spec.Mode == policy.Disabled:
		case spec.CountsFetches:
			l.fetchQuotas = append(l.fetchQuotas, compileQuota(p, spec, l.rules))
		default:
			l.requestQuotas = append(l.requestQuotas, compileQuota(p, spec, l.rules))
		}
	}
	for _, id := range slices.Sorted(maps.Keys(l.rules)) {
		for _, former := range l.rules[id].Spec.Former {
			l.heirs[former] = l.rules[id]
		}
	}
	l.requestIndex, l.fetchIndex = indexQuotas(l.requestQuotas), indexQuotas(l.fetchQuotas)
	return l
}

// Rules yields the rules of the quotas that are not disabled, in no order.
func (l *Limiter) Rules() iter.Seq[*Rule] { return maps.Values(l.rules) }

// FetchQuotas is the number of quotas that each fetch is matched against.
func (l *Limiter) FetchQuotas() int { return len(l.fetchQuotas) }

func (l *Limiter) store(scope policy.Scope) counter.Store {
	if scope == policy.ForInstance {
		return l.options.Instance
	}
	return l.options.Environment
}

// Call is the time and the deadline under which bills are charged. One goroutine uses it.
type Call struct {
	Context context.Context
	// Now moves on only if the call has had to wait.
	Now  time.Time
	Work *overload.Work

	// first is the memory of the call's first bill, so that a call that is reused allocates none.
	first  Bill
	latest *Bill
}

// NewCall returns a call without a deadline.
func NewCall(ctx context.Context, now time.Time) *Call {
	return &Call{Context: ctx, Now: now, Work: &overload.Work{}}
}

// Reuse makes this another call. The bills and verdicts of the earlier one are no longer valid.
func (c *Call) Reuse(ctx context.Context, now time.Time, work *overload.Work) {
	c.Context, c.Now, c.Work, c.latest = ctx, now, work, nil
}

// CatchUp brings Now up to date, if the call may have waited.
func (c *Call) CatchUp() {
	if c.Work.MayHaveWaited() {
		c.Now = time.Now()
	}
}
