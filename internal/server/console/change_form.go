package console

import (
	"cmp"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"graphquota/internal/accounts/grants"
	"graphquota/internal/accounts/input"
	"graphquota/internal/english"
	"graphquota/internal/policy"
)

// dateField is the format of a field of the type datetime-local.
const dateField = "2006-01-02T15:04"

// ending is one choice of how long a grant lasts. Until is zero for the two choices that have no time of their own.
type ending struct {
	Value, Label string
	Until        time.Time
}

func endings(now time.Time) []ending {
	const day = 24 * time.Hour
	now = now.UTC().Truncate(time.Second)
	tuesday := now.Truncate(day).AddDate(0, 0, 2+(7-int(now.Weekday()))%7)
	return []ending{
		{"1h", "For 1 hour", now.Add(time.Hour)},
		{"24h", "For 24 hours", now.Add(day)},
		{"monday", "Until the end of " + tuesday.Add(-day).Format("Monday 2 January") + " (UTC)", tuesday},
		{"7d", "For 7 days", now.Add(7 * day)},
		{"30d", "For 30 days", now.Add(30 * day)},
		{Value: "date", Label: "Until a date and time"},
		{Value: "forever", Label: "Until someone ends it"},
	}
}

// limitField is the field for a new limit of one rule.
type limitField struct{ Name, Words, Now string }

// blankForm has the fields' first values. The address may choose a rule, or a top-up.
func (p *changePage) blankForm(address url.Values) url.Values {
	form := url.Values{"how": {cmp.Or(address.Get("how"), "times")}, "times": {"2"}, "lasts": {"24h"}, "rule": {address.Get("rule")}}
	if p.Action == "plan" {
		p.fillPlan(form)
	}
	return form
}

// LimitFields has a field for each rule that the subject meets, or if those are not known, each that the quota has.
func (p *changePage) LimitFields() (fields []limitField) {
	add := func(rule, now string) {
		if at := slices.IndexFunc(fields, func(f limitField) bool { return f.Name == "limit:"+rule }); at < 0 {
			fields = append(fields, limitField{"limit:" + rule, grants.RuleWords(rule), now})
		} else if fields[at].Now != now {
			fields[at].Now = "" // Several overrides have this rule.
		}
	}
	for _, row := range p.Rules {
		if row.Applies && !row.PlanUnknown {
			add(row.RuleName, english.Number(row.Allowed()))
		}
	}
	if fields == nil {
		p.Quota.Walk(func(n *policy.Node) {
			for i := range n.Rules {
				add(grants.RuleName(&n.Rules[i]), "")
			}
		})
	}
	return fields
}

// allRules is the choice of a reset that spares no rule of its quota.
const allRules = "all"

// ResetChoices has one row for each rule that a reset can name.
func (p *changePage) ResetChoices() (choices []ruleRow) {
	for _, row := range p.Rules {
		if !slices.ContainsFunc(choices, func(c ruleRow) bool { return c.Rule == row.Rule }) {
			choices = append(choices, row)
		}
	}
	return choices
}

// TopUpFields has a field for each of those rules that counts by the month.
func (p *changePage) TopUpFields() (fields []limitField) {
	for _, field := range p.LimitFields() {
		if strings.HasSuffix(field.Name, "/1mo") && p.Subject != everyone {
			fields = append(fields, limitField{Name: "add:" + strings.TrimPrefix(field.Name, "limit:"), Words: strings.TrimSuffix(field.Words, " per month")})
		}
	}
	return fields
}

// read checks the form, and makes the grant that it describes.
func (p *changePage) read(in *policy.Policy, now time.Time) {
	switch p.Action {
	case "grant", "block":
		p.readGrant(in, now)
	case "reset":
		p.readRule()
	case "plan":
		p.readPlan(in, now)
	}
	if p.reason() == "" {
		p.Problems = append(p.Problems, "Give a reason, so that others can see why this was done.")
	} else if err := input.CheckReason(p.reason()); err != nil {
		p.note(err)
	}
}

