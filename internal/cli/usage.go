package cli

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"graphquota/internal/limiter"
	"graphquota/internal/observe/usage"
	"graphquota/internal/server/admin"
	"graphquota/internal/store/ledger"
)

func init() { commands = append(commands, usageCommand) }

// recentDays is how much of an account's history is shown unless --from or --to says otherwise.
const recentDays = 31

func usageCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "usage",
		Short: "Show the heaviest callers, one caller's or account's use, or reset it",
		Example: `  coprocessor usage
  coprocessor usage --by account --subgraph pricing
  coprocessor usage --find acme
  coprocessor usage --caller acme --tier pro
  coprocessor usage --account acme --from 2027-01-01
  coprocessor usage --ip 203.0.113.7 --reset --quota logins --reason "locked out"`,
		Args: cobra.NoArgs,
	}
	cmd.AddCommand(usageExportCommand(), usageStatementsCommand(), usageImportCommand())
	client, flags := addAdminClient(cmd), cmd.Flags()
	top := flags.Int("top", 10, "how many callers to list")
	by := flags.String("by", "caller", "list the heaviest by account, caller or range of addresses")
	find := flags.String("find", "", "list the accounts, callers and addresses with this `text` in their names")
	lookup := queryFlags{
		"caller":    flags.String("caller", "", "show this caller's balances"),
		"account":   flags.String("account", "", "show this account's balances and history"),
		"ip":        flags.String("ip", "", "show this address's balances"),
		"tier":      flags.String("tier", "", "the caller's tier, in place of the one in its record or last request"),
		"operation": flags.String("operation", "", "for quotas kept by operation too"),
		"subgraph":  flags.String("subgraph", "", "for quotas kept by subgraph too; alone, list its heaviest callers"),
		"quota":     flags.String("quota", "", "show or reset only this quota; alone, list its heaviest callers"),
		"rule":      flags.String("rule", "", "show or reset only this rule, as in allowance.cost.1mo"),
	}
	anonymous := flags.Bool("anonymous", false, "show the balances that callers without a token or an address share")
	claims := flags.StringArray("claim", nil, "`NAME=VALUE`, for quotas that read a claim")
	keys := flags.StringArray("context", nil, "`KEY=VALUE`, for quotas that read the router's context")
	reset := flags.Bool("reset", false, "forget what the caller has used; a month only if --quota names it")
	reason := flags.String("reason", "", "why it is reset, for the audit log")
	days := addDayFlags(cmd)
	output := addFormat(cmd)

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		query := lookup.query()
		if *anonymous {
			query.Set("anonymous", "true")
		}
		named := query.Has("caller") || query.Has("account") || query.Has("ip") || *anonymous || len(*keys) > 0
		ofTopic := len(query) == 1 && (query.Has("quota") || query.Has("subgraph"))
		switch {
		case *find != "" && (named || *reset || len(query)+len(*claims) > 0), flags.Changed("by") && (named || *find != ""):
			return misuse("--find and --by list names, and cannot stand beside each other or a caller's flags")
		case !named && (*reset || len(*claims) > 0 || len(query) > 0 && !ofTopic):
			return misuse("say whose balances with --caller, --account, --ip, --context or --anonymous")
		case len(days.query()) > 0 && (*reset || !query.Has("account")):
			return misuse("--from and --to choose days of history, which needs --account and no --reset")
		case *reason != "" && !*reset:
			return misuse("--reason needs --reset")
		}
		query["claim"], query["context"] = *claims, *keys
		switch {
		case *reset:
			query.Set("reason", *reason)
			return showAdmin(cmd, client, adminCall{method: http.MethodPost, path: "reset", query: query}, *output, printReset)
		case named:
			return showCustomer(cmd, client, query, days.query(), *output)
		case *find != "":
			return showAdmin(cmd, client, adminCall{path: "names", query: url.Values{"search": {*find}}}, *output, printFound)
		default:
			if query.Set("top", strconv.Itoa(*top)); flags.Changed("by") {
				query.Set("by", *by)
			}
			return showAdmin(cmd, client, adminCall{path: "usage", query: query}, *output, func(out io.Writer, report usage.Report) {
				printUsage(out, &report, usage.Kind(*by))
			})
		}
	}
	return cmd
}

