package coprocessor

import (
	"encoding/json"

	"graphquota/internal/admission"
	"graphquota/internal/graphql/jsonscan"
	"graphquota/internal/reply"
)

// Our keys in the router's context. Wirings and scripts name them, so the names never change.
const (
	// KeyRequest holds the ticket.
	KeyRequest = "graphquota::request"
	// KeyHeaders holds the headers of an admitted request, to be copied to its response.
	KeyHeaders = "graphquota::headers"
	// KeyExtensions holds an object whose members are to be added to the response's extensions.
	KeyExtensions = "graphquota::extensions"
	// The router names its schema in KeySchemaID. If we answer with KeySchemaWanted, it puts the text in KeySchema.
	KeySchemaID     = "graphquota::schema_id"
	KeySchemaWanted = "graphquota::schema_wanted"
	KeySchema       = "graphquota::schema"
	// KeySettle asks for the stage of Settle.
	KeySettle = "graphquota::settle"
	// keyDocument holds what it takes to measure the response.
	keyDocument = "graphquota::document"
)

// ticketVersion is raised whenever the JSON of a ticket changes its meaning.
const ticketVersion = 2

type ticketJSON struct {
	Version int `json:"v"`
	admission.Ticket
}

// Resume returns the ticket that earlier steps left in the context, and has the call take its caller's turns.
// If there is none of this version, it reports false, and the ticket has only the caller that the call
// shows. The request's leases then expire.
func (x *Exchange) Resume() (admission.Ticket, bool) {
	var stored ticketJSON
	if text := x.Context.Get(KeyRequest); text.Present() && json.Unmarshal(text, &stored) == nil && stored.Version == ticketVersion {
		stored.EntryID = stored.RequestID
		x.Call.Work.Identify(admission.OwnerOf(&stored.Caller))
		return stored.Ticket, true
	}
	arrival := x.Arrival(nil, admission.NoSequel)
	return admission.Ticket{RequestID: arrival.ID, EntryID: arrival.ID, Caller: arrival.Caller}, false
}

// HasTicket reports whether the context holds a ticket of any version.
func (x *Exchange) HasTicket() bool { return x.Context.Get(KeyRequest).Present() }

// The functions below add entries to the context, which is an open object in the reply.

// WriteTicket writes the result's ticket.
func (x *Exchange) WriteTicket() {
	text, _ := json.Marshal(ticketJSON{ticketVersion, x.Result.Ticket}) // Strings, numbers and booleans always encode.
	x.Reply.Key(KeyRequest).Raw(text)
}

// WriteSettling asks for Settle if there is a lease to free there, or a response to read.
func (x *Exchange) WriteSettling(freesLease bool) {
	t := &x.Result.Ticket
	measures := t.Phase == admission.Charged && len(x.Request.Document()) > 0 && x.Engine.NeedsMeasuring(t)
	if measures {
		// As a string, so that nothing a client wrote can make our reply one that the router rejects.
		x.Reply.Key(keyDocument).QuotedBytes(x.Request.Document())
	}
	if freesLease || measures || t.Phase == admission.Charged && x.Engine.ReadsOutcome(t) {
		x.Reply.Key(KeySettle).Literal("true")
	}
}

// WriteReport writes the headers and the extensions that the router is to add to the response.
func (x *Exchange) WriteReport() {
	r, w := x.Result, &x.Reply
	if r.HasQuotaHeaders() || r.CostInHeader {
		w.Key(KeyHeaders).Literal("{")
		r.EachHeader(0, x.headerText, func(name string, value []byte) { w.Key(name).QuotedBytes(value) })
		w.Literal("}")
	}
	if !r.CostInExtensions && r.Quote == nil {
		return
	}
	w.Key(KeyExtensions).Literal("{")
	if r.CostInExtensions && len(r.Judged) == 0 {
		// The entry's batch was charged whole, and what is left was listed then.
		reply.WriteCost(w, r.Cost, 0, x.quotasInContext())
	} else if r.CostInExtensions {
		reply.WriteCost(w, r.Cost, 0, r.QuotaList())
	}
	if r.Quote != nil {
		r.Quote.Write(w)
	}
	w.Literal("}")
}

func (x *Exchange) quotasInContext() jsonscan.Value {
	return x.Context.Get(KeyExtensions).Get("cost").Get("quotas")
}
