package config

import "graphquota/internal/graphql/operation"

// OperationOptions says how operations are priced under the configuration. A caller may replace the
// schema with the router's, and set RootFields for a recording.
func (c *Config) OperationOptions() operation.Options {
	cost, needs := &c.Policy.Cost, c.Policy.Needs()
	return operation.Options{
		Schema:        c.Schema,
		Manifest:      c.Manifest,
		ListSize:      cost.ListSize,
		ListArguments: cost.ListArguments,
		Weights:       cost.Weights,
		Lists:         cost.Lists,
		Requires:      cost.Requires,
		Router:        c.Router,
		Fields:        needs.Fields,
		ArgumentKeys:  needs.Arguments,
		Holds:         needs.Holds(),
		Returns:       needs.Returns,
		Surcharge:     needs.Surcharge,
	}
}
