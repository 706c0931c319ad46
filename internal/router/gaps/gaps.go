// Package gaps lists the parts of a policy that cannot be enforced in one way of running, however the router is wired.
package gaps

import (
	"slices"
	"strconv"
	"strings"

	"graphquota/internal/policy"
)

// Gap is a part of a policy that cannot be enforced.
type Gap struct {
	// Part names it, and At is its place in the policy.
	Part string
	At   policy.Position
	// Cause says why, and what happens instead.
	Cause, Remedy string
	// Severity is an error if going without the part could let in a request that must be kept out.
	Severity policy.Severity
	// OnlyWithToken is true if the gap changes nothing for a request without a bearer token.
	OnlyWithToken bool
}

// List is the gaps of one way of running.
type List struct {
	// Subject is what cannot enforce them.
	Subject string
	Gaps    []Gap
}

// OfHive is for the coprocessor of Hive Router, with these subgraphs behind it.
func OfHive(p *policy.Policy, behind []string) List {
	l := List{Subject: "Hive Router"}
	if l.addChain(p); p.Mode == policy.Disabled {
		return l
	}
	l.addClaims(p, "it sends no claims")
	if p.Graph.SchemaFromRouter {
		l.add(Gap{
			Part: "graph.schema_from_router", At: p.Places["graph.schema_from_router"], Severity: policy.Warning,
			Cause:  "it does not send its supergraph, so only graph.schema is used",
			Remedy: "remove it, and keep the file of graph.schema equal to the router's",
		})
	}
	l.addUnits(p, policy.Error, "it shows neither a subscription's events nor its end", policy.Subscriptions, policy.Events)
	l.addFetches(p, behind, "it has no stage for a fetch from a subgraph")
	for _, unit := range p.Needs().Units {
		if unit.Extension != "" && len(behind) == 0 {
			l.add(Gap{
				Part: "unit " + strconv.Quote(unit.Name), At: unit.At, Severity: policy.Warning,
				Cause: "it drops the extensions of subgraphs, so every request pays its hold", Remedy: "put the subgraph behind the sidecar, with --subgraph",
			})
		}
	}
	return l
}

// OfProxy is for the proxy in front of a server, with these subgraphs behind it.
func OfProxy(p *policy.Policy, behind []string) List {
	l := List{Subject: "the proxy"}
	if l.addChain(p); p.Mode == policy.Disabled {
		return l
	}
	l.addClaims(p, "no router gives it claims")
	if keys := OwnContextKeys(p); len(keys) > 0 {
		l.add(Gap{
			Part: "the context's " + strings.Join(keys, ", "), Severity: policy.Warning,
			Cause: "no router gives it a context, so every request lacks those keys", Remedy: "use claims",
		})
	}
	l.addFetches(p, behind, "it sees no fetch from a subgraph")
	return l
}

// OwnContextKeys lists the keys of a router's context that the policy cannot do without.
func OwnContextKeys(p *policy.Policy) []string {
	if !slices.ContainsFunc(p.Callers.ID, func(source policy.Source) bool { return source.Claim != "" }) {
		return p.ContextKeys()
	}
	// The default sources of an id and a tier name keys of the context too, and fall back on claims.
	defaults := policy.Default().ContextKeys()
	return slices.DeleteFunc(p.ContextKeys(), func(key string) bool { return slices.Contains(defaults, key) })
}

func (l *List) add(gap Gap) { l.Gaps = append(l.Gaps, gap) }

func (l *List) addChain(p *policy.Policy) {
	if p.Chain != nil {
		l.add(Gap{
			Part: "chain", At: p.Places["chain"], Severity: policy.Error,
			Cause:  "only Apollo Router's stages are passed on, so the other coprocessor is never called",
			Remedy: "remove chain from the policy of this router",
		})
	}
}

