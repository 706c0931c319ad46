package policy

import (
	"fmt"
	"regexp"
	"slices"
	"time"

	"graphquota/internal/policy/yamltree"
	"graphquota/internal/store/counter"
)

const (
	defaultLease = time.Minute
	// SubscriptionLease is how long an open subscription keeps its place if its replica stops renewing that.
	SubscriptionLease = 25 * time.Second
	// scopeAlgorithm stands in for the scope's default until the rule's scope is known.
	scopeAlgorithm = Lease + 1
)

// rulesForm reads `unlimited` as nil.
var rulesForm = either(
	list("a list such as [{requests: 100, per: 1m}]", "write rules: unlimited to exempt, or add a rule", ruleForm),
	yamltree.Scalar,
	scalar(schema{Enum: []string{"unlimited"}}, "unlimited", func(v value, text string) ([]Rule, bool) {
		if text != "unlimited" {
			v.reject("is not a list of rules", "write a list such as [{requests: 100, per: 1m}], or unlimited")
		}
		return nil, true
	}),
)

func (n *Node) setRules(rules []Rule) { n.Rules, n.Unlimited = rules, rules == nil }

var ruleKeys = []key[Rule]{
	unitKey(Requests, "The limit, in operations. A batch of five counts five."),
	unitKey(CostUnits, "The limit, in the cost of operations."),
	unitKey(Fields, "The limit, in uses of the fields that when.field names."),
	unitKey(Concurrent, "The limit, in operations in flight."),
	unitKey(Subscriptions, "The limit, in subscriptions that are open. Only the proxy can count them."),
	unitKey(Events, "The limit, in events that subscriptions deliver."),
	unitKey(Fetches, "The limit, in fetches from subgraphs and connectors."),
	unitKey(Entities, "The limit, in entities that fetches ask for."),
	unitKey(ConcurrentFetches, "The limit, in fetches in flight."),
	action("per", windowForm, func(r *Rule, w window) { r.Per, r.Period = w.per, w.period },
		"The window: 500ms, 1s, 5m, 1h, 1d, or 1mo for a calendar month. Every unit needs it but concurrent, subscriptions and concurrent_fetches."),
	setting("algorithm", enum[Algorithm](algorithmNames[:Lease]), func(r *Rule) *Algorithm { return &r.Algorithm },
		"How the count forgets. Default: sliding_window in for_instance, fixed_window in for_environment. With fair or priorities it is sliding_window, and for 1mo fixed_window."),
	setting("burst", amount(1), func(r *Rule) *int64 { return &r.Burst },
		"The size of a token_bucket. Default: the limit."),
	action("overage", valueOrSource("an overage", overageForm, nil), func(r *Rule, b brought[counter.Overage]) { r.Overage, r.OverageFrom = b.value, b.from },
		"How far past the limit a 1mo rule admits requests: a number, a percentage of the limit, {claim: NAME, default: N}, {context: KEY, default: N} or unlimited."),
	setting("lease", duration, func(r *Rule) *time.Duration { return &r.Per },
		"How long concurrent or concurrent_fetches holds a unit whose end is never reported. Default: 60s."),
}

// unread marks a limit that could not be read.
const unread = -1

// ruleForm also has a key for each of the file's own units, whose names JSON Schema cannot know.
var ruleForm = func() form[Rule] {
	described := ruleFormOf(nil).schema
	described.PropertyNames, described.AdditionalProperties = &schema{Pattern: unitName.pattern.String()}, new(ref("limit"))
	return form[Rule]{described, func(v value) (Rule, bool) { return v.in.rules.read(v) }}
}()

func ruleFormOf(units []Unit) form[Rule] {
	keys := slices.Clone(ruleKeys)
	for _, unit := range units {
		if unit.Reported() {
			keys = append(keys, unitKey(unit, ""))
		}
	}
	return then(mapping("a rule", Rule{Algorithm: scopeAlgorithm, Limit: unread}, keys...), finishRule)
}

func unitKey(unit Unit, description string) key[Rule] {
	return action(unit.String(), defined("limit", limitForm), func(r *Rule, b brought[int64]) { r.Limit, r.LimitFrom = b.value, b.from }, description)
}

var limitForm = valueOrSource("a limit", amount(0), nil)

type window struct {
	per    time.Duration
	period counter.Period
}

// calendarWord matches attempts at a month or a year.
var calendarWord = regexp.MustCompile(`^[0-9]* ?((?i:mo|mon|months?|monthly|y|years?)|M)$`)

