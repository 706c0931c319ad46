package sidecar

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"graphquota/internal/accounts/remote"
	"graphquota/internal/policy"
	"graphquota/internal/store/valkey"
)

const (
	// restartAlertLasts is how long counts that have started afresh are reported.
	restartAlertLasts = 15 * time.Minute
	// countsKeptFor is how long the store remembers a policy's counts.
	countsKeptFor = 400 * 24 * time.Hour
)

// succession tells each policy which counts the one before it had. After a start, the store knows that.
type succession struct {
	// before belongs to the goroutine that installs policies, and stored is how it hears from the store.
	before []policy.Count
	stored chan []policy.Count
	// latest is what the policy in force has.
	latest atomic.Pointer[installedCounts]
}

type installedCounts struct {
	counts []policy.Count
	// billed is true if the store has months or grants, which an edit could lose.
	billed bool
	// restarted names the counts that started afresh at restartedAt.
	restarted   string
	restartedAt time.Time
}

// follow prepares a policy that is about to be put in force.
func (s *succession) follow(p *policy.Policy) {
	counts, restarted := p.Succeed(s.before)
	billed := p.Accounts.Grants || p.Accounts.Records || slices.ContainsFunc(counts, func(c policy.Count) bool { return c.ID != "" })
	next := &installedCounts{counts, billed, strings.Join(restarted, "; "), time.Now()}
	if last := s.latest.Load(); restarted == nil && last != nil {
		next.restarted, next.restartedAt = last.restarted, last.restartedAt
	}
	s.before = counts
	s.latest.Store(next)
}

func (s *succession) problem(now time.Time) error {
	if latest := s.latest.Load(); latest.restarted != "" && now.Sub(latest.restartedAt) < restartAlertLasts {
		return errors.New(latest.restarted)
	}
	return nil
}

// shareCounts reads the counts of the last policy from the store, and from then on writes those of each
// new one, until ctx ends. A call that fails is made again a second later.
func (s *sidecar) shareCounts(ctx context.Context) {
	var shared *installedCounts
	for ticks := time.Tick(time.Second); ctx.Err() == nil; {
		if latest, commands := s.succession.latest.Load(), s.shared.Commands(); latest != shared && latest.billed && commands != nil {
			if s.succession.exchange(ctx, commands, latest, shared == nil) == nil {
				shared = latest
			}
		}
		select {
		case <-ctx.Done():
		case <-ticks:
		}
	}
}

// exchange writes the counts, unless this is the first time and the store has others. The policy is then
// loaded again as their successor.
func (s *succession) exchange(ctx context.Context, commands *valkey.Store, latest *installedCounts, first bool) error {
	key := commands.Key("policy", ".counts")
	text, err := json.Marshal(latest.counts)
	if err != nil {
		return err
	}
	if first {
		values, err := remote.Strings(commands.Do(ctx, key, "mget", key))
		if err != nil {
			return err
		}
		var stored []policy.Count
		if len(values) == 1 && values[0] != string(text) && json.Unmarshal([]byte(values[0]), &stored) == nil {
			select {
			case s.stored <- stored:
			case <-ctx.Done():
			}
			return nil
		}
	}
	_, err = commands.Do(ctx, key, "set", key, string(text), "px", strconv.FormatInt(countsKeptFor.Milliseconds(), 10))
	return err
}
