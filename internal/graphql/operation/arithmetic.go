package operation

import (
	"math"
	"math/bits"
)

// Sum returns a+b for numbers that are not negative, or the largest int64 if that is less.
func Sum(a, b int64) int64 { return min(a, math.MaxInt64-b) + b }

// Product returns a×b for numbers that are not negative, or the largest int64 if that is less.
func Product(a, b int64) int64 {
	if high, low := bits.Mul64(uint64(a), uint64(b)); high == 0 && low <= math.MaxInt64 {
		return int64(low)
	}
	return math.MaxInt64
}
