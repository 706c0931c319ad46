// Package accounts runs records, grants, history and events for a sidecar. A policy that uses none of them
// starts no goroutine and sends the store nothing.
package accounts

import (
	"context"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"graphquota/internal/accounts/audit"
	"graphquota/internal/accounts/events"
	"graphquota/internal/accounts/grants"
	"graphquota/internal/accounts/history"
	"graphquota/internal/accounts/mirror"
	"graphquota/internal/accounts/records"
	"graphquota/internal/policy"
	"graphquota/internal/store/ledger"
	"graphquota/internal/store/valkey"
)

const (
	// reloadTimeout bounds each wait for the store in Configure.
	reloadTimeout = time.Second
	// readyAfterSilence is how long a store may be silent before a new replica is ready without its grants.
	readyAfterSilence = 5 * time.Second
)

// Options are the settings that do not reload.
type Options struct {
	Logger *slog.Logger
	// Registerer, unless nil, gets the service's metrics.
	Registerer prometheus.Registerer
	// Memory is the ledger of a policy that has no shared store.
	Memory ledger.Book
}

// Service lasts as long as the process, so that grants and unsent events outlast a reload.
// Configure and Close must not run at the same time. The other methods are safe for concurrent use.
type Service struct {
	logger   *slog.Logger
	memory   ledger.Book
	unpriced atomic.Int64
	events   *events.Notifier
	current  atomic.Pointer[configuration]
	// inspected is nil while the store's settings are not known.
	inspected atomic.Pointer[inspection]
	wasReady  atomic.Bool
	made      madeChanges

	// inMemory serves a policy that has no shared store.
	inMemory backends
	stop     context.CancelFunc
	workers  sync.WaitGroup
}

type configuration struct {
	policy *policy.Policy
	features
	// Each manager is nil while its feature is off, and audit while both are.
	grantManager  *grants.Manager
	recordManager *records.Manager
	audit         *audit.Log
	history       *history.Reader
	// rollbacks is nil unless billing is true.
	rollbacks *rollbacks
}

// features is all that the background work depends on. A reload that leaves it the same disturbs nothing.
type features struct {
	// commands is nil without a shared store.
	commands *valkey.Store
	// place changes when the policy names another store or prefix, and not with a password or a timeout.
	place                   string
	grants, records         bool
	retention               time.Duration
	webhookURL, webhookKeys string
	// billing is true if the store holds data that people bill from.
	billing, sharesMonths, durable bool
}

type backends struct {
	mirrors mirror.Backend
	events  events.Backend
}

// New returns a service with everything off.
func New(options Options) *Service {
	s := &Service{
		logger: options.Logger, memory: options.Memory, events: events.NewNotifier(), stop: func() {},
		inMemory: backends{mirror.NewMemory(), events.NewMemory()},
	}
	s.current.Store(&configuration{policy: &policy.Policy{}, history: history.NewReader(nil, &policy.Policy{})})
	if options.Registerer != nil {
		options.Registerer.MustRegister(collector{s})
	}
	return s
}

// Policy returns the policy that Configure was last given.
func (s *Service) Policy() *policy.Policy { return s.current.Load().policy }

// Grants returns the grants as this replica knows them. It is nil while they are off or not yet loaded.
func (s *Service) Grants() *grants.Set {
	if manager := s.GrantManager(); manager != nil {
		return manager.Set()
	}
	return nil
}

// GrantManager is nil while grants are off.
func (s *Service) GrantManager() *grants.Manager { return s.current.Load().grantManager }

// Records returns the account records as this replica knows them. It is nil while they are off or not yet loaded.
func (s *Service) Records() *records.Set {
	if manager := s.RecordManager(); manager != nil {
		return manager.Set()
	}
	return nil
}

// RecordManager is nil while records are off.
func (s *Service) RecordManager() *records.Manager { return s.current.Load().recordManager }

// Audit is nil while both grants and records are off.
func (s *Service) Audit() *audit.Log { return s.current.Load().audit }

// History reads the ledger under the policy in force.
func (s *Service) History() *history.Reader { return s.current.Load().history }

// NoteUnpriced counts a request that was admitted without its cost being known.
func (s *Service) NoteUnpriced() { s.unpriced.Add(1) }

// Importer takes the use that other replicas could not write. It is nil without a shared store.
func (s *Service) Importer() ledger.Importer {
	if commands := s.current.Load().commands; commands != nil {
		return commands
	}
	return nil
}

// Events is the same for the life of the process, and does nothing without a webhook.
func (s *Service) Events() *events.Notifier { return s.events }

