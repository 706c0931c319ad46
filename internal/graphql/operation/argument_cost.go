package operation

import (
	"github.com/vektah/gqlparser/v2/ast"

	"graphquota/internal/graphql/jsonscan"
)

// The cost of an argument is the router's: each value that is given, other than null, counts the weight
// of its argument or input field. A list counts it once for itself and once for each item.

// weightOfValue is the @cost of the argument or input field, else that of its type, else 0.
func (d *inputDefinition) weightOfValue() int64 {
	if d.weight != unset {
		return d.weight
	}
	return max(d.of.weight, 0)
}

// free reports whether no value of the argument or input field can cost anything.
func (d *inputDefinition) free() bool { return d.weightOfValue() == 0 && !d.of.hasWeightedInput }

// markWeightedInputs finds the input types that have a weight somewhere inside. They may form cycles.
func (s *Schema) markWeightedInputs() {
	for changed := true; changed; {
		changed = false
		for _, t := range s.types {
			for _, input := range t.inputs {
				if !t.hasWeightedInput && !input.free() {
					t.hasWeightedInput, changed = true, true
				}
			}
		}
	}
}

// argumentsCost is the cost of the arguments that the document gives to a field.
func (c *compiler) argumentsCost(node *ast.Field, weighted inputDefinitions) (cost number) {
	if len(weighted) == 0 {
		return cost
	}
	for _, argument := range node.Arguments {
		cost = c.combine(sumOf, cost, c.valueCost(weighted.find(argument.Name), argument.Value))
	}
	return cost
}

func (c *compiler) valueCost(input *inputDefinition, value *ast.Value) number {
	switch {
	case !c.spend(stepsToLook) || input.free() || value.Kind == ast.NullValue:
		return constant(0)
	case value.Kind == ast.Variable:
		return c.formula(formula{kind: costOfVariable, slot: c.costSlot(value.Raw), input: input})
	}
	cost := constant(input.weightOfValue())
	for _, child := range value.Children {
		inner := input
		if value.Kind == ast.ObjectValue {
			inner = input.of.inputs.find(child.Name)
		}
		cost = c.combine(sumOf, cost, c.valueCost(inner, child.Value))
	}
	return cost
}

// cost is that of a variable's value. It reads the value once, however deep it is.
func (d *inputDefinition) cost(b *budget, value jsonscan.Value) int64 {
	if !value.Present() || !b.scan(value) {
		return 0
	}
	scanner := jsonscan.Scan(value)
	return d.costOfNext(b, &scanner)
}

func (d *inputDefinition) costOfNext(b *budget, scanner *jsonscan.Scanner) int64 {
	kind := scanner.Kind()
	if !b.spend(1) || d.free() || kind == jsonscan.Null {
		return 0
	}
	cost := d.weightOfValue()
	switch kind {
	case jsonscan.Object:
		for name := range scanner.Members() {
			if cost = Sum(cost, d.of.inputs.find(string(name)).costOfNext(b, scanner)); b.err != nil {
				break
			}
		}
	case jsonscan.Array:
		for range scanner.Elements() {
			if cost = Sum(cost, d.costOfNext(b, scanner)); b.err != nil {
				break
			}
		}
	}
	return cost
}
