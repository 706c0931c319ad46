package inflight

import (
	"maps"
	"slices"
	"time"

	"graphquota/internal/admission"
	"graphquota/internal/graphql/operation"
)

// NoteUse records what a fetch holds and reports of the policy's own units. A later call for the same fetch
// replaces an earlier one. Of a subscription nothing is kept, as its fetches have no end.
func (r *Request) NoteUse(fetchID string, use admission.FetchUse) {
	if len(use.Holds)+len(use.Reports) == 0 || r.Ticket.Operation.Kind == operation.Subscription {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.uses == nil {
		r.uses = map[string]admission.FetchUse{}
	}
	r.uses[fetchID] = use
}

// Uses lists what NoteUse has recorded, in no order. A nil Request has none.
func (r *Request) Uses() []admission.FetchUse {
	if r == nil {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Collect(maps.Values(r.uses))
}

// Keep remembers a request again, in case it was forgotten while a slow fetch ran. Its response is still to
// be settled by that fetch's report.
func (all *Requests) Keep(value string, r *Request, now time.Time) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if r.mayBeForgotten {
		all.unwatched.put(value, r, now)
	}
}
