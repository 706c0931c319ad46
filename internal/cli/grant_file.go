package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"graphquota/internal/accounts/grants"
	"graphquota/internal/server/admin"
)

func grantExportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "export",
		Short: "Print the grants in force as JSON, which `grant sync` and `grant add --file` read",
		Args:  cobra.NoArgs,
	}
	client := addAdminClient(cmd)
	parameters := queryFlags{"set": cmd.Flags().String("set", "", "only those of this set")}
	cmd.Flags().Var(new(formatJSON), "format", "the result is JSON either way")
	_ = cmd.Flags().MarkHidden("format") // It fails only for a flag that does not exist.
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		client.timeout = bulkTimeout
		return showAdmin[admin.GrantList](cmd, client, adminCall{path: "export/grants", query: parameters.query()}, formatJSON, nil)
	}
	return cmd
}

func grantSyncCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "sync --set NAME FILE",
		Short: "Make a set of grants equal to a file",
		Long: `Make a set of grants equal to a file. Grants outside the set are not touched.

FILE is a JSON list of grants, or YAML if its name ends in .yaml or .yml. Use - for standard input.`,
		Example: "  coprocessor grant sync --set billing contracts.json",
		Args:    cobra.ExactArgs(1),
	}
	client, output := addAdminClient(cmd), addFormat(cmd)
	set := cmd.Flags().String("set", "", "the set's name")
	dryRun := cmd.Flags().Bool("dry-run", false, "check the file and count the changes, but make none")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *set == "" {
			return misuse("name the set with --set")
		}
		query := url.Values{"dry_run": {strconv.FormatBool(*dryRun)}}
		return putGrantFile(cmd, client, args[0], adminCall{method: http.MethodPut, path: "sets/" + url.PathEscape(*set), query: query}, *output)
	}
	return cmd
}

func putGrantFile(cmd *cobra.Command, client *adminClient, path string, call adminCall, as format) error {
	file, err := readGrantFile(path, cmd.InOrStdin())
	if err != nil {
		return err
	}
	list, err := file.Grants()
	if invalid, ok := errors.AsType[*grants.InvalidError](err); ok {
		return faultsIn(path, invalid.Problems, invalid.More)
	}
	if call.body, err = json.Marshal(list); err != nil {
		return err
	}
	client.timeout = bulkTimeout
	err = showAdmin(cmd, client, call, as, func(out io.Writer, s grants.Summary) {
		fmt.Fprintf(out, "%d added, %d changed, %d removed, %d unchanged\n", s.Added, s.Changed, s.Removed, s.Unchanged)
		if s.Ended > 0 {
			fmt.Fprintf(out, "%d left out, as their until has passed\n", s.Ended)
		}
		if call.query.Get("dry_run") == "true" {
			fmt.Fprintln(out, "This was a dry run: nothing was changed.")
		}
	})
	if refused, ok := errors.AsType[*adminError](err); ok && refused.failure.Problems != nil {
		file.Locate(refused.failure.Problems) // The sidecar knows only the lines of what it was sent.
		return faultsIn(path, refused.failure.Problems, refused.failure.More)
	}
	return err
}

// faultsIn spells problems as file:line: field: message.
func faultsIn(path string, problems []grants.Problem, more int) error {
	var text strings.Builder
	for _, p := range problems {
		place := path
		if p.Line > 0 {
			place += ":" + strconv.Itoa(p.Line)
		}
		fmt.Fprintf(&text, "%s: %s: %s\n", place, p.Field, p.Message)
	}
	if more > 0 {
		fmt.Fprintf(&text, "and %d more problems\n", more)
	}
	return errors.New(text.String() + "Nothing was changed")
}

func readGrantFile(path string, in io.Reader) (grants.File, error) {
	file, err := openInput(in, path)
	if err != nil {
		return grants.File{}, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, admin.MaxListBody+1))
	if err != nil {
		return grants.File{}, fmt.Errorf("%s: %w", path, err)
	}
	if len(data) > admin.MaxListBody {
		return grants.File{}, fmt.Errorf("%s is larger than %d MiB; divide it into several sets", path, admin.MaxListBody>>20)
	}
	extension := strings.ToLower(filepath.Ext(path))
	return grants.File{Data: data, YAML: extension == ".yaml" || extension == ".yml"}, nil
}
