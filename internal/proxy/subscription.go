package proxy

import (
	"context"
	"slices"
	"sync"
	"time"

	"graphquota/internal/admission"
	"graphquota/internal/policy"
)

const (
	// renewEvery lets one renewal fail before a place is lost.
	renewEvery = policy.SubscriptionLease * 2 / 5
	// watchedAtOnce is how many subscriptions are looked after side by side, so that they share calls to the store.
	watchedAtOnce = 64
)

// subscription is a stream that is open, on any transport. It keeps its place under the policy in force, which
// need not be the one that admitted it. A nil subscription has nothing to end.
type subscription struct {
	front *Front
	// renewAt belongs to the goroutine that watches all subscriptions.
	renewAt time.Time

	mu     sync.Mutex
	ticket admission.Ticket
	// engine is the one under which it last took its place.
	engine *admission.Engine
	// cut ends the stream for its client, after a refusal that came between events.
	cut     func(*refusal)
	refused *refusal
	ended   bool
}

// openSubscription returns the flight's subscription, which it makes if there is none yet.
func (f *flight) openSubscription() *subscription {
	if f.subscription == nil {
		ticket := admission.Ticket{Caller: f.who}
		if len(f.entries) == 1 {
			ticket = f.entries[0].ticket
		}
		f.subscription = &subscription{front: f.front, renewAt: time.Now().Add(renewEvery), ticket: ticket, engine: f.engine}
	}
	return f.subscription
}

// watch has the subscription's place renewed until it ends, and cut called if its caller is blocked.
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
	if s.refused == nil && engine.Needs().EndsStreams() {
		s.askLocked(engine, 1)
	}
	return s.refused
}

func (s *subscription) askLocked(engine *admission.Engine, events int64) {
	call := s.front.begin(context.Background())
	defer call.end()
	result := engine.Deliver(&call.Call, s.ticket, events)
	if s.ticket.ShadowRefused = result.Ticket.ShadowRefused; result.Refused() {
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
	if s.front.subscriptions.Delete(s); !s.ended && s.engine.Needs().Subscriptions {
		call := s.front.begin(context.Background())
		defer call.end()
		// A shadow quota may have refused an event since the place was taken.
		ticket := s.ticket
		ticket.ShadowRefused = false
		s.engine.EndSubscription(&call.Call, &ticket)
	}
	s.ended = true
}

// check cuts the subscription of a blocked caller, and renews the place of any other.
func (s *subscription) check(engine *admission.Engine, now time.Time) {
	defer s.front.recoverFrom("checking a subscription")
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.ended:
	case engine.Limiter().Blocks(&s.ticket.Caller, now):
		if s.askLocked(engine, 0); s.refused != nil {
			go func(cut func(*refusal), refused *refusal) {
				defer s.front.recoverFrom("ending a subscription")
				cut(refused) // It may wait for a slow client.
			}(s.cut, s.refused)
		}
	default:
		call := s.front.begin(context.Background())
		defer call.end()
		s.engine, s.renewAt = engine, now.Add(renewEvery)
		engine.KeepSubscription(&call.Call, &s.ticket)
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
	blocks, renews := engine.Limiter().BlocksAnyone(), engine.Needs().Subscriptions
	if !blocks && !renews {
		return
	}
	var due []*subscription
	for key := range f.subscriptions.Range {
		if s := key.(*subscription); renews && now.After(s.renewAt) || blocks && engine.Limiter().Blocks(&s.ticket.Caller, now) {
			due = append(due, s)
		}
	}
	var checking sync.WaitGroup
	for share := range slices.Chunk(due, len(due)/watchedAtOnce+1) {
		checking.Go(func() {
			for _, s := range share {
				s.check(engine, now)
			}
		})
	}
	checking.Wait()
}
