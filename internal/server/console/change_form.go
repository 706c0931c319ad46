package console

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"

	"graphquota/internal/accounts/grants"
	"graphquota/internal/english"
	"graphquota/internal/observe/usage"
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

// LimitFields has a field for each rule that the subject meets, or if those are not known, each that the quota has.
func (p *changePage) LimitFields() (fields []limitField) {
	add := func(rule, now string) {
		if !slices.ContainsFunc(fields, func(f limitField) bool { return f.Name == "limit:"+rule }) {
			fields = append(fields, limitField{"limit:" + rule, grants.RuleWords(rule), now})
		}
	}
	for _, row := range p.Rules {
		add(row.RuleName, english.Number(row.Limit))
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

// TopUpFields has a field for each of those rules that counts by the month.
func (p *changePage) TopUpFields() (fields []limitField) {
	for _, field := range p.LimitFields() {
		if strings.HasSuffix(field.Name, "/1mo") {
			fields = append(fields, limitField{Name: "add:" + strings.TrimPrefix(field.Name, "limit:"), Words: field.Words})
		}
	}
	return fields
}

// read checks the form, and makes the grant that it describes. The API checks that again.
func (p *changePage) read(now time.Time) {
	if p.Action == "grant" || p.Action == "block" {
		p.Grant = &grants.Grant{Block: p.Action == "block", Reason: p.reason()}
		switch p.Subject.Kind {
		case usage.Account:
			p.Grant.Account = p.written
		case usage.Caller:
			p.Grant.Caller = p.written
		case usage.Address:
			p.Grant.IP = p.written
		}
		if p.Action == "grant" {
			p.readLimits()
		}
		if p.Grant.Add == nil {
			p.readUntil(now)
		} else if p.Grant.Given, _ = time.Parse(time.RFC3339, p.Form.Get("given")); p.Grant.Given.IsZero() {
			// The review carries this time, so that confirming twice makes only one top-up.
			p.Grant.Given = now.UTC()
		}
	}
	if p.reason() == "" {
		p.Problems = append(p.Problems, "Give a reason, so that others can see why this was done.")
	} else if err := grants.CheckReason(p.reason()); err != nil {
		p.note(err)
	}
}

// groupedDigits matches 250,000 as the pages print it, but not 1,5.
var groupedDigits = regexp.MustCompile(`^[0-9]{1,3}([, ][0-9]{3})+$`)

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
		text := strings.TrimSpace(p.Form.Get(field))
		if groupedDigits.MatchString(text) {
			text = strings.NewReplacer(",", "", " ", "").Replace(text)
		}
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

// readUntil keeps the time that the review showed, so that confirming twice makes only one grant.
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
