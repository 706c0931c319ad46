package cli

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"graphquota/internal/accounts/history"
	"graphquota/internal/limiter"
	"graphquota/internal/server/admin"
	"graphquota/internal/store/ledger"
)

// distantReset is the wait, in seconds, from which the date is easier to read.
const distantReset = 3600

func printBalances(out io.Writer, balances limiter.Balances) {
	if balances.BlockedBy != "" {
		fmt.Fprintf(out, "Blocked: the grant %s refuses every request, whatever is left.\n\n", balances.BlockedBy)
	}
	if balances.AddressBlockedBy != "" {
		fmt.Fprintf(out, "Blocked by address: the grant %s refuses every request from where this caller was last seen.\n\n", balances.AddressBlockedBy)
	}
	printPlan(out, &balances.Plan)
	fmt.Fprintln(out, "RULE\tLINE\tKEY\tLEFT\tMORE IN\tCOUNTED\tIN FORCE\tUSED")
	for _, line := range balances.Lines {
		used, left, where := strconv.FormatInt(line.Used, 10), fmt.Sprintf("%d of %d", line.Remaining, line.Limit+line.Overage), "on this replica"
		if line.UnlimitedOverage {
			left = "unlimited"
		}
		if line.PlanUnknown {
			left = "unknown"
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
		if details := describeBalance(&line); len(details) > 0 && !line.PlanUnknown {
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
	case line.PlanUnknown:
		return "plan unknown"
	case !line.InForce:
		return "no"
	case line.Shadow:
		return "in shadow mode"
	default:
		return "yes"
	}
}

func printReset(out io.Writer, result admin.ResetResult) {
	if result.Rules != nil {
		result.Reset = result.Rules
	}
	if len(result.Reset) > 0 {
		fmt.Fprintf(out, "Reset: %s\n", strings.Join(result.Reset, ", "))
	} else {
		fmt.Fprintln(out, "Nothing was reset.")
	}
	if len(result.OnlyHere) > 0 {
		fmt.Fprintf(out, "Each replica counts %s for itself, and only this one (%s) was reset.\n", strings.Join(result.OnlyHere, ", "), result.Replica)
	}
	fmt.Fprintln(out)
	printBalances(out, result.Balances)
}

func printAccount(out io.Writer, account customerUsage) {
	printCustomer(out, account)
	if account.Days == nil {
		fmt.Fprintf(out, "\nNote: %v.\n", history.ErrOff)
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
