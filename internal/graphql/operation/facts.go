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
	// Values divides the uses by each ArgumentKey. It is sorted by field and key, and shared in the same way.
	Values []ValueUse
	// Holds and Proofs are shared in the same way.
	Holds  []Hold
	Proofs []Proof
}

// Reading says how much is known of an operation. Its numbers travel in the router's context.
type Reading uint8

const (
	// Unpriced operations are those whose text was missing or could not be read.
	Unpriced Reading = iota
	// Priced operations have all their facts.
	Priced
	// Oversized operations are beyond the size that the sidecar reads.
	Oversized
	// Unread operations were not looked at, because the policy needs nothing of them.
	Unread
	// None stands in for the operation of a request that has none, such as that for GraphiQL's page.
	None
)

// Facts holds what a policy can ask about an operation, and none of its text. Its JSON form travels
// in the router's context, as a part of the ticket.
type Facts struct {
	Reading Reading `json:"reading"`
	Kind    Kind    `json:"kind,omitempty"`
	// Name is the name in the manifest, or the client's own if the policy trusts that.
	Name          string `json:"name,omitempty"`
	Persisted     bool   `json:"persisted,omitempty"`
	Introspection bool   `json:"introspection,omitempty"`
	// ReadsSchema says that __schema or __type is selected, whatever else is.
	ReadsSchema bool       `json:"reads_schema,omitempty"`
	Cost        int64      `json:"cost,omitempty"`
	Uses        []Use      `json:"uses,omitempty"`
	Values      []ValueUse `json:"values,omitempty"`
	Holds       []Hold     `json:"holds,omitempty"`
	Proofs      []Proof    `json:"proofs,omitempty"`
	Shape       Shape      `json:"-"`
	// Problem says why the operation is unpriced or oversized. It may quote the document.
	Problem error `json:"-"`
}
