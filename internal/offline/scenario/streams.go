package scenario

import (
	"context"
	"slices"

	"graphquota/internal/admission"
	"graphquota/internal/graphql/jsonscan"
	"graphquota/internal/reply"
	"graphquota/internal/router/model"
)

// This file follows a simulated subscription from its admission to its end. The model of the router only opens it.

// streamIsOpen is what a simulation gives to reach, in place of a subgraph, before a subscription's events.
const streamIsOpen = ""

// stream is a subscription that has been admitted.
type stream struct {
	engine *admission.Engine
	ticket admission.Ticket
	// ending is the error that has ended it, or nil.
	ending []byte
}

// Observe keeps the ticket of the request that is being served, which the router's context hides from us.
func (s *simulation) Observe(r *admission.Result) {
	if r.Step <= admission.StepPriceLate {
		s.admitted = r.Ticket
	}
}

// follow keeps the subscription that has just been opened until reach returns. It then delivers its events into the
// response, and ends it.
func (s *simulation) follow(ctx context.Context, open *stream, events int, response *model.Response, reach func(string)) {
	s.streams = append(s.streams, open)
	reach(streamIsOpen)
	for response.Events < events && (s.way == BehindHive || s.take(ctx, open, open.engine.Deliver)) {
		response.Events++
	}
	s.take(ctx, open, open.engine.EndSubscription)
	s.streams = slices.DeleteFunc(s.streams, func(other *stream) bool { return other == open })
	if open.ending != nil {
		response.Body = open.ending
	}
}

// keepStreams does at once what the proxy does in the background. No request can tell that from doing it all along.
func (s *simulation) keepStreams(ctx context.Context) {
	if s.way != AsProxy {
		return
	}
	for _, open := range s.streams {
		s.take(ctx, open, open.engine.KeepSubscription)
	}
}

// take takes a step of a subscription unless that has been refused, and reports whether it goes on.
func (s *simulation) take(ctx context.Context, open *stream, step func(*admission.Call, *admission.Ticket) *admission.Result) bool {
	if open.ending != nil {
		return false
	}
	call := admission.NewCall(ctx, s.now)
	if result := step(call, &open.ticket); result.Refused() {
		var body jsonscan.Writer
		reply.WriteResponse(&body, &result.Refusal, &result.Report)
		open.ending = body.Text
		open.engine.EndSubscription(call, &open.ticket)
	}
	return open.ending == nil
}

// whyNotCounted says why a scenario that opens a subscription cannot be judged in its way of running, or returns "".
func (s *simulation) whyNotCounted() string {
	switch needs := s.policy.Needs(); {
	case s.way == BehindHive && needs.CountsStreams():
		return "not judged: Hive Router cannot count `subscriptions` or `events`; use --router proxy"
	case s.way == BehindApollo && needs.Subscriptions:
		return "not judged: Apollo Router cannot count `subscriptions`; use --router proxy"
	default:
		return ""
	}
}
