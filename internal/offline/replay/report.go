package replay

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"graphquota/internal/english"
	"graphquota/internal/limiter"
	"graphquota/internal/observe/record"
	"graphquota/internal/reply"
)

// Report is the result of a replay. It counts client requests: a batch is one, and so is a request
// of which several fetches were refused.
type Report struct {
	Recording *record.Summary `json:"recording"`
	Policy    string          `json:"policy"`
	Totals
	// Quotas and Callers have the most refused first.
	Quotas  []Quota  `json:"quotas"`
	Callers []Caller `json:"callers"`
	// MoreCallers is how many refused callers are not listed.
	MoreCallers int `json:"more_callers"`
	// Notes says what the recording cannot answer about this policy.
	Notes []string `json:"notes"`
}

// Totals covers the whole recording.
type Totals struct {
	Requests int64 `json:"requests"`
	Refusals
	// For these two, a shadow refusal is a refusal.
	NewlyRefused  int64 `json:"newly_refused"`
	NewlyAdmitted int64 `json:"newly_admitted"`
	// Decisions counts the steps that were judged, and Different those whose code, quota or mode is
	// not the recorded one.
	Decisions int64 `json:"decisions"`
	Different int64 `json:"different"`
	// NotJudged counts the steps whose recorded refusal was kept, because it says nothing about the policy.
	NotJudged int64 `json:"not_judged,omitempty"`
}

// Refusals sets what happened beside what the policy would have done.
type Refusals struct {
	Recorded Count `json:"recorded"`
	Replayed Count `json:"replayed"`
}

// Count is a number of requests that were refused, and a number that only shadow mode let through.
type Count struct {
	Refused int64 `json:"refused"`
	Shadow  int64 `json:"shadow_refused"`
}

func (c Count) total() int64 { return c.Refused + c.Shadow }

// Reason is why a request was refused. Quota is empty for a cap, the safelist or an unreadable operation.
type Reason struct {
	Quota string     `json:"quota,omitempty"`
	Code  reply.Code `json:"code"`
	// OverShare is true if a fair quota had room, but not for that member.
	OverShare bool `json:"over_share,omitempty"`
	// Yielded is true if the quota had room only for a higher priority, and Lowered if only adapt had taken the room.
	Yielded bool `json:"yielded,omitempty"`
	Lowered bool `json:"lowered,omitempty"`
}

func (r Reason) shortage() limiter.Shortage {
	switch {
	case r.OverShare:
		return limiter.OverShare
	case r.Yielded:
		return limiter.Yielded
	case r.Lowered:
		return limiter.Lowered
	default:
		return limiter.Spent
	}
}

func (r Reason) describeCode() string {
	if shortage := r.shortage(); shortage != limiter.Spent {
		return orDash(string(r.Code)) + " (" + string(shortage) + ")"
	}
	return orDash(string(r.Code))
}

// Quota holds the refusals for one reason.
type Quota struct {
	Reason
	Refusals
}

// Caller holds one caller's refusals.
type Caller struct {
	record.Who
	Tier     string `json:"tier,omitempty"`
	Account  string `json:"account,omitempty"`
	Requests int64  `json:"requests"`
	Refusals
	// Reasons are those of the replay.
	Reasons []ReasonCount `json:"reasons,omitempty"`
}

// ReasonCount is how many of a caller's requests were refused for one reason.
type ReasonCount struct {
	Reason
	Requests int64 `json:"requests"`
}

// WriteText writes the report for a terminal.
func (r *Report) WriteText(out io.Writer) error {
	w := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	fmt.Fprintf(w, "Replayed %s.\n\n", r.Recording)
	fmt.Fprintf(w, "Requests:\t%s\n", english.Number(r.Requests))
	fmt.Fprintf(w, "Refused at the time:\t%s%s\n", r.Recorded, r.share(r.Recorded))
	fmt.Fprintf(w, "Refused by this policy:\t%s%s\n", r.Replayed, r.share(r.Replayed))
	if r.Different == 0 {
		fmt.Fprintf(w, "Changes:\tnone in %s\n", english.Plural(r.Decisions, "decision"))
	} else {
		fmt.Fprintf(w, "Changes:\t%s newly refused, %s newly admitted\n", english.Number(r.NewlyRefused), english.Number(r.NewlyAdmitted))
	}
	if r.NotJudged > 0 {
		fmt.Fprintf(w, "Not judged again:\t%s, kept as recorded\n", english.Plural(r.NotJudged, "refusal"))
	}
	if len(r.Quotas) > 0 {
		fmt.Fprint(w, "\nQUOTA\tCODE\tAT THE TIME\tTHIS POLICY\n")
	}
	for _, q := range r.Quotas {
		fmt.Fprintf(w, "%s\t%s\t%s\t%s\n", orDash(q.Quota), q.describeCode(), q.Recorded, q.Replayed)
	}
	if len(r.Callers) > 0 {
		fmt.Fprint(w, "\nCALLER\tTIER\tREQUESTS\tAT THE TIME\tTHIS POLICY\tBY\n")
	}
	for _, c := range r.Callers {
		fmt.Fprintf(w, "%s\t%s\t%s\t%s\t%s\t%s\n", c.Who, orDash(c.Tier), english.Number(c.Requests), c.Recorded, c.Replayed, c.reasons())
	}
	if r.MoreCallers > 0 {
		fmt.Fprintf(w, "and %s more; raise --top to see them\n", english.Number(int64(r.MoreCallers)))
	}
	if len(r.Notes) > 0 {
		fmt.Fprint(w, "\nWhat this recording cannot answer:\n")
	}
	for _, note := range r.Notes {
		fmt.Fprintf(w, "- %s\n", note)
	}
	return w.Flush()
}

func (c Count) String() string {
	switch {
	case c.Shadow == 0:
		return english.Number(c.Refused)
	case c.Refused == 0:
		return english.Number(c.Shadow) + " in shadow"
	default:
		return english.Number(c.Refused) + " + " + english.Number(c.Shadow) + " in shadow"
	}
}

func (r *Report) share(c Count) string {
	if c.total() == 0 || r.Requests == 0 {
		return ""
	}
	return fmt.Sprintf(" (%.3g%%)", max(100*float64(c.total())/float64(r.Requests), 0.0001))
}

func (c *Caller) reasons() string {
	if len(c.Reasons) == 0 {
		return "-"
	}
	var reasons []string
	for _, b := range c.Reasons {
		// A refusal that was kept has the names of the recording, which may be any text.
		name := orDash(b.Quota)
		if b.Code != reply.RateLimited {
			name = strings.TrimPrefix(name+" "+orDash(string(b.Code)), "- ")
		}
		if shortage := b.shortage(); shortage != limiter.Spent {
			name += " " + string(shortage)
		}
		if len(c.Reasons) > 1 {
			name += " (" + english.Number(b.Requests) + ")"
		}
		reasons = append(reasons, name)
	}
	return strings.Join(reasons, ", ")
}

func orDash(text string) string {
	if text == "" {
		return "-"
	}
	return record.Printable(text)
}
