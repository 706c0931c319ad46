package policy

import (
	"slices"

	"graphquota/internal/caller"
	"graphquota/internal/graphql/operation"
)

// Needs is what a policy must be told about a request, and so what the router must send.
type Needs struct {
	// Document is true when anything reads the operation: a unit, a condition, a dimension, a cap
	// other than batch, the safelist, history, or what responses say of cost.
	Document bool
	// Headers is true with trusted_proxies, callers.jwt or callers.api_keys.
	Headers bool
	// Fetches, Entities, FetchLeases and Leases say that the units fetches, entities,
	// concurrent_fetches and concurrent are used.
	Fetches, Entities, FetchLeases, Leases bool
	// Subscriptions and Events say that those units are used.
	Subscriptions, Events bool
	// FetchDocument is true when a quota of fetches asks about the client's operation.
	FetchDocument bool
	// AdaptsRequests and AdaptsFetches are true when a quota adapts to how those end.
	AdaptsRequests, AdaptsFetches bool
	// Plan is true when fetches are reserved from the query plan.
	Plan bool
	// Refundable is true when cost, fields or reported units are counted, and Refund when unused cost comes back.
	Refundable, Refund bool
	// Surcharge is true when a response may cost more than its estimate.
	Surcharge bool
	// Units lists the policy's own units that are counted. HeaderReports and ExtensionReports say where those are reported.
	Units                           []*ReportedUnit
	HeaderReports, ExtensionReports bool
	// Returns lists the fields whose uses come back under free_if_returned.
	Returns []operation.ReturnRule
	// Schema is true when the schema comes from the router.
	Schema bool
	// CostHeader, CostExtension and Quotes are what responses tell a client of cost.
	CostHeader, CostExtension, Quotes bool
	Grants, History                   bool
	// ExactAddress is true when the /64 of an IPv6 client is not enough.
	ExactAddress bool
	// Claims and Context list the claims and the keys of the context in `by` and `when`. Scopes, Fields
	// and Subgraphs list those in `when`. All are sorted.
	Claims, Context, Scopes, Fields, Subgraphs []string
	// Numbers lists the sources of limits, overages and calendars.
	Numbers []Source
	// Arguments lists the arguments that quotas are kept by.
	Arguments []operation.ArgumentKey
}

// AnyFetch reports whether any unit of a fetch is used.
func (n Needs) AnyFetch() bool { return n.Fetches || n.Entities || n.FetchLeases }

// CountsStreams reports whether any unit of a subscription is used.
func (n Needs) CountsStreams() bool { return n.Subscriptions || n.Events }

// EndsStreams reports whether an open subscription can be ended: for its events, or by a block.
func (n Needs) EndsStreams() bool { return n.Events || n.Grants }

// Needs ignores the quotas and caps that are disabled.
func (p *Policy) Needs() Needs {
	n := Needs{
		Headers: p.Callers.TrustedProxies > 0 || p.Callers.JWT != nil || p.Callers.KeyHeader != "", Schema: p.Graph.SchemaFromRouter,
		CostHeader: p.Responses.Cost >= CostInHeader, CostExtension: p.Responses.Cost == CostInExtensions, Quotes: p.Responses.Quotes,
		Grants: p.Accounts.Grants, History: p.Accounts.History > 0, ExactAddress: p.Accounts.Grants,
	}
	used := map[Unit]bool{}
	for _, q := range p.Quotas {
		if q.Mode != Disabled {
			n.addQuota(q, used)
		}
	}
	if p.Mode != Disabled {
		n.Document = n.Document || p.ScreensOperations()
		p.walkScreens(func(w *When) { w.addNeeds(&n) })
	}
	n.Fetches, n.Entities, n.FetchLeases, n.Leases = used[Fetches], used[Entities], used[ConcurrentFetches], used[Concurrent]
	n.Subscriptions, n.Events = used[Subscriptions], used[Events]
	n.Document = n.Document || n.CountsStreams()
	n.Plan = n.Fetches && p.Graph.ReserveFromPlan
	n.Refundable = used[CostUnits] || used[Fields]
	n.Refund = (used[CostUnits] || n.History) && p.Cost.Refund
	n.addOutcomes(p, used)
	n.Document = n.Document || n.Refundable || n.History || n.CostHeader || n.Quotes
	for _, list := range []*[]string{&n.Claims, &n.Context, &n.Scopes, &n.Fields, &n.Subgraphs} {
		*list = sortedSet(*list)
	}
	return n
}

func (n *Needs) addQuota(q *Quota, used map[Unit]bool) {
	if q.NeedsDocument() {
		n.Document = true
		n.FetchDocument = n.FetchDocument || q.CountsFetches
	}
	for _, d := range q.dimensions() {
		if add := dimensionKinds[d.Kind].needs; add != nil {
			add(d, n)
		}
	}
	if q.Adapt != nil {
		n.AdaptsRequests, n.AdaptsFetches = n.AdaptsRequests || !q.CountsFetches, n.AdaptsFetches || q.CountsFetches
	}
	q.WalkConditions(func(w *When) { w.addNeeds(n) })
	q.Walk(func(node *Node) {
		for i := range node.Rules {
			rule := &node.Rules[i]
			used[rule.Unit] = true
			n.addArguments(q, rule)
			n.addReturns(q, rule)
			for _, source := range q.Sources(rule) {
				if !slices.Contains(n.Numbers, source) {
					n.Numbers = append(n.Numbers, source)
				}
			}
		}
	})
}

// walkScreens visits the conditions of the caps and of the safelist.
func (p *Policy) walkScreens(visit func(*When)) {
	for _, override := range p.CapOverrides {
		visit(&override.When)
	}
	if p.Graph.SafelistExcept != nil {
		visit(p.Graph.SafelistExcept)
	}
}

// WalkConditions visits every `when` of the policy and every `not` in one, disabled or not: those of
// the quotas in the file's order, then those of the caps and the safelist.
func (p *Policy) WalkConditions(visit func(*When)) {
	for _, q := range p.Quotas {
		q.WalkConditions(func(w *When) { w.Walk(visit) })
	}
	p.walkScreens(func(w *When) { w.Walk(visit) })
}

// ContextKeys lists, sorted, every key of the router's context that the policy reads: for a caller's
// id, tier or account, in a condition or a key, or as a limit or a day.
func (p *Policy) ContextKeys() []string {
	needs := p.Needs()
	keys := needs.Context
	for _, source := range slices.Concat(p.Callers.ID, p.Callers.Tier, p.Callers.Account, needs.Numbers) {
		if source.Context != "" {
			keys = append(keys, source.Context)
		}
	}
	return sortedSet(keys)
}

// CallerSettings says what a caller.Resolver must find.
func (p *Policy) CallerSettings() caller.Settings {
	needs := p.Needs()
	s := caller.Settings{
		ID: p.Callers.ID, Tier: p.Callers.Tier, Account: p.Callers.Account, TrustedProxies: p.Callers.TrustedProxies,
		ExactAddress: needs.ExactAddress, Claims: needs.Claims, Scopes: needs.Scopes, Numbers: needs.Numbers,
		Context: map[string][]string{},
	}
	named := map[string][]string{}
	p.WalkConditions(func(w *When) {
		s.Tiers = append(s.Tiers, w.Tier...)
		for _, c := range w.Context {
			named[c.Key] = append(named[c.Key], c.Digests...)
		}
	})
	for _, key := range needs.Context {
		s.Context[key] = sortedSet(named[key])
	}
	return s
}

// sortedSet sorts values in place and drops the repeats.
func sortedSet(values []string) []string {
	slices.Sort(values)
	return slices.Compact(values)
}
