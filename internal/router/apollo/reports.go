package apollo

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"

	"graphquota/internal/admission"
	"graphquota/internal/graphql/jsonscan"
	"graphquota/internal/graphql/operation"
	"graphquota/internal/pricing"
	"graphquota/internal/router/coprocessor"
)

// This file carries to SupergraphResponse what each fetch holds and reports of the policy's own units, and
// what the earlier parts of a response have measured.

const (
	// keyHolds and keyReports are followed by a fetch's id. Each is written once, so that no stage that runs
	// beside another can send back an old value.
	keyHolds   = "graphquota::holds::"
	keyReports = "graphquota::reports::"
	// keyMeasured holds the cost of the parts of a response so far.
	keyMeasured = "graphquota::measured"
)

// readsReports reports whether the call is for a subgraph's fetch whose report would count.
func (p *protocol) readsReports(t *admission.Ticket) bool {
	return p.x.Engine.Needs().Reports() && !p.fetch.Connector && t.Operation.Kind != operation.Subscription
}

// readHolds prices a fetch, if its operation holds anything.
func (p *protocol) readHolds(t *admission.Ticket) (use admission.FetchUse) {
	if x := p.x; p.readsReports(t) && len(t.Operation.Holds) > 0 {
		x.LacksIf(!x.Body.Present(), "body")
		use.Holds, use.Unread = x.Pricer().FetchHolds(x.Call.Work, x.Body, p.fetch.Entities)
	}
	return use
}

// writeUse adds an entry to the context, unless it would say nothing.
func (p *protocol) writeUse(prefix string, use admission.FetchUse) {
	if use.Unread || len(use.Holds)+len(use.Reports) > 0 {
		text, _ := json.Marshal(use) // Strings and numbers always encode.
		p.x.Reply.Key(prefix + p.fetch.ID).Raw(text)
	}
}

// readReports finds those of a subgraph's response, and leaves them in the context.
func (p *protocol) readReports(t *admission.Ticket, header pricing.Header) (reports pricing.Reports) {
	if !p.readsReports(t) {
		return nil
	}
	x, needs := p.x, p.x.Engine.Needs()
	x.LacksIf(needs.HeaderReports && !x.Headers.Present(), "headers")
	x.LacksIf(needs.ExtensionReports && !x.Body.Present(), "body")
	if reports.ReadHeader(needs.Units, header); needs.ExtensionReports {
		// The bytes are read whether they get a turn or not, or a client could lose its reports by being busy.
		_ = x.Call.Work.Spend(jsonscan.ScanSteps(x.Body))
		reports.ReadExtensions(needs.Units, x.Body.Get("extensions"))
	}
	if len(reports) > 0 && x.HasContext {
		p.returnContext(coprocessor.KeySettle, func(w *jsonscan.Writer) {
			w.Literal("true")
			p.writeUse(keyReports, admission.FetchUse{Reports: reports})
		})
	}
	return reports
}

// returnContext sets a key at a response stage, to what write begins with. There the router deletes each key
// that it has sent and does not get back.
func (p *protocol) returnContext(key string, write func(*jsonscan.Writer)) {
	w := p.x.Reply.Literal(`,"context":{"entries":{`)
	for _, entry := range p.x.Context {
		if string(entry.Key) != key {
			w.Key(string(entry.Key)).Raw(entry.Value)
		}
	}
	write(w.Key(key))
	w.Literal("}}")
}

// fetchUses joins the entries that each fetch has left.
func (p *protocol) fetchUses() []admission.FetchUse {
	if !p.x.Engine.Needs().Reports() {
		return nil
	}
	uses := map[string]admission.FetchUse{}
	for _, entry := range p.x.Context {
		for _, prefix := range []string{keyHolds, keyReports} {
			if id, found := bytes.CutPrefix(entry.Key, []byte(prefix)); found {
				if use := uses[string(id)]; json.Unmarshal(entry.Value, &use) == nil {
					uses[string(id)] = use
				}
			}
		}
	}
	return slices.Collect(maps.Values(uses))
}

// measurePart adds one part of a response to what the earlier ones have measured.
func (p *protocol) measurePart(settled *admission.Response) {
	x := p.x
	if cost := x.WeighPart(x.Body); cost > 0 {
		settled.EarlierParts, _ = x.Context.Get(keyMeasured).Int()
		if settled.Parts = operation.Sum(settled.EarlierParts, cost); settled.More {
			p.returnContext(keyMeasured, func(w *jsonscan.Writer) { w.Number(settled.Parts) })
		}
	}
}
