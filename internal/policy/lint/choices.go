package lint

import (
	"fmt"
	"slices"

	"graphquota/internal/caller"
	"graphquota/internal/policy"
	"graphquota/internal/policy/yamltree"
)

// This file warns where something that a client controls buys it quota.

const withoutToken = "leaving out its token"

// wayIn says how a client can meet the conditions that lead to the chain's last rules from the rules
// before them, without giving up what it asks for. It is empty if a client cannot.
func (l *linter) wayIn(chain []*policy.Node) string {
	for i := len(chain) - 1; i > 0; i-- {
		if way, settled := l.wayToMeet(&chain[i].When, l.onlyPersisted()); settled || hasOwnRules(chain[i-1]) {
			return way
		}
	}
	return ""
}

// wayToMeet says how a client can meet conditions without giving up what it asks for. Without a way,
// settled says that they fix the document, so that no enclosing condition offers one either.
func (l *linter) wayToMeet(w *policy.When, onlyPersisted bool) (way string, settled bool) {
	switch {
	case w.Operation != nil && l.Policy.Graph.TrustOperationNames:
		way = "renaming its operation"
	case w.Operation != nil || isSet(w.Persisted, true) || isSet(w.Introspection, true):
		return "", true
	case w.Field != nil && !onlyPersisted:
		way = "adding " + w.Field[0] + " to its operation"
	case w.CostAbove != nil:
		way = "padding its operation"
	case isSet(w.Persisted, false):
		way = "editing its document"
	case isSet(w.Authenticated, false) || slices.Contains(w.Tier, caller.AnonymousTier):
		way = withoutToken
	case w.Not != nil && !needsIdentity(w):
		way = l.wayToFail(w.Not, onlyPersisted)
	}
	return way, way != ""
}

// wayToFail says how a client can make conditions fail without giving up what it asks for.
func (l *linter) wayToFail(w *policy.When, onlyPersisted bool) string {
	switch {
	case w.Operation != nil && l.Policy.Graph.TrustOperationNames:
		return "renaming its operation"
	case (w.Operation != nil || isSet(w.Persisted, true)) && !onlyPersisted:
		return "editing its document"
	case isSet(w.Introspection, true) && !onlyPersisted:
		return "selecting one ordinary field beside its introspection"
	case needsToken(w):
		return withoutToken
	case w.Not != nil:
		way, _ := l.wayToMeet(w.Not, onlyPersisted)
		return way
	}
	return ""
}

// needsToken reports whether only a client that shows a token can meet the conditions.
func needsToken(w *policy.When) bool {
	return w.Caller != nil || w.Account != nil || w.Claims != nil || w.Scope != nil || isSet(w.Authenticated, true) ||
		w.Tier != nil && !slices.Contains(w.Tier, caller.AnonymousTier)
}

// needsIdentity reports whether the conditions are only for clients that the operator has named.
func needsIdentity(w *policy.When) bool { return needsToken(w) || w.Context != nil || w.IP != nil }

func isSet(flag *bool, to bool) bool { return flag != nil && *flag == to }

// escapes warns, once for each quota, of a limit that holds only while a document is left as it is.
func (l *linter) escapes(q *policy.Quota) {
	if not := q.When.Not; not != nil && !needsIdentity(not) {
		if way, _ := l.wayToMeet(not, l.onlyPersisted()); way != "" && not.NeedsDocument() {
			l.warn(q.At, "a client escapes this quota by "+way, "under not, name who is exempt: a caller, tier, account, scope or ip")
		}
	}
	if l.onlyPersisted() {
		return
	}
	// Those who may edit a document under a safelist are reported at safelist_except, if they are not named.
	if l.Policy.Graph.Safelist {
		return
	}
	byDocument := isSet(q.When.Persisted, true)
	// With trust_operation_names, renaming is easier still, and has its own warning.
	if !l.Policy.Graph.TrustOperationNames {
		byDocument = byDocument || q.KeepsBy(policy.ByOperation)
		q.Walk(func(n *policy.Node) { byDocument = byDocument || n.When.Operation != nil && !n.Unlimited })
	}
	if byDocument {
		l.warn(q.At, "a client escapes what this quota says of an operation by editing the document, which is then not in the manifest",
			"set graph.safelist: true, or match on field or cost_above")
	}
}

