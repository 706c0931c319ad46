// Package reply says what clients are told: refusals, quota headers, and the extensions on cost. Each is a
// value, which a transport puts into its own envelope.
package reply

import (
	"slices"
	"strconv"
	"strings"

	"graphquota/internal/limiter"
)

// Code is the reason for a refusal, as clients see it.
type Code string

// The reasons for a refusal.
const (
	CallerBlocked          Code = "CALLER_BLOCKED"
	TwoIdentities          Code = "TWO_IDENTITIES"
	OperationTooLarge      Code = "OPERATION_TOO_LARGE"
	OperationUnreadable    Code = "OPERATION_UNREADABLE"
	OperationNotSafelisted Code = "OPERATION_NOT_SAFELISTED"
	QuotaTooSmall          Code = "QUOTA_TOO_SMALL"
	RateLimited            Code = "RATE_LIMITED"
	QuotaUnavailable       Code = "QUOTA_UNAVAILABLE"
	LimiterBusy            Code = "LIMITER_BUSY"
)

// Codes lists every Code. When several apply, the earliest is given.
var Codes = []Code{
	CallerBlocked, TwoIdentities, OperationTooLarge, OperationUnreadable, OperationNotSafelisted, QuotaTooSmall, RateLimited, QuotaUnavailable, LimiterBusy,
}

// Status is the HTTP status that goes with the code.
func (c Code) Status() int {
	switch c {
	case TwoIdentities, OperationTooLarge, OperationUnreadable:
		return 400
	case CallerBlocked, OperationNotSafelisted, QuotaTooSmall:
		return 403
	case RateLimited, LimiterBusy:
		return 429
	case QuotaUnavailable:
		return 503
	default:
		return 200
	}
}

// Refusal says why a request or a fetch may not go ahead. Its zero value refuses nothing.
type Refusal struct {
	Code Code
	// Quota is empty unless a quota refused.
	Quota   string
	Message string
	// RetryAfter is in whole seconds, and zero when waiting would not help.
	RetryAfter int64
	// ResetAt is the end of a month's window, as RFC 3339, and otherwise empty.
	ResetAt string
	// Shortage says in what way the quota had no room.
	Shortage limiter.Shortage
}

// Refused reports whether this is a refusal, and not the zero value.
func (r Refusal) Refused() bool { return r.Code != "" }

// Outranks reports whether this refusal is given when both apply: the earlier code, or else the longer wait.
func (r Refusal) Outranks(other Refusal) bool {
	if r.Code == other.Code {
		return r.RetryAfter > other.RetryAfter
	}
	return !other.Refused() || r.Refused() && slices.Index(Codes, r.Code) < slices.Index(Codes, other.Code)
}

// adviceStart separates what was exceeded from how long to wait.
const adviceStart = " Retry in "

// WithWait returns the refusal with a wait of at least so many seconds, if waiting can cure it.
func (r Refusal) WithWait(seconds int64) Refusal {
	if seconds <= r.RetryAfter || r.Code != RateLimited && r.Code != QuotaUnavailable && r.Code != LimiterBusy {
		return r
	}
	reason := r.Message
	if advice := strings.LastIndex(reason, adviceStart); advice >= 0 && r.RetryAfter > 0 {
		reason = reason[:advice]
	}
	r.Message, r.RetryAfter = string(appendAdvice([]byte(reason), seconds)), seconds
	return r
}

// appendAdvice says how long to wait, unless that is zero.
func appendAdvice(text []byte, seconds int64) []byte {
	switch seconds {
	case 0:
		return text
	case 1:
		return append(text, adviceStart+"1 second."...)
	default:
		return append(strconv.AppendInt(append(text, adviceStart...), seconds, 10), " seconds."...)
	}
}
