package valkey

import (
	"encoding/binary"
	"errors"
	"math"
	"slices"
	"time"

	"graphquota/internal/store/counter"
)

var errBadReply = errors.New("the script's reply is malformed")

// Finish implements transport.Run. It gives the calls their results, and recycles the run.
func (r *run) Finish(reply []byte, err error, sent, received time.Time) error {
	defer runs.Put(r)
	var now int64
	if err == nil {
		now, err = r.decode(reply)
	}
	if r.lane.Number > 0 {
		r.endRun(err, received)
	}
	if err != nil {
		return err
	}
	positions := r.positions
	for _, c := range r.calls {
		switch c.action {
		case take:
			r.replay(c.charges, positions, now)
		case undo, renew:
			for i := range c.charges {
				r.statesAt(positions[i]).describe(&c.charges[i], now)
				r.flag(positions[i], false, c.action == undo)
			}
		}
		positions = positions[len(c.charges):]
	}
	r.store.refusals.learn(r.counts, reading{now: now, sent: sent, received: received})
	return nil
}

// decode sets each count to its state at the time that the reply gives.
func (r *run) decode(reply []byte) (now int64, err error) {
	if len(reply) < 8 || number(reply, 0) <= 0 {
		return 0, errBadReply
	}
	now, reply = number(reply, 0), reply[8:]
	r.states = slices.Grow(r.states[:0], len(r.counts))[:len(r.counts)]
	for i := range r.counts {
		if len(reply) == 0 || len(reply) < 1+8*int(reply[0]) {
			return 0, errBadReply
		}
		c, end := &r.counts[i], 1+8*int(reply[0])
		c.state, c.value, reply = &r.states[i], reply[1:end], reply[end:]
		if c.load(c.value, c.rule, now); c.stale != nil && max(now-r.now, r.now-now) >= c.rule.Per.Microseconds() {
			return 0, errClocks
		}
	}
	return now, nil
}

// replay makes the decision that take.lua made for a set, from the same counts.
func (r *run) replay(charges []counter.Charge, positions []int, now int64) {
	r.demands.Sum(charges)
	for i := range charges {
		r.statesAt(positions[i]).answer(&charges[i], r.demands.Of(i), now)
	}
	if slices.ContainsFunc(charges, isStale) {
		return // The script has spent nothing of this set.
	}
	counter.Settle(charges)
	for i := range charges {
		if c := &charges[i]; c.Spent && r.statesAt(positions[i]).spend(c, now) {
			r.counts[r.counts[positions[i]].mark].changed = true
		}
	}
	remember := repeatable(charges)
	for i := range charges {
		c := &charges[i]
		r.statesAt(positions[i]).describe(c, now)
		r.flag(positions[i], c.Spent && c.Amount > 0, remember && c.Rule.Algorithm != counter.Tally)
	}
}

// statesAt returns the states for the charge whose count is at position.
func (r *run) statesAt(position int) chargeStates {
	c := &r.counts[position]
	if c.id.part != memberPart {
		return chargeStates{total: c.state}
	}
	states := chargeStates{total: r.counts[c.total].state, member: c.state}
	if c.mark != noMark {
		states.mark = r.counts[c.mark].state
	}
	return states
}

// flag sets changed and remember, where they are true, on the counts of one charge. Spending does
// not always change the mark, so it only sets remember there.
func (r *run) flag(position int, changed, remember bool) {
	c := &r.counts[position]
	c.changed, c.remember = c.changed || changed, c.remember || remember
	if c.id.part == memberPart {
		r.flag(c.total, changed, remember)
		if c.mark != noMark {
			r.flag(c.mark, false, remember)
		}
	}
}

// signed returns the ith double of b.
func signed(b []byte, i int) int64 {
	return counter.Sum(int64(math.Float64frombits(binary.LittleEndian.Uint64(b[8*i:]))), 0)
}

// number returns the ith double of b, or -1 if it is out of the range in which doubles are exact.
func number(b []byte, i int) int64 {
	if n := math.Float64frombits(binary.LittleEndian.Uint64(b[8*i:])); n >= 0 && n < 1<<53 {
		return int64(n)
	}
	return -1
}
