// Package replay runs a recording through the engine that serves traffic, on the recorded clock, and
// sets what a policy would have refused beside what was refused at the time.
package replay

import (
	"context"
	"time"

	"graphquota/internal/accounts/records"
	"graphquota/internal/admission"
	"graphquota/internal/graphql/operation"
	"graphquota/internal/limiter"
	"graphquota/internal/observe/record"
	"graphquota/internal/policy/config"
	"graphquota/internal/reply"
	"graphquota/internal/store/counter"
	"graphquota/internal/store/memory"
)

// maxCounts bounds the counts of all replicas together, at about 100 MB.
const maxCounts = 2_000_000

// Run replays a recording under a policy, and lists the top most refused callers. The callers have what their
// records gave them at the time, and then what those in known give them, which may be nil.
func Run(ctx context.Context, c *config.Config, known *records.Set, in record.Input, top int) (*Report, error) {
	x := newReplayer(ctx, c)
	x.records = known
	summary, err := record.Read(ctx, in, func(r *record.Record) { x.replay(r) })
	if err != nil {
		return nil, err
	}
	return x.report(summary, top), nil
}

// replayer stands in for the routers and all their sidecars.
type replayer struct {
	engine   *admission.Engine
	counts   *memory.Store
	local    *replicaStore
	requests *requests
	call     *admission.Call
	score    *score
	guesses  guesses
	records  *records.Set
	factors  recordedFactors
}

func newReplayer(ctx context.Context, c *config.Config, observers ...admission.Observer) *replayer {
	x := &replayer{call: admission.NewCall(ctx, time.Time{}), counts: memory.New(maxCounts), requests: newRequests(), score: newScore()}
	x.local = &replicaStore{LocalStore: x.counts}
	var environment counter.Store = x.counts
	if store := c.Policy.Store; store != nil && store.Memory {
		environment = x.local
	}
	x.engine = admission.New(c, admission.Options{
		Options: limiter.Options{
			Instance: x.local, Environment: environment, InstanceID: thisReplica, Factors: &x.factors,
			Records: func() *records.Set { return x.records },
		},
		Recording: true, Observers: observers,
	})
	return x
}

func (x *replayer) report(summary *record.Summary, top int) *Report {
	report := x.score.report(top)
	report.Recording, report.Policy, report.Notes = summary, x.engine.Policy().File, x.notes(summary)
	return report
}

// replay takes one recorded step, unless the policy has already turned its request away.
func (x *replayer) replay(r *record.Record) {
	x.call.Reuse(x.call.Context, r.Time, x.call.Work)
	x.restrictToPolicy(r)
	x.engine.ApplyRecord(&r.Caller)
	x.local.replica, x.factors.factors = r.Replica, r.Factors
	x.guesses.note(r)
	req := x.requests.find(r)
	e := req.entry(r)
	req.subscribes = req.subscribes || r.HasSubscription()

	var verdict admission.Verdict
	switch {
	case req.stopped || e.stopped && (decides(r.Step) || r.Step == admission.StepKeepSubscription):
	case x.cannotJudge(r):
		verdict.Refusal = r.Refusal
		x.keepRefusal(e, r)
	default:
		result := x.take(e, r)
		if r.Shadow.Code == reply.LimiterBusy && !result.Refused() {
			result.Shadow, result.Ticket.ShadowRefused = r.Shadow, true
		}
		verdict = result.Verdict
		x.score.compare(r, &verdict)
		x.follow(req, e, r, result)
	}
	x.score.add(&req.refusals, r, &verdict)
	x.requests.keep(req, r, x.engine.Needs())
}

// decides reports whether a quota can refuse a step.
func decides(step admission.Step) bool {
	return step < admission.StepEndFetch || step == admission.StepDeliver
}

// cannotJudge reports whether a recorded refusal says nothing about the policy: the sidecar was busy, a
// grant blocked the caller, the request had two identities, or the policy needs a price that was never worked out.
func (x *replayer) cannotJudge(r *record.Record) bool {
	return r.Refusal.Code == reply.LimiterBusy || r.Refusal.Code == reply.CallerBlocked || r.Refusal.Code == reply.TwoIdentities ||
		x.engine.Needs().Document && r.RefusedBeforePricing()
}

// keepRefusal lets a recorded refusal stand. It spends nothing, and a refused plan gets its cost back.
func (x *replayer) keepRefusal(e *entry, r *record.Record) {
	x.score.NotJudged++
	x.guesses.noteKept(r.Refusal.Code)
	if r.Step == admission.StepReserve && e.ticket.Phase != admission.Reserved {
		x.settle(withReplicaRenamed(e.ticket, r.Replica, thisReplica), admission.Ending{Refused: true}, nil)
	}
}

// restrictToPolicy removes what the policy would not have known or trusted.
func (x *replayer) restrictToPolicy(r *record.Record) {
	p := x.engine.Policy()
	if !p.KnowsAddresses() && (r.Settings == nil || !r.Settings.Proxied) {
		r.Caller.Address, r.Caller.ExactAddress = "", ""
	}
	r.LeasesPostponed = r.LeasesPostponed && x.engine.Needs().Leases
	for i := range r.Operations {
		op := &r.Operations[i]
		op.Persisted = op.Persisted && p.Graph.PersistedQueries != ""
		if !op.Persisted && !p.Graph.TrustOperationNames {
			op.Name = ""
		}
		if op.Reading == operation.Unpriced || op.Reading == operation.Oversized {
			op.Problem = errNotRecorded
		}
		// A busy sidecar let it run unpriced, which does not show that it cannot be priced.
		if op.Reading == operation.Unpriced && r.Step == admission.StepPriceLate && r.Shadow.Code == reply.LimiterBusy {
			op.Reading = operation.Unread
		}
	}
}

