package adapt

import (
	"fmt"
	"time"

	"graphquota/internal/policy"
)

// logEvery bounds how often the moves of one factor are logged while it stays lowered.
const logEvery = 30 * time.Second

// Cause is why a factor was lowered.
type Cause string

// The causes.
const (
	// Errors are answers of 429 or 5xx, and connections that failed.
	Errors Cause = "errors"
	// Timeouts are fetches that had no answer within the latency.
	Timeouts Cause = "timeouts"
	// Slowing answers were still in time, but took ever longer under a limit that had already been lowered.
	Slowing Cause = "slowing"
)

// Causes lists every Cause.
var Causes = []Cause{Errors, Timeouts, Slowing}

// Status is a factor, and why it is below the whole.
type Status struct {
	Key
	// Factor is what is left of the limits, in hundredths of a percent.
	Factor int64 `json:"factor"`
	// The rest is zero for a whole factor. Cause and Bad are those of the last time that it fell, which is LoweredAt.
	Cause Cause `json:"cause,omitempty"`
	// Bad is the share of bad outcomes, in hundredths of a percent.
	Bad       int64     `json:"bad,omitempty"`
	LoweredAt time.Time `json:"lowered_at,omitzero"`
	// Since is when the factor was last whole.
	Since time.Time `json:"since,omitzero"`
}

// Lowered reports whether the limits are below what the policy writes.
func (s Status) Lowered() bool { return s.Factor < whole }

// Why says why the factor last fell, as part of a sentence. It is empty for a whole factor.
func (s Status) Why() string {
	switch bad := (s.Bad + 50) / 100; s.Cause {
	case Errors:
		return fmt.Sprintf("%d%% of the outcomes were bad, mostly errors", bad)
	case Timeouts:
		return fmt.Sprintf("%d%% of the outcomes were bad, mostly for want of an answer in time", bad)
	case Slowing:
		return "answers were taking ever longer"
	default:
		return ""
	}
}

// log says when a factor falls from the whole and when it is back, and now and then where it stands.
func (c *Controller) log(w *watch, now time.Time) {
	switch s := w.status.Load(); {
	case s.Factor == w.logged || s.Lowered() && w.logged < whole && now.Sub(w.loggedAt) < logEvery:
		return
	case s.Lowered():
		c.logger.Warn("a quota's limits are lowered", "quota", s.Quota, "subgraph", s.Subgraph, "factor", policy.FormatPercent(s.Factor), "why", s.Why())
	default:
		c.logger.Info("a quota's limits are whole again", "quota", s.Quota, "subgraph", s.Subgraph)
	}
	w.logged, w.loggedAt = w.status.Load().Factor, now
}
