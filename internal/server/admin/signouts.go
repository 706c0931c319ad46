package admin

import (
	"context"
	_ "embed" // The script is embedded.
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"graphquota/internal/accounts/remote"
	"graphquota/internal/caller"
	"graphquota/internal/store/valkey"
	"graphquota/internal/store/valkey/transport"
)

const (
	// SessionLength is how long a session of the console lasts.
	SessionLength = 12 * time.Hour
	// keptSignOuts is how many of one operator's sign-outs are kept. One that is dropped for room stays
	// ended, together with all of that operator's sessions that are older.
	keptSignOuts = 100
	// shareSignOutsEvery leaves room for a call that takes shareTimeout within two seconds.
	shareSignOutsEvery, shareTimeout = 500 * time.Millisecond, time.Second
)

var (
	//go:embed signouts.lua
	signOutsSource string
	signOutsScript = transport.NewScript(signOutsSource)
)

// Session names one sign-in to the console.
type Session struct {
	Operator, ID string
	Expires      time.Time
}

// entry is "OPERATOR EXPIRY ID", which sorts by operator and then by age. It is part of the stored format.
func (s *Session) entry() string {
	return fmt.Sprintf("%s %012d %s", caller.Digest(s.Operator), s.Expires.Unix(), s.ID)
}

func operatorOfEntry(entry string) string {
	operator, _, _ := strings.Cut(entry, " ")
	return operator + " "
}

// SignOuts is the sessions that have ended early. Each replica holds them all, and gives the store those
// that it lacks, so they outlast a store that goes back in time. The zero value shares nothing. It is safe
// for concurrent use.
type SignOuts struct {
	// store and loaded are set by Share. loaded is closed after the first attempt to read the store.
	store  func() *valkey.Store
	loaded chan struct{}

	mu sync.Mutex
	// entries is sorted.
	entries []string
}

// Share keeps the sign-outs in step with whatever store there is, until ctx ends. Call it before the other methods.
func (s *SignOuts) Share(ctx context.Context, store func() *valkey.Store, logger *slog.Logger) {
	s.store, s.loaded = store, make(chan struct{})
	go func() {
		warning, markLoaded := rate.Sometimes{Interval: time.Minute}, sync.OnceFunc(func() { close(s.loaded) })
		for ticks := time.Tick(shareSignOutsEvery); ctx.Err() == nil; <-ticks {
			if err := s.exchange(ctx, time.Now()); err != nil && ctx.Err() == nil {
				warning.Do(func() { logger.Warn("cannot share the console's sign-outs", "error", err) })
			}
			markLoaded()
		}
		markLoaded()
	}()
}

// End ends a session. After an error, the other replicas learn of it when the store is back.
func (s *SignOuts) End(ctx context.Context, now time.Time, session Session) error {
	s.merge(now, []string{session.entry()})
	return s.exchange(context.WithoutCancel(ctx), now)
}

// Ended reports whether a session that has not expired has been ended.
func (s *SignOuts) Ended(session Session) bool {
	if s.loaded != nil {
		<-s.loaded
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	entry := session.entry()
	at, found := slices.BinarySearch(s.entries, entry)
	last := at + keptSignOuts - 1
	return found || last < len(s.entries) && strings.HasPrefix(s.entries[last], operatorOfEntry(entry))
}

// merge adds entries, drops those that have expired or have no room, and returns all that are left.
func (s *SignOuts) merge(now time.Time, more []string) (kept []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	all := slices.Compact(slices.Sorted(slices.Values(slices.Concat(s.entries, more))))
	// The margin is for a replica whose clock is behind.
	expired := fmt.Sprintf("%012d", now.Add(-time.Hour).Unix())
	for i, entry := range all {
		operator, next := operatorOfEntry(entry), i+keptSignOuts
		if strings.TrimPrefix(entry, operator) > expired && (next >= len(all) || !strings.HasPrefix(all[next], operator)) {
			kept = append(kept, entry)
		}
	}
	s.entries = kept
	return kept
}

func (s *SignOuts) exchange(ctx context.Context, now time.Time) error {
	if s.store == nil {
		return nil
	}
	store := s.store()
	if store == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, shareTimeout)
	defer cancel()
	key := store.Key("console", ".sign-outs")
	stored, err := remote.Strings(store.Do(ctx, key, "zrangebylex", key, "-", "+"))
	if err != nil {
		return err
	}
	kept := s.merge(now, stored)
	add, remove := without(kept, stored), without(stored, kept)
	if len(add)+len(remove) > 0 {
		expiry := strconv.FormatInt(now.Add(2*SessionLength).UnixMilli(), 10)
		_, err = store.Run(ctx, signOutsScript, []string{key}, slices.Concat([]string{expiry, strconv.Itoa(len(add))}, add, remove)...)
	}
	return err
}

// without returns the entries that are not in a sorted list.
func without(entries, sorted []string) []string {
	return slices.DeleteFunc(slices.Clone(entries), func(entry string) bool {
		_, found := slices.BinarySearch(sorted, entry)
		return found
	})
}
