package main

import (
	"fmt"
	"slices"
	"time"
)

// The targets, for two cores. Besides these, no light request may be refused.
const (
	targetP99     = 100 * time.Millisecond
	targetSlowest = routerTimeout
	targetBytes   = 256 << 20
)

// row is what happened under one shape from one sender.
type row struct {
	shape   string
	sender  sender
	samples []sample
	// limit is how many of the limited caller's requests must be admitted.
	limit int
	flood tally

	died                               bool
	peakBytes                          uint64
	failedOpen, unpriced, failedProbes int
}

// count returns how many requests of a role had one of the outcomes, or any if none is given.
func (r *row) count(of role, outcomes ...outcome) (n int) {
	for _, s := range r.samples {
		if s.role == of && (outcomes == nil || slices.Contains(outcomes, s.outcome)) {
			n++
		}
	}
	return n
}

// p99 leaves the heavy requests out. It is zero if there are no others.
func (r *row) p99() time.Duration {
	var times []time.Duration
	for _, s := range r.samples {
		if s.role != heavy {
			times = append(times, s.took)
		}
	}
	if times == nil {
		return 0
	}
	slices.Sort(times)
	return times[len(times)*99/100]
}

func (r *row) slowest() (longest time.Duration) {
	for _, s := range r.samples {
		longest = max(longest, s.took)
	}
	return longest
}

// refused counts the light requests that did not pass, but for the limited caller's own 429s.
func (r *row) refused() int {
	return r.count(light) - r.count(light, passed) + r.count(limited) - r.count(limited, passed, rateLimited)
}

// misses lists the targets that the row does not meet.
func (r *row) misses() (misses []string) {
	miss := func(missed bool, what string) {
		if missed {
			misses = append(misses, what)
		}
	}
	// Among 1,000 callers that all want turns, a heavy request may get none in time.
	fairToHeavy := []outcome{passed}
	if r.sender == thousand {
		fairToHeavy = append(fairToHeavy, limiterBusy)
	}
	miss(r.died, "the sidecar died")
	miss(r.p99() >= targetP99, "p99")
	miss(r.slowest() > targetSlowest, "slowest")
	miss(r.refused() > 0, "refused")
	miss(r.count(limited, passed) != r.limit, "not exact")
	miss(r.count(heavy, fairToHeavy...) < r.count(heavy), "heavy refused")
	miss(r.peakBytes >= targetBytes, "memory")
	miss(r.failedOpen > 0, fmt.Sprintf("%d failed open", r.failedOpen))
	miss(r.unpriced > 0, fmt.Sprintf("%d unpriced", r.unpriced))
	miss(r.failedProbes > 0, fmt.Sprintf("%d probes failed", r.failedProbes))
	miss(r.sender == blocked && r.flood.Outcomes[passed] > 0, "a blocked caller was admitted")
	miss(r.flood.Outcomes[invalid] > 0, fmt.Sprintf("an invalid reply to the flood (%q)", r.flood.Problem))
	return misses
}
