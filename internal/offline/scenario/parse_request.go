package scenario

import (
	"maps"
	"math"
	"net/http"
	"slices"
	"strings"

	"graphquota/internal/graphql/operation"
	"graphquota/internal/policy"
	"graphquota/internal/policy/yamltree"
	"graphquota/internal/router/model"
)

const (
	maxRepeat   = 1_000_000
	maxHeld     = 10_000
	maxEntities = 100_000
	// maxEvents is for all the subscriptions of one step.
	maxEvents = 1_000_000
)

// readSending reads a step that sends requests. It may have the keys in known too.
func (p *parser) readSending(node *yamltree.Node, known keys) *sending {
	s := &sending{request: Request{Request: model.Request{Method: http.MethodPost, Path: "/", Header: http.Header{}}}, repeat: 1}
	var single entry
	var batch, expect, body, queryString *yamltree.Node
	maps.Copy(known, p.entryKeys(&single))
	maps.Copy(known, keys{
		"as":           func(v *yamltree.Node) { p.readCaller(v, s) },
		"batch":        func(v *yamltree.Node) { batch = v },
		"context":      func(v *yamltree.Node) { s.request.Context = p.object(v) },
		"method":       func(v *yamltree.Node) { s.request.Method = p.readMethod(v) },
		"headers":      func(v *yamltree.Node) { p.readHeaders(v, s.request.Header) },
		"repeat":       func(v *yamltree.Node) { s.repeat = p.number(v, 1, maxRepeat) },
		"parallel":     func(v *yamltree.Node) { s.parallel = p.boolean(v) },
		"replica":      func(v *yamltree.Node) { s.replica = p.number(v, 1, p.scenario.Replicas) },
		"hold":         func(v *yamltree.Node) { s.hold = p.name(v) },
		"events":       func(v *yamltree.Node) { s.request.events = p.number(v, 0, maxEvents) },
		"expect":       func(v *yamltree.Node) { expect = v },
		"body":         p.routerOnly("body", func(v *yamltree.Node) { body = v }),
		"query_string": p.routerOnly("query_string", func(v *yamltree.Node) { queryString = v }),
		"identical":    p.routerOnly("identical", func(v *yamltree.Node) { s.identical = p.boolean(v) }),
	})
	p.mapping(node, known)
	if node.Kind != yamltree.Map {
		return s
	}

	s.request.entries = []entry{single}
	if batch != nil {
		s.request.entries = p.readBatch(node, batch)
	} else if node.Get("body") == nil && node.Get("query_string") == nil {
		p.requireOperation(node)
	}
	if batch != nil && s.request.Method == http.MethodGet {
		p.fail(batch, "a batch cannot be sent with GET")
	}
	if events := node.Get("events"); events != nil {
		p.checkEvents(events, s, batch != nil)
	}
	s.request.streams = node.Get("events") != nil || s.hold != "" && !p.scenario.NeedsRouter && single.kind() == operation.Subscription
	if s.hold != "" {
		p.checkHold(node.Get("hold"), s)
	}
	s.request.writeEntries(batch != nil)
	if body != nil {
		s.request.Body = p.readBody(body)
	}
	if queryString != nil {
		s.request.Path = strings.TrimSuffix("/?"+p.text(queryString), "?")
	}
	if s.expect = p.readExpectation(expect, s.repeat); s.expect.events != nil && node.Get("events") == nil {
		p.fail(expect.Get("events"), "none would come; say in the step's own events how many the server sends")
	}
	return s
}

// readBody reads text, or a list of texts and byte values.
func (p *parser) readBody(node *yamltree.Node) (body []byte) {
	for _, part := range oneOrMany(node) {
		if part.Number {
			body = append(body, byte(p.number(part, 0, math.MaxUint8)))
		} else {
			body = append(body, p.text(part)...)
		}
	}
	return body
}

func (p *parser) entryKeys(e *entry) keys {
	return keys{
		"query":          func(v *yamltree.Node) { e.operation.Query, e.operation.Operation.Query = &v.Text, p.text(v) },
		"operation_name": func(v *yamltree.Node) { e.operation.Name, e.operation.Operation.Name = &v.Text, p.text(v) },
		"variables":      func(v *yamltree.Node) { e.operation.Variables = model.Encode(p.object(v)) },
		"persisted": func(v *yamltree.Node) {
			e.operation.Extensions.PersistedQuery = model.PersistedQuery{Version: 1, ID: p.name(v)}
		},
		"extensions": func(v *yamltree.Node) { e.operation.Extensions.Others = p.object(v) },
		"fetches":    func(v *yamltree.Node) { e.fetches = p.readFetches(v) },
		"reports":    func(v *yamltree.Node) { e.reports = p.readReports(v) },
		"data":       func(v *yamltree.Node) { e.data = p.json(v) },
	}
}

