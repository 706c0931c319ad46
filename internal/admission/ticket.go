package admission

import (
	"slices"

	"graphquota/internal/caller"
	"graphquota/internal/graphql/operation"
	"graphquota/internal/limiter"
)

// Ticket is all that one step of a request tells the next. Each entry of a batch goes on with its own
// copy. A transport keeps it in memory, or writes it down under the names in its tags.
type Ticket struct {
	Phase Phase `json:"phase,omitempty"`
	// RequestID names the request, and EntryID one operation of it. The first operation has the
	// request's own ID. The transport sets the EntryID of the others.
	RequestID string        `json:"id"`
	EntryID   string        `json:"-"`
	Caller    caller.Caller `json:"caller"`
	Size      Size          `json:"size,omitempty"`
	// Arrived is when the request was admitted, in Unix microseconds. It is zero if that is not known.
	Arrived int64 `json:"arrived,omitempty"`
	// UsedAt is when the operation was written to the history, by the store's clock, or zero if it was not.
	UsedAt int64 `json:"usedAt,omitempty"`
	// ShadowRefused is true once shadow mode has held back a refusal. Enforcing would have ended the
	// request there, so shadow quotas count nothing more of it.
	ShadowRefused bool `json:"shadowRefused,omitempty"`
	// FollowsStreams is true if the transport will keep a subscription's place, and free it. Otherwise none is taken.
	FollowsStreams bool `json:"-"`
	// Places are those that such a subscription holds, and identifiedBy is what read its caller.
	Places       []limiter.Place `json:"-"`
	identifiedBy *caller.Resolver
	// OneQuote is true for a batch in which exactly one entry asks for a quote.
	OneQuote bool `json:"oneQuote,omitempty"`
	// Unattributed is true for the ticket of a fetch whose request is not known. It takes the lowest priority.
	Unattributed bool `json:"-"`
	// Watched names the quotas that adapt to how the request is answered.
	Watched []string `json:"watched,omitempty"`
	// Operation is the entry's operation, as far as it is known.
	Operation operation.Facts `json:"operation,omitzero"`
	// RequestReceipts belong to the whole request, and EntryReceipts to this operation. Those for a month's
	// requests are always among the first, whichever step has charged them.
	RequestReceipts []limiter.Receipt `json:"requestReceipts,omitempty"`
	EntryReceipts   []limiter.Receipt `json:"entryReceipts,omitempty"`
}

// Phase says how far an operation has come.
type Phase uint8

const (
	// Charged operations have paid for everything but their fetches.
	Charged Phase = iota
	// Reserved operations have also paid for the fetches of their plan.
	Reserved
	// AwaitingEntry operations belong to a batch that was charged whole. PriceLate gives each its part
	// of the receipts, since later steps must tell them apart.
	AwaitingEntry
	// AwaitingPrice operations have paid only under the rules that need no document. PriceLate applies
	// the caps and the other rules.
	AwaitingPrice
	// AwaitingLeases is AwaitingPrice for a request that has not taken its leases either.
	AwaitingLeases
)

// AwaitsPriceLate reports whether the operation's next step is PriceLate.
func (p Phase) AwaitsPriceLate() bool { return p >= AwaitingEntry }

// AwaitsPrice reports whether the operation's caps and cost are still to be judged.
func (p Phase) AwaitsPrice() bool { return p >= AwaitingPrice }

// postpones reports whether a rule is left to PriceLate in this phase.
func (p Phase) postpones(rule *limiter.Rule) bool {
	return p.AwaitsPrice() && rule.NeedsDocument() || p == AwaitingLeases && rule.Leased()
}

// Size says how many operations a request has.
type Size uint8

const (
	// Single requests have one operation.
	Single Size = iota
	// Batch requests have several.
	Batch
	// Uncounted requests had a body that could not be read. Admit charged for one operation.
	Uncounted
	// UncountedBatch requests were Uncounted, and have turned out to have several operations.
	UncountedBatch
)

// IsBatch reports whether the request is known to have several operations.
func (s Size) IsBatch() bool { return s == Batch || s == UncountedBatch }

// FirstOfBatch reports whether the ticket is that of the first of several operations of a request.
func (t *Ticket) FirstOfBatch() bool { return t.Size.IsBatch() && t.EntryID == t.RequestID }

// HoldsLease reports whether the request or its operation holds a lease.
func (t *Ticket) HoldsLease() bool { return HasLease(t.RequestReceipts) || HasLease(t.EntryReceipts) }

// HasReceiptOf reports whether a later step can correct what the request was charged under a rule.
func (t *Ticket) HasReceiptOf(ruleID string) bool {
	isOfRule := func(r limiter.Receipt) bool { return r.Rule == ruleID }
	return slices.ContainsFunc(t.RequestReceipts, isOfRule) || slices.ContainsFunc(t.EntryReceipts, isOfRule)
}

// HasLease reports whether one of the receipts is for a lease.
func HasLease(receipts []limiter.Receipt) bool {
	return slices.ContainsFunc(receipts, limiter.Receipt.IsLease)
}

// NeedsTicket reports whether any later step has something to do for an admitted request.
func (e *Engine) NeedsTicket(t *Ticket) bool {
	return t.Phase != Charged || e.WatchesFetches() || e.reportsRefunds() || len(t.RequestReceipts)+len(t.EntryReceipts)+len(t.Watched) > 0
}

// NeedsMeasuring reports whether anything comes of measuring the response to an operation.
func (e *Engine) NeedsMeasuring(t *Ticket) bool {
	return e.reportsRefunds() || e.needs.Refund && slices.ContainsFunc(t.EntryReceipts, func(r limiter.Receipt) bool { return !r.IsLease() })
}

// reportsRefunds reports whether a refund matters even where no rule has charged the cost.
func (e *Engine) reportsRefunds() bool {
	return e.needs.Refund && (e.needs.History || e.needs.CostExtension)
}
