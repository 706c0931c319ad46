// Package cli holds the commands of the coprocessor binary, one to a file.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// commands is filled by the init function of each command's file.
var commands []func() *cobra.Command

// errReported ends a command with status 1 when it has already said what failed.
var errReported = errors.New("the failure has been reported")

// misuseError ends a command with status 2.
type misuseError struct{ error }

// misuse returns an error for a command line that makes no sense.
func misuse(message string) error { return misuseError{errors.New(message)} }

// Run runs one command line and returns its exit status: 0, 1 for a failure, or 2 for misuse.
func Run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	root := &cobra.Command{
		Use:           "coprocessor",
		Short:         "graphquota rate-limits a GraphQL graph, as a proxy or as the coprocessor of Apollo Router or Hive Router",
		Long:          "graphquota rate-limits a GraphQL graph, as a proxy or as the coprocessor of Apollo Router or Hive Router.\n\nEvery flag can also be set in the environment: --ops-listen as GRAPHQUOTA_OPS_LISTEN.",
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	understood := false
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		err := errors.Join(readEnvironment(cmd.Flags()), cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
		understood = err == nil
		return err
	}
	for _, command := range commands {
		root.AddCommand(command())
	}
	root.SetArgs(args)
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)

	cmd, err := root.ExecuteContextC(ctx)
	switch {
	case err == nil:
		return 0
	case errors.Is(err, errReported):
		return 1
	case !understood || errors.As(err, &misuseError{}):
		root.PrintErrf("%v\nRun '%s --help' for usage.\n", err, cmd.CommandPath())
		return 2
	default:
		root.PrintErrln(err)
		return 1
	}
}

// readEnvironment sets each flag that the command line left out from its GRAPHQUOTA_ variable.
func readEnvironment(flags *pflag.FlagSet) error {
	var errs []error
	flags.VisitAll(func(flag *pflag.Flag) {
		name := "GRAPHQUOTA_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		if value := os.Getenv(name); value != "" && !flag.Changed {
			if err := flags.Set(flag.Name, value); err != nil {
				errs = append(errs, fmt.Errorf("%s: %w", name, err))
			}
		}
	})
	return errors.Join(errs...)
}
