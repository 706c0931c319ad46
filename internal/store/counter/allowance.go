package counter

// Overage is how far past its limit a month admits requests. At most one field is set.
type Overage struct {
	// Amount is a number of units. MaxLimit stands for no bound.
	Amount int64
	// Percent is a part of the limit, of which WholeLimit is 100%.
	Percent int64
}

// Unlimited reports whether the month never refuses.
func (o Overage) Unlimited() bool { return o.Amount == MaxLimit }

// Ceiling is the point of refusal under a limit.
func (o Overage) Ceiling(limit int64) int64 {
	if o.Percent == 0 {
		return min(limit+o.Amount, MaxLimit)
	}
	// The limit is multiplied in two parts, because the whole product could overflow.
	return min(limit+limit/WholeLimit*o.Percent+limit%WholeLimit*o.Percent/WholeLimit, MaxLimit)
}

// TopUp raises the limit of the month in which it was given.
type TopUp struct {
	// At is when it was given, in Unix microseconds.
	At     int64
	Amount int64
}

// From returns the rule as it stands in a month that began at start: its Limit includes the top-ups
// that were given since.
func (r *Rule) From(start int64) Rule {
	month := *r
	if month.TopUps = nil; r.TopUps != nil {
		for _, topUp := range *r.TopUps {
			if topUp.At >= start {
				month.Limit = min(month.Limit+topUp.Amount, MaxLimit)
			}
		}
	}
	return month
}
