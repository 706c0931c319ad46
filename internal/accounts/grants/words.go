package grants

import (
	"cmp"
	"strconv"
	"strings"
	"unicode"

	"graphquota/internal/english"
)

// This file has the words for grants and rules that the commands, the console and the log share.

// Effect says what the grant does: "allowance: 9,000,000 cost points per month, limits × 2".
func (g *Grant) Effect() string {
	if g.Block {
		return "every request is refused"
	}
	var parts []string
	for _, limit := range g.Limits {
		parts = append(parts, limit.String())
	}
	if g.Times != 0 {
		parts = append(parts, "limits × "+strconv.FormatFloat(g.Times, 'f', -1, 64))
	}
	for _, add := range g.Add {
		parts = append(parts, "a top-up of "+strings.TrimSuffix(add.String(), " per month")+" for the month that holds "+g.Given.Format("2006-01-02 15:04 MST"))
	}
	return g.Quota + ": " + strings.Join(parts, ", ")
}

func (l RuleLimit) String() string { return english.Number(l.Limit) + " " + RuleWords(l.Rule) }

var (
	unitWords = map[string]string{
		"cost": "cost points", "fields": "uses of a field", "concurrent": "requests at a time", "concurrent_fetches": "fetches at a time",
		"subscriptions": "open subscriptions",
	}
	windowWords = map[string]string{"1s": "second", "1m": "minute", "1h": "hour", "1d": "day", "1mo": "month"}
	timeWords   = map[string]string{"ms": "milliseconds", "s": "seconds", "m": "minutes", "h": "hours", "d": "days"}
)

// RuleWords spells out a name of RuleName: "cost/1mo" is "cost points per month".
func RuleWords(name string) string {
	unit, window, _ := strings.Cut(name, "/")
	if unit = cmp.Or(unitWords[unit], unit); window == "" {
		return unit
	}
	amount := strings.TrimRightFunc(window, unicode.IsLetter)
	return unit + " per " + cmp.Or(windowWords[window], amount+" "+timeWords[window[len(amount):]])
}
