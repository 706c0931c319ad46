package grants

import (
	"cmp"
	"context"
	_ "embed" // The scripts are embedded.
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

// shared is the Backend in Valkey or Redis. Its keys are in one slot, and none of them expires.
type shared struct {
	commands        *valkey.Store
	keys            []string
	auditKey        string
	maxAudit        int
	removalsKeptFor time.Duration
	// refusedAt is when the store last was out of memory, in Unix seconds.
	refusedAt atomic.Int64
}

// NewShared returns the Backend that all replicas of a store share.
func NewShared(commands *valkey.Store) Backend {
	s := &shared{commands: commands, maxAudit: MaxAudit, removalsKeptFor: removalsKeptFor}
	for _, name := range []string{".state", ".bodies", ".versions", ".removed", ".audit", ".put-back"} {
		s.keys = append(s.keys, commands.Key("grants", name))
	}
	s.auditKey = commands.Key("grants", ".audit")
	return s
}

func decimal(n int64) string { return strconv.FormatInt(n, 10) }

func (s *shared) write(ctx context.Context, writes []write) error {
	run := func(script *transport.Script) error {
		full := time.Since(time.Unix(s.refusedAt.Load(), 0)) < fullFor
		args := []string{strconv.Itoa(s.maxAudit), decimal(s.removalsKeptFor.Microseconds()), decimal(MaxGrants), strconv.FormatBool(full)}
		for _, w := range writes {
			args = append(args, w.id, w.body(), decimal(w.version), w.entry)
		}
		_, err := s.commands.Run(ctx, script, s.keys, args...)
		return err
	}
	err := run(writeScript)
	if err == nil || transport.Reason(err) != "oom" {
		return err
	}
	s.refusedAt.Store(time.Now().Unix())
	if slices.ContainsFunc(writes, func(w write) bool { return w.grant != nil || w.id == "" }) {
		return err
	}
	return run(removeScript)
}

func (s *shared) changes(ctx context.Context, after int64) (changePage, error) {
	var page changePage
	reply, err := remote.Strings(s.commands.Run(ctx, changesScript, s.keys, decimal(after), strconv.Itoa(readSize)))
	if err != nil {
		return page, err
	}
	if _, err := fmt.Sscan(reply[0], &page.next, &page.more, &page.latest, &page.forgotten, &page.checksum); err != nil {
		return page, fmt.Errorf("the state of the grants cannot be read: %w", err)
	}
	for fields := range slices.Chunk(reply[1:], 4) {
		// A score may be spelled with an exponent.
		position, badPosition := strconv.ParseFloat(fields[1], 64)
		version, badVersion := strconv.ParseFloat(cmp.Or(fields[2], fields[1]), 64)
		if err := cmp.Or(badPosition, badVersion); err != nil {
			return page, fmt.Errorf("the version of the grant %q cannot be read: %w", fields[0], err)
		}
		c := change{id: fields[0], body: fields[3], position: int64(position), version: int64(version), granted: fields[3] != ""}
		page.changes = append(page.changes, c)
	}
	return page, nil
}

func (s *shared) audit(ctx context.Context, before int64) ([]storedEntry, error) {
	members, err := remote.Strings(s.commands.Do(ctx, s.auditKey,
		"zrevrangebyscore", s.auditKey, "("+decimal(before), "-inf", "limit", "0", strconv.Itoa(batchSize)))
	if err != nil {
		return nil, err
	}
	entries := make([]storedEntry, len(members))
	for i, member := range members {
		version, body, _ := strings.Cut(member, " ")
		entries[i].json = body
		if entries[i].version, err = strconv.ParseInt(version, 10, 64); err != nil {
			return nil, fmt.Errorf("the audit log cannot be read: %w", err)
		}
	}
	return entries, nil
}
