package valkey

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"graphquota/internal/store/counter"
	"graphquota/internal/store/ledger"
	"graphquota/internal/store/valkey/transport"
)

// maxAttempts bounds how often one call is sent because a month was stale. Twice is enough, unless another
// replica changes the month in between.
const maxAttempts = 4

var errMonthMoves = fmt.Errorf("%w: a month's period kept changing", counter.ErrBusy)

// recordAction is what record.lua does with an entry.
type recordAction uint8

const (
	addUse recordAction = iota
	forgiveUse
	// carryOver only takes in what a month's sources hold, and lists it.
	carryOver
)

// recording is work for record.lua.
type recording struct {
	action recordAction
	// run is zero for work that can be repeated.
	run        ledger.Run
	markerKept time.Duration
}

var (
	_ ledger.Writer   = (*Store)(nil)
	_ ledger.Importer = (*Store)(nil)
)

// Record implements counter.Store.
func (s *Store) Record(_ time.Time, entries ...counter.Entry) { s.backlog.Add(entries...) }

// Group implements ledger.Writer. On a cluster, a group is a slot.
func (s *Store) Group(subject string) uint16 {
	if !s.IsCluster() {
		return 0
	}
	return slotOf(subject)
}

// Server implements ledger.Writer.
func (s *Store) Server(group uint16) string { return s.OwnerOf(group) }

// Write implements ledger.Writer.
func (s *Store) Write(ctx context.Context, run ledger.Run, entries []counter.Entry) error {
	if s.IsCluster() && slices.ContainsFunc(entries, func(e counter.Entry) bool { return slotOf(e.Subject) != run.Group }) {
		return ledger.ErrRegroup
	}
	_, err := s.record(ctx, recording{run: run, markerKept: counter.RefundHorizon}, entries)
	return err
}

// WriteOnce implements ledger.Importer.
func (s *Store) WriteOnce(ctx context.Context, entries []counter.Entry) (added int, err error) {
	if _, err := s.Primaries(ctx); err != nil {
		return 0, err
	}
	return s.recordAll(ctx, recording{markerKept: ledger.RunKeptFor}, entries)
}

// Outcome implements ledger.Writer.
func (s *Store) Outcome(ctx context.Context, run ledger.Run) (outcome ledger.Outcome, err error) {
	reply, err := s.Run(ctx, outcomeScript, []string{string(s.appendLaneKey(nil, run))}, decimal(run.Number), decimal(ledger.RunKeptFor.Milliseconds()))
	if err != nil {
		return outcome, err
	}
	text, _ := reply.(string)
	if len(text) < 8 || len(text)%3 != 8%3 {
		return outcome, errBadReply
	}
	outcome = ledger.Outcome{At: number([]byte(text), 0), Refused: map[int]counter.Role{}}
	for set := range slices.Chunk([]byte(text[8:]), 3) {
		outcome.Refused[int(binary.LittleEndian.Uint16(set))] = counter.Role(set[2])
	}
	return outcome, nil
}

// Forget implements ledger.Writer.
func (s *Store) Forget(ctx context.Context, run ledger.Run) error {
	key := string(s.appendLaneKey(nil, run))
	_, err := s.Do(ctx, key, "del", key)
	return err
}

// recordAll does work that can be repeated, for any number of entries in any slots.
func (s *Store) recordAll(ctx context.Context, work recording, entries []counter.Entry) (added int, err error) {
	groups := map[uint16][]counter.Entry{}
	for _, e := range entries {
		groups[s.Group(e.Subject)] = append(groups[s.Group(e.Subject)], e)
	}
	counts, err := inParallel(ctx, slices.Collect(maps.Values(groups)), func(ctx context.Context, group []counter.Entry) (added int, err error) {
		for batch := range slices.Chunk(group, ledger.BatchSize) {
			n, err := s.record(ctx, work, batch)
			if added += n; err != nil {
				return added, err
			}
		}
		return added, nil
	})
	for _, n := range counts {
		added += n
	}
	return added, err
}

