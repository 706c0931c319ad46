package admin

import (
	"context"

	"graphquota/internal/observe/usage"
)

// Usage returns the heaviest and most refused callers.
func (a *API) Usage(top int) usage.Report {
	return a.Top(context.Background()).Report(usage.Query{By: usage.Caller, Top: top})
}

// AccountUsage returns the heaviest and most refused accounts.
func (a *API) AccountUsage(top int) usage.Report {
	return a.Top(context.Background()).Report(usage.Query{By: usage.Account, Top: top})
}

// Activity returns the last request and the recent refusals of a subject.
func (a *API) Activity(subject usage.Subject) usage.Activity {
	activity, _ := a.Seen(context.Background(), subject) // The page does without.
	return activity
}
