// Package pricing says what the operations of a request weigh, under the schema that its router serves,
// and what a response turned out to weigh. It knows nothing of quotas.
package pricing

import (
	"errors"
	"fmt"
	"slices"

	"graphquota/internal/graphql"
	"graphquota/internal/graphql/operation"
	"graphquota/internal/overload"
	"graphquota/internal/policy"
)

var errNoText = errors.New("the request has no document")

// settings is what all the pricers of one policy share.
type settings struct {
	analysis   operation.Options
	needs      policy.Needs
	trustNames bool
	// prices is false if nothing reads the operations. Requests are then only counted.
	prices bool
	// stepsForEachOperation is the work that a batch causes later, for each of its operations.
	stepsForEachOperation int
	onPanic               func(error)
}

// Pricer prices operations under one policy and one schema. It is safe for concurrent use.
type Pricer struct {
	*settings
	// schema is nil if none is known. schemaID is empty, and schemaBytes zero, unless it came from a router.
	schema       *operation.Schema
	schemaID     string
	schemaBytes  int
	introspected bool
	analyzer     *operation.Analyzer
	router       operation.Router
	subgraphs    []string
}

func (s *settings) newPricer(schema *operation.Schema, schemaID string, schemaBytes int) *Pricer {
	options := s.analysis
	options.Schema = schema
	p := &Pricer{
		settings: s, schema: schema, schemaID: schemaID, schemaBytes: schemaBytes,
		analyzer: operation.NewAnalyzer(options), subgraphs: slices.Clone(s.needs.Subgraphs),
	}
	if schema != nil {
		p.subgraphs = append(p.subgraphs, schema.Subgraphs()...)
	}
	slices.Sort(p.subgraphs)
	p.subgraphs = slices.Compact(p.subgraphs)
	return p
}

// Behind returns a pricer for the operations that one kind of router runs. It shares this one's cache.
func (p *Pricer) Behind(router operation.Router) Pricer {
	behind := *p
	behind.router = router
	return behind
}

// Subgraphs lists, sorted, the subgraphs that the schema or the policy names.
func (p *Pricer) Subgraphs() []string { return p.subgraphs }

// SchemaSubgraphs lists the subgraphs of the schema. It is empty unless that is a supergraph.
func (p *Pricer) SchemaSubgraphs() []string {
	if p.schema == nil {
		return nil
	}
	return p.schema.Subgraphs()
}

// Price returns the facts of an operation, and the operation itself unless it is unpriced. A panic
// leaves it unpriced.
func (p *Pricer) Price(work *overload.Work, request graphql.Request) (operation.Facts, *operation.Operation) {
	defer p.recoverFrom("pricing an operation")
	var price operation.Price
	analyzed, err := p.analyze(work, request)
	if err == nil {
		price, err = p.analyzer.Metered(work).Price(analyzed, request.Variables)
	}
	if errors.Is(err, operation.ErrTooLarge) {
		return operation.Facts{Reading: operation.Oversized, Problem: err}, nil
	} else if err != nil {
		return operation.Facts{Reading: operation.Unpriced, Problem: err}, nil
	}
	return analyzed.Facts(price, p.trustNames), analyzed
}

// Measure returns what a response weighs. The document is what [Request.Document] gave.
func (p *Pricer) Measure(work *overload.Work, document []byte, response *graphql.Response) (cost int64, measured bool) {
	if document == nil {
		return 0, false
	}
	request, _ := graphql.ReadRequest(work, document) // A request that was not read has no text.
	analyzed, err := p.analyze(work, request)
	if err == nil {
		cost, err = p.analyzer.Metered(work).Measure(analyzed, request.Variables, response.Data, response.HasErrors)
	}
	return cost, err == nil
}

// Text returns the document that a request stands for, or nil if that is not known.
func (p *Pricer) Text(request graphql.Request) []byte {
	switch {
	case request.Quoted != nil:
		return request.Quoted.Bytes()
	case request.Text == nil && request.ID != nil && p.analysis.Manifest != nil:
		text, _ := p.analysis.Manifest.Text(string(request.ID))
		return text
	default:
		return request.Text
	}
}

// undecodedText is Text, except that a JSON string stays one.
func (p *Pricer) undecodedText(request graphql.Request) []byte {
	if request.Quoted != nil {
		return request.Quoted
	}
	return p.Text(request)
}

// analyze returns the operation that a request runs.
func (p *Pricer) analyze(work *overload.Work, request graphql.Request) (*operation.Operation, error) {
	if request.Quoted != nil {
		return p.analyzer.Metered(work).Behind(p.router).AnalyzeQuoted(request.Quoted, request.Name)
	}
	if text := p.Text(request); text != nil {
		return p.analyzer.Metered(work).Behind(p.router).Analyze(text, request.Name)
	}
	return nil, errNoText
}

// recoverFrom is deferred by work that must not take a call, or the process, down with it.
func (s *settings) recoverFrom(work string) {
	if cause := recover(); cause != nil {
		s.onPanic(fmt.Errorf("%s: %v", work, cause))
	}
}
