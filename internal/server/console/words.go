package console

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"graphquota/internal/english"
	"graphquota/internal/policy"
	"graphquota/internal/reply"
)

// percent is a length in a drawing, from 0% to 100%.
func percent(part, whole int64) string {
	return fmt.Sprintf("%.2f%%", 100*min(max(float64(part)/float64(max(whole, 1)), 0), 1))
}

// visible spells out the characters that cannot be seen or that reorder text, so that one name cannot pass for another.
func visible(text string) string {
	var shown strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) {
			shown.WriteRune(r)
		} else {
			shown.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return shown.String()
}

// sentence gives a message its capital and its full stop.
func sentence(text string) string {
	first, size := utf8.DecodeRuneInString(text)
	return string(unicode.ToUpper(first)) + strings.TrimSuffix(text[size:], ".") + "."
}

func moment(t time.Time) string { return t.UTC().Format("Mon 2 Jan 2006, 15:04 UTC") }

// relative says how far a time is from now: "in 3 days", "5 minutes ago".
func relative(t, now time.Time) string {
	const day = 24 * time.Hour
	distance, unit, noun := t.Sub(now).Abs(), time.Second, "second"
	switch {
	case distance > 1000*day:
		return "on " + t.UTC().Format("2 Jan 2006")
	case distance >= 2*day:
		unit, noun = day, "day"
	case distance >= 90*time.Minute:
		unit, noun = time.Hour, "hour"
	case distance >= 90*time.Second:
		unit, noun = time.Minute, "minute"
	case distance < 2*time.Second && !t.After(now):
		return "just now"
	}
	amount := english.Plural(max(int64(distance.Round(unit)/unit), 1), noun)
	if t.After(now) {
		return "in " + amount
	}
	return amount + " ago"
}

// countedBy says who shares one count of a quota.
func countedBy(q *policy.Quota) string {
	var keys []string
	for _, key := range q.By {
		if key.Kind == policy.ByIP {
			keys = append(keys, "address")
		} else {
			keys = append(keys, key.String())
		}
	}
	switch {
	case keys != nil:
		return "for each " + strings.Join(keys, " and ")
	case q.Fair != nil:
		return "for everyone together, in fair shares"
	default:
		return "for everyone together"
	}
}

// conditionWords is empty for conditions that always hold.
func conditionWords(when *policy.When) string {
	return strings.TrimSuffix(strings.TrimPrefix(when.String(), "{"), "}")
}

var causes = map[reply.Code]string{
	reply.CallerBlocked:          "Blocked",
	reply.OperationTooLarge:      "The operation was too large",
	reply.OperationUnreadable:    "The operation could not be read",
	reply.OperationNotSafelisted: "The operation is not on the safelist",
	reply.QuotaTooSmall:          "The request needed more than the whole limit",
	reply.RateLimited:            "A limit was used up",
	reply.QuotaUnavailable:       "Limits could not be checked",
	reply.LimiterBusy:            "The rate limiter was too busy",
}

// cause says in plain words why requests were refused.
func cause(code reply.Code) string { return cmp.Or(causes[code], string(code)) }
