package mirror

import (
	"cmp"
	"context"
	_ "embed" // The scripts are embedded.
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"graphquota/internal/accounts/remote"
	"graphquota/internal/store/valkey"
	"graphquota/internal/store/valkey/transport"
)

var (
	//go:embed common.lua
	commonSource string
	//go:embed write.lua
	writeSource string
	//go:embed changes.lua
	changesSource string

	writeScript = transport.NewScript("#!lua\n" + commonSource + writeSource)
	// removeScript also runs on a store that is out of memory.
	removeScript  = transport.NewScript("#!lua flags=allow-oom\n" + commonSource + writeSource)
	changesScript = transport.NewScript(commonSource + changesSource)
)

// fullFor is how long a store counts as full after it has refused a write, so that removals go on freeing
// memory once they have made a little room.
const fullFor = time.Hour

// Shared is the Backend in Valkey or Redis. Its keys are in one slot, and none of them expires.
type Shared struct {
	// MaxAudit and RemovalsKeptFor start as the constants of those names.
	MaxAudit        int
	RemovalsKeptFor time.Duration

	commands *valkey.Store
	// refusedAt is when the store last was out of memory, in Unix seconds.
	refusedAt atomic.Int64
}

// NewShared returns the Backend that all replicas of a store share.
func NewShared(commands *valkey.Store) *Shared {
	return &Shared{commands: commands, MaxAudit: MaxAudit, RemovalsKeptFor: RemovalsKeptFor}
}

// Keys lists the keys that the scripts use for a collection, as common.lua names them.
func (s *Shared) Keys(collection string) (keys []string) {
	for _, name := range []string{".state", ".bodies", ".versions", ".removed", ".put-back"} {
		keys = append(keys, s.key(collection+name))
	}
	return append(keys, s.auditKeys()...)
}

func (s *Shared) auditKeys() []string { return []string{s.key(".audit"), s.key(".audit-bulk")} }

func (s *Shared) key(name string) string { return s.commands.Key("grants", name) }

func decimal(n int64) string { return strconv.FormatInt(n, 10) }

func (s *Shared) write(ctx context.Context, collection string, b batch) error {
	run := func(script *transport.Script) error {
		full, readAt := time.Since(time.Unix(s.refusedAt.Load(), 0)) < fullFor, ""
		if b.readAt != nil {
			readAt = decimal(*b.readAt)
		}
		args := []string{
			strconv.Itoa(s.MaxAudit), decimal(s.RemovalsKeptFor.Microseconds()), decimal(maxRemovals),
			strconv.FormatBool(full), strconv.FormatBool(b.bulk), readAt,
		}
		for _, w := range b.writes {
			args = append(args, w.id, w.body, decimal(w.version), w.entry)
		}
		reply, err := s.commands.Run(ctx, script, s.Keys(collection), args...)
		if reply == "overtaken" {
			return errOvertaken
		}
		return err
	}
	err := run(writeScript)
	if err == nil || errors.Is(err, errOvertaken) || transport.Reason(err) != "oom" {
		return err
	}
	s.refusedAt.Store(time.Now().Unix())
	if slices.ContainsFunc(b.writes, func(w write) bool { return w.body != "" || w.id == "" }) {
		return err
	}
	return run(removeScript)
}

func (s *Shared) changes(ctx context.Context, collection string, after int64) (changePage, error) {
	var page changePage
	reply, err := remote.Strings(s.commands.Run(ctx, changesScript, s.Keys(collection), decimal(after), strconv.Itoa(ReadSize)))
	if err != nil {
		return page, err
	}
	if _, err := fmt.Sscan(reply[0], &page.next, &page.more, &page.latest, &page.forgotten, &page.checksum); err != nil {
		return page, fmt.Errorf("the stored state cannot be read: %w", err)
	}
	for fields := range slices.Chunk(reply[1:], 4) {
		// A score may be spelled with an exponent.
		position, badPosition := strconv.ParseFloat(fields[1], 64)
		version, badVersion := strconv.ParseFloat(cmp.Or(fields[2], fields[1]), 64)
		if err := cmp.Or(badPosition, badVersion); err != nil {
			return page, fmt.Errorf("the version of %q cannot be read: %w", fields[0], err)
		}
		c := change{id: fields[0], body: fields[3], position: int64(position), version: int64(version), present: fields[3] != ""}
		page.changes = append(page.changes, c)
	}
	return page, nil
}

// Entries implements Backend.
func (s *Shared) Entries(ctx context.Context, before int64) ([]StoredEntry, error) {
	var entries []StoredEntry
	for _, key := range s.auditKeys() {
		members, err := remote.Strings(s.commands.Do(ctx, key, "zrevrangebyscore", key, "("+decimal(before), "-inf", "limit", "0", strconv.Itoa(BatchSize)))
		if err != nil {
			return nil, err
		}
		for _, member := range members {
			text, body, _ := strings.Cut(member, " ")
			version, err := strconv.ParseInt(text, 10, 64)
			if err != nil {
				return nil, fmt.Errorf("the audit log cannot be read: %w", err)
			}
			entries = append(entries, StoredEntry{version, body})
		}
	}
	return newestOf(entries), nil
}
