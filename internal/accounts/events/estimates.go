package events

import (
	"encoding/binary"
	"slices"
	"sync"
	"time"
)

// Doubt is the longest time for which a charge may still come back. After it, the charge counts as settled.
type Doubt time.Duration

const (
	// UntilAnswered is for a charge that is settled when its request ends.
	UntilAnswered = Doubt(4 * time.Minute)
	// Briefly is for a charge that comes back if its request is refused before it runs. Nothing says that it
	// has run, so only time settles it.
	Briefly = Doubt(4 * time.Second)
)

const (
	// doubtParts is the number of parts into which a Doubt is cut. A charge is forgotten up to one part early.
	doubtParts = 4
	// peakRounds is how many rounds a report covers.
	peakRounds = 3
	// The estimates of at most shardCount × shardSize counts are kept.
	shardCount, shardSize = 64, 4096
)

// estimates sums, for each count, what this replica has charged as estimates less what it has settled.
// A request may settle on another replica, so only the total over all replicas means something.
type estimates [shardCount]struct {
	mu     sync.Mutex
	counts map[countHash]unsettled
}

// countHash names a count in the same way on every replica. A collision can only delay an event.
type countHash uint64

// hashOf is FNV-1a, written out because the library's would allocate.
func hashOf(ruleID, key string) countHash {
	hash := countHash(14695981039346656037)
	for _, text := range [...]string{ruleID, key} {
		for i := range len(text) {
			hash = (hash ^ countHash(text[i])) * 1099511628211
		}
	}
	return hash
}

type unsettled struct {
	// parts goes by the time of the charge, so that all replicas forget it together. until is in Unix microseconds.
	parts [doubtParts + 1]struct{ until, amount int64 }
	// peaks has the highest sum in each of the latest rounds, the running one first.
	peaks [peakRounds]int64
}

func (u *unsettled) sum(now time.Time) (sum int64) {
	for _, part := range u.parts {
		if part.until > now.UnixMicro() {
			sum += part.amount
		}
	}
	return sum
}

// add takes a negative amount for an estimate that has been settled. stamp is that of the charge.
func (e *estimates) add(now time.Time, count countHash, doubt Doubt, stamp, amount int64) {
	shard := &e[count%shardCount]
	shard.mu.Lock()
	defer shard.mu.Unlock()
	u, known := shard.counts[count]
	if !known && len(shard.counts) >= shardSize {
		return
	}
	length := time.Duration(doubt).Microseconds() / doubtParts
	number := max(stamp, 0) / length
	part, until := &u.parts[number%int64(len(u.parts))], (number+doubtParts)*length
	if until > part.until {
		part.until, part.amount = until, 0
	}
	if until == part.until {
		part.amount += amount
	}
	u.peaks[0] = max(u.peaks[0], u.sum(now))
	if shard.counts == nil {
		shard.counts = map[countHash]unsettled{}
	}
	shard.counts[count] = u
}

// report ends a round. For each count it gives the hash, and the highest sum of the latest rounds.
func (e *estimates) report(now time.Time) (report []byte) {
	for i := range e {
		shard := &e[i]
		shard.mu.Lock()
		for count, u := range shard.counts {
			if peak := slices.Max(u.peaks[:]); peak != 0 {
				report = binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(report, uint64(count)), uint64(peak))
			}
			copy(u.peaks[1:], u.peaks[:])
			if u.peaks[0] = u.sum(now); u.peaks == [peakRounds]int64{} && u.isIdle(now) {
				delete(shard.counts, count)
			} else {
				shard.counts[count] = u
			}
		}
		shard.mu.Unlock()
	}
	return report
}

// isIdle reports whether the sum will stay zero as time passes.
func (u *unsettled) isIdle(now time.Time) bool {
	for _, part := range u.parts {
		if part.amount != 0 && part.until > now.UnixMicro() {
			return false
		}
	}
	return true
}

// addUp adds the reports' figures to the totals of the counts that have one.
func addUp(totals map[countHash]int64, reports []string) {
	for _, report := range reports {
		for ; len(report) >= 16; report = report[16:] {
			count := countHash(binary.LittleEndian.Uint64([]byte(report[:8])))
			if _, wanted := totals[count]; wanted {
				totals[count] += int64(binary.LittleEndian.Uint64([]byte(report[8:16])))
			}
		}
	}
}
