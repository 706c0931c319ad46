package valkey

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"

	"graphquota/internal/store/counter"
	"graphquota/internal/store/valkey/transport"
)

// giveBackTimeout is how long charges that are being given back may wait for their turn, after their
// caller has stopped waiting.
const giveBackTimeout = 5 * time.Second

// part is those charges of a set that go in one call.
type part struct {
	call
	// places has the position in the set of each of the part's charges, which are copies.
	places []int
}

var sharedSlot = slotOf("")

func slotOfCharge(c *counter.Charge) uint16 { return slotOf(c.Subject) }

// takeInParts spends a set that needs more than one script run, and undoes what it should not have
// spent. That takes three round trips at most, however many slots the set has.
//
// A part that gets no answer does not cancel the others, so that naming a count on a failed node never
// frees a request from its other quotas.
func (s *Store) takeInParts(bySlot bool, r request) error {
	parts := split(bySlot, r)
	s.sendOwnThenShared(parts)

	var (
		set            counter.AllOrNone
		failure        error
		busy, answered bool
	)
	for i := range parts {
		p := &parts[i]
		if p.Err == nil {
			answered = true
		} else if markUnanswered(p.charges); errors.Is(p.Err, counter.ErrBusy) {
			busy = true
		} else {
			failure = p.Err
		}
		p.copyResults(r.charges)
	}
	// A refusal that is known stands, whatever became of the other parts.
	set.Note(r.charges)
	if slices.ContainsFunc(r.charges, isStale) {
		set.Refuse(counter.Binding) // The set will be sent again.
	}
	if busy = busy && set.Allows(counter.Binding); busy {
		set.Refuse(counter.Binding)
	}
	s.undoForbidden(r, set)
	switch {
	case busy && !slices.ContainsFunc(parts, func(p part) bool { return !errors.Is(p.Err, counter.ErrNotSent) }):
		return counter.ErrNotSent
	case busy:
		return transport.ErrNoTimeLeft
	case failure != nil:
		return s.describeFailure(r, failure, answered)
	default:
		return nil
	}
}

// sendOwnThenShared sends the counts that everyone shares after the others, and only to look at them
// if one of those refuses. So a caller who is over quota holds none of them. They are sent without
// waiting if there would otherwise be no time left for them.
func (s *Store) sendOwnThenShared(parts []part) {
	first := slices.IndexFunc(parts, func(p part) bool { return p.HasSlot && p.Slot == sharedSlot })
	if first <= 0 {
		s.send(parts)
		return
	}
	own, shared := parts[:first], parts[first:]
	needed := max(s.Timeout()/2, s.TimeToAnswer(sharedSlot))
	sentEarly := make(chan struct{})
	timer := time.AfterFunc(time.Until(shared[0].deadline)-needed, func() {
		defer close(sentEarly)
		s.send(shared)
	})
	s.send(own)
	if !timer.Stop() {
		<-sentEarly
		return
	}
	var set counter.AllOrNone
	for i := range own {
		if own[i].Err == nil {
			set.Note(own[i].charges)
		} else if errors.Is(own[i].Err, counter.ErrBusy) {
			set.Refuse(counter.Binding)
		}
	}
	for i := range shared {
		set.Restrict(shared[i].charges)
	}
	s.send(shared)
}

// describeFailure returns a [counter.PartialError], unless the whole store has failed.
func (s *Store) describeFailure(r request, failure error, answered bool) error {
	if !answered && !s.PartlyHealthy() {
		return failure
	}
	return &counter.PartialError{Err: failure, Undo: func(spent []counter.Charge) {
		s.startGivingBack(undo, r.holder, spent)
	}}
}

func markUnanswered(charges []counter.Charge) {
	for i := range charges {
		charges[i].Result = counter.Result{Fits: true, Source: counter.FailedOpen}
	}
}

// undoForbidden undoes the spent charges that set does not allow. The answer stands even if that
// fails. The cost is then one charge too many, and never one too few.
func (s *Store) undoForbidden(r request, set counter.AllOrNone) {
	var (
		excess []counter.Charge
		places []int
	)
	for i := range r.charges {
		if c := &r.charges[i]; c.Spent && !set.Allows(c.Role) {
			c.Spent = false
			excess, places = append(excess, *c), append(places, i)
		}
	}
	if len(excess) == 0 {
		return
	}
	undone, err := s.startGivingBack(undo, r.holder, excess).wait(r.deadline)
	for i, place := range places {
		c := &r.charges[place]
		if err == nil && !c.Rule.InLedger() {
			c.Result = undone[i].Result
			c.Forget(0)
		} else {
			c.Forget(c.Amount)
		}
	}
}

