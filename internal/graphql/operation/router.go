package operation

import "strings"

// Router is the router that runs an operation. Routers differ in what they fetch that the operation
// excludes, and in what their responses hide. A later constant is trusted less than an earlier one.
type Router uint8

const (
	// Apollo honours a variable in @skip and @include. It reports each null that it puts in place of
	// a value, in errors or in extensions.valueCompletion.
	Apollo Router = iota
	// Hive drops some of those conditions from its fetches, and replaces values by null in silence.
	Hive
)

// isReservedAlias reports whether a router may take an alias for a member that it adds to its fetches:
// __typename, or a field that it has renamed. What was fetched may then be missing from the response.
func isReservedAlias(alias string) bool {
	return strings.HasPrefix(alias, "__") || strings.HasPrefix(alias, "_internal_qp_alias_") || strings.Contains(alias, "__alias_")
}
