package usage

import (
	"slices"
	"strings"
	"time"

	"graphquota/internal/admission"
	"graphquota/internal/caller"
	"graphquota/internal/limiter"
	"graphquota/internal/reply"
)

const (
	// keptVisits and keptRefused are how many subjects have their last request and their refusals kept.
	keptVisits, keptRefused = 8192, 2048
	// keptRefusals is how many different refusals are kept for one subject.
	keptRefusals = 5
	// maxMessage bounds the text of a refusal, and maxCaller the memory of a caller, in bytes.
	maxMessage, maxCaller = 512, 2048
	// sameRun is the longest pause within one run of refusals.
	sameRun = 5 * time.Minute
)

// Activity is what this replica remembers of a subject.
type Activity struct {
	// Seen is the time of the last request, or zero if none is remembered.
	Seen time.Time
	// Caller is who sent that request. It is nil if that is unknown or was too large to keep, and must not be changed.
	Caller *caller.Caller
	// Refusals has the latest first.
	Refusals []Refusal
}

// Refusal is a run of refusals with one cause.
type Refusal struct {
	Code  reply.Code
	Quota string
	// Shadow is true if shadow mode let the requests through.
	Shadow bool
	// Shortage says in what way the quota had no room.
	Shortage limiter.Shortage
	// Message is what the last of the requests was told.
	Message     string
	Count       int64
	First, Last time.Time
}

// visit is a subject's last request.
type visit struct {
	at     time.Time
	caller *caller.Caller
}

// refusalRuns has the latest first. A run whose Count is zero is unused.
type refusalRuns [keptRefusals]Refusal

// Activity returns what is remembered of a subject.
func (t *Tracker) Activity(subject Subject) Activity {
	last, runs := t.visits.get(subject), t.refusals.get(subject)
	return Activity{last.at, last.caller, slices.DeleteFunc(runs[:], func(r Refusal) bool { return r.Count == 0 })}
}

// remember notes a step under each name that its caller has.
func (t *Tracker) remember(event *admission.Result, refusal *reply.Refusal) {
	c := &event.Ticket.Caller
	subjects := [...]Subject{{Caller, c.ID}, {Account, c.Account}}
	if !c.Authenticated() {
		subjects[0] = Subject{Address, c.Address}
	}
	var kept *caller.Caller
	for _, subject := range subjects {
		if subject.Name == "" {
			continue
		}
		if event.Step == admission.StepAdmit {
			t.visits.update(subject, event.Time, func(v *visit) {
				// Copying the caller only once a second keeps a busy subject's requests from allocating.
				if v.at.Unix() != event.Time.Unix() {
					if kept == nil {
						kept = copyOf(c)
					}
					v.caller = kept
				}
				v.at = event.Time
			})
		}
		if refusal.Refused() {
			t.refusals.update(subject, event.Time, func(runs *refusalRuns) { runs.add(event.Time, refusal, !event.Refused()) })
		}
	}
}

func (runs *refusalRuns) add(now time.Time, r *reply.Refusal, shadow bool) {
	at := slices.IndexFunc(runs[:], func(run Refusal) bool {
		return run.Code == r.Code && run.Quota == r.Quota && run.Shadow == shadow && run.Shortage == r.Shortage && now.Sub(run.Last) < sameRun
	})
	if at < 0 {
		at = len(runs) - 1
		runs[at] = Refusal{Code: r.Code, Quota: r.Quota, Shadow: shadow, Shortage: r.Shortage, First: now}
	}
	run := runs[at]
	run.Count, run.Last, run.Message = run.Count+1, now, shorten(r.Message, maxMessage)
	copy(runs[1:], runs[:at])
	runs[0] = run
}

// copyOf returns a caller that shares no list with the step, or nil if it is over maxCaller.
func copyOf(c *caller.Caller) *caller.Caller {
	const header = 16 // A string takes this much besides its text.
	size := len(c.ID) + len(c.Tier) + len(c.Account)
	count := func(texts ...string) {
		for _, text := range texts {
			size += header + len(text)
		}
	}
	count(c.Scopes...)
	for _, claim := range c.Claims {
		count(claim.Values...)
	}
	for _, value := range c.Context {
		count(value.Digest)
		count(value.Items...)
	}
	if size > maxCaller {
		return nil
	}
	kept := *c
	kept.Scopes, kept.Numbers = slices.Clone(c.Scopes), slices.Clone(c.Numbers)
	kept.Claims, kept.Context = slices.Clone(c.Claims), slices.Clone(c.Context)
	for i := range kept.Claims {
		kept.Claims[i].Values = slices.Clone(kept.Claims[i].Values)
	}
	for i := range kept.Context {
		kept.Context[i].Items = slices.Clone(kept.Context[i].Items)
	}
	return &kept
}

func shorten(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}
