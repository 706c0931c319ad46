package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"graphquota/internal/graphql/operation"
)

// routerName is the value of --router.
type routerName string

const (
	routerApollo routerName = "apollo"
	routerHive   routerName = "hive"
)

// addRouter gives a command the --router flag.
func addRouter(cmd *cobra.Command, name *routerName) {
	*name = routerApollo
	cmd.Flags().Var(name, "router", "the router that calls the sidecar: apollo or hive")
}

// pricing is the router whose prices an offline command shows.
func (n *routerName) pricing() operation.Router {
	if *n == routerHive {
		return operation.Hive
	}
	return operation.Apollo
}

func (n *routerName) String() string { return string(*n) }

func (*routerName) Type() string { return "string" }

func (n *routerName) Set(value string) error {
	if name := routerName(value); name != routerApollo && name != routerHive {
		return errors.New("use apollo or hive")
	}
	*n = routerName(value)
	return nil
}
