package valkey

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"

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
	monthSize = 17 * 8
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
