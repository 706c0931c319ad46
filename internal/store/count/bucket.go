package count

import (
	"math/bits"

	"graphquota/internal/store/counter"
)

func (s *State) refill(r *counter.Rule, now int64) {
	slice := &s.Slices[0]
	if r.Capped && slice.Used > r.Burst {
		if slice.Used, s.Part = r.Burst, 0; r.Burst == 0 {
			s.Clear()
			return
		}
	}
	if now <= slice.At {
		return
	}
	tokens, part := mulDiv(now-slice.At, r.Limit, s.Part, r.Per.Microseconds())
	if tokens >= slice.Used {
		s.Clear()
		return
	}
	slice.At, slice.Used, s.Part = now, slice.Used-tokens, part
}

// refilledAt is the first instant at which a bucket has gained tokens, which is at least 1.
func (s *State) refilledAt(r *counter.Rule, tokens int64) int64 {
	per := r.Per.Microseconds()
	wait, _ := mulDiv(tokens-1, per, per-s.Part+r.Limit-1, r.Limit)
	return s.Slices[0].At + wait
}

// mulDiv divides a×b+c by d. The quotient stops at Forever, which is above every amount too.
func mulDiv(a, b, c, d int64) (quotient, remainder int64) {
	hi, lo := bits.Mul64(uint64(a), uint64(b))
	lo, carry := bits.Add64(lo, uint64(c), 0)
	if hi += carry; hi >= uint64(d) {
		return Forever, 0
	}
	q, r := bits.Div64(hi, lo, uint64(d))
	return int64(min(q, uint64(Forever))), int64(r)
}
