// Package billing tells the accounts' history and events what they must know of the steps of requests.
package billing

import "graphquota/internal/admission"

// Unpriced is an [admission.Observer] that is called for each operation that goes on although its cost is
// missing from the history.
type Unpriced func()

// Observe implements [admission.Observer].
func (note Unpriced) Observe(r *admission.Result) {
	if r.Ticket.Caller.Account != "" || r.Unread {
		for range r.Use.Unpriced {
			note()
		}
	}
}
