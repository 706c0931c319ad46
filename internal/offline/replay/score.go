package replay

import (
	"cmp"
	"slices"

	"graphquota/internal/admission"
	"graphquota/internal/limiter"
	"graphquota/internal/observe/record"
	"graphquota/internal/reply"
)

const (
	// maxCallers bounds the callers that are counted one by one.
	maxCallers = 50_000
	// maxReasons bounds the names that a recording can bring.
	maxReasons = 10_000
	// maxReasonsOfCaller bounds those of them that are listed for one caller.
	maxReasonsOfCaller = 100
)

// refusalSet holds the kinds of refusal that a request has had, so that each is counted once.
type refusalSet uint8

const (
	recordedRefusal refusalSet = 1 << iota
	recordedShadow
	replayedRefusal
	replayedShadow
)

func (set refusalSet) recorded() bool { return set&(recordedRefusal|recordedShadow) != 0 }

func (set refusalSet) replayed() bool { return set&(replayedRefusal|replayedShadow) != 0 }

// score counts refusals, by reason and by caller.
type score struct {
	Totals
	reasons map[Reason]*Refusals
	// callers is a slice, so that it can be pruned quickly. places holds the index of each.
	callers []Caller
	places  map[record.Who]int
	// callerLimit is maxCallers, except in tests.
	callerLimit int
	pruned      bool
}

func newScore() *score {
	return &score{reasons: map[Reason]*Refusals{}, places: map[record.Who]int{}, callerLimit: maxCallers}
}

func (s *score) compare(r *record.Record, v *admission.Verdict) {
	if decides(r.Step) {
		s.Decisions++
		if reasonOf(r.Refusal) != reasonOf(v.Refusal) || reasonOf(r.Shadow) != reasonOf(v.Shadow) {
			s.Different++
		}
	}
}

// add counts one step: what was recorded, and the verdict of the replay, which is empty if the step
// would not have come.
func (s *score) add(set *refusalSet, r *record.Record, v *admission.Verdict) {
	if r.Step == admission.StepAdmit {
		s.Requests++
		s.caller(r).Requests++
	}
	s.countChange(*set, -1)
	s.refuse(set, recordedRefusal, r, r.Refusal)
	s.refuse(set, recordedShadow, r, r.Shadow)
	s.refuse(set, replayedRefusal, r, v.Refusal)
	s.refuse(set, replayedShadow, r, v.Shadow)
	s.countChange(*set, +1)
}

// countChange adds a request to the newly refused or the newly admitted, or with -1 takes it out.
func (s *score) countChange(set refusalSet, by int64) {
	if set.replayed() && !set.recorded() {
		s.NewlyRefused += by
	} else if set.recorded() && !set.replayed() {
		s.NewlyAdmitted += by
	}
}

func (s *score) refuse(set *refusalSet, kind refusalSet, r *record.Record, refusal reply.Refusal) {
	if refusal.Code == "" || *set&kind != 0 {
		return
	}
	*set |= kind
	reason, caller := reasonOf(refusal), s.caller(r)
	s.count(kind)
	caller.count(kind)
	// A reason that was also recorded may come from the file alone, and so must be bounded.
	kept := reason == reasonOf(r.Refusal)
	if kind.replayed() && (!kept || len(caller.Reasons) < maxReasonsOfCaller) {
		caller.countReason(reason)
	}
	if s.reasons[reason] == nil && (kind.replayed() && !kept || len(s.reasons) < maxReasons) {
		s.reasons[reason] = &Refusals{}
	}
	if refusals := s.reasons[reason]; refusals != nil {
		refusals.count(kind)
	}
}

func reasonOf(refusal reply.Refusal) Reason {
	return Reason{refusal.Quota, refusal.Code, refusal.Shortage == limiter.OverShare, refusal.Shortage == limiter.Yielded, refusal.Shortage == limiter.Lowered}
}

func (r *Refusals) count(kind refusalSet) {
	switch kind {
	case recordedRefusal:
		r.Recorded.Refused++
	case recordedShadow:
		r.Recorded.Shadow++
	case replayedRefusal:
		r.Replayed.Refused++
	case replayedShadow:
		r.Replayed.Shadow++
	}
}

func (c *Caller) countReason(reason Reason) {
	i := slices.IndexFunc(c.Reasons, func(b ReasonCount) bool { return b.Reason == reason })
	if i < 0 {
		i, c.Reasons = len(c.Reasons), append(c.Reasons, ReasonCount{Reason: reason})
	}
	c.Reasons[i].Requests++
}

// caller returns a record's caller, which is good until the next call.
func (s *score) caller(r *record.Record) *Caller {
	who := record.WhoIs(&r.Caller)
	place, found := s.places[who]
	if !found {
		if len(s.callers) == s.callerLimit {
			s.prune()
		}
		place, s.callers = len(s.callers), append(s.callers, Caller{Who: who, Tier: r.Caller.Tier, Account: r.Caller.Account})
		s.places[who] = place
	}
	return &s.callers[place]
}

// prune forgets at least half of the callers: the least refused, and of those the least active.
func (s *score) prune() {
	ranks := make([]int64, len(s.callers))
	for i := range s.callers {
		ranks[i] = s.callers[i].rank()
	}
	slices.Sort(ranks)
	s.callers = slices.DeleteFunc(s.callers, func(c Caller) bool { return c.rank() <= ranks[len(ranks)/2] })
	clear(s.places)
	for i := range s.callers {
		s.places[s.callers[i].Who] = i
	}
	s.pruned = true
}

// rank orders callers by their refusals, and then by their requests.
func (c *Caller) rank() int64 {
	return (c.Recorded.total()+c.Replayed.total())<<16 + min(c.Requests, 1<<16-1)
}

func (s *score) report(top int) *Report {
	report := &Report{Totals: s.Totals, Quotas: []Quota{}, Callers: []Caller{}}
	for reason, refusals := range s.reasons {
		report.Quotas = append(report.Quotas, Quota{reason, *refusals})
	}
	slices.SortFunc(report.Quotas, func(a, b Quota) int { return cmp.Or(mostRefused(a.Refusals, b.Refusals), a.compare(b.Reason)) })
	for _, c := range s.callers {
		if c.Refusals != (Refusals{}) {
			report.Callers = append(report.Callers, c)
		}
	}
	slices.SortFunc(report.Callers, func(a, b Caller) int { return cmp.Or(mostRefused(a.Refusals, b.Refusals), a.Compare(b.Who)) })
	report.MoreCallers = max(len(report.Callers)-top, 0)
	report.Callers = report.Callers[:min(len(report.Callers), top)]
	for _, c := range report.Callers {
		slices.SortFunc(c.Reasons, func(a, b ReasonCount) int { return cmp.Or(cmp.Compare(b.Requests, a.Requests), a.compare(b.Reason)) })
	}
	return report
}

func mostRefused(a, b Refusals) int {
	return cmp.Or(cmp.Compare(b.Replayed.total(), a.Replayed.total()), cmp.Compare(b.Recorded.total(), a.Recorded.total()))
}

func (r Reason) compare(other Reason) int {
	return cmp.Or(cmp.Compare(r.Quota, other.Quota), cmp.Compare(r.describeCode(), other.describeCode()))
}
