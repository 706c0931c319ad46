package explain

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"graphquota/internal/graphql/operation"
	"graphquota/internal/policy"
)

// WriteText prints the report for people. What came from a token is quoted.
func (r *Report) WriteText(out io.Writer) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	r.Caller.write(w)
	r.Operation.write(w)
	r.Operation.writeCost(w)
	writeCaps(w, r.Caps, r.CapOverride)
	for _, quota := range r.Quotas {
		quota.write(w)
	}
	if len(r.Unused) > 0 {
		fmt.Fprint(w, "\nQuotas that do not apply\n")
	}
	for _, quota := range r.Unused {
		fmt.Fprintf(w, "  %s\t%s\n", quota.Name, quota.Reason)
	}
	r.Verdict.write(w)
	for _, note := range r.Notes {
		fmt.Fprintf(w, "Note: %s\n", note)
	}
	return w.Flush()
}

func (c *Caller) write(w io.Writer) {
	fmt.Fprintf(w, "Caller\n  id\t%s\n  tier\t%s\n", quotedOr(c.ID, "none, so anonymous"), quotedOr(c.Tier, "none"))
	if c.Account != nil {
		fmt.Fprintf(w, "  account\t%s\n", quotedOr(*c.Account, "none, so the caller is counted by itself"))
	}
	fmt.Fprintf(w, "  address\t%s\n", cmp.Or(c.Address, "unknown: it takes callers.trusted_proxies and X-Forwarded-For"))
	if c.ExactAddress != "" {
		fmt.Fprintf(w, "  exact address\t%s\n", c.ExactAddress)
	}
	if len(c.Scopes) > 0 {
		fmt.Fprintf(w, "  scopes\t%q\n", c.Scopes)
	}
	for _, name := range slices.Sorted(maps.Keys(c.Claims)) {
		fmt.Fprintf(w, "  claim %s\t%q\n", name, c.Claims[name])
	}
	for _, key := range slices.Sorted(maps.Keys(c.Context)) {
		if digest := c.Context[key]; digest == "" {
			fmt.Fprintf(w, "  context %s\tnot set\n", key)
		} else {
			fmt.Fprintf(w, "  context %s\tset, and known by its hash %s\n", key, digest)
		}
	}
}

func quotedOr(text, empty string) string {
	if text == "" {
		return empty
	}
	return strconv.Quote(text)
}

func (o *Operation) write(w io.Writer) {
	fmt.Fprintf(w, "\nOperation\n  document\t%s\n", strings.TrimSpace(string(o.Kind)+" "+o.Name))
	fmt.Fprintf(w, "  name for quotas\t%s\n", quotedOr(o.TrustedName, "none"))
	fmt.Fprintf(w, "  persisted\t%t\n  introspection\t%t\n", o.Persisted, o.Introspection)
	fmt.Fprintf(w, "  shape\tdepth %d, height %d, aliases %d, root fields %d\n", o.Depth, o.Height, o.Aliases, o.RootFields)
	for _, field := range slices.Sorted(maps.Keys(o.Uses)) {
		fmt.Fprintf(w, "  uses of %s\t%d\n", field, o.Uses[field])
	}
}

func (o *Operation) writeCost(w io.Writer) {
	fmt.Fprintf(w, "\nCost %d", o.Cost)
	if !o.Schema {
		fmt.Fprint(w, " (without graph.schema, a list that nothing slices counts as one item)")
	}
	fmt.Fprintln(w)
	if len(o.Fields) > 0 {
		fmt.Fprint(w, "  field\tsize\tweight\tcost\n")
	}
	for _, line := range o.Fields {
		fmt.Fprintf(w, "  %s%s\t%d\t%d\t%d", strings.Repeat("  ", line.Depth), label(line), line.Size, line.Weight, line.Cost)
		if line.Extra > 0 {
			fmt.Fprintf(w, ", with %d for a mutation", line.Extra)
		}
		fmt.Fprintln(w)
	}
	if o.Truncated {
		fmt.Fprintf(w, "  Only the first %d fields are listed.\n", len(o.Fields))
	}
}

func label(line operation.Line) string {
	text := line.Field
	if line.Alias != "" {
		text = line.Alias + ": " + text
	}
	if line.Type != "" {
		text += " (as " + line.Type + ")"
	}
	if line.Stray {
		text += " (selected on another type)"
	}
	return text
}

func writeCaps(w io.Writer, caps []Cap, override *CapOverride) {
	if len(caps) > 0 || override != nil {
		fmt.Fprint(w, "\nCaps\n")
	}
	if override != nil {
		fmt.Fprintf(w, "  override\t%s, line %d\n", override.When, override.Line)
	}
	for _, c := range caps {
		fmt.Fprintf(w, "  %s\t%d of %d", c.Name, c.Value, c.Limit)
		if c.Exceeded {
			fmt.Fprint(w, ": exceeded")
		}
		fmt.Fprintln(w)
	}
}