func (l *List) addClaims(p *policy.Policy, cause string) {
	if p.Callers.JWT == nil && readsClaims(p) {
		l.add(Gap{
			Part: "callers", At: p.Places["callers"], Severity: policy.Warning, OnlyWithToken: true,
			Cause:  cause + ", so every caller with a token is anonymous",
			Remedy: "add callers.jwt, so that the sidecar verifies tokens itself",
		})
	}
}

// addFetches takes the cause that applies if no subgraph is behind the sidecar.
func (l *List) addFetches(p *policy.Policy, behind []string, cause string) {
	for _, quota := range p.Quotas {
		if !quota.CountsFetches || quota.Mode == policy.Disabled {
			continue
		}
		gap := Gap{
			Part: "quota " + strconv.Quote(quota.Name), At: quota.At, Severity: policy.Warning,
			Cause: cause + ", so the quota counts nothing", Remedy: "put the subgraph behind the sidecar, with --subgraph",
		}
		if len(behind) == 0 {
			l.add(gap)
		} else if unseen := namedBeyond(quota, behind); len(unseen) > 0 {
			gap.Cause = "the fetches from " + strings.Join(unseen, ", ") + " do not come through the sidecar, so they are not counted"
			l.add(gap)
		}
	}
	if len(behind) > 0 && p.Needs().Plan {
		l.add(Gap{
			Part: "graph.reserve_from_plan", At: p.Places["graph.reserve_from_plan"], Severity: policy.Warning,
			Cause: "it shows no query plan, so each fetch is charged as it leaves", Remedy: "remove it",
		})
	}
}

// namedBeyond lists the subgraphs that a quota or its overrides are for, other than these.
func namedBeyond(quota *policy.Quota, behind []string) (names []string) {
	quota.Walk(func(n *policy.Node) {
		for _, name := range n.When.Subgraph {
			if !slices.Contains(behind, name) && !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	})
	return names
}

// readsClaims reports whether anything that the policy does depends on a token's claims.
func readsClaims(p *policy.Policy) bool {
	isClaim := func(source policy.Source) bool { return source.Claim != "" }
	// With API keys, and nothing said of a token's id or account, the claims come from records.
	if c := &p.Callers; c.KeyHeader != "" && c.Account == nil && slices.Equal(c.ID, policy.Default().Callers.ID) {
		return false
	}
	needs := p.Needs()
	if len(needs.Claims)+len(needs.Scopes) > 0 || slices.ContainsFunc(slices.Concat(needs.Numbers, p.Callers.Account), isClaim) {
		return true
	}
	// An id that is taken only from the context needs no token.
	return slices.ContainsFunc(p.Callers.ID, isClaim) && (needs.Grants || tellsCallersApart(p))
}

func tellsCallersApart(p *policy.Policy) bool {
	apart := slices.ContainsFunc(p.Quotas, func(q *policy.Quota) bool {
		return q.Mode != policy.Disabled && slices.ContainsFunc([]policy.DimensionKind{policy.ByCaller, policy.ByTier, policy.ByAccount}, q.KeepsBy)
	})
	p.WalkConditions(func(when *policy.When) {
		apart = apart || when.Caller != nil || when.Tier != nil || when.Authenticated != nil
	})
	return apart
}

// Problems is what `check` says of the gaps of the policy in a file.
func (l List) Problems(file string) (problems policy.Problems) {
	for _, gap := range l.Gaps {
		problems = append(problems, policy.Problem{
			File: file, Position: gap.At, Severity: gap.Severity,
			Message: l.Subject + " cannot enforce " + gap.Part + ": " + gap.Cause, Remedy: gap.Remedy,
		})
	}
	return problems
}

// Names lists the parts that a request goes without.
func (l List) Names(hasToken bool) string {
	var parts []string
	for _, gap := range l.Gaps {
		if hasToken || !gap.OnlyWithToken {
			parts = append(parts, gap.Part)
		}
	}
	return strings.Join(parts, ", ")
}
