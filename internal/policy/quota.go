package policy

import "time"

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
	Name  string
	Scope Scope
	// Mode is the weaker of the quota's own mode and the policy's.
	Mode Mode
	// OnFailure is the quota's own choice, or else the store's.
	OnFailure OnFailure
	// By is sorted, so that its order in the file does not matter.
	By []Dimension
	// CountsFetches is true when the quota's units are those of a fetch, not of a client request.
	CountsFetches bool
	Node
}

// Node is a quota or one of its overrides. A node that has no rules and is not unlimited leaves
// its parent's rules and counts in force; a quota like that limits only what its overrides match.
type Node struct {
	At        Position
	When      When
	Rules     []Rule
	Unlimited bool
	Overrides []*Node
}

// DimensionKind is something that a quota keeps separate counts for.
type DimensionKind uint8

// The values of `by`.
const (
	ByCaller DimensionKind = iota
	ByTier
	ByIP
	ByOperation
	ByKind
	BySubgraph
	ByClaim
)

// Dimension is one entry of `by`.
type Dimension struct {
	Kind DimensionKind
	// Claim is set for ByClaim.
	Claim string
}

// When is a set of conditions that must all hold. A nil field sets none; a list is sorted, has no
// repeats, and means any of its values.
type When struct {
	Caller, Tier  []string
	Claims        []ClaimCondition
	Authenticated *bool
	Operation     []string
	Persisted     *bool
	// Kind holds "query", "mutation" or "subscription".
	Kind []string
	// Field holds Type.field names.
	Field         []string
	Subgraph      []string
	CostAbove     *int64
	Introspection *bool
}

// ClaimCondition holds when the claim is one of the values, or is a list that contains one.
// Numbers and booleans are spelled as in JSON.
type ClaimCondition struct {
	Name   string
	Values []string
}

// Unit is what a rule counts.
type Unit uint8

// The units of a client request, then those of a fetch.
const (
	Requests Unit = iota
	CostUnits
	Fields
	Concurrent
	Fetches
	Entities
	ConcurrentFetches
)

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
	// ID names the rule's counts. It is derived from the quota's name and dimensions, the chain of
	// override conditions, the unit, the window and the algorithm: never from the limit, the burst,
	// the lease or the position. It is part of the stored format.
	ID        string
	Unit      Unit
	Limit     int64
	Algorithm Algorithm
	// Burst is the size of a token bucket, and zero for the other algorithms.
	Burst int64
	// Per is the window, or for concurrency the lease: a whole number of milliseconds.
	Per time.Duration
}
