package scenario

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"graphquota/internal/accounts/grants"
	"graphquota/internal/accounts/mirror"
	"graphquota/internal/accounts/records"
	"graphquota/internal/admission"
	"graphquota/internal/graphql/operation"
	"graphquota/internal/limiter"
	"graphquota/internal/limiter/adapt"
	"graphquota/internal/policy"
	"graphquota/internal/policy/config"
	"graphquota/internal/router/model"
	"graphquota/internal/store"
	"graphquota/internal/store/counter"
	"graphquota/internal/store/failsafe"
	"graphquota/internal/store/memory"
)

// defaultStart is when a simulation starts unless its scenario says otherwise. It is a midnight UTC
// at which fixed windows of any usual length, up to a week, begin too.
var defaultStart = time.Unix(0, 0).UTC().AddDate(0, 0, 7*2880)

// simulation is an Environment in this process. Each replica is the code that serves traffic, behind
// a model of the router that is wired as `coprocessor router-config` says.
type simulation struct {
	now time.Time
	way Way
	// routers and engines have one for each replica.
	routers []model.Router
	engines []*admission.Engine
	// syntax reads documents without the policy's schema, which may not be the router's.
	syntax operation.Metered
	shared *sharedStore
	guards []*failsafe.Store
	// factors has those of each replica, which meet on board. nextTick is when they next do.
	factors  []*adapt.Controller
	board    adapt.MemoryBoard
	nextTick time.Time
	policy   *policy.Policy
	// grants and records are shared by the replicas, so a change reaches all of them at once.
	grants  *grants.Manager
	records *records.Manager
	// needsRouter is true once a request has needed what only a router does: to verify a token, or to run
	// the fetches of a response that comes in parts. The run's outcome then means nothing.
	needsRouter bool
	// subscribed is true once a subscription has been opened, and streams has those that still are.
	subscribed bool
	streams    []*stream
	// admitted is the ticket of the latest request.
	admitted admission.Ticket
}

func simulate(ctx context.Context, scenario *Scenario, c *config.Config, build model.Builder) (*simulation, error) {
	s := &simulation{
		now:     cmp.Or(scenario.Start, defaultStart),
		way:     scenario.way(),
		policy:  c.Policy,
		grants:  grants.NewManager(mirror.NewMemory()),
		records: records.NewManager(mirror.NewMemory()),
		syntax:  operation.NewAnalyzer(operation.Options{ListSize: 1}).Metered(nil),
		shared:  &sharedStore{Store: memory.New(memory.DefaultCapacity), replicas: scenario.Sidecars()},
	}
	if err := errors.Join(s.grants.Refresh(ctx, s.now), s.records.Refresh(ctx, s.now)); err != nil {
		return nil, err
	}
	var engine *admission.Engine
	for i := range scenario.Replicas {
		if id := fmt.Sprint("replica-", i+1); i < scenario.Sidecars() {
			factors := s.openFactors()
			engine = admission.New(c, admission.Options{
				Outcomes: factors, FollowsStreams: s.way == AsProxy, Observers: []admission.Observer{s},
				Options: limiter.Options{
					Instance: memory.New(memory.DefaultCapacity), Environment: s.openStore(c, id), InstanceID: id, Factors: factors,
					Grants: s.grants.Set, Records: s.records.Set,
				},
			})
		}
		router, err := build(c, engine, s.clock)
		if err != nil {
			return nil, err
		}
		s.routers, s.engines = append(s.routers, router), append(s.engines, engine)
	}
	s.runBackground(ctx)
	return s, nil
}

// openStore gives a replica its counts for for_environment.
func (s *simulation) openStore(c *config.Config, replica string) counter.Store {
	if !c.Policy.HasSharedStore() {
		return memory.New(memory.DefaultCapacity)
	}
	options := store.Safeguards(c.Policy.SharedStore(), store.Options{
		Instance: replica, Capacity: memory.DefaultCapacity, Logger: slog.New(slog.DiscardHandler),
	})
	guard := failsafe.NewSimulated(s.shared, options, s.clock)
	s.guards = append(s.guards, guard)
	return guard
}

// openFactors gives a replica the factors of the quotas that adapt.
func (s *simulation) openFactors() *adapt.Controller {
	var board adapt.Board
	if s.policy.HasSharedStore() {
		board = &s.board
	}
	factors := adapt.New(slog.New(slog.DiscardHandler))
	factors.Configure(s.policy, board, s.now)
	s.factors, s.nextTick = append(s.factors, factors), s.now
	return factors
}

func (s *simulation) clock() time.Time { return s.now }

