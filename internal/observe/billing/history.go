// Package billing passes what the steps of requests do on to the accounts' history and events.
package billing

import (
	"time"

	"graphquota/internal/accounts/history"
	"graphquota/internal/admission"
)

// Recorder keeps each account's usage by day.
type Recorder interface {
	// Add may be given negative counts, which take back what was added for the same day.
	Add(account string, arrived time.Time, counts history.Counts)
	// Unpriced is told of an admitted operation whose cost is not known.
	Unpriced()
}

// History is an [admission.Observer] that adds each step's use to the day on which its request arrived.
type History struct{ Recorder Recorder }

// Observe implements [admission.Observer].
func (h History) Observe(r *admission.Result) {
	t := &r.Ticket
	billed := t.Caller.Account != "" && t.Arrived != 0
	if billed || r.Unread {
		for range r.Use.Unpriced {
			h.Recorder.Unpriced()
		}
	}
	if counts := (history.Counts{Requests: r.Use.Requests, Cost: r.Use.Cost, Refused: r.Use.Refused}); billed && counts != (history.Counts{}) {
		h.Recorder.Add(t.Caller.Account, time.UnixMicro(t.Arrived).UTC(), counts)
	}
}
