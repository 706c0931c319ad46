package cli

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"graphquota/internal/limiter"
	"graphquota/internal/observe/usage"
	"graphquota/internal/server/admin"
	"graphquota/internal/store/ledger"
)

// distantReset is the wait, in seconds, from which the date is easier to read.
const distantReset = 3600

func printUsage(out io.Writer, report usage.Report) {
	fmt.Fprintf(out, "This replica, since %s\n", report.Since.UTC().Format(time.RFC3339))
	printTopList(out, "REQUESTS", report.Requests)
	printTopList(out, "COST", report.Cost)
	printTopList(out, "REFUSALS", report.Refusals)
	if len(report.ShadowRefusals) > 0 {
		printTopList(out, "SHADOW (NOT ENFORCED)", report.ShadowRefusals)
	}
}

func printTopList(out io.Writer, title string, rows []usage.Row) {
	fmt.Fprintf(out, "\n%s\tCALLER\tTIER\n", title)
	for _, row := range rows {
		count, who := strconv.FormatInt(row.Count, 10), strconv.Quote(row.Caller)
		if row.AtMost > row.Count {
			count += fmt.Sprintf(" to %d", row.AtMost)
		}
		if row.Caller == "" {
			who = strings.TrimSpace("anonymous " + row.Address)
		}
		fmt.Fprintf(out, "%s\t%s\t%q\n", count, who, row.Tier)
	}
	if len(rows) == 0 {
		fmt.Fprintln(out, "none")
	}
}

func printBalances(out io.Writer, balances limiter.Balances) {
	fmt.Fprintln(out, "RULE\tLINE\tKEY\tLEFT\tMORE IN\tCOUNTED\tIN FORCE\tUSED")
	for _, line := range balances.Lines {
		used, left, where := strconv.FormatInt(line.Used, 10), fmt.Sprintf("%d of %d", line.Remaining, line.Limit+line.Overage), "on this replica"
		if line.UnlimitedOverage {
			left = "unlimited"
		}
		if line.Shared {
			where = "in the store"
		}
		if line.Unavailable {
			used, left, where = "unknown", "unknown", "in the store, which is away"
		}
		fmt.Fprintf(out, "%s\t%d\t%q\t%s\t%ds\t%s\t%s\t%s\n", line.Rule, line.Line, line.Key, left, line.Reset, where, describeForce(&line), used)
	}
	for _, line := range balances.Lines {
		if details := describeBalance(&line); len(details) > 0 {
			fmt.Fprintf(out, "\n%s, line %d:\n  %s\n", line.Rule, line.Line, strings.Join(details, "\n  "))
		}
	}
	if len(balances.Unknown) > 0 {
		fmt.Fprintf(out, "\nLeft out, as they are kept by more than was given: %s.\n"+
			"Add --caller, --account, --tier, --ip, --claim, --context, --operation or --subgraph.\n", strings.Join(balances.Unknown, ", "))
	}
}

// describeBalance says, a sentence each, what the table has no column for.
func describeBalance(line *limiter.BalanceLine) (details []string) {
	if line.Reset >= distantReset && !line.ResetAt.IsZero() {
		event := "More is available at "
		if line.Remaining >= line.Limit+line.Overage {
			event = "The window ends at "
		}
		details = append(details, event+line.ResetAt.UTC().Format(time.RFC3339)+".")
	}
	details = append(details, admin.Notes(*line)...)
	if len(line.Grants) > 0 {
		details = append(details, "Grants that change the limit: "+strings.Join(line.Grants, ", ")+".")
	}
	return details
}

// describeForce says whether a query from the caller, as it was described, would meet the rule.
func describeForce(line *limiter.BalanceLine) string {
	switch {
	case !line.InForce:
		return "no"
	case line.Shadow:
		return "in shadow mode"
	default:
		return "yes"
	}
}

func printReset(out io.Writer, result admin.ResetResult) {
	if len(result.Reset) > 0 {
		fmt.Fprintf(out, "Reset: %s\n\n", strings.Join(result.Reset, ", "))
	} else {
		fmt.Fprint(out, "Nothing was reset.\n\n")
	}
	printBalances(out, result.Balances)
}

func printAccount(out io.Writer, account accountUsage) {
	printBalances(out, account.Balances)
	if account.Days == nil {
		fmt.Fprintf(out, "\nNote: %v.\n", admin.ErrHistoryOff)
		return
	}
	fmt.Fprintln(out, "\nDAY (UTC)\tREQUESTS\tCOST\tREFUSED")
	var total ledger.Counts
	for _, row := range account.Days {
		total = total.Plus(row.Counts)
		fmt.Fprintf(out, "%s\t%d\t%d\t%d\n", row.Day, row.Requests, row.Cost, row.Refused)
	}
	fmt.Fprintf(out, "total\t%d\t%d\t%d\n", total.Requests, total.Cost, total.Refused)
}
