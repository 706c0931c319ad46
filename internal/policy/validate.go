package policy

import (
	"fmt"
	"slices"

	"graphquota/internal/policy/yamltree"
)

// validation checks the rules that span several keys. It asks the file, not the policy, whether a
// prerequisite is there, so that one bad value is not reported again at everything that needs it.
type validation struct {
	value
	policy *Policy
	// readCleanly is true if no single value had a problem.
	readCleanly bool
}

func validate(root value, p *Policy) {
	v := validation{root, p, len(root.in.problems) == 0}
	v.safelist()
	v.caps()
	if p.Accounts.History > 0 {
		v.needAccounts(place(v.Entry("accounts", "history").Key), "history")
	}
	if p.Accounts.Records {
		v.needAccounts(place(v.Entry("accounts", "records").Key), "accounts.records")
	} else if keys := v.Entry("callers", "api_keys").Key; keys != nil && v.readCleanly {
		v.in.fail(place(keys), "api_keys needs accounts.records, where the hashes of the keys are kept", "add accounts: {records: true}")
	}
	for i, name := range []string{"records", "grants", "history"} {
		if [...]bool{p.Accounts.Records, p.Accounts.Grants, p.Accounts.History > 0}[i] && !v.attempts("store", []string{"store"}) {
			v.in.fail(place(v.Entry("accounts", name).Key), "accounts."+name+" needs a store, or each restart would lose what it keeps",
				"add store: {url: redis://HOST:PORT}, or store: {url: memory} if that loss is meant")
		}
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
	v.formerNames()
	v.outcomes()
	// A file that was cut short must not pass for one that lifts every limit.
	if len(v.in.problems) == 0 && !p.hasEffect() && p.Mode != Disabled {
		v.fail("the policy limits nothing", "add a rule or a cap, or say mode: disabled if that is meant")
	}
}

// hasEffect reports whether the policy can refuse a request, or measures requests for someone.
func (p *Policy) hasEffect() bool {
	found := p.AnyCaps() != noCaps || p.Graph.Safelist || p.Accounts.Grants || p.Accounts.History > 0 || p.Responses != Responses{}
	for _, q := range p.Quotas {
		q.Walk(func(n *Node) { found = found || len(n.Rules) > 0 })
	}
	return found
}

func (v validation) safelist() {
	g := &v.policy.Graph
	if g.Safelist {
		v.needManifest(place(v.Entry("graph", "safelist").Key), "safelist")
	}
	if g.SafelistExcept == nil {
		return
	}
	except := v.Entry("graph", "safelist_except")
	if v.Get("graph", "safelist") == nil {
		v.in.fail(place(except.Key), "safelist_except needs a safelist", "add safelist: true, or remove it")
	}
	v.requestConditions(g.SafelistExcept, except.Value)
}

func (v validation) hasManifest() bool { return v.Get("graph", "persisted_queries") != nil }

func (v validation) hasSchema() bool {
	return v.Get("graph", "schema") != nil || v.policy.Graph.SchemaFromRouter
}

func (v validation) needManifest(at Position, what string) {
	if !v.hasManifest() {
		v.in.fail(at, what+" needs a manifest", "set graph.persisted_queries")
	}
}

func (v validation) needOperationNames(at Position) {
	if !v.hasManifest() && !v.policy.Graph.TrustOperationNames {
		v.in.fail(at, "operation needs names that can be trusted, and clients choose their own",
			"set graph.persisted_queries, match on field or cost_above instead, or accept the risk with graph.trust_operation_names: true")
	}
}

func (v validation) needAddresses(at Position, what string) {
	if v.policy.Proxied {
		return
	}
	proxies := v.Get("callers", "trusted_proxies")
	if proxies == nil || proxies.Text == "0" || v.policy.Callers.TrustedProxies == 0 && v.readCleanly {
		v.in.fail(at, what+" needs callers.trusted_proxies, since the router does not pass on the client's address",
			"set it to the client's place in X-Forwarded-For, counted from the right")
	}
}

func (v validation) needAccounts(at Position, what string) {
	if v.Get("callers", "account") == nil && v.Get("callers", "api_keys") == nil {
		v.in.fail(at, what+" needs callers.account, which says who pays", "name a claim or a key of the context, as in callers: {account: org}")
	}
}

// failAt reports a problem at a key of a quota or an override.
func (v validation) failAt(n *Node, path []string, message, remedy string) {
	v.in.fail(place(v.in.sources[n].Entry(path...).Key), message, remedy)
}

func (v validation) quota(q *Quota) {
	if q.Scope == ForInstance && v.in.sources[&q.Node].Get("on_failure") != nil {
		v.failAt(&q.Node, []string{"on_failure"}, "on_failure has no meaning in for_instance, which uses no store", "remove it, or move the quota to for_environment")
	}
	v.walkDimensions(q, func(kind *dimensionKind, at Position) {
		if kind.check != nil {
			kind.check(v, at)
		}
	})
	v.requestsOrFetches(q)
	v.arguments(q)
	v.fair(q)
	v.protection(q)
	hasRules := false
	q.WalkChains(func(chain []*Node) {
		n := chain[len(chain)-1]
		hasRules = hasRules || v.child("", v.in.sources[n]).attempts("rules", []string{"rules"})
		v.conditions(&n.When, v.in.sources[n].Get("when"))
		v.rules(chain)
	})
	if hasRules {
		v.plan(q)
	} else {
		v.in.fail(q.At, fmt.Sprintf("the quota %s has no rules", yamltree.Quote(q.Name)), "add some, as in rules: [{requests: 100, per: 1m}]")
	}
}

// walkDimensions visits each entry of `by` and of `fair.by`, with the place of that key.
func (v validation) walkDimensions(q *Quota, visit func(*dimensionKind, Position)) {
	source := v.in.sources[&q.Node]
	for i, d := range q.dimensions() {
		entry := source.Entry("by")
		if i >= len(q.By) {
			entry = source.Entry("fair", "by")
		}
		visit(&dimensionKinds[d.Kind], place(entry.Key))
	}
}

func (v validation) conditions(w *When, source *yamltree.Node) {
	w.walkKeys(source, func(kind *conditionKind, w *When, at Position) {
		if kind.check != nil {
			kind.check(v, w, at)
		}
	})
}

// requestsOrFetches sets CountsFetches by the quota's first rule, and checks that the rest agrees.
func (v validation) requestsOrFetches(q *Quota) {
	var first *Rule
	// fetchKeys holds the keys that only a fetch has a value for.
	var fetchKeys []named[topic]
	note := func(name string, about topic, at Position) {
		if about == aboutFetch {
			fetchKeys = append(fetchKeys, named[topic]{name, at, about})
		}
	}
	v.walkDimensions(q, func(kind *dimensionKind, at Position) { note(kind.name, kind.about, at) })
	q.Walk(func(n *Node) {
		n.When.walkKeys(v.in.sources[n].Get("when"), func(kind *conditionKind, _ *When, at Position) { note(kind.key.name, kind.about, at) })
		for i, rule := range n.Rules {
			if first == nil {
				first = &n.Rules[i]
			} else if rule.Unit.OfFetch() != first.Unit.OfFetch() {
				v.in.fail(rule.At, fmt.Sprintf("%s cannot share a quota with %s (line %d): one is counted for a client request, the other for a fetch", rule.Unit, first.Unit, first.At.Line),
					"move it to a quota of its own")
			}
		}
	})
	for _, p := range q.Priorities {
		p.When.walkKeys(p.source.Get("when"), func(kind *conditionKind, _ *When, at Position) { note(kind.key.name, kind.about, at) })
	}
	q.CountsFetches = first == nil && len(fetchKeys) > 0 || first != nil && first.Unit.OfFetch()
	if q.CountsFetches {
		return
	}
	for _, key := range fetchKeys {
		v.in.fail(key.at, fmt.Sprintf("%s is known only for a fetch, and this quota counts %s", key.name, first.Unit), "count fetches, entities or concurrent_fetches instead")
	}
}

func (v validation) rules(chain []*Node) {
	namesField := func(n *Node) bool { return v.in.sources[n].Get("when", "field") != nil }
	lines := map[string]int{}
	for _, rule := range chain[len(chain)-1].Rules {
		if rule.Unit == Fields && !slices.ContainsFunc(chain, namesField) {
			v.in.fail(rule.At, "fields counts uses of when.field, and there is none here or above", "add when: {field: Type.field}")
		}
		if first, repeated := lines[rule.counting()]; repeated && rule.Per > 0 {
			v.in.fail(rule.At, fmt.Sprintf("this rule counts the same %s in the same way as the one on line %d", rule.Unit, first), "keep the one that you mean")
		} else {
			lines[rule.counting()] = rule.At.Line
		}
	}
}
