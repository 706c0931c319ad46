package console

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"graphquota/internal/english"
	"graphquota/internal/limiter"
	"graphquota/internal/observe/usage"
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

// capital begins a text with a capital letter.
func capital(text string) string {
	_, size := utf8.DecodeRuneInString(text)
	return strings.ToUpper(text[:size]) + text[size:]
}

// sentence gives a message its capital and its full stop.
func sentence(text string) string { return capital(strings.TrimSuffix(text, ".")) + "." }

// instant is a short form of moment, for a table that names its zone.
func instant(t time.Time) string {
	return strings.TrimSuffix(t.UTC().Format("2 Jan 2006, 15:04"), ", 00:00")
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

var singular = strings.NewReplacer("requests ", "request ", "points ", "point ", "fetches ", "fetch ", "uses ", "use ", "events ", "event ")

// wordsAfter fits the words of a rule to the number before them.
func wordsAfter(amount int64, words string) string {
	if amount == 1 {
		return singular.Replace(words)
	}
	return words
}

// sourceWords says where a plan is known from.
func sourceWords(plan limiter.Plan, now time.Time) string {
	switch plan.Source {
	case limiter.PlanFromRecord:
		return "From the account's record, which comes before what a token says."
	case limiter.PlanSeen:
		return "From its last request, " + relative(plan.Seen, now) + ". Another token may say otherwise."
	default:
		return "As you gave it. This may not be its real plan."
	}
}

// tiersOf lists the tiers that a policy names.
func tiersOf(p *policy.Policy) []string {
	return slices.Compact(slices.Sorted(slices.Values(p.CallerSettings().Tiers)))
}

// causes has, for each code, why requests were refused and what would lift that.
var causes = map[reply.Code]struct{ cause, remedy string }{
	reply.CallerBlocked:          {"It was blocked", "No block on this name is in force now. A block on the address that it came from may be."},
	reply.TwoIdentities:          {"The request had two identities", "The client must send one API key, and no token of another account."},
	reply.OperationTooLarge:      {"The operation was too large", "The client must send a smaller one. No grant lifts a cap; only the policy does."},
	reply.OperationUnreadable:    {"The operation could not be read", "The client must correct the operation. The Price page shows where its mistake is."},
	reply.OperationNotSafelisted: {"The operation is not on the safelist", "The operation must be added to the manifest."},
	reply.QuotaTooSmall:          {"The request needed more than the whole limit", "Waiting does not help. It takes a smaller request, or a higher limit."},
	reply.RateLimited:            {"A limit had too little left", "It is admitted again when the quota has room, or gets a higher limit. The quota's page shows who uses it most."},
	reply.QuotaUnavailable:       {"Limits could not be checked", "This is not the customer's doing. It ends when the store answers again."},
	reply.LimiterBusy:            {"The rate limiter was too busy", "It ends when the load falls. Very large requests are turned away first."},
}

var shortages = map[limiter.Shortage]string{
	limiter.OverShare: "Its share of a limit was used up",
	limiter.Yielded:   "It gave way to work of a higher priority",
	limiter.Lowered:   "It met a limit that was lowered because the service was failing",
}

// cause says in plain words why requests were refused.
func cause(r usage.Refusal) string {
	return cmp.Or(shortages[r.Shortage], causes[r.Code].cause, string(r.Code))
}

func remedy(code reply.Code) string { return causes[code].remedy }
