package apollo

import (
	"bytes"
	"encoding/json"
	"net/http"
	"strings"

	"graphquota/internal/admission"
	"graphquota/internal/graphql"
	"graphquota/internal/graphql/operation"
)

// admittedFetch is the value of a key that begins with keyFetch.
type admittedFetch struct {
	admission.Fetch
	// Began is in Unix microseconds.
	Began int64 `json:"began"`
}

// fetchRequest admits a call to a subgraph or a connector.
func (p *protocol) fetchRequest() {
	x, ticket := p.x, p.ticket()
	if p.readFetch(); p.stage == SubgraphRequest {
		x.LacksIf(x.Engine.Needs().Entities && !x.Body.Present(), "body")
		p.fetch.Entities = graphql.CountEntities(x.Call.Work, x.Body)
	}
	p.checkTicket(&ticket)
	use := p.readHolds(&ticket)
	p.conclude(x.Engine.AdmitFetch(&x.Call, ticket, p.fetch), func() {
		text, _ := json.Marshal(admittedFetch{p.fetch, x.Call.Now.UnixMicro()}) // Strings and numbers always encode.
		x.Reply.Key(p.fetchKey(&ticket)).Raw(text)
		p.writeUse(keyHolds, use)
	})
	if use.Unsent = true; x.Result.Refused() && len(use.Holds) > 0 {
		x.Reply.Literal(`,"context":{"entries":{`)
		p.writeUse(keyHolds, use)
		x.Reply.Literal("}}")
	}
}

// fetchResponse frees the leases of a fetch that has been answered, and notes what it reports.
func (p *protocol) fetchResponse() {
	x, ticket := p.x, p.ticket()
	p.readFetch()
	x.LacksIf(!x.HasTicket(), "context")
	began, _ := x.Context.Get(p.fetchKey(&ticket)).Get("began").Int()
	x.LacksIf(x.Engine.Needs().AdaptsFetches && !x.Status.Present() && !p.fetch.Connector, "status_code")
	answer := x.Answer(began)
	if began == 0 && answer.Status == http.StatusInternalServerError && x.Engine.Needs().AdaptsFetches {
		answer = x.Answer(p.beganOfOnlyFetch())
	}
	x.Engine.FetchAnswered(&ticket, p.fetch, answer)
	answer.Reports = p.readReports(&ticket, answer.Header)
	x.Result = x.Engine.EndFetch(&x.Call, ticket, p.fetch, answer)
}

// beganOfOnlyFetch is for a connection that failed, whose response has another id than its request had. It is zero
// if the operation has made several fetches from the subgraph. The failed one then counts as a timeout.
func (p *protocol) beganOfOnlyFetch() (began int64) {
	for _, entry := range p.x.Context {
		if bytes.HasPrefix(entry.Key, []byte(keyFetch)) && entry.Value.Get("subgraph").Text() == p.fetch.Subgraph {
			if began != 0 {
				return 0
			}
			began, _ = entry.Value.Get("began").Int()
		}
	}
	return began
}

func (p *protocol) fetchKey(ticket *admission.Ticket) string {
	if ticket.Operation.Kind == operation.Subscription {
		return keyFetch + p.fetch.Subgraph // A key for each event's fetch would grow without end.
	}
	return keyFetch + p.fetch.ID
}

func (p *protocol) readFetch() {
	p.x.LacksIf(!p.serviceName.Present(), "service_name")
	p.fetch = admission.Fetch{ID: p.subgraphCall.Text(), Subgraph: p.serviceName.Text()}
	if p.fetch.Connector = p.stage == ConnectorRequest || p.stage == ConnectorResponse; p.fetch.Connector {
		p.fetch.Subgraph, _, _ = strings.Cut(p.fetch.Subgraph, ".")
	}
	// Connector calls have no id of their own.
	if p.fetch.ID == "" {
		p.fetch.ID = p.x.ID.Text() + "/" + p.fetch.Subgraph
	}
}

// admittedFetches lists the fetches that the context records.
func (p *protocol) admittedFetches() (fetches []admission.Fetch) {
	for _, entry := range p.x.Context {
		var fetch admission.Fetch
		if bytes.HasPrefix(entry.Key, []byte(keyFetch)) && entry.Value.Present() && json.Unmarshal(entry.Value, &fetch) == nil {
			fetches = append(fetches, fetch)
		}
	}
	return fetches
}