func (p *changePage) readGrant(in *policy.Policy, now time.Time) {
	who := p.Subject.named()
	p.Grant = &grants.Grant{Account: input.WriteName(who.Account), Caller: input.WriteName(who.Caller), IP: who.Address, Block: p.Action == "block"}
	if p.Subject == everyone {
		p.Grant = &grants.Grant{Everyone: true}
	}
	// With an id of its own, the grant is the newest even if an older one says the same.
	if key := p.key(); key != "" {
		p.Grant.ID = "g-" + key
	}
	if p.Action == "grant" {
		p.readLimits()
	}
	if p.Form.Get("how") != "add" {
		p.readUntil(now)
	}
	if p.Problems == nil {
		if _, err := grants.Checked(*p.Grant, in, now); err != nil {
			p.note(err)
		}
	}
	p.Grant.Reason = p.reason()
}

func (p *changePage) readRule() {
	choices := p.ResetChoices()
	switch {
	case p.Form.Get("rule") != "":
	case len(choices) == 1:
		p.Form.Set("rule", choices[0].Rule)
	case len(choices) == 0:
		p.Problems = append(p.Problems, "This "+p.Subject.Noun()+" has no count in this quota.")
	default:
		p.Problems = append(p.Problems, "Choose which count to reset.")
	}
}

// groupedDigits matches 250,000 as the pages print it, but not 1,5.
var groupedDigits = regexp.MustCompile(`^\+?[1-9][0-9]{0,2}((,[0-9]{3})+|( [0-9]{3})+)$`)

// ungrouped trims a field, and takes the separators out of a whole number.
func ungrouped(text string) string {
	if text = strings.TrimSpace(text); groupedDigits.MatchString(text) {
		return strings.NewReplacer(",", "", " ", "").Replace(text)
	}
	return text
}

func (p *changePage) readLimits() {
	p.Grant.Quota = p.Quota.Name
	switch p.Form.Get("how") {
	case "limits":
		p.Grant.Limits = p.readAmounts("limit:", "new limit", grants.ParseLimit)
	case "add":
		p.Grant.Add = p.readAmounts("add:", "top-up", grants.ParseTopUp)
	case "times", "":
		var err error
		if p.Grant.Times, err = grants.ParseTimes(strings.TrimSpace(p.Form.Get("times"))); err != nil {
			p.Problems = append(p.Problems, "Multiply by a number above zero, such as 2 or 1.5.")
		}
	default:
		p.Problems = append(p.Problems, "Choose whether to multiply the limits or to set them.")
	}
}

// readAmounts takes its fields from the form, since the replica that wrote it may have known other rules to be in force.
func (p *changePage) readAmounts(prefix, noun string, parse func(string) (int64, error)) (amounts grants.Limits) {
	for field := range p.Form {
		rule, isLimit := strings.CutPrefix(field, prefix)
		text := ungrouped(p.Form.Get(field))
		if !isLimit || text == "" {
			continue
		}
		limit, err := parse(text)
		if err != nil {
			p.Problems = append(p.Problems, sentence("a "+strings.TrimPrefix(noun, "new ")+" "+err.Error()))
			return nil
		}
		amounts = append(amounts, grants.RuleLimit{Rule: rule, Limit: limit})
	}
	slices.SortFunc(amounts, func(a, b grants.RuleLimit) int { return cmp.Compare(a.Rule, b.Rule) })
	if amounts == nil {
		p.Problems = append(p.Problems, "Give at least one "+noun+".")
	}
	return amounts
}

// readUntil keeps the time that the review showed.
func (p *changePage) readUntil(now time.Time) {
	lasts := p.Form.Get("lasts")
	at := slices.IndexFunc(p.Endings, func(e ending) bool { return e.Value == lasts })
	var err error
	switch reviewed := p.Form.Get("until"); {
	case at < 0:
		p.Problems = append(p.Problems, "Choose how long this lasts.")
		return
	case lasts == "forever":
		return
	case reviewed != "":
		p.Grant.Until, err = time.Parse(time.RFC3339, reviewed)
	case lasts == "date":
		p.Grant.Until, err = time.Parse(dateField, p.Form.Get("date"))
	default:
		p.Grant.Until = p.Endings[at].Until
	}
	if err != nil || !p.Grant.Until.After(now) {
		p.Problems = append(p.Problems, "Give a date and time in the future. It is now "+moment(now)+".")
	}
}
