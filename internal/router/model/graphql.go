package model

import (
	"encoding/json"
	"maps"
	"net/http"
	"net/url"
)

// Operation is one GraphQL request.
type Operation struct {
	Query      string          `json:"query,omitempty"`
	Name       string          `json:"operationName,omitempty"`
	Variables  json.RawMessage `json:"variables,omitempty"`
	Extensions Extensions      `json:"extensions,omitzero"`
}

// QueryString returns the operation as the parameters of a GET request.
func (o *Operation) QueryString() string {
	parameters := url.Values{}
	texts := map[string]string{"query": o.Query, "operationName": o.Name, "variables": string(o.Variables)}
	if !o.Extensions.IsZero() {
		texts["extensions"] = string(Encode(o.Extensions))
	}
	for name, text := range texts {
		if text != "" {
			parameters.Set(name, text)
		}
	}
	return parameters.Encode()
}

// Extensions is the `extensions` object of a request.
type Extensions struct {
	PersistedQuery PersistedQuery
	// Others has the members that a router passes on unread, such as a quote.
	Others map[string]json.RawMessage
}

// PersistedQuery names an operation by a manifest id or by the hash of its text.
type PersistedQuery struct {
	Version int    `json:"version"`
	ID      string `json:"sha256Hash"`
}

const persistedQueryKey = "persistedQuery"

// IsZero reports whether the object has no members.
func (e Extensions) IsZero() bool { return e.PersistedQuery == PersistedQuery{} && len(e.Others) == 0 }

// MarshalJSON writes all the members as one object.
func (e Extensions) MarshalJSON() ([]byte, error) {
	members := map[string]json.RawMessage{}
	maps.Copy(members, e.Others)
	if e.PersistedQuery != (PersistedQuery{}) {
		members[persistedQueryKey] = Encode(e.PersistedQuery)
	}
	return json.Marshal(members)
}

// UnmarshalJSON reads what MarshalJSON writes.
func (e *Extensions) UnmarshalJSON(data []byte) error {
	if err := json.Unmarshal(data, &e.Others); err != nil || e.Others[persistedQueryKey] == nil {
		return err
	}
	persisted := e.Others[persistedQueryKey]
	delete(e.Others, persistedQueryKey)
	return json.Unmarshal(persisted, &e.PersistedQuery)
}

// Result is a GraphQL response.
type Result struct {
	Data       json.RawMessage            `json:"data,omitempty"`
	Errors     []Error                    `json:"errors,omitempty"`
	Extensions map[string]json.RawMessage `json:"extensions,omitempty"`
}

// Error is a GraphQL error.
type Error struct {
	Message    string                     `json:"message"`
	Extensions map[string]json.RawMessage `json:"extensions,omitempty"`
}

// Outcome is how one operation ended.
type Outcome struct {
	Status int
	Header http.Header
	Result Result
}

// Reject returns the outcome of a request that the router itself refuses.
func Reject(status int, code, message string) *Outcome {
	failure := Error{message, map[string]json.RawMessage{"code": Encode(code)}}
	return &Outcome{status, http.Header{}, Result{Errors: []Error{failure}}}
}

// Response is the outcome as a client gets it.
func (o *Outcome) Response() *Response {
	o.Header.Set("Content-Type", "application/json")
	return &Response{Status: o.Status, Header: o.Header, Body: Encode(o.Result)}
}

// Encode returns a value as JSON. It is for values that always encode, and panics on any other.
func Encode[Value any](value Value) json.RawMessage {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return data
}
