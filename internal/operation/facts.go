// Package operation reads GraphQL documents and says what an operation weighs.
package operation

// Kind is an operation's type, spelled as in GraphQL.
type Kind string

// The kinds of operation.
const (
	Query        Kind = "query"
	Mutation     Kind = "mutation"
	Subscription Kind = "subscription"
)

// Shape holds the four figures that Apollo Router calls an operation's limits.
type Shape struct {
	Depth, Height, Aliases, RootFields int64
}

// Use says how often a field is used: after fragments and @skip, times the enclosing sizes.
type Use struct {
	// Field is Type.field.
	Field string `json:"f"`
	Count int64  `json:"n"`
}

// Price is what an operation weighs with one set of variables.
type Price struct {
	Cost int64
	// Uses lists the watched fields that are used at all, sorted by name. It may be shared between
	// requests, and must not be changed.
	Uses []Use
}
