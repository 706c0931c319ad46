package bearer

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"graphquota/internal/caller"
)

const (
	maxKeySetSize = 1 << 20
	fetchTimeout  = 3 * time.Second
	// refreshEvery is how soon a withdrawn key stops working.
	refreshEvery = time.Minute
	// refreshGap is the least time between the fetches from a URL that tokens prompt, however many key ids
	// clients invent. A failed fetch is tried again after the same time.
	refreshGap = 5 * time.Second
)

// keySet is one version of a source's keys.
type keySet struct {
	text []byte
	keys []Key
}

// source keeps the keys of one URL or file, with at most one fetch under way.
type source struct {
	// location is empty for a secret, which is never fetched.
	location string
	current  atomic.Pointer[keySet]

	mu sync.Mutex
	// running is the fetch under way, if any, and last the one before it.
	running *fetch
	last    fetch
	// prompted is when a token last started a fetch.
	prompted time.Time
}

type fetch struct {
	started time.Time
	// err is set before done is closed.
	done chan struct{}
	err  error
}

// refresh fetches the keys, or joins the fetch under way. If that fails, the old keys stay.
func (s *source) refresh(ctx context.Context) error {
	s.mu.Lock()
	f := s.startLocked(ctx)
	s.mu.Unlock()
	select {
	case <-f.done:
		return f.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// prompt is for a token that no key verifies, and that was first seen at the given time. If a fetch that
// began after that has ended, looked is true. Otherwise done is closed when the next fetch ends, or is
// nil if it is too soon for another.
func (s *source) prompt(ctx context.Context, seen time.Time) (done <-chan struct{}, looked bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.location == "" || s.last.started.After(seen):
		return nil, true
	case s.running != nil:
	case caller.IsRemote(s.location) && time.Since(s.prompted) < refreshGap:
		return nil, false
	default:
		s.prompted = time.Now()
	}
	return s.startLocked(ctx).done, false
}

func (s *source) startLocked(ctx context.Context) *fetch {
	if s.running == nil {
		f := &fetch{started: time.Now(), done: make(chan struct{})}
		s.running = f
		go func() {
			// Others may be waiting, so the fetch outlives the call that started it.
			f.err = s.load(context.WithoutCancel(ctx))
			s.mu.Lock()
			s.running, s.last = nil, *f
			s.mu.Unlock()
			close(f.done)
		}()
	}
	return s.running
}

func (s *source) keepFresh(ctx context.Context, logger *slog.Logger) {
	for failing := s.current.Load() == nil; ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(refreshGap):
		}
		err := s.lastFetch().err
		if err != nil || time.Since(s.lastFetch().started) >= refreshEvery {
			err = s.refresh(ctx)
		}
		if err != nil && !failing && ctx.Err() == nil {
			logger.Error("cannot refresh callers.jwt.jwks; keeping the keys that we have", "error", err)
		} else if err == nil && failing {
			logger.Info("fetched callers.jwt.jwks")
		}
		failing = err != nil
	}
}

func (s *source) lastFetch() fetch {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.last
}

// load keeps the current version if the text is the same, and with it the tokens that it has verified.
func (s *source) load(ctx context.Context) error {
	text, err := read(ctx, s.location)
	if current := s.current.Load(); err != nil || current != nil && bytes.Equal(text, current.text) {
		return err
	}
	keys, err := parseKeys(text, caller.IsRemote(s.location))
	if err != nil {
		return fmt.Errorf("%s: %w", s.location, err)
	}
	s.current.Store(&keySet{text, keys})
	return nil
}

// ReadKeys returns the signing keys in a file.
func ReadKeys(path string) ([]Key, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return parseKeys(text, false)
}

func read(ctx context.Context, location string) ([]byte, error) {
	if !caller.IsRemote(location) {
		return os.ReadFile(location)
	}
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, location, nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s answered %s", location, response.Status)
	}
	return io.ReadAll(http.MaxBytesReader(nil, response.Body, maxKeySetSize))
}
