package valkey

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"graphquota/internal/store/counter"
	"graphquota/internal/store/ledger"
	"graphquota/internal/store/valkey/transport"
)

const (
	// trimEvery is how often one of the replicas trims, and trimWithin how long the others leave it to that.
	trimEvery, trimWithin = 24 * time.Hour, 10 * time.Minute
	// recordsPerTrim bounds one call, which reads every day of its records.
	recordsPerTrim = 5
	// keysPerScan is how many keys the server looks at in one call.
	keysPerScan = "1000"
)

// claimScript gives one replica the turn to trim to a length. It replies with the time, or nothing.
var claimScript = transport.NewScript("#!lua flags=allow-oom\n" + commonSource + `
if call('MGET', KEYS[1])[1] == ARGV[2] and ARGV[4] == 'claim' then return false end
call('SET', KEYS[1], ARGV[2], 'PX', ARGV[3])
return now`)

// Trim implements ledger.Book. It does nothing if a replica has trimmed to the same length within a day.
func (s *Store) Trim(ctx context.Context, _ time.Time, keep time.Duration) error {
	mark := func(ctx context.Context, lasts time.Duration, why string) (any, error) {
		return s.Run(ctx, claimScript, []string{s.recordKey(countID{rule: ".trimmed"})}, string(s.appendClock(nil)), keep.String(), decimal(lasts.Milliseconds()), why)
	}
	reply, err := mark(ctx, trimWithin, "claim")
	now, claimed := reply.(int64)
	if !claimed {
		return err
	}
	if err := s.trim(ctx, time.UnixMicro(now), keep); err != nil {
		_, _ = mark(context.WithoutCancel(ctx), time.Millisecond, "give up") // Otherwise the turn runs out.
		return err
	}
	_, err = mark(ctx, trimEvery, "done")
	return err
}

func (s *Store) trim(ctx context.Context, now time.Time, keep time.Duration) error {
	if err := s.trimVersion1(ctx, ledger.DayOf(now.Add(-keep))); err != nil {
		return err
	}
	names, err := s.records(ctx, ledger.Account{})
	if err != nil {
		return err
	}
	_, err = runBook(ctx, s, names, recordsPerTrim, []string{"trim", decimal(keep.Microseconds())}, func(recordName, []string, int64) (struct{}, error) {
		return struct{}{}, nil
	})
	return err
}

// CarryOver implements ledger.Book. For all accounts it scans the store's keys.
func (s *Store) CarryOver(ctx context.Context, account ledger.Account, months ledger.Months) error {
	if len(months.Rules) == 0 {
		return nil
	}
	var entries []counter.Entry
	carry := func() error {
		_, err := s.recordAll(ctx, recording{action: carryOver}, entries)
		entries = entries[:0]
		return err
	}
	if account.Name != "" {
		for _, rule := range months.Rules {
			entries = append(entries, counter.Entry{Rule: rule, Subject: account.Subject, Account: account.Name})
			// Rules with one ID may differ in their former ones, so each has a call of its own.
			if err := carry(); err != nil {
				return err
			}
		}
		return nil
	}
	listed, err := s.records(ctx, account)
	if err != nil {
		return err
	}
	for id, rule := range rulesByID(months.Rules) {
		err := s.scan(ctx, id, func(name recordName, isLedger bool) error {
			tag, _ := name.parts()
			subject := unescapeTag(tag)
			_, isListed := slices.BinarySearch(listed, name)
			hasStatement := isLedger && isListed && id == rule.ID
			if owner := months.AccountOf(subject); owner != "" && !hasStatement {
				entries = append(entries, counter.Entry{Rule: rule, Subject: subject, Account: owner})
			}
			if len(entries) < recordsAtOnce {
				return nil
			}
			return carry()
		})
		if err != nil {
			return fmt.Errorf("looking for months that have no statement yet: %w", err)
		}
		if err := carry(); err != nil {
			return err
		}
	}
	return nil
}

// rulesByID finds the first rule that has an ID, or else had it formerly.
func rulesByID(rules []*counter.Rule) map[string]*counter.Rule {
	byID := map[string]*counter.Rule{}
	for _, rule := range slices.Backward(rules) {
		if rule.Former != nil {
			for _, id := range *rule.Former {
				byID[id] = rule
			}
		}
	}
	for _, rule := range slices.Backward(rules) {
		byID[rule.ID] = rule
	}
	return byID
}

var globEscapes = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`, `]`, `\]`)

// scan visits the counts of a rule, in either version.
func (s *Store) scan(ctx context.Context, ruleID string, visit func(name recordName, isLedger bool) error) error {
	primaries, err := s.Primaries(ctx)
	if err != nil {
		return err
	}
	pattern := globEscapes.Replace(strings.TrimSuffix(s.prefix, keyVersion+":")) + "v[12]:{*}:" + ruleID
	for _, primary := range primaries {
		for cursor, more := "0", true; more; more = cursor != "0" {
			var keys []string
			if cursor, keys, err = scanPage(primary.Do(ctx, "scan", cursor, "match", pattern, "count", keysPerScan)); err != nil {
				return err
			}
			for _, key := range keys {
				if err := visit(recordName(key[len(s.prefix):]), strings.HasPrefix(key, s.ledgerPrefix)); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// scanPage reads a reply to SCAN or HSCAN.
func scanPage(reply any, err error) (cursor string, items []string, _ error) {
	if parts, _ := reply.([]any); len(parts) == 2 {
		items, err = texts(parts[1], err)
		return fmt.Sprint(parts[0]), items, err
	} else if err == nil {
		err = errBadReply
	}
	return "", nil, err
}
