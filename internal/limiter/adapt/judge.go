package adapt

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"graphquota/internal/policy"
)

const (
	// absentAfter is how long the judge waits for a replica's next report.
	absentAfter = 3 * time.Second
	// forgetAfter is how long a factor that no report names is kept.
	forgetAfter = time.Minute
	// scatteredFor is how long silence proves nothing, after a fetch has ended that no report said had begun.
	scatteredFor = time.Minute
	// maxCells bounds those that await their outcomes under one factor.
	maxCells = 64 * members
)

// judge adds up reports, and moves the factors. Its times are Unix microseconds.
type judge struct {
	// heard has the latest report of each replica.
	heard  map[string]hearing
	trials map[Key]*trial
	// since is the time from which the judge has had every report.
	since int64
}

// hearing is when a report was made by its replica's clock, and when it was read by the judge's.
type hearing struct{ made, read int64 }

// trial is all that the judge knows of one factor.
type trial struct {
	policy.Adapt
	control
	// open counts the fetches that have begun and have not ended in time.
	open map[place]int64
	// closed is the start of the first slot that is not overdue.
	closed int64
	// Until scatteredUntil, the fetches end at replicas whose reports this judge does not get: for_instance
	// behind a load balancer, for one. Only those that are known to have been late count as late then.
	scatteredUntil int64
	reported       int64
}

func newJudge(since time.Time) *judge {
	return &judge{heard: map[string]hearing{}, trials: map[Key]*trial{}, since: since.UnixMicro()}
}

// judge takes the new reports, and returns the factors that are lowered. A factor that it has not met
// starts as known says.
func (j *judge) judge(now time.Time, reports []report, known func(Key) Status) (lowered []Status) {
	at := now.UnixMicro()
	complete := j.hear(at, reports)
	for _, r := range reports {
		for _, s := range r.Sections {
			if j.trials[s.Key] == nil {
				j.trials[s.Key] = &trial{control: newControl(known(s.Key), now), open: map[place]int64{}}
			}
			j.trials[s.Key].add(&s, j.since, at)
		}
	}
	lowered = []Status{}
	for key, t := range j.trials {
		if at-t.reported > (forgetAfter + t.Latency).Microseconds() {
			delete(j.trials, key)
			continue
		}
		t.closeOverdue(j.since, complete)
		if t.decide(&t.Adapt, now, at < t.scatteredUntil); t.status.Lowered() {
			lowered = append(lowered, t.status)
		}
	}
	slices.SortFunc(lowered, func(a, b Status) int { return cmp.Compare(a.String(), b.String()) })
	return lowered
}

// hear notes who has reported, and returns the time up to which all replicas have. When a report is lost or
// a replica goes, the ends of some fetches are lost too, so all that has begun is passed over.
func (j *judge) hear(now int64, reports []report) (complete int64) {
	for _, r := range reports {
		if j.heard[r.Replica] = (hearing{max(r.Time, j.heard[r.Replica].made), now}); r.Gap {
			j.since = now
		}
	}
	complete = now
	for replica, h := range j.heard {
		if now-h.read > absentAfter.Microseconds() {
			delete(j.heard, replica)
			j.since = now
		} else {
			complete = min(complete, h.made)
		}
	}
	// A replica whose clock is far behind must not hold up the others.
	return max(complete, now-absentAfter.Microseconds())
}

func (t *trial) add(s *section, since, now int64) {
	t.Adapt, t.reported, t.refused = s.terms(), now, t.refused || s.Refused
	for _, c := range s.Cells {
		if c.Slot < max(since, t.from) {
			continue
		}
		if c.Slot < t.closed {
			t.gather(c.Member, outcomes{late: c.Late}) // The others have been counted as silent.
			continue
		}
		t.gather(c.Member, outcomes{good: c.Good, failed: c.Failed, late: c.Late, took: c.Took})
		if _, known := t.open[c.place]; known || len(t.open) < maxCells {
			t.open[c.place] += c.Began - c.Good - c.Failed - c.Withdrawn
		}
	}
}

// closeOverdue counts as silent the fetches that should have ended by the time up to which reports are complete.
func (t *trial) closeOverdue(since, complete int64) {
	width := slotWidth(t.Latency)
	t.closed = max(t.closed, complete-t.Latency.Microseconds()-width+1)
	maps.DeleteFunc(t.open, func(at place, open int64) bool {
		switch {
		case open == 0 || at.Slot < max(since, t.from):
			return true
		case open < 0 && at.Slot+width <= complete:
			t.scatteredUntil = complete + scatteredFor.Microseconds()
			return true
		case at.Slot < t.closed:
			t.gather(at.Member, outcomes{silent: open})
			return true
		default:
			return false
		}
	})
}
