package replay

import (
	"graphquota/internal/limiter/adapt"
	"graphquota/internal/store/counter"
)

// recordedFactors lowers the limits that adapt as they were lowered when the current record was made.
type recordedFactors struct{ factors map[string]uint16 }

func (f *recordedFactors) Factor(key adapt.Key) int64 {
	if factor := f.factors[key.String()]; factor > 0 {
		return min(int64(factor), counter.WholeLimit)
	}
	return counter.WholeLimit
}

func (*recordedFactors) Refused(adapt.Key) {}
