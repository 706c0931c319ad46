package failsafe

import (
	"slices"

	"graphquota/internal/store/counter"
)

func failsClosed(c counter.Charge) bool { return c.Rule.OnFailure == counter.FailClosed }

func failsLocal(c counter.Charge) bool { return c.Rule.OnFailure == counter.FailLocal }

func isLease(c counter.Charge) bool { return c.Rule.Algorithm == counter.Lease }

func isUnspentLease(c counter.Charge) bool { return isLease(c) && c.Role != counter.Look && !c.Spent }

// pick copies the charges that are wanted, and says where each stood.
func pick(charges []counter.Charge, wanted func(counter.Charge) bool) (picked []counter.Charge, places []int) {
	for i, c := range charges {
		if wanted(c) {
			picked, places = append(picked, c), append(places, i)
		}
	}
	return picked, places
}

// only returns the charges that are wanted, without a copy if that is all of them.
func only(charges []counter.Charge, wanted func(counter.Charge) bool) []counter.Charge {
	if !slices.ContainsFunc(charges, func(c counter.Charge) bool { return !wanted(c) }) {
		return charges
	}
	picked, _ := pick(charges, wanted)
	return picked
}
