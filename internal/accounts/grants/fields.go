package grants

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"graphquota/internal/accounts/input"
	"graphquota/internal/policy"
	"graphquota/internal/policy/yamltree"
	"graphquota/internal/store/counter"
)

// This file reads each value of a grant from the text that was written, whether in a file, a request,
// a flag or a form.

// Form reads grants from a request or a file. A Manager finds the faults that are not of form.
var Form = &input.Form[Grant]{
	List: "grants", Most: MaxGrants, Nested: []string{"limits", "add"},
	Fields: map[string]input.Field[Grant]{
		"id":       input.Text(func(g *Grant) *string { return &g.ID }),
		"account":  input.Name(func(g *Grant) *string { return &g.Account }),
		"caller":   input.Name(func(g *Grant) *string { return &g.Caller }),
		"ip":       input.Text(func(g *Grant) *string { return &g.IP }),
		"quota":    input.Text(func(g *Grant) *string { return &g.Quota }),
		"reason":   input.Text(func(g *Grant) *string { return &g.Reason }),
		"set":      input.Text(func(g *Grant) *string { return &g.Set }),
		"everyone": input.Scalar(parseBool, func(g *Grant) *bool { return &g.Everyone }),
		"block":    input.Scalar(parseBool, func(g *Grant) *bool { return &g.Block }),
		"times":    input.Scalar(ParseTimes, func(g *Grant) *float64 { return &g.Times }),
		"until":    input.Scalar(ParseUntil, func(g *Grant) *time.Time { return &g.Until }),
		"limits":   byRule(ParseLimit, func(g *Grant) *Limits { return &g.Limits }),
		"add":      byRule(ParseTopUp, func(g *Grant) *Limits { return &g.Add }),
		"given":    input.Scalar(ParseUntil, func(g *Grant) *time.Time { return &g.Given }),
		"created":  input.Ignored[Grant],
	},
}

// Decode reads one grant from JSON.
func Decode(body []byte) (Grant, error) { return Form.Decode(body) }

// byRule is a field with an amount for each of some rules.
func byRule(parse func(string) (int64, error), into func(*Grant) *Limits) input.Field[Grant] {
	return func(g *Grant, name string, value *yamltree.Node, fault input.Report) {
		if value.Kind != yamltree.Map {
			fault(name, `must be an object, such as {"cost/1mo": 9000000}`)
		}
		for _, entry := range value.Entries {
			limit, err := parse(entry.Value.Text)
			if entry.Value.Blank && strings.Trim(entry.Key.Text, "0123456789") == "" {
				err = errors.New("is part of a number; write numbers without commas")
			}
			if err != nil {
				fault(fmt.Sprintf("%s.%.64s", name, entry.Key.Text), "%v", err)
			}
			*into(g) = append(*into(g), RuleLimit{entry.Key.Text, limit})
		}
	}
}

func parseBool(text string) (bool, error) {
	yes := strings.EqualFold(text, "true")
	if !yes && !strings.EqualFold(text, "false") {
		return false, errors.New("must be true or false")
	}
	return yes, nil
}

// ParseLimit reads a limit as the policy does. It also refuses a sign, which suggests a change by that amount.
func ParseLimit(text string) (int64, error) {
	switch number := policy.WholeNumber(text); {
	case strings.HasPrefix(text, "+") || strings.HasPrefix(text, "-"):
		return 0, fmt.Errorf("must be a whole number without a sign, not %.64q: it replaces the limit, and is not added to it", text)
	case number == nil:
		return 0, fmt.Errorf("must be a whole number in plain digits, such as 250000, with no leading zero, not %.64q", text)
	case !number.IsInt64() || number.Int64() > counter.MaxLimit:
		return 0, errors.New(limitRule)
	default:
		return number.Int64(), nil
	}
}

var decimalNumber = regexp.MustCompile(`^(0|[1-9][0-9]*|(0|[1-9][0-9]*)?\.[0-9]+)([eE][-+]?[0-9]+)?$`)

// ParseTimes reads a multiplier. It refuses a sign, a comma, a leading zero and other bases.
func ParseTimes(text string) (float64, error) {
	times, err := strconv.ParseFloat(text, 64)
	if err != nil || !decimalNumber.MatchString(text) || !validTimes(times) {
		return 0, fmt.Errorf("%s, such as 2 or 1.5, not %.64q", timesRule, text)
	}
	return times, nil
}

// ParseUntil reads an RFC 3339 time, also as databases print it: with a space for the T, or a shorter
// offset. It refuses a time without a zone.
func ParseUntil(text string) (time.Time, error) {
	for _, zone := range [...]string{"Z07:00", "Z0700", "Z07"} {
		if t, err := time.Parse("2006-01-02T15:04:05"+zone, strings.Replace(text, " ", "T", 1)); err == nil && t.Unix() > 0 {
			return t, nil
		}
	}
	return time.Time{}, fmt.Errorf("%.64q is not a time with its zone, such as 2027-01-02T00:00:00Z; leave it out for a grant without an end", text)
}
