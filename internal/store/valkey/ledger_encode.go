package valkey

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"strconv"
	"strings"
	"sync"
	"time"

	"graphquota/internal/store/counter"
	"graphquota/internal/store/ledger"
	"graphquota/internal/store/valkey/transport"
)

// ledgerVersion is the version of the ledger's keys. It is as long as keyVersion.
const ledgerVersion = "v2"

// slotTags has, for each slot of a cluster, the lowest number that as a tag falls in it.
var slotTags = sync.OnceValue(func() *[transport.SlotCount]string {
	var tags [transport.SlotCount]string
	for n, left := 0, len(tags); left > 0; n++ {
		tag := strconv.Itoa(n)
		if slot := transport.Slot([]byte(tag)); tags[slot] == "" {
			tags[slot], left = tag, left-1
		}
	}
	return &tags
})

// recordKey spells PREFIX:v2:{SUBJECT}:RULE.
func (s *Store) recordKey(id countID) string { return string(appendKey(nil, s.ledgerPrefix, id)) }

func (s *Store) indexKey(slot uint16) string {
	return s.recordKey(countID{".index", slotTags()[slot]})
}

func (s *Store) appendLaneKey(dst []byte, run ledger.Run) []byte {
	return append(appendKey(dst, s.ledgerPrefix, countID{".run:", slotTags()[run.Group%transport.SlotCount]}), run.Lane...)
}

// proposal is the month that a calendar has at some time, as ledger.lua takes it.
type proposal struct {
	calendar  counter.Calendar
	from, to  int64
	day, zone int64
	encoded   buffer
}

// propose returns the month that runs now if nothing else is stored. A run's counts mostly have one calendar.
func (r *run) propose(calendar counter.Calendar) *proposal {
	p := &r.proposal
	if p.calendar != calendar || r.now < p.from || r.now >= p.to {
		month := counter.Month{}.Advance(calendar, r.now)
		p.calendar, p.from, p.to, p.encoded = calendar, month.Start, month.End, p.encoded[:0]
		p.day, p.zone = calendar.Codes()
		p.encoded.month(-1, month)
	}
	return p
}

func (b *buffer) month(follows int64, m counter.Month) {
	day, zone := m.Calendar.Codes()
	b.numbers(follows, m.Start, m.End, day, zone)
	size := len(*b)
	*b, _ = m.Calendar.AppendText(append(*b, 0)) // It never fails.
	(*b)[size] = byte(len(*b) - size - 1)
}

// encodeRecord lays out a month or a day as ledger.lua describes.
func (r *run) encodeRecord(c *runCount) {
	kind, terms := dayKind, int64(0)
	if c.rule.Monthly() {
		kind, terms = monthKind, r.encodeTerms(c, c.rule)
	}
	r.rules = append(r.rules, kind)
	r.rules.numbers(terms, r.encodeListing(c))
}

func (c *runCount) keep() time.Duration {
	e := counter.Entry{Rule: c.rule, Account: c.account}
	return e.Keep()
}

// encodeTerms returns where the terms of a month under a rule start.
func (r *run) encodeTerms(c *runCount, rule *counter.Rule) (position int64) {
	position = int64(len(r.terms)) + 1
	var formers string
	if rule.Former != nil {
		formers = strings.Join(*rule.Former, " ")
	}
	var topUps []counter.TopUp
	if rule.TopUps != nil {
		topUps = *rule.TopUps
	}
	proposed := r.propose(rule.Calendar)
	r.terms.numbers(proposed.day, proposed.zone, rule.Limit, c.keep().Microseconds(), int64(crc32.ChecksumIEEE([]byte(formers))))
	var flags byte
	if c.mayWrite {
		flags |= 1
	}
	if rule.OwnCalendar {
		flags |= 2
	}
	r.terms = binary.LittleEndian.AppendUint32(append(r.terms, flags), uint32(len(topUps)))
	raised := rule.Limit
	for _, topUp := range topUps {
		raised = min(raised+topUp.Amount, counter.MaxLimit)
		r.terms.numbers(topUp.At, raised, rule.Overage.Ceiling(raised)-capacityOf(rule))
	}
	if c.found == nil {
		r.terms = append(r.terms, proposed.encoded...)
	} else {
		r.terms.month(c.found.Start, c.found.Advance(rule.Calendar, c.found.Now))
	}
	r.terms.short(len(formers))
	r.terms = append(r.terms, formers...)
	return position
}