func (q *Quota) write(w io.Writer) {
	fmt.Fprintf(w, "\nQuota %s (%s, %s)", q.Name, q.Scope, q.Mode)
	if q.Subgraph != "" {
		fmt.Fprintf(w, ", for a fetch from %s", q.Subgraph)
	}
	fmt.Fprintf(w, "\n  count\t%s\n", q.describeCount())
	if q.Share != nil {
		fmt.Fprintf(w, "  member\t%q, by %s\n", q.Share.Member, strings.Join(q.Share.By, ", "))
	}
	for i, level := range q.Levels {
		if i > 0 {
			fmt.Fprintf(w, "  override\t%s, line %d\n", level.When, level.Line)
		} else if level.When != "{}" {
			fmt.Fprintf(w, "  when\t%s\n", level.When)
		}
		if level.Replaced {
			fmt.Fprintf(w, "  replaced\t%s\n", strings.Join(level.Rules, "; "))
		}
	}
	if p := q.Priority; p != nil {
		fmt.Fprintf(w, "  priority\t%s, line %d: up to %s\n", p.When, p.Line, p.UpTo)
	}
	if q.Adapt != "" {
		fmt.Fprintf(w, "  adapts\t%s\n", q.Adapt)
	}
	for _, charge := range q.Charges {
		charge.write(w)
	}
	if len(q.Charges) == 0 {
		fmt.Fprint(w, "  charges\tnothing: unlimited\n")
	}
}

func (q *Quota) describeCount() string {
	text := fmt.Sprintf("%q, by %s", q.Key, strings.Join(q.By, ", "))
	if len(q.By) == 0 {
		text = "one for all"
	} else if slices.ContainsFunc(q.Charges, func(c Charge) bool { return c.Key != "" }) {
		text = "one for each value, by " + strings.Join(q.By, ", ")
	}
	if q.KeepCounts {
		text += "; the overrides share it"
	} else if slices.ContainsFunc(q.Charges, func(c Charge) bool { return c.Shared }) {
		text += "; a change of plan keeps the month's"
	}
	return text
}

func (c *Charge) write(w io.Writer) {
	switch {
	case c.Unit == policy.Entities.String():
		fmt.Fprintf(w, "  charges\t1 for each entity, of %s\n", c.Rule)
	case c.Key != "":
		fmt.Fprintf(w, "  charges\t%d of %s, to the count %q\n", c.Amount, c.Rule, c.Key)
	default:
		fmt.Fprintf(w, "  charges\t%d of %s\n", c.Amount, c.Rule)
	}
	if c.Reported {
		fmt.Fprint(w, "    afterwards\tcorrected to what the backend reports\n")
	} else if c.FreeIfReturned != "" {
		fmt.Fprintf(w, "    afterwards\teach use that returns %s comes back\n", c.FreeIfReturned)
	}
	if c.LimitFrom != nil {
		fmt.Fprintf(w, "    limit\t%d, %s\n", c.Limit, c.LimitFrom.describe())
	}
	if c.OverageFrom != nil {
		fmt.Fprintf(w, "    overage\t%s\n", c.OverageFrom.describe())
	}
	if c.RefusedAbove != nil {
		fmt.Fprintf(w, "    refused above\t%d\n", *c.RefusedAbove)
	}
	if calendar := c.Calendar; calendar != nil {
		if day := strconv.Itoa(calendar.Day); calendar.DayFrom != nil {
			if calendar.Time != "" {
				day += " at " + calendar.Time
			}
			fmt.Fprintf(w, "    billing day\t%s, %s\n", day, calendar.DayFrom.describe())
		}
		if calendar.ZoneFrom != nil {
			fmt.Fprintf(w, "    zone\t%s, %s\n", calendar.Zone, calendar.ZoneFrom.describe())
		}
		fmt.Fprintf(w, "    resets\t%s (%s)\n", calendar.ResetAt.Format(time.RFC3339), calendar.Zone)
	}
	if c.YieldsAbove != nil {
		fmt.Fprintf(w, "    yields\twhen the count would pass %d\n", *c.YieldsAbove)
	}
	if c.LargestShare != nil {
		fmt.Fprintf(w, "    share\tat most %d, and less while other members are active\n", *c.LargestShare)
	}
}

func (o *Origin) describe() string {
	if o.Found == Usable {
		return "from " + o.Source
	}
	return fmt.Sprintf("the default, as %s is %s", o.Source, o.Found)
}

func (v *Verdict) write(w io.Writer) {
	fmt.Fprint(w, "\nWith nothing used yet: ")
	switch {
	case v.Code == "":
		fmt.Fprint(w, "admitted\n")
	case v.Admitted:
		fmt.Fprintf(w, "admitted, but only in shadow mode; enforced, %d %s\n  %s\n", v.Status, v.Code, v.Message)
	default:
		fmt.Fprintf(w, "refused, %d %s\n  %s\n", v.Status, v.Code, v.Message)
	}
}
