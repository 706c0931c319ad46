package admission

import (
	"slices"
	"time"

	"graphquota/internal/caller"
	"graphquota/internal/graphql/operation"
	"graphquota/internal/policy"
	"graphquota/internal/reply"
)

// This file has the steps of a subscription that is open. They may be taken by a later engine than the one
// that admitted it. They keep its ticket up to date, and never change the ticket's caller.

// Deliver is asked before a subscription passes on an event. A refusal ends the subscription.
func (e *Engine) Deliver(call *Call, ticket *Ticket) *Result {
	r := e.resume(call, StepDeliver, ticket)
	if !r.Refused() && e.needs.Events {
		bill := e.newBill(call, r)
		bill.AddEvent(&r.Ticket.Operation)
		verdict := bill.Charge(ticket.EntryID)
		r.adopt(&verdict)
		ticket.ShadowRefused, r.Use = r.Ticket.ShadowRefused, refusedUse(r.Refusal, 1, 0)
	}
	return e.finish(call, r)
}

// KeepSubscription holds an open subscription's places for another policy.SubscriptionLease. They are those that
// this policy and the account's record now give it. A refusal ends the subscription.
func (e *Engine) KeepSubscription(call *Call, ticket *Ticket) *Result {
	r := e.resume(call, StepKeepSubscription, ticket)
	if !r.Refused() {
		ticket.Places = e.newBill(call, r).Keep(ticket.EntryID, &r.Ticket.Operation, ticket.Places)
	}
	return e.finish(call, r)
}

// EndSubscription frees a subscription's places.
func (e *Engine) EndSubscription(call *Call, ticket *Ticket) *Result {
	r := e.begin(call, StepEndSubscription, ticket)
	e.limiter.Free(&call.Call, ticket.EntryID, ticket.Places)
	ticket.Places = nil
	return e.finish(call, r)
}

// WatchesEvents reports whether anything comes of asking Deliver.
func (e *Engine) WatchesEvents() bool { return e.needs.EndsStreams() || e.options.Recording }

// ShutsOut reports whether a caller is blocked, or has lost its API key, so that its subscriptions are to end.
func (e *Engine) ShutsOut(c *caller.Caller, now time.Time) bool {
	return e.limiter.Blocks(c, now) || e.lostKeyOf(c)
}

func (e *Engine) lostKeyOf(c *caller.Caller) bool {
	return e.policy.Mode == policy.Enforce && e.records().LostKeyOf(c)
}

// RecordOf returns the record of a caller's account, which is zero if there is none.
func (e *Engine) RecordOf(c *caller.Caller) caller.Record {
	record, _ := e.records().OfAccount(c.Account)
	return record
}

// resume begins a step under the account's record as it is now, and refuses a subscription that may not go on.
func (e *Engine) resume(call *Call, step Step, ticket *Ticket) *Result {
	r := e.begin(call, step, ticket)
	switch e.ApplyRecord(&r.Ticket.Caller); {
	case e.limiter.Blocks(&ticket.Caller, call.Now):
		r.raise(objection{policy.Enforce, reply.Blocked})
	case e.lostKeyOf(&ticket.Caller):
		r.raise(objection{policy.Enforce, keyRemoved})
	case e.RequiresStreams() && e.lostPlanOf(ticket):
		r.raise(objection{policy.Enforce, recordRemoved})
	}
	return r
}

// lostPlanOf reports whether the account's record no longer gives all that it gave when a subscription was opened.
// What the token says in its place is not known any more.
func (e *Engine) lostPlanOf(t *Ticket) bool {
	set := e.records()
	if set == nil || t.Caller.FromRecord == 0 {
		return false
	}
	record, found := set.OfAccount(t.Caller.Account)
	// The bit of a claim means something only to the resolver that set it.
	now, resolver, wanted := caller.Caller{ID: t.Caller.ID}, t.identifiedBy, t.Caller.FromRecord
	if resolver == nil {
		resolver, wanted = e.resolver, wanted&caller.RecordedTier
	}
	resolver.Apply(&now, record)
	return !found || wanted&^now.FromRecord != 0
}

var keyRemoved = reply.Refusal{Code: reply.CallerBlocked, Message: "The API key that opened this subscription has been removed."}

var recordRemoved = reply.Refusal{Code: reply.CallerBlocked, Message: "The plan under which this subscription was opened has been removed. Subscribe again."}

var subscriptionInBatch = reply.Refusal{Code: reply.OperationUnreadable, Message: "A subscription cannot be counted as part of a batch. Send it by itself."}

// batchesSubscription reports whether a subscription would share its response with other operations, so that
// neither its events nor its end could be told from theirs.
func (r *Result) batchesSubscription() bool {
	return r.Ticket.FollowsStreams && r.Ticket.Size.IsBatch() &&
		slices.ContainsFunc(r.Operations, func(facts operation.Facts) bool { return facts.Kind == operation.Subscription })
}
