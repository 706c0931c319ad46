package usage

import "slices"

// tally finds the largest sums in a stream, in fixed memory, after the Space-Saving algorithm of
// Metwally, Agrawal and El Abbadi. It departs from that by dropping half its entries at a time,
// which needs no heap. One that keeps n entries never drops a name with more than 1/n of the total.
type tally struct {
	// places finds an entry by the seeded hash of its name.
	places  map[uint64]int
	entries []entry
	// floor is the most that any name that is not in entries can have.
	floor int64
}

// entry counts since its name was last dropped. AtMost adds the most that it can have had before.
type entry struct {
	hash uint64
	Row
}

// maxAmount keeps sums from overflowing, since costs saturate.
const maxAmount = 1 << 32

// add returns the entry if it is new, for the caller to name. The tally holds up to twice keep entries.
func (t *tally) add(hash uint64, amount int64, keep int) (unnamed *Who) {
	at, known := t.places[hash]
	if !known {
		t.makeRoom(keep)
		at = len(t.entries)
		t.places[hash], t.entries = at, append(t.entries, entry{hash, Row{AtMost: t.floor}})
		unnamed = &t.entries[at].Who
	}
	t.entries[at].Count += amount
	t.entries[at].AtMost += amount
	return unnamed
}

// takeBack lowers a sum, by no more than it is known to have.
func (t *tally) takeBack(hash uint64, amount int64) {
	if at, known := t.places[hash]; known {
		amount = min(amount, t.entries[at].Count)
		t.entries[at].Count -= amount
		t.entries[at].AtMost -= amount
	}
}

func (t *tally) makeRoom(keep int) {
	if t.places == nil {
		t.places = map[uint64]int{}
	}
	if len(t.entries) < 2*keep {
		return
	}
	sums := make([]int64, len(t.entries))
	for i := range t.entries {
		sums[i] = t.entries[i].AtMost
	}
	slices.Sort(sums)
	t.floor = sums[keep-1]
	t.entries = slices.DeleteFunc(t.entries, func(e entry) bool { return e.AtMost <= t.floor })
	clear(t.places)
	for i := range t.entries {
		t.places[t.entries[i].hash] = i
	}
}