// runBackground does at once what each replica does in the background.
func (s *simulation) runBackground(ctx context.Context) {
	for _, guard := range s.guards {
		guard.Maintain(ctx)
	}
}

func (s *simulation) Send(ctx context.Context, replica int, r *Request, reach func(string)) (*model.Response, error) {
	defer s.runBackground(ctx)
	s.needsRouter = s.needsRouter || r.Header.Get("Authorization") != "" && s.policy.Callers.KeyHeader != "authorization"
	entries, err := withReports(r.entries, s.policy)
	if err != nil {
		return nil, err
	}
	graph := &scriptedGraph{simulation: s, entries: entries, reach: reach}
	s.admitted = admission.Ticket{}
	response, err := s.routers[replica].Serve(ctx, &r.Request, graph)
	switch {
	case err != nil:
	case graph.ran == operation.Subscription && len(entries[0].fetches) == 0:
		s.subscribed = true
		s.follow(ctx, &stream{engine: s.engines[replica], ticket: s.admitted}, r.events, response, reach)
	case graph.ran != "" && r.streams:
		err = errNoSubscription
	case len(s.admitted.Places) > 0 && graph.ran == "":
		s.engines[replica].EndSubscription(admission.NewCall(ctx, s.now), &s.admitted) // The router has turned it away.
	}
	return response, err
}

// settlesWithin is how long a factor may take to come to rest, after the last request.
const settlesWithin = 15 * time.Minute

func (s *simulation) Wait(d time.Duration) {
	for end := s.now.Add(min(d, settlesWithin)); !s.nextTick.After(end); s.nextTick = s.nextTick.Add(adapt.TickEvery) {
		for _, factors := range s.factors {
			factors.Tick(context.Background(), s.nextTick)
		}
	}
	if s.now = s.now.Add(d); s.nextTick.Before(s.now) {
		s.nextTick = s.now
	}
	s.keepStreams(context.Background())
}

func (s *simulation) StopStore() {
	s.shared.stopped, s.board.Err = true, errStopped
	s.keepStreams(context.Background())
}

func (s *simulation) Grant(ctx context.Context, id string, body []byte) error {
	if !s.policy.Accounts.Grants {
		return errors.New("the policy takes no grants; add accounts: {grants: true}")
	}
	if s.shared.stopped {
		return errStopped
	}
	grant, err := grants.Decode(body)
	if err != nil {
		return err
	}
	grant.ID = id
	_, err = s.grants.Put(ctx, s.now, s.policy, grant)
	s.keepStreams(ctx)
	return err
}

func (s *simulation) Record(ctx context.Context, _ string, body []byte) error {
	if !s.policy.Accounts.Records {
		return errors.New("the policy takes no records; add accounts: {records: true}")
	}
	if s.shared.stopped {
		return errStopped
	}
	record, err := records.Form.Decode(body)
	if err == nil {
		_, err = s.records.Put(ctx, s.now, s.policy, record)
		s.keepStreams(ctx)
	}
	return err
}

func (s *simulation) SetSchema(replica int, supergraph []byte) error {
	s.routers[replica].SetSchema(supergraph)
	return nil
}

func (*simulation) Simulated() bool { return true }

var (
	errStopped        = errors.New("the scenario has stopped the store")
	errNoSubscription = errors.New("events for an operation that is no subscription")
)

// sharedStore is the replicas' one store, in memory, where it counts as Valkey does.
type sharedStore struct {
	counter.Store
	replicas int
	stopped  bool
}

func (s *sharedStore) Take(ctx context.Context, now time.Time, holder string, charges []counter.Charge) error {
	if s.stopped {
		return errStopped
	}
	return s.Store.Take(ctx, now, holder, charges)
}

func (s *sharedStore) Return(ctx context.Context, now time.Time, token string, charges []counter.Charge) error {
	if s.stopped {
		s.Record(now, counter.Reversals(token, charges)...)
		return errStopped
	}
	return s.Store.Return(ctx, now, token, charges)
}

func (s *sharedStore) Renew(ctx context.Context, now time.Time, holder string, charges []counter.Charge) error {
	if s.stopped {
		return errStopped
	}
	return s.Store.Renew(ctx, now, holder, charges)
}

func (s *sharedStore) Replicas(context.Context, string, time.Duration) (int, error) {
	if s.stopped {
		return 0, errStopped
	}
	return s.replicas, nil
}

// Leave has nothing to do, as every replica lives as long as the simulation.
func (*sharedStore) Leave(context.Context, string) error { return nil }

// Recall remembers nothing, as there is no round trip to save.
func (*sharedStore) Recall([]counter.Charge) bool { return false }
