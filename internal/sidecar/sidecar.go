// Package sidecar puts the parts of a running sidecar together, and replaces them when its
// configuration changes.
package sidecar

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"log/slog"
	"os"
	"runtime"
	"slices"
	"sync/atomic"
	"time"

	"graphquota/internal/accounts"
	"graphquota/internal/limiter"
	"graphquota/internal/limiter/adapt"
	"graphquota/internal/observe/metrics"
	"graphquota/internal/observe/record"
	"graphquota/internal/observe/tracing"
	"graphquota/internal/observe/usage"
	"graphquota/internal/overload"
	"graphquota/internal/policy"
	"graphquota/internal/router"
	"graphquota/internal/router/inflight"
	"graphquota/internal/server"
	"graphquota/internal/server/admin"
	"graphquota/internal/store"
	"graphquota/internal/store/ledger"
	"graphquota/internal/store/memory"
)

// Options are the settings that do not reload.
type Options struct {
	// Config is the policy file, or empty for the built-in policy.
	Config string
	// Server needs only its addresses, token and switches.
	Server          server.Options
	Proxying        Proxying
	DrainDelay      time.Duration
	ShutdownTimeout time.Duration
	MaxCounts       int
	// Record is the file to record traffic in, or empty.
	Record    string
	Recording record.Options
	Version   string
	Logger    *slog.Logger
	// LogLinesDropped, unless nil, counts the lines that Logger has dropped.
	LogLinesDropped func() uint64
	// AwaitLog, unless nil, waits until Logger has written its lines, or seems to be stuck.
	AwaitLog func()
	// Reload has the files read again, changed or not, at each signal.
	Reload <-chan os.Signal
}

// sidecar holds what lasts as long as the process, and the current version of the rest.
type sidecar struct {
	options    Options
	instanceID string
	counts     *memory.Store
	shared     *store.Shared
	accounts   *accounts.Service
	factors    *adapt.Controller
	monitor    *monitor
	guard      *overload.Guard
	chaining   *chaining
	tracker    *usage.Tracker
	// These two are nil unless they were asked for.
	running  *inflight.Requests
	recorder *record.Writer

	succession succession
	current    atomic.Pointer[version]
}

// Run serves until ctx ends, and then drains.
func Run(ctx context.Context, options Options) (err error) {
	labels := metrics.Labels{Stages: routerStages(), Settings: routerSettings(), StoreReasons: store.Reasons}
	s := &sidecar{
		options:    options,
		instanceID: instanceID(options.Server.Listen),
		counts:     memory.New(options.MaxCounts),
		monitor:    newMonitor(metrics.New(options.Version, labels), options.Logger),
		factors:    adapt.New(options.Logger),
		tracker:    usage.NewTracker(time.Now()),
		guard:      overload.NewGuard(runtime.GOMAXPROCS(0)),
		running:    options.Proxying.runningRequests(),
	}
	s.succession.stored = make(chan []policy.Count)
	s.chaining = newChaining(s.monitor)
	s.shared = store.New(store.Options{Instance: rand.Text(), Capacity: options.MaxCounts, Logger: options.Logger, Observe: s.monitor.metrics.StoreCalled})
	s.accounts = accounts.New(accounts.Options{Logger: options.Logger, Registerer: s.monitor.metrics.Registry, Memory: s.counts})
	defer func() { err = errors.Join(err, s.close()) }()
	if err := s.open(ctx); err != nil {
		return err
	}

	serving := options.Server
	serving.Adapter, serving.Guard, serving.Metrics, serving.Logger = s, s.guard, s.monitor.metrics, options.Logger
	serving.Ready = s.accounts.Ready
	serving.Admin = admin.New(s, s.accounts, options.Logger)
	// Requests and the console are still served while the sidecar drains, after ctx has ended.
	untilStopped, stopped := context.WithCancel(context.WithoutCancel(ctx))
	defer stopped()
	if serving.Tokens.On() {
		serving.Admin.SignOuts().Share(untilStopped, s.shared.Commands, options.Logger)
	}
	s.followOperators(untilStopped)
	serving.Front, serving.Subgraphs = s.startProxies(ctx)
	listeners, err := server.Start(serving)
	if err != nil {
		return err
	}
	options.Logger.LogAttrs(ctx, slog.LevelInfo, "listening", append(listeners.Addresses(), slog.String("version", options.Version))...)

	go addThreadWhileCrowded(ctx, s.guard.Crowded())
	go s.watchStates(ctx)
	go s.tracker.Run(untilStopped, options.Logger)
	go s.factors.Run(ctx)
	go s.shareCounts(ctx)
	go serving.Admin.FollowLimits(ctx, s.shared.Commands, s.policyHash)
	err = s.follow(ctx, listeners.Failed())
	options.Logger.Info("shutting down", "drain_delay", options.DrainDelay.String())
	return errors.Join(err, listeners.Stop(options.DrainDelay, options.ShutdownTimeout))
}

