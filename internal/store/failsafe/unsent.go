package failsafe

import (
	"cmp"
	"context"
	"strings"
	"time"

	"graphquota/internal/store/counter"
)

const (
	// maxUnsent bounds the unsent counts. When there are so many, the gate opens.
	maxUnsent = 10_000
	// flushSize is the most counts that one call adds to the store, which serves nobody else meanwhile.
	flushSize = 32
)

// unsentKey names a count, and for a lease also who holds it.
type unsentKey struct {
	rule, subject, member, holder string
}

// unsentCount is what a closed gate has spent from one count. Part of it may have expired since.
type unsentCount struct {
	rule   *counter.Rule
	amount int64
	latest time.Time
}

func keyOf(holder string, c counter.Charge) unsentKey {
	key := unsentKey{rule: c.Rule.ID, subject: c.Subject}
	if c.Rule.Fair() {
		key.member = c.Member
	}
	if isLease(c) {
		key.holder = holder
	}
	return key
}

func (g *gate) addUnsentLocked(now time.Time, holder string, c counter.Charge) {
	key := keyOf(holder, c)
	amount := min(g.unsent[key].amount+c.Amount, counter.MaxLimit)
	// The caller may reuse the memory of its strings, and of a rule whose limit is the request's own.
	key.subject, key.member, key.holder = strings.Clone(key.subject), strings.Clone(key.member), strings.Clone(key.holder)
	g.unsent[key] = unsentCount{rule: new(*c.Rule), amount: amount, latest: now}
}

// removeUnsent takes a returned lease out of the unsent counts, and reports whether it was there.
func (g *gate) removeUnsent(holder string, lease counter.Charge) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	key := keyOf(holder, lease)
	count, found := g.unsent[key]
	delete(g.unsent, key)
	if lease.Amount = count.amount - lease.Amount; lease.Amount > 0 {
		g.addUnsentLocked(count.latest, holder, lease)
	}
	return found
}

// flush adds the unsent counts to the store, until none is left or a call fails. Nothing is sent twice,
// so after a failure a charge must also fit the own counts, until what was sent has expired.
func (g *gate) flush() {
	for g.hasUnsent.Load() {
		now := g.now()
		holder, charges := g.nextToSend(now)
		if len(charges) == 0 {
			continue
		}
		if err := g.shared.remote().Take(context.Background(), now, holder, charges); err != nil {
			for _, c := range charges {
				g.uncertainUntil.Store(max(g.uncertainUntil.Load(), g.now().Add(lifetime(c)).UnixNano()))
			}
			g.log.Warn("counts from behind the activation gate may not have reached the store", "counts", len(charges), "error", err)
			return
		}
	}
}

// nextToSend removes as many unsent counts as one call can carry. Their rules get the highest limit,
// because they have been admitted whether or not the store still has room.
func (g *gate) nextToSend(now time.Time) (holder string, charges []counter.Charge) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.hasUnsent.Store(len(g.unsent) > 0)
	looked := 0
	for key, count := range g.unsent {
		if looked++; looked > flushSize {
			break
		}
		if holder = cmp.Or(holder, key.holder); key.holder != "" && key.holder != holder {
			continue
		}
		delete(g.unsent, key)
		if amount := g.unexpired(now, key, count); amount > 0 {
			charges = append(charges, counter.Charge{Rule: count.rule.WithoutLimit(), Subject: key.subject, Member: key.member, Amount: amount})
		}
	}
	return holder, charges
}

// unexpired is the part of an unsent amount that still counts. A count forgets its oldest charges first,
// and the unsent ones are its newest. So it is the unsent amount or the whole count, whichever is less.
func (g *gate) unexpired(now time.Time, key unsentKey, count unsentCount) int64 {
	look := []counter.Charge{{Rule: count.rule, Subject: key.subject, Member: key.member, Role: counter.Look}}
	if isLease(look[0]) && now.Sub(count.latest) >= count.rule.Per {
		return 0
	}
	_ = g.own.Take(context.Background(), now, "", look) // A local store never fails.
	if count.rule.Fair() {
		return min(count.amount, look[0].MemberUsed)
	}
	return min(count.amount, max(look[0].Used, count.rule.Capacity()-look[0].Remaining))
}

// lifetime is the longest that a charge takes to expire.
func lifetime(c counter.Charge) time.Duration {
	periods := int64(1)
	if c.Rule.Algorithm == counter.TokenBucket {
		periods += c.Amount / max(c.Rule.Limit, 1)
	}
	return c.Rule.Longest() * time.Duration(min(periods, int64(counter.MaxPer/c.Rule.Per)))
}
