package memory

import (
	"graphquota/internal/store/count"
	"graphquota/internal/store/counter"
)

// refunds remembers which refunds were made. It keeps two sets, and drops the older one only when
// all of its refunds are past counter.RefundHorizon.
type refunds struct {
	capacity       int
	current, older map[uint64]struct{}
	rotateAt       int64
}

// first reports whether a refund is new, and remembers it. With no room to remember it, the answer
// is no: a lost refund is safe, and a repeated one is not.
func (r *refunds) first(id uint64, now int64) bool {
	if r.has(id, now) || len(r.current) >= r.capacity {
		return false
	}
	r.current[id] = struct{}{}
	return true
}

func (r *refunds) has(id uint64, now int64) bool {
	if r.current == nil || now >= r.rotateAt {
		r.current, r.older = map[uint64]struct{}{}, r.current
		r.rotateAt = now + counter.RefundHorizon.Microseconds() + count.MaxSkew
	}
	_, recent := r.current[id]
	_, old := r.older[id]
	return recent || old
}
