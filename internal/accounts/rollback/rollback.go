// Package rollback notices when the store goes back in time: after a failover, a restore or a restart
// that lost data.
//
// Each replica keeps moving a mark of its own on every primary. If a mark that the store had confirmed is
// gone, so is whatever was written after the newest mark that is left.
package rollback

import (
	"context"
	"crypto/rand"
	_ "embed" // The script is embedded.
	"errors"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"graphquota/internal/accounts/remote"
	"graphquota/internal/store/valkey"
	"graphquota/internal/store/valkey/transport"
)

const (
	// maxMarks bounds the marks on one primary. Those of replicas that have stopped go first.
	maxMarks = 2000
	keepFor  = 400 * 24 * time.Hour
)

var (
	//go:embed mark.lua
	markSource string
	markScript = transport.NewScript(markSource)
)

// Span is a time whose writes were lost, by the store's clock. From is the start of 1970 if all were.
type Span struct{ From, To time.Time }

// Watch is one replica's marks in one store. Its zero value is ready, and it is safe for concurrent use.
type Watch struct {
	mu sync.Mutex
	// marks has the mark under each hash tag.
	marks map[string]*mark
}

// mark is empty until it has been written. time is the last that the store confirmed.
type mark struct{ name, time string }

// Check moves the marks, and returns the spans that the store has lost since the last call. A primary that
// does not answer is an error, and does not hold back the spans of the others.
func (w *Watch) Check(ctx context.Context, store *valkey.Store) ([]Span, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.marks == nil {
		w.marks = map[string]*mark{}
	}
	// A mark stays in use when its slot moves, since it may not have been checked since a loss.
	for _, tag := range store.TagOfEachPrimary() {
		if w.marks[tag] == nil {
			w.marks[tag] = new(mark)
		}
	}
	tags := slices.Collect(maps.Keys(w.marks))
	spans, failures := make([]Span, len(tags)), make([]error, len(tags))
	var all sync.WaitGroup
	for i, tag := range tags {
		all.Go(func() { spans[i], failures[i] = w.marks[tag].move(ctx, store, store.Key(tag, ".marks")) })
	}
	all.Wait()
	return slices.DeleteFunc(spans, func(s Span) bool { return s.To.IsZero() }), errors.Join(failures...)
}

func (m *mark) move(ctx context.Context, store *valkey.Store, key string) (lost Span, err error) {
	if m.name == "" {
		m.name = rand.Text()[:12]
	}
	times, err := remote.Strings(store.Run(ctx, markScript, []string{key},
		m.name, m.time, strconv.Itoa(maxMarks), strconv.FormatInt(keepFor.Milliseconds(), 10)))
	if err != nil {
		return Span{}, err
	}
	if len(times) == 1 {
		m.time = times[0]
		return Span{}, nil
	}
	// The old mark stays where it is, so that the other replicas find the same span.
	*m = mark{}
	return Span{From: parseTime(times[1]), To: parseTime(times[0])}, nil
}

// parseTime reads a damaged mark as the start of 1970.
func parseTime(text string) time.Time {
	micros, _ := strconv.ParseInt(text, 10, 64)
	return time.UnixMicro(micros).UTC()
}
