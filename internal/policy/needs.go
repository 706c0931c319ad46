package policy

import "slices"

// Needs is what a policy must be told about a request, and so what the router must send.
type Needs struct {
	// Document is true when anything reads the operation: a unit, a condition, a dimension, a cap
	// other than batch, or the safelist.
	Document bool
	// Headers is true with trusted_proxies or callers.jwt.
	Headers bool
	// Fetches, Entities, FetchLeases and Leases say that the units fetches, entities,
	// concurrent_fetches and concurrent are used.
	Fetches, Entities, FetchLeases, Leases bool
	// FetchDocument is true when a quota of fetches asks about the client's operation.
	FetchDocument bool
	// Plan is true when fetches are reserved from the query plan.
	Plan bool
	// Refundable is true when cost or fields are counted, and Refund when unused cost comes back.
	Refundable, Refund bool
	// Claims lists the claims in `by` and `when`, and Fields the fields in `when`. Both are sorted.
	Claims, Fields []string
}

// AnyFetch reports whether any unit of a fetch is used.
func (n Needs) AnyFetch() bool { return n.Fetches || n.Entities || n.FetchLeases }

// Needs ignores what is disabled.
func (p *Policy) Needs() Needs {
	n := Needs{Headers: p.Callers.TrustedProxies > 0 || p.Callers.JWT != nil}
	var used [ConcurrentFetches + 1]bool
	for _, q := range p.Quotas {
		if q.Mode == Disabled {
			continue
		}
		if q.NeedsDocument() {
			n.Document = true
			n.FetchDocument = n.FetchDocument || q.CountsFetches
		}
		for _, d := range q.By {
			if d.Kind == ByClaim {
				n.Claims = append(n.Claims, d.Claim)
			}
		}
		q.Walk(func(node *Node) {
			for _, claim := range node.When.Claims {
				n.Claims = append(n.Claims, claim.Name)
			}
			n.Fields = append(n.Fields, node.When.Field...)
			for _, rule := range node.Rules {
				used[rule.Unit] = true
			}
		})
	}
	n.Fetches, n.Entities, n.FetchLeases, n.Leases = used[Fetches], used[Entities], used[ConcurrentFetches], used[Concurrent]
	n.Plan = n.Fetches && p.Graph.ReserveFromPlan
	n.Refundable = used[CostUnits] || used[Fields]
	n.Refund = used[CostUnits] && p.Cost.Refund
	n.Document = n.Document || n.Refundable || p.Mode != Disabled && (p.Graph.Safelist || p.Caps.needDocument())
	n.Claims, n.Fields = sortedSet(n.Claims), sortedSet(n.Fields)
	return n
}

func (c Caps) needDocument() bool {
	return min(c.Depth, c.Height, c.Aliases, c.RootFields, c.Cost) != NoCap
}

// Walk visits the quota's own node and then every override, in the file's order.
func (q *Quota) Walk(visit func(*Node)) {
	q.WalkChains(func(chain []*Node) { visit(chain[len(chain)-1]) })
}

// WalkChains is Walk with each node's ancestors: the chain runs from the quota's own node to the
// one visited, and is valid only during the call.
func (q *Quota) WalkChains(visit func(chain []*Node)) { walk([]*Node{&q.Node}, visit) }

func walk(chain []*Node, visit func([]*Node)) {
	visit(chain)
	overrides := chain[len(chain)-1].Overrides
	for _, override := range overrides {
		walk(append(chain, override), visit)
	}
}

// KeepsBy reports whether the quota keeps separate counts for a kind of dimension.
func (q *Quota) KeepsBy(kind DimensionKind) bool {
	return slices.ContainsFunc(q.By, func(d Dimension) bool { return d.Kind == kind })
}

// NeedsDocument reports whether the quota's when, by or overrides ask about the operation. Its
// units may need the document even if they do not.
func (q *Quota) NeedsDocument() bool {
	needs := q.KeepsBy(ByOperation) || q.KeepsBy(ByKind)
	q.Walk(func(n *Node) { needs = needs || n.When.NeedsDocument() })
	return needs
}

// NeedsDocument reports whether any of the conditions is about the operation.
func (w *When) NeedsDocument() bool {
	return w.Operation != nil || w.Persisted != nil || w.Kind != nil || w.Field != nil || w.CostAbove != nil || w.Introspection != nil
}

// sortedSet sorts values in place and drops the repeats.
func sortedSet(values []string) []string {
	slices.Sort(values)
	return slices.Compact(values)
}
