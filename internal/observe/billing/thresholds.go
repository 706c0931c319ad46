package billing

import (
	"context"
	"errors"
	"slices"
	"time"

	"graphquota/internal/accounts/events"
	"graphquota/internal/admission"
	"graphquota/internal/caller"
	"graphquota/internal/limiter"
	"graphquota/internal/policy"
	"graphquota/internal/store/counter"
)

// Thresholds is an [admission.Observer] that tells the notifier of the counts whose quota has `notify`,
// and of the charges on them that may still come back.
type Thresholds struct {
	notifier *events.Notifier
	options  limiter.Options
	// notifying has the quotas with `notify` by name.
	notifying map[string]*policy.Quota
	// doubted has, by ID, those of their rules whose charges may come back.
	doubted map[string]doubtedRule
	// needsGrants and needsRecords are true if the limits are not known until those have been loaded.
	needsGrants, needsRecords bool
}

// NewThresholds takes the options of the engine whose steps it observes.
func NewThresholds(p *policy.Policy, notifier *events.Notifier, options admission.Options) *Thresholds {
	t := &Thresholds{notifier: notifier, options: options.Options, needsGrants: p.Accounts.Grants, needsRecords: p.Accounts.Records}
	t.notifying, t.doubted = map[string]*policy.Quota{}, map[string]doubtedRule{}
	needs := p.Needs()
	for _, q := range p.Quotas {
		if q.Notify == nil {
			continue
		}
		t.notifying[q.Name] = q
		q.Walk(func(n *policy.Node) {
			for _, rule := range n.Rules {
				if doubt := doubtOf(p, &needs, q, &rule, options.MayGoUnsent); doubt != 0 {
					t.doubted[rule.ID] = doubtedRule{q, doubt}
				}
			}
		})
	}
	return t
}

// Observe implements [admission.Observer].
func (t *Thresholds) Observe(r *admission.Result) {
	if len(t.doubted) > 0 {
		t.noteDoubts(r)
	}
	for charge := range r.Charges.All() {
		if charge.Rule.Quota().Notify != nil && !isAnonymous(&r.Ticket.Caller) && t.knowsLimits() {
			t.read(r, &charge)
		}
	}
}

func (t *Thresholds) knowsLimits() bool {
	return (!t.needsGrants || t.options.Grants() != nil) && (!t.needsRecords || t.options.Records() != nil)
}

func isAnonymous(c *caller.Caller) bool { return !c.Authenticated() && c.Account == "" }

func (t *Thresholds) read(r *admission.Result, charge *limiter.Charge) {
	quota, answer := charge.Rule.Quota(), &charge.Answer
	// This replica's own count of a month, during an outage, is not the one that the account is billed from.
	if answer.End == 0 || answer.Source != counter.Counted && answer.Rule.Calendar.Period == counter.Monthly {
		return
	}
	reading := events.Reading{Quota: quota.Name, Rule: charge.Rule.Name, Key: t.keyOf(quota, answer.Subject), Shares: quota.Notify, Answer: *answer}
	// A refusal from this replica's part of a limit does not show that the whole is spent.
	if r.Refused() && charge.Enforced && answer.Source == counter.Counted {
		reading.Needed = charge.Refused
	}
	if charge.Full > 0 {
		// Events speak of the customer's allowance, and not of what adapt has left of it for now.
		reading.Answer.Rule = new(*answer.Rule)
		if reading.Answer.Rule.Limit = charge.Full; reading.Needed <= charge.Full-answer.Used {
			reading.Needed = 0
		}
	}
	// Settle looks at the counts that it has raised.
	if !answer.Spent && reading.Needed == 0 && r.Step != admission.StepSettle {
		return
	}
	if _, doubted := t.doubted[answer.Rule.ID]; doubted {
		if reading.Counts = t.options.Environment; quota.Scope == policy.ForInstance {
			reading.Counts = t.options.Instance
		}
	}
	t.notifier.Observe(r.Time, &reading, func() map[string]string { return quota.ByValues(charge.Subject) })
}

// keyOf tells this replica's own counts from those of the others.
func (t *Thresholds) keyOf(q *policy.Quota, key string) string {
	if q.Scope == policy.ForInstance {
		return key + "@" + t.options.InstanceID
	}
	return key
}

// Reset has the limiter reset a caller's counts, and lets them raise their events again.
func (t *Thresholds) Reset(ctx context.Context, now time.Time, l *limiter.Limiter, lookup limiter.Lookup) (quotas []string, err error) {
	before := l.Balances(ctx, now, lookup)
	if quotas, err = l.Reset(ctx, lookup); err != nil {
		return quotas, err
	}
	for _, line := range before.Lines {
		if q := t.notifying[line.Quota]; q != nil && slices.Contains(quotas, q.Name) && !line.ResetAt.IsZero() {
			err = errors.Join(err, t.notifier.NoteReset(ctx, now, line.Rule, t.keyOf(q, line.Key), line.ResetAt))
		}
	}
	return quotas, err
}