// givingBack is an undo or a return that goes on even if its caller has no time to wait for it.
type givingBack struct {
	charges []counter.Charge
	done    chan error
	// written has a channel for each of the charges that are in the ledger.
	written []<-chan struct{}
}

func (s *Store) startGivingBack(a action, holder string, charges []counter.Charge) givingBack {
	// The caller's strings may point into a buffer that it will reuse.
	g := givingBack{charges: slices.Clone(charges), done: make(chan error, 1)}
	for i := range g.charges {
		c := &g.charges[i]
		c.Subject, c.Member = strings.Clone(c.Subject), strings.Clone(c.Member)
	}
	token := holder
	if a == undo {
		token = ""
	}
	g.written = s.backlog.AddNow(counter.Reversals(token, charges)...)
	r := s.request(a, strings.Clone(holder), outsideLedger(g.charges))
	r.deadline = r.deadline.Add(giveBackTimeout)
	go func() {
		err := s.do(r)
		for i, answered := 0, r.charges; i < len(g.charges); i++ {
			if !g.charges[i].Rule.InLedger() {
				g.charges[i].Result, answered = answered[0].Result, answered[1:]
			}
		}
		g.done <- err
	}()
	return g
}

// wait returns the charges with their new results.
func (g givingBack) wait(deadline time.Time) ([]counter.Charge, error) {
	select {
	case err := <-g.done:
		if err == nil {
			err = awaitLedger(g.written, deadline)
		}
		return g.charges, err
	case <-time.After(time.Until(deadline)):
		return nil, transport.ErrNoTimeLeft
	}
}

// doInParts sends every part of a request whose charges do not depend on one another.
func (s *Store) doInParts(bySlot bool, r request) (err error) {
	parts, answered := split(bySlot, r), false
	s.send(parts)
	for i := range parts {
		parts[i].copyResults(r.charges)
		err, answered = cmp.Or(err, parts[i].Err), answered || parts[i].Err == nil
	}
	if err != nil && !errors.Is(err, counter.ErrBusy) {
		return s.describeFailure(r, err, answered)
	}
	return err
}

// send gives each part its outcome.
func (s *Store) send(parts []part) {
	calls := make([]*transport.Call, len(parts))
	for i := range parts {
		calls[i] = &parts[i].Call
	}
	s.Send(calls...)
}

// split copies a request's charges into parts: by slot if bySlot is true, with the slot of the shared
// counts last. Within a slot, the charges keep their order.
func split(bySlot bool, r request) []part {
	slots, places := make([]int, len(r.charges)), make([]int, len(r.charges))
	for i := range r.charges {
		places[i] = i
		if bySlot {
			// Counted from the slot after the shared one, which so becomes the last.
			slots[i] = (int(slotOfCharge(&r.charges[i])) - int(sharedSlot) - 1 + transport.SlotCount) % transport.SlotCount
		}
	}
	slices.SortStableFunc(places, func(a, b int) int { return cmp.Compare(slots[a], slots[b]) })
	copies := make([]counter.Charge, len(places))
	for i, place := range places {
		copies[i] = r.charges[place]
	}

	parts, weight := make([]part, 0, 2), 0
	for start, end := 0, 0; start < len(places); start = end {
		for end < len(places) && end-start < maxCharges && slots[places[end]] == slots[places[start]] {
			end++
		}
		p := part{call: call{request: r}, places: places[start:end]}
		if p.charges, p.HasSlot = copies[start:end], bySlot; p.HasSlot {
			p.Slot = slotOfCharge(&copies[start])
		}
		parts, weight = append(parts, p), weight+p.weight()
	}
	for i := range parts {
		parts[i].prepare(weight > largeWeight)
	}
	return parts
}

func (p *part) copyResults(set []counter.Charge) {
	for i, place := range p.places {
		set[place].Result = p.charges[i].Result
	}
}
