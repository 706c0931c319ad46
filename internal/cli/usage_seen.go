package cli

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"graphquota/internal/limiter"
	"graphquota/internal/observe/usage"
	"graphquota/internal/server/admin"
)

// This file prints what the replicas have seen.

func moment(t time.Time) string { return t.UTC().Format(time.RFC3339) }

func printUsage(out io.Writer, report *usage.Report, by usage.Kind) {
	whose := "This replica"
	if report.AllReplicas {
		whose = "All replicas"
	} else if report.StoreAway {
		whose = "This replica alone, as the store is away"
	}
	fmt.Fprintf(out, "%s, since %s\n", whose, moment(report.Since))
	for _, unit := range slices.Sorted(maps.Keys(report.Used)) {
		printTopList(out, strings.ToUpper(unit), by, report.Used[unit])
	}
	if report.Used == nil {
		printTopList(out, "REQUESTS", by, report.Requests)
		printTopList(out, "COST", by, report.Cost)
	}
	printTopList(out, "REFUSALS", by, report.Refusals)
	if len(report.ShadowRefusals) > 0 {
		printTopList(out, "SHADOW (NOT ENFORCED)", by, report.ShadowRefusals)
	}
}

func printTopList(out io.Writer, title string, by usage.Kind, rows []usage.Row) {
	fmt.Fprintf(out, "\n%s\t%s\n", title, map[usage.Kind]string{usage.Account: "ACCOUNT", usage.Caller: "CALLER\tTIER", usage.Range: "RANGE"}[by])
	for _, row := range rows {
		count, who := strconv.FormatInt(row.Count, 10), strconv.Quote(cmp.Or(row.Account, row.Caller))
		if row.AtMost > row.Count {
			count += fmt.Sprintf(" to %d", row.AtMost)
		}
		switch {
		case by == usage.Range:
			who = row.Address
		case by == usage.Account:
		case row.Caller == "":
			who = fmt.Sprintf("%s\t%q", strings.TrimSpace("anonymous "+row.Address), row.Tier)
		default:
			who = fmt.Sprintf("%s\t%q", who, row.Tier)
		}
		fmt.Fprintf(out, "%s\t%s\n", count, who)
	}
	if len(rows) == 0 {
		fmt.Fprintln(out, "none")
	}
}

func printFound(out io.Writer, found admin.Found) {
	for _, match := range found.Matches {
		fmt.Fprintf(out, "%s\t%q\n", match.Kind, match.Name)
	}
	fmt.Fprintf(out, "%d of %d names\n", len(found.Matches), found.Total)
}

func printPlan(out io.Writer, plan *limiter.Plan) {
	tier := "No tier"
	if plan.Tier != "" {
		tier = fmt.Sprintf("Tier %q", plan.Tier)
	}
	switch plan.Source {
	case limiter.PlanFromRecord:
		fmt.Fprintf(out, "%s, with the account's record.\n\n", tier)
	case limiter.PlanSeen:
		fmt.Fprintf(out, "%s, as in the last request, at %s.\n\n", tier, moment(plan.Seen))
	case limiter.PlanUnknown:
		why := "no record gives it, and no request is remembered"
		if plan.StoreAway {
			why = "the store is away"
		} else if !plan.Seen.IsZero() {
			why = "the last request had it from a record that no longer gives it"
		}
		fmt.Fprintf(out, "Note: plan unknown, as %s. --tier and --claim show the limits of a plan.\n\n", why)
	}
}

func printCustomer(out io.Writer, customer customerUsage) {
	printBalances(out, customer.Balances)
	seen, whose := &customer.Activity, " (THIS REPLICA)"
	if seen.AllReplicas {
		whose = ""
	}
	name := func(s usage.Subject) string {
		if s.Kind == usage.Address {
			return strings.TrimSpace("anonymous " + s.Name)
		}
		return strconv.Quote(s.Name)
	}
	if len(seen.Callers) > 0 {
		fmt.Fprintf(out, "\nRECENT CALLER%s\tLAST SEEN\n", whose)
	}
	for _, visitor := range seen.Callers {
		fmt.Fprintf(out, "%s\t%s\n", name(visitor.Subject), moment(visitor.Seen))
	}
	if len(seen.Refusals) > 0 {
		fmt.Fprintf(out, "\nREFUSED%s\tCALLER\tCODE\tQUOTA\tFROM\tTO\n", whose)
	}
	for _, run := range seen.Refusals {
		if run.Shadow {
			run.Code += " (shadow)"
		}
		fmt.Fprintf(out, "%d\t%s\t%s\t%s\t%s\t%s\n", run.Count, name(run.Who), run.Code, run.Quota, moment(run.First), moment(run.Last))
	}
	if seen.Dropped {
		fmt.Fprintln(out, "There were more refusals than are kept.")
	}
}
