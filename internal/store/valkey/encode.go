package valkey

import (
	"encoding/binary"
	"math"
	"slices"
	"strconv"
	"time"

	"graphquota/internal/store/count"
	"graphquota/internal/store/counter"
	"graphquota/internal/store/ledger"
)

// The scripts know these kinds of count besides the algorithms.
const (
	calendarKind = byte(counter.Lease) + 1 + iota
	markKind
	monthKind
	dayKind
)

const (
	// boundariesSent covers the window before the replica's current one, that one and the next, and
	// two more ends for a window that a change of day or zone has made longer.
	boundariesSent = 6
	// noCapacity is the capacity of a charge that its share record decides.
	noCapacity = math.MaxInt64
)

// encode lays out the arguments that common.lua describes.
func (r *run) encode(s *Store) {
	r.encodeCounts(s)
	if r.hasLedger {
		if r.beginRun(s, r.positions); r.calls[0].HasSlot {
			r.declareDerivedKeys(s)
		}
	}
	script, positions := r.calls[0].script(), r.positions
	for _, c := range r.calls {
		if script == takeScript {
			r.encodeSet(c, positions)
		} else {
			r.encodeChanges(c, positions, s.prefix)
		}
		positions = positions[len(c.charges):]
	}
	r.arguments = append(r.arguments[:0], nil, nil, len(r.keys))
	for i := range r.keys {
		r.arguments = append(r.arguments, &r.keys[i])
	}
	r.arguments = append(r.arguments, &r.clock, &r.rules, &r.work)
	if script == takeScript && (len(r.calendars) > 0 || r.hasLedger) {
		r.encodeBoundaries(s)
		r.arguments = append(r.arguments, &r.boundaries)
	}
	if r.hasLedger {
		r.arguments = append(r.arguments, &r.terms, &r.journal)
	}
}

// encodeCounts begins the arguments afresh, with the key and the rule of each count.
func (r *run) encodeCounts(s *Store) {
	r.keys, r.clock, r.rules, r.work = r.keys[:0], s.appendClock(r.clock[:0]), r.rules[:0], r.work[:0]
	r.calendars, r.boundaries = r.calendars[:0], r.boundaries[:0]
	if r.terms, r.journal, r.lane = r.terms[:0], r.journal[:0], (ledger.Run{}); r.hasLedger {
		r.now = s.now()
	}
	for i := range r.counts {
		if c, key := &r.counts[i], r.addKey(); c.rule.InLedger() {
			*key = appendKey(*key, s.ledgerPrefix, c.id.countID)
			r.encodeRecord(c)
		} else {
			*key = appendPartKey(*key, s.prefix, c.id)
			r.encodeRule(c)
		}
	}
}

// appendClock appends the scripts' first argument, which is empty outside tests.
func (s *Store) appendClock(dst []byte) []byte {
	if s.clock == nil {
		return dst
	}
	return strconv.AppendInt(dst, s.clock(), 10)
}

// now is this process's time, in Unix microseconds.
func (s *Store) now() int64 {
	if s.clock == nil {
		return time.Now().UnixMicro()
	}
	return s.clock()
}

func (r *run) encodeRule(c *runCount) {
	kind, first, second := byte(c.rule.Algorithm), c.rule.Per.Microseconds(), c.rule.Limit
	switch {
	case c.id.part == markPart:
		kind = markKind
	case c.rule.Algorithm == counter.SlidingWindow:
		second = count.SliceWidth(c.rule)
	case c.rule.Calendar.Period != 0:
		if !slices.Contains(r.calendars, c.rule.Calendar) {
			r.calendars = append(r.calendars, c.rule.Calendar)
		}
		kind, second = calendarKind, int64(slices.Index(r.calendars, c.rule.Calendar))
	case c.rule.Algorithm == counter.Lease && c.id.part == memberPart:
		first, second = -1, c.highest // A share can depend on any change in its member's count.
	case c.rule.Algorithm == counter.Lease:
		first, second = c.lowest-c.asked, c.highest
	}
	r.rules = append(r.rules, kind)
	r.rules.numbers(first, second)
}

// encodeBoundaries lays out the argument that calendar.lua describes.
func (r *run) encodeBoundaries(s *Store) {
	now := time.UnixMicro(s.now())
	for _, calendar := range r.calendars {
		start, _ := calendar.Window(now)
		boundary, _ := calendar.Window(start.Add(-time.Microsecond))
		var defaultZone int64
		if calendar.DefaultZone {
			defaultZone = 1
		}
		r.boundaries.numbers(defaultZone, calendar.Shortest().Microseconds(), boundary.UnixMicro())
		for range boundariesSent - 1 {
			_, boundary = calendar.Window(boundary)
			r.boundaries.numbers(boundary.UnixMicro())
		}
	}
}

