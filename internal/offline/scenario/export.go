package scenario

import (
	"encoding/json"
	"net/url"

	"graphquota/internal/router/model"
)

type members = map[string]any

// ExportSteps returns the steps that apply to the scenario's Router as JSON, for a runner in another
// language. Defaults are filled in, and each request is written out. Replicas count from 1.
func (s *Scenario) ExportSteps() json.RawMessage {
	steps := []members{}
	for _, step := range s.stepsOn(s.way()) {
		action := members{"wait_ms": step.wait.Milliseconds()}
		switch {
		case step.send != nil:
			action = members{"send": step.send.export()}
		case step.waitAsTold:
			action = members{"wait_as_told": nil}
		case step.release != "":
			action = members{"release": step.release}
		case step.stopStore:
			action = members{"stop_store": nil}
		case step.grant != nil:
			action = members{"grant": members{"id": step.grantID(), "body": step.grant}}
		case step.record != nil:
			action = members{"record": members{"path_name": url.PathEscape(step.recordAccount()), "body": step.record}}
		case step.schema != nil:
			action = members{"schema": members{"file": s.locate(step.schema.file), "replica": orNull(step.schema.replica)}}
		}
		steps = append(steps, members{"label": step.label, "action": action})
	}
	return model.Encode(steps)
}

func (s *sending) export() members {
	r := s.request
	var entries []members
	for _, e := range r.entries {
		entry, fetches := members{"operation": e.operation, "data": e.data}, []members{}
		for _, fetch := range e.fetches {
			fetches = append(fetches, members{"subgraph": fetch.Subgraph, "entities": fetch.Entities})
		}
		if e.fetches != nil {
			entry["fetches"] = fetches
		}
		entries = append(entries, entry)
	}
	body := make([]int, len(r.Body)) // Bytes would be written in base64.
	for i, b := range r.Body {
		body[i] = int(b)
	}
	return members{
		"request": members{"method": r.Method, "path": r.Path, "headers": r.Header, "body": body, "context": r.Context},
		"caller":  orNull(s.caller), "entries": entries, "repeat": s.repeat, "parallel": s.parallel, "identical": s.identical,
		"replica": orNull(s.replica), "hold": orNull(s.hold), "expect": s.expect.export(),
	}
}

func (e *expectation) export() members {
	headers := map[string]*string{}
	for _, pattern := range e.headers {
		if headers[pattern.name] = nil; !pattern.absent {
			headers[pattern.name] = &pattern.text
		}
	}
	all := members{"statuses": e.statuses, "code": orNull(e.code), "quota": orNull(e.quota), "headers": headers, "calls": e.calls, "body": e.body}
	if e.retryAfter != nil {
		all["retry_after"] = []int{e.retryAfter.least, e.retryAfter.most}
	}
	if e.extensions != nil {
		all["extensions"] = new(reader).json(e.extensions)
	}
	return all
}

func orNull[Value comparable](value Value) *Value {
	if value == *new(Value) {
		return nil
	}
	return &value
}
