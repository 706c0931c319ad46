package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"graphquota/internal/accounts/input"
	"graphquota/internal/accounts/mirror"
	"graphquota/internal/accounts/records"
	"graphquota/internal/policy"
)

func init() { commands = append(commands, accountCommand) }

func accountCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "account",
		Short: "Keep each account's plan and API keys, through a running sidecar",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return misuse("choose one of set, get, list, remove, export and sync")
		},
	}
	export := exportCommand("Print all records as JSON, which `account sync` reads", "export/accounts", nil)
	remove := removeCommand("remove NAME", "Remove an account's record, with its API keys", recordPath, printRecord)
	cmd.AddCommand(accountSetCommand(), accountGetCommand(), accountListCommand(), remove, export, accountSyncCommand())
	return cmd
}

// recordPath escapes dots too, since a server resolves the names "." and "..".
func recordPath(account string) string {
	return "accounts/" + strings.ReplaceAll(url.PathEscape(account), ".", "%2E")
}

func accountSetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "set NAME",
		Short: "Make an account's record, or change the parts of it that are named",
		Example: `  coprocessor account set acme --tier pro --claim billing_day=15 --reason upgrade
  coprocessor account set acme --key ci="$(printf %s "$KEY" | sha256sum | cut -c1-64)"
  coprocessor account set acme --remove keys.ci --reason leaked`,
		Args: cobra.ExactArgs(1),
	}
	var patch records.Patch
	client, output, flags := addAdminClient(cmd), addFormat(cmd), cmd.Flags()
	flags.StringVar(&patch.Tier, "tier", "", "the account's tier")
	claims := flags.StringArray("claim", nil, "set a claim: `NAME=VALUE`, as in billing_day=15")
	keys := flags.StringArray("key", nil, "add or replace an API key: `NAME=SHA256`, never the key itself")
	flags.StringArrayVar(&patch.Remove, "remove", nil, "remove a `PART`: tier, claims.NAME or keys.NAME")
	flags.StringVar(&patch.Reason, "reason", "", "why, for the audit log")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		patch.Account = args[0]
		if patch.Claims, err = records.ParseClaims(*claims); err != nil {
			return misuse("--claim: " + err.Error())
		}
		for _, pair := range *keys {
			name, hash, found := strings.Cut(pair, "=")
			if !found || hash == "" {
				return misuse("--key must be NAME=SHA256")
			}
			patch.Keys = append(patch.Keys, records.Key{Name: name, SHA256: hash})
		}
		var problems input.InvalidError
		if patch.CheckKeys(problems.Add); problems.OrNil() != nil {
			return misuseError{&problems}
		}
		body, err := json.Marshal(patch)
		if err != nil {
			return err
		}
		return showAdmin(cmd, client, adminCall{method: http.MethodPatch, path: recordPath(args[0]), body: body}, *output, printRecord)
	}
	return cmd
}

func accountGetCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "get NAME", Short: "Show an account's record", Args: cobra.ExactArgs(1)}
	client, output := addAdminClient(cmd), addFormat(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return showAdmin(cmd, client, adminCall{path: recordPath(args[0])}, *output, printRecord)
	}
	return cmd
}

func accountListCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the records", Args: cobra.NoArgs}
	client, output, parameters := addAdminClient(cmd), addFormat(cmd), addPageFlags(cmd)
	parameters["tier"] = cmd.Flags().String("tier", "", "only those of this tier")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return showAdmin(cmd, client, adminCall{path: "accounts", query: parameters.query()}, *output, printRecords)
	}
	return cmd
}

func accountSyncCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "sync FILE",
		Short:   "Make all records equal to a file",
		Long:    "Make all records equal to a file. A record or a key that the file lacks is removed.\n\n" + listFileHelp,
		Example: "  coprocessor account sync accounts.csv",
		Args:    cobra.ExactArgs(1),
	}
	var file listFile
	client, output, query := addAdminClient(cmd), addFormat(cmd), addSyncFlags(cmd)
	addFileFormat(cmd, &file)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		file.path = args[0]
		// The keys are checked here, so that one in the place of its hash is not sent anywhere.
		return putListFile(cmd, client, records.Form, file, (*records.Record).CheckKeys, adminCall{method: http.MethodPut, path: "accounts", query: query()}, *output)
	}
	return cmd
}

func printRecord(out io.Writer, r *records.Record) {
	printRecords(out, records.Page{Records: []*records.Record{r}})
}

func printRecords(out io.Writer, page records.Page) {
	if len(page.Records) == 0 {
		fmt.Fprintln(out, "No records.")
		return
	}
	fmt.Fprintln(out, "ACCOUNT\tTIER\tCLAIMS\tKEYS\tUPDATED\tREASON")
	for _, r := range page.Records {
		fmt.Fprintf(out, "%q\t%s\t%s\t%s\t%s\t%q\n", r.Account, cmp.Or(r.Tier, "-"), cmp.Or(string(r.Claims), "-"),
			cmp.Or(strings.Join(r.KeyNames(), ", "), "-"), r.Updated.Format(time.RFC3339), r.Reason)
	}
	if page.Next != "" {
		fmt.Fprintf(out, "\nShowing %d of %d. For the next page, add --after %s\n", len(page.Records), page.Total, strconv.Quote(page.Next))
	}
}

// addAccountsFile gives an offline command the flag --accounts.
func addAccountsFile(cmd *cobra.Command, file *listFile) {
	cmd.Flags().StringVar(&file.path, "accounts", "", "a `FILE` of account records, such as that of 'account export'")
}

// loadRecords reads the file of --accounts, if there is one.
func loadRecords(cmd *cobra.Command, from listFile, p *policy.Policy) (*records.Set, error) {
	if from.path == "" {
		return nil, nil
	}
	if !p.Accounts.Records {
		return nil, misuse("--accounts needs a policy with accounts: {records: true}")
	}
	file, err := from.read(cmd.InOrStdin())
	if err != nil {
		return nil, err
	}
	// The zero time says that no billing day has changed lately.
	manager := records.NewManager(mirror.NewMemory())
	_, err = manager.Sync(cmd.Context(), time.Time{}, p, records.Form.File(file), mirror.SyncOptions{})
	if invalid, ok := errors.AsType[*input.InvalidError](err); ok {
		return nil, faultsIn(records.Form, from.path, file, invalid)
	}
	return manager.Set(), err
}
