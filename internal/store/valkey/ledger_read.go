package valkey

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"sort"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"graphquota/internal/store/count"
	"graphquota/internal/store/counter"
	"graphquota/internal/store/ledger"
	"graphquota/internal/store/valkey/transport"
)

// The ledger is read by name, from its index, and never with a cursor. So a slot may move, or a primary
// change, between any two calls.
const (
	// readers is how many calls one read has in flight.
	readers = 3
	// fieldsPerCall bounds the server's work for one call, to about a millisecond.
	fieldsPerCall = 2000
	// slotsPerCall is how many parts of the index one call reads, if the store is not a cluster.
	slotsPerCall = 32
	// recordsAtOnce and rowsAtOnce bound the months and the days that a read holds in memory.
	recordsAtOnce, rowsAtOnce = 4096, 250_000
	// monthSize is the size of a stored month without its calendar.
	monthSize = 14 * 8
)

var _ ledger.Book = (*Store)(nil)

// recordName is a record's key without the prefix: {SUBJECT}:RULE.
type recordName string

func (n recordName) parts() (tag, rule string) {
	tag, rule, _ = strings.Cut(strings.TrimPrefix(string(n), "{"), "}:")
	return tag, rule
}

func (n recordName) isDay() bool { return strings.HasSuffix(string(n), "}:"+counter.HistoryID) }

func (n recordName) slot() uint16 {
	tag, _ := n.parts()
	return transport.Slot([]byte(tag))
}

// inParallel calls do for each item, and returns the results in their order.
func inParallel[Item, Result any](ctx context.Context, items []Item, do func(context.Context, Item) (Result, error)) ([]Result, error) {
	results := make([]Result, len(items))
	group, running := errgroup.WithContext(ctx)
	group.SetLimit(readers)
	for i := 0; i < len(items) && running.Err() == nil; i++ {
		group.Go(func() (err error) {
			results[i], err = do(running, items[i])
			return err
		})
	}
	return results, cmp.Or(group.Wait(), ctx.Err())
}

// texts converts a reply that is a list of strings.
func texts(reply any, err error) ([]string, error) {
	items, ok := reply.([]any)
	converted := make([]string, len(items))
	for i := 0; ok && i < len(items); i++ {
		converted[i], ok = items[i].(string)
	}
	if err == nil && !ok {
		err = errBadReply
	}
	return converted, err
}

// records lists the records of an account, or of all, in order.
func (s *Store) records(ctx context.Context, account ledger.Account) ([]recordName, error) {
	from, to, size := "-", "+", 1
	var keys []string
	if account.Name != "" {
		tag := string(appendTag([]byte{'{'}, account.Subject))
		from, to, keys = "["+tag+"}:", "("+tag+"};", []string{s.indexKey(slotOf(account.Subject))}
	} else {
		if _, err := s.Primaries(ctx); err != nil {
			return nil, err
		}
		for slot := range uint16(transport.SlotCount) {
			keys = append(keys, s.indexKey(slot))
		}
		if !s.IsCluster() {
			size = slotsPerCall
		}
	}
	pages, err := inParallel(ctx, slices.Collect(slices.Chunk(keys, size)), func(ctx context.Context, keys []string) ([]string, error) {
		return texts(s.Run(ctx, indexScript, keys, from, to))
	})
	var names []recordName
	for _, page := range pages {
		for _, name := range page {
			names = append(names, recordName(name))
		}
	}
	slices.Sort(names)
	return names, err
}

// bookCall is one call of book.lua, for records that are given by their places in a list.
type bookCall []int

// callsFor divides records into calls of at most size, each for one slot if bySlot is true.
func callsFor(names []recordName, size int, bySlot bool) (calls []bookCall) {
	groups := map[uint16]bookCall{}
	for i, name := range names {
		var slot uint16
		if bySlot {
			slot = name.slot()
		}
		groups[slot] = append(groups[slot], i)
	}
	for _, group := range groups {
		calls = slices.AppendSeq(calls, slices.Chunk(group, size))
	}
	return calls
}

// runBook runs a function of book.lua on each record, and returns what parse makes of its fields.
func runBook[Result any](ctx context.Context, s *Store, names []recordName, size int, arguments []string,
	parse func(name recordName, fields []string, now int64) (Result, error),
) ([]Result, error) {
	results, trims := make([]Result, len(names)), arguments[0] == "trim"
	_, err := inParallel(ctx, callsFor(names, size, trims || s.IsCluster()), func(ctx context.Context, call bookCall) (struct{}, error) {
		var keys []string
		for _, i := range call {
			keys = append(keys, s.ledgerPrefix+string(names[i]), s.ledgerPrefix+string(names[i])+":past")
		}
		if trims {
			keys = append(keys, s.indexKey(names[call[0]].slot()))
		}
		reply, err := s.Run(ctx, bookScript, keys, slices.Concat([]string{string(s.appendClock(nil))}, arguments)...)
		lists, _ := reply.([]any)
		if err != nil || len(lists) != len(call)+1 {
			return struct{}{}, cmp.Or(err, errBadReply)
		}
		now, err := strconv.ParseInt(fmt.Sprint(lists[0]), 10, 64)
		for j := 0; j < len(call) && err == nil; j++ {
			var fields []string
			if fields, err = texts(lists[j+1], nil); err == nil {
				results[call[j]], err = parse(names[call[j]], fields, now)
			}
		}
		return struct{}{}, err
	})
	return results, err
}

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
