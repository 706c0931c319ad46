package policy

import (
	"errors"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// The words of the file, indexed by the constants that they stand for.
var (
	modeNames      = []string{"enforce", "shadow", "disabled"}
	headerNames    = []string{"ietf", "x-ratelimit", "none"}
	topologyNames  = []string{"standalone", "sentinel", "cluster"}
	onFailureNames = []string{"open", "local", "closed"}
	scopeNames     = []string{"for_instance", "for_environment"}
	dimensionNames = []string{"caller", "tier", "ip", "operation", "kind", "subgraph", "claim"}
	unitNames      = []string{"requests", "cost", "fields", "concurrent", "fetches", "entities", "concurrent_fetches"}
	algorithmNames = []string{"sliding_window", "fixed_window", "token_bucket", "lease"}
)

func (m Mode) String() string          { return modeNames[m] }
func (h HeaderStyle) String() string   { return headerNames[h] }
func (t Topology) String() string      { return topologyNames[t] }
func (f OnFailure) String() string     { return onFailureNames[f] }
func (s Scope) String() string         { return scopeNames[s] }
func (k DimensionKind) String() string { return dimensionNames[k] }
func (u Unit) String() string          { return unitNames[u] }
func (a Algorithm) String() string     { return algorithmNames[a] }

// OfFetch reports whether the unit is counted for a fetch, not for a client request.
func (u Unit) OfFetch() bool { return u >= Fetches }

// Leased reports whether the unit counts work in flight.
func (u Unit) Leased() bool { return u == Concurrent || u == ConcurrentFetches }

// String spells the dimension as in the file.
func (d Dimension) String() string {
	if d.Kind == ByClaim {
		return "{claim: " + plain(d.Claim) + "}"
	}
	return d.Kind.String()
}

// Capacity is the largest amount that can ever fit.
func (r Rule) Capacity() int64 {
	if r.Algorithm == TokenBucket {
		return r.Burst
	}
	return r.Limit
}

// String describes the rule in words: "20 requests per 10s".
func (r Rule) String() string {
	text := strconv.FormatInt(r.Limit, 10) + " " + r.Unit.String()
	if r.Algorithm == Lease {
		return text
	}
	text += " per " + FormatDuration(r.Per)
	if r.Algorithm == TokenBucket {
		text += " (burst " + strconv.FormatInt(r.Burst, 10) + ")"
	}
	return text
}

// String spells the conditions as a YAML flow mapping, in one normal form.
func (w *When) String() string {
	var parts []string
	for _, c := range w.Conditions() {
		parts = append(parts, c.Key+": "+flowList(c.Values))
	}
	if w.Claims != nil {
		claims := make([]string, len(w.Claims))
		for i, c := range w.Claims {
			claims[i] = plain(c.Name) + ": " + flowList(c.Values)
		}
		parts = append(parts, "claims: {"+strings.Join(claims, ", ")+"}")
	}
	return "{" + strings.Join(parts, ", ") + "}"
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
