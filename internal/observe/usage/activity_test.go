package usage

import (
	"fmt"
	"testing"
	"time"

	"graphquota/internal/reply"
)

func TestOneCallersRefusalsDoNotPushOutAnothers(t *testing.T) {
	tracker := NewTracker(start)
	ask(tracker, start, "quiet", 1, reply.OperationTooLarge)
	ask(tracker, start, "quiet", 1, reply.RateLimited)
	for i := range 20_000 {
		ask(tracker, start.Add(time.Second), "loud", 1, reply.RateLimited)
		ask(tracker, start.Add(time.Second), fmt.Sprint("one-off-", i), 1, "")
	}
	if got := tracker.Activity(Subject{Caller, "quiet"}).Refusals; len(got) != 2 || got[0].Code != reply.RateLimited {
		t.Errorf("the quiet caller has %+v", got)
	}
	if got := tracker.Activity(Subject{Caller, "loud"}).Refusals; len(got) != 1 || got[0].Count != 20_000 {
		t.Errorf("the loud caller has %+v", got)
	}
	if got := tracker.Activity(Subject{Account, "loud"}); !got.Seen.IsZero() || len(got.Refusals) > 0 {
		t.Errorf("an account with a caller's name has %+v", got)
	}
}
