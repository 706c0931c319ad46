package scenario

import (
	"context"
	"os"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"graphquota/internal/policy"
	"graphquota/internal/router/model"
)

// maxParallel bounds how many of a parallel step's requests are in flight.
const maxParallel = 256

// Environment is the routers, sidecars and store that a scenario runs on.
type Environment interface {
	// Send gives a request to a replica, counted from 0. It calls reach for each fetch that gets to a
	// subgraph, and that fetch lasts until reach returns.
	Send(ctx context.Context, replica int, request *Request, reach func(subgraph string)) (*model.Response, error)
	// Wait lets time pass.
	Wait(time.Duration)
	// StopStore takes the shared store away for good.
	StopStore()
	// Grant puts a grant, given as the admin API takes it, and returns once every replica has it.
	Grant(ctx context.Context, id string, body []byte) error
	// Record does the same for an account's record.
	Record(ctx context.Context, account string, body []byte) error
	// SetSchema makes the router of a replica, counted from 0, serve a supergraph from now on.
	SetSchema(replica int, supergraph []byte) error
	// Simulated is true when requests take no time. Those of a parallel step are then sent in turn,
	// so that every run gives the same result.
	Simulated() bool
}

// Run takes the scenario's steps in env, and returns the expectations that did not hold. It stops at
// the first step that fails, as the counts that later steps rely on are then unknown.
func (s *Scenario) Run(ctx context.Context, env Environment) policy.Problems {
	r := &run{scenario: s, env: env, held: map[string][]*heldStep{}}
	for _, step := range s.stepsOn(s.way()) {
		if r.take(ctx, step); len(r.failures) > 0 {
			break
		}
	}
	for _, steps := range r.held {
		for _, held := range steps {
			held.finish()
		}
	}
	return r.failures
}

type run struct {
	scenario *Scenario
	env      Environment
	// sent is how many requests have taken turns among the replicas.
	sent int
	// retryAfter is the latest wait that a response asked for, in seconds.
	retryAfter int
	held       map[string][]*heldStep
	failures   policy.Problems
}

func (r *run) take(ctx context.Context, step *step) {
	switch {
	case step.send != nil && step.send.hold != "":
		r.hold(ctx, step)
	case step.send != nil:
		r.send(ctx, step)
	case step.release != "":
		for _, held := range r.held[step.release] {
			held.finish()
			r.check(held.step, held.observer)
		}
		delete(r.held, step.release)
	case step.stopStore:
		r.env.StopStore()
	case step.grant != nil:
		r.failOn(step, r.env.Grant(ctx, step.grantID(), step.grant))
	case step.record != nil:
		r.failOn(step, r.env.Record(ctx, step.recordAccount(), step.record))
	case step.schema != nil:
		r.failOn(step, r.changeSchema(step.schema))
	case step.waitAsTold && r.retryAfter == 0:
		r.fail(step, "no response so far has said how long to wait")
	case step.waitAsTold:
		r.env.Wait(time.Duration(r.retryAfter) * time.Second)
	default:
		r.env.Wait(step.wait)
	}
}

func (r *run) changeSchema(change *schemaChange) error {
	supergraph, err := os.ReadFile(r.scenario.locate(change.file))
	for replica := 0; replica < r.scenario.Replicas && err == nil; replica++ {
		if change.replica == 0 || change.replica == replica+1 {
			err = r.env.SetSchema(replica, supergraph)
		}
	}
	return err
}

func (r *run) send(ctx context.Context, step *step) {
	s := step.send
	seen := newObserver(&s.expect)
	var group errgroup.Group
	group.SetLimit(1)
	if s.parallel && !r.env.Simulated() {
		group.SetLimit(maxParallel)
	}
	for i := 0; i < s.repeat && ctx.Err() == nil; i++ {
		replica := r.choose(s)
		group.Go(func() error {
			seen.answered(r.env.Send(ctx, replica, &s.request, seen.reached))
			return nil
		})
	}
	_ = group.Wait() // The observer has the errors.
	r.check(step, seen)
}

// heldStep is a step whose requests wait in a subgraph, or whose subscriptions are open.
type heldStep struct {
	step     *step
	observer *observer
	// releases has a function for each request, which lets it go on and waits for its response.
	releases []func()
}

func (h *heldStep) finish() {
	for _, release := range h.releases {
		release()
	}
}

// hold sends each request once the one before it is waiting in the subgraph, or has been answered.
func (r *run) hold(ctx context.Context, step *step) {
	s := step.send
	held := &heldStep{step: step, observer: newObserver(&s.expect)}
	r.held[s.hold] = append(r.held[s.hold], held)
	for range s.repeat {
		replica := r.choose(s)
		settled, released := make(chan struct{}), make(chan struct{})
		settle := sync.OnceFunc(func() { close(settled) })
		var request sync.WaitGroup
		request.Go(func() {
			defer settle()
			held.observer.answered(r.env.Send(ctx, replica, &s.request, func(subgraph string) {
				if held.observer.reached(subgraph); subgraph == s.hold || subgraph == streamIsOpen {
					settle()
					<-released
				}
			}))
		})
		<-settled
		held.releases = append(held.releases, func() {
			close(released)
			request.Wait()
		})
	}
}

func (r *run) choose(s *sending) (replica int) {
	if s.replica != 0 {
		return s.replica - 1
	}
	r.sent++
	return (r.sent - 1) % r.scenario.Replicas
}

func (r *run) check(step *step, seen *observer) {
	if seen.retryAfter != 0 {
		r.retryAfter = seen.retryAfter
	}
	for _, complaint := range seen.complaints() {
		r.fail(step, complaint)
	}
}

func (r *run) failOn(step *step, err error) {
	if err != nil {
		r.fail(step, err.Error())
	}
}

func (r *run) fail(step *step, message string) {
	r.failures = append(r.failures, problemAt(r.scenario.File, step.node, step.label+": "+message))
}
