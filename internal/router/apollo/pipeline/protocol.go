package pipeline

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"strings"

	"graphquota/internal/router/apollo/wiring"
	"graphquota/internal/router/model"
)

// message is a stage call or its reply.
type message struct {
	Version           int                 `json:"version"`
	Stage             string              `json:"stage"`
	Control           *control            `json:"control,omitempty"`
	ID                string              `json:"id"`
	Headers           map[string][]string `json:"headers,omitzero"`
	Body              json.RawMessage     `json:"body,omitempty"`
	Context           *contextField       `json:"context,omitempty"`
	Method            string              `json:"method,omitempty"`
	Path              string              `json:"path,omitempty"`
	StatusCode        int                 `json:"statusCode,omitempty"`
	ServiceName       string              `json:"serviceName,omitempty"`
	SubgraphRequestID string              `json:"subgraphRequestId,omitempty"`
	QueryPlan         *queryPlan          `json:"queryPlan,omitempty"`

	// hasErrors is what the selector on_graphql_error sees.
	hasErrors bool
}

// restrict leaves in m only what the stage is set to send.
func (m *message) restrict(stage *wiring.Stage) {
	keepIf(stage.Sends("headers"), &m.Headers)
	keepIf(stage.Sends("body"), &m.Body)
	keepIf(stage.Sends("path"), &m.Path)
	keepIf(stage.Sends("status_code"), &m.StatusCode)
	keepIf(stage.Sends("query_plan"), &m.QueryPlan)
	keepIf(stage.Sends("service_name"), &m.ServiceName)
	keepIf(stage.Sends("subgraph_request_id"), &m.SubgraphRequestID)
}

func keepIf[Field any](wanted bool, field *Field) {
	if !wanted {
		var absent Field
		*field = absent
	}
}

type contextField struct {
	Entries entries `json:"entries"`
}

// entries is the router's context.
type entries map[string]json.RawMessage

// value returns nothing for null too, which the router's conditions count as missing.
func (e entries) value(key string) string {
	if text := string(e[key]); text != "null" {
		return text
	}
	return ""
}

func (e entries) has(key string) bool { return e.value(key) != "" }

// sentAt returns the part of the context that a stage sends, or nil if it sends none.
func (e entries) sentAt(stage *wiring.Stage) *contextField {
	if !stage.SendsContext() {
		return nil
	}
	sent := maps.Clone(e)
	maps.DeleteFunc(sent, func(key string, _ json.RawMessage) bool { return !stage.SendsKey(key) })
	return &contextField{sent}
}

// control is "continue", or {"break": STATUS}.
type control struct {
	Break int `json:"break"`
}

const proceed = `"continue"`

// MarshalJSON writes the only control that a router sends.
func (control) MarshalJSON() ([]byte, error) { return []byte(proceed), nil }

func (c *control) UnmarshalJSON(data []byte) error {
	if string(data) == proceed {
		return nil
	}
	type fields control
	return json.Unmarshal(data, (*fields)(c))
}

func (m message) broke() bool { return m.Control != nil && m.Control.Break != 0 }

// amend applies the reply of a response stage, where "continue" sets the status to 200.
func (m message) amend(status *int, header *http.Header) {
	if m.broke() {
		*status = m.Control.Break
	} else if m.Control != nil {
		*status = http.StatusOK
	}
	if m.Headers != nil {
		*header = canonical(m.Headers)
	}
}

// call sends what the stage at path wires of m, and merges the reply's context. A stage that is not
// wired, or whose condition does not hold, gives an empty reply.
func (x *run) call(ctx context.Context, path string, m message) (message, error) {
	stage := x.router.Wiring[path]
	if !stage.Called(wiring.Facts{Value: x.context.value, Status: m.StatusCode, HasErrors: m.hasErrors}) {
		return message{}, nil
	}
	m.restrict(stage)
	m.Version, m.ID, m.Context = 1, x.id, x.context.sentAt(stage)
	if strings.HasSuffix(m.Stage, "Request") {
		m.Control = &control{}
	}
	data, err := x.router.Sidecar(ctx, model.Encode(m))
	if err != nil {
		return message{}, fmt.Errorf("%s: %w", m.Stage, err)
	}
	var reply message
	err = json.Unmarshal(data, &reply)
	if err != nil || reply.Version != 1 || reply.Stage != m.Stage || m.Control != nil && reply.Control == nil {
		return message{}, fmt.Errorf("%s: a router would not accept the reply %.200q", m.Stage, data)
	}
	if reply.Context != nil {
		maps.Copy(x.context, reply.Context.Entries)
	}
	return reply, nil
}

func lowerCase(header http.Header) map[string][]string {
	lowered := make(map[string][]string, len(header))
	for name, values := range header {
		lowered[strings.ToLower(name)] = values
	}
	return lowered
}

func canonical(lowered map[string][]string) http.Header {
	header := make(http.Header, len(lowered))
	for name, values := range lowered {
		header[http.CanonicalHeaderKey(name)] = values
	}
	return header
}