var windowForm = scalar(schema{AnyOf: []schema{duration.schema.AnyOf[0], {Enum: []string{month, "month"}}}}, "a duration such as 1m", func(v value, text string) (window, bool) {
	switch {
	case text == month || text == "month":
		return window{counter.Monthly.Per(), counter.Monthly}, true
	case calendarWord.MatchString(text):
		v.reject("is not a window", "write 1mo for one calendar month, 1m for a minute, or a number of days such as 90d")
		return window{}, false
	default:
		per, ok := duration.read(v)
		return window{per: per}, ok
	}
})

func finishRule(v value, r Rule) (Rule, bool) {
	var ok bool
	if r.Unit, ok = unitOf(v); !ok {
		return r, false
	}
	r.At = place(v.Node)
	if r.Unit.Leased() {
		finishLease(v, &r)
	} else {
		finishWindow(v, &r)
	}
	if v.has("overage") && r.Period != counter.Monthly && r.Per != 0 {
		v.failKey("overage", "overage is billed by the month, and this is not a 1mo rule", "write per: 1mo, or remove overage and raise the limit")
	}
	return r, true
}

// unitOf finds the rule's one unit.
func unitOf(v value) (unit Unit, found bool) {
	var unitNames []string
	for _, known := range v.in.units {
		unitNames = append(unitNames, known.String())
	}
	for _, entry := range v.Entries {
		i := slices.Index(unitNames, entry.Key.Text)
		switch {
		case i < 0:
		case found:
			v.failKey(entry.Key.Text, fmt.Sprintf("a rule has one unit, and this one already counts %s", unit), "give "+entry.Key.Text+" a rule of its own")
		default:
			unit, found = Unit(unitNames[i]), true
		}
	}
	if !found && !slices.ContainsFunc(unitNames, v.attemptsInRule) {
		v.fail("a rule needs a unit and its limit", "add one of "+alternatives(unitNames))
	}
	return unit, found
}

func (v value) attemptsInRule(name string) bool {
	if v.has(name) {
		return true
	}
	known := make([]string, len(ruleKeys))
	for i, k := range ruleKeys {
		known[i] = k.name
	}
	for _, unit := range v.in.units[len(builtInUnits):] {
		known = append(known, unit.String())
	}
	return v.attempts(name, known)
}

func finishLease(v value, r *Rule) {
	if r.Unit == Subscriptions {
		finishSubscriptions(v, r)
		return
	}
	for _, name := range []string{"per", "algorithm", "burst"} {
		if v.has(name) {
			v.failKey(name, fmt.Sprintf("%s counts work in flight, and takes no %s", r.Unit, name), "remove it; lease says how long a unit is held at most")
		}
	}
	r.Algorithm, r.Period = Lease, 0
	if !v.has("lease") {
		r.Per = defaultLease
	}
}

func finishSubscriptions(v value, r *Rule) {
	for _, name := range []string{"per", "algorithm", "burst", "lease"} {
		if v.has(name) {
			v.failKey(name, "subscriptions counts those that are open, and takes no "+name, "remove it, or count requests with when: {kind: subscription}")
		}
	}
	r.Algorithm, r.Period, r.Per = Lease, 0, SubscriptionLease
}

func finishWindow(v value, r *Rule) {
	if v.has("lease") {
		v.failKey("lease", "lease is only for concurrent and concurrent_fetches", "give "+r.Unit.String()+" a window with per")
	} else if !v.attemptsInRule("per") {
		v.fail("a rule of "+r.Unit.String()+" needs per", "add its window, as in per: 1m")
	}
	misspelled := r.Algorithm == scopeAlgorithm && v.attemptsInRule("algorithm")
	if r.Period == counter.Monthly {
		if r.Algorithm == SlidingWindow || r.Algorithm == TokenBucket {
			v.failKey("algorithm", "a calendar month is a fixed window", "remove algorithm, or write per: 30d")
			misspelled = true
		}
		r.Algorithm = FixedWindow
	}
	r.OwnBurst = v.has("burst")
	switch {
	case !r.OwnBurst:
		if r.Algorithm == TokenBucket {
			r.Burst = r.Limit
		}
	case misspelled || r.Limit == unread:
	case r.Algorithm != TokenBucket:
		v.failKey("burst", "burst is only for a token bucket", "add algorithm: token_bucket, or remove it")
	case r.Limit == 0 && !r.LimitFrom.IsZero():
		v.failKey("burst", "a bucket with a default limit of 0 would never refill", "raise the default, or remove burst")
	case r.Limit == 0:
		v.failKey("burst", "a bucket with a limit of 0 would never refill", "raise the limit, or remove burst to refuse everything")
	case float64(r.Burst)/float64(r.Limit)*float64(r.Per) > float64(counter.MaxPer):
		v.failKey("burst", "this bucket would take more than "+FormatDuration(counter.MaxPer)+" to fill", "lower burst, or raise the limit")
	}
}
