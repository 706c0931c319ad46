package lint

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"graphquota/internal/english"
	"graphquota/internal/policy"
	"graphquota/internal/policy/config"
)

// Summary says what a policy loaded as, with its defaults filled in. It holds no credentials.
type Summary struct {
	Mode string `json:"mode"`
	// Callers says who counts as one caller, and Account who pays. Each is empty if nothing asks.
	Callers string `json:"callers,omitempty"`
	// CallersNote explains an id that names an app and not a user.
	CallersNote string   `json:"callers_note,omitempty"`
	Account     string   `json:"account,omitempty"`
	Store       string   `json:"store,omitempty"`
	Schema      string   `json:"schema,omitempty"`
	Manifest    string   `json:"manifest,omitempty"`
	Caps        []string `json:"caps,omitempty"`
	// CapOverrides counts the overrides of the caps.
	CapOverrides int `json:"cap_overrides,omitempty"`
	// Accounts lists what is on under `accounts`, and Responses what clients are told of cost.
	Accounts  []string `json:"accounts,omitempty"`
	Responses []string `json:"responses,omitempty"`
	// Holds lists those of the policy's own units.
	Holds []string `json:"holds,omitempty"`
	// Chain says when another coprocessor is called. It leaves out the URL, which may hold a token.
	Chain string `json:"chain,omitempty"`
	// Unset lists the variables that `serve` needs, and that are not set here.
	Unset  []string       `json:"unset_variables,omitempty"`
	Quotas []QuotaSummary `json:"quotas"`
}

// QuotaSummary is one quota. Its overrides, at any depth, are only counted.
type QuotaSummary struct {
	Name      string   `json:"name"`
	Scope     string   `json:"scope"`
	Mode      string   `json:"mode"`
	By        []string `json:"by"`
	Rules     []string `json:"rules"`
	Overrides int      `json:"overrides"`
	// Options lists keep_counts, calendar, notify and fair, as far as they are set.
	Options []string `json:"options,omitempty"`
}

// Summarize describes a configuration.
func Summarize(c *config.Config) *Summary {
	p := c.Policy
	s := &Summary{Mode: p.Mode.String(), Store: describeStore(p.Store), Caps: describeCaps(p.Caps), Unset: p.Unset, Quotas: []QuotaSummary{}}
	s.Callers, s.CallersNote = describeCallers(p)
	s.Account, s.CapOverrides = describeSources(p.Callers.Account), len(p.CapOverrides)
	s.Accounts, s.Responses = describeAccounts(p.Accounts), describeResponses(p.Responses)
	for _, hold := range p.Needs().Holds() {
		s.Holds = append(s.Holds, policy.DescribeHold(hold))
	}
	if p.Chain != nil {
		s.Chain = fmt.Sprintf("%s (timeout: %s)", strings.Join(p.Chain.Stages, ", "), policy.FormatDuration(p.Chain.Timeout))
	}
	if c.Schema != nil {
		s.Schema = fmt.Sprintf("%s (fields: %d, subgraphs: %d)", p.Graph.Schema, len(c.Schema.Fields()), len(c.Schema.Subgraphs()))
	}
	if p.Graph.SchemaFromRouter {
		s.Schema = "from the router; until it arrives, " + cmp.Or(s.Schema, "none")
	}
	if c.Manifest != nil {
		s.Manifest = fmt.Sprintf("%s (operation names: %d)", strings.Join(p.Graph.Manifests, ", "), len(c.Manifest.Names()))
	}
	for _, q := range p.Quotas {
		row := QuotaSummary{Name: q.Name, Scope: q.Scope.String(), Mode: q.Mode.String(), By: english.Strings(q.By), Rules: english.Strings(q.Rules), Overrides: -1, Options: describeOptions(q)}
		if q.Unlimited {
			row.Rules = []string{"unlimited"}
		}
		q.Walk(func(*policy.Node) { row.Overrides++ })
		s.Quotas = append(s.Quotas, row)
	}
	return s
}

// Print writes the summary as indented text.
func (s *Summary) Print(out io.Writer) error {
	caps := slices.Clone(s.Caps)
	if s.CapOverrides > 0 {
		caps = append(caps, fmt.Sprintf("overrides: %d", s.CapOverrides))
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, row := range [][2]string{
		{"mode", s.Mode}, {"callers", s.Callers}, {"", s.CallersNote}, {"account", s.Account}, {"store", s.Store}, {"not set here", strings.Join(s.Unset, ", ")},
		{"schema", s.Schema}, {"manifest", s.Manifest}, {"caps", strings.Join(caps, ", ")},
		{"accounts", strings.Join(s.Accounts, ", ")}, {"responses", strings.Join(s.Responses, ", ")}, {"chain", s.Chain},
		{"holds", strings.Join(s.Holds, ", ")},
	} {
		if row[1] != "" {
			fmt.Fprintf(table, "  %s\t%s\n", row[0], row[1])
		}
	}
	if len(s.Quotas) > 0 {
		fmt.Fprint(table, "\n  QUOTA\tSCOPE\tMODE\tBY\tOVERRIDES\tRULES\n")
	}
	for _, q := range s.Quotas {
		fmt.Fprintf(table, "  %s\t%s\t%s\t%s\t%d\t%s\n", q.Name, q.Scope, q.Mode,
			cmp.Or(strings.Join(q.By, ", "), "-"), q.Overrides, strings.Join(append([]string{cmp.Or(strings.Join(q.Rules, ", "), "-")}, q.Options...), "; "))
	}
	return table.Flush()
}
