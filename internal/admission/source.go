package admission

import (
	"graphquota/internal/graphql/operation"
	"graphquota/internal/overload"
)

// Source gives a step the operations of a request, so that nothing is read for a caller who is refused
// anyway. Traffic has a [pricing.Request], which describes the methods. Offline tools have [Priced].
type Source interface {
	Count(work *overload.Work) (operations int, counted bool)
	Price(work *overload.Work, facts []operation.Facts)
	HasQuote(work *overload.Work, i int) bool
	PriceQuote(work *overload.Work) operation.Facts
}

// Priced is a Source for a tool that knows the operations' facts already.
type Priced struct {
	Operations []operation.Facts
	// Uncounted is true if the body could not be read, so that the one operation may stand for a batch.
	Uncounted bool
}

// Count implements Source.
func (p Priced) Count(*overload.Work) (int, bool) { return len(p.Operations), !p.Uncounted }

// Price implements Source.
func (p Priced) Price(_ *overload.Work, facts []operation.Facts) { copy(facts, p.Operations) }

// HasQuote implements Source. Facts do not say, so it takes every bare `{ __typename }` to have one.
func (p Priced) HasQuote(_ *overload.Work, i int) bool { return isBare(&p.Operations[i]) }

// PriceQuote implements Source. What was asked about is not known.
func (Priced) PriceQuote(*overload.Work) operation.Facts { return operation.Facts{} }
