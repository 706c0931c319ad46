package limiter

import (
	"context"
	"errors"
	"slices"
	"time"

	"graphquota/internal/accounts/grants"
	"graphquota/internal/caller"
	"graphquota/internal/graphql/operation"
	"graphquota/internal/policy"
	"graphquota/internal/store/counter"
)

// Lookup names the counts of one caller, for an operator. Counts are found by their `by` values, so
// those of a quota that is kept by more than the caller are found only if the other values are given.
type Lookup struct {
	Caller    caller.Caller
	Operation string
	Subgraph  string
	// Quota is empty for all quotas, and Rule for all of a quota's rules. That is a name such as
	// allowance.cost.1mo, or cost/1mo.
	Quota, Rule string
	// Plan says how the caller's tier and claims are known.
	Plan Plan
	// AllOperations also lists the unused rules that only some of the caller's operations meet.
	AllOperations bool
	// Pending is a change of grants that the limits are to be shown with, though it has not been made.
	Pending grants.Pending
}

// Balances is what one caller has used.
type Balances struct {
	Lines []BalanceLine `json:"balances"`
	// Unknown lists the quotas that were left out for want of a `by` value.
	Unknown []string `json:"unknown_quotas"`
	Plan    Plan     `json:"plan,omitzero"`
	// BlockedBy is the ID of a grant that refuses every request, whatever is left. The admin API sets it.
	BlockedBy string `json:"blocked_by,omitempty"`
	// AddressBlockedBy is the ID of a grant that blocks the address of the caller's last request. The admin API sets it.
	AddressBlockedBy string `json:"address_blocked_by,omitempty"`
}

// BalanceLine is the state of one count.
type BalanceLine struct {
	Quota string `json:"quota"`
	Rule  string `json:"rule"`
	// Line is where the rule stands in the policy file.
	Line  int    `json:"line"`
	Key   string `json:"key"`
	Limit int64  `json:"limit"`
	// Rate is what a token bucket regains in each window. Limit is then the bucket's size.
	Rate int64 `json:"rate,omitempty"`
	// Overage is how much a month admits past the limit. Remaining includes it.
	Overage          int64 `json:"overage,omitempty"`
	UnlimitedOverage bool  `json:"unlimited_overage,omitempty"`
	Remaining        int64 `json:"remaining"`
	// Reset is the seconds until more is available.
	Reset int64 `json:"reset"`
	// Shared is false for a count that only this replica keeps.
	Shared bool `json:"shared"`
	// InForce is true for a rule that the caller's next query would meet. The others belong to
	// overrides through which the caller has come before.
	InForce bool `json:"in_force"`
	// Shadow is true for a quota that refuses nothing.
	Shadow bool `json:"shadow,omitempty"`
	// ResetAt is the end of a fixed window, or else when more is available. Concurrency has none.
	ResetAt time.Time `json:"reset_at,omitzero"`
	// Used may be over the limit, with overage or if that has been lowered.
	Used int64 `json:"used"`
	// From names the claim or context key that gives the limit, and Grants the grants that change it.
	From   string   `json:"from,omitempty"`
	Grants []string `json:"grants,omitempty"`
	// LoweredTo is the percentage of the limit that adapt has left, and UpTo that which the caller's priority may
	// use. Limit has both. Each is zero if it takes nothing off.
	LoweredTo float64 `json:"lowered_to,omitempty"`
	UpTo      float64 `json:"up_to,omitempty"`
	// LoweredBecause says why adapt last lowered the limit, as part of a sentence. The sidecar sets it.
	LoweredBecause string `json:"lowered_because,omitempty"`
	// Share is set for a fair quota. Limit and Used are then everyone's, and Remaining is the member's.
	Share *Share `json:"share,omitempty"`
	// Unavailable is true if the store did not answer.
	Unavailable bool `json:"unavailable,omitempty"`
	// PlanUnknown is true if the quota's limits depend on a plan that is not known. Then only Used is a
	// fact about the caller, and no line of the quota is InForce.
	PlanUnknown bool `json:"plan_unknown,omitempty"`

	// Spec is the rule in the policy.
	Spec *policy.Rule `json:"-"`
	// Applies is true if any operation of the caller may meet the rule, and not only a plain query.
	Applies bool `json:"-"`
}

