package admission

import (
	"slices"

	"graphquota/internal/caller"
	"graphquota/internal/graphql/operation"
	"graphquota/internal/limiter"
	"graphquota/internal/policy"
	"graphquota/internal/reply"
)

// This file has the steps of a subscription that is open. They may be taken by a later engine than the one
// that admitted it, so they need no receipts: the same operation meets the same rules.

// Deliver is asked before a subscription passes on so many events. With none, it only looks for a block.
// A refusal ends the subscription. Events follow the account's record as it is now.
func (e *Engine) Deliver(call *Call, ticket Ticket, events int64) *Result {
	e.ApplyRecord(&ticket.Caller)
	r := e.begin(call, StepDeliver, &ticket)
	switch {
	case e.limiter.Blocks(&ticket.Caller, call.Now):
		r.raise(objection{policy.Enforce, reply.Blocked})
	case e.policy.Mode == policy.Enforce && e.records().LostKeyOf(&ticket.Caller):
		r.raise(objection{policy.Enforce, keyRemoved})
	case e.needs.Events && e.policy.Mode == policy.Enforce && e.lostRecordOf(&ticket.Caller):
		r.raise(objection{policy.Enforce, recordRemoved})
	case e.needs.Events:
		bill := e.newBill(call, r)
		bill.AddEvents(&r.Ticket.Operation, events)
		verdict := bill.Charge(ticket.EntryID)
		r.adopt(&verdict)
	}
	r.Use = refusedUse(r.Refusal, 1, 0)
	return e.finish(call, r)
}

// lostRecordOf reports whether a caller's plan came from a record that is gone. What its token says is no longer known.
func (e *Engine) lostRecordOf(c *caller.Caller) bool {
	set := e.records()
	if set == nil || c.FromRecord == 0 {
		return false
	}
	_, found := set.OfAccount(c.Account)
	return !found
}

// KeepSubscription holds an open subscription's place for another policy.SubscriptionLease.
func (e *Engine) KeepSubscription(call *Call, ticket *Ticket) {
	e.placesOf(call, ticket).Renew(ticket.EntryID)
}

// EndSubscription frees a subscription's place.
func (e *Engine) EndSubscription(call *Call, ticket *Ticket) {
	e.placesOf(call, ticket).Release(ticket.EntryID)
}

func (e *Engine) placesOf(call *Call, t *Ticket) *limiter.Bill {
	bill := e.limiter.NewBill(&call.Call, &t.Caller)
	bill.SkipShadow = t.ShadowRefused
	bill.AddOperation(&t.Operation, func(rule *limiter.Rule) limiter.Treatment {
		return limiter.SpendIf(rule.Spec.Unit == policy.Subscriptions)
	})
	return bill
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
