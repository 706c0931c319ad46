package reply

import (
	"cmp"
	"fmt"
	"strconv"
	"time"

	"graphquota/internal/limiter"
	"graphquota/internal/policy"
	"graphquota/internal/store/counter"
)

// The refusals that always have the same words.
var (
	Blocked         = Refusal{Code: CallerBlocked, Message: "This caller has been blocked. Contact the operator of the API."}
	AmbiguousCaller = Refusal{Code: TwoIdentities, Message: "This request has two API keys, credentials of two accounts, or a token that can be read in two ways. Send one credential."}
	NotSafelisted   = Refusal{Code: OperationNotSafelisted, Message: "This operation is not in the list of persisted queries. Send one that is, or have it added."}
	Busy            = Refusal{Code: LimiterBusy, Message: "The rate limiter is too busy to check this request."}.WithWait(1)
	Withheld        = Refusal{Code: LimiterBusy, Message: "The operation has run, but the rate limiter could not measure its response, and has withheld it."}
	Unavailable     = Refusal{Code: QuotaUnavailable, Message: unavailable}.WithWait(1)
)

const unavailable = "Quotas cannot be checked at the moment."

var unitNouns = map[policy.Unit]string{
	policy.Requests:          "requests",
	policy.CostUnits:         "cost points",
	policy.Fields:            "uses of a field",
	policy.Concurrent:        "requests at a time",
	policy.Subscriptions:     "open subscriptions",
	policy.Fetches:           "fetches",
	policy.Entities:          "entities",
	policy.ConcurrentFetches: "fetches at a time",
}

func nounOf(unit policy.Unit) string { return cmp.Or(unitNouns[unit], unit.String()) }

// ShortageWords has, for each shortage but a spent quota, the words that only its message has.
var ShortageWords = map[limiter.Shortage]string{
	limiter.OverShare: "your share of quota", limiter.Yielded: "for work of a higher priority", limiter.Lowered: "has been lowered",
}

// RefusalFor puts an obstacle into words. The zero Obstacle gives the zero Refusal.
func RefusalFor(o *limiter.Obstacle) Refusal {
	switch o.Cause {
	case limiter.NoCause:
		return Refusal{}
	case limiter.Busy:
		return Busy
	}
	quota := o.Rule.Quota()
	refusal := Refusal{Quota: quota.Name, Shortage: o.Shortage, RetryAfter: max(limiter.WholeSeconds(o.Wait), 1)}
	// The message is built in one buffer, since a flood is refused with it.
	text := make([]byte, 0, 256)
	switch o.Cause {
	case limiter.TooSmall:
		refusal.Code, refusal.RetryAfter, text = QuotaTooSmall, 0, append(text, describeTooSmall(o)...)
	case limiter.Unavailable:
		refusal.Code, text = QuotaUnavailable, append(text, unavailable...)
	default:
		refusal.Code, text = RateLimited, appendExceeded(text, o)
		if calendar := o.InForce.Calendar; calendar.Period == counter.Monthly && o.End != 0 {
			end := time.UnixMicro(o.End)
			refusal.ResetAt = formatTime(end.UTC())
			text = appendAll(text, " It resets at ", formatTime(end.In(calendar.Location())), ".")
		}
	}
	if quota.Message != "" {
		text = appendAll(text, " ", quota.Message)
	}
	refusal.Message = string(appendAdvice(text, refusal.RetryAfter))
	return refusal
}

func appendAll(text []byte, parts ...string) []byte {
	for _, part := range parts {
		text = append(text, part...)
	}
	return text
}

func appendExceeded(text []byte, o *limiter.Obstacle) []byte {
	name, noun := o.Rule.Quota().Name, nounOf(o.Rule.Spec.Unit)
	text = append(text, "Rate limit exceeded: "...)
	switch {
	case o.Shortage == limiter.Yielded:
		return appendAll(text, "quota '", name, "' keeps the rest of its ", noun, " ", ShortageWords[o.Shortage], ".")
	case o.Shortage == limiter.Lowered:
		return appendAll(text, "quota '", name, "' ", ShortageWords[o.Shortage], " while the service is struggling, and has no room for more ", noun, ".")
	case o.Shortage == limiter.OverShare:
		return appendAll(text, ShortageWords[o.Shortage], " '", name, "' has no room for more ", noun, ".")
	case !o.Rule.OwnFigures():
		return appendAll(text, "quota '", name, "' has no room for more ", noun, ".")
	}
	text = strconv.AppendInt(appendAll(text, "the limit on ", noun, " in quota '", name, "' is "), o.InForce.Overage.Ceiling(o.InForce.Limit), 10)
	if o.Rule.Leased() {
		return append(text, '.')
	}
	if text = appendAll(text, " per ", o.Rule.Window); o.InForce.Overage != (counter.Overage{}) {
		text = append(text, ", with overage"...)
	}
	return append(text, '.')
}

func describeTooSmall(o *limiter.Obstacle) string {
	name, noun := o.Rule.Quota().Name, nounOf(o.Rule.Spec.Unit)
	allowed := fmt.Sprintf("Quota '%s' allows too few %s", name, noun)
	if o.Rule.OwnFigures() {
		allowed = fmt.Sprintf("Quota '%s' never allows more than %d %s", name, o.Largest, noun)
	}
	return fmt.Sprintf("%s, and this request needs %d. Waiting will not help: ask for less, or for a larger quota.", allowed, o.Needed)
}

// formatTime writes a time as RFC 3339, rounded up to a whole second.
func formatTime(t time.Time) string { return limiter.NextSecond(t).Format(time.RFC3339) }
