package admin

import (
	"cmp"
	"context"
	"math"
	"time"

	"graphquota/internal/accounts/input"
	"graphquota/internal/accounts/mirror"
	"graphquota/internal/limiter"
	"graphquota/internal/observe/usage"
)

// seenTimeout is how long a read of what the replicas have seen waits for the store, and searchTimeout a search.
const seenTimeout, searchTimeout = 1500 * time.Millisecond, 10 * time.Second

// SharesSeen reports whether Top, Seen and Find cover all replicas, and not only this one.
func (a *API) SharesSeen() bool { return a.sidecar.Tracker().Shared() }

// Top returns the top lists. While the store is away they are this replica's own, and say so.
func (a *API) Top(ctx context.Context) *usage.Top {
	ctx, cancel := context.WithTimeout(ctx, seenTimeout)
	defer cancel()
	return a.sidecar.Tracker().Top(ctx, time.Now())
}

// Seen returns a subject's last request, callers and refusals. With an error, it has only this replica's latest.
func (a *API) Seen(ctx context.Context, subject usage.Subject) (usage.Activity, error) {
	ctx, cancel := context.WithTimeout(ctx, seenTimeout)
	defer cancel()
	return a.sidecar.Tracker().Activity(ctx, time.Now(), subject)
}

// StaleSince is when this replica's grants and records were last up to date. It is zero if they are now.
func (a *API) StaleSince() time.Time {
	for _, status := range []*mirror.Status{a.Status().Grants, a.Status().Records} {
		if status != nil && status.Stale(time.Now()) {
			return status.Synced.UTC().Truncate(time.Second)
		}
	}
	return time.Time{}
}

// SubjectActivity is the reply of GET /admin/activity.
type SubjectActivity struct {
	usage.Activity
	AllReplicas bool `json:"all_replicas"`
}

func (x *exchange) activity() (SubjectActivity, error) {
	lookup, err := ParseLookup(x.query)
	if len(x.query) != 1 {
		err = input.Invalid("account", "name one account, caller or ip")
	}
	if err != nil {
		return SubjectActivity{}, err
	}
	subject := usage.Subject{Name: cmp.Or(lookup.Caller.Account, lookup.Caller.ID, lookup.Caller.Address)}
	for parameter := range x.query {
		subject.Kind = usage.Kind(parameter)
	}
	seen, err := x.api.Seen(x.request.Context(), subject)
	return SubjectActivity{seen, x.api.SharesSeen()}, err
}

func (x *exchange) usage() (usage.Report, error) {
	get := x.query.Get
	query := usage.Query{By: usage.Kind(cmp.Or(get("by"), string(usage.Caller))), Quota: get("quota"), Subgraph: get("subgraph")}
	top, err := x.number("top", 10, math.MaxInt)
	switch query.Top = top; {
	case query.By != usage.Account && query.By != usage.Caller && query.By != usage.Range:
		err = input.Invalid("by", "must be account, caller or range")
	case query.Quota != "" && query.Subgraph != "":
		err = input.Invalid("subgraph", "cannot stand beside quota")
	case err == nil:
		err = x.api.checkLookup(&limiter.Lookup{Quota: query.Quota})
	}
	if err != nil {
		return usage.Report{}, err
	}
	return x.api.Top(x.request.Context()).Report(query), nil
}
