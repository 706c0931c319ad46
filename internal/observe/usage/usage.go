// Package usage keeps track of who uses one replica: its heaviest and most refused callers and
// accounts, and the last request and the recent refusals of each.
package usage

import (
	"time"

	"graphquota/internal/admission"
)

// maxName bounds the text kept for a name in a ranking.
const maxName = 256

// Who is an authenticated caller, an anonymous one's address, or an account.
type Who struct {
	Caller  string `json:"caller,omitempty"`
	Address string `json:"ip,omitempty"`
	Tier    string `json:"tier,omitempty"`
	// Account is set only in a report on accounts, and then alone.
	Account string `json:"account,omitempty"`
}

// Row is one caller's sum. It is exact if Count equals AtMost, and otherwise lies between them.
type Row struct {
	Who
	Count  int64 `json:"count"`
	AtMost int64 `json:"at_most"`
}

// Report lists the top callers, or the top accounts.
type Report struct {
	Since time.Time `json:"since"`
	// Requests counts operations asked for, admitted or not.
	Requests []Row `json:"requests"`
	// Cost counts the estimated cost admitted, if the policy has operations priced.
	Cost []Row `json:"cost"`
	// Refusals counts those that were enforced.
	Refusals []Row `json:"refusals"`
	// ShadowRefusals counts the requests that shadow mode would have refused, and let through.
	ShadowRefusals []Row `json:"shadow_refusals"`
}

// Tracker is an admission.Observer. Its memory is fixed, however many callers there are.
type Tracker struct {
	started           time.Time
	callers, accounts ranking
	visits            recent[visit]
	refusals          recent[refusalRuns]
}

// NewTracker returns a tracker that starts at now.
func NewTracker(now time.Time) *Tracker {
	return &Tracker{
		started: now, callers: newRanking(now), accounts: newRanking(now),
		visits: newRecent[visit](keptVisits), refusals: newRecent[refusalRuns](keptRefused),
	}
}

// Started is when the tracker began to count.
func (t *Tracker) Started() time.Time { return t.started }

// Observe counts a step.
func (t *Tracker) Observe(event *admission.Result) {
	refusal := &event.Refusal
	if !refusal.Refused() {
		refusal = &event.Shadow
	}
	if event.Unread || event.Step > admission.StepPriceLate && !refusal.Refused() {
		return
	}
	c, amounts := &event.Ticket.Caller, amountsOf(event)
	who := Who{Caller: shorten(c.ID, maxName), Tier: shorten(c.Tier, maxName)}
	if !c.Authenticated() {
		who.Address = c.Address
	}
	t.callers.add(event.Time, who, amounts)
	if c.Account != "" {
		t.accounts.add(event.Time, Who{Account: shorten(c.Account, maxName)}, amounts)
	}
	t.remember(event, refusal)
}

func amountsOf(event *admission.Result) (amounts [measures]int64) {
	if event.Step == admission.StepAdmit {
		amounts[requests] = int64(len(event.Operations))
	}
	if event.Refused() {
		amounts[refusals] = 1
		return amounts
	}
	if event.Shadow.Refused() {
		amounts[shadowRefusals] = 1
	}
	for _, operation := range event.Judged {
		amounts[cost] += min(operation.Cost, maxAmount)
	}
	return amounts
}

// Report returns the top n callers by each measure.
func (t *Tracker) Report(now time.Time, n int) Report { return t.callers.report(now, n) }

// AccountReport returns the top n accounts by each measure.
func (t *Tracker) AccountReport(now time.Time, n int) Report { return t.accounts.report(now, n) }
