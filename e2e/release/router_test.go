package release

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"

	"graphquota/internal/testbed"
)

// call is a stage call with all that a router could send. The wiring decides what it does send.
type call struct {
	stage  string
	fields object
	// entry is the place in a batch. The first entry shares the id and the context of the request.
	entry int
}

// router sends prepared stage calls as a wiring says, and carries the context from each to the next.
// It is separate from the product's model of the router, which changes with the product.
type router struct {
	t      *testing.T
	wiring object
	// name makes the ids of this router's requests unique.
	name   string
	claims object

	requests int
	// contexts holds each entry's context, and admitted the context as RouterRequest left it.
	contexts map[int]object
	admitted object
	// errors holds those of the refused fetches, until the response.
	errors []any
}

func parseYAML(t *testing.T, text string) any {
	t.Helper()
	var value any
	testbed.Must(t, yaml.Load([]byte(text), &value))
	return parse(t, encode(value))
}

// newRouter sends the requests of a caller of the tier "pro", who has the router's name.
func newRouter(t *testing.T, routerYAML any, name string) *router {
	return &router{t: t, wiring: member[object](routerYAML, "coprocessor"), name: name, claims: object{"azp": name, "tier": "pro"}}
}

// send returns the sidecar's reply, or nil if the wiring leaves the call out.
func (r *router) send(to *sidecar, c call) object {
	r.t.Helper()
	context := r.contextOf(c)
	fields := maps.Clone(c.fields)
	if c.stage == "SupergraphResponse" && r.errors != nil {
		body := maps.Clone(member[object](fields, "body"))
		body["errors"], r.errors = r.errors, nil
		fields["body"] = body
	}
	stage := r.wiringOf(c.stage)
	if stage == nil || !holds(stage["condition"], context, fields) {
		return nil
	}
	status, text := send(r.t, http.MethodPost, to.url, "", encode(r.payload(c, stage, fields, context)))
	reply, _ := parse(r.t, text).(object)
	if status != http.StatusOK || encode(reply["version"]) != "1" || reply["stage"] != c.stage ||
		strings.HasSuffix(c.stage, "Request") && reply["control"] == nil {
		r.t.Fatalf("a router would not accept this reply to %s: %d: %s", c.stage, status, text)
	}
	maps.Copy(context, member[object](reply, "context", "entries"))
	switch c.stage {
	case "RouterRequest":
		r.admitted = maps.Clone(context)
	case "SubgraphRequest", "ConnectorRequest":
		r.errors = append(r.errors, member[[]any](reply, "body", "errors")...)
	}
	return reply
}

func (r *router) sendAll(to *sidecar, calls ...[]call) {
	r.t.Helper()
	for _, c := range slices.Concat(calls...) {
		r.send(to, c)
	}
}

func (r *router) contextOf(c call) object {
	if c.stage == "RouterRequest" {
		r.requests++
		r.contexts = map[int]object{0: {}}
		if r.claims != nil {
			// The router's JWT validation sets the first key, and the Rhai module the others.
			r.contexts[0] = object{"apollo::authentication::jwt_claims": r.claims, "client_id": r.claims["azp"], "plan_tier": r.claims["tier"]}
		}
	}
	if r.contexts[c.entry] == nil {
		r.contexts[c.entry] = maps.Clone(r.admitted)
	}
	context := r.contexts[c.entry]
	if c.stage == "SupergraphRequest" {
		context["apollo::supergraph::operation_kind"] = "query"
		if strings.HasPrefix(member[string](c.fields, "body", "query"), "mutation") {
			context["apollo::supergraph::operation_kind"] = "mutation"
		}
	}
	return context
}

func (r *router) wiringOf(stage string) object {
	service, isRequest := strings.CutSuffix(stage, "Request")
	level := member[object](r.wiring, strings.ToLower(strings.TrimSuffix(service, "Response")))
	if all := member[object](level, "all"); all != nil {
		level = all
	}
	if isRequest {
		return member[object](level, "request")
	}
	return member[object](level, "response")
}

// settingOf names the setting that makes a router send a field. It always sends the other fields.
var settingOf = map[string]string{
	"headers": "headers", "body": "body", "path": "path", "statusCode": "status_code", "queryPlan": "query_plan",
	"serviceName": "service_name", "subgraphRequestId": "subgraph_request_id",
}

func (r *router) payload(c call, stage, fields, context object) object {
	id := fmt.Sprintf("%s-%d-%d", r.name, r.requests, c.entry)
	payload := object{"version": 1, "stage": c.stage, "id": id}
	if strings.HasSuffix(c.stage, "Request") {
		payload["control"] = "continue"
	}
	if fetch, ok := fields["subgraphRequestId"].(string); ok {
		fields["subgraphRequestId"] = id + "-" + fetch
	}
	for name, value := range fields {
		if setting := settingOf[name]; setting == "" || stage[setting] == true {
			payload[name] = value
		}
	}
	if stage["context"] != nil {
		entries := maps.Clone(context)
		maps.DeleteFunc(entries, func(key string, _ any) bool {
			return stage["context"] != "all" && !slices.Contains(member[[]any](stage, "context", "selective"), any(key))
		})
		payload["context"] = object{"entries": entries}
	}
	return payload
}

// holds knows the forms of condition that the released wirings have.
func holds(condition any, context, fields object) bool {
	valueIn := func(selector any) any {
		return context[member[string](selector, "request_context")+member[string](selector, "response_context")]
	}
	switch parts, sides := member[[]any](condition, "any"), member[[]any](condition, "eq"); {
	case condition == nil:
		return true
	case parts != nil:
		return slices.ContainsFunc(parts, func(part any) bool { return holds(part, context, fields) })
	case member[any](condition, "gt") != nil:
		return member[int](fields, "statusCode") >= http.StatusBadRequest
	case sides != nil && member[bool](sides[0], "on_graphql_error"):
		return member[any](fields, "body", "errors") != nil
	case sides != nil:
		return cmp.Or(valueIn(sides[0]), member[any](sides[0], "default")) == sides[1]
	default:
		return valueIn(member[any](condition, "exists")) != nil
	}
}
