package cli

import (
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"graphquota/internal/caller"
	"graphquota/internal/offline/price"
	"graphquota/internal/policy"
	"graphquota/internal/policy/config"
)

func init() { commands = append(commands, priceCommand) }

type priceFlags struct {
	config, variables, claims string
	router                    routerName
	check                     bool
}

func priceCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "price FILE...",
		Short: "Price every operation in GraphQL files and manifests",
		Long: `Price every operation in GraphQL files and persisted-query manifests, and list them dearest
first. The report also has the highest value of each cap, and the guessed list sizes that
drive the dearest operations.

A file named *.json is a manifest, Apollo's or Relay's, and one named *.gz is unzipped.
GraphQL files may spread each other's fragments, and are priced as the client sends them:
after #import, Relay's @arguments, and the removal of @client fields.

The exit status is 1 if an operation cannot be priced, or with --check if one is over the
policy's caps. Overrides of caps apply as to an anonymous caller, unless --claims is given.`,
		Example: `  coprocessor price --config policy.yaml --variables '{"first": 50}' src/*.graphql
  coprocessor price --config policy.yaml --check --claims '{"azp": "ios", "tier": "pro"}' manifest.json`,
		Args: cobra.MinimumNArgs(1),
	}
	var f priceFlags
	flags := cmd.Flags()
	flags.StringVar(&f.config, "config", "", "the policy `FILE`; without it, the built-in policy")
	flags.StringVar(&f.variables, "variables", "", "values for every operation's variables, by name, as a `JSON` object or @FILE")
	flags.StringVar(&f.claims, "claims", "", "the claims of the client's token, as a `JSON` object or @FILE")
	flags.BoolVar(&f.check, "check", false, "exit with status 1 if an operation is over the policy's caps")
	addRouter(cmd, &f.router)
	output := addFormat(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		report, err := f.price(cmd, args)
		if err != nil {
			return err
		}
		err = show(cmd, *output, report, report.WriteText)
		if err == nil && (len(report.Unpriced) > 0 || f.check && report.OverCaps() > 0) {
			return errReported
		}
		return err
	}
	return cmd
}

func (f *priceFlags) price(cmd *cobra.Command, paths []string) (*price.Report, error) {
	variables, err := objectFlag("variables", f.variables)
	if err != nil {
		return nil, err
	}
	evidence, err := (&explainFlags{claims: f.claims}).evidence("")
	if err != nil {
		return nil, err
	}
	c, err := f.router.load(f.config)
	if err != nil {
		return nil, err
	}
	if caps := c.Policy.AnyCaps(); f.check && min(caps.Cost, caps.Depth, caps.Height, caps.Aliases, caps.RootFields) == policy.NoCap {
		cmd.PrintErrln("warning: the policy has no caps on operations, so --check has nothing to hold them to")
	}
	who := caller.NewResolver(c.Policy.CallerSettings()).Resolve(evidence)
	return price.Price(c, price.Request{Paths: paths, Read: readOperations, Variables: variables, Caller: who})
}

// readOperations reads a GraphQL file or a manifest, and unzips it if its name says so.
func readOperations(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, config.MaxGraphSize+1))
	if err != nil {
		return nil, err
	}
	if len(data) > config.MaxGraphSize {
		return nil, fmt.Errorf("%s: the file is larger than %d MiB", path, config.MaxGraphSize>>20)
	}
	if data, err = config.Unzip(path, data); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return data, nil
}
