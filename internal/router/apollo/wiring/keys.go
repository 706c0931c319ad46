package wiring

import "graphquota/internal/router/coprocessor"

// The context keys that the functions of rhai/graphquota.rhai share with the sidecar.
const (
	// KeySchemaID holds the SHA-256 of the supergraph that the router serves, in hex.
	KeySchemaID = coprocessor.KeySchemaID
	// KeySchemaWanted is true when the sidecar asks for that supergraph, and KeySchema then holds it.
	KeySchemaWanted = coprocessor.KeySchemaWanted
	KeySchema       = coprocessor.KeySchema
	// KeyExtensions holds the members to add to the response's extensions.
	KeyExtensions = coprocessor.KeyExtensions
)

// The context keys to which the module's attribute function copies the claims azp and tier.
const (
	keyClientID = "client_id"
	keyPlanTier = "plan_tier"
)
