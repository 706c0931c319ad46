package overload

import (
	"sync"
	"time"
)

const (
	// ChainCallBytes bounds the bytes of the small calls that wait for another coprocessor. Large calls
	// keep their part of RoomBytes while they wait.
	ChainCallBytes = 32 << 20
	// ChainReplyBytes bounds the bytes of that coprocessor's replies, beyond what each call has set aside.
	ChainReplyBytes = 16 << 20

	// connectionBytes is the size of the buffers of a waiting call's two connections.
	connectionBytes = 12 << 10
	// replyGrowth is how much longer than a small call its reply may be without asking for more room.
	replyGrowth = 4 << 10
	// lightCall divides the calls of one owner into two shares.
	lightCall = 8 << 10
)

// ChainRoom bounds the memory of the calls that are forwarded to another coprocessor, however slow it is.
//
// Calls and replies have separate bounds. With one, the waiting calls could fill it, and then none of
// them could read the reply that would end its wait.
//
// No sender can fill the room for calls: a share may hold at most twice what is still free, which is the
// dynamic threshold of Choudhury and Hahne. Nor can many senders fill it with larger calls, since each
// call must leave free 128 times its size.
type ChainRoom struct {
	replies room

	mu        sync.Mutex
	callBytes int
	shares    map[share]int
}

// share is one owner's light calls, or its others. Size tells a flood from other calls when only the
// other coprocessor can name their senders.
type share struct {
	owner Owner
	light bool
}

// NewChainRoom returns an empty ChainRoom. It is safe for concurrent use.
func NewChainRoom() *ChainRoom {
	return &ChainRoom{replies: room{free: ChainReplyBytes}, shares: map[share]int{}}
}

// Used is the bytes that are held.
func (r *ChainRoom) Used() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.callBytes + ChainReplyBytes - r.replies.left()
}

// Crowded reports whether a call should be identified before [ChainRoom.Reserve]. Until then no share
// is near its bound, and ordinary calls are spared that work.
func (r *ChainRoom) Crowded() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.callBytes > ChainCallBytes/8
}

// Reservation is what one forwarded call holds of a ChainRoom.
type Reservation struct {
	room  *ChainRoom
	work  *Work
	share share
	// replySize is the longest reply that fits in what is held.
	callBytes, replyBytes, replySize int
}

// Reserve makes room for a call that has been read. It never waits, since the call's bytes would be
// outside every bound for that time. The reservation must end with [Reservation.Release].
func (r *ChainRoom) Reserve(work *Work, size int) (Reservation, bool) {
	held := Reservation{room: r, work: work}
	if size > SmallCall {
		return held, true
	}
	held.share = share{work.owner, size <= lightCall}
	held.replySize = size + replyGrowth
	held.callBytes = connectionBytes + size + held.replySize

	r.mu.Lock()
	defer r.mu.Unlock()
	free := ChainCallBytes - r.callBytes - held.callBytes
	if free < 128*size || r.shares[held.share] > 2*free {
		return Reservation{}, false
	}
	r.callBytes += held.callBytes
	r.shares[held.share] += held.callBytes
	return held, true
}

// ReplySize is the longest reply for which there is room already.
func (h *Reservation) ReplySize() int { return h.replySize }

// Grow makes room for a reply of this many bytes in all, and reports whether it got that by the given time.
func (h *Reservation) Grow(size int, until time.Time) bool {
	more := size - h.replySize
	if more <= 0 {
		return true
	}
	if !h.room.replies.take(h.work.sender, more, until) {
		return false
	}
	h.replyBytes, h.replySize = h.replyBytes+more, size
	return true
}

// Release gives back what the call holds.
func (h *Reservation) Release() {
	r := h.room
	r.replies.release(h.replyBytes)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.callBytes -= h.callBytes
	if r.shares[h.share] -= h.callBytes; r.shares[h.share] == 0 {
		delete(r.shares, h.share)
	}
}

// Restart moves the call's deadline, as if the call had arrived now. It is for a call that has waited
// for another coprocessor.
func (w *Work) Restart(now time.Time) {
	w.chargeBy, w.arrived = w.chargeBy.Add(now.Sub(w.arrived)), now
}
