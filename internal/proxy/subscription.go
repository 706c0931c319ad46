package proxy

import (
	"context"
	"slices"
	"sync"
	"time"

	"graphquota/internal/admission"
	"graphquota/internal/caller"
	"graphquota/internal/policy"
)

const (
	// renewEvery lets one renewal fail before a place is lost.
	renewEvery = policy.SubscriptionLease * 2 / 5
	// watchedAtOnce is how many subscriptions are looked after side by side, so that they share calls to the store.
	watchedAtOnce = 64
)

// subscription is a stream that is open, on any transport. It keeps its places under the policy in force, which
// need not be the one that admitted it. A nil subscription has nothing to end.
type subscription struct {
	front *Front
	// renewAt and keptUnder belong to the goroutine that watches all subscriptions.
	renewAt   time.Time
	keptUnder circumstances

	mu     sync.Mutex
	ticket admission.Ticket
	// cut ends the stream for its client, after a refusal that came between events.
	cut     func(*refusal)
	refused *refusal
	ended   bool
}

// circumstances decide where a subscription is counted. When they change, it takes its places again at once, or
// its caller would find the new count empty.
type circumstances struct {
	engine    *admission.Engine
	record    caller.Record
	storeAway bool
}

func (s *subscription) circumstancesUnder(engine *admission.Engine) circumstances {
	return circumstances{engine, engine.RecordOf(&s.ticket.Caller), s.front.StoreAway != nil && s.front.StoreAway()}
}

// openSubscription returns the flight's subscription, which it makes if there is none yet.
func (f *flight) openSubscription() *subscription {
	if f.subscription == nil {
		ticket := admission.Ticket{Caller: f.who}
		if len(f.entries) == 1 {
			ticket = f.entries[0].ticket
		}
		f.subscription = &subscription{front: f.front, renewAt: time.Now().Add(renewEvery), ticket: ticket}
		f.subscription.keptUnder = f.subscription.circumstancesUnder(f.engine)
	}
	return f.subscription
}

// watch has the subscription's place renewed until it ends, and cut called if it may not go on.
func (s *subscription) watch(cut func(*refusal)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.cut = cut; !s.ended {
		s.front.subscriptions.Store(s, nil)
	}
}

// deliver charges an event. If that is refused, the subscription has ended, and its client is to be told.
func (s *subscription) deliver() *refusal {
	engine := s.front.Engine()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.refused == nil && engine.WatchesEvents() {
		s.askLocked(engine.Deliver)
	}
	return s.refused
}

// askLocked takes a step that may end the subscription.
func (s *subscription) askLocked(step func(*admission.Call, *admission.Ticket) *admission.Result) {
	call := s.front.begin(context.Background())
	defer call.end()
	if result := step(&call.Call, &s.ticket); result.Refused() {
		s.refused = refusalOf(result)
		s.endLocked()
	}
}

// refusal is nil unless the subscription was ended by one.
func (s *subscription) refusal() *refusal {
	if s == nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.refused
}

// end frees the subscription's place, once.
func (s *subscription) end() {
	if s != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.endLocked()
	}
}

func (s *subscription) endLocked() {
	if s.front.subscriptions.Delete(s); !s.ended {
		s.ended = true
		s.askLocked(s.front.Engine().EndSubscription)
	}
}

// keep renews the subscription's places, or cuts it if it may not go on.
func (s *subscription) keep(engine *admission.Engine) {
	defer s.front.recoverFrom("keeping a subscription")
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ended {
		return
	}
	if s.askLocked(engine.KeepSubscription); s.refused != nil {
		go func(cut func(*refusal), refused *refusal) {
			defer s.front.recoverFrom("ending a subscription")
			cut(refused) // It may wait for a slow client.
		}(s.cut, s.refused)
	}
}

// watchSubscriptions looks after the open subscriptions each second, until the proxy closes.
func (f *Front) watchSubscriptions() {
	for ticks := time.Tick(time.Second); ; {
		select {
		case <-f.closing.Done():
			return
		case now := <-ticks:
			f.checkSubscriptions(now)
		}
	}
}

func (f *Front) checkSubscriptions(now time.Time) {
	engine := f.Engine()
	var due []*subscription
	for key := range f.subscriptions.Range {
		s := key.(*subscription)
		if current := s.circumstancesUnder(engine); current != s.keptUnder || now.After(s.renewAt) || engine.ShutsOut(&s.ticket.Caller, now) {
			due, s.keptUnder, s.renewAt = append(due, s), current, now.Add(renewEvery)
		}
	}
	var checking sync.WaitGroup
	for share := range slices.Chunk(due, len(due)/watchedAtOnce+1) {
		checking.Go(func() {
			for _, s := range share {
				s.keep(engine)
			}
		})
	}
	checking.Wait()
}
