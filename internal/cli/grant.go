package cli

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"graphquota/internal/accounts/grants"
	"graphquota/internal/policy"
)

func init() { commands = append(commands, grantCommand) }

func grantCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "grant",
		Short: "Change limits and block callers at run time, through a running sidecar",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return misuse("choose one of add, list, remove, log, export and sync")
		},
	}
	remove := removeCommand("remove ID", "End a grant or a block", func(id string) string { return "grants/" + url.PathEscape(id) }, printGrant)
	cmd.AddCommand(grantAddCommand(), grantListCommand(), remove, grantLogCommand(), grantExportCommand(), grantSyncCommand())
	return cmd
}

func grantAddCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "add [ID]",
		Short: "Make a grant or a block, or replace the one with this ID",
		Example: `  coprocessor grant add --account acme --quota allowance --times 5 --for 3d --reason launch
  coprocessor grant add acme-contract --account acme --quota allowance --limit cost/1mo=9000000 --reason contract
  coprocessor grant add order-1042 --account acme --quota allowance --add cost/1mo=500 --reason top-up
  coprocessor grant add incident --everyone --quota pricing --times 0.5 --for 2h --reason failover
  coprocessor grant add --ip 203.0.113.0/24 --block --until 2027-01-02T00:00:00Z --reason scraping
  coprocessor grant add --file backup.json`,
		Args: cobra.MaximumNArgs(1),
	}
	var g grants.Grant
	client, flags := addAdminClient(cmd), cmd.Flags()
	flags.StringVar(&g.Account, "account", "", "the account that it is for")
	flags.StringVar(&g.Caller, "caller", "", "the caller that it is for")
	flags.StringVar(&g.IP, "ip", "", "the address or CIDR range that it is for")
	flags.BoolVar(&g.Everyone, "everyone", false, "change the quota's limits for everyone, before other grants do")
	flags.StringVar(&g.Quota, "quota", "", "the quota whose limits change")
	flags.Func("times", "multiply the quota's limits by this `number`", func(text string) (err error) {
		g.Times, err = grants.ParseTimes(text)
		return err
	})
	flags.BoolVar(&g.Block, "block", false, "refuse every request")
	flags.StringVar(&g.Reason, "reason", "", "why, for the audit log")
	flags.StringVar(&g.Set, "set", "", "the set that it belongs to")
	limits := flags.StringArray("limit", nil, "replace a rule's limit: `UNIT/WINDOW=N`, as in cost/1mo=9000000")
	adds := flags.StringArray("add", nil, "top up a 1mo rule until its month ends: `UNIT/1mo=N`, as in cost/1mo=500")
	until := flags.String("until", "", "when it ends, as in 2027-01-02T00:00:00Z (default: never)")
	lasts := flags.String("for", "", "how long it lasts, as in 90m or 3d")
	var file listFile
	flags.StringVar(&file.path, "file", "", "put every grant of this file, such as an export, and remove none")
	addFileFormat(cmd, &file)
	output := addFormat(cmd)
	cmd.MarkFlagsMutuallyExclusive("until", "for")
	for _, name := range []string{"account", "caller", "ip", "everyone", "quota", "times", "block", "reason", "set", "limit", "add", "until", "for"} {
		cmd.MarkFlagsMutuallyExclusive("file", name)
	}

	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if file.path != "" {
			if len(args) > 0 {
				return misuse("the grants of a file have their own IDs")
			}
			return putGrantFile(cmd, client, file, adminCall{method: http.MethodPost, path: "import/grants"}, *output)
		}
		if g.Limits, err = parseLimitFlags("limit", *limits, grants.ParseLimit); err != nil {
			return err
		}
		if g.Add, err = parseLimitFlags("add", *adds, grants.ParseTopUp); err != nil {
			return err
		}
		if g.Until, err = parseGrantEnd(*until, *lasts, time.Now()); err != nil {
			return err
		}
		if len(args) > 0 {
			g.ID = args[0]
		}
		body, err := json.Marshal(g)
		if err != nil {
			return err
		}
		return showAdmin(cmd, client, adminCall{method: http.MethodPost, path: "grants", body: body}, *output, printGrant)
	}
	return cmd
}

func parseLimitFlags(flag string, pairs []string, parse func(string) (int64, error)) (limits grants.Limits, err error) {
	seen := map[string]bool{}
	for _, pair := range pairs {
		rule, text, found := strings.Cut(pair, "=")
		limit, err := parse(text)
		switch {
		case !found:
			return nil, misuse(fmt.Sprintf("--%s %q must be like cost/1mo=9000000", flag, pair))
		case err != nil:
			return nil, misuse(fmt.Sprintf("--%s %s %v", flag, rule, err))
		case seen[rule]:
			return nil, misuse(fmt.Sprintf("--%s names %q twice", flag, rule))
		}
		seen[rule], limits = true, append(limits, grants.RuleLimit{Rule: rule, Limit: limit})
	}
	return limits, nil
}

func parseGrantEnd(until, lasts string, now time.Time) (time.Time, error) {
	switch {
	case until != "":
		end, err := grants.ParseUntil(until)
		if err != nil {
			return end, misuse("--until must be a time with its zone, such as 2027-01-02T00:00:00Z")
		}
		return end, nil
	case lasts != "":
		length, err := policy.ParseDuration(lasts)
		if err != nil || length <= 0 {
			return time.Time{}, misuse("--for must be a duration such as 90m, 12h or 3d")
		}
		return now.Add(length).Truncate(time.Millisecond), nil
	default:
		return time.Time{}, nil
	}
}

// addSubjectFilters adds the flags that the list of grants and the audit log share.
func addSubjectFilters(cmd *cobra.Command) queryFlags {
	parameters := addPageFlags(cmd)
	parameters["account"] = cmd.Flags().String("account", "", "only those for this account")
	parameters["caller"] = cmd.Flags().String("caller", "", "only those for this caller")
	return parameters
}

func grantListCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the grants and blocks in force", Args: cobra.NoArgs}
	client, output, parameters := addAdminClient(cmd), addFormat(cmd), addSubjectFilters(cmd)
	parameters["ip"] = cmd.Flags().String("ip", "", "only those that cover this address, or overlap this range")
	parameters["quota"] = cmd.Flags().String("quota", "", "only those for this quota")
	parameters["set"] = cmd.Flags().String("set", "", "only those of this set")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return showAdmin(cmd, client, adminCall{path: "grants", query: parameters.query()}, *output, printGrants)
	}
	return cmd
}

func grantLogCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "log", Short: "Show the audit log of grants, records and resets, newest first", Args: cobra.NoArgs}
	client, output, parameters := addAdminClient(cmd), addFormat(cmd), addSubjectFilters(cmd)
	parameters["kind"] = cmd.Flags().String("kind", "", "only those about a grant, block, record or reset")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return showAdmin(cmd, client, adminCall{path: "audit", query: parameters.query()}, *output, printAudit)
	}
	return cmd
}
