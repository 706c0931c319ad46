package record

import (
	"graphquota/internal/admission"
	"graphquota/internal/graphql/operation"
)

// This file has the members of a line that say what was held of the policy's own units, and how that came out.

// unitLine is a hold if it has a field, and otherwise what was used.
type unitLine struct {
	Unit       string `json:"unit"`
	Field      string `json:"field,omitempty"`
	Amount     count  `json:"amount"`
	Unreported bool   `json:"unreported,omitempty"`
}

// successLine counts the uses of a field that returned a value at a path.
type successLine struct {
	Field  string      `json:"field"`
	Path   string      `json:"path"`
	Count  count       `json:"count"`
	Values []valueLine `json:"values,omitempty"`
}

// convert returns nil for an empty list.
func convert[From, To any](items []From, one func(From) To) (converted []To) {
	for _, item := range items {
		converted = append(converted, one(item))
	}
	return converted
}

func holdLineOf(h operation.Hold) unitLine {
	return unitLine{Unit: h.Unit, Field: h.Field, Amount: countOf(h.Amount)}
}

func (l unitLine) hold() operation.Hold {
	return operation.Hold{Unit: l.Unit, Field: l.Field, Amount: l.Amount.int64()}
}

func useLineOf(u admission.UnitUse) unitLine {
	return unitLine{Unit: u.Unit, Amount: countOf(u.Amount), Unreported: u.Unreported}
}

func (l unitLine) use() admission.UnitUse {
	return admission.UnitUse{Unit: l.Unit, Amount: l.Amount.int64(), Unreported: l.Unreported}
}

func valueLineOf(v operation.ValueUse) valueLine {
	return valueLine{Field: v.Field, Arguments: v.Key, Hash: v.Hash, Count: countOf(v.Count)}
}

func (l valueLine) use() operation.ValueUse {
	return operation.ValueUse{Field: l.Field, Key: l.Arguments, Hash: l.Hash, Count: l.Count.int64()}
}

func successLineOf(s operation.Success) successLine {
	return successLine{s.Field, s.Path, countOf(s.Count), convert(s.Values, valueLineOf)}
}

func (l successLine) success() operation.Success {
	return operation.Success{Use: operation.Use{Field: l.Field, Count: l.Count.int64()}, Path: l.Path, Values: convert(l.Values, valueLine.use)}
}