// capacityOf is the capacity that take.lua is told of, which leaves out any top-ups.
func capacityOf(rule *counter.Rule) int64 {
	if rule.TopUps != nil {
		return rule.Overage.Ceiling(rule.Limit)
	}
	return rule.Capacity()
}

// encodeListing returns where the listing starts. A day's label is its account. A month's has the quota,
// the rule and the unit before that, each on a line.
func (r *run) encodeListing(c *runCount) (position int64) {
	position = int64(len(r.terms)) + 1
	if r.terms.numbers(c.keep().Microseconds()); c.keep() == 0 {
		return position
	}
	tag := slotTags()[slotOf(c.id.subject)]
	r.terms = append(append(r.terms, byte(len(tag))), tag...)
	r.terms = append(r.terms, 0, 0, 0, 0)
	label := len(r.terms)
	if names := c.rule.Billing; c.rule.Monthly() {
		for _, name := range [...]string{names.Quota, names.Rule, names.Unit} {
			r.terms = append(append(r.terms, name...), '\n')
		}
	}
	r.terms = append(r.terms, c.account...)
	binary.LittleEndian.PutUint32(r.terms[label-4:], uint32(len(r.terms)-label))
	return position
}

// declareDerivedKeys adds the keys that ledger.lua works out by itself. A cluster must be told of them, or
// it could run the script while some are on another node.
func (r *run) declareDerivedKeys(s *Store) {
	add := func(prefix string, id countID, suffix string) {
		key := r.addKey()
		*key = append(appendKey(*key, prefix, id), suffix...)
	}
	listed := false
	for i := range r.counts {
		c := &r.counts[i]
		if !c.rule.InLedger() {
			continue
		}
		if add(s.ledgerPrefix, c.id.countID, ":past"); !listed {
			add(s.ledgerPrefix, countID{".index", slotTags()[slotOf(c.id.subject)]}, "")
			listed = true
		}
		if !c.rule.Monthly() {
			continue
		}
		add(s.prefix, c.id.countID, "")
		add(s.ledgerPrefix, c.id.countID, ":carried")
		if c.rule.Former != nil {
			for _, former := range *c.rule.Former {
				id := countID{former, c.id.subject}
				add(s.prefix, id, "")
				add(s.ledgerPrefix, id, ":carried")
				add(s.ledgerPrefix, id, "")
			}
		}
	}
}

// spendsInLedger reports whether a charge can change a sum in the ledger.
func spendsInLedger(c *counter.Charge) bool {
	return c.Rule.InLedger() && c.Role != counter.Look && (c.Amount > 0 || c.Cost > 0)
}

// beginRun gives a run of take.lua a lane if it may spend in the ledger, and lays out its last argument.
func (r *run) beginRun(s *Store, positions []int) {
	r.journal.numbers(0)
	for set, call := range r.calls {
		for i := range call.charges {
			c := &call.charges[i]
			if !spendsInLedger(c) {
				continue
			}
			if r.lane.Number == 0 {
				r.lane, r.journal = s.backlog.Begin(call.Slot), r.journal[:0]
				r.journal.numbers(r.lane.Number)
				key := r.addKey()
				*key = s.appendLaneKey(*key, r.lane)
			}
			if c.Rule.Algorithm == counter.Tally {
				r.journal.short(set + 1)
				r.journal.short(positions[i] + 1)
				r.journal = append(r.journal, byte(c.Role))
				r.journal.numbers(c.Amount, c.Cost)
			}
		}
		positions = positions[len(call.charges):]
	}
}

// endRun frees the run's lane. If the run may have happened unseen, the backlog first takes back what it spent.
func (r *run) endRun(err error, now time.Time) {
	if err == nil || transport.IsServerError(err) && transport.Reason(err) != "other" || errors.Is(err, counter.ErrNotSent) {
		r.store.backlog.End(r.lane, now)
		return
	}
	var doubts []ledger.Doubt
	for set, call := range r.calls {
		for i := range call.charges {
			if c := &call.charges[i]; spendsInLedger(c) {
				doubts = append(doubts, ledger.Doubt{Entry: c.Reversal(""), Set: set + 1, Role: c.Role})
				doubts[len(doubts)-1].At = r.now
			}
		}
	}
	r.store.backlog.Doubt(r.lane, doubts)
}