func (p *parser) requireOperation(node *yamltree.Node) {
	if reports, fetches := node.Get("reports"), node.Get("fetches"); reports != nil && (fetches == nil || len(fetches.Items) == 0) {
		p.fail(reports, "no subgraph would report this; name it in fetches")
	}
	if node.Kind == yamltree.Map && node.Get("query") == nil && node.Get("persisted") == nil {
		p.fail(node, "there is nothing to send; give query or persisted")
	}
}

func (p *parser) readBatch(step, batch *yamltree.Node) []entry {
	for key := range p.entryKeys(nil) {
		if value := step.Get(key); value != nil {
			p.fail(value, "%s belongs in an entry of the batch", key)
		}
	}
	items := p.list(batch)
	if batch.Kind == yamltree.List && len(items) == 0 {
		p.fail(batch, "the batch is empty")
	}
	entries := make([]entry, len(items))
	for i, item := range items {
		p.mapping(item, p.entryKeys(&entries[i]))
		p.requireOperation(item)
	}
	return entries
}

func (p *parser) readFetches(node *yamltree.Node) []*model.Fetch {
	fetches := []*model.Fetch{}
	for i, item := range p.list(node) {
		switch {
		case item.Kind == yamltree.Scalar:
			fetches = append(fetches, &model.Fetch{Subgraph: p.name(item)})
		case item.Kind != yamltree.Map || len(item.Entries) != 1:
			p.fail(item, "expected a subgraph's name, or {name: N} for a fetch of N entities")
		case i == 0:
			p.fail(item, "an entity fetch cannot come first; list the fetch that finds the entities before it")
		case len(fetches) > 0:
			fetches = append(fetches, &model.Fetch{
				Subgraph: p.name(item.Entries[0].Key),
				After:    fetches[len(fetches)-1],
				Entities: p.number(item.Entries[0].Value, 0, maxEntities),
			})
		}
	}
	return fetches
}

// kind is empty if the entry has no text that can be read.
func (e *entry) kind() operation.Kind {
	sent := e.operation.Operation
	read, err := operation.NewAnalyzer(operation.Options{ListSize: 1}).Metered(nil).Analyze([]byte(sent.Query), []byte(sent.Name))
	if err != nil {
		return ""
	}
	return read.Kind
}

func (p *parser) checkEvents(node *yamltree.Node, s *sending, batch bool) {
	switch {
	case p.scenario.NeedsRouter:
		p.fail(node, "events are only simulated; remove events or needs_router")
	case batch || !slices.Contains([]operation.Kind{"", operation.Subscription}, s.request.entries[0].kind()):
		p.fail(node, "only a subscription that is sent by itself has events")
	case s.request.events > maxEvents/s.repeat:
		p.fail(node, "the subscriptions of a step can have at most %d events in all", maxEvents)
	}
}

// checkHold refuses a hold that would keep nothing waiting, which would make later steps meaningless.
func (p *parser) checkHold(node *yamltree.Node, s *sending) {
	if s.repeat > maxHeld {
		p.fail(node, "a step can hold at most %d requests", maxHeld)
	}
	for _, e := range s.request.entries {
		if slices.ContainsFunc(e.fetches, func(f *model.Fetch) bool { return f.Subgraph == s.hold }) {
			return
		}
	}
	if !p.scenario.NeedsRouter && !s.request.streams {
		p.fail(node, "nothing would be held; list %s in this step's fetches", s.hold)
	}
}

func (p *parser) readCaller(node *yamltree.Node, s *sending) {
	callers := p.scenario.Callers
	s.caller = p.text(node)
	if s.request.Claims = callers[s.caller]; s.request.Claims != nil {
		return
	}
	remedy := "give its claims under callers"
	if len(callers) > 0 {
		remedy = policy.Suggest(node.Text, slices.Sorted(maps.Keys(callers)))
	}
	p.fail(node, "unknown caller %q; %s", node.Text, remedy)
}

func (p *parser) readMethod(node *yamltree.Node) string {
	method := strings.ToUpper(node.Text)
	if method != http.MethodGet && method != http.MethodPost {
		p.fail(node, "expected POST or GET")
	}
	return method
}

func (p *parser) readHeaders(node *yamltree.Node, header http.Header) {
	for _, e := range p.entries(node) {
		for _, line := range oneOrMany(e.Value) {
			header.Add(e.Key.Text, p.text(line))
		}
	}
}

// writeEntries writes the request's entries into its path or its body.
func (r *Request) writeEntries(batch bool) {
	if r.Header["Content-Type"] == nil {
		r.Header.Set("Content-Type", "application/json")
	}
	operations := make([]sentOperation, len(r.entries))
	for i, e := range r.entries {
		operations[i] = e.operation
	}
	switch {
	case batch:
		r.Body = model.Encode(operations)
	case r.Method == http.MethodGet:
		r.Path = strings.TrimSuffix("/?"+operations[0].QueryString(), "?")
	default:
		r.Body = model.Encode(operations[0])
	}
}
