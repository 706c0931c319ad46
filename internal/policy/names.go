package policy

import (
	"errors"
	"regexp"
	"strconv"
	"strings"
	"time"

	"graphquota/internal/store/counter"
)

// The words of the file, indexed by the constants that they stand for.
var (
	modeNames       = []string{"enforce", "shadow", "disabled"}
	headerNames     = []string{"ietf", "x-ratelimit", "none"}
	onFailureNames  = []string{"open", "local", "closed"}
	scopeNames      = []string{"for_instance", "for_environment"}
	costReportNames = []string{"none", "header", "extensions"}
	algorithmNames  = []string{"sliding_window", "fixed_window", "token_bucket", "lease"}
)

func (m Mode) String() string        { return modeNames[m] }
func (h HeaderStyle) String() string { return headerNames[h] }
func (f OnFailure) String() string   { return onFailureNames[f] }
func (s Scope) String() string       { return scopeNames[s] }
func (c CostReport) String() string  { return costReportNames[c] }
func (a Algorithm) String() string   { return algorithmNames[a] }

// Capacity is the largest amount that can ever fit.
func (r Rule) Capacity() int64 {
	if r.Algorithm == TokenBucket {
		return r.Burst
	}
	return r.Overage.Ceiling(r.Limit)
}

// month is how a calendar month is spelled.
const month = "1mo"

// Window spells the rule's window as the file does: 10s, 1d, 1mo. It is empty for concurrency.
func (r Rule) Window() string {
	switch {
	case r.Algorithm == Lease:
		return ""
	case r.Period == counter.Monthly:
		return month
	default:
		return FormatDuration(r.Per)
	}
}

// String describes the rule in words: "20 requests per 10s".
func (r Rule) String() string {
	text := strconv.FormatInt(r.Limit, 10) + " " + r.Unit.String()
	if r.Algorithm != Lease {
		text += " per " + r.Window()
	}
	if r.Algorithm == TokenBucket {
		text += " (burst " + strconv.FormatInt(r.Burst, 10) + ")"
	}
	text += orAs(r.LimitFrom)
	if r.HasOverage() {
		text += ", overage " + DescribeOverage(r.Overage) + orAs(r.OverageFrom)
	}
	return text
}

// HasOverage reports whether the rule can admit requests past its limit.
func (r Rule) HasOverage() bool { return r.Overage != counter.Overage{} || !r.OverageFrom.IsZero() }

// DescribeSource names a source in words: "claim org", "context partner".
func DescribeSource(s Source) string {
	if s.Context != "" {
		return "context " + plain(s.Context)
	}
	return "claim " + plain(s.Claim)
}

func flowList(values []string) string {
	spelled := make([]string, len(values))
	for i, v := range values {
		spelled[i] = plain(v)
	}
	if len(values) == 1 {
		return spelled[0]
	}
	return "[" + strings.Join(spelled, ", ") + "]"
}

var plainText = regexp.MustCompile(`^[\w./][\w./@-]*$`)

// plain quotes text only where YAML needs it.
func plain(text string) string {
	if plainText.MatchString(text) && !strings.EqualFold(text, "null") {
		return text
	}
	return strconv.Quote(text)
}

const day = 24 * time.Hour

// FormatDuration spells a duration in the largest unit that divides it: 1m, 90s, 500ms.
func FormatDuration(d time.Duration) string {
	if d == 0 {
		return "0s"
	}
	for _, unit := range [...]struct {
		size time.Duration
		name string
	}{{day, "d"}, {time.Hour, "h"}, {time.Minute, "m"}, {time.Second, "s"}, {time.Millisecond, "ms"}} {
		if d%unit.size == 0 {
			return strconv.FormatInt(int64(d/unit.size), 10) + unit.name
		}
	}
	return d.String()
}

const durationPattern = `^([0-9]+(\.[0-9]+)?(ms|s|m|h|d))+$`

var (
	durationText = regexp.MustCompile(durationPattern)
	errDuration  = errors.New("not a duration such as 500ms, 1s, 5m, 1h or 1d")
)

// ParseDuration reads a duration as the policy file spells it: 500ms, 1.5s, 1h30m, 7d.
func ParseDuration(text string) (time.Duration, error) {
	if !durationText.MatchString(text) {
		return 0, errDuration
	}
	days, rest, hasDays := strings.Cut(text, "d")
	if !hasDays {
		days, rest = "0", text
	}
	// Go has no unit for days, so they are read as hours and scaled.
	hours, daysErr := time.ParseDuration(days + "h")
	d, restErr := time.ParseDuration("0s" + rest)
	if daysErr != nil || restErr != nil || hours > (1<<63-1-d)/24 {
		return 0, errDuration
	}
	return 24*hours + d, nil
}
