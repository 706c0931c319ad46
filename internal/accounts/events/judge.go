package events

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"graphquota/internal/store/counter"
)

// A count includes the estimates of the requests in flight, on any replica. So a count that seems to have
// reached a share is read again, and is judged two rounds later. By then every replica has reported its
// highest estimates around the time of that reading. What is left without them had been settled.
const (
	// JudgeEvery is the length of a round.
	JudgeEvery = 500 * time.Millisecond
	// A reading is judged between these ages. The reports no longer cover an older one.
	judgeAfter, judgeBefore = JudgeEvery * 3 / 2, JudgeEvery * peakRounds
	// reportsHoldFor is how long the report of a replica that has fallen silent is believed.
	reportsHoldFor = 5 * time.Second
	// maxCandidates bounds the counts that wait. One that finds no room comes again with its next charge.
	maxCandidates = 10_000
)

// judge holds the counts that seem to have reached a share.
type judge struct {
	estimates estimates
	// name tells this replica's reports from the others'.
	name string

	mu         sync.Mutex
	candidates map[countHash]*candidate

	// rounds lets one round run at a time. reported is true while the store may have a report of ours.
	rounds   sync.Mutex
	reported bool
}

type candidate struct {
	Reading
	by map[string]string
	// readAt is when Answer was read again, or zero.
	readAt time.Time
	// next, unless nil, is a charge that has come since. It alone is guarded by the judge's mutex.
	next *Reading
}

// Estimate notes that an amount was charged as an estimate or, if it is negative, that such a charge has
// been settled. stamp is the charge's.
func (n *Notifier) Estimate(now time.Time, ruleID, key string, doubt Doubt, stamp, amount int64) {
	n.judge.estimates.add(now, hashOf(ruleID, key), doubt, stamp, amount)
}

func (n *Notifier) judgeLater(r *Reading, by func() map[string]string) {
	j, count, own := &n.judge, hashOf(r.Answer.Rule.ID, r.Key), *r
	// The request's memory is used again.
	own.Answer.Rule = new(*r.Answer.Rule)
	own.Key, own.Answer.Subject, own.Answer.Member = strings.Clone(r.Key), strings.Clone(r.Answer.Subject), strings.Clone(r.Answer.Member)
	own.Answer.Account = strings.Clone(r.Answer.Account)
	j.mu.Lock()
	defer j.mu.Unlock()
	if c := j.candidates[count]; c != nil {
		c.next = &own
	} else if len(j.candidates) < maxCandidates {
		c = &candidate{Reading: own, by: map[string]string{}}
		for name, value := range by() {
			c.by[name] = strings.Clone(value)
		}
		j.candidates[count] = c
	}
}

// Judging reports whether any count waits to be judged.
func (n *Notifier) Judging() bool {
	n.judge.mu.Lock()
	defer n.judge.mu.Unlock()
	return len(n.judge.candidates) > 0
}

// Judge makes one round: it reports this replica's estimates, raises the shares that settled use has
// reached, and reads the counts that are still in doubt. Call it every JudgeEvery.
func (n *Notifier) Judge(ctx context.Context, now time.Time) error {
	s, j := n.settings.Load(), &n.judge
	if s == nil {
		return nil
	}
	j.rounds.Lock()
	defer j.rounds.Unlock()
	report, unsettled := string(j.estimates.report(now)), j.due(now)
	if report != "" || j.reported || len(unsettled) > 0 {
		reports, err := s.backend.exchange(ctx, j.name, report, len(unsettled) > 0)
		if j.reported = report != "" || err != nil; err != nil {
			return err
		}
		addUp(unsettled, append(reports, report))
	}

	unread := map[counter.Store][]*candidate{}
	j.mu.Lock()
	for count, c := range j.candidates {
		if amount, isDue := unsettled[count]; isDue {
			n.raiseShares(s, now, &c.Reading, c.Answer.Used-max(amount, 0), func() map[string]string { return c.by })
			if c.next == nil && (amount <= 0 || !n.hasUnraisedShare(s, now, &c.Reading)) {
				delete(j.candidates, count)
				continue
			}
		} else if now.Sub(c.readAt) < judgeAfter {
			continue
		}
		if c.next != nil {
			c.next.Needed = max(c.next.Needed, c.Needed)
			c.Reading, c.next = *c.next, nil
		}
		unread[c.Counts] = append(unread[c.Counts], c)
	}
	j.mu.Unlock()

	var failure error
	for store, candidates := range unread {
		failure = errors.Join(failure, readAgain(ctx, now, store, candidates))
	}
	return failure
}

// due returns a zero for each count whose reading can be judged now.
func (j *judge) due(now time.Time) map[countHash]int64 {
	j.mu.Lock()
	defer j.mu.Unlock()
	due := map[countHash]int64{}
	for count, c := range j.candidates {
		if age := now.Sub(c.readAt); age >= judgeAfter && age < judgeBefore {
			due[count] = 0
		}
	}
	return due
}

func readAgain(ctx context.Context, now time.Time, store counter.Store, candidates []*candidate) error {
	looks := make([]counter.Charge, len(candidates))
	for i, c := range candidates {
		a := &c.Answer
		looks[i], c.readAt = counter.Charge{Rule: a.Rule, Subject: a.Subject, Member: a.Member, Account: a.Account}, time.Time{}
	}
	if err := counter.Lookup(ctx, store, now, looks); err != nil {
		return err
	}
	for i, c := range candidates {
		if looks[i].End == 0 {
			continue // The store did not answer for this count.
		}
		if looks[i].End != c.Answer.End || looks[i].ResetAt != c.Answer.ResetAt {
			c.Needed = 0
		}
		c.Answer, c.readAt = looks[i], now
	}
	return nil
}
