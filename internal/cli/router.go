package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"graphquota/internal/offline/scenario"
	"graphquota/internal/policy"
	"graphquota/internal/policy/config"
)

// routerName is the value of --router.
type routerName scenario.Way

const (
	routerApollo = routerName(scenario.BehindApollo)
	routerHive   = routerName(scenario.BehindHive)
	// noRouter is the proxy, in front of any server.
	noRouter = routerName(scenario.AsProxy)
)

// addRouter gives a command the --router flag.
func addRouter(cmd *cobra.Command, name *routerName) {
	*name = routerApollo
	cmd.Flags().Var(name, "router", "the router that calls the sidecar: apollo or hive, or proxy for serve --upstream")
}

// policyOptions is how an offline command reads a policy.
func (n *routerName) policyOptions() policy.Options {
	return policy.Options{Offline: true, Proxied: *n == noRouter}
}

// load reads a policy, whose operations are then priced as behind this router.
func (n *routerName) load(path string) (*config.Config, error) {
	c, err := config.Load(path, n.policyOptions())
	if err != nil {
		return nil, err
	}
	c.Router = scenario.Way(*n).Pricing()
	return c, nil
}

func (n *routerName) String() string { return string(*n) }

func (*routerName) Type() string { return "string" }

func (n *routerName) Set(value string) error {
	if name := routerName(value); name != routerApollo && name != routerHive && name != noRouter {
		return errors.New("use apollo or hive, or proxy")
	}
	*n = routerName(value)
	return nil
}
