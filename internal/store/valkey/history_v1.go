package valkey

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/cespare/xxhash/v2"

	"graphquota/internal/store/ledger"
	"graphquota/internal/store/valkey/transport"
)

// Version 1 of the history has a hash for each day and each of 16 partitions, from an account to its three
// sums. Nothing writes there any more. It is read where it is, and added to the ledger's days, until it expires.
const (
	version1Partitions = 16
	// daysPerCall bounds the days that one script reads.
	daysPerCall = 500
	// maxHistoryDays is the longest that version 1 could keep a day.
	maxHistoryDays = 3661
	// maxScans is how often a hash is read in the hope of getting all of it.
	maxScans = 5
)

// version1Script replies with an account's field of each hash, or without an account with the hash's size.
var version1Script = transport.NewScript(`#!lua flags=allow-oom
local found = {}
for i, key in ipairs(KEYS) do
  found[i] = ARGV[1] == '' and tostring(redis.call('HLEN', key)) or redis.call('HGET', key, ARGV[1]) or ''
end
return found`)

func (s *Store) version1Keys(partition int, from, to ledger.Day) (keys []string) {
	for day := from; day <= to; day++ {
		keys = append(keys, s.Key("history-"+strconv.Itoa(partition), "."+day.String()))
	}
	return keys
}

// version1Hashes returns the keys that exist, for each day of a range.
func (s *Store) version1Hashes(ctx context.Context, from, to ledger.Day) (map[ledger.Day][]string, error) {
	hashes := map[ledger.Day][]string{}
	for partition := range version1Partitions {
		keys := s.version1Keys(partition, from, to)
		sizes, err := texts(s.Run(ctx, version1Script, keys, ""))
		if err != nil {
			return nil, err
		}
		for i, size := range sizes {
			if day := from + ledger.Day(i); size != "0" {
				hashes[day] = append(hashes[day], keys[i])
			}
		}
	}
	return hashes, nil
}

// version1Reader returns a new map with one day's sums by account.
type version1Reader func(context.Context, ledger.Day) (map[string]ledger.Counts, error)

// version1Days prepares to read at most daysPerCall days, of an account or of all.
func (s *Store) version1Days(ctx context.Context, account string, from, to ledger.Day) (version1Reader, error) {
	if account != "" {
		keys := s.version1Keys(int(xxhash.Sum64String(account)%version1Partitions), from, to)
		values, err := texts(s.Run(ctx, version1Script, keys, account))
		return func(_ context.Context, day ledger.Day) (map[string]ledger.Counts, error) {
			if values[day-from] == "" {
				return map[string]ledger.Counts{}, nil
			}
			counts, err := parseCounts(values[day-from])
			return map[string]ledger.Counts{account: counts}, err
		}, err
	}
	hashes, err := s.version1Hashes(ctx, from, to)
	return func(ctx context.Context, day ledger.Day) (map[string]ledger.Counts, error) {
		accounts := map[string]ledger.Counts{}
		for _, key := range hashes[day] {
			if err := s.readVersion1Hash(ctx, key, accounts); err != nil {
				return nil, err
			}
		}
		return accounts, nil
	}, err
}

// readVersion1Hash adds all of a hash to accounts. A cursor means nothing to another server, and one may
// have taken over. Fields are never removed, so the hash's size shows whether any was missed.
func (s *Store) readVersion1Hash(ctx context.Context, key string, accounts map[string]ledger.Counts) (err error) {
	others := len(accounts)
	for range maxScans {
		for cursor, more := "0", true; more; more = cursor != "0" {
			var fields []string
			if cursor, fields, err = scanPage(s.Do(ctx, key, "hscan", key, cursor, "count", keysPerScan)); err != nil {
				return err
			}
			for pair := range slices.Chunk(fields, 2) {
				if accounts[pair[0]], err = parseCounts(pair[1]); err != nil {
					return err
				}
			}
		}
		reply, err := s.Do(ctx, key, "hlen", key)
		if size, _ := reply.(int64); err != nil || int64(len(accounts)-others) >= size {
			return err
		}
	}
	return fmt.Errorf("%s kept moving while it was read", key)
}

// trimVersion1 removes the days before a given one.
func (s *Store) trimVersion1(ctx context.Context, firstKept ledger.Day) error {
	for from := firstKept - maxHistoryDays; from < firstKept; from += daysPerCall {
		hashes, err := s.version1Hashes(ctx, from, min(from+daysPerCall, firstKept)-1)
		if err != nil {
			return err
		}
		for _, keys := range hashes {
			for _, key := range keys {
				if _, err := s.Do(ctx, key, "del", key); err != nil {
					return err
				}
			}
		}
	}
	return nil
}
