// Package wiring knows what a policy needs from Apollo Router's router.yaml. It prints that, checks a
// router's configuration against it, and reads the stages that a configuration wires.
package wiring

import (
	"slices"

	"graphquota/internal/policy"
	"graphquota/internal/router/apollo"
	"graphquota/internal/router/coprocessor"
)

// stage is one call that the router must make, and what it must send.
type stage struct {
	// path is where the stage is set under `coprocessor`, with dots.
	path string
	// purpose completes "is needed to".
	purpose string
	fields  []field
	// context lists the keys that must be sent. Nil means all of them.
	context []string
	// triggers are the cases in which the call is needed. Nil means always.
	triggers []trigger
}

// skipTriggers has the conditions with which the wiring for any policy skips the stages of a fetch. They
// suit every policy, since the sidecar allows a skip only where it has nothing to do.
var skipTriggers = map[string]trigger{
	"subgraph.all.request":  unlessTrue("request_context", apollo.KeySkipFetchRequests),
	"connector.all.request": unlessTrue("request_context", apollo.KeySkipFetchRequests),
	"subgraph.all.response": unlessTrue("response_context", apollo.KeySkipFetchResponses),
}

// field is a setting of a stage that must be true.
type field struct {
	name string
	// loss says what goes wrong without it. It is empty for a field that is printed, and not required.
	loss string
}

// setting is how router.yaml switches the field on.
func (f field) setting() string {
	if f.name == extensionsOnly {
		return "body: {extensions: true}"
	}
	return f.name + ": true"
}

// demand is everything that decides which stages are needed.
type demand struct {
	policy.Needs
	recording bool
	// anyPolicy is true for a wiring that must serve whatever policy is loaded later.
	anyPolicy bool
	// sources lists the context keys that the policy reads.
	sources []string
	// chain is the policy's. A chained stage reaches the sidecar even if the policy could do without it,
	// and must then have all that the sidecar reads there.
	chain *policy.Chain
}

// everything is what the most demanding policy could ask for, except reports in extensions. A router before 2.14
// does not start with the setting for those, so it is printed only for a policy that has them.
var everything = demand{
	Needs: policy.Needs{
		Events: true, AdaptsRequests: true, AdaptsFetches: true, Headers: true, Fetches: true, Entities: true, FetchLeases: true, Leases: true,
		Plan: true, Refund: true, CostHeader: true, HeaderReports: true,
	},
	recording: true,
	anyPolicy: true,
}

func demandOf(p *policy.Policy, recording bool) demand {
	d := demand{Needs: p.Needs(), recording: recording, chain: p.Chain}
	for _, source := range slices.Concat(p.Callers.ID, p.Callers.Tier) {
		if source.Context != "" && source.Context != apollo.KeyClaims && !slices.Contains(d.sources, source.Context) {
			d.sources = append(d.sources, source.Context)
		}
	}
	for _, key := range p.ContextKeys() {
		if key != apollo.KeyClaims && !slices.Contains(d.sources, key) {
			d.sources = append(d.sources, key)
		}
	}
	return d
}

// inputs lists the context keys that are set before the sidecar is first called.
func (d demand) inputs() []string {
	keys := append([]string{apollo.KeyClaims}, d.sources...)
	if d.Schema {
		keys = append(keys, coprocessor.KeySchemaID)
	}
	return keys
}

// state lists the context keys that a later stage needs.
func (d demand) state() []string {
	return append(d.inputs(), coprocessor.KeyRequest, apollo.KeyKind, apollo.KeyName)
}

func (d demand) addsExtensions() bool { return d.CostExtension || d.Quotes }

// chargesEachFetch is false when the plan has paid for all that a subgraph is sent.
func (d demand) chargesEachFetch() bool {
	return d.FetchEnds() || d.Entities || d.Fetches && !d.Plan
}

// stages lists what is needed, in the order of router.yaml.
func (d demand) stages() []stage {
	var stages []stage
	for _, s := range []struct {
		needed bool
		stage
	}{
		{true, d.routerRequest()},
		{d.AdaptsRequests || d.Leases || d.Refund || d.Reports() || d.EndsStreams(), d.routerResponse()},
		{true, d.supergraphRequest()},
		{d.EndsStreams() || d.AnyFetch() || d.Corrects() || d.Leases || d.recording && d.chain.Has("SupergraphResponse"), d.supergraphResponse()},
		{d.Plan, d.executionRequest()},
		{d.chargesEachFetch() || d.recording || d.AnyFetch() && d.chain.Has("SubgraphRequest"), d.subgraphRequest()},
		{d.FetchEnds(), d.subgraphResponse()},
		{d.AnyFetch() || d.recording, d.connectorRequest()},
		{d.AdaptsFetches || d.FetchLeases, d.fetchResponse("connector", serviceName)},
	} {
		if s.needed {
			stages = append(stages, s.stage)
		}
	}
	return stages
}

var (
	serviceName = field{"service_name", "the sidecar cannot tell which subgraph is called"}
	fetchID     = field{"subgraph_request_id", "the sidecar cannot tell one fetch from another"}
)

func (d demand) routerRequest() stage {
	s := stage{path: "router.request", purpose: "identify the caller and charge the request", context: d.inputs()}
	// The Accept header also gives a refusal its media type.
	headers := field{name: "headers"}
	if d.Headers {
		headers.loss = "the sidecar sees neither the client's address nor its token or API key"
	} else if d.Leases {
		headers.loss = "a request that the router refuses with 415 or 406 holds concurrent until its lease ends"
	}
	s.fields = append(s.fields, headers,
		field{"body", "the sidecar sees neither the operation nor the size of a batch"},
		field{"path", "the sidecar cannot read an operation that is sent by GET"})
	return s
}

