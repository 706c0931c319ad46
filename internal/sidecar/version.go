package sidecar

import (
	"context"
	"encoding/hex"
	"fmt"
	"reflect"
	"slices"
	"time"

	"graphquota/internal/admission"
	"graphquota/internal/caller"
	"graphquota/internal/caller/bearer"
	"graphquota/internal/graphql/operation"
	"graphquota/internal/limiter"
	"graphquota/internal/limiter/adapt"
	"graphquota/internal/observe/billing"
	"graphquota/internal/policy"
	"graphquota/internal/policy/config"
	"graphquota/internal/router"
)

// version is everything that one configuration decides.
type version struct {
	config  *config.Config
	engine  *admission.Engine
	adapter router.Adapter
	// keys is nil unless the policy has callers.jwt. A reload that leaves that unchanged keeps it.
	keys *tokenKeys
	// thresholds is nil unless the policy has a webhook.
	thresholds *billing.Thresholds
}

// tokenKeys is a verifier, and the refreshing of its keys.
type tokenKeys struct {
	*bearer.Verifier
	stop context.CancelFunc
}

func (s *sidecar) load() (*config.Config, error) {
	loaded, err := config.Load(s.options.Config, policy.Options{Proxied: s.options.Proxying.Upstream != nil})
	if err == nil && loaded.Policy.Proxied {
		loaded.Router = operation.Hive // The console then shows the proxy's prices.
	}
	return loaded, err
}

// install puts a configuration in force. All that can fail comes before the swap. Neither the store
// nor the issuer of tokens need be up.
func (s *sidecar) install(ctx context.Context, loaded *config.Config) error {
	p, previous := loaded.Policy, s.current.Load()
	if previous == nil {
		previous = &version{config: &config.Config{Policy: &policy.Policy{}}}
	}
	storeChange, err := s.shared.Prepare(p.SharedStore())
	if err != nil {
		return fmt.Errorf("%s: %w", p.File, err)
	}
	next := &version{config: loaded}
	if next.keys, err = s.keysFor(ctx, p, previous); err != nil {
		storeChange.Discard()
		return err
	}
	s.succession.follow(p)
	options := s.engineOptions(p, next.keys, previous.engine)
	if p.Accounts.Webhook != nil {
		next.thresholds = billing.NewThresholds(p, s.accounts.Events(), options)
		options.Observers = append(options.Observers, next.thresholds)
	}
	next.engine = admission.New(loaded, options)
	next.adapter = s.chaining.before(newRouters(next.engine, s.monitor, s.running), p)

	// An engine must never call a shared store that is not set up, so one comes before its engine, and goes after.
	apply := func() {
		storeChange.Apply()
		s.accounts.Configure(p, s.shared.Commands())
		s.factors.Configure(p, adapt.NewSharedBoard(s.shared.Commands()), time.Now())
		s.tracker.SetReading(p.CallerSettings())
		if sharesSeen(p) {
			s.tracker.Use(s.shared.Commands())
		} else {
			s.tracker.Use(nil)
		}
		s.guard.SetStoreTimeout(p.StoreTimeout())
	}
	if p.HasSharedStore() {
		apply()
		s.current.Store(next)
	} else {
		s.current.Store(next)
		apply()
	}
	if previous.keys != nil && previous.keys != next.keys {
		previous.keys.stop()
	}

	s.monitor.metrics.Loaded(loaded.Digest)
	s.options.Logger.Info("policy loaded", "file", p.File, "mode", p.Mode.String(), "quotas", len(p.Quotas), "hash", hex.EncodeToString(loaded.Digest[:6]))
	reportModes(s.monitor.unenforced, p)
	return nil
}

func (s *sidecar) engineOptions(p *policy.Policy, keys *tokenKeys, previous *admission.Engine) admission.Options {
	options := admission.Options{
		Options:  limiter.Options{Instance: s.counts, Environment: s.counts, InstanceID: s.instanceID, Grants: s.accounts.Grants, Records: s.accounts.Records, Factors: s.factors},
		Outcomes: s.factors, Previous: previous, Recording: s.recorder != nil, MayGoUnsent: s.options.Proxying.Upstream != nil, OnPanic: s.monitor.Panicked,
		Observers: []admission.Observer{s.monitor.metrics.Observer(p), newGapWatcher(s.monitor.unenforced, p, s.shared)},
	}
	if p.HasSharedStore() {
		options.Environment = s.shared
	}
	if p.Accounts.History > 0 {
		options.Observers = append(options.Observers, billing.Unpriced(s.accounts.NoteUnpriced))
	}
	if keys != nil {
		options.Tokens = keys.Verifier
	}
	if s.recorder != nil {
		s.recorder.Describe(p)
		options.Observers = append(options.Observers, s.recorder)
	}
	if s.options.Server.Tokens.On() || sharesSeen(p) {
		options.Observers = append(options.Observers, s.tracker)
	}
	return options
}

// sharesSeen is true under any accounts block, even an empty one.
func sharesSeen(p *policy.Policy) bool {
	_, hasAccounts := p.Places["accounts"]
	return hasAccounts && p.HasSharedStore()
}

// keysFor returns the keys of a policy's callers.jwt, or nil if it has none.
func (s *sidecar) keysFor(ctx context.Context, p *policy.Policy, previous *version) (*tokenKeys, error) {
	jwt, logger := p.Callers.JWT, s.options.Logger
	if jwt == nil {
		return nil, nil
	} else if reflect.DeepEqual(jwt, previous.config.Policy.Callers.JWT) {
		return previous.keys, nil
	}
	keys := &tokenKeys{Verifier: bearer.New(jwt...)}
	isFile := func(location string) bool { return !caller.IsRemote(location) }
	if err := keys.Refresh(ctx); err != nil && (slices.ContainsFunc(keys.Missing(), isFile) || previous.keys != nil) {
		return nil, fmt.Errorf("%s: callers.jwt.jwks: %w", p.File, err)
	} else if err != nil {
		logger.Error("cannot fetch callers.jwt.jwks; its callers are anonymous until that succeeds", "error", err)
	}
	var running context.Context
	running, keys.stop = context.WithCancel(context.WithoutCancel(ctx))
	go keys.Run(running, logger)
	return keys, nil
}
