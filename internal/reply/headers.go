package reply

import (
	"cmp"
	"mime"
	"slices"
	"strconv"
	"strings"
	"time"

	"graphquota/internal/limiter"
	"graphquota/internal/policy"
)

const (
	// maxHeaderRules is the most rules that the headers describe.
	maxHeaderRules = 8
	// maxHeaderNumber is the largest integer that a structured header can hold.
	maxHeaderNumber = 999_999_999_999_999
	// maxAcceptRanges bounds the media ranges of an Accept header that are read.
	maxAcceptRanges = 32
)

// The media types of a refusal.
const (
	PlainJSON   = "application/json"
	GraphQLJSON = "application/graphql-response+json"
)

// quotaUnits holds the "qu" parameter of the units for which that is not their name. Without one, a quota is in requests.
var quotaUnits = map[policy.Unit]string{policy.Concurrent: "concurrent-requests"}

// HeaderNames lists the headers that clients can get in these styles, with or without query-cost. The
// first is Retry-After, which only refusals have.
func HeaderNames(cost bool, styles ...policy.HeaderStyle) []string {
	names := []string{"retry-after"}
	if slices.Contains(styles, policy.HeadersIETF) {
		names = append(names, "ratelimit", "ratelimit-policy")
	}
	if slices.Contains(styles, policy.HeadersXRateLimit) {
		names = append(names, "x-ratelimit-limit", "x-ratelimit-remaining", "x-ratelimit-reset")
	}
	if cost {
		names = append(names, "query-cost")
	}
	return names
}

// MediaType is that of a refusal, for a client that sent these lines of Accept. It is GraphQLJSON if the
// client names that, and does not prefer PlainJSON. Some clients read the errors of a 429 only under that type.
func MediaType(accept []string) string {
	ranges := strings.SplitN(strings.Join(accept, ","), ",", maxAcceptRanges+1)
	var plain, graphQL float64
	for _, text := range ranges[:min(len(ranges), maxAcceptRanges)] {
		name, parameters, _ := mime.ParseMediaType(text[:min(len(text), 256)]) // A malformed range names nothing.
		quality, _ := strconv.ParseFloat(cmp.Or(parameters["q"], "1"), 64)
		switch name {
		case PlainJSON:
			plain = quality
		case GraphQLJSON:
			graphQL = quality
		}
	}
	if graphQL > 0 && graphQL >= plain {
		return GraphQLJSON
	}
	return PlainJSON
}

// HasQuotaHeaders reports whether the client is told its balances.
func (r *Report) HasQuotaHeaders() bool { return len(r.Balances) > 0 && r.Style != policy.HeadersNone }

// EachHeader calls visit with Retry-After, unless that is zero, and with each header of the report. The
// values are written in buffer, one over the other.
func (r *Report) EachHeader(retryAfter int64, buffer []byte, visit func(name string, value []byte)) {
	number := func(name string, value int64) { visit(name, strconv.AppendInt(buffer[:0], value, 10)) }
	if retryAfter > 0 {
		number("retry-after", retryAfter)
	}
	if r.CostInHeader {
		number("query-cost", r.Cost)
	}
	switch {
	case !r.HasQuotaHeaders():
	case r.Style == policy.HeadersXRateLimit:
		b := slices.MinFunc(r.Balances, compareSlack)
		number("x-ratelimit-limit", b.Limit)
		number("x-ratelimit-remaining", b.Remaining)
		number("x-ratelimit-reset", limiter.WholeSeconds(b.Reset))
	default:
		balances := tightest(r.Balances)
		visit("ratelimit", appendRemaining(buffer[:0], balances))
		visit("ratelimit-policy", appendPolicies(buffer[:0], balances))
	}
}

func appendRemaining(text []byte, balances []limiter.Balance) []byte {
	for i := range balances {
		b := &balances[i]
		if text = appendParameter(appendName(text, b), ";r=", b.Remaining); !b.Rule.Leased() {
			text = appendParameter(text, ";t=", limiter.WholeSeconds(b.Reset))
		}
	}
	return text
}

func appendPolicies(text []byte, balances []limiter.Balance) []byte {
	for i := range balances {
		b := &balances[i]
		text = appendParameter(appendName(text, b), ";q=", b.Limit)
		if unit := b.Rule.Spec.Unit; unit != policy.Requests {
			text = append(append(append(text, `;qu="`...), cmp.Or(quotaUnits[unit], unit.String())...), '"')
		}
		// The draft has no way to say 500ms.
		if b.Window > 0 && b.Window%time.Second == 0 {
			text = appendParameter(text, ";w=", int64(b.Window/time.Second))
		}
	}
	return text
}

// appendName begins an item of a structured header. A rule's name needs no escapes.
func appendName(text []byte, b *limiter.Balance) []byte {
	if len(text) > 0 {
		text = append(text, ", "...)
	}
	return append(append(append(text, '"'), b.Rule.Name...), '"')
}

func appendParameter(text []byte, key string, value int64) []byte {
	return strconv.AppendInt(append(text, key...), min(value, maxHeaderNumber), 10)
}

// tightest returns all the balances, or if they are too many, those with the least slack.
func tightest(balances []limiter.Balance) []limiter.Balance {
	if len(balances) <= maxHeaderRules {
		return balances
	}
	return slices.SortedStableFunc(slices.Values(balances), compareSlack)[:maxHeaderRules]
}

// compareSlack puts broken rules first, by the longest wait, and then the others by the smallest part
// of the limit that is left.
func compareSlack(a, b limiter.Balance) int { return cmp.Compare(slack(&a), slack(&b)) }

func slack(b *limiter.Balance) float64 {
	if b.Broken {
		return -1 - b.Reset.Seconds()
	}
	return float64(b.Remaining) / float64(max(b.Limit, 1))
}
