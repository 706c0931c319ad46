package policy

import "regexp"

// quotaName keeps to what needs no escaping in a header, a label or a key. Dots are left out
// because headers join a quota's name to its unit with one.
var quotaName = textRule{
	regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$`),
	"cannot name a quota", "use up to 64 letters, digits, - and _, starting with a letter or digit",
}

func scopeKey(scope Scope, description string) key[Policy] {
	return action(scope.String(), defined("quotas", quotasForm), func(p *Policy, quotas []named[*Quota]) {
		for _, q := range quotas {
			q.value.Name, q.value.At, q.value.Scope = q.name, q.at, scope
			p.Quotas = append(p.Quotas, q.value)
		}
	}, description)
}

var quotasForm = dictionary("a quota's name, with its rules below it", quotaName, then(
	mapping("a quota", Quota{},
		setting("when", then(defined("when", whenForm), widenIntrospection), func(q *Quota) *When { return &q.When },
			"What the quota applies to. Without it, everything."),
		setting("by", dimensionsForm, func(q *Quota) *[]Dimension { return &q.By },
			"What the quota keeps separate counts for. Without it, everyone shares one count."),
		action("rules", defined("rules", rulesForm), (*Quota).setRules,
			"The limits, all of which must have room; or unlimited."),
		setting("overrides", overridesOf(overrideForm()), func(q *Quota) *[]*Node { return &q.Overrides },
			overridesDescription),
		setting("mode", enum[Mode](modeNames), func(q *Quota) *Mode { return &q.Mode },
			"enforce (the default), shadow (count and report, but refuse nothing) or disabled."),
		setting("on_failure", enum[OnFailure](onFailureNames), func(q *Quota) *OnFailure { return &q.OnFailure },
			"What this for_environment quota does while the store is away: open, local or closed. Default: the store's on_failure."),
		setting("was", several("name the quota's former name, or remove the key", matching(quotaName)), func(q *Quota) *[]string { return &q.Was },
			"The quota's former name, or all of them with the oldest first. Its counts and grants carry on for as long as this stays."),
		action("keep_counts", boolean, func(q *Quota, keep bool) { q.KeepCounts, q.OwnCounts = keep, !keep },
			"true: all overrides change the limit but share the count, for rules of one unit, window and algorithm. false: each has its own counts. Default: a change of tier or account keeps the count of a 1mo rule."),
		setting("calendar", pointer(calendarForm), func(q *Quota) **Calendar { return &q.Calendar },
			"Where the quota's months, and its fixed windows of whole days, start. Default: midnight UTC, and for a month on the 1st."),
		setting("notify", notifyForm, func(q *Quota) *[]int { return &q.Notify },
			"The shares of a fixed window's limit at which an event goes to accounts.webhook, as in [80%, 100%]. With overage they may pass 100%."),
		setting("message", messageForm, func(q *Quota) *string { return &q.Message },
			"A sentence that is added to the quota's refusals."),
		setting("free_if_returned", matching(returnPath), func(q *Quota) *string { return &q.FreeIfReturned },
			"For the unit fields: a use comes back if its response has a value at this path of field names that is not null, false or empty."),
		setting("fair", pointer(fairForm), func(q *Quota) **Fair { return &q.Fair },
			"Shares each limit among the members that use it, so that a heavy one cannot take it all."),
		setting("priorities", prioritiesForm, func(q *Quota) *[]Priority { return &q.Priorities },
			"Requests that yield to the others. The first entry that matches says how much of each limit they may use."),
		setting("adapt", pointer(adaptForm), func(q *Quota) **Adapt { return &q.Adapt },
			"Lowers the limits while the fetches or requests that they admit fail or are slow, and raises them again afterwards."),
	),
	func(v value, q Quota) (*Quota, bool) {
		v.in.sources[&q.Node] = v.Node
		return &q, true
	},
))

const overridesDescription = "Exceptions. The first that matches wins, and the deepest match that has rules replaces its parents' rules. keep_counts says whether it has counts of its own."

func overridesOf(override form[*Node]) form[[]*Node] {
	return list("a list of entries that have when and rules", "", defined("override", override))
}

// overrideForm is a function because an override holds overrides.
func overrideForm() form[*Node] {
	var self form[*Node]
	nested := form[*Node]{read: func(v value) (*Node, bool) { return self.read(v) }}
	self = then(
		mapping("an override", Node{},
			setting("when", defined("when", whenForm), func(n *Node) *When { return &n.When },
				"What the override applies to, among the requests that its parent applies to.").required("say what it applies to, as in when: {tier: pro}"),
			action("rules", defined("rules", rulesForm), (*Node).setRules,
				"The limits that replace the parent's; or unlimited. Without it, the parent's stay in force."),
			setting("overrides", overridesOf(nested), func(n *Node) *[]*Node { return &n.Overrides },
				overridesDescription),
		),
		func(v value, n Node) (*Node, bool) {
			n.At = place(v.Node)
			v.in.sources[&n] = v.Node
			return &n, true
		},
	)
	return self
}

// nonEmpty refuses a mapping without keys, which as a condition would hold for everyone.
func nonEmpty[V any](remedy string, f form[V]) form[V] {
	return then(f, func(v value, read V) (V, bool) {
		if len(v.Entries) == 0 {
			v.fail(v.name+" is empty", remedy)
		}
		return read, true
	})
}
