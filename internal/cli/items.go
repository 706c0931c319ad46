package cli

import (
	"fmt"
	"io"
	"net/http"
	"strconv"

	"github.com/spf13/cobra"

	"graphquota/internal/accounts/input"
)

// This file has the commands and flags that grants and records share.

// removeCommand returns a command that removes the item which its argument names, and shows it.
func removeCommand[Item any](use, short string, pathOf func(name string) string, show func(io.Writer, *Item)) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Args: cobra.ExactArgs(1)}
	client, output := addAdminClient(cmd), addFormat(cmd)
	parameters := queryFlags{"reason": cmd.Flags().String("reason", "", "why, for the audit log")}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		call := adminCall{method: http.MethodDelete, path: pathOf(args[0]), query: parameters.query()}
		return showAdmin(cmd, client, call, *output, func(out io.Writer, item *Item) {
			fmt.Fprintln(out, "Removed:")
			show(out, item)
		})
	}
	return cmd
}

// addPageFlags adds the flags of a list that has pages.
func addPageFlags(cmd *cobra.Command) queryFlags {
	flags := cmd.Flags()
	return queryFlags{
		"search": flags.String("search", "", "only those with all these words, in any fields"),
		"after":  flags.String("after", "", "continue from where an earlier page ended"),
		"limit":  flags.String("limit", strconv.Itoa(input.DefaultPage), "show at most this `number`, up to "+strconv.Itoa(input.MaxPage)),
	}
}
