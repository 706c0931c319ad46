// Package counter defines what a store of counts does: it takes a set of charges, all or none.
package counter

import (
	"context"
	"time"
)

// Algorithm is the way in which time frees what a count has used.
type Algorithm uint8

const (
	// SlidingWindow keeps slices of a tenth of Per, or a fortieth under Rule.Fine, and frees each Per after
	// its latest charge.
	SlidingWindow Algorithm = iota
	// FixedWindow starts afresh at every multiple of Per since the Unix epoch, or as the rule's
	// Calendar says.
	FixedWindow
	// TokenBucket holds up to Burst, and refills by Limit in each Per.
	TokenBucket
	// Lease counts work in flight. A unit is held until it is returned, or for Per.
	Lease
	// Tally adds up an account's use by UTC day, and has room for anything. See [HistoryRule].
	Tally
)

// OnFailure is what happens to a charge while the shared store is away.
type OnFailure uint8

const (
	// FailOpen lets the charge through uncounted.
	FailOpen OnFailure = iota
	// FailLocal counts the charge in this process, against its share of the limit.
	FailLocal
	// FailClosed refuses the charge.
	FailClosed
)

const (
	// MaxLimit bounds Limit and Burst, so that counts stay exact in the store's floating point.
	MaxLimit = 1_000_000_000_000_000
	// MaxPer bounds Per.
	MaxPer = 366 * 24 * time.Hour
	// RefundHorizon is how long a store remembers that it has made a refund, so as not to repeat it.
	RefundHorizon = 2 * time.Minute
	// WholeLimit is 100% in the unit of Rule.Reserve.
	WholeLimit = 10_000
)

// Rule is a limit and the way it is counted. It never changes once it is in use.
type Rule struct {
	// ID names the rule's counts: at most 16 letters, digits, '-' and '_'. Rules with one ID share
	// their counts and have the same Algorithm, and except for leases the same Per, but may differ
	// in the rest. So a reload, a grant or a limit from a claim keeps what has been used.
	ID        string
	Algorithm Algorithm
	// Fine gives a SlidingWindow four times as many slices. It suits a count that is held near a level,
	// because the count dips each time that a slice is freed.
	Fine bool
	// Capped makes a TokenBucket forget what it has used beyond Burst. It is only for the marks of fair rules.
	Capped bool
	Limit  int64
	// Burst is the size of a token bucket. The other algorithms ignore it.
	Burst int64
	// Per is a whole number of milliseconds.
	Per       time.Duration
	OnFailure OnFailure
	// Calendar, unless it is zero, says where a FixedWindow starts. Per is then its days, or 31 for a month.
	Calendar Calendar
	// Reserve, unless it is zero, shares a SlidingWindow or a Lease fairly among members. It is the
	// part of the limit that a lone member cannot take, in hundredths of a percent, below WholeLimit.
	Reserve int64

	// The rest is only for months. The lists are behind pointers so that rules can be compared.

	Overage Overage
	// TopUps is nil, or lists the newest first. Only the store knows which are of the running month.
	TopUps *[]TopUp
	// Former is nil, or lists the IDs under which the same subject's running month may have been
	// counted before. What they hold is carried over.
	Former *[]string
	// OwnCalendar says that callers may bring their billing day or zone, which is then remembered for longer.
	OwnCalendar bool
	// Billing is nil unless the months are kept as statements. The history has one too.
	Billing *Billing
}

// Once is the rule of a count that admits one charge in each RefundHorizon. A set that has such a charge is
// spent once, however often it is sent.
var Once = &Rule{ID: ".once", Algorithm: SlidingWindow, Limit: 1, Per: RefundHorizon}

// Fair reports whether the limit is shared among members.
func (r *Rule) Fair() bool { return r.Reserve > 0 }

// WithoutLimit returns a rule that has the same counts, and room for any amount. A bucket keeps its rate.
func (r *Rule) WithoutLimit() *Rule {
	rule := *r
	if rule.Algorithm == TokenBucket {
		rule.Burst = MaxLimit
	} else {
		rule.Limit = MaxLimit
	}
	return &rule
}

// Capacity is the largest amount that one request may ask for.
func (r *Rule) Capacity() int64 {
	switch {
	case r.Algorithm == TokenBucket:
		return r.Burst
	case r.Fair():
		// The limit is multiplied in two parts, because the whole product could overflow.
		open := WholeLimit - r.Reserve
		return min(r.Limit, max(1, r.Limit/WholeLimit*open+r.Limit%WholeLimit*open/WholeLimit))
	case r.TopUps != nil:
		return r.Overage.Ceiling(r.From(0).Limit)
	default:
		return r.Overage.Ceiling(r.Limit)
	}
}

// Longest is an upper bound on the length of one window. It is Per, except that a calendar window
// can be about twice as long after its day or zone has changed.
func (r *Rule) Longest() time.Duration {
	if r.Calendar.Period != 0 {
		return 2*r.Per + 2*time.Hour
	}
	return r.Per
}

// Role says when a charge is spent, and what it holds back if it does not fit.
type Role uint8

