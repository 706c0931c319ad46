package lint

import (
	"cmp"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"graphquota/internal/caller"
	"graphquota/internal/policy"
	"graphquota/internal/policy/yamltree"
)

// clientKeys are the starts of the router's context keys whose values the client chooses.
var clientKeys = []string{
	"apollo::telemetry::client_", "apollo_telemetry::client_", "apollo::supergraph::operation_", "operation_name", "apollo::apq::",
}

func (l *linter) settings() {
	p := l.Policy
	l.sources(p.Places["callers.id"], p.Callers.ID...)
	l.sources(p.Places["callers.tier"], p.Callers.Tier...)
	l.sources(p.Places["callers.account"], p.Callers.Account...)
	if slices.ContainsFunc(p.Callers.JWT, func(from caller.Provider) bool { return inTheClear(from.JWKS) }) {
		l.warn(cmp.Or(p.Places["callers.jwt.jwks"], p.Places["callers.jwt"]), "the key set is fetched over plain HTTP, so anyone on the way can add a key", "use https")
	}
	if p.Graph.TrustOperationNames {
		l.warn(p.Places["graph.trust_operation_names"], "clients choose operation names, so renaming an operation escapes a quota on it",
			"use graph.persisted_queries, or match on field or cost_above, unless every client is trusted")
	}
	if p.Mode == policy.Disabled {
		return
	}
	if at, priced := firstUseOfCost(p); priced && !l.hasSchema() {
		l.warn(at, "without a schema, a list that nothing slices is priced as one object", "set graph.schema")
	}
	needs := p.Needs()
	if p.Graph.SchemaFromRouter && l.Schema == nil && slices.ContainsFunc(needs.Fields, func(field string) bool { return !policy.IsRootField(field) }) {
		l.warn(p.Places["graph.schema_from_router"], "until the router's schema has arrived, and in offline commands, fields below the root are not recognised",
			"set graph.schema as well")
	}
	if at, written := p.Places["cost.requires"]; written && p.Cost.Requires && !l.hasSchema() {
		l.warn(at, "requires has no effect without a supergraph", "set graph.schema or graph.schema_from_router")
	}
	if p.Cost.Refund && !needs.Refund {
		l.warn(p.Places["cost.refund"], "refund has no effect, since no rule counts cost", "add such a rule, or remove it")
	}
	if p.Graph.ReserveFromPlan && !needs.Plan {
		l.warn(p.Places["graph.reserve_from_plan"], "reserve_from_plan has no effect, since no rule counts fetches", "add such a rule, or remove it")
	}
}

// sources warns of keys of the context that the client fills.
func (l *linter) sources(at policy.Position, sources ...policy.Source) {
	for _, source := range sources {
		if slices.ContainsFunc(clientKeys, func(start string) bool { return strings.HasPrefix(source.Context, start) }) {
			l.warn(at, fmt.Sprintf("the client chooses %s, and with it its own quota", yamltree.Quote(source.Context)),
				"use a claim of the validated token")
		}
	}
}

// inTheClear reports whether a location is fetched from another machine without TLS.
func inTheClear(location string) bool {
	u, err := url.Parse(location)
	if err != nil || u.Scheme != "http" || u.Hostname() == "localhost" {
		return false
	}
	address, err := netip.ParseAddr(u.Hostname())
	return err != nil || !address.IsLoopback()
}

func firstUseOfCost(p *policy.Policy) (at policy.Position, used bool) {
	for _, setting := range []struct {
		key  string
		used bool
	}{
		{"caps.cost", p.Caps.Cost != policy.NoCap}, {"caps.overrides", p.AnyCaps().Cost != policy.NoCap}, {"accounts.history", p.Accounts.History > 0},
		{"responses.cost", p.Responses.Cost != policy.CostNotReported}, {"responses.quotes", p.Responses.Quotes},
	} {
		if setting.used {
			return p.Places[setting.key], true
		}
	}
	for _, q := range p.Quotas {
		q.Walk(func(n *policy.Node) {
			_, counted := costCapacity(n)
			if !used && q.Mode != policy.Disabled && (counted || n.When.CostAbove != nil) {
				at, used = n.At, true
			}
		})
	}
	return at, used
}
