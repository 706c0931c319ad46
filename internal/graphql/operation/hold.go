package operation

import (
	"slices"

	"github.com/vektah/gqlparser/v2/ast"
)

// HoldRule says how much of a unit each use of a field takes, until its true amount is reported.
type HoldRule struct {
	// Field is Type.field.
	Unit, Field string
	// Argument, unless it is empty, gives the amount. A dot leads into an input object.
	Argument string
	// Amount applies without an argument, and where that is absent, null or under 1.
	Amount int64
}

// Hold is what all the uses of one field take of one unit.
type Hold struct {
	Unit   string `json:"u"`
	Field  string `json:"f"`
	Amount int64  `json:"n"`
}

// Held is what the operation takes of a unit beforehand.
func (f *Facts) Held(unit string) (amount int64) {
	for _, hold := range f.Holds {
		if hold.Unit == unit {
			amount = Sum(amount, hold.Amount)
		}
	}
	return amount
}

// holdRule is a HoldRule whose argument is ready to be read. That is nil if it has none.
type holdRule struct {
	HoldRule
	argument *slicingArgument
}

func newHoldRules(rules []HoldRule) (prepared []*holdRule) {
	for _, rule := range rules {
		r := &holdRule{HoldRule: rule}
		if rule.Argument != "" {
			// The schema's defaults are left out, as the rule has its own.
			r.argument = newSlicingArgument(rule.Argument, nil, 0)
		}
		prepared = append(prepared, r)
	}
	return prepared
}

// fieldHold is the value that one field of a document gives to the argument of a rule.
type fieldHold struct {
	rule  *holdRule
	value number
}

func (c *compiler) fieldHolds(node *ast.Field, watched []string) (holds []fieldHold, varies bool) {
	for _, rule := range c.model.holds {
		if len(watched) == 0 || !c.spend(stepsToLook) {
			break
		}
		if !slices.Contains(watched, rule.Field) {
			continue
		}
		hold := fieldHold{rule, noSize}
		if rule.argument != nil {
			hold.value, _ = c.sliced(node, []*slicingArgument{rule.argument})
		}
		if !slices.Contains(c.holds, rule) {
			c.holds = append(c.holds, rule)
		}
		holds, varies = append(holds, hold), varies || hold.value.varies()
	}
	return holds, varies
}

// holds adds up each rule's amounts as the uses of its field are added up.
func (e *evaluation) holds(p *program) (holds []Hold) {
	for _, rule := range p.holds {
		amount := e.count(p, p.bitOf(rule.Field), func(f *field) int64 {
			i := slices.IndexFunc(f.holds, func(h fieldHold) bool { return h.rule == rule })
			if i < 0 {
				return 0
			}
			// A value that is kept is the length of a list, and so no amount.
			if value := e.resolved(f.holds[i].value); value.constant > 0 && !value.kept {
				return value.constant
			}
			return rule.Amount
		})
		if amount > 0 {
			holds = append(holds, Hold{rule.Unit, rule.Field, amount})
		}
	}
	return holds
}

func (p *program) bitOf(coordinate string) watchBits {
	return p.watched[slices.IndexFunc(p.watched, func(w watch) bool { return w.coordinate == coordinate })].bit
}
