// Package events tells a webhook when a count reaches a share of its limit, or refuses a request.
// An event is kept in the store until some replica has delivered it.
package events

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"time"
)

// refusal stands for a share in the event of a count's first refusal.
const refusal = 0

func idOf(text string) string {
	digest := sha256.Sum256([]byte(text))
	return "evt_" + hex.EncodeToString(digest[:16])
}

// Payload is the body of a delivery.
type Payload struct {
	Type      string    `json:"type"`
	Timestamp time.Time `json:"timestamp"`
	Data      Data      `json:"data"`
}

// Data describes the count.
type Data struct {
	Quota string `json:"quota"`
	Rule  string `json:"rule"`
	// By has the value of each key of the quota's `by`.
	By map[string]string `json:"by"`
	// A threshold has Share, a percentage. A refusal has the amount that it Needed.
	Share   int       `json:"share,omitempty"`
	Needed  int64     `json:"needed,omitempty"`
	Used    int64     `json:"used"`
	Limit   int64     `json:"limit"`
	ResetAt time.Time `json:"resetAt"`
}

// rememberedAfterWindow is how long after its window's end an event is still known as a repeat.
const rememberedAfterWindow = 10 * time.Minute

type event struct {
	id, body string
	// repeatsUntil is when the store may forget that it has had the event.
	repeatsUntil time.Time
}

// newEvent returns an event whose id is the same on every replica, for one count, window, limit and share.
// Receivers rely on it to drop repeats, so its derivation must not change.
func newEvent(now time.Time, r *Reading, share int, used int64, by map[string]string) event {
	end := time.UnixMicro(r.Answer.End).UTC()
	payload := Payload{
		Type: "quota.threshold", Timestamp: now.UTC().Truncate(time.Millisecond),
		Data: Data{Quota: r.Quota, Rule: r.Rule, By: by, Share: share, Used: used, Limit: r.limit(), ResetAt: end},
	}
	if share == refusal {
		payload.Type, payload.Data.Needed = "quota.refused", r.Needed
	}
	body, _ := json.Marshal(payload) // These types always have a JSON form.
	id := idOf(fmt.Sprintf("%q %q %d %d %d", r.Answer.Rule.ID, r.Key, end.UnixMilli(), r.limit(), share))
	return event{afterReset(id, r.Answer.ResetAt), string(body), end.Add(rememberedAfterWindow)}
}

// age is the time since the event was raised. An event that cannot be read is very old.
func (e *event) age(now time.Time) time.Duration {
	var payload Payload
	_ = json.Unmarshal([]byte(e.body), &payload)
	return now.Sub(payload.Timestamp)
}

// maxQueued bounds the events in the store that wait for delivery.
const maxQueued = 100_000

// Backend keeps the events that wait for delivery, and remembers those that it has had.
type Backend interface {
	// add queues the events that it has not had before. It returns how many were dropped for lack of
	// room: events that have failed make way for new ones.
	add(ctx context.Context, now time.Time, events []event) (dropped int, err error)
	// claim returns up to n events that are due, and makes them due again at until, in case the
	// replica dies. It also counts all the events that wait.
	claim(ctx context.Context, queue Queue, now, until time.Time, n int) (events []event, queued int64, err error)
	// finish ends an event's delivery or, unless retryAt is zero, moves it to the queue of failed events.
	finish(ctx context.Context, id string, retryAt time.Time) error
	// exchange replaces a replica's report of its estimates, and returns the other replicas' if asked to.
	exchange(ctx context.Context, replica, report string, others bool) ([]string, error)
	// noteReset keeps the time now under a name. resets returns such times, in Unix microseconds, or zeros.
	noteReset(ctx context.Context, now time.Time, name string, until time.Time) error
	resets(ctx context.Context, names []string) ([]int64, error)
}
