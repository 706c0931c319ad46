package ledger

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"graphquota/internal/store/counter"
)

const (
	// MaxBacklog bounds the memory of the use that waits, in bytes.
	MaxBacklog = 64 << 20
	// rowBytes is what a waiting entry takes besides its names, and ruleBytes what a rule of its own adds.
	rowBytes, ruleBytes = 240, 160
	// maxSharedRules bounds the rules that entries share.
	maxSharedRules = 1024
)

// ErrRegroup says that nothing was written, because the store is not grouped as it was thought to be.
var ErrRegroup = errors.New("the store has turned out to be a cluster")

// Writer is the store that a [Backlog] writes to.
type Writer interface {
	// Group says which entries can be written in one step, and Server where a group is kept.
	Group(subject string) uint16
	Server(group uint16) string
	// Write adds all of the entries or none. It does nothing if the run has happened or been given up.
	Write(ctx context.Context, run Run, entries []counter.Entry) error
	// Outcome says what a run did, and gives it up if it has not happened yet.
	Outcome(ctx context.Context, run Run) (Outcome, error)
	Forget(ctx context.Context, run Run) error
}

// Outcome is what a run did.
type Outcome struct {
	// At is when it ran, in Unix microseconds, or zero if it never will.
	At int64
	// Refused lists the sets of charges that were not spent in full, with the role that did not fit.
	Refused map[int]counter.Role
}

// Doubt is a charge that a run may have spent, although its caller was told that the store had failed.
type Doubt struct {
	// Entry takes the charge back.
	counter.Entry
	// Set is the number of the charge's set within the run.
	Set  int          `json:"set"`
	Role counter.Role `json:"role"`
}

// spent reports whether the run made the charge.
func (o *Outcome) spent(d *Doubt) bool {
	role, refused := o.Refused[d.Set]
	return o.At > 0 && (!refused || role == counter.Shadow && d.Role == counter.Binding)
}

// Backlog keeps entries until the store has confirmed them, and writes each exactly once. It outlasts
// any one connection. Entries for the same count and period are added up while they wait, so an
// outage takes memory by the account and the day, and not by the request. Past MaxBacklog, use that
// needs another row is dropped and counted.
type Backlog struct {
	lanes    *lanes
	capacity int64
	// running ends when the backlog is closed.
	running context.Context
	stop    context.CancelFunc
	workers sync.WaitGroup

	mu      sync.Mutex
	writer  Writer
	groups  map[uint16]*group
	servers map[string]*server
	rules   map[counter.Rule]*counter.Rule
	ticking bool
	bytes   int64
	status  Status
}

// Status has the figures of a backlog.
type Status struct {
	// Pending counts the entries that the store has not confirmed.
	Pending int64 `json:"pending"`
	// Dropped counts the entries that found no room, since the process started.
	Dropped int64 `json:"dropped"`
	// Err is why the latest write failed. It is nil once nothing is pending.
	Err error `json:"-"`
}

// group is what waits for one part of the store. One worker at a time writes it, in this order.
type group struct {
	id     uint16
	doubts []doubtfulRun
	// sent is the start of sending, and has gone out as run.
	run     Run
	sent    int
	sending []*row
	rows    map[rowKey]*row
	// sendingDone and rowsDone are closed when those have been written.
	sendingDone, rowsDone chan struct{}
	// urgent says that someone waits for rows.
	queued, urgent bool
}

type doubtfulRun struct {
	run    Run
	doubts []Doubt
}

type row struct {
	counter.Entry
	bytes int64
}

// rowKey is equal for entries that can be added up.
type rowKey struct {
	rule, subject, token string
	day                  Day
	// start and limit are those of the month.
	start, limit int64
}

func keyOf(e *counter.Entry) rowKey {
	at := time.UnixMicro(e.At)
	key := rowKey{rule: e.Rule.ID, subject: e.Subject, token: e.Token, day: DayOf(at)}
	if e.Rule.Monthly() {
		start, _ := e.Rule.Calendar.Window(at)
		key.start, key.limit = start.Unix(), e.Rule.From(0).Limit
	}
	return key
}

