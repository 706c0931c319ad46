package operation

import (
	"slices"

	"graphquota/internal/graphql/jsonscan"
)

// Operation is one operation of a document, ready to be priced. It is shared between requests, and
// must not be changed.
type Operation struct {
	Kind Kind
	// Name is the operation's name in the document, which the client chooses.
	Name string
	// Persisted says that the document is in the manifest. PersistedName is what the manifest calls
	// this operation, and may be empty even so.
	Persisted     bool
	PersistedName string
	// Introspection says that every root field starts with two underscores.
	Introspection bool
	// Defers says that the operation mentions @defer.
	Defers bool
	Shape  Shape
	// Steps is the work of reading the document when it is not cached.
	Steps int

	router                                    Router
	hasReservedAlias, readsSchema, surcharged bool

	program program
	// price holds for every request if the program does not vary.
	price Price
}

// Price is what an operation weighs with these variables, a JSON object or nothing. It spends at most
// MaxPriceSteps. Its error wraps ErrTooLarge if the variables need more, or if they give an argument more
// than MaxArgumentValues values.
func (m Metered) Price(o *Operation, variables jsonscan.Value) (Price, error) {
	if !o.program.root.varies {
		return o.price, nil
	}
	b := budget{meter: m.meter, limit: MaxPriceSteps, overLimit: errVariables}
	price := o.program.price(&b, variables)
	return price, b.err
}

// Variables names the variables that the cost depends on, which are all that Measure reads. The result
// must not be changed.
func (o *Operation) Variables() []string { return o.program.variables }

// ReadsVariables reports whether any part of the price depends on a variable: the cost, the uses of a
// watched field, or the values of an argument.
func (o *Operation) ReadsVariables() bool { return len(o.program.slots) > 0 }

// price leaves the reason in b if it fails.
func (p *program) price(b *budget, variables jsonscan.Value) Price {
	e := p.evaluate(*b, variables)
	defer e.release()
	var price Price
	for _, w := range p.watched {
		count := e.count(p, w.bit, func(f *field) int64 {
			if slices.Contains(f.watched, w.coordinate) {
				return 1
			}
			return 0
		})
		if count > 0 {
			price.Uses = append(price.Uses, Use{w.coordinate, count})
		}
	}
	var values []valueCounts
	if len(p.keyed) > 0 && e.err == nil {
		price.Values, values = e.valueUses(p)
	}
	if price.Holds = e.holds(p); len(p.provable) > 0 && e.err == nil {
		proving := prover{evaluation: e, program: p, values: values}
		proving.walk(p.root, nil, 1, unset)
		price.Proofs = proving.proofs
	}
	if *b = e.budget; b.err != nil {
		return Price{}
	}
	price.Cost = e.total(p)
	return price
}

// Facts is what a policy can ask about the operation at one of its prices. trustName lets the client's own
// name stand for an operation that is not in the manifest.
func (o *Operation) Facts(price Price, trustName bool) Facts {
	facts := Facts{
		Reading: Priced, Kind: o.Kind, Name: o.PersistedName, Persisted: o.Persisted, Introspection: o.Introspection,
		ReadsSchema: o.readsSchema, Cost: price.Cost, Uses: price.Uses, Values: price.Values, Shape: o.Shape,
		Holds: price.Holds, Proofs: price.Proofs,
	}
	if trustName && !o.Persisted {
		facts.Name = o.Name
	}
	return facts
}
