package failsafe

import (
	"context"
	"strings"
	"sync"
	"time"

	"graphquota/internal/store/counter"
)

const (
	// maxStrays bounds the holders that wait. The earliest of an outage are kept, since the store
	// never heard of most later ones.
	maxStrays = 10_000
	// freeStraysFor is how long freeing them may delay the next heartbeat.
	freeStraysFor = heartbeatEvery / 2
)

// strays keeps the leases that the remote store may still hold for work that is over, until that store
// answers again. Freeing one twice does no harm, because only its holder's units can be freed.
type strays struct {
	mu      sync.Mutex
	waiting []stray
}

type stray struct {
	holder  string
	leases  []counter.Charge
	expires time.Time
}

// add copies the leases, since the caller may reuse their memory.
func (s *strays) add(now time.Time, holder string, leases []counter.Charge) {
	if len(leases) == 0 {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.waiting) > 0 && now.After(s.waiting[0].expires) {
		s.waiting = s.waiting[1:]
	}
	if len(s.waiting) >= maxStrays {
		return
	}
	next, longest := stray{holder: strings.Clone(holder)}, time.Duration(0)
	for _, c := range leases {
		next.leases = append(next.leases, counter.Charge{Rule: new(*c.Rule), Subject: strings.Clone(c.Subject), Member: strings.Clone(c.Member), Amount: c.Amount})
		longest = max(longest, c.Rule.Per)
	}
	next.expires = now.Add(longest)
	s.waiting = append(s.waiting, next)
}

// free returns leases to the store for a while. One that fails goes last, so that a node that is
// away does not hold up the others.
func (s *strays) free(ctx context.Context, remote Remote, now func() time.Time) {
	s.mu.Lock()
	due := s.waiting
	s.waiting = nil
	s.mu.Unlock()

	var failed []stray
	for end := now().Add(freeStraysFor); len(due) > 0 && now().Before(end) && ctx.Err() == nil; due = due[1:] {
		if first := due[0]; now().Before(first.expires) && remote.Return(ctx, now(), first.holder, first.leases) != nil {
			failed = append(failed, first)
		}
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	due = append(append(due, failed...), s.waiting...)
	s.waiting = due[:min(len(due), maxStrays)]
}