// take takes the step that the router would have, from a record and the ticket of earlier steps.
func (x *replayer) take(e *entry, r *record.Record) *admission.Result {
	ticket := withReplicaRenamed(e.ticket, r.Replica, thisReplica)
	switch r.Step {
	case admission.StepAdmit:
		source, sequel := admission.Priced{Operations: r.Operations, Uncounted: r.Uncounted}, admission.PricesLate
		if r.LeasesPostponed {
			sequel = admission.MayEndUnseen
		}
		return x.engine.Admit(x.call, &admission.Arrival{ID: r.RequestID, Caller: r.Caller, Source: source, Sequel: sequel, FollowsStreams: r.Followed})
	case admission.StepPriceLate:
		ticket.FollowsStreams = r.Followed
		return x.engine.PriceLate(x.call, ticket, admission.Priced{Operations: r.Operations})
	case admission.StepReserve:
		ticket.Operation = r.Operations[0]
		return x.engine.Reserve(x.call, ticket, r.Fetches)
	case admission.StepAdmitFetch:
		ticket.Operation = r.Operations[0]
		return x.engine.AdmitFetch(x.call, ticket, r.Fetches[0])
	case admission.StepEndFetch:
		return x.engine.EndFetch(x.call, ticket, r.Fetches[0], admission.Answer{})
	case admission.StepSettle:
		ending := r.Ending
		if e.stopped || e.lifted {
			// The recorded response is not the one that there would have been.
			ending = admission.Ending{More: r.Ending.More}
		}
		return x.settle(ticket, ending, r.Fetches)
	case admission.StepDeliver:
		e.ticket.Caller, e.ticket.Operation = r.Caller, r.Operations[0]
		return x.engine.Deliver(x.call, &e.ticket)
	case admission.StepKeepSubscription:
		e.ticket.Caller, e.ticket.Operation = r.Caller, r.Operations[0]
		return x.engine.KeepSubscription(x.call, &e.ticket)
	case admission.StepEndSubscription:
		return x.engine.EndSubscription(x.call, &e.ticket)
	default:
		return x.engine.EndRequest(x.call, ticket, r.Ending.Rejected && !e.lifted, admission.Answer{})
	}
}

func (x *replayer) settle(ticket admission.Ticket, ending admission.Ending, fetches []admission.Fetch) *admission.Result {
	return x.engine.Settle(x.call, ticket, &admission.Response{Ending: ending, Fetches: fetches})
}

// follow keeps the ticket that the router's context would. Where the verdict is not the recorded one,
// it makes up for the steps that the recording has or lacks because of that.
func (x *replayer) follow(req *request, e *entry, r *record.Record, result *admission.Result) {
	refused, wasRefused := result.Refused(), r.Refusal.Code != ""
	switch {
	case !decides(r.Step) || refused && wasRefused:
	case refused:
		x.stop(req, e, r, result.Ticket)
	default:
		if r.Step != admission.StepDeliver {
			x.releaseUnended(r, result.Ticket)
			req.save(e, result.Ticket, r)
		}
		if wasRefused {
			e.lifted = true
			x.guesses.lifted++
		}
		if wasRefused && r.Step <= admission.StepPriceLate {
			x.freePlaces(e) // It was never opened, so it has no end.
		}
	}
}

// freePlaces ends an operation's subscription, if that holds any.
func (x *replayer) freePlaces(e *entry) {
	if len(e.ticket.Places) > 0 {
		x.engine.EndSubscription(x.call, &e.ticket)
	}
}

// stop ends an operation that ran at the time, and gives back what its refusal would.
func (x *replayer) stop(req *request, e *entry, r *record.Record, ticket admission.Ticket) {
	switch {
	case r.Step == admission.StepAdmit:
		req.stopped = true
	case r.Step == admission.StepReserve && e.ticket.Phase == admission.Reserved:
		// This is one event of a subscription, which stays open.
	case r.Step == admission.StepDeliver:
		e.stopped = true
		x.freePlaces(e)
	default:
		e.stopped = true
		x.freePlaces(e)
		x.settle(ticket, admission.Ending{Refused: r.Step == admission.StepAdmitFetch, Ran: e.ran}, nil)
	}
}

// releaseUnended frees at once the leases whose end is not in the recording. Left to expire, they
// would refuse callers who never had two requests in flight.
func (x *replayer) releaseUnended(r *record.Record, ticket admission.Ticket) {
	switch {
	case r.Step <= admission.StepPriceLate && !r.Held && ticket.HoldsLease():
		x.guesses.unendedRequests++
		x.engine.EndRequest(x.call, ticket, false, admission.Answer{})
	case r.Step == admission.StepAdmitFetch && x.engine.Needs().FetchLeases && !hasFetchEnd(r):
		x.engine.EndFetch(x.call, ticket, r.Fetches[0], admission.Answer{})
	}
}

func hasFetchEnd(r *record.Record) bool {
	return r.Refusal.Code == "" && (r.Settings == nil || r.Settings.FetchEnds)
}
