// Package policy reads and validates the policy file, and says which of its rules apply to a request
// and under which key. A loaded Policy has every default filled in, and is never changed afterwards.
//
// Each key of `when` is described once, in a when_*.go file, and each entry of `by` in by.go.
package policy

import (
	"graphquota/internal/caller"
	"graphquota/internal/graphql/operation"
)

// Policy is one policy file.
type Policy struct {
	// File is the path that the policy was read from, as given.
	File    string
	Mode    Mode
	Callers Callers
	Graph   Graph
	Caps    Caps
	// CapOverrides holds the exceptions to Caps, in the file's order.
	CapOverrides []*CapOverride
	Cost         Cost
	// Units holds the policy's own units, in the file's order.
	Units    []*ReportedUnit
	Accounts Accounts
	// Store is nil when the file has no store.
	Store     *Store
	Headers   HeaderStyle
	Responses Responses
	// Chain is nil unless the sidecar calls another coprocessor.
	Chain *Chain
	// Quotas holds the quotas of both scopes in the file's order, disabled ones too.
	Quotas []*Quota
	// Places says where each key outside a list stands, by its dotted path: "store.timeout".
	Places map[string]Position
	// Unset lists the variables of `store`, the webhook and `chain` that were not set when the policy was read offline.
	Unset []string
	// Proxied is that of the Options with which it was read.
	Proxied bool

	capIndex Index
}

// KnowsAddresses reports whether callers have addresses: from trusted proxies, or as the proxy's own peers.
func (p *Policy) KnowsAddresses() bool { return p.Callers.TrustedProxies > 0 || p.Proxied }

// Position is a place in the policy file, counted from 1.
type Position struct {
	Line   int `json:"line"`
	Column int `json:"column"`
}

// Mode says whether refusals take effect. A greater mode is weaker.
type Mode uint8

// The modes, strongest first.
const (
	Enforce Mode = iota
	Shadow
	Disabled
)

// HeaderStyle is the family of quota headers that clients get.
type HeaderStyle uint8

// The header styles.
const (
	HeadersIETF HeaderStyle = iota
	HeadersXRateLimit
	HeadersNone
)

// Responses says what clients are told of cost.
type Responses struct {
	Cost   CostReport
	Quotes bool
}

// CostReport is where a response gives the cost of its operation.
type CostReport uint8

// The places. CostInExtensions includes the header.
const (
	CostNotReported CostReport = iota
	CostInHeader
	CostInExtensions
)

// Callers says how a request is attributed.
type Callers struct {
	// ID, Tier and Account list where to look; the first source that has a usable value wins.
	ID, Tier, Account []Source
	// TrustedProxies is how far from the right of X-Forwarded-For the client's address stands.
	// With zero, addresses are unknown.
	TrustedProxies int
	// JWT is nil unless the sidecar verifies tokens itself. Its paths are already resolved.
	JWT []caller.Provider
	// KeyHeader is the header that holds an API key, in lower case. It is empty without callers.api_keys.
	KeyHeader string
}

// HaveAccounts reports whether a caller can have an account.
func (c *Callers) HaveAccounts() bool { return len(c.Account) > 0 || c.KeyHeader != "" }

// Source is a key of the router's context or a claim.
type Source = caller.Source

// Graph describes the graph behind the router. Its paths are already resolved.
type Graph struct {
	Schema string
	// SchemaFromRouter has the router's schema replace Schema once it arrives.
	SchemaFromRouter bool
	// Manifests lists the files of persisted_queries. PersistedQueries is the first, or empty.
	Manifests        []string
	PersistedQueries string
	Safelist         bool
	// SafelistExcept is nil if the safelist has no exceptions.
	SafelistExcept      *When
	TrustOperationNames bool
	ReserveFromPlan     bool
}

// Cost holds the parameters of the cost model.
type Cost struct {
	ListSize      int64
	ListArguments []string
	// Weights and Lists are keyed by Type.field.
	Weights   map[string]int64
	Lists     map[string]operation.List
	Requires  bool
	Refund    bool
	Surcharge bool
}