// record runs record.lua for entries of one group, and says how many of them were new.
func (s *Store) record(ctx context.Context, work recording, entries []counter.Entry) (added int, err error) {
	r := &run{store: s, index: map[keyID]int{}}
	for _, e := range entries {
		r.addCharges(take, []counter.Charge{{Rule: e.Rule, Subject: e.Subject, Account: e.Account}})
	}
	defer s.refusals.drop(r.counts)
	script := recordScript
	if work.action != addUse {
		script = amendScript
	}
	for range maxAttempts {
		keys, arguments := r.encodeEntries(s, work, entries)
		reply, err := s.Run(ctx, script, keys, arguments...)
		if err != nil {
			return 0, err
		}
		text, _ := reply.(string)
		if len(text) < 16 {
			return 0, errBadReply
		}
		if _, err := r.decode([]byte(text[:8] + text[16:])); err != nil {
			return 0, err
		}
		stale := false
		for i := range r.counts {
			if c := &r.counts[i]; c.stale != nil {
				c.found, stale = c.stale, true
			}
		}
		if !stale {
			return int(number([]byte(text), 1)), nil
		}
	}
	return 0, errMonthMoves
}

// encodeEntries lays out the arguments that record.lua describes.
func (r *run) encodeEntries(s *Store, work recording, entries []counter.Entry) (keys, arguments []string) {
	r.encodeCounts(s)
	if work.run.Number > 0 {
		key := r.addKey()
		*key = s.appendLaneKey(*key, work.run)
	}
	for i, e := range entries {
		c, marker := &r.counts[r.positions[i]], 0
		if e.Token != "" {
			key := r.addKey()
			*key, marker = appendMarker(*key, s.ledgerPrefix, c.id, e.Token), len(r.keys)
		}
		var terms, start, end int64
		if e.Rule.Monthly() {
			month := counter.Month{}.Advance(e.Rule.Calendar, e.At)
			terms, start, end = r.encodeTerms(c, e.Rule), month.Start, month.End
		}
		r.work = append(r.work, byte(work.action))
		r.work.short(r.positions[i] + 1)
		r.work.short(marker)
		r.work.numbers(terms, e.At, e.Amount, e.Cost, e.Refused, e.Included, start, end)
	}
	r.journal.numbers(work.run.Number)
	r.journal.short(len(r.keys))
	r.journal.numbers(work.markerKept.Milliseconds())
	if s.IsCluster() {
		r.declareDerivedKeys(s)
	}
	for _, key := range r.keys {
		keys = append(keys, string(key))
	}
	return keys, []string{string(r.clock), string(r.rules), string(r.work), "", string(r.terms), string(r.journal)}
}

// takeWithMonths is Take, sent again if the script needs to be told which month follows a stored one.
func (s *Store) takeWithMonths(holder string, charges []counter.Charge) error {
	defer func() {
		for i := range charges {
			charges[i].Stale = nil
		}
	}()
	for range maxAttempts {
		err := s.do(s.request(take, holder, charges))
		if err != nil && !isPartial(err) || !slices.ContainsFunc(charges, isStale) {
			return err
		}
	}
	return errMonthMoves
}

func isStale(c counter.Charge) bool { return c.Stale != nil }

// awaitLedger waits until entries are written, or until a deadline. They are not lost by being late.
func awaitLedger(written []<-chan struct{}, deadline time.Time) error {
	late := time.After(time.Until(deadline))
	for _, done := range written {
		select {
		case <-done:
		case <-late:
			return transport.ErrNoTimeLeft
		}
	}
	return nil
}

// outsideLedger returns the charges that adjust.lua takes.
func outsideLedger(charges []counter.Charge) []counter.Charge {
	inLedger := func(c counter.Charge) bool { return c.Rule.InLedger() }
	if slices.ContainsFunc(charges, inLedger) {
		return slices.DeleteFunc(slices.Clone(charges), inLedger)
	}
	return charges
}

var errClocks = errors.New("months cannot be counted, because the store's clock is a month or more away from the sidecar's")

func decimal(n int64) string { return strconv.FormatInt(n, 10) }
