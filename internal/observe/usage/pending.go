package usage

import (
	"context"
	"encoding/json"
	"hash/maphash"
	"maps"
	"slices"
	"sync"
	"time"

	"graphquota/internal/admission"
)

const (
	// entrySize, visitorSize and refusalSize estimate memory, apart from text.
	entrySize, visitorSize, refusalSize = 256, 64, 160
	// savedRounds is how many rounds' room a quiet replica saves up for a burst of new names.
	savedRounds = 4
	// batchSize bounds the rows of one call to a table, and attempts how often a row that another replica
	// has just changed is tried again in one round.
	batchSize, attempts = 200, 3
	// establishedAfter is how long a name must have been in use to count as more than a passer-by.
	establishedAfter = time.Minute
)

// pending holds the activity of one kind of subject until it is written. Its room bounds both its memory
// and the work of a round. A name that finds no room is passed over, and has its chance in the next round.
// Names that were refused, and then those that the table is known to have, get room that the others do not.
type pending struct {
	kind Kind
	// perRound is how many bytes of new names each round adds room for.
	perRound int
	seed     maphash.Seed

	mu sync.Mutex
	// entries is the round that is running. writing is what is left of the one that is being flushed.
	entries, writing map[string]*Activity
	used, room       int
	// known has, at the place that the rest of its hash gives, the top bits of each name that the table had before.
	known []uint16
}

func newPending(kind Kind, perRound int) *pending {
	return &pending{kind: kind, perRound: perRound, room: savedRounds * perRound, seed: maphash.MakeSeed(), entries: map[string]*Activity{}}
}

func (p *pending) mark(name string) (place *uint16, mark uint16) {
	if p.known == nil {
		p.known = make([]uint16, p.perRound/16)
	}
	hash := maphash.String(p.seed, name)
	return &p.known[hash%uint64(len(p.known))], uint16(hash>>48) | 1
}

// hasRoomLocked reports whether something more may be kept for a name.
func (p *pending) hasRoomLocked(name string, refused bool) bool {
	room := p.room
	if refused {
		room += p.perRound / 2
	}
	if p.used < room {
		return true
	}
	place, mark := p.mark(name)
	return *place == mark && p.used < room+p.perRound
}

// note adds a request to a subject's activity. It allocates only for what is new in this round.
func (p *pending) note(name string, sender Subject, reading uint32, event *admission.Result) {
	if name == "" {
		return
	}
	c, refusal := &event.Ticket.Caller, &event.Refusal
	if !refusal.Refused() {
		refusal = &event.Shadow
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	a, hasRoom := p.entries[name], p.hasRoomLocked(name, refusal.Refused())
	if a == nil {
		if !hasRoom {
			return
		}
		a = &Activity{First: event.Time}
		p.entries[name], p.used = a, p.used+entrySize+len(name)
	}
	sent := event.Time
	if event.Step >= admission.StepDeliver && event.Ticket.Arrived != 0 {
		// A subscription has the token with which it was opened, and later requests may have had a newer one.
		sent = time.UnixMicro(event.Ticket.Arrived)
	}
	if !sent.Before(a.Seen) {
		if a.Seen, a.Reading = sent, reading; a.Caller == nil || !samePlan(a.Caller, c) && !hidesPlan(c, a.Caller) || p.kind != Account && a.Caller.Address != c.Address {
			kept := copyOf(c, p.kind)
			a.Caller, p.used = kept, p.used+sizeOf(kept)-sizeOf(a.Caller)
		}
	}
	if before := len(a.Callers); p.kind == Account && sender.Name != "" && (hasRoom || before == 0) {
		a.addVisitor(Visitor{sender, event.Time})
		p.used += (len(a.Callers) - before) * (visitorSize + len(sender.Name))
	}
	if !refusal.Refused() {
		return
	}
	run := Refusal{
		Who: sender, Code: refusal.Code, Quota: refusal.Quota, Shadow: !event.Refused(), Shortage: refusal.Shortage,
		Message: shorten(refusal.Message, maxMessage), Count: 1, First: event.Time, Last: event.Time,
	}
	if a.runOf(&run) == nil {
		if len(a.Refusals) >= keptRefusals || !hasRoom && len(a.Refusals) > 0 {
			a.Dropped = true
			return
		}
		p.used += refusalSize + len(sender.Name) + len(run.Message)
	}
	a.addRefusal(&run)
}

// addTo merges what waits for a name into a.
func (p *pending) addTo(a *Activity, name string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, waiting := range []*Activity{p.writing[name], p.entries[name]} {
		if waiting != nil {
			a.merge(waiting)
		}
	}
}

func (p *pending) names() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.AppendSeq(slices.Collect(maps.Keys(p.entries)), maps.Keys(p.writing))
}

// startWriting starts the next round.
func (p *pending) startWriting() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.room = min(max(p.room-p.used, 0)+p.perRound, savedRounds*p.perRound)
	p.writing, p.entries, p.used = p.entries, map[string]*Activity{}, 0
}

// putBack keeps the entries that were not written for the next round, as far as there is room.
func (p *pending) putBack(now time.Time) {
	for name, a := range p.writing {
		size := entrySize + len(name) + sizeOf(a.Caller)
		for _, visitor := range a.Callers {
			size += visitorSize + len(visitor.Name)
		}
		for _, run := range a.Refusals {
			size += refusalSize + len(run.Who.Name) + len(run.Message)
		}
		p.mu.Lock()
		if since := p.entries[name]; since != nil || p.used < savedRounds*p.perRound {
			if since != nil {
				a.merge(since)
				a.trim(now)
			}
			p.entries[name], p.used = a, p.used+size
		}
		delete(p.writing, name)
		p.mu.Unlock()
	}
}

// flush is the only one to change p.writing, so it reads that without the lock.
func (p *pending) flush(ctx context.Context, now time.Time, to *tables) error {
	p.startWriting()
	defer p.putBack(now)
	for range attempts {
		for names := range slices.Chunk(slices.Collect(maps.Keys(p.writing)), batchSize) {
			if err := to.inTurn(ctx, func() error { return p.write(ctx, now, to, names) }); err != nil {
				return err
			}
		}
	}
	return nil
}

// write merges some entries into the table's rows, and deletes from p.writing those that it has written.
func (p *pending) write(ctx context.Context, now time.Time, to *tables, names []string) error {
	table := to.activity[p.kind]
	stored, err := table.read(ctx, names)
	if err != nil {
		return err
	}
	rows := make([]row, len(names))
	for i, name := range names {
		a := decodeActivity(stored[i])
		a.merge(p.writing[name])
		a.trim(now)
		body, err := json.Marshal(&a)
		if err != nil {
			return err
		}
		rows[i] = row{name, withVersion(body), versionOf(stored[i]), a.Seen, a.Seen.Sub(a.First) >= establishedAfter}
	}
	written, err := table.write(ctx, now, to.limitsOf(ctx, now, shares[p.kind]), rows)
	p.mu.Lock()
	defer p.mu.Unlock()
	for i, name := range names {
		if stored[i] != "" {
			place, mark := p.mark(name)
			*place = mark
		}
		if err != nil {
			// The rows may have been written. Everything else can be merged twice without harm.
			for j := range p.writing[name].Refusals {
				p.writing[name].Refusals[j].Count = 0
			}
		} else if written[i] {
			delete(p.writing, name)
		}
	}
	return err
}

// decodeActivity takes a row that is missing or damaged for an empty one, which the next request replaces.
func decodeActivity(value string) (a Activity) {
	if value != "" && json.Unmarshal([]byte(bodyOf(value)), &a) != nil {
		return Activity{}
	}
	return a
}
