package cli

import (
	"cmp"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"graphquota/internal/accounts/audit"
	"graphquota/internal/accounts/grants"
)

func printGrant(out io.Writer, g *grants.Grant) {
	printGrants(out, grants.Page{Grants: []*grants.Grant{g}})
}

func printGrants(out io.Writer, page grants.Page) {
	if len(page.Grants) == 0 {
		fmt.Fprintln(out, "No grants.")
		return
	}
	fmt.Fprintln(out, "ID\tFOR\tEFFECT\tUNTIL\tSET\tREASON")
	for _, g := range page.Grants {
		fmt.Fprintf(out, "%s\t%s\t%s\t%s\t%s\t%q\n", g.ID, describeSubject(g), g.Effect(), describeEnd(g), cmp.Or(g.Set, "-"), g.Reason)
	}
	if page.Next != "" {
		fmt.Fprintf(out, "\nShowing %d of %d. For the next page, add --after %s\n", len(page.Grants), page.Total, page.Next)
	}
}

func describeSubject(g *grants.Grant) string {
	field, value := g.Subject()
	if g.Everyone {
		return field
	}
	return field + " " + strconv.Quote(value)
}

func describeEnd(g *grants.Grant) string {
	if g.EndsWithMonth() {
		return "with that month"
	} else if g.Until.IsZero() {
		return "no end"
	}
	return g.Until.Format(time.RFC3339)
}

func printAudit(out io.Writer, page audit.Page) {
	if len(page.Entries) == 0 {
		fmt.Fprintln(out, "No entries.")
		return
	}
	fmt.Fprintln(out, "TIME\tACTION\tID\tFOR\tEFFECT\tUNTIL\tBY\tREASON")
	for _, entry := range page.Entries {
		id, subject, effect, end := "-", "-", "-", "-"
		if g := entry.Grant; g != nil {
			id, subject, effect, end = g.ID, describeSubject(g), g.Effect(), describeEnd(g)
		} else if r := entry.Record; r != nil {
			subject, effect = "account "+strconv.Quote(r.Account), r.Summary()
		} else if entry.Reset != nil {
			subject, effect = describeReset(entry.Reset), strings.Join(entry.Reset.Quotas, ", ")
		}
		fmt.Fprintf(out, "%s\t%s\t%s\t%s\t%s\t%s\t%s\t%q\n", entry.Time.Format(time.RFC3339), entry.Action, id, subject, effect, end, cmp.Or(entry.By, "-"), entry.Reason)
	}
	if page.Next != "" {
		fmt.Fprintf(out, "\nFor older entries, add --after %s\n", page.Next)
	}
}

func describeReset(reset *audit.Reset) string {
	var parts []string
	for _, part := range [...][2]string{{"account", reset.Account}, {"caller", reset.Caller}, {"ip", reset.IP}} {
		if part[1] != "" {
			parts = append(parts, part[0]+" "+strconv.Quote(part[1]))
		}
	}
	for _, key := range reset.Keys {
		parts = append(parts, strconv.Quote(key))
	}
	return strings.Join(parts, ", ")
}
