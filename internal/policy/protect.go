package policy

import (
	"fmt"
	"time"

	"graphquota/internal/policy/yamltree"
	"graphquota/internal/store/counter"
)

// maxPriorities bounds the conditions that each request is tested against, one by one.
const maxPriorities = 32

// Priority makes some requests yield to the others.
type Priority struct {
	At   Position
	When When
	// UpTo is the part of a limit within which they are admitted, in hundredths of a percent.
	UpTo int64

	source *yamltree.Node
}

// Adapt lowers a quota's limits while what it protects is failing.
type Adapt struct {
	// Latency is the longest that a good answer takes.
	Latency time.Duration
	// Failures is the share of bad outcomes that is borne, and Floor the least that is left of a limit. Both
	// are in hundredths of a percent.
	Failures, Floor int64
}

// PriorityOf returns the first of the quota's priorities that a subject meets, or nil. If the operation is
// not priced, it is the lowest that the subject may turn out to meet. It does not allocate.
func (q *Quota) PriorityOf(s Subject) (lowest *Priority) {
	for i := range q.Priorities {
		p := &q.Priorities[i]
		met := p.When.test(s)
		if met != fails && (lowest == nil || p.UpTo < lowest.UpTo) {
			lowest = p
		}
		if met == holds {
			break
		}
	}
	return lowest
}

// AdaptsFor returns the subgraph if each has a factor of its own in this quota, and otherwise "".
func (q *Quota) AdaptsFor(subgraph string) string {
	if q.KeepsBy(BySubgraph) {
		return subgraph
	}
	return ""
}

// WalkConditions visits the `when` of the quota, of its overrides and of its priorities, but no `not` in them.
func (q *Quota) WalkConditions(visit func(*When)) {
	q.Walk(func(n *Node) { visit(&n.When) })
	for i := range q.Priorities {
		visit(&q.Priorities[i].When)
	}
}

// FormatPercent writes hundredths of a percent as the policy does.
func FormatPercent(hundredths int64) string { return fmt.Sprintf("%g%%", float64(hundredths)/100) }

func (p *Priority) String() string {
	return p.When.String() + " up to " + FormatPercent(p.UpTo)
}

func (a *Adapt) String() string {
	return fmt.Sprintf("down to %s when over %s fail or take longer than %s", FormatPercent(a.Floor), FormatPercent(a.Failures), FormatDuration(a.Latency))
}

// percentageIn reads a percentage between two bounds, which are in hundredths.
func percentageIn(least, most int64) form[int64] {
	return then(percentage, func(v value, hundredths int64) (int64, bool) {
		ok := least <= hundredths && hundredths <= most
		if !ok {
			v.reject("is out of range", "use from "+FormatPercent(least)+" to "+FormatPercent(most))
		}
		return hundredths, ok
	})
}

var prioritiesForm = list("a list of entries that have when and up_to", "add an entry such as {when: {scope: batch}, up_to: 70%}, or remove the key", then(
	mapping("a priority", Priority{UpTo: counter.WholeLimit},
		setting("when", defined("when", whenForm), func(p *Priority) *When { return &p.When },
			"What yields, among the requests that the quota applies to.").required("say what yields, as in when: {scope: batch}"),
		setting("up_to", percentageIn(1, counter.WholeLimit), func(p *Priority) *int64 { return &p.UpTo },
			"These requests are admitted only while the count stays within this part of the limit.").required("say how much of the limit it may use, as in up_to: 70%"),
	),
	func(v value, p Priority) (Priority, bool) {
		p.At, p.source = place(v.Node), v.Node
		return p, true
	},
))

// maxLatency bounds how long an outcome is waited for.
const maxLatency = 5 * time.Minute

var adaptForm = mapping("adapt", Adapt{Latency: time.Second, Failures: counter.WholeLimit / 20, Floor: counter.WholeLimit / 10},
	setting("latency", then(duration, func(v value, d time.Duration) (time.Duration, bool) {
		if d > maxLatency {
			v.reject("is out of range", "use at most "+FormatDuration(maxLatency))
		}
		return d, d <= maxLatency
	}), func(a *Adapt) *time.Duration { return &a.Latency },
		"An answer that takes longer is bad, as is 429, a 5xx, or no answer. Default: 1s."),
	setting("failures", percentageIn(0, counter.WholeLimit-1), func(a *Adapt) *int64 { return &a.Failures },
		"The limits fall while more than this share of the outcomes is bad. Default: 5%."),
	setting("floor", percentageIn(1, counter.WholeLimit), func(a *Adapt) *int64 { return &a.Floor },
		"The limits never fall below this part of what is written. Default: 10%."),
)

// protection checks a quota's priorities and adapt against its rules.
func (v validation) protection(q *Quota) {
	if len(q.Priorities) > maxPriorities {
		v.failAt(&q.Node, []string{"priorities"}, fmt.Sprintf("a quota takes at most %d priorities", maxPriorities), "join those with the same up_to: a condition can list several values")
	}
	for i := range q.Priorities {
		v.conditions(&q.Priorities[i].When, q.Priorities[i].source.Get("when"))
	}
	q.Walk(func(n *Node) {
		for _, rule := range n.Rules {
			switch {
			case len(q.Priorities) > 0 && rule.Algorithm == FixedWindow:
				v.in.fail(rule.At, "priorities do not work on a fixed window, since the work that is to yield would take its part at the start of each",
					"remove algorithm and use a window other than 1mo, or move the rule to a quota without priorities")
			case q.Adapt != nil && rule.Period == counter.Monthly:
				v.in.fail(rule.At, "a 1mo rule cannot adapt, since it is what a customer has been promised", "move the rule to a quota without adapt")
			}
		}
	})
}
