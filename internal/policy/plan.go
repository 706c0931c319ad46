package policy

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"graphquota/internal/policy/yamltree"
	"graphquota/internal/store/counter"
)

// This file has the keys of a quota that make it a plan that can be sold.

// overageForm reads a number, a percentage or `unlimited`.
var overageForm = form[counter.Overage]{
	schema{AnyOf: []schema{amount(0).schema, percentage.schema.AnyOf[0], {Enum: []string{"unlimited"}}}},
	func(v value) (counter.Overage, bool) {
		text, ok := v.text("a number, a percentage or unlimited")
		var o counter.Overage
		switch {
		case !ok:
		case text == "unlimited":
			o.Amount = counter.MaxLimit
		case strings.HasSuffix(text, "%"):
			o.Percent, ok = percentage.read(v)
		case wholeNumber.MatchString(text):
			o.Amount, ok = amount(0).read(v)
		default:
			v.reject("is not an overage", "write a number such as 5000, a percentage of the limit such as 50%, or unlimited")
			ok = false
		}
		return o, ok
	},
}

// DescribeOverage spells an overage as the file does.
func DescribeOverage(o counter.Overage) string {
	switch {
	case o.Unlimited():
		return "unlimited"
	case o.Percent > 0:
		return strconv.FormatFloat(float64(o.Percent)/100, 'f', -1, 64) + "%"
	default:
		return strconv.FormatInt(o.Amount, 10)
	}
}

var percentText = regexp.MustCompile(`^([0-9]{1,4}(\.[0-9]{1,2})?) ?%$`)

// percentage reads a share as hundredths of a percent.
var percentage = scalar(schema{Type: "string", Pattern: percentText.String()}, "a percentage such as 20%", func(v value, text string) (int64, bool) {
	parts := percentText.FindStringSubmatch(text)
	if parts == nil {
		v.reject("is not a percentage", "write each share by itself and with its sign, as in 20%")
		return 0, false
	}
	percent, _ := strconv.ParseFloat(parts[1], 64) // The pattern admits only numbers.
	return int64(math.Round(percent * 100)), true
})

var notifyForm = then(
	several("name a share such as 80%, or remove the key", then(percentage, func(v value, hundredths int64) (int, bool) {
		ok := hundredths%100 == 0 && 100 <= hundredths && hundredths <= 10*counter.WholeLimit
		if !ok {
			v.reject("is not a share that can be reported", "use a whole percentage from 1% to 1000%")
		}
		return int(hundredths / 100), ok
	})),
	func(_ value, shares []int) ([]int, bool) {
		slices.Sort(shares)
		return slices.Compact(shares), true
	},
)

// maxMessage is the number of characters in the longest message. Every refusal repeats it.
const maxMessage = 500

var messageForm = then(word, func(v value, text string) (string, bool) {
	// YAML's block scalars bring line breaks that are not meant.
	text = strings.Join(strings.Fields(text), " ")
	switch {
	case utf8.RuneCountInString(text) > maxMessage:
		v.fail("message is longer than "+strconv.Itoa(maxMessage)+" characters", "shorten it, and link to a page for the rest")
	case strings.ContainsFunc(text, unicode.IsControl):
		v.fail("message has a control character", "remove it")
	default:
		return text, true
	}
	return "", false
})

// plan checks that a quota's calendar and notify have rules to act on.
func (v validation) plan(q *Quota) {
	var months, days, fixed, unreadable bool
	q.Walk(func(n *Node) {
		written := v.in.sources[n].Get("rules")
		unreadable = unreadable || written != nil && len(written.Items) != len(n.Rules)
		for _, rule := range n.Rules {
			months, days = months || rule.Period == counter.Monthly, days || rule.Period == counter.Daily
			fixed, unreadable = fixed || rule.Algorithm == FixedWindow, unreadable || rule.Per == 0
		}
	})
	if q.Notify != nil && v.Get("accounts", "webhook") == nil {
		v.failAt(&q.Node, []string{"notify"}, "notify needs a webhook", `add accounts: {webhook: {url: URL, secret: "${SECRET}"}}`)
	}
	switch {
	case unreadable:
		return
	case q.Calendar != nil && !months && !days:
		v.failAt(&q.Node, []string{"calendar"}, "calendar moves only 1mo windows and fixed windows of whole days, and this quota has neither",
			"use per: 1mo, or per: 1d with algorithm: fixed_window, or remove it")
	case !months:
		for _, key := range []string{"day", "anchor"} {
			if v.in.sources[&q.Node].Get("calendar", key) != nil {
				v.failAt(&q.Node, []string{"calendar", key}, key+" is where a month starts, and this quota has no 1mo rule", "add such a rule, or remove "+key)
			}
		}
	}
	if q.Notify != nil && !fixed {
		v.failAt(&q.Node, []string{"notify"}, "notify watches fixed windows, and this quota has none", "use per: 1mo, or add algorithm: fixed_window to a rule")
	}
}

// formerNames checks that no name is that of two quotas, now or in the past. They would share counts and grants.
func (v validation) formerNames() {
	owners := map[string]*Quota{}
	for _, q := range v.policy.Quotas {
		owners[q.Name] = q
	}
	for _, q := range v.policy.Quotas {
		for _, name := range q.Was {
			if owner := owners[name]; owner != nil {
				v.failAt(&q.Node, []string{"was"}, fmt.Sprintf("%s is already a name of the quota on line %d", yamltree.Quote(name), owner.At.Line),
					"list only this quota's own former names, each once")
			}
			owners[name] = q
		}
	}
}