func (d demand) routerResponse() stage {
	s := stage{path: "router.response", purpose: "release concurrent when a request fails before it runs"}
	if d.Leases || d.AdaptsRequests {
		s.fields = []field{{"headers", "a deferred response is released while it is still running"}}
		s.context = []string{coprocessor.KeyRequest, apollo.KeyHeld}
		s.triggers = []trigger{whenSet("response_context", apollo.KeyHeld)}
	}
	if d.Refund || d.Reports() {
		s.purpose = "refund, or release concurrent, when a request fails before it runs"
		s.fields = append(s.fields, field{"status_code", "a request that fails validation keeps its cost"})
		// The body shows that a request had bad variables. A stage sends it in all of its calls or in none,
		// so a policy that has only concurrent would then have every successful response sent to the sidecar.
		if !d.anyPolicy {
			s.fields = append(s.fields, field{name: "body"})
		}
		s.context = append(d.state(), apollo.KeyHeld, coprocessor.KeySettle)
		s.triggers = append(s.triggers, onFailure)
	} else if d.AdaptsRequests {
		s.purpose = "tell adapt how a request was answered, and release concurrent"
		s.fields = append(s.fields, field{"status_code", "adapt takes a request that failed for a good one"})
	}
	if d.EndsStreams() {
		if s.fields == nil {
			s.purpose, s.fields = "give a subscription that is ended its error", []field{{"status_code", "the first part of a response cannot be told from the others"}}
		}
		if !slices.Contains(s.context, apollo.KeyKind) {
			s.context = append(d.state(), apollo.KeyHeld)
		}
		s.context, s.triggers = append(s.context, apollo.KeyPartHasError), append(s.triggers, onError)
	}
	return s
}

func (d demand) supergraphRequest() stage {
	s := stage{
		path: "supergraph.request", purpose: "charge operations that cannot be read from the request itself",
		fields:   []field{{"body", "an operation that is sent as a hash cannot be priced"}},
		context:  d.state(),
		triggers: []trigger{whenSet("request_context", apollo.KeyUnpriced)},
	}
	if d.Schema {
		s.context = append(s.context, coprocessor.KeySchemaWanted, coprocessor.KeySchema)
	}
	if d.addsExtensions() {
		s.context = append(s.context, coprocessor.KeyExtensions)
	}
	return s
}

// supergraphResponse needs the whole context, since each fetch leaves a key of its own there.
func (d demand) supergraphResponse() stage {
	s := stage{
		path: "supergraph.response", purpose: "release concurrent and refund cost",
		fields: []field{
			{"headers", "a refusal replaces all of the response's headers"},
			{"body", "refused fetches reach clients as 200, and nothing is refunded"},
			{"status_code", "the sidecar cannot tell a failed request from one that ran"},
		},
	}
	if d.AnyFetch() {
		s.purpose = "turn a refused fetch into 429 for the client"
		s.triggers = append(s.triggers, onError)
	}
	if d.Corrects() || d.Leases {
		s.triggers = append(s.triggers, whenSet("response_context", coprocessor.KeySettle))
	}
	if d.EndsStreams() {
		s.purpose, s.triggers = s.purpose+", and to count events or end a subscription", append(s.triggers, onSubscription)
	}
	return s
}

func (d demand) executionRequest() stage {
	return stage{
		path: "execution.request", purpose: "reserve fetches from the query plan",
		fields: []field{
			{"query_plan", "no fetch is reserved"},
			{"body", "the sidecar cannot tell which branches of the plan will run"},
		},
		context: d.state(),
	}
}

func (d demand) subgraphRequest() stage {
	s := stage{path: "subgraph.all.request", purpose: "count fetches from subgraphs", fields: []field{serviceName, fetchID}, context: d.state()}
	if d.Entities || d.recording {
		s.fields = append(s.fields, field{"body", "entities are not counted"})
	} else if d.Reports() {
		s.fields = append(s.fields, field{"body", "the sidecar cannot tell which holds a subgraph's report settles"})
	}
	return s
}

func (d demand) connectorRequest() stage {
	return stage{path: "connector.all.request", purpose: "count fetches from connectors", fields: []field{serviceName}, context: d.state()}
}

// extensionsOnly is the field that sends the extensions of a response without its data. All of body does as well.
const extensionsOnly = "body.extensions"

func (d demand) subgraphResponse() stage {
	s := d.fetchResponse("subgraph", serviceName, fetchID)
	if d.Reports() {
		s.purpose = "read what subgraphs report of the policy's units"
	}
	if d.HeaderReports {
		s.fields = append(s.fields, field{"headers", "no report in a header is seen, and every request pays its hold"})
	}
	if d.ExtensionReports {
		s.fields = append(s.fields, field{extensionsOnly, "no report in extensions is seen, and every request pays its hold"})
	}
	return s
}

func (d demand) fetchResponse(service string, fields ...field) stage {
	s := stage{path: service + ".all.response", purpose: "release concurrent_fetches", fields: fields, context: d.state()}
	if d.AdaptsFetches {
		// The key that each fetch leaves in the context says when it began.
		s.purpose, s.context = "tell adapt how a fetch was answered, and release concurrent_fetches", nil
		s.fields = append(s.fields, field{"status_code", "adapt takes a fetch that failed for a good one"})
	}
	return s
}
