package limiter

import (
	"time"

	"graphquota/internal/caller"
	"graphquota/internal/policy"
	"graphquota/internal/store/counter"
)

// Use is a change in an account's history. Its numbers are negative where it takes back an earlier one.
type Use struct {
	Requests, Cost int64
	// At is when the request was written to the history, in Unix microseconds.
	At int64
}

// historyCharge returns the charge for some use, and false if there is none to make.
func (l *Limiter) historyCharge(who *caller.Caller, use Use) (counter.Charge, bool) {
	if l.history == nil || who.Account == "" || use.Requests == 0 && use.Cost == 0 {
		return counter.Charge{}, false
	}
	charge := counter.Charge{Rule: l.history, Subject: policy.AccountKey(who.Account), Account: who.Account, Amount: use.Requests, Cost: use.Cost}
	charge.Stamp = use.At
	return charge, true
}

// AddUse has requests and their cost written to the caller's history together with the bill, unless the
// bill is refused. The history itself refuses nothing.
func (b *Bill) AddUse(requests, cost int64) {
	b.use, b.hasUse = b.limiter.historyCharge(b.terms.caller, Use{Requests: requests, Cost: cost})
}

// recordUse is for use that the store was not asked to write with the bill. It returns the use's time.
func (b *Bill) recordUse() int64 {
	if b.hasUse && !b.use.Spent {
		b.use.Stamp = b.call.Now.UnixMicro()
		b.limiter.options.Environment.Record(b.call.Now, b.use.Entry())
	}
	return b.use.Stamp
}

// RecordRefusals adds refused operations to a caller's history. It does not wait for the store.
func (l *Limiter) RecordRefusals(now time.Time, who *caller.Caller, refused int64) {
	if charge, ok := l.historyCharge(who, Use{Requests: refused, At: now.UnixMicro()}); ok {
		entry := charge.Entry()
		entry.Amount, entry.Refused = 0, refused
		l.options.Environment.Record(now, entry)
	}
}
