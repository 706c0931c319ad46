// Package scenario reads scenario files, whose format is in docs/reference/scenarios.md, and runs them: on the
// model of a router around the code that serves traffic, or on any other Environment.
package scenario

import (
	"encoding/json"
	"slices"
	"strconv"
	"time"

	"graphquota/internal/graphql/operation"
	"graphquota/internal/offline/devtoken"
	"graphquota/internal/policy/yamltree"
	"graphquota/internal/router/model"
)

// Scenario is one scenario file.
type Scenario struct {
	File        string
	Description string
	Replicas    int
	// SharedSidecar is true when all of the routers call one sidecar.
	SharedSidecar bool
	// NeedsRouter is true when only the real router can run the scenario.
	NeedsRouter bool
	// Start is zero unless the file sets the clock. Only a simulation can run a file that does.
	Start time.Time
	// Router is the router whose steps are taken: Apollo, unless the caller sets another.
	Router operation.Router
	// Proxied has the steps of the proxy taken instead.
	Proxied bool
	// Callers has the claims of each caller's token.
	Callers map[string]devtoken.Claims
	Setup   Setup

	skipOn reasons
	steps  []*step
	// policy is a path or the policy itself.
	policy *yamltree.Node
}

// Setup is what a scenario changes in the real Apollo Router and its subgraphs.
type Setup struct {
	// Settings are merged over the router's configuration.
	Settings  map[string]json.RawMessage `json:"router,omitempty"`
	Transport string                     `json:"transport,omitempty"`
	// Rhai is the path of a main script.
	Rhai string `json:"rhai,omitempty"`
	// Failing has the error code of each subgraph that fails.
	Failing map[string]string `json:"failing,omitempty"`
}

// step is one entry of `steps`. Exactly one of send, wait, waitAsTold, release, stopStore,
// grant, record and schema is set.
type step struct {
	node *yamltree.Node
	// number counts from 1, and label is that number and the step's name.
	number int
	label  string
	// skipOn leaves this step out, and stopOn all the later ones too.
	skipOn, stopOn reasons

	send *sending
	wait time.Duration
	// waitAsTold is `wait: retry_after`.
	waitAsTold bool
	release    string
	stopStore  bool
	grant      json.RawMessage
	record     json.RawMessage
	schema     *schemaChange
}

func (s *step) grantID() string { return "step-" + strconv.Itoa(s.number) }

// recordAccount is the account of the step's record.
func (s *step) recordAccount() string { return s.node.Get("record", "account").Text }

// schemaChange is a step that gives routers another supergraph.
type schemaChange struct {
	// file is the supergraph's path, as the scenario writes it.
	file string
	// replica counts from 1; with 0 every router changes.
	replica int
}

// sending is a step that sends requests.
type sending struct {
	request   Request
	caller    string
	identical bool
	repeat    int
	parallel  bool
	// replica counts from 1; with 0 the replicas take turns.
	replica int
	hold    string
	expect  expectation
}

// Request is what a step sends.
type Request struct {
	model.Request

	entries []entry
	// streams is true for a subscription that is held open or has events, and events is how many the server sends.
	streams bool
	events  int
}

// entry is one operation of a request, with what the scenario says that the graph does for it.
type entry struct {
	operation sentOperation
	// fetches is nil unless the scenario states them.
	fetches []*model.Fetch
	data    json.RawMessage
	// reports has what the first fetch reports of each of the policy's own units.
	reports map[string]json.RawMessage
}

// sentOperation is a model.Operation that can send an empty query or name, which a router treats
// differently from one that is left out.
type sentOperation struct {
	Query *string `json:"query,omitempty"`
	Name  *string `json:"operationName,omitempty"`
	model.Operation
}

// expectation is the `expect` of a step. A nil or empty field checks nothing.
type expectation struct {
	// statuses says how many responses have each status.
	statuses    map[int]int
	code, quota string
	retryAfter  *span
	headers     []headerPattern
	calls       map[string]int
	// events is how many were delivered, over all of the step's subscriptions.
	events *int
	// extensions is a pattern for those of the last response.
	extensions *yamltree.Node
	// body is a pattern for the body of the last response.
	body *string
}

// span is a range of seconds that includes both its ends.
type span struct{ least, most int }

type headerPattern struct {
	name string
	// text has * for any text.
	text   string
	absent bool
}

// HasStreams reports whether a step holds a subscription open, or gives it events. Only a simulation can do that.
func (s *Scenario) HasStreams() bool {
	return slices.ContainsFunc(s.steps, func(step *step) bool { return step.send != nil && step.send.request.streams })
}

// Sidecars says how many sidecars the routers call.
func (s *Scenario) Sidecars() int {
	if s.SharedSidecar {
		return 1
	}
	return s.Replicas
}
