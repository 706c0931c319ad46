package apollo

import (
	"bytes"

	"graphquota/internal/admission"
	"graphquota/internal/graphql"
	"graphquota/internal/graphql/operation"
	"graphquota/internal/overload"
	"graphquota/internal/pricing"
	"graphquota/internal/reply"
	"graphquota/internal/router/coprocessor"
)

// routerRequest admits a client's request.
func (p *protocol) routerRequest() {
	x, needs, sequel := p.x, p.x.Engine.Needs(), admission.PricesLate
	if (needs.Leases || needs.AdaptsRequests) && p.mayFailNegotiation() {
		sequel = admission.MayEndUnseen
	}
	get := x.MethodIs("GET")
	x.Request.OpenHTTP(x.Pricer(), graphql.HTTPRequest{GET: get, Path: p.path, Body: x.Body})
	arrival := x.Arrival(&p.source, sequel)
	p.source = schemaSource{Request: &x.Request, x: x, asker: admission.OwnerOf(&arrival.Caller)}
	p.conclude(x.Engine.Admit(&x.Call, &arrival), p.writeAdmitted)

	x.LacksIf(!x.HasContext && x.Engine.Policy().Callers.JWT == nil, "context")
	x.LacksIf(!x.Headers.Present() && (needs.Headers || needs.Leases), "headers")
	x.LacksIf(get && !p.path.Present(), "path")
	x.LacksIf(!get && p.noteBody(), "body")
}

// writeAdmitted leaves in the context what the later stages of an admitted request need.
func (p *protocol) writeAdmitted() {
	x, t := p.x, &p.x.Result.Ticket
	if x.WriteReport(); !x.Engine.NeedsTicket(t) && !p.mayBeEnded(t) {
		return
	}
	x.WriteTicket()
	// The lease of a response that comes in parts is freed at SupergraphResponse, which alone sees the last part.
	held := admission.HasLease(t.RequestReceipts)
	streams := held && t.Size != admission.Batch && x.Request.MayDefer()
	if streams {
		x.Reply.Key(KeyHeld).Literal(heldByStream)
	} else if held || len(t.Watched) > 0 || x.Engine.Needs().AdaptsRequests && t.Phase.AwaitsPrice() {
		x.Reply.Key(KeyHeld).Literal("true")
	}
	if t.Phase.AwaitsPriceLate() {
		x.Reply.Key(KeyUnpriced).Literal("true")
	}
	if p.source.asked {
		x.Reply.Key(coprocessor.KeySchemaWanted).Literal("true")
	}
	mayBeRefused := t.Phase.AwaitsPriceLate() || x.Engine.WatchesFetches()
	if mayBeRefused && bytes.Contains(x.Headers, []byte("+")) && x.RefusalType() == reply.GraphQLJSON {
		x.Reply.Key(KeyRefusalType).Quoted(reply.GraphQLJSON)
	}
	x.WriteSettling(streams)
}

// noteBody reports whether the wiring seems to send no body. The router also leaves out one that is not
// UTF-8, and may still run it, so a missing body is no fault while other requests come with theirs.
func (p *protocol) noteBody() (neverSent bool) {
	const minutes = 10
	now, last, present := p.x.Call.Now.Unix()/60, p.lastBody.Load(), p.x.Body.Present()
	if present && now != last {
		p.lastBody.Store(now)
	}
	return !present && now-last > minutes
}

// schemaSource is a request that stays unpriced if it is asked to bring the router's schema to SupergraphRequest.
type schemaSource struct {
	*pricing.Request
	x     *coprocessor.Exchange
	asker overload.Owner
	asked bool
}

func (s *schemaSource) Price(work *overload.Work, facts []operation.Facts) {
	// A body that was not read may be a batch of any size, each entry of which would bring a copy.
	if x := s.x; x.Engine.Needs().Schema && s.Counted() {
		s.asked = x.Engine.Schemas().ShouldAsk(x.Context.Get(coprocessor.KeySchemaID).Bytes(), s.asker, len(facts), x.Call.Now)
	}
	if !s.asked {
		s.Request.Price(work, facts)
	}
}

// supergraphRequest prices an operation that routerRequest could not, or tells the entries of a batch apart.
func (p *protocol) supergraphRequest() {
	x, ticket := p.x, p.ticket()
	awaited := ticket.Phase.AwaitsPriceLate()
	if x.LacksIf(!x.HasTicket() && (awaited || !x.HasContext), "context"); !awaited {
		p.Conclude(x.Result)
		return
	}
	x.LacksIf(!x.Body.Present(), "body")
	schema := x.Context.Get(coprocessor.KeySchema)
	if schema.Present() {
		x.Engine.Schemas().Receive(x.Call.Work, x.Context.Get(coprocessor.KeySchemaID).Bytes(), schema, x.Call.Now)
	}
	x.Request.OpenOperation(x.Pricer(), x.Body)
	p.conclude(x.Engine.PriceLate(&x.Call, ticket, &x.Request), func() {
		p.dropSchemaIf(schema.Present())
		x.WriteReport()
		x.WriteTicket()
		x.WriteSettling(admission.HasLease(x.Result.Ticket.EntryReceipts))
	})
}