// Share is one member's part of a fair quota.
type Share struct {
	Member string `json:"member"`
	Used   int64  `json:"used"`
	// Spent is true if the quota has room, but not for this member.
	Spent bool `json:"spent"`
}

// Balances lists the counts that a caller has drawn on, and those that its next request would meet.
// It cannot open the store's circuit breaker.
func (l *Limiter) Balances(ctx context.Context, now time.Time, lookup Lookup) Balances {
	b := Bill{terms: l.termsOfLookup(&lookup, now)}
	balances := Balances{Lines: []BalanceLine{}, Unknown: l.billLookup(&b, &lookup), Plan: lookup.Plan}
	l.look(ctx, now, &b)
	s := lookup.subject(operation.Query)
	for item, charge := range b.all() {
		r := item.rule
		line := BalanceLine{
			Quota: r.quota.spec.Name, Rule: r.Name, Line: r.Spec.At.Line, Key: charge.Subject, Limit: charge.Rule.Capacity(),
			Remaining: charge.Remaining, Reset: WholeSeconds(charge.Reset), Unavailable: charge.Source >= counter.FailedOpen,
			Shared:  r.quota.spec.Scope == policy.ForEnvironment && charge.Source != counter.CountedLocally,
			InForce: slices.Contains(r.quota.rulesFor(s), r), Shadow: r.quota.shadow(),
			Used: charge.Used, Grants: item.granted.IDs(charge.Start), Spec: r.Spec,
		}
		line.Applies = line.InForce || r.mayBeMet(&lookup)
		line.LoweredTo, line.UpTo = float64(item.cut.factor)/100, float64(item.cut.upTo)/100
		if charge.Rule.Algorithm == counter.TokenBucket {
			line.Rate = charge.Rule.Limit
		}
		if _, resetAt := windowOf(charge, now); !line.Unavailable && !resetAt.IsZero() {
			line.ResetAt = NextSecond(resetAt).UTC()
		}
		if from := r.Spec.LimitFrom; !from.IsZero() {
			line.From = policy.DescribeSource(from)
		}
		if rule := inForce(charge); rule.Monthly() {
			line.Limit, line.Overage, line.UnlimitedOverage = rule.Limit, rule.Capacity()-rule.Limit, rule.Overage.Unlimited()
		}
		used := charge.Used
		if charge.Rule.Fair() {
			spent := !line.Unavailable && charge.Remaining == 0 && charge.Used < charge.Rule.Limit
			line.Limit, line.Share, used = charge.Rule.Limit, &Share{charge.Member, charge.MemberUsed, spent}, charge.MemberUsed
		}
		// A caller whose account was not given may have none, and is then counted by itself.
		if (line.InForce || line.Applies && lookup.AllOperations) && !slices.Contains(balances.Unknown, line.Quota) || used > 0 {
			balances.Lines = append(balances.Lines, line)
		}
	}
	balances.Lines = l.withholdVerdicts(&lookup, balances.Lines)
	return balances
}

// Reset forgets a caller's counts, in the store and in this replica's memory, and names their quotas.
// It leaves alone the counts that other callers share, and months unless the lookup names their quota.
func (l *Limiter) Reset(ctx context.Context, lookup Lookup) (quotas []string, err error) {
	b := Bill{terms: terms{caller: &lookup.Caller}}
	l.billLookup(&b, &lookup)
	if lookup.Quota == "" {
		all := b
		b = Bill{terms: all.terms}
		for item, charge := range all.all() {
			if !charge.Rule.Monthly() {
				b.add(item.rule, item.subject, keyOf(charge), 0, counter.Look)
			}
		}
	}
	for item, charge := range b.all() {
		quotas = append(quotas, item.rule.quota.spec.Name)
		if charge.Member != "" && item.rule.quota.personal {
			b.add(item.rule, item.subject, countKey{key: charge.Subject}, 0, counter.Look) // The total is the caller's too.
		}
	}
	slices.Sort(quotas)
	return slices.Compact(quotas), l.reset(ctx, &b)
}