// keys checks what a quota is kept by and shared by.
func (l *linter) keys(q *policy.Quota) {
	dimensions := q.By
	if q.Fair != nil {
		dimensions = slices.Concat(q.By, q.Fair.By)
		if slices.ContainsFunc(q.Fair.By, func(d policy.Dimension) bool { return d.Kind == policy.ByOperation || d.Kind == policy.ByKind }) {
			l.warn(q.At, "a client gets a further share with each operation or kind that it sends", "share by account, caller or ip alone")
		}
	}
	for _, d := range dimensions {
		l.sources(q.At, policy.Source{Context: d.Context})
	}
	if q.KeepsBy(policy.ByArgument) {
		l.arguments(q)
	}
}

func (l *linter) arguments(q *policy.Quota) {
	var fields []string
	q.Walk(func(n *policy.Node) {
		for _, rule := range n.Rules {
			fields = append(fields, rule.Fields...)
		}
	})
	slices.Sort(fields)
	for _, field := range slices.Compact(fields) {
		if !slices.ContainsFunc(l.Policy.Quotas, func(other *policy.Quota) bool { return limitsClients(other, field) }) {
			l.warn(q.At, "the client chooses the argument, so it gets a new count for "+field+" with each value, and can spend the count of anyone else",
				"add a quota on the same field that is kept by caller or ip")
		}
		for _, d := range q.By {
			if d.Kind == policy.ByArgument && l.Schema != nil && l.Schema.HasField(field) && !l.Schema.HasArgument(field, d.Argument) {
				l.warn(q.At, fmt.Sprintf("%s has no argument %s, so all of its uses share one count", field, yamltree.Quote(d.Argument)), "correct the name")
			}
		}
	}
}

// limitsClients reports whether a quota limits each client's requests that use a field.
func limitsClients(q *policy.Quota, field string) bool {
	return q.Mode != policy.Disabled && q.Personal() && !q.KeepsBy(policy.ByArgument) && !q.CountsFetches &&
		(q.When.Field == nil || has(q.When.Field, field))
}

// screens checks the overrides of the caps, and the exceptions to the safelist.
func (l *linter) screens(known vocabularies) {
	p := l.Policy
	if p.Mode == policy.Disabled {
		return
	}
	earlier := siblings{}
	for _, override := range p.CapOverrides {
		l.conditions(override.At, &override.When, known)
		own := regionOf(&override.When)
		if lines := earlier.cover(own, p.Graph); lines != nil {
			l.warn(override.At, "this override can never match: "+takenBy(lines), "move it up, since the first match wins, or remove it")
			continue
		}
		earlier.add(sibling{own, override.At.Line})
		if way, _ := l.wayToMeet(&override.When, l.onlyPersisted()); way != "" && !needsIdentity(&override.When) {
			if name := raisedCap(p.Caps, override.Caps); name != "" {
				l.warn(override.At, fmt.Sprintf("this override raises %s, and a client can choose it by %s", name, way),
					"match on caller, tier, account, scope or ip as well")
			}
		}
	}
	if except := p.Graph.SafelistExcept; except != nil {
		at := p.Places["graph.safelist_except"]
		l.conditions(at, except, known)
		if !needsIdentity(except) && !isSet(except.Introspection, true) {
			l.warn(at, "any client can meet these conditions, and then send a document of its own",
				"name who is trusted with caller, tier, account, scope or ip, or allow only introspection: true")
		}
	}
}

// raisedCap names the first cap that is higher in an override than in the policy.
func raisedCap(own, override policy.Caps) string {
	changed := override.List()
	for i, c := range own.List() {
		if changed[i].Limit > c.Limit {
			return c.Name
		}
	}
	return ""
}
