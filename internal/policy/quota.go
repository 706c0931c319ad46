package policy

import (
	"slices"
	"time"

	"graphquota/internal/store/counter"
)

// Scope is where a quota is counted.
type Scope uint8

const (
	// ForInstance counts in this process.
	ForInstance Scope = iota
	// ForEnvironment counts in the store, across replicas.
	ForEnvironment
)

// Quota is a named set of rules, and what they apply to.
type Quota struct {
	Name string
	// Was lists the quota's former names, with the oldest first.
	Was   []string
	Scope Scope
	// Mode is the weaker of the quota's own mode and the policy's.
	Mode Mode
	// OnFailure is the quota's own choice, or else the store's.
	OnFailure OnFailure
	// By is sorted, so that its order in the file does not matter.
	By []Dimension
	// CountsFetches is true when the quota's units are those of a fetch, not of a client request.
	CountsFetches bool
	// KeepCounts gives one ID to all rules of the quota that have the same unit, window and algorithm.
	// OwnCounts gives each override its own. With neither, a month is shared across tiers and accounts.
	KeepCounts, OwnCounts bool
	// Calendar is nil if the quota names none. Its months then start on the 1st, in UTC.
	Calendar *Calendar
	// Notify lists, in rising order, the percentages of a fixed window's limit that raise an event.
	Notify []int
	// Message is added to the quota's refusals. It is one line of plain text.
	Message string
	// FreeIfReturned, unless it is empty, is the dotted path of fields at which a value gives a use back.
	FreeIfReturned string
	// Fair is nil unless the quota's limits are shared among members.
	Fair *Fair
	// Priorities lists what yields, in the order in which it is matched.
	Priorities []Priority
	// Adapt is nil unless the limits fall when what they protect fails.
	Adapt *Adapt
	Node
}

// firstName is the name under which the quota's counts are filed.
func (q *Quota) firstName() string {
	if len(q.Was) > 0 {
		return q.Was[0]
	}
	return q.Name
}

// Named reports whether the quota has a name, or has had it.
func (q *Quota) Named(name string) bool { return q.Name == name || slices.Contains(q.Was, name) }

// Node is a quota or one of its overrides. A node that has no rules and is not unlimited leaves
// its parent's rules and counts in force; a quota like that limits only what its overrides match.
type Node struct {
	At        Position
	When      When
	Rules     []Rule
	Unlimited bool
	Overrides []*Node
	// Number is the node's place in Walk's order, from 0 for the quota's own.
	Number int

	index Index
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

// Algorithm is the way that a rule counts.
type Algorithm uint8

// The algorithms. Lease is that of the two concurrency units, and is never written in a file.
const (
	SlidingWindow Algorithm = iota
	FixedWindow
	TokenBucket
	Lease
)

// Rule is one limit.
type Rule struct {
	At Position
	// ID names the rule's counts. It is derived from the quota's first name and `by`, the chain of
	// override conditions (as far as keep_counts says), the unit, the window and the algorithm: never from
	// the limit, the burst, the lease, the calendar, `fair` or the position. It is part of the stored format.
	ID string
	// Shared is true if a rule of another node has the same ID.
	Shared bool
	// Former lists the IDs of the overrides' own months that this rule's count has replaced.
	Former []string
	Unit   Unit
	// Limit is only the default if LimitFrom is set. Quota.Resolve gives the limit of a caller.
	Limit     int64
	LimitFrom Source
	// Overage, which only a month can have, is likewise the default if OverageFrom is set.
	Overage     counter.Overage
	OverageFrom Source
	Algorithm   Algorithm
	// Burst is the size of a token bucket, and zero for the other algorithms. It follows the limit
	// unless OwnBurst says that the file gave it.
	Burst    int64
	OwnBurst bool
	// Per is the window, or for concurrency the lease: a whole number of milliseconds. For a month it
	// is 31 days.
	Per time.Duration
	// Period is Monthly for 1mo, Daily for a fixed window of whole days in a quota that has a calendar, and else zero.
	Period counter.Period
	// Fields lists, sorted, the fields whose uses a rule of that unit counts: the nearest when.field.
	Fields []string
}
