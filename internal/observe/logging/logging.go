// Package logging writes the log in the background, so that a reader that is slow, stuck or gone
// never delays a call or the shutdown.
package logging

import (
	"context"
	"io"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"
)

// maxQueued is the most bytes that wait to be written. A line that does not fit is dropped whole,
// unless it is the only one.
const maxQueued = 1 << 20

// Options choose the format of the lines, and the lowest level that is logged.
type Options struct {
	JSON  bool
	Level slog.Level
}

// Log is a bounded queue of lines in front of a writer. It is safe for concurrent use.
type Log struct {
	out    io.Writer
	logger *slog.Logger
	// direct writes to out without the queue. Only the background goroutine uses it.
	direct slog.Handler

	dropped atomic.Uint64
	stuck   atomic.Bool
	// wake tells the background goroutine that there is work, and done that it has ended.
	wake, done chan struct{}

	mu     sync.Mutex
	lines  []string
	queued int
	closed bool
}

// New starts a log that writes to out. The caller must Close it.
func New(out io.Writer, options Options) *Log {
	l := &Log{out: out, direct: newHandler(out, options), wake: make(chan struct{}, 1), done: make(chan struct{})}
	l.logger = slog.New(newHandler(l, options))
	go l.run()
	return l
}

func newHandler(out io.Writer, options Options) slog.Handler {
	if options.JSON {
		return slog.NewJSONHandler(out, &slog.HandlerOptions{Level: options.Level})
	}
	return slog.NewTextHandler(out, &slog.HandlerOptions{Level: options.Level})
}

// Logger returns the logger whose lines go through the queue.
func (l *Log) Logger() *slog.Logger { return l.logger }

// Dropped counts the lines that did not fit in the queue, or that the writer refused.
func (l *Log) Dropped() uint64 { return l.dropped.Load() }

// Write queues one line. It never waits for the writer, and never fails.
func (l *Log) Write(line []byte) (int, error) {
	l.mu.Lock()
	if l.closed || l.queued > 0 && l.queued+len(line) > maxQueued {
		l.dropped.Add(1)
	} else {
		l.lines = append(l.lines, string(line))
		l.queued += len(line)
	}
	l.mu.Unlock()
	l.signal()
	return len(line), nil
}

// Await waits until the queued lines are written. If the writer takes none for as long as patience, it
// gives up, and never waits again.
func (l *Log) Await(patience time.Duration) {
	for last, since := -1, time.Now(); !l.stuck.Load(); time.Sleep(time.Millisecond) {
		l.mu.Lock()
		queued := l.queued
		l.mu.Unlock()
		if queued == 0 {
			return
		} else if queued != last {
			last, since = queued, time.Now()
		}
		l.stuck.Store(time.Since(since) > patience)
	}
}

// Close waits until the queued lines are written, or for timeout if that is sooner. Later lines
// are dropped.
func (l *Log) Close(timeout time.Duration) {
	l.mu.Lock()
	l.closed = true
	l.mu.Unlock()
	l.signal()
	select {
	case <-l.done:
	case <-time.After(timeout):
	}
}

func (l *Log) signal() {
	select {
	case l.wake <- struct{}{}:
	default:
	}
}

// run writes the queued lines until the log is closed. After each batch it says how many lines
// were dropped since it last said so.
func (l *Log) run() {
	defer close(l.done)
	var announced uint64
	for range l.wake {
		l.mu.Lock()
		lines, closed := l.lines, l.closed
		l.lines = nil
		l.mu.Unlock()

		for _, line := range lines {
			if _, err := io.WriteString(l.out, line); err != nil {
				l.dropped.Add(1)
			}
			l.mu.Lock()
			l.queued -= len(line)
			l.mu.Unlock()
		}
		if dropped := l.Dropped(); dropped > announced && l.announce(dropped-announced) == nil {
			announced = dropped
		}
		if closed {
			return
		}
	}
}

// announce writes the notice of a gap in the log, whatever the level.
func (l *Log) announce(dropped uint64) error {
	notice := slog.NewRecord(time.Now(), slog.LevelWarn, "log lines were dropped, because the log was not being read", 0)
	notice.AddAttrs(slog.Uint64("lines", dropped))
	return l.direct.Handle(context.Background(), notice)
}
