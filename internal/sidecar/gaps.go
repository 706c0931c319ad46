package sidecar

import (
	"slices"
	"strings"

	"graphquota/internal/admission"
	"graphquota/internal/graphql/operation"
	"graphquota/internal/limiter"
	"graphquota/internal/observe/unenforced"
	"graphquota/internal/policy"
	"graphquota/internal/reply"
	"graphquota/internal/store"
)

// gapWatcher finds the steps at which a quota of one policy was not enforced, and reports why.
type gapWatcher struct {
	reporter *unenforced.Reporter
	policy   *policy.Policy
	needs    policy.Needs
	// byAddress is true if the policy counts or matches any caller by address.
	byAddress bool
	shared    *store.Shared
}

func newGapWatcher(reporter *unenforced.Reporter, p *policy.Policy, shared *store.Shared) *gapWatcher {
	w := &gapWatcher{reporter: reporter, policy: p, needs: p.Needs(), shared: shared}
	w.byAddress = slices.ContainsFunc(p.Quotas, func(q *policy.Quota) bool { return q.Mode != policy.Disabled && q.KeepsBy(policy.ByIP) })
	p.WalkConditions(func(when *policy.When) { w.byAddress = w.byAddress || when.IP != nil })
	return w
}

// Observe implements admission.Observer.
func (w *gapWatcher) Observe(event *admission.Result) {
	verdict, who := &event.Verdict, &event.Ticket.Caller
	if !event.UnusableLimit.IsZero() {
		w.reporter.Report(unenforced.LimitUnusable, policy.DescribeSource(event.UnusableLimit))
	}
	if verdict.Refused() {
		return
	}
	for _, decision := range verdict.Quotas {
		switch name := decision.Quota.Name; {
		case decision.Outcome == limiter.FailedOpen:
			w.reporter.Report(unenforced.StoreUnavailable, name)
		case decision.Local && w.shared.GateOpen(event.Time):
			w.reporter.Report(unenforced.CountedLocally, name)
		case decision.Local:
			w.reporter.Report(unenforced.GateClosed, name)
		}
	}
	if w.needs.Subscriptions && !event.Ticket.FollowsStreams && len(event.Judged) == 1 && event.Judged[0].Kind == operation.Subscription {
		w.reporter.Report(unenforced.RouterUnsupported, policy.Subscriptions.String())
	}
	switch {
	case event.Unread || verdict.Shadow.Code == reply.LimiterBusy:
		if w.policy.Mode != policy.Disabled {
			w.reporter.Report(unenforced.CallUnread, string(verdict.Shadow.Code))
		}
	case event.Step == admission.StepAdmit && who.Address == "" && w.policy.KnowsAddresses() && (w.byAddress || !who.Authenticated()):
		w.reporter.Report(unenforced.NoAddress, "X-Forwarded-For")
	case w.needs.Document && event.Use.Unpriced > 0:
		w.reporter.Report(unenforced.Unpriced, "")
	}
}

// reportModes says which parts of a policy are in shadow mode, or disabled.
func reportModes(reporter *unenforced.Reporter, p *policy.Policy) {
	for mode, state := range map[policy.Mode]unenforced.State{policy.Shadow: unenforced.ShadowMode, policy.Disabled: unenforced.Disabled} {
		var names []string
		for _, quota := range p.Quotas {
			if quota.Mode == mode {
				names = append(names, quota.Name)
			}
		}
		if p.Mode == mode {
			names = []string{"the whole policy"}
		}
		reporter.Set(state, names != nil, strings.Join(names, ", "))
	}
}
