package pricing

import (
	"bytes"
	"errors"

	"graphquota/internal/graphql"
	"graphquota/internal/graphql/jsonscan"
	"graphquota/internal/graphql/operation"
	"graphquota/internal/overload"
)

// Once a batch's documents have taken either of these, the rest are left unpriced, so that no one call
// takes long. A known document counts as if it were new, so the cache changes no reply.
const (
	batchBytes = 256 << 10
	batchSteps = 2_000_000
)

// ErrVariablesHidden is the problem of an operation whose price depends on a variable that was not passed on.
var ErrVariablesHidden = errors.New("its price depends on a variable, and the router does not pass variables on from this connection")

// Request is a client's request, which is read and priced only as far as it is asked to be. Begin with
// one of the Open methods. It keeps its memory from one request to the next.
type Request struct {
	// VariablesHidden is set, after opening, if the values of the variables were not passed on.
	VariablesHidden bool

	pricer *Pricer
	// object is the one operation of a request that is not read from http.
	http       graphql.HTTPRequest
	object     jsonscan.Value
	form       form
	counted    bool
	reader     graphql.Reader
	operations []graphql.Request
	lone       [1]graphql.Request
	document   jsonscan.Writer
}

// form says how a request was opened.
type form uint8

const (
	oneObject form = iota
	asSent
	alreadyRead
)

// OpenHTTP begins a request as the client sent it, which may be a batch.
func (r *Request) OpenHTTP(pricer *Pricer, http graphql.HTTPRequest) {
	r.OpenOperation(pricer, nil)
	r.http, r.form = http, asSent
}

// OpenOperation begins a request of one operation, from the object that a router will run. If the
// router's wiring left that out, the operation stays [operation.Unread].
func (r *Request) OpenOperation(pricer *Pricer, object jsonscan.Value) {
	r.VariablesHidden, r.pricer, r.http, r.object, r.form = false, pricer, graphql.HTTPRequest{}, object, oneObject
	r.counted = true
	r.lone[0], r.operations, r.document.Text = graphql.Request{}, r.lone[:], r.document.Text[:0]
}

// OpenOperations begins a request that the transport has read itself.
func (r *Request) OpenOperations(pricer *Pricer, operations []graphql.Request) {
	r.OpenOperation(pricer, nil)
	r.operations, r.form = operations, alreadyRead
}

// Count returns the number of operations, which is at most one more than graphql.MaxBatchSize. If the
// body cannot be read, or the work stops, it returns 1 and reports false.
func (r *Request) Count(work *overload.Work) (operations int, counted bool) {
	p := r.pricer
	readsText := p.prices || p.needs.Leases
	// If reading fails, the work keeps its error.
	switch {
	case r.form == oneObject && readsText:
		r.lone[0], _ = graphql.ReadRequest(work, r.object)
	case r.form == asSent && (readsText || !r.http.IsSingle()):
		r.operations, r.counted, _ = r.reader.Read(work, r.http)
	}
	return len(r.operations), r.counted
}

// Counted repeats what Count reported.
func (r *Request) Counted() bool { return r.counted }

// Price fills in the facts of each operation that Count found. It stops at the first that it cannot price,
// since the whole request is then priced later, or refused.
func (r *Request) Price(work *overload.Work, facts []operation.Facts) {
	p := r.pricer
	if !p.prices || r.form == oneObject && !r.object.Present() {
		for i := range facts {
			facts[i].Reading = operation.Unread
		}
		return
	}
	if len(facts) == 1 {
		r.priceLone(work, &facts[0])
		return
	}
	bytesLeft, stepsLeft := batchBytes, batchSteps
	for i, request := range r.operations {
		if bytesLeft -= len(p.undecodedText(request)); i > 0 && (bytesLeft < 0 || stepsLeft < 0) {
			return
		}
		var analyzed *operation.Operation
		if facts[i], analyzed = p.Price(work, request); analyzed == nil {
			return
		}
		stepsLeft -= analyzed.Steps
		_ = work.Spend(p.stepsForEachOperation) // The work keeps its error.
		work.EndLongTurn()
	}
}

func (r *Request) priceLone(work *overload.Work, facts *operation.Facts) {
	var analyzed *operation.Operation
	switch *facts, analyzed = r.pricer.Price(work, r.operations[0]); {
	case analyzed == nil:
	case r.VariablesHidden && analyzed.ReadsVariables():
		*facts = operation.Facts{Reading: operation.Unpriced, Problem: ErrVariablesHidden}
	case r.pricer.needs.Refund && (!analyzed.Defers || r.pricer.needs.Surcharge) && analyzed.Kind != operation.Subscription:
		r.writeDocument(work, analyzed)
	}
}

// Document is what it takes to measure the response to a lone operation that has been priced: a request
// object, with only the variables that the price depends on. It is empty if the policy makes no
// refunds, or if the response may come in parts and there is no surcharge.
func (r *Request) Document() []byte { return r.document.Text }

func (r *Request) writeDocument(work *overload.Work, analyzed *operation.Operation) {
	request := r.operations[0]
	// The text is unescaped once and escaped twice.
	if work.Spend(3*jsonscan.CopySteps(r.pricer.undecodedText(request))+jsonscan.ScanSteps(request.Variables)) != nil {
		return
	}
	wanted := map[string]bool{}
	for _, name := range analyzed.Variables() {
		wanted[name] = true
	}
	w := r.document.Literal("{").Key("query").QuotedBytes(r.pricer.Text(request))
	if request.Name != nil {
		w.Key("operationName").QuotedBytes(request.Name)
	}
	w.Key("variables").Literal("{")
	for name, value := range request.Variables.Members() {
		if wanted[string(name)] {
			w.Key(string(name)).Raw(value)
		}
	}
	w.Literal("}}")
}

// Facts prices a lone operation, even under a policy that prices nothing.
func (r *Request) Facts(work *overload.Work) operation.Facts {
	if r.form == oneObject {
		r.lone[0], _ = graphql.ReadRequest(work, r.object) // A request that was not read has no text.
	}
	facts, _ := r.pricer.Price(work, r.operations[0])
	return facts
}

// MayDefer reports whether the response to the first operation could come in parts.
func (r *Request) MayDefer() bool { return graphql.MayDefer(r.pricer.undecodedText(r.operations[0])) }

// HasQuote reports whether an operation asks for the price of another, in extensions.quote.
func (r *Request) HasQuote(work *overload.Work, i int) bool { return r.quoteIn(work, i).Present() }

// PriceQuote prices what the first operation asks about.
func (r *Request) PriceQuote(work *overload.Work) operation.Facts {
	request, _ := graphql.ReadRequest(work, r.quoteIn(work, 0)) // A request that was not read has no text.
	facts, _ := r.pricer.Price(work, request)
	return facts
}

// quoteIn returns an empty object for whatever may be a quote, if the work has stopped.
func (r *Request) quoteIn(work *overload.Work, i int) jsonscan.Value {
	extensions := r.operations[i].Extensions
	if !bytes.Contains(extensions, []byte(`"quote"`)) {
		return nil
	}
	if work.Spend(jsonscan.ScanSteps(extensions)) != nil {
		return jsonscan.Value("{}")
	}
	return extensions.Get("quote")
}
