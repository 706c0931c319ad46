// Package price prices all the operations in a client's files, and holds them to a policy's caps.
package price

import (
	"cmp"
	"errors"
	"slices"

	"graphquota/internal/caller"
	"graphquota/internal/graphql/jsonscan"
	"graphquota/internal/graphql/operation"
	"graphquota/internal/policy"
	"graphquota/internal/policy/config"
)

// Request says what to price.
type Request struct {
	// Paths names GraphQL files, and manifests, whose names end in .json or .json.gz.
	Paths []string
	// Read returns the text of one of those, or of a file that one imports.
	Read func(path string) ([]byte, error)
	// Variables gives values by name, to every operation that has a variable of that name.
	Variables jsonscan.Value
	// Caller chooses among the overrides of caps.
	Caller caller.Caller
}

// Report is the result of Price.
type Report struct {
	// Schema says that a schema was used for the costs.
	Schema bool `json:"schema"`
	// Operations has the dearest first.
	Operations []Operation `json:"operations"`
	// Highest has the highest value of each cap, and is empty if nothing could be priced.
	Highest []Highest `json:"highest"`
	// MissingVariables names the variables that affect a cost and were given no value.
	MissingVariables []string  `json:"missing_variables"`
	Unpriced         []Failure `json:"unpriced"`
}

// Source says which operation is meant. Place is FILE:LINE, or FILE#ID in a manifest.
type Source struct {
	Name  string `json:"name"`
	Place string `json:"place"`
}

// Operation is the price of one operation.
type Operation struct {
	Source
	Kind       operation.Kind `json:"kind"`
	Cost       int64          `json:"cost"`
	Depth      int64          `json:"depth"`
	Height     int64          `json:"height"`
	Aliases    int64          `json:"aliases"`
	RootFields int64          `json:"root_fields"`
	Guesses    []Guess        `json:"guessed_sizes"`
	OverCaps   []Figure       `json:"over_caps"`
}

// Figure is one of an operation's values, and the cap on it.
type Figure struct {
	Cap   string `json:"cap"`
	Value int64  `json:"value"`
	Limit int64  `json:"limit"`
}

// Highest is the operation that needs the highest value of a cap.
type Highest struct {
	Cap   string `json:"cap"`
	Value int64  `json:"value"`
	Source
}

// Failure is an operation that the sidecar could not price.
type Failure struct {
	Source
	Problem string `json:"problem"`
}

// figures sets each of the operation's values beside its cap.
func (o *Operation) figures(caps *policy.Caps) []Figure {
	return []Figure{
		{"cost", o.Cost, caps.Cost}, {"depth", o.Depth, caps.Depth}, {"height", o.Height, caps.Height},
		{"aliases", o.Aliases, caps.Aliases}, {"root_fields", o.RootFields, caps.RootFields},
	}
}

// Price fails if a file cannot be parsed, or if there is no operation in any.
func Price(c *config.Config, request Request) (*Report, error) {
	documents, err := documentsOf(&request, c.Schema)
	if err != nil {
		return nil, err
	}
	if len(documents) == 0 {
		return nil, errors.New("the files hold no operation")
	}
	p := pricer{
		Request: request, policy: c.Policy, analyzer: operation.NewAnalyzer(c.OperationOptions()).Metered(nil),
		Report: Report{Schema: c.Schema != nil, Operations: []Operation{}, Highest: []Highest{}, MissingVariables: []string{}, Unpriced: []Failure{}},
	}
	for _, d := range documents {
		if err := p.add(d); err != nil {
			p.Unpriced = append(p.Unpriced, Failure{Source{d.name, d.place}, err.Error()})
		}
	}
	slices.SortStableFunc(p.Operations, func(a, b Operation) int { return cmp.Compare(b.Cost, a.Cost) })
	slices.Sort(p.MissingVariables)
	p.MissingVariables = slices.Compact(p.MissingVariables)
	p.findHighest()
	return &p.Report, nil
}

// OverCaps counts the operations that are over a cap.
func (r *Report) OverCaps() (count int) {
	for i := range r.Operations {
		count += min(len(r.Operations[i].OverCaps), 1)
	}
	return count
}

func (r *Report) findHighest() {
	for i := range r.Operations {
		o := &r.Operations[i]
		for position, f := range o.figures(&policy.Caps{}) {
			if highest := (Highest{f.Cap, f.Value, o.Source}); i == 0 {
				r.Highest = append(r.Highest, highest)
			} else if f.Value > r.Highest[position].Value {
				r.Highest[position] = highest
			}
		}
	}
}

type pricer struct {
	Request
	Report
	policy   *policy.Policy
	analyzer operation.Metered
}

func (p *pricer) add(d document) error {
	if d.problem != nil {
		return d.problem
	}
	analyzed, err := p.analyzer.Analyze(d.text, []byte(d.name))
	if err != nil {
		return err
	}
	price, err := p.analyzer.Price(analyzed, p.Variables)
	if err != nil {
		return err
	}
	shape := analyzed.Shape
	o := Operation{
		Source: Source{d.name, d.place}, Kind: analyzed.Kind, Cost: price.Cost,
		Depth: shape.Depth, Height: shape.Height, Aliases: shape.Aliases, RootFields: shape.RootFields,
		Guesses: guessesOf(analyzed, p.Variables), OverCaps: []Figure{},
	}
	facts := analyzed.Facts(price, p.policy.Graph.TrustOperationNames)
	for _, f := range o.figures(p.policy.CapsFor(policy.Subject{Caller: &p.Caller, Operation: &facts})) {
		if f.Value > f.Limit {
			o.OverCaps = append(o.OverCaps, f)
		}
	}
	for _, name := range analyzed.Variables() {
		if p.Variables.Get(name) == nil {
			p.MissingVariables = append(p.MissingVariables, name)
		}
	}
	p.Operations = append(p.Operations, o)
	return nil
}
