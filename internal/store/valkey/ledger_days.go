package valkey

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sort"
	"strconv"
	"strings"

	"graphquota/internal/store/ledger"
)

// Days implements ledger.Book. It reads as many days at a time as it can hold for all accounts.
func (s *Store) Days(ctx context.Context, account ledger.Account, from, to ledger.Day, visit func(ledger.Row) error) error {
	names, err := s.records(ctx, account)
	if err != nil {
		return err
	}
	names = slices.DeleteFunc(names, func(n recordName) bool { return !n.isDay() })
	extents, err := s.extents(ctx, names, from, to)
	if err != nil {
		return err
	}
	var last ledger.Day
	for first := from; first <= to; first = last + 1 {
		var inUse []recordName
		last = lastThatFits(extents, first, min(first+daysPerCall-1, to))
		for i, e := range extents {
			if e.overlap(first, last) > 0 {
				inUse = append(inUse, names[i])
			}
		}
		rows, err := runOnDays(ctx, s, inUse, "days", first, last, parseDays)
		if err != nil {
			return err
		}
		byDay := make([][]*ledger.Row, last-first+1)
		for _, days := range rows {
			for i := range days {
				byDay[days[i].Day-first] = append(byDay[days[i].Day-first], &days[i])
			}
		}
		earlier, err := s.version1Days(ctx, account.Name, first, last)
		if err != nil {
			return err
		}
		for i, rows := range byDay {
			if err := s.visitDay(ctx, first+ledger.Day(i), rows, earlier, visit); err != nil {
				return err
			}
		}
	}
	return nil
}

// runOnDays is runBook for a function that takes a range of days.
func runOnDays[Result any](ctx context.Context, s *Store, names []recordName, function string, from, to ledger.Day,
	parse func(recordName, []string, int64) (Result, error),
) ([]Result, error) {
	size := max(fieldsPerCall/int(to-from+20), 1)
	return runBook(ctx, s, names, size, []string{function, decimal(int64(from)), decimal(int64(to))}, parse)
}

// extent is the first and the last day on which a record may have any use.
type extent struct{ first, last ledger.Day }

func (e extent) overlap(from, to ledger.Day) int {
	return max(int(min(e.last, to)-max(e.first, from))+1, 0)
}

// extents narrows a range for each record, if all of it would take several passes.
func (s *Store) extents(ctx context.Context, names []recordName, from, to ledger.Day) ([]extent, error) {
	if len(names)*int(to-from+1) <= rowsAtOnce {
		return slices.Repeat([]extent{{from, to}}, len(names)), nil
	}
	return runOnDays(ctx, s, names, "extent", from, to, func(_ recordName, days []string, _ int64) (e extent, err error) {
		_, err = fmt.Sscan(strings.Join(days, " "), &e.first, &e.last)
		return e, err
	})
}

// lastThatFits returns how far a pass can read from its first day, without holding too many rows.
func lastThatFits(extents []extent, first, limit ledger.Day) ledger.Day {
	more := sort.Search(int(limit-first), func(n int) bool {
		rows := 0
		for _, e := range extents {
			rows += e.overlap(first, first+ledger.Day(n)+1)
		}
		return rows > rowsAtOnce
	})
	return first + ledger.Day(more)
}

// visitDay visits a day's rows, together with those that version 1 has.
func (s *Store) visitDay(ctx context.Context, day ledger.Day, rows []*ledger.Row, earlier version1Reader, visit func(ledger.Row) error) error {
	accounts, err := earlier(ctx, day)
	if err != nil {
		return err
	}
	for _, row := range rows {
		accounts[row.Account] = accounts[row.Account].Plus(row.Counts)
	}
	for _, account := range slices.Sorted(maps.Keys(accounts)) {
		if err := visit(ledger.Row{Day: day, Account: account, Counts: accounts[account]}); err != nil {
			return err
		}
	}
	return nil
}

func parseDays(name recordName, fields []string, _ int64) (rows []ledger.Row, err error) {
	if len(fields) < 4 {
		return nil, nil
	}
	if fields[1] == "" {
		return nil, fmt.Errorf("the history %s has lost its account's name", name)
	}
	rows = make([]ledger.Row, 0, len(fields)/2-1)
	for pair := range slices.Chunk(fields[2:], 2) {
		day, _ := strconv.Atoi(pair[0]) // The script has written it from a number.
		counts, err := parseCounts(pair[1])
		if err != nil {
			return nil, err
		}
		rows = append(rows, ledger.Row{Day: ledger.Day(day), Account: fields[1], Counts: counts})
	}
	return rows, nil
}

func parseCounts(value string) (c ledger.Counts, err error) {
	rest := value
	for _, count := range [...]*int64{&c.Requests, &c.Cost, &c.Refused} {
		var word string
		word, rest, _ = strings.Cut(rest, " ")
		if *count, err = strconv.ParseInt(word, 10, 64); err != nil {
			return c, fmt.Errorf("the stored history %.64q cannot be read", value)
		}
	}
	return c, nil
}