// look answers a bill of any size, and spends nothing.
func (l *Limiter) look(ctx context.Context, now time.Time, b *Bill) {
	for scope := range b.scopes {
		if part := &b.scopes[scope]; len(part.charges) > 0 && counter.Lookup(ctx, l.store(policy.Scope(scope)), now, part.charges) != nil {
			part.answerByOnFailure()
		}
	}
}

func (l *Limiter) reset(ctx context.Context, b *Bill) (err error) {
	for scope := range b.scopes {
		if charges := b.scopes[scope].charges; len(charges) > 0 {
			err = errors.Join(err, l.store(policy.Scope(scope)).Reset(ctx, charges))
		}
	}
	return err
}

// billLookup looks at every count that could be the caller's, whichever override it came through,
// and returns the names of the quotas for which it cannot tell.
func (l *Limiter) billLookup(b *Bill, lookup *Lookup) (unknown []string) {
	unknown = []string{}
	for _, q := range slices.Concat(l.requestQuotas, l.fetchQuotas) {
		spec, s := q.spec, lookup.subject(operation.Query)
		if !q.personal && (spec.Fair == nil || !spec.Fair.Personal()) || lookup.Quota != "" && lookup.Quota != spec.Name {
			continue
		}
		lacks := slices.Concat(spec.Lacks(s), spec.MemberLacks(s))
		if lookup.namesOnlyAccount() && usesCaller(spec) {
			lacks = append(lacks, policy.Dimension{Kind: policy.ByCaller})
		}
		if len(lacks) > 0 {
			unknown = append(unknown, spec.Name)
		}
		if slices.ContainsFunc(lacks, func(d policy.Dimension) bool { return d.Kind != policy.ByAccount }) {
			continue
		}
		for _, kind := range []operation.Kind{operation.Query, operation.Mutation, operation.Subscription} {
			s = lookup.subject(kind)
			b.addReachable(q, &spec.Node, s, countKey{spec.Key(s), spec.Member(s)}, lookup.Rule)
		}
	}
	return unknown
}

func (b *Bill) addReachable(q *quota, node *policy.Node, s policy.Subject, c countKey, ruleName string) {
	if node.When.NamesOthers(b.terms.caller) {
		return
	}
	for _, r := range q.rules[node.Number] {
		// Of the rules that share a count, the one in force or else the first stands for it.
		if scope := &b.scopes[q.spec.Scope]; b.position(scope, ruleCount{r.written.ID, c}) == len(scope.items) && r.isNamed(ruleName) {
			b.add(r.asInForce(s), s, c, 0, counter.Look)
		}
	}
	for _, override := range node.Overrides {
		b.addReachable(q, override, s, c, ruleName)
	}
}

// namesOnlyAccount tells a lookup by account from one for the anonymous callers, who have no id either.
func (l *Lookup) namesOnlyAccount() bool {
	c := &l.Caller
	return c.Account != "" && !c.Authenticated() && c.Tier != caller.AnonymousTier
}

func usesCaller(q *policy.Quota) bool {
	byCaller := func(d policy.Dimension) bool { return d.Kind == policy.ByCaller }
	return slices.ContainsFunc(q.By, byCaller) || q.Fair != nil && slices.ContainsFunc(q.Fair.By, byCaller)
}

// anyCaller is the id under which a lookup by account is matched, so that it meets the conditions that
// the account's authenticated callers do. No policy names it.
const anyCaller = "\x00"

func (l *Lookup) subject(kind operation.Kind) policy.Subject {
	who := l.Caller
	if l.namesOnlyAccount() {
		who.ID = anyCaller
	}
	return policy.Subject{Caller: &who, Operation: &operation.Facts{Kind: kind, Name: l.Operation}, Subgraph: l.Subgraph}
}
