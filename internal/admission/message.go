package admission

import (
	"fmt"
	"strconv"
	"strings"

	"graphquota/internal/policy"
)

// adviceStart separates what was exceeded from how long to wait.
const adviceStart = " Retry in "

func (o *objection) refusal() Refusal {
	r := o.item.rule
	refusal := Refusal{Code: o.code, Quota: r.quota.spec.Name}
	switch o.code {
	case QuotaTooSmall:
		refusal.Message = fmt.Sprintf("%s, and this request needs %d. Waiting will not help: ask for less, or for a larger quota.",
			r.tooSmall, o.item.excess)
		return refusal
	case QuotaUnavailable:
		refusal.Message = unavailable
	default:
		refusal.Message = r.exceeded
	}
	refusal.Postpone(max(WholeSeconds(o.wait), 1))
	return refusal
}

const unavailable = "Quotas cannot be checked at the moment."

// Postpone raises the wait of a refusal that waiting can cure to at least so many seconds.
func (r *Refusal) Postpone(seconds int64) {
	if seconds <= r.RetryAfter || r.Code != RateLimited && r.Code != QuotaUnavailable {
		return
	}
	unit := " seconds."
	if seconds == 1 {
		unit = " second."
	}
	reason, _, _ := strings.Cut(r.Message, adviceStart)
	r.Message, r.RetryAfter = reason+adviceStart+strconv.FormatInt(seconds, 10)+unit, seconds
}

var unitNouns = map[policy.Unit]string{
	policy.Requests:          "requests",
	policy.CostUnits:         "cost points",
	policy.Fields:            "uses of a field",
	policy.Concurrent:        "requests at a time",
	policy.Fetches:           "fetches",
	policy.Entities:          "entities",
	policy.ConcurrentFetches: "fetches at a time",
}

// discreet reports whether messages keep the rule's figures to themselves.
func (r *rule) discreet() bool { return !r.quota.personal || r.quota.spec.CountsFetches }

func (r *rule) describeExceeded() string {
	name, noun := r.quota.spec.Name, unitNouns[r.spec.Unit]
	switch {
	case r.discreet():
		return fmt.Sprintf("Rate limit exceeded: quota '%s' has no room for more %s.", name, noun)
	case r.leased():
		return fmt.Sprintf("Rate limit exceeded: the limit on %s in quota '%s' is %d.", noun, name, r.Limit)
	default:
		return fmt.Sprintf("Rate limit exceeded: the limit on %s in quota '%s' is %d per %s.", noun, name, r.Limit, policy.FormatDuration(r.Per))
	}
}

func (r *rule) describeTooSmall() string {
	name, noun := r.quota.spec.Name, unitNouns[r.spec.Unit]
	if r.discreet() {
		return fmt.Sprintf("Quota '%s' allows too few %s", name, noun)
	}
	return fmt.Sprintf("Quota '%s' never allows more than %d %s", name, r.Capacity(), noun)
}
