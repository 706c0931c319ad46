package events

import (
	"context"
	_ "embed" // The script is embedded.
	"slices"
	"strconv"
	"time"

	"graphquota/internal/accounts/remote"
	"graphquota/internal/store/valkey"
	"graphquota/internal/store/valkey/transport"
)

var (
	//go:embed queue.lua
	queueSource string
	queueScript = transport.NewScript(queueSource)
)

// shared is the Backend in Valkey or Redis. Its keys are in one slot.
type shared struct {
	commands *valkey.Store
	capacity int
}

// NewShared returns the Backend that all replicas of a store share.
func NewShared(commands *valkey.Store) Backend { return &shared{commands, maxQueued} }

func (s *shared) key(name string) string { return s.commands.Key("events", "."+name) }

func (s *shared) queueKeys() []string { return []string{s.key("due"), s.key("bodies")} }

func millis(t time.Time) string { return strconv.FormatInt(t.UnixMilli(), 10) }

func (s *shared) add(ctx context.Context, now time.Time, events []event) (int, error) {
	keys, args := s.queueKeys(), []string{"add", millis(now), strconv.Itoa(s.capacity)}
	for _, e := range events {
		remember := max(e.repeatsUntil.Sub(now), rememberedAfterWindow)
		keys, args = append(keys, s.key(e.id)), append(args, e.id, e.body, strconv.FormatInt(remember.Milliseconds(), 10))
	}
	reply, err := s.commands.Run(ctx, queueScript, keys, args...)
	dropped, _ := reply.(int64)
	return int(dropped), err
}

func (s *shared) claim(ctx context.Context, now, until time.Time, n int) ([]event, int64, error) {
	reply, err := remote.Strings(s.commands.Run(ctx, queueScript, s.queueKeys(), "claim", millis(now), millis(until), strconv.Itoa(n)))
	if err != nil {
		return nil, 0, err
	}
	var events []event
	for pair := range slices.Chunk(reply[1:], 2) {
		events = append(events, event{id: pair[0], body: pair[1]})
	}
	queued, err := strconv.ParseInt(reply[0], 10, 64)
	return events, queued, err
}

func (s *shared) finish(ctx context.Context, outcomes []outcome) error {
	args := []string{"finish"}
	for _, o := range outcomes {
		var retry string
		if !o.retryAt.IsZero() {
			retry = millis(o.retryAt)
		}
		args = append(args, o.id, retry)
	}
	_, err := s.commands.Run(ctx, queueScript, s.queueKeys(), args...)
	return err
}
