package grants

import (
	"context"
	_ "embed" // The scripts are embedded.
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"graphquota/internal/accounts/remote"
	"graphquota/internal/store/valkey"
	"graphquota/internal/store/valkey/transport"
)

var (
	//go:embed write.lua
	writeSource string
	//go:embed changes.lua
	changesSource string

	writeScript, changesScript = transport.NewScript(writeSource), transport.NewScript(changesSource)
)

// shared is the Backend in Valkey or Redis. Its keys are in one slot, and none of them expires.
type shared struct {
	commands        *valkey.Store
	keys            []string
	auditKey        string
	maxAudit        int
	removalsKeptFor time.Duration
}

// NewShared returns the Backend that all replicas of a store share.
func NewShared(commands *valkey.Store) Backend {
	s := &shared{commands: commands, maxAudit: MaxAudit, removalsKeptFor: removalsKeptFor}
	for _, name := range []string{".state", ".bodies", ".versions", ".removed", ".audit"} {
		s.keys = append(s.keys, commands.Key("grants", name))
	}
	s.auditKey = s.keys[len(s.keys)-1]
	return s
}

func decimal(n int64) string { return strconv.FormatInt(n, 10) }

func (s *shared) write(ctx context.Context, writes []write) error {
	args := []string{strconv.Itoa(s.maxAudit), decimal(s.removalsKeptFor.Microseconds())}
	for _, w := range writes {
		var body string
		if w.grant != nil {
			body = encode(w.grant)
		}
		args = append(args, w.id, body, decimal(w.ifVersion), w.entry)
	}
	_, err := s.commands.Run(ctx, writeScript, s.keys, args...)
	return err
}

func (s *shared) changes(ctx context.Context, after int64) (changePage, error) {
	var page changePage
	reply, err := remote.Strings(s.commands.Run(ctx, changesScript, s.keys, decimal(after), strconv.Itoa(batchSize)))
	if err != nil {
		return page, err
	}
	if _, err := fmt.Sscan(reply[0], &page.next, &page.more, &page.latest, &page.forgotten, &page.checksum); err != nil {
		return page, fmt.Errorf("the state of the grants cannot be read: %w", err)
	}
	for fields := range slices.Chunk(reply[1:], 3) {
		c := change{id: fields[0]}
		if c.version, err = strconv.ParseInt(fields[1], 10, 64); err != nil {
			return page, fmt.Errorf("the version of the grant %q cannot be read: %w", c.id, err)
		}
		if body := fields[2]; body != "" {
			c.grant = &Grant{version: c.version}
			// One damaged grant must not hold back the others. The checksum shows that it is missing.
			if json.Unmarshal([]byte(body), c.grant) != nil || c.grant.ID != c.id {
				continue
			}
		}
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