func addDayFlags(cmd *cobra.Command) queryFlags {
	return queryFlags{
		"from": cmd.Flags().String("from", "", "the first UTC `day` of history, as in 2027-01-01"),
		"to":   cmd.Flags().String("to", "", "the last UTC `day` of history, which is included"),
	}
}

// customerUsage is the result of `usage` for an account, a caller or an address.
type customerUsage struct {
	limiter.Balances
	Activity admin.SubjectActivity `json:"activity,omitzero"`
	// Days is nil unless it is an account, and history is on.
	Days []ledger.Row `json:"days,omitzero"`
}

func showCustomer(cmd *cobra.Command, client *adminClient, lookup, days url.Values, as format) (err error) {
	var result customerUsage
	if result.Balances, err = fetch[limiter.Balances](cmd, client, adminCall{path: "balances", query: lookup}); err != nil {
		return err
	}
	kinds := []string{"caller", "account", "ip"}
	if at := slices.IndexFunc(kinds, lookup.Has); at >= 0 {
		if result.Activity, err = fetch[admin.SubjectActivity](cmd, client, adminCall{path: "activity", query: url.Values{kinds[at]: lookup[kinds[at]]}}); err != nil {
			cmd.PrintErrln("Warning: the recent callers and refusals are missing:", err)
		}
	}
	if !lookup.Has("account") {
		return showResult(cmd, result, as, printCustomer)
	}
	daysChosen := len(days) > 0
	if !daysChosen {
		days.Set("from", (ledger.DayOf(time.Now()) - recentDays + 1).String())
	}
	days.Set("account", lookup.Get("account"))
	past, err := fetch[admin.History](cmd, client, adminCall{path: "history", query: days})
	if refused, ok := errors.AsType[*adminError](err); ok && refused.code == http.StatusNotFound && !daysChosen {
		err = nil // History is off, and was not asked for by name.
	}
	if err != nil && as != formatJSON {
		// A person is still helped by the rest. A script must not take it for the whole.
		return errors.Join(showResult(cmd, result, as, printCustomer), err)
	} else if err != nil {
		return err
	}
	result.Days = past.Days
	return showResult(cmd, result, as, printAccount)
}

func usageStatementsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "statements",
		Short:   "Print what each account used in each of its billing periods",
		Example: "  coprocessor usage statements --from 2027-02-01 --to 2027-02-28 --format csv > february.csv",
		Args:    cobra.NoArgs,
	}
	addExport(cmd, "statements", queryFlags{
		"account": cmd.Flags().String("account", "", "print only this account's"),
		"from":    cmd.Flags().String("from", "", "print only the periods that end on this UTC `day` or later, as in 2027-01-01"),
		"to":      cmd.Flags().String("to", "", "print only the periods that end on this UTC `day` or earlier"),
	})
	return cmd
}

func usageExportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "export",
		Short:   "Print every account's daily history, for billing",
		Example: "  coprocessor usage export --from 2027-01-01 --to 2027-01-31 --format csv > january.csv",
		Args:    cobra.NoArgs,
	}
	addExport(cmd, "export/history", addDayFlags(cmd))
	return cmd
}

// addExport makes a command print what an admin route streams, as CSV or JSON.
func addExport(cmd *cobra.Command, path string, parameters queryFlags) {
	client := addAdminClient(cmd)
	parameters["format"] = cmd.Flags().String("format", "csv", "print the result as csv or json")
	bom := cmd.Flags().Bool("bom", false, "start the CSV with a byte-order mark, which spreadsheets need for names that are not ASCII")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if as := *parameters["format"]; as != "csv" && as != "json" {
			return misuse("--format must be csv or json")
		} else if *bom && as != "csv" {
			return misuse("--bom is only for --format csv")
		}
		client.timeout = bulkTimeout
		return client.do(cmd.Context(), adminCall{path: path, query: parameters.query()}, func(body io.Reader) error {
			if *bom {
				body = io.MultiReader(strings.NewReader("\ufeff"), body)
			}
			if _, err := io.Copy(cmd.OutOrStdout(), body); err != nil {
				return fmt.Errorf("the export is incomplete: %w", err)
			}
			return nil
		})
	}
}
