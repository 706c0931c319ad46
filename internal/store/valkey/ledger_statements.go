package valkey

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"graphquota/internal/store/count"
	"graphquota/internal/store/counter"
	"graphquota/internal/store/ledger"
)

// Statements implements ledger.Book.
func (s *Store) Statements(ctx context.Context, _ time.Time, account ledger.Account, visit func(ledger.Statement) error) error {
	names, err := s.records(ctx, account)
	if err != nil {
		return err
	}
	lost, err := s.lostSpans(ctx)
	if err != nil {
		return err
	}
	for chunk := range slices.Chunk(slices.DeleteFunc(names, recordName.isDay), recordsAtOnce) {
		records, err := runBook(ctx, s, chunk, fieldsPerCall/50, []string{"months"}, parseMonths)
		if err != nil {
			return err
		}
		for _, statement := range slices.Concat(records...) {
			statement.Incomplete = slices.ContainsFunc(lost, func(l span) bool { return l.overlaps(statement.Start, statement.End) })
			if err := visit(statement); err != nil {
				return err
			}
		}
	}
	return nil
}

func parseMonths(name recordName, fields []string, now int64) ([]ledger.Statement, error) {
	labels, months := map[string]string{}, map[int64]count.Month{}
	// The running month is last. It replaces a copy that a failed run has left among the past ones.
	for pair := range slices.Chunk(fields, 2) {
		value := []byte(pair[1])
		if start, isLabel := strings.CutPrefix(pair[0], "label "); isLabel {
			labels[start] = pair[1]
		} else if len(value) > monthSize && number(value, 9) > 0 {
			months[number(value, 3)] = count.Month{
				Month: counter.Month{Start: number(value, 3), End: number(value, 0)},
				Used:  signed(value, 1), Over: signed(value, 2), Forgiven: signed(value, 4), Limit: signed(value, 5),
			}
		}
	}
	var statements []ledger.Statement
	tag, rule := name.parts()
	for _, start := range slices.Sorted(maps.Keys(months)) {
		// A label is removed only with a month that is too old to be read.
		if label := strings.SplitN(labels[decimal(start)], "\n", 4); len(label) == 4 {
			names := counter.Billing{Quota: label[0], Rule: label[1], Unit: label[2]}
			statements = append(statements, ledger.NewStatement(rule, unescapeTag(tag), label[3], &names, new(months[start]), now))
		}
	}
	return statements, nil
}

// span is a time for which the store has lost writes, in Unix microseconds.
type span struct{ from, to int64 }

func (l span) overlaps(start, end time.Time) bool {
	return l.from < end.UnixMicro() && l.to >= start.UnixMicro()
}

func (s *Store) lostKey() string { return s.recordKey(countID{rule: ".lost"}) }

// MarkLost notes that the store has lost the writes of a span of time. The statements that overlap it are
// incomplete from then on.
func (s *Store) MarkLost(ctx context.Context, from, to time.Time) error {
	// No history is kept for longer.
	const keep = 11 * 366 * 24 * time.Hour
	key := s.lostKey()
	if _, err := s.Do(ctx, key, "zadd", key, "0", fmt.Sprint(from.UnixMicro(), " ", to.UnixMicro())); err != nil {
		return err
	}
	_, err := s.Do(ctx, key, "pexpireat", key, decimal(to.Add(keep).UnixMilli()))
	return err
}

// LastLoss returns the end of the latest span that MarkLost was given, or zero.
func (s *Store) LastLoss(ctx context.Context) (last time.Time, err error) {
	spans, err := s.lostSpans(ctx)
	for _, lost := range spans {
		if to := time.UnixMicro(lost.to); lost.to != math.MaxInt64 && to.After(last) {
			last = to
		}
	}
	return last, err
}

func (s *Store) lostSpans(ctx context.Context) ([]span, error) {
	members, err := texts(s.Run(ctx, indexScript, []string{s.lostKey()}, "-", "+"))
	spans := make([]span, len(members))
	for i, member := range members {
		if _, err := fmt.Sscan(member, &spans[i].from, &spans[i].to); err != nil {
			spans[i] = span{0, math.MaxInt64}
		}
	}
	return spans, err
}
