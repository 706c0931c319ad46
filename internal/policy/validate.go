package policy

import (
	"fmt"
	"slices"
	"strings"

	"graphquota/internal/policy/yamltree"
)

// validation checks the rules that span several keys. It asks the file, not the policy, whether a
// prerequisite is there, so that one bad value is not reported again at everything that needs it.
type validation struct {
	value
	policy *Policy
}

func validate(root value, p *Policy) {
	v := validation{root, p}
	if p.Graph.Safelist && !v.hasManifest() {
		v.in.fail(place(v.Entry("graph", "safelist").Key), "safelist needs a manifest", "set graph.persisted_queries")
	}
	shared := v.Entry(ForEnvironment.String())
	if shared.Key != nil && len(shared.Value.Entries) > 0 && !v.attempts("store", []string{"store"}) {
		v.in.fail(place(shared.Key), "for_environment needs a store", "add store: {url: redis://HOST:PORT}, or store: {url: memory} for a single replica")
	}
	lines := map[string]int{}
	for _, q := range p.Quotas {
		if first, taken := lines[q.Name]; taken {
			v.in.fail(q.At, fmt.Sprintf("a quota named %s is already on line %d", yamltree.Quote(q.Name), first), "rename one: names are unique across both scopes")
		}
		lines[q.Name] = q.At.Line
		v.quota(q)
	}
	// A file that was cut short must not pass for one that lifts every limit.
	if len(v.in.problems) == 0 && !p.hasLimits() && p.Mode != Disabled {
		v.fail("the policy limits nothing", "add a rule or a cap, or say mode: disabled if that is meant")
	}
}

func (p *Policy) hasLimits() bool {
	found := p.Caps != noCaps || p.Graph.Safelist
	for _, q := range p.Quotas {
		q.Walk(func(n *Node) { found = found || len(n.Rules) > 0 })
	}
	return found
}

func (v validation) hasManifest() bool { return v.Get("graph", "persisted_queries") != nil }

// failAt reports a problem at a key of a quota or an override.
func (v validation) failAt(n *Node, path []string, message, remedy string) {
	v.in.fail(place(v.in.sources[n].Entry(path...).Key), message, remedy)
}

func (v validation) quota(q *Quota) {
	if q.Scope == ForInstance && v.in.sources[&q.Node].Get("on_failure") != nil {
		v.failAt(&q.Node, []string{"on_failure"}, "on_failure has no meaning in for_instance, which uses no store", "remove it, or move the quota to for_environment")
	}
	proxies := v.Get("callers", "trusted_proxies")
	if q.KeepsBy(ByIP) && (proxies == nil || proxies.Text == "0" || v.policy.Callers.TrustedProxies == 0 && len(v.in.problems) == 0) {
		v.failAt(&q.Node, []string{"by"}, "by ip needs callers.trusted_proxies, since the router does not pass on the client's address",
			"set it to the number of proxies in front of the router that append to X-Forwarded-For")
	}
	if q.KeepsBy(ByOperation) {
		v.operationNames(&q.Node, "by")
	}
	v.family(q)
	hasRules := false
	q.WalkChains(func(chain []*Node) {
		n := chain[len(chain)-1]
		hasRules = hasRules || v.child("", v.in.sources[n]).attempts("rules", []string{"rules"})
		v.conditions(n)
		v.rules(chain)
	})
	if !hasRules {
		v.in.fail(q.At, fmt.Sprintf("the quota %s has no rules", yamltree.Quote(q.Name)), "add some, as in rules: [{requests: 100, per: 1m}]")
	}
}

// family sets CountsFetches by the quota's first rule, and holds the rest of the quota to it.
func (v validation) family(q *Quota) {
	var first *Rule
	var subgraphs []Position
	if q.KeepsBy(BySubgraph) {
		subgraphs = append(subgraphs, place(v.in.sources[&q.Node].Entry("by").Key))
	}
	q.Walk(func(n *Node) {
		if n.When.Subgraph != nil {
			subgraphs = append(subgraphs, place(v.in.sources[n].Entry("when", "subgraph").Key))
		}
		for i, rule := range n.Rules {
			if first == nil {
				first = &n.Rules[i]
			} else if rule.Unit.OfFetch() != first.Unit.OfFetch() {
				v.in.fail(rule.At, fmt.Sprintf("%s cannot share a quota with %s (line %d): one is counted for a client request, the other for a fetch", rule.Unit, first.Unit, first.At.Line),
					"move it to a quota of its own")
			}
		}
	})
	q.CountsFetches = first == nil && len(subgraphs) > 0 || first != nil && first.Unit.OfFetch()
	if q.CountsFetches {
		return
	}
	for _, at := range subgraphs {
		v.in.fail(at, fmt.Sprintf("subgraph is known only for a fetch, and this quota counts %s", first.Unit), "count fetches, entities or concurrent_fetches instead")
	}
}

func (v validation) operationNames(n *Node, path ...string) {
	if !v.hasManifest() && !v.policy.Graph.TrustOperationNames {
		v.failAt(n, path, "operation needs names that can be trusted, and clients choose their own",
			"set graph.persisted_queries, match on field or cost_above instead, or accept the risk with graph.trust_operation_names: true")
	}
}

func (v validation) conditions(n *Node) {
	if n.When.Operation != nil {
		v.operationNames(n, "when", "operation")
	}
	if n.When.Persisted != nil && !v.hasManifest() {
		v.failAt(n, []string{"when", "persisted"}, "persisted needs a manifest", "set graph.persisted_queries")
	}
	for _, field := range n.When.Field {
		if !IsRootField(field) && v.Get("graph", "schema") == nil {
			v.failAt(n, []string{"when", "field"}, yamltree.Quote(field)+" is not a root field, and only a schema can tell where it is used",
				"set graph.schema, or name a field of Query, Mutation or Subscription")
		}
	}
}

// IsRootField reports whether a Type.field can be recognised without a schema.
func IsRootField(coordinate string) bool {
	owner, _, _ := strings.Cut(coordinate, ".")
	return owner == "Query" || owner == "Mutation" || owner == "Subscription"
}

func (v validation) rules(chain []*Node) {
	namesField := func(n *Node) bool { return v.in.sources[n].Get("when", "field") != nil }
	lines := map[string]int{}
	for _, rule := range chain[len(chain)-1].Rules {
		if rule.Unit == Fields && !slices.ContainsFunc(chain, namesField) {
			v.in.fail(rule.At, "fields counts uses of when.field, and there is none here or above", "add when: {field: Type.field}")
		}
		if first, repeated := lines[rule.window()]; repeated && rule.Per > 0 {
			v.in.fail(rule.At, fmt.Sprintf("this rule counts the same %s in the same way as the one on line %d", rule.Unit, first), "keep the one that you mean")
		} else {
			lines[rule.window()] = rule.At.Line
		}
	}
}
