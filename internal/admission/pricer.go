package admission

import (
	"errors"
	"slices"

	"graphquota/internal/graphql"
	"graphquota/internal/graphql/operation"
	"graphquota/internal/overload"
)

var errNoText = errors.New("the request has no document")

// pricer prices operations under the engine's policy and one schema.
type pricer struct {
	engine *Engine
	// schema is nil if none is known. schemaID is empty unless it came from the router.
	schema   *operation.Schema
	schemaID string
	analyzer *operation.Analyzer
	// subgraphs holds, sorted, the names that the schema or the policy knows.
	subgraphs []string
}

func (e *Engine) newPricer(schemaID string, schema *operation.Schema) *pricer {
	options := e.pricing
	options.Schema = schema
	p := &pricer{engine: e, schema: schema, schemaID: schemaID, analyzer: operation.NewAnalyzer(options), subgraphs: slices.Clone(e.needs.Subgraphs)}
	if schema != nil {
		p.subgraphs = append(p.subgraphs, schema.Subgraphs()...)
	}
	slices.Sort(p.subgraphs)
	p.subgraphs = slices.Compact(p.subgraphs)
	return p
}

// Price returns the facts of a request's operation under the latest schema, and the operation unless
// it is unpriced. It spends no quota.
func (e *Engine) Price(work *overload.Work, request graphql.Request) (operation.Facts, *operation.Operation) {
	return e.schemas.latest().price(work, operation.Apollo, request)
}

// Text returns the document that a request stands for, or nil if that is not known.
func (e *Engine) Text(request graphql.Request) []byte {
	switch {
	case request.Quoted != nil:
		return request.Quoted.Bytes()
	case request.Text == nil && request.ID != nil && e.pricing.Manifest != nil:
		text, _ := e.pricing.Manifest.Text(string(request.ID))
		return text
	default:
		return request.Text
	}
}

// analyze returns the operation that a request runs.
func (p *pricer) analyze(work *overload.Work, router operation.Router, request graphql.Request) (*operation.Operation, error) {
	if request.Quoted != nil {
		return p.analyzer.Metered(work).Behind(router).AnalyzeQuoted(request.Quoted, request.Name)
	}
	if text := p.engine.Text(request); text != nil {
		return p.analyzer.Metered(work).Behind(router).Analyze(text, request.Name)
	}
	return nil, errNoText
}

// price leaves the operation unpriced after a panic.
func (p *pricer) price(work *overload.Work, router operation.Router, request graphql.Request) (operation.Facts, *operation.Operation) {
	defer p.engine.recoverFrom("pricing an operation")
	var price operation.Price
	analyzed, err := p.analyze(work, router, request)
	if err == nil {
		price, err = p.analyzer.Metered(work).Price(analyzed, request.Variables)
	}
	if errors.Is(err, operation.ErrTooLarge) {
		return operation.Facts{Reading: operation.Oversized, Problem: err}, nil
	} else if err != nil {
		return operation.Facts{Reading: operation.Unpriced, Problem: err}, nil
	}
	return analyzed.Facts(price, p.engine.policy.Graph.TrustOperationNames), analyzed
}
