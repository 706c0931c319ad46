package cli

import (
	"net/http"
	"net/url"

	"github.com/spf13/cobra"

	"graphquota/internal/accounts/grants"
	"graphquota/internal/accounts/input"
)

func grantExportCommand() *cobra.Command {
	parameters := queryFlags{}
	cmd := exportCommand("Print the grants in force as JSON, which `grant sync` and `grant add --file` read", "export/grants", parameters)
	parameters["set"] = cmd.Flags().String("set", "", "only those of this set")
	return cmd
}

func grantSyncCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "sync --set NAME FILE",
		Short:   "Make a set of grants equal to a file",
		Long:    "Make a set of grants equal to a file. Grants outside the set are not touched.\n\n" + listFileHelp,
		Example: "  coprocessor grant sync --set billing contracts.json",
		Args:    cobra.ExactArgs(1),
	}
	var file listFile
	client, output, query := addAdminClient(cmd), addFormat(cmd), addSyncFlags(cmd)
	addFileFormat(cmd, &file)
	set := cmd.Flags().String("set", "", "the set's name")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *set == "" {
			return misuse("name the set with --set")
		}
		file.path = args[0]
		return putGrantFile(cmd, client, file, adminCall{method: http.MethodPut, path: "sets/" + url.PathEscape(*set), query: query()}, *output)
	}
	return cmd
}

func putGrantFile(cmd *cobra.Command, client *adminClient, file listFile, call adminCall, as format) error {
	return putListFile(cmd, client, grants.Form, file, func(*grants.Grant, input.Report) {}, call, as)
}
