// Package record writes the calls that a sidecar decides as JSON lines, and reads them back. A record
// holds the facts that a policy can ask about, and never a token, a variable or a document's text.
package record

import (
	"slices"
	"time"

	"graphquota/internal/admission"
	"graphquota/internal/caller"
	"graphquota/internal/graphql/operation"
	"graphquota/internal/reply"
)

const (
	// Version is the version of the format. Members may be added without changing it.
	Version = 1
	// MaxLine is the longest line that is written or read, in bytes.
	MaxLine = 1 << 20
)

const (
	linePrefix = `{"v":`
	// tornMark ends a line that a crash or a full disk cut short, so that the next record starts on
	// a line of its own and a reader can tell the fragment from damage.
	tornMark = " [torn]"
)

// The names of steps, readings and kinds in a file.
var (
	stepNames = []string{
		admission.StepAdmit:      "request",
		admission.StepPriceLate:  "entry",
		admission.StepReserve:    "plan",
		admission.StepAdmitFetch: "fetch",
		admission.StepEndFetch:   "fetch_done",
		admission.StepSettle:     "entry_done",
		admission.StepEndRequest: "request_done",

		admission.StepDeliver:          "event",
		admission.StepKeepSubscription: "subscription_open",
		admission.StepEndSubscription:  "subscription_done",
	}
	readingNames = []string{
		operation.Unpriced:  "unpriced",
		operation.Priced:    "priced",
		operation.Oversized: "oversized",
		operation.Unread:    "unread",
	}
	kindNames = []string{string(operation.Query), string(operation.Mutation), string(operation.Subscription)}
)

// Record is one step of a client request, and the decision on it.
type Record struct {
	Time time.Time
	// Replica names the process that decided the call; a restart makes a new one.
	Replica string
	// Number counts that process's calls from 1, dropped ones too.
	Number int64
	Step   admission.Step

	RequestID, EntryID string
	Caller             caller.Caller
	// Batch is true when the request has several operations.
	Batch bool
	// PricePostponed is true when the caps, and the rules that need the document, were left to StepPriceLate.
	PricePostponed bool
	// LeasesPostponed is true when the request could end without another step, so its leases were left to
	// StepPriceLate.
	LeasesPostponed bool
	// Uncounted is true at StepAdmit when the body could not be read. Its one unpriced operation may
	// then stand for a batch.
	Uncounted bool
	// Held is true when the request holds a lease, so that its end will be recorded too.
	Held bool
	// Followed is true for a subscription whose events and end will be recorded too.
	Followed bool
	// Operations is what StepAdmit or StepPriceLate admitted. At StepReserve, StepAdmitFetch, StepDeliver and
	// StepKeepSubscription it holds the client's operation.
	Operations []operation.Facts
	Fetches    []admission.Fetch
	Ending     admission.Ending

	// Refusal and Shadow have no Message.
	Refusal, Shadow reply.Refusal
	// FailedOpen is true when a quota went uncounted because the store was away.
	FailedOpen bool
	// Factors has what adapt had left of the limits that it had lowered, in hundredths of a percent, by adapt.Key.
	Factors map[string]uint16

	// Settings are those that the record was made under, or nil if its file does not say.
	Settings *Settings
}

// HasSubscription reports whether one of the record's operations is a subscription.
func (r *Record) HasSubscription() bool {
	return slices.ContainsFunc(r.Operations, func(op operation.Facts) bool { return op.Kind == operation.Subscription })
}

// RefusedBeforePricing reports whether a cheap check, such as that of a batch's size, refused the request
// before its operations were read. It is false for one whose text was not known, or was too large.
func (r *Record) RefusedBeforePricing() bool {
	has := func(reading operation.Reading) bool {
		return slices.ContainsFunc(r.Operations, func(op operation.Facts) bool { return op.Reading == reading })
	}
	return r.Step == admission.StepAdmit && r.Refusal.Refused() && !r.PricePostponed && has(operation.Unpriced) && !has(operation.Oversized)
}
