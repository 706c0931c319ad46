package history

import (
	"context"
	_ "embed" // The script is embedded.
	"fmt"
	"slices"
	"strconv"
	"time"

	"graphquota/internal/accounts/remote"
	"graphquota/internal/store/valkey"
	"graphquota/internal/store/valkey/transport"
)

// writerKeptFor is how long the store remembers a writer's last batch. A batch whose reply was lost
// would be added twice only if the store then stayed out of reach for longer than this.
const writerKeptFor = 30 * dayLength

var (
	//go:embed add.lua
	addSource string
	addScript = transport.NewScript(addSource)

	accountScript = transport.NewScript(`
local days = {}
for i, key in ipairs(KEYS) do days[i] = redis.call('HGET', key, ARGV[1]) or '' end
return days`)
)

// shared is the Backend in Valkey or Redis. Each day of each partition is a hash, from an account to
// its three counts.
type shared struct{ commands *valkey.Store }

// NewShared returns the Backend that all replicas of a store share.
func NewShared(commands *valkey.Store) Backend { return &shared{commands} }

func (s *shared) key(partition int, name string) string {
	return s.commands.Key("history-"+strconv.Itoa(partition), "."+name)
}

func decimal(n int64) string { return strconv.FormatInt(n, 10) }

func (s *shared) add(ctx context.Context, now time.Time, retention time.Duration, b *batch) (int, error) {
	keys := []string{s.key(b.partition, "writer:"+b.writer)}
	args := append(make([]string, 0, 4*(len(b.rows)+1)), decimal(b.number), decimal(writerKeptFor.Milliseconds()))
	byDay := map[Day][]Row{}
	for _, row := range b.rows {
		byDay[row.Day] = append(byDay[row.Day], row)
	}
	for day, rows := range byDay {
		keys = append(keys, s.key(b.partition, day.String()))
		args = append(args, decimal((day + 1).Start().Add(retention).Sub(now).Milliseconds()), strconv.Itoa(len(rows)))
		for _, row := range rows {
			args = append(args, row.Account)
		}
		for _, row := range rows {
			args = append(args, decimal(row.Requests), decimal(row.Cost), decimal(row.Refused))
		}
	}
	_, err := s.commands.Run(ctx, addScript, keys, args...)
	return 0, err
}

func (s *shared) account(ctx context.Context, account string, from, to Day) ([]Counts, error) {
	var keys []string
	for day := from; day <= to; day++ {
		keys = append(keys, s.key(partitionOf(account), day.String()))
	}
	values, err := remote.Strings(s.commands.Run(ctx, accountScript, keys, account))
	if err != nil {
		return nil, err
	}
	days := make([]Counts, len(values))
	for i, value := range values {
		if days[i], err = parseCounts(value); err != nil {
			return nil, err
		}
	}
	return days, nil
}

func (s *shared) day(ctx context.Context, day Day) (map[string]Counts, error) {
	accounts := map[string]Counts{}
	for partition := range partitions {
		key := s.key(partition, day.String())
		for cursor := "0"; ; {
			var err error
			if cursor, err = s.scan(ctx, key, cursor, accounts); err != nil {
				return nil, err
			}
			if cursor == "0" {
				break
			}
		}
	}
	return accounts, nil
}

// scan reads the next part of a day's hash into accounts.
func (s *shared) scan(ctx context.Context, key, cursor string, accounts map[string]Counts) (next string, err error) {
	reply, err := s.commands.Do(ctx, key, "hscan", key, cursor, "count", strconv.Itoa(batchSize))
	if err != nil {
		return "", err
	}
	parts, _ := reply.([]any)
	if len(parts) != 2 {
		return "", fmt.Errorf("the store answered HSCAN with %T", reply)
	}
	fields, err := remote.Strings(parts[1], nil)
	if err != nil {
		return "", err
	}
	for pair := range slices.Chunk(fields, 2) {
		if accounts[pair[0]], err = parseCounts(pair[1]); err != nil {
			return "", err
		}
	}
	return fmt.Sprint(parts[0]), nil
}

func parseCounts(value string) (c Counts, err error) {
	if value == "" {
		return c, nil
	}
	if _, err := fmt.Sscan(value, &c.Requests, &c.Cost, &c.Refused); err != nil {
		return c, fmt.Errorf("the stored history %q cannot be read: %w", value, err)
	}
	return c, nil
}
