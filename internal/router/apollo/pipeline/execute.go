package pipeline

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"net/http"

	"graphquota/internal/router/apollo"
	"graphquota/internal/router/model"
)

// serveOperation takes one operation through the supergraph stages.
func (x *run) serveOperation(ctx context.Context, graph model.Graph, position int, o model.Operation) (*model.Outcome, error) {
	if rejection := x.resolve(&o); rejection != nil {
		return rejection, nil
	}
	document, rejection := graph.Parse(position, o)
	if rejection != nil {
		return rejection, nil
	}
	x.context[apollo.KeyKind] = model.Encode(document.Kind)
	x.context[apollo.KeyName] = json.RawMessage("null")
	if document.Name != "" {
		x.context[apollo.KeyName] = model.Encode(document.Name)
	}

	x.sendSchema()
	outcome, err := x.serveSupergraph(ctx, graph, document, o)
	if err != nil {
		return nil, err
	}
	redact(outcome.Result.Errors)
	return outcome, x.extend(&outcome.Result)
}

func (x *run) serveSupergraph(ctx context.Context, graph model.Graph, document *model.Document, o model.Operation) (*model.Outcome, error) {
	request := message{Stage: "SupergraphRequest", Headers: lowerCase(x.request.Header), Body: model.Encode(o)}
	if refusal, err := x.ask(ctx, "supergraph.request", request); refusal != nil || err != nil {
		return refusal, err
	}
	outcome, err := x.execute(ctx, graph, document, request)
	if err != nil {
		return nil, err
	}
	answer, err := x.call(ctx, "supergraph.response", message{
		Stage: "SupergraphResponse", StatusCode: outcome.Status, Headers: lowerCase(outcome.Header),
		Body: model.Encode(outcome.Result), hasErrors: len(outcome.Result.Errors) > 0,
	})
	answer.amend(&outcome.Status, &outcome.Header)
	if answer.Body != nil {
		outcome.Result = model.Result{}
		err = json.Unmarshal(answer.Body, &outcome.Result)
	}
	return outcome, err
}

// ask calls a request stage below the router's own, and returns the sidecar's refusal, if any.
func (x *run) ask(ctx context.Context, path string, m message) (*model.Outcome, error) {
	answer, err := x.call(ctx, path, m)
	if !answer.broke() {
		return nil, err
	}
	refusal := &model.Outcome{Status: answer.Control.Break, Header: canonical(answer.Headers)}
	return refusal, json.Unmarshal(answer.Body, &refusal.Result)
}

func (x *run) execute(ctx context.Context, graph model.Graph, document *model.Document, request message) (*model.Outcome, error) {
	if document.Kind == "mutation" && x.request.Method == http.MethodGet {
		return model.Reject(http.StatusMethodNotAllowed, "MUTATION_FORBIDDEN", "A mutation must be sent with POST."), nil
	}
	plan, rejection := document.Plan()
	if rejection != nil {
		return rejection, nil
	}
	if len(plan.Fetches) > 0 {
		request.Stage, request.QueryPlan = "ExecutionRequest", describe(plan)
		if refusal, err := x.ask(ctx, "execution.request", request); refusal != nil || err != nil {
			return refusal, err
		}
	}

	outcome := &model.Outcome{Status: http.StatusOK, Header: http.Header{}}
	missing := map[*model.Fetch]bool{}
	for _, fetch := range plan.Fetches {
		if fetch.After != nil && (missing[fetch.After] || fetch.Entities == 0) {
			missing[fetch] = true
			continue
		}
		failures, err := x.fetch(ctx, graph, fetch, request.Body)
		if err != nil {
			return nil, err
		}
		if len(failures) > 0 {
			missing[fetch] = true
			outcome.Result.Errors = append(outcome.Result.Errors, failures...)
		}
	}
	outcome.Result.Data = plan.Data(missing)
	return outcome, nil
}

// fetch returns the errors of a fetch that the sidecar refused: the router keeps nothing else of a refusal.
func (x *run) fetch(ctx context.Context, graph model.Graph, fetch *model.Fetch, operation json.RawMessage) ([]model.Error, error) {
	id, body := rand.Text(), model.Encode(fetchBody(fetch))
	if len(fetch.Header)+len(fetch.Extensions) > 0 {
		body = operation
	}
	refusal, err := x.ask(ctx, "subgraph.all.request", message{
		Stage: "SubgraphRequest", Method: http.MethodPost, ServiceName: fetch.Subgraph, SubgraphRequestID: id, Body: body,
	})
	if err != nil {
		return nil, err
	}
	if refusal == nil {
		graph.Reach(fetch.Subgraph)
		_, err := x.call(ctx, "subgraph.all.response", message{
			Stage: "SubgraphResponse", StatusCode: http.StatusOK, ServiceName: fetch.Subgraph, SubgraphRequestID: id,
			Headers: lowerCase(fetch.Header), Body: model.Encode(model.Result{Extensions: fetch.Extensions}),
		})
		return nil, err
	}
	failures := refusal.Result.Errors
	for i := range failures {
		if failures[i].Extensions == nil {
			failures[i].Extensions = map[string]json.RawMessage{}
		}
		failures[i].Extensions[subgraphTag] = model.Encode(fetch.Subgraph)
	}
	return failures, nil
}

// subgraphTag marks the errors that came from a fetch, until they are redacted.
const subgraphTag = "apollo.private.subgraph.name"

func redact(failures []model.Error) {
	for i, failure := range failures {
		if failure.Extensions[subgraphTag] != nil {
			failures[i] = model.Error{Message: "Subgraph errors redacted"}
		}
	}
}