const (
	// Binding charges are spent if all of them fit.
	Binding Role = iota
	// Shadow charges are spent if all of them fit and the binding ones do too.
	Shadow
	// Look charges are only answered: they are never spent, and hold nothing back.
	Look
)

// Charge asks one count for an amount. No two charges of a set name the same count, unless the rule
// is fair. Charges that name one fair total have the same Rule, and the same Role unless that is
// Look. Those of one Role are judged together, as one request.
type Charge struct {
	Rule *Rule
	// Subject tells the rule's counts apart: arbitrary text of at most 512 bytes, and empty for a
	// count that everyone shares.
	Subject string
	// Member says whose share of a fair rule's count is charged, in at most 512 bytes of arbitrary
	// text. Other rules ignore it.
	Member string
	// Account is whose statement or history the charge is on, if anyone's.
	Account string
	// Amount is between 0 and the rule's capacity. For the history it counts requests, which cost Cost.
	Amount, Cost int64
	Role         Role
	Result
}

// Source says who answered a charge.
type Source uint8

const (
	// Counted is an answer from the store itself.
	Counted Source = iota
	// CountedLocally is an answer from this process's own counts, standing in for the store's.
	CountedLocally
	// FailedOpen fits because the store is away. The rest of the result is zero, except that a charge
	// in the ledger is Spent and has a Stamp: it will be added when the store is back.
	FailedOpen
	// FailedClosed does not fit because the store is away. Wait is when it will be tried again.
	FailedClosed
)

// Result is a store's answer to one charge.
type Result struct {
	// Fits reports whether this count alone has room for the amount.
	Fits  bool
	Spent bool
	// OverShare reports that the amount fits a fair rule's total, but not the member's share.
	OverShare bool
	// Source is where the answer came from, and so where a refund goes.
	Source Source
	// Remaining is what the count would admit after this call, from this member if the rule is fair.
	// It is never negative. It can be too low while a store is still removing many expired leases.
	Remaining int64
	// Used is what the count holds after this call, which is above the limit if that was lowered.
	// For a fair rule it is the total, and MemberUsed is the member's part.
	Used, MemberUsed int64
	// End is when a fixed window ends, in Unix microseconds. It is zero for the other algorithms.
	End int64
	// These are only for months: the start, the limit with its top-ups, and a time that changes with
	// each reset.
	Start, Limit, ResetAt int64
	// Over is the part of a month's charge that was spent as overage.
	Over int64
	// Wait is the exact time until the amount fits, if nothing else is charged. It is zero when the
	// amount fits, and for leases, which may be returned at any moment.
	Wait time.Duration
	// Reset is the time until Remaining next grows: zero for leases and for an unused sliding
	// window or full bucket, and always the end of the window for a fixed one.
	Reset time.Duration
	// Stamp is when the charge was spent, in Unix microseconds on the store's clock. In a window
	// of calendar days it is the window's last moment, so no refund reaches the next window.
	Stamp int64
	// Previous and Trace are private to the store, which needs them to undo the charge exactly.
	Previous int64
	Trace    ShareTrace
	// Stale is private to the store too, and is nil once Take has returned.
	Stale *StaleMonth
}

// ShareTrace records what a fair charge changed besides the total.
type ShareTrace struct {
	// Previous is the same as Result.Previous, for the member's count.
	Previous int64
	// The high-water mark rose by Raised whole units, and by RaisedPart fractions of a unit.
	Raised, RaisedPart int64
}

// Store keeps counts. It is safe for concurrent use, and keeps no slice that it is given. A store
// that has a clock of its own ignores now.
type Store interface {
	// Take answers every charge in its Result, and spends them as their roles say, in one step.
	// Leases are taken in the name of holder, who may already have some. After an error, each charge
	// has been spent at most once, and the results mean nothing. What was spent in the ledger is then
	// taken back.
	Take(ctx context.Context, now time.Time, holder string, charges []Charge) error

	// Return gives back Amount of each charge, which carries the Stamp and Source that Take gave it.
	// For a lease it frees up to Amount of those that token holds. For the others it is a refund:
	// made once in RefundHorizon for each token, count and member, and only to the window or
	// slice that was charged. In the ledger it is an [Entry], which is kept even after an error, and
	// whose amount may be negative to charge more.
	Return(ctx context.Context, now time.Time, token string, charges []Charge) error

	// Renew is for leases. It replaces what holder has of each count with Amount, held for Per from now,
	// whether or not that fits.
	Renew(ctx context.Context, now time.Time, holder string, charges []Charge) error

	// Record adds entries to the ledger, now or as soon as it can. It does not wait for that.
	Record(now time.Time, entries ...Entry)

	// Reset forgets the counts that the charges name. A fair charge with a Member names only that
	// member's count, and one without names the total. A month keeps its period, and its use is forgiven.
	Reset(ctx context.Context, charges []Charge) error
}

// LocalStore is a Store in this process, which never fails and can take a charge back.
type LocalStore interface {
	Store

	// Undo reverses those of the charges that are Spent, as if Take had never seen them, and
	// corrects their results to match.
	Undo(now time.Time, holder string, charges []Charge)
}
