package events

import (
	"slices"
	"time"

	"graphquota/internal/store/counter"
)

// Reading is the count of a fixed window whose quota has `notify`, as a store answered a charge on it.
type Reading struct {
	// Quota and Rule are the names that the receiver sees.
	Quota, Rule string
	// Key tells the count from the rule's others, on all replicas.
	Key string
	// Shares are percentages of the limit.
	Shares []int
	Answer counter.Charge
	// Needed, unless zero, is the amount that this count refused.
	Needed int64
	// Counts is nil if every charge under the rule is final. Otherwise the answer may include estimates,
	// and the count is read again from here before any share is believed.
	Counts counter.Store
}

// Observe raises the events that a reading calls for, unless they have been raised before. It never waits
// for a store. For repeats it takes no lock, allocates nothing and does not call by, so it may be called for
// every request.
func (n *Notifier) Observe(now time.Time, r *Reading, by func() map[string]string) {
	s := n.settings.Load()
	if s == nil {
		return
	}
	if r.Needed > 0 && slices.Contains(r.Shares, 100) {
		n.raise(s, now, r, refusal, r.Answer.Used, by)
	}
	if r.Counts == nil {
		n.raiseShares(s, now, r, r.Answer.Used, by)
	} else if n.hasUnraisedShare(s, now, r) {
		n.judgeLater(r, by)
	}
}

func (n *Notifier) raiseShares(s *settings, now time.Time, r *Reading, used int64, by func() map[string]string) {
	for _, share := range r.Shares {
		if r.reaches(share, used) {
			n.raise(s, now, r, share, used, by)
		}
	}
}

// hasUnraisedShare reports whether a reading would raise an event, if all its use were settled.
func (n *Notifier) hasUnraisedShare(s *settings, now time.Time, r *Reading) bool {
	found := false
	for _, share := range r.Shares {
		if r.reaches(share, r.Answer.Used) && !s.isRepeat(r, share, n.hash(now, r, share)) {
			found = true // The loop goes on, because isRepeat must see every share that is crossed.
		}
	}
	return found
}

// limit is the one that shares refer to. It has a month's top-ups, and not its overage.
func (r *Reading) limit() int64 {
	if r.isMonth() {
		return r.Answer.Limit
	}
	return r.Answer.Rule.Limit
}

func (r *Reading) isMonth() bool { return r.Answer.Rule.Calendar.Period == counter.Monthly }

// reaches counts a refusal with under 1% left as 100%, since such a count may never be filled exactly.
func (r *Reading) reaches(share int, used int64) bool {
	limit := r.limit()
	return limit > 0 && (used*100 >= int64(share)*limit || share == 100 && r.Needed > 0 && used*100 > 99*limit)
}

// crosses reports whether it was this charge that took the count to a share.
func (r *Reading) crosses(share int) bool {
	a := &r.Answer
	return a.Spent && share != refusal && !r.reaches(share, a.Used-a.Amount)
}
