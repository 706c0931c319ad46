package usage

import (
	"fmt"
	"testing"
	"time"

	"graphquota/internal/admission"
	"graphquota/internal/graphql/operation"
	"graphquota/internal/reply"
)

var start = time.Unix(1_800_000_000, 0)

func ask(tracker *Tracker, at time.Time, id string, cost int64, code reply.Code) {
	event := admission.Result{Time: at, Operations: []operation.Facts{{Reading: operation.Priced, Cost: cost}}}
	event.Ticket.Caller.ID, event.Code, event.Judged = id, code, event.Operations
	tracker.Observe(&event)
}

func TestHeavyCallersStandOutOfAFlood(t *testing.T) {
	tracker := NewTracker(start)
	for i := range 100_000 {
		ask(tracker, start, fmt.Sprint("one-off-", i), 1, "")
		if i%100 == 0 {
			ask(tracker, start, "busy", 1, "")
			ask(tracker, start, "busy", 1000, reply.RateLimited)
		}
		if i >= 90_000 && i%1000 == 0 {
			ask(tracker, start, "costly", 5000, "")
		}
	}
	report := tracker.Report(start, 1)
	for name, c := range map[string]struct {
		got    Row
		caller string
		count  int64
	}{"requests": {report.Requests[0], "busy", 2000}, "cost": {report.Cost[0], "costly", 50_000}, "refusals": {report.Refusals[0], "busy", 1000}} {
		if c.got.Caller != c.caller || c.got.Count > c.count || c.got.AtMost < c.count || c.got.AtMost-c.got.Count > 200 {
			t.Errorf("%s: got %+v, want %s with %d", name, c.got, c.caller, c.count)
		}
	}
	if n := len(tracker.callers.current.tallies[requests].entries); n > 2*tallySize {
		t.Errorf("%d callers kept", n)
	}
}

func TestOldTrafficIsForgotten(t *testing.T) {
	tracker := NewTracker(start)
	ask(tracker, start, "early", 1, "")
	ask(tracker, start.Add(period), "late", 1, "")
	if rows := tracker.Report(start.Add(period), 5).Requests; len(rows) != 2 {
		t.Errorf("after one period: %+v", rows)
	}
	report := tracker.Report(start.Add(2*period), 5)
	if len(report.Requests) != 1 || report.Requests[0].Caller != "late" || !report.Since.Equal(start.Add(period)) {
		t.Errorf("after two periods: %+v", report)
	}
}

func TestShadowRefusalsAreNotRefusals(t *testing.T) {
	tracker := NewTracker(start)
	event := admission.Result{Time: start}
	event.Ticket.Caller.ID, event.Shadow.Code = "let through", reply.RateLimited
	tracker.Observe(&event)
	ask(tracker, start, "refused", 1, reply.RateLimited)
	report := tracker.Report(start, 5)
	if len(report.Refusals) != 1 || report.Refusals[0].Caller != "refused" || len(report.ShadowRefusals) != 1 || report.ShadowRefusals[0].Caller != "let through" {
		t.Errorf("got %+v", report)
	}
}
