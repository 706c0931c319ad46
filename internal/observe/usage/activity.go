package usage

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"graphquota/internal/caller"
	"graphquota/internal/limiter"
	"graphquota/internal/reply"
)

const (
	// keptCallers and keptRefusals bound one subject's lists. Only the latest keptMessages refusals have their text.
	keptCallers, keptRefusals, keptMessages = 20, 40, 5
	// maxMessage bounds the text of a refusal, and maxCaller the memory of a caller, in bytes.
	maxMessage, maxCaller = 512, 2048
	// sameRun is the longest pause within one run of refusals.
	sameRun = 5 * time.Minute
	// refusalsKeptFor is how long a run is kept after its last refusal.
	refusalsKeptFor = 7 * 24 * time.Hour
)

// Activity is what is remembered of a subject. Its JSON form is part of the stored format.
type Activity struct {
	// First and Seen are the times of the first and the last request, or zero if none is remembered.
	First time.Time `json:"first,omitzero"`
	Seen  time.Time `json:"seen,omitzero"`
	// Caller has the tier, the account and the claims of the last request, and a caller's address. It is nil
	// if that is unknown or was too large to keep, and must not be changed.
	Caller *caller.Caller `json:"caller,omitempty"`
	// Reading stands for the claims that the policy read at that request. Tracker.Reading gives today's.
	Reading uint32 `json:"reading,omitempty"`
	// Callers lists those of an account. It and Refusals have the latest first.
	Callers  []Visitor `json:"callers,omitempty"`
	Refusals []Refusal `json:"refusals,omitempty"`
	// Dropped is true if some refusals have been left out for lack of room.
	Dropped bool `json:"dropped,omitempty"`
}

// Visitor is one of an account's callers, or the address of an anonymous one.
type Visitor struct {
	Subject
	Seen time.Time `json:"seen"`
}

// Refusal is a run of refusals with one cause.
type Refusal struct {
	// Who has no name for an anonymous caller whose address is unknown.
	Who   Subject    `json:"who"`
	Code  reply.Code `json:"code"`
	Quota string     `json:"quota,omitempty"`
	// Shadow is true if shadow mode let the requests through.
	Shadow bool `json:"shadow,omitempty"`
	// Shortage says in what way the quota had no room.
	Shortage limiter.Shortage `json:"shortage,omitempty"`
	// Message is what the last of the requests was told.
	Message string `json:"message,omitempty"`
	// Count may be too low after a failure of the store, and is never too high.
	Count int64     `json:"count"`
	First time.Time `json:"first"`
	Last  time.Time `json:"last"`
}

// Activity returns what is remembered of a subject. With an error, it has only what this replica has not yet written.
func (t *Tracker) Activity(ctx context.Context, now time.Time, subject Subject) (Activity, error) {
	waiting, known := map[Kind]*pending{Account: t.accounts, Caller: t.callers, Address: t.addresses}[subject.Kind]
	if !known {
		return Activity{}, nil
	}
	var a Activity
	name, from := storedName(subject.Name), t.tables.Load()
	err := from.inTurn(ctx, func() error {
		values, err := from.activity[subject.Kind].read(ctx, []string{name})
		if err == nil {
			a = decodeActivity(values[0])
			waiting.addTo(&a, name)
		}
		return err
	})
	if err != nil {
		waiting.addTo(&a, name)
		err = fmt.Errorf("cannot read what the replicas have seen: %w", err)
	}
	a.trim(now)
	return a, err
}

// merge adds what another replica, or another round, has seen. Call trim afterwards.
func (a *Activity) merge(other *Activity) {
	if a.First.IsZero() || other.First.Before(a.First) {
		a.First = other.First
	}
	later := !other.Seen.Before(a.Seen)
	if later && !hidesPlan(other.Caller, a.Caller) || !later && hidesPlan(a.Caller, other.Caller) {
		a.Caller, a.Reading = other.Caller, other.Reading
	}
	if later {
		a.Seen = other.Seen
	}
	for _, visitor := range other.Callers {
		a.addVisitor(visitor)
	}
	for i := range other.Refusals {
		a.addRefusal(&other.Refusals[i])
	}
	a.Dropped = a.Dropped || other.Dropped
}

// hidesPlan reports whether an anonymous request in an account's name would replace the plan of its tokens.
func hidesPlan(later, earlier *caller.Caller) bool {
	return later != nil && earlier != nil && !later.Authenticated() && earlier.Authenticated()
}

func (a *Activity) addVisitor(v Visitor) {
	oldest := 0
	for i := range a.Callers {
		if known := &a.Callers[i]; known.Subject == v.Subject {
			oldest = i
			break
		} else if known.Seen.Before(a.Callers[oldest].Seen) {
			oldest = i
		}
	}
	if len(a.Callers) == 0 || len(a.Callers) < keptCallers && a.Callers[oldest].Subject != v.Subject {
		a.Callers = append(a.Callers, v)
	} else if !v.Seen.Before(a.Callers[oldest].Seen) {
		a.Callers[oldest] = v
	}
}

// runOf returns the run that some refusals continue, or nil.
func (a *Activity) runOf(r *Refusal) *Refusal {
	for i := range a.Refusals {
		run := &a.Refusals[i]
		if run.Who == r.Who && run.Code == r.Code && run.Quota == r.Quota && run.Shadow == r.Shadow && run.Shortage == r.Shortage &&
			r.First.Sub(run.Last) < sameRun && run.First.Sub(r.Last) < sameRun {
			return run
		}
	}
	return nil
}

func (a *Activity) addRefusal(r *Refusal) {
	run := a.runOf(r)
	if run == nil {
		a.Refusals = append(a.Refusals, *r)
		return
	}
	run.Count += r.Count
	if r.First.Before(run.First) {
		run.First = r.First
	}
	if !r.Last.Before(run.Last) {
		run.Last, run.Message = r.Last, r.Message
	}
}

// trim puts the lists in order, and drops what is too old or has no room.
func (a *Activity) trim(now time.Time) {
	a.First, a.Seen = stamp(a.First), stamp(a.Seen)
	for i := range a.Callers {
		a.Callers[i].Seen = stamp(a.Callers[i].Seen)
	}
	slices.SortFunc(a.Callers, func(x, y Visitor) int { return cmp.Or(y.Seen.Compare(x.Seen), cmp.Compare(x.Name, y.Name)) })

	a.Refusals = slices.DeleteFunc(a.Refusals, func(r Refusal) bool { return now.Sub(r.Last) > refusalsKeptFor })
	slices.SortStableFunc(a.Refusals, func(x, y Refusal) int { return y.Last.Compare(x.Last) })
	a.Dropped = a.Dropped && len(a.Refusals) > 0
	for len(a.Refusals) > keptRefusals {
		a.dropRefusal()
	}
	for i := range a.Refusals {
		run := &a.Refusals[i]
		run.First, run.Last, run.Count = stamp(run.First), stamp(run.Last), max(run.Count, 1)
		if i >= keptMessages {
			run.Message = ""
		}
	}
}

// dropRefusal drops the oldest run of the caller that has the most, so that one caller cannot push out the others.
func (a *Activity) dropRefusal() {
	runs, most, at := map[Subject]int{}, 0, 0
	for i, run := range a.Refusals {
		if runs[run.Who]++; runs[run.Who] >= most {
			most, at = runs[run.Who], i
		}
	}
	a.Refusals, a.Dropped = slices.Delete(a.Refusals, at, at+1), true
}

func stamp(t time.Time) time.Time { return t.UTC().Truncate(time.Millisecond) }
