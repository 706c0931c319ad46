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
	//go:embed estimates.lua
	estimatesSource string

	// A store that is out of memory takes no event, but goes on emptying its queues.
	addScript       = transport.NewScript("#!lua\n" + queueSource)
	queueScript     = transport.NewScript("#!lua flags=allow-oom\n" + queueSource)
	estimatesScript = transport.NewScript(estimatesSource)
)

// shared is the Backend in Valkey or Redis. Its keys are in one slot.
type shared struct {
	commands *valkey.Store
	capacity int
}

// NewShared returns the Backend that all replicas of a store share.
func NewShared(commands *valkey.Store) Backend { return &shared{commands, maxQueued} }

func (s *shared) key(name string) string { return s.commands.Key("events", "."+name) }

func (s *shared) queueKeys() []string {
	return []string{s.key("due"), s.key("failed"), s.key("bodies")}
}

func millis(t time.Time) string { return strconv.FormatInt(t.UnixMilli(), 10) }

func (s *shared) add(ctx context.Context, now time.Time, events []event) (int, error) {
	keys, args := s.queueKeys(), []string{"add", millis(now), strconv.Itoa(s.capacity)}
	for _, e := range events {
		remember := max(e.repeatsUntil.Sub(now), rememberedAfterWindow)
		keys, args = append(keys, s.key(e.id)), append(args, e.id, e.body, strconv.FormatInt(remember.Milliseconds(), 10))
	}
	reply, err := s.commands.Run(ctx, addScript, keys, args...)
	dropped, _ := reply.(int64)
	return int(dropped), err
}

func (s *shared) claim(ctx context.Context, queue Queue, now, until time.Time, n int) ([]event, int64, error) {
	reply, err := remote.Strings(s.commands.Run(ctx, queueScript, s.queueKeys(),
		"claim", strconv.Itoa(int(queue)), millis(now), millis(until), strconv.Itoa(n)))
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

func (s *shared) finish(ctx context.Context, id string, retryAt time.Time) error {
	var retry string
	if !retryAt.IsZero() {
		retry = millis(retryAt)
	}
	_, err := s.commands.Run(ctx, queueScript, s.queueKeys(), "finish", id, retry)
	return err
}

func (s *shared) exchange(ctx context.Context, replica, report string, others bool) ([]string, error) {
	return remote.Strings(s.commands.Run(ctx, estimatesScript, []string{s.key("reporters"), s.key("estimates")},
		replica, report, strconv.Itoa(int(reportsHoldFor.Seconds())), strconv.FormatBool(others)))
}

func (s *shared) noteReset(ctx context.Context, now time.Time, name string, until time.Time) error {
	keep := max(until.Sub(now), rememberedAfterWindow)
	_, err := s.commands.Do(ctx, s.key(name), "set", s.key(name), strconv.FormatInt(now.UnixMicro(), 10), "px", strconv.FormatInt(keep.Milliseconds(), 10))
	return err
}

func (s *shared) resets(ctx context.Context, names []string) ([]int64, error) {
	command := []string{"mget"}
	for _, name := range names {
		command = append(command, s.key(name))
	}
	values, err := remote.Strings(s.commands.Do(ctx, command[1], command...))
	times := make([]int64, len(values))
	for i, value := range values {
		times[i], _ = strconv.ParseInt(value, 10, 64) // A count that was never reset has no value.
	}
	return times, err
}
