package recommend

import (
	_ "embed"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"text/template"

	"graphquota/internal/english"
	"graphquota/internal/observe/record"
	"graphquota/internal/policy"
)

//go:embed policy.yaml.tmpl
var policySource string

var policyTemplate = template.Must(template.New("policy").Funcs(template.FuncMap{
	"value": yamlValue, "list": yamlList, "sources": yamlSources, "rules": yamlRules, "comment": yamlComment,
	"listSize": yamlListSize, "plural": english.Plural,
}).Parse(policySource))

// policyView is a proposal arranged as the file has it.
type policyView struct {
	*Proposal
	// Settings holds those of the recording that are not the defaults.
	Settings record.Settings
	Base     base
	// JobCallers and JobAccounts list the names of all standouts.
	JobCallers, JobAccounts []string
}

func (p *Proposal) policyText() (string, error) {
	view := policyView{Proposal: p, Settings: unusual(p.settings()), Base: p.base()}
	for _, tier := range p.Tiers {
		for _, job := range tier.Jobs() {
			if job.Account != "" {
				view.JobAccounts = append(view.JobAccounts, job.Account)
			} else {
				view.JobCallers = append(view.JobCallers, job.ID)
			}
		}
	}
	view.JobCallers = slices.Compact(slices.Sorted(slices.Values(view.JobCallers)))
	view.JobAccounts = slices.Compact(slices.Sorted(slices.Values(view.JobAccounts)))
	var text strings.Builder
	if err := policyTemplate.ExecuteTemplate(&text, "body", view); err != nil {
		return "", err
	}
	body := text.String()
	if p.into != nil {
		merged, notes, err := p.into.merge(body)
		if err != nil {
			return "", err
		}
		body, p.Notes = merged, append(p.Notes, notes...)
	}
	text.Reset()
	err := policyTemplate.ExecuteTemplate(&text, "header", view)
	return text.String() + body, err
}

// unusual empties the settings that a policy has without saying so.
func unusual(s record.Settings) record.Settings {
	usual := record.SettingsOf(policy.Default())
	if slices.Equal(s.CallerID, usual.CallerID) {
		s.CallerID = nil
	}
	if slices.Equal(s.CallerTier, usual.CallerTier) {
		s.CallerTier = nil
	}
	if slices.Equal(s.ListArguments, usual.ListArguments) {
		s.ListArguments = nil
	}
	if s.ListSize == usual.ListSize {
		s.ListSize = 0
	}
	return s
}

// Jobs returns the standouts that an override can name: not those known only by address.
func (t Tier) Jobs() []Standout {
	return slices.DeleteFunc(slices.Clone(t.Standouts), func(s Standout) bool { return s.When() == "" })
}

// When is the condition that matches the standout. It is empty for one that is known only by address.
func (s Standout) When() string {
	switch {
	case s.Account != "":
		return "{account: " + yamlValue(s.Account) + "}"
	case s.ID != "":
		return "{caller: " + yamlValue(s.ID) + "}"
	default:
		return ""
	}
}

// QuotaName keeps a field's case, as two fields may differ in nothing else.
func (e Expensive) QuotaName() string {
	if e.Field == "" {
		return "expensive-operations"
	}
	return strings.Replace(e.Field, ".", "-", 1)
}

// Evidence says what a limit rests on.
func (l Limit) Evidence() string {
	if l.isGuess() {
		return "a guess"
	}
	text := fmt.Sprintf("p50 %s, p99 %s, peak %s in %s", english.Number(l.P50), english.Number(l.P99), english.Number(l.Peak), english.Plural(l.Windows, "window"))
	if l.Over > 0 {
		text += fmt.Sprintf(", %s over the limit", english.Number(l.Over))
	}
	if l.Thin {
		text += " (thin)"
	}
	return text
}

func (l Limit) isGuess() bool { return l.Windows == 0 }

// yamlRules writes a list of rules, a line each.
func yamlRules(indent int, limits []Limit) string {
	var text strings.Builder
	for _, l := range limits {
		fmt.Fprintf(&text, "\n%*s- %-28s # %s", indent, "", fmt.Sprintf("{%s: %d, per: %s}", l.Unit, l.Limit, l.Per), l.Evidence())
	}
	return text.String()
}

var (
	bareWord     = regexp.MustCompile(`^[A-Za-z][\w.-]*$`)
	reservedWord = regexp.MustCompile(`^(?i:null|true|false|yes|no|on|off|y|n)$`)
)

// yamlValue writes recorded text so that a policy reads it back as that text, and never as structure
// or as a variable. Go's escapes are all YAML's too.
func yamlValue(text string) string {
	if bareWord.MatchString(text) && !reservedWord.MatchString(text) {
		return text
	}
	return strconv.Quote(strings.ReplaceAll(text, "${", "$${"))
}

func yamlList(texts []string) string {
	values := make([]string, len(texts))
	for i, text := range texts {
		values[i] = yamlValue(text)
	}
	return "[" + strings.Join(values, ", ") + "]"
}

// yamlListSize writes an entry of cost.lists.
func yamlListSize(l record.List) string {
	var members []string
	if l.Size != nil {
		members = append(members, fmt.Sprint("size: ", *l.Size))
	}
	if l.Arguments != nil {
		members = append(members, "arguments: "+yamlList(l.Arguments))
	}
	if l.Fields != nil {
		members = append(members, "fields: "+yamlList(l.Fields))
	}
	return "{" + strings.Join(members, ", ") + "}"
}

// yamlSources writes callers.id, callers.tier or callers.account.
func yamlSources(sources []string) string {
	values := make([]string, len(sources))
	for i, source := range sources {
		kind, name, _ := strings.Cut(source, ":")
		if values[i] = yamlValue(name); kind == "context" {
			values[i] = "{context: " + values[i] + "}"
		}
	}
	return "[" + strings.Join(values, ", ") + "]"
}

// yamlComment continues a comment with a note, in lines of about a hundred characters.
func yamlComment(note string) string {
	var text strings.Builder
	column := 0
	for word := range strings.FieldsSeq(strings.ToValidUTF8(note, "?")) {
		if column += 1 + len(word); column > 100 {
			text.WriteString("\n#  ")
			column = 1 + len(word)
		}
		text.WriteString(" " + word)
	}
	return text.String()
}
