package billing

import (
	"time"

	"graphquota/internal/accounts/events"
	"graphquota/internal/admission"
	"graphquota/internal/limiter"
	"graphquota/internal/policy"
	"graphquota/internal/reply"
	"graphquota/internal/store/counter"
)

// Notifier is told of each count that stands at or above one of its quota's `notify` shares. It is
// told again at every later charge, and must drop the repeats.
type Notifier interface {
	Notify(now time.Time, threshold events.Threshold, by func() map[string]string)
}

// Thresholds is an [admission.Observer] that finds those counts.
type Thresholds struct {
	Notifier Notifier
	// InstanceID tells this replica's own counts from those of the others.
	InstanceID string
}

// Observe implements [admission.Observer].
func (t Thresholds) Observe(r *admission.Result) {
	for charge := range r.Charges.All() {
		quota, answer, subject := charge.Rule.Quota(), &charge.Answer, charge.Subject
		if answer.End == 0 {
			continue
		}
		// A refusal from this replica's part of a limit, during an outage, does not show that the whole is spent.
		refused := r.Code == reply.RateLimited && charge.Enforced && !answer.Fits && answer.Source == counter.Counted
		for _, share := range quota.Notify {
			reached := answer.Used*100 >= int64(share)*answer.Rule.Limit
			if reached && (answer.Spent || refused) || refused && share == 100 {
				t.Notifier.Notify(r.Time, t.threshold(&charge, share), func() map[string]string { return quota.ByValues(subject) })
			}
		}
	}
}

func (t Thresholds) threshold(charge *limiter.Charge, share int) events.Threshold {
	quota, answer := charge.Rule.Quota(), &charge.Answer
	key := answer.Subject
	if quota.Scope == policy.ForInstance {
		key += "@" + t.InstanceID
	}
	return events.Threshold{
		Count: events.Count{RuleID: answer.Rule.ID, Key: key, ResetAt: time.UnixMicro(answer.End).UTC(), Limit: answer.Rule.Limit, Share: share},
		Quota: quota.Name, Rule: charge.Rule.Name, Used: answer.Used,
	}
}