func (s *sidecar) open(ctx context.Context) error {
	options := &s.options
	loaded, err := s.load()
	if err != nil {
		return err
	}
	if options.Record != "" {
		options.Recording.Logger = options.Logger
		if s.recorder, err = record.NewWriter(options.Record, options.Recording); err != nil {
			return err
		}
	}
	if options.Server.Tracing {
		s.monitor.tracer = tracing.New(ctx, options.Version, options.Logger)
	}
	if err := s.install(ctx, loaded); err != nil {
		return err
	}
	s.monitor.metrics.Watch(s.state)
	s.monitor.metrics.WatchFactors(s.Factors)
	return nil
}

// close flushes what has been counted, recorded and traced. The listeners have stopped by then.
func (s *sidecar) close() error {
	if tracer := s.monitor.tracer; tracer != nil {
		ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
		defer cancel()
		if err := tracer.Close(ctx); err != nil {
			s.options.Logger.Warn("cannot send the last spans", "error", err)
		}
	}
	if current := s.current.Load(); current != nil && current.keys != nil {
		current.keys.stop()
	}
	ctx, cancel := context.WithTimeout(context.Background(), s.options.ShutdownTimeout)
	defer cancel()
	if err := s.accounts.Close(ctx); err != nil {
		s.options.Logger.Error("cannot write the last events", "error", err)
	}
	unwritten := s.writeLastUse(ctx)
	s.shareLastSeen(ctx)
	if err := s.shared.Close(); err != nil {
		s.options.Logger.Warn("cannot close the store cleanly", "error", err)
	}
	if s.recorder != nil {
		return errors.Join(unwritten, s.recorder.Close())
	}
	return unwritten
}

// shareLastSeen does not wait long, since nothing is billed from what has been seen.
func (s *sidecar) shareLastSeen(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	if s.tracker.Shared() && ctx.Err() == nil {
		if err := s.tracker.Flush(ctx, time.Now()); err != nil {
			s.options.Logger.Warn("cannot share what this replica saw in its last seconds", "error", err)
		}
	}
}

// instanceID tells replicas apart, and is the same each time that one starts, as its replies are.
func instanceID(listen string) string {
	host, _ := os.Hostname() // Without a name, the address alone has to do.
	digest := sha256.Sum256([]byte(host + " " + listen))
	return hex.EncodeToString(digest[:6])
}

func (s *sidecar) Reply(ctx context.Context, call router.Call, dst []byte) ([]byte, error) {
	return s.current.Load().adapter.Reply(ctx, call, dst)
}

func (s *sidecar) Tracker() *usage.Tracker { return s.tracker }

func (s *sidecar) Factors() []adapt.Status { return s.factors.Statuses() }

func (s *sidecar) Balances(ctx context.Context, lookup limiter.Lookup) limiter.Balances {
	current := s.current.Load()
	balances := current.engine.Limiter().Balances(ctx, time.Now(), lookup)
	quotas := current.config.Policy.Quotas
	for i := range balances.Lines {
		if line := &balances.Lines[i]; line.LoweredTo > 0 {
			q := quotas[slices.IndexFunc(quotas, func(q *policy.Quota) bool { return q.Name == line.Quota })]
			line.LoweredBecause = s.factors.Why(adapt.KeyOf(q, lookup.Subgraph))
		}
	}
	return balances
}

func (s *sidecar) Restate(ctx context.Context, lookup limiter.Lookup, only *ledger.Statement) error {
	return s.current.Load().engine.Limiter().Restate(ctx, time.Now(), lookup, only)
}

func (s *sidecar) Reset(ctx context.Context, lookup limiter.Lookup) (quotas []string, err error) {
	current := s.current.Load()
	if current.thresholds != nil {
		return current.thresholds.Reset(ctx, time.Now(), current.engine.Limiter(), lookup)
	}
	return current.engine.Limiter().Reset(ctx, lookup)
}