// Configure puts a policy in force. commands is nil if it has no shared store. When grants or
// records are turned on, it waits up to a second for them, so that a new replica does not admit a blocked caller.
func (s *Service) Configure(p *policy.Policy, commands *valkey.Store) {
	old := s.current.Load()
	next := &configuration{
		policy: p, features: featuresOf(p, commands),
		grantManager: old.grantManager, recordManager: old.recordManager, audit: old.audit, rollbacks: old.rollbacks,
	}
	if next.history = history.NewReader(s.memory, p); commands != nil {
		next.history = history.NewReader(commands, p)
	}
	if next.features == old.features {
		s.current.Store(next)
		return
	}
	s.stop()
	s.flushWhatEnds(old, next)

	kept := s.inMemory
	if commands != nil {
		kept = backends{mirror.NewShared(commands), events.NewShared(commands)}
	}
	if webhook := p.Accounts.Webhook; webhook == nil {
		s.events.Use(nil, nil)
	} else {
		s.events.Use(kept.events, &events.Webhook{URL: webhook.URL, Keys: webhook.Keys})
	}
	moved := next.place != old.place
	switch {
	case !next.billing:
		next.rollbacks = nil
	case next.rollbacks == nil || moved:
		next.rollbacks = new(rollbacks)
	}
	started := next.useMirrors(kept.mirrors, moved)
	s.inspected.Store(nil)
	s.current.Store(next)
	s.startWorkers(next)
	for end := time.Now().Add(reloadTimeout); started && next.isLoading(math.MaxInt64) && time.Now().Before(end); {
		time.Sleep(5 * time.Millisecond)
	}
}

// mirrored is the manager of the grants or of the records.
type mirrored interface {
	Name() string
	Use(backend mirror.Backend, anotherStore bool)
	Refresh(ctx context.Context, now time.Time) error
	Status() mirror.Status
	Silence() time.Duration
}

func (c *configuration) mirrors() (all []mirrored) {
	if c.grantManager != nil {
		all = append(all, c.grantManager)
	}
	if c.recordManager != nil {
		all = append(all, c.recordManager)
	}
	return all
}

// useMirrors keeps the managers of the features that stay on, and reports whether it has started another.
func (c *configuration) useMirrors(backend mirror.Backend, moved bool) (started bool) {
	if !c.grants {
		c.grantManager = nil
	} else if c.grantManager == nil {
		c.grantManager, started = grants.NewManager(backend), true
	}
	if !c.records {
		c.recordManager = nil
	} else if c.recordManager == nil {
		c.recordManager, started = records.NewManager(backend), true
	}
	c.audit = nil
	for _, m := range c.mirrors() {
		m.Use(backend, moved)
		c.audit = audit.NewLog(backend)
	}
	return started
}

// isLoading reports whether grants or records are missing, for which the store has been silent less than patience.
func (c *configuration) isLoading(patience time.Duration) bool {
	return slices.ContainsFunc(c.mirrors(), func(m mirrored) bool { return !m.Status().Loaded && m.Silence() < patience })
}

// Ready reports whether the replica should get traffic: it has its grants and records, or the store has been
// silent for too long to wait for them. Once true, it stays so, or an outage of the store would stop every router.
func (s *Service) Ready() bool {
	if !s.current.Load().isLoading(readyAfterSilence) {
		s.wasReady.Store(true)
	}
	return s.wasReady.Load()
}

func featuresOf(p *policy.Policy, commands *valkey.Store) features {
	f := features{commands: commands, grants: p.Accounts.Grants, records: p.Accounts.Records, retention: p.Accounts.History}
	if webhook := p.Accounts.Webhook; webhook != nil {
		f.webhookURL, f.webhookKeys = webhook.URL, fmt.Sprint(webhook.Keys)
	}
	if store := p.SharedStore(); store != nil {
		f.place, f.durable = fmt.Sprintf("%q %q %d %q", store.Addresses, store.MasterName, store.Database, store.Prefix), p.Store.Durable
	}
	f.sharesMonths = commands != nil && sharesMonths(p)
	f.billing = commands != nil && (f.grants || f.records || f.retention > 0 || f.sharesMonths)
	return f
}

// backlog describes the use that waits for the store.
func (f *features) backlog() ledger.Status {
	if f.commands == nil {
		return ledger.Status{}
	}
	return f.commands.Backlog().Status()
}

// flushWhatEnds writes what is waiting for a feature that a reload turns off.
func (s *Service) flushWhatEnds(old, next *configuration) {
	if old.webhookURL != "" && next.webhookURL == "" {
		ctx, cancel := context.WithTimeout(context.Background(), reloadTimeout)
		defer cancel()
		if err := s.events.Store(ctx, time.Now()); err != nil {
			s.logger.Warn("events were turned off before all were written", "error", err)
		}
	}
}