// NewBacklog returns a backlog that writes nothing until Use is called.
func NewBacklog() *Backlog {
	b := &Backlog{
		lanes: newLanes(), capacity: MaxBacklog,
		groups: map[uint16]*group{}, servers: map[string]*server{}, rules: map[counter.Rule]*counter.Rule{},
	}
	b.running, b.stop = context.WithCancel(context.Background())
	return b
}

// Use says where entries go from now on, including those that are waiting.
func (b *Backlog) Use(w Writer) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.writer = w
}

// Status returns the backlog's figures.
func (b *Backlog) Status() Status {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.status
}

// Add keeps entries, which are written within a second if the store answers.
func (b *Backlog) Add(entries ...counter.Entry) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, e := range entries {
		b.addLocked(e)
	}
}

// AddNow keeps entries and starts to write them. It returns a channel for each, which is closed when
// the store has confirmed that entry.
func (b *Backlog) AddNow(entries ...counter.Entry) (written []<-chan struct{}) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, e := range entries {
		if g := b.addLocked(e); g != nil {
			written, g.urgent = append(written, g.rowsDone), true
			b.enqueueLocked(g)
		}
	}
	return written
}

// addLocked returns the entry's group, unless there is nothing to write.
func (b *Backlog) addLocked(e counter.Entry) *group {
	if e.Empty() {
		return nil
	}
	if b.bytes > b.capacity/4 {
		// A token keeps a row for one request. It only guards against a repeated call, so it gives way.
		e.Token = ""
	}
	key := keyOf(&e)
	g := b.groupLocked(b.writer.Group(e.Subject))
	if known := g.rows[key]; known != nil {
		if e.Token == "" {
			known.At, known.Included = max(known.At, e.At), counter.Sum(known.Included, e.Included)
			known.Amount, known.Cost, known.Refused = counter.Sum(known.Amount, e.Amount), counter.Sum(known.Cost, e.Cost), counter.Sum(known.Refused, e.Refused)
		}
		return g
	}
	size := b.own(&e)
	if b.bytes+size > b.capacity {
		b.status.Dropped++
		return nil
	}
	if g.rows == nil {
		g.rows, g.rowsDone = map[rowKey]*row{}, make(chan struct{})
	}
	key.subject, key.token = e.Subject, e.Token
	g.rows[key] = &row{e, size}
	b.bytes, b.status.Pending = b.bytes+size, b.status.Pending+1
	return g
}

// own copies what an entry points to, since its maker may reuse that memory, and returns the entry's size.
func (b *Backlog) own(e *counter.Entry) int64 {
	size := rowBytes + len(e.Subject) + len(e.Account) + len(e.Token)
	e.Subject, e.Account, e.Token = strings.Clone(e.Subject), strings.Clone(e.Account), strings.Clone(e.Token)
	if shared := b.rules[*e.Rule]; shared != nil {
		e.Rule = shared
	} else if e.Rule = new(*e.Rule); len(b.rules) < maxSharedRules {
		b.rules[*e.Rule] = e.Rule
	} else {
		size += ruleBytes
	}
	return int64(size)
}

func (b *Backlog) groupLocked(id uint16) *group {
	g := b.groups[id]
	if g == nil {
		g = &group{id: id}
		b.groups[id] = g
	}
	b.startTickingLocked()
	return g
}

// Begin names a run that will write to the ledger by another way. It needs one call of End or Doubt.
func (b *Backlog) Begin(group uint16) Run { return b.lanes.begin(group) }

// End says that the store has answered a run.
func (b *Backlog) End(run Run, now time.Time) {
	b.lanes.end(run, now)
	if run.Number == 1 {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.startTickingLocked()
	}
}

// Doubt says that a run has gone unanswered. What it turns out to have spent is taken back.
func (b *Backlog) Doubt(run Run, doubts []Doubt) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.bytes > b.capacity*9/8 {
		b.status.Dropped += int64(len(doubts))
		return
	}
	for i := range doubts {
		b.own(&doubts[i].Entry)
	}
	run.inDoubt = true
	g := b.groupLocked(run.Group)
	g.doubts = append(g.doubts, doubtfulRun{run, doubts})
	b.bytes, b.status.Pending = b.bytes+rowBytes*int64(len(doubts)), b.status.Pending+int64(len(doubts))
}
