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

type doubtedRule struct {
	quota *policy.Quota
	doubt events.Doubt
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
				switch isWork := rule.Unit == policy.CostUnits || rule.Unit == policy.Fields; {
				case rule.Algorithm != policy.FixedWindow:
				case p.Estimates(q, &rule), isWork && options.MayGoUnsent:
					t.doubted[rule.ID] = doubtedRule{q, events.UntilAnswered}
				case isWork && needs.AnyFetch(),
					rule.Unit == policy.Requests && rule.Period == counter.Monthly && (needs.AnyFetch() || needs.Document || needs.Leases):
					// A later step may refuse the request: for a fetch, or once it has been priced or takes its leases.
					t.doubted[rule.ID] = doubtedRule{q, events.UntilRunning}
				}
			}
		})
	}
	return t
}

// Observe implements [admission.Observer].
func (t *Thresholds) Observe(r *admission.Result) {
	who := &r.Ticket.Caller
	for charge := range r.Charges.All() {
		if answer := &charge.Answer; answer.Spent {
			spent := limiter.Receipt{Rule: answer.Rule.ID, Key: answer.Subject, Stamp: answer.Stamp}
			if doubt := t.doubted[spent.Rule].doubt; doubt == events.UntilAnswered || doubt == events.UntilRunning && r.Ticket.HasReceiptOf(spent.Rule) {
				t.estimate(r, &spent, doubt, answer.Amount)
			}
		}
		if charge.Rule.Quota().Notify != nil && !isAnonymous(who) && t.knowsLimits() {
			t.read(r, &charge)
		}
	}
	if r.Step == admission.StepSettle && !r.Ending.More || r.Step == admission.StepEndRequest && r.Ending.Rejected {
		for _, receipt := range r.Ticket.EntryReceipts {
			t.estimate(r, &receipt, events.UntilAnswered, -receipt.Amount)
		}
	}
	// A request that runs may have no further step, so these charges are settled only by time or by coming back.
	for _, adjustment := range r.Adjustments {
		t.estimate(r, &adjustment.Receipt, events.UntilRunning, adjustment.Change)
	}
}

func (t *Thresholds) knowsLimits() bool {
	return (!t.needsGrants || t.options.Grants() != nil) && (!t.needsRecords || t.options.Records() != nil)
}

func isAnonymous(c *caller.Caller) bool { return !c.Authenticated() && c.Account == "" }

// estimate changes the amount that is in doubt on a charge's count, if its rule has the given doubt. It passes
// over the anonymous callers' own counts, which raise no events.
func (t *Thresholds) estimate(r *admission.Result, charge *limiter.Receipt, doubt events.Doubt, change int64) {
	if rule := t.doubted[charge.Rule]; rule.doubt == doubt && (!isAnonymous(&r.Ticket.Caller) || !rule.quota.Personal()) {
		t.notifier.Estimate(r.Time, charge.Rule, t.keyOf(rule.quota, charge.Key), doubt, charge.Stamp, change)
	}
}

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
