package adapt

import (
	"sync"
	"sync/atomic"
	"time"

	"graphquota/internal/caller"
	"graphquota/internal/policy"
)

// report is what one replica has seen since its last report. Times are Unix microseconds on its clock.
type report struct {
	Replica string `json:"replica"`
	Time    int64  `json:"time"`
	// Gap is true if the ends of some fetches may be missing, after a lost report or a reload.
	Gap      bool      `json:"gap,omitempty"`
	Sections []section `json:"sections,omitempty"`
}

// section is the part of a report that is about one factor. It has the policy's terms, since the judge may
// have another policy during a rollout.
type section struct {
	Key
	Latency  time.Duration `json:"latency"`
	Failures int64         `json:"failures"`
	Floor    int64         `json:"floor"`
	Refused  bool          `json:"refused,omitempty"`
	Cells    []cell        `json:"cells,omitempty"`
}

// cell is about the fetches of one member that began in one slot of time.
type cell struct {
	place
	tally
}

type place struct {
	// Slot is the slot's start.
	Slot   int64  `json:"s"`
	Member uint16 `json:"m"`
}

// tally counts fetches. Good, Failed and Withdrawn ones ended within the latency, and Late ones after it.
type tally struct {
	Began     int64 `json:"b,omitempty"`
	Good      int64 `json:"g,omitempty"`
	Failed    int64 `json:"f,omitempty"`
	Withdrawn int64 `json:"w,omitempty"`
	Late      int64 `json:"l,omitempty"`
	// Took is the sum for the good ones, in microseconds.
	Took int64 `json:"t,omitempty"`
}

func (t tally) plus(o tally) tally {
	return tally{t.Began + o.Began, t.Good + o.Good, t.Failed + o.Failed, t.Withdrawn + o.Withdrawn, t.Late + o.Late, t.Took + o.Took}
}

// slotWidth keeps the slots that await their outcomes to about ten. It is in microseconds.
func slotWidth(latency time.Duration) int64 {
	return max(100*time.Millisecond, latency/10).Microseconds()
}

// watch is one factor on one replica, and the counts for its next report.
type watch struct {
	terms
	status  atomic.Pointer[Status]
	refused atomic.Bool
	// logged is the factor that the log last gave, and loggedAt when. Only Tick uses them.
	logged   int64
	loggedAt time.Time

	mu    sync.Mutex
	cells map[place]tally
}

func newWatch(key Key, t terms) *watch {
	w := &watch{terms: t, logged: whole, cells: map[place]tally{}}
	w.status.Store(&Status{Key: key, Factor: whole})
	return w
}

// under returns a watch with the same factor under other terms.
func (w *watch) under(t terms) *watch {
	if w.terms == t {
		return w
	}
	status := *w.status.Load()
	next := newWatch(status.Key, t)
	next.adopt(status)
	return next
}

// adopt keeps a factor within what this replica's policy allows, whatever the store has said.
func (w *watch) adopt(status Status) {
	status.Factor = min(max(status.Factor, w.Floor), whole)
	w.status.Store(&status)
}

func (w *watch) count(who *caller.Caller, began time.Time, t tally) {
	slot := began.UnixMicro()
	if slot < w.since.UnixMicro() {
		return // Its beginning was not counted under these terms.
	}
	at := place{slot - slot%slotWidth(w.Latency), memberOf(who)}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.cells[at] = w.cells[at].plus(t)
}

// addTo moves the counts to a report.
func (w *watch) addTo(r *report) {
	s := section{Key: w.status.Load().Key, Latency: w.Latency, Failures: w.Failures, Floor: w.Floor, Refused: w.refused.Swap(false)}
	w.mu.Lock()
	cells := w.cells
	w.cells = map[place]tally{}
	w.mu.Unlock()
	for at, t := range cells {
		s.Cells = append(s.Cells, cell{at, t})
	}
	if s.Refused || len(s.Cells) > 0 || w.status.Load().Factor < whole {
		r.Sections = append(r.Sections, s)
	}
}

func (s *section) terms() policy.Adapt {
	return policy.Adapt{Latency: s.Latency, Failures: s.Failures, Floor: s.Floor}
}