// encodeSet leaves out the charges that can neither spend nor refuse anything. A fair charge
// becomes a charge on the total, a charge on the member and a share record.
func (r *run) encodeSet(set *call, positions []int) {
	matters := func(c *counter.Charge) bool {
		return c.Role != counter.Look && c.Amount > 0 && c.Rule.Algorithm != counter.Tally
	}
	size, shares, hasLease := 0, 0, false
	for i := range set.charges {
		if c := &set.charges[i]; matters(c) {
			if size++; c.Rule.Fair() {
				size, shares = size+1, shares+1
			}
			hasLease = hasLease || c.Rule.Algorithm == counter.Lease
		}
	}
	// A run with a lane numbers its sets, so it needs them all.
	if size == 0 && r.lane.Number == 0 {
		return
	}
	r.work.short(size)
	r.work.short(shares)
	r.work.holder(set.holder, hasLease)
	for i := range set.charges {
		switch c := &set.charges[i]; {
		case !matters(c):
		case c.Rule.Fair():
			r.encodeCharge(c, r.counts[positions[i]].total, noCapacity)
			r.encodeCharge(c, positions[i], noCapacity)
		default:
			r.encodeCharge(c, positions[i], capacityOf(c.Rule))
		}
	}
	if shares == 0 {
		return
	}
	r.demands.Sum(set.charges)
	for i := range set.charges {
		if c := &set.charges[i]; matters(c) && c.Rule.Fair() {
			r.encodeShare(c, positions[i], r.demands.Of(i).Member)
		}
	}
}

// encodeShare lays out the record that share.lua describes.
func (r *run) encodeShare(c *counter.Charge, member int, demand int64) {
	r.work = append(r.work, byte(c.Role))
	r.work.short(r.counts[member].total + 1)
	r.work.short(r.counts[member].mark + 1)
	r.work.short(member + 1)
	r.work.numbers(demand, c.Rule.Limit, c.Rule.Reserve, count.MarkRule(c.Rule).Per.Microseconds())
}

func (r *run) encodeCharge(c *counter.Charge, position int, capacity int64) {
	r.work.short(position + 1)
	r.work = append(r.work, byte(c.Role))
	r.work.numbers(c.Amount, capacity, c.Rule.Per.Microseconds())
}

// change is one record of adjust.lua.
type change struct {
	position int
	// marker is the number of the key that records a refund. With zero, the change is made only if
	// the latest refund was.
	marker                int
	amount, before, check int64
}

func (r *run) encodeChanges(changes *call, positions []int, prefix string) {
	for i := range changes.charges {
		if changes.action == undo {
			// The last charge is undone first, because several may have changed one fair total.
			i = len(changes.charges) - 1 - i
		}
		c := &changes.charges[i]
		if changes.action == giveBack && c.Rule.Algorithm != counter.Lease {
			key := r.addKey()
			*key = appendMarker(*key, prefix, idOf(c), changes.holder)
		}
		first := change{position: positions[i], marker: len(r.keys), amount: c.Amount}
		first.before, first.check = count.Before(c.Stamp, c.Previous)
		if usesTotal(changes.action, c) {
			r.encodeShareChanges(changes, c, first)
		} else {
			r.encodeChange(changes, c, c.Rule, first)
		}
	}
}

// encodeShareChanges makes the change on a fair charge's total, and the matching ones on its member
// and mark.
func (r *run) encodeShareChanges(changes *call, c *counter.Charge, total change) {
	counts := &r.counts[total.position]
	member := change{position: total.position, amount: c.Amount}
	member.before, member.check = count.Before(c.Stamp, c.Trace.Previous)
	mark := change{position: counts.mark, amount: c.Amount}
	if changes.action == undo {
		mark.amount, mark.check = c.Trace.Raised, c.Trace.RaisedPart
	}
	total.position = counts.total

	r.encodeChange(changes, c, c.Rule, total)
	r.encodeChange(changes, c, c.Rule, member)
	if mark.position != noMark {
		r.encodeChange(changes, c, count.MarkRule(c.Rule), mark)
	}
}

func (r *run) encodeChange(changes *call, c *counter.Charge, rule *counter.Rule, ch change) {
	r.work = append(r.work, byte(changes.action))
	r.work.short(ch.position + 1)
	r.work.short(ch.marker)
	r.work.numbers(ch.amount, c.Stamp, ch.before, ch.check, rule.Limit, rule.Capacity(), rule.Per.Microseconds())
	r.work.holder(changes.holder, rule.Algorithm == counter.Lease)
}

// addKey appends an empty key, which keeps the memory of an earlier one.
func (r *run) addKey() *buffer {
	n := len(r.keys)
	if n == cap(r.keys) {
		r.keys = append(r.keys, nil)
	}
	r.keys = r.keys[:n+1]
	r.keys[n] = r.keys[n][:0]
	return &r.keys[n]
}

// buffer is an argument. A pointer to one reaches the wire without an allocation.
type buffer []byte

// MarshalBinary is how go-redis asks for the bytes.
func (b *buffer) MarshalBinary() ([]byte, error) { return *b, nil }

func (b *buffer) short(n int) { *b = binary.LittleEndian.AppendUint16(*b, uint16(n)) }

func (b *buffer) numbers(numbers ...int64) {
	for _, n := range numbers {
		*b = binary.LittleEndian.AppendUint64(*b, math.Float64bits(float64(n)))
	}
}

// holder appends a field with the name as it is stored, after its length, so that no name is the
// start of another. Unless it is needed, the field is empty.
func (b *buffer) holder(name string, needed bool) {
	if !needed {
		*b = binary.LittleEndian.AppendUint32(*b, 0)
		return
	}
	*b = binary.LittleEndian.AppendUint32(*b, uint32(len(name)+4))
	*b = append(binary.BigEndian.AppendUint32(*b, uint32(len(name))), name...)
}
