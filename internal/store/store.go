// Package store connects a process to the shared store that its policy names, and keeps what must
// outlast a reload: the local counts, the gate's counts, the number of replicas and the breaker.
package store

import (
	"context"
	"log/slog"
	"reflect"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"graphquota/internal/store/counter"
	"graphquota/internal/store/failsafe"
	"graphquota/internal/store/ledger"
	"graphquota/internal/store/memory"
	"graphquota/internal/store/settings"
	"graphquota/internal/store/valkey"
	"graphquota/internal/store/valkey/transport"
)

const (
	// connectWait is the longest that a start or a reload waits for new connections.
	connectWait = 2 * time.Second
	// closeReplacedAfter, plus the timeout, is how long replaced connections stay open for their last calls.
	closeReplacedAfter = 10 * time.Second
)

// Reasons lists the kinds of failure that Options.Observe is told of.
var Reasons = transport.Reasons

// Options are what the policy does not say.
type Options struct {
	// Instance tells this process from the other replicas.
	Instance string
	// Capacity bounds the counts kept for on_failure: local, and again those of the activation gate.
	Capacity int
	Logger   *slog.Logger
	// Observe, unless nil, is told of each round trip. The reason is empty unless the store was at fault.
	Observe func(took time.Duration, reason string)
}

// Shared is a [counter.Store] in Valkey or Redis, which answers even when those do not. A process has
// one, and each reload changes it with Prepare and Apply, one reload at a time.
//
// It takes charges only once a policy with a shared store has been applied.
type Shared struct {
	*failsafe.Store
	options Options
	backlog *ledger.Backlog
	// current is nil while the policy has no shared store.
	current atomic.Pointer[connection]
	// These bound how often the faults that only an operator can mend are logged.
	unsupported, forbidden, distant rate.Sometimes
}

// connection is a client of the servers, and the settings that it was made from.
type connection struct {
	*valkey.Store
	settings settings.Store
}

// New connects to nothing.
func New(o Options) *Shared {
	s := &Shared{Store: failsafe.New(nil, Safeguards(&settings.Store{}, o)), options: o, backlog: ledger.NewBacklog()}
	s.unsupported.Interval, s.forbidden.Interval, s.distant.Interval = time.Minute, time.Minute, time.Minute
	return s
}

// Change is a reload that can no longer fail. It needs one call of Apply or Discard.
type Change struct {
	shared   *Shared
	settings *settings.Store
	next     *connection
}

// Prepare does the part of a reload that can fail, and changes nothing that is in force. p is nil if
// the policy has no shared store.
//
// It fails only for settings that cannot work: the store may be away. If the settings need new
// connections, it waits a moment for them, so that the first calls do not have to.
func (s *Shared) Prepare(p *settings.Store) (*Change, error) {
	change := &Change{shared: s, settings: p}
	if p == nil {
		return change, nil
	}
	if current := s.current.Load(); current != nil && reflect.DeepEqual(current.settings, connectionSettings(p)) {
		change.next = current
		return change, nil
	}
	remote, err := valkey.New(transport.Options{Store: *p, Logger: s.options.Logger, Observe: s.observe})
	if err != nil {
		return nil, err
	}
	remote.UseBacklog(s.backlog)
	// Behind a closed gate, the store is not called at all.
	if p.Gate == nil {
		ctx, cancel := context.WithTimeout(context.Background(), connectWait)
		defer cancel()
		remote.Connect(ctx)
	}
	change.next = &connection{Store: remote, settings: connectionSettings(p)}
	return change, nil
}

// Apply puts the change in force.
func (c *Change) Apply() {
	s := c.shared
	previous := s.current.Swap(c.next)
	if c.next == nil {
		s.Reconfigure(nil, failsafe.Options{})
	} else {
		c.next.SetTimeout(c.settings.Timeout)
		s.backlog.Use(c.next.Store)
		s.Reconfigure(c.next.Store, Safeguards(c.settings, s.options))
	}
	if previous != nil && previous != c.next {
		time.AfterFunc(closeReplacedAfter+previous.Timeout(), previous.Close)
	}
}

// Discard closes the connections that Prepare opened.
func (c *Change) Discard() {
	if c.next != nil && c.next != c.shared.current.Load() {
		c.next.Close()
	}
}

// connectionSettings leaves out the settings that can change without new connections.
func connectionSettings(p *settings.Store) settings.Store {
	kept := *p
	kept.Timeout, kept.Breaker, kept.Gate = 0, settings.Breaker{}, nil
	return kept
}

// Safeguards is the breaker and the gate that a policy asks for.
func Safeguards(p *settings.Store, o Options) failsafe.Options {
	options := failsafe.Options{
		Instance: o.Instance, Failures: p.Breaker.Failures, OpenFor: p.Breaker.OpenFor, Logger: o.Logger,
		NewLocal: func() counter.LocalStore { return memory.New(o.Capacity) },
	}
	if p.Gate != nil {
		options.GateRequests, options.GatePer = p.Gate.Requests, p.Gate.Per
	}
	return options
}

// observe logs the faults that will not pass by themselves. They may hit only some calls, such as
// refunds, and so never open the breaker.
func (s *Shared) observe(took time.Duration, err error) {
	var reason string
	if err != nil {
		reason = transport.Reason(err)
	}
	switch reason {
	case "unsupported":
		s.unsupported.Do(func() {
			s.options.Logger.Error("this server is not supported as a store", "error", err, "remedy", "use Valkey, or Redis 7.0 or later")
		})
	case "distant":
		s.distant.Do(func() {
			s.options.Logger.Warn("the store answers, but later than store.timeout, so on_failure decides", "round_trip", took.Round(time.Millisecond).String(),
				"remedy", "set store.timeout to one and a half times the round trip, or move the store closer")
		})
	case "auth":
		s.forbidden.Do(func() {
			s.options.Logger.Error("the store refuses our password, or forbids a command that we need", "error", err,
				"remedy", "check the password, and give the user the ACL in docs/reference/store.md")
		})
	}
	if s.options.Observe != nil {
		s.options.Observe(took, reason)
	}
}

// Commands is the store without its safeguards, for other packages' scripts. It is nil while the
// policy has no shared store, and a reload may replace it.
func (s *Shared) Commands() *valkey.Store {
	if current := s.current.Load(); current != nil {
		return current.Store
	}
	return nil
}

// Backlog has the use that waits to be written to the ledger.
func (s *Shared) Backlog() *ledger.Backlog { return s.backlog }

// Close sends the store the counts that it has not seen, and ends the connections.
func (s *Shared) Close() error {
	s.Store.Close()
	s.backlog.Close()
	if current := s.current.Load(); current != nil {
		current.Close()
	}
	return nil
}
