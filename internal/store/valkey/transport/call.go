package transport

import (
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

// Script is a Lua script.
type Script struct{ source, hash string }

// NewScript does not contact a server.
func NewScript(source string) *Script { return &Script{source, redis.NewScript(source).Hash()} }

// Call is work for one script on one server. It gets exactly one outcome, by its deadline.
type Call struct {
	// Work is what the Packer needs to know of the call.
	Work     any
	Deadline time.Time
	// Weight estimates the server's work. A batch has a few thousand at most.
	Weight int
	// Large says that the call is, or is part of, a large set. Those never delay the small ones.
	Large bool
	// HasSlot says that the call is for a cluster, and that all its keys are in Slot.
	HasSlot bool
	Slot    uint16
	// Rank orders the calls of one round trip, lowest first. Only calls of one rank share a run.
	Rank uint8
	// Err is the outcome.
	Err error

	node *node
	// asking says that the call follows an ASK redirect, and unsent that it failed without a round trip.
	asking, unsent bool
	done           chan struct{}
}

// Packer makes one run for the first of some calls, and for as many of the next as can share it.
// It returns how many it took. The calls have one slot and one rank.
type Packer func(calls []*Call) (run Run, taken int)

// Run is one run of a script, for some calls.
type Run interface {
	// Command returns the script, and the words of an EVAL command with the first two left empty.
	Command() (*Script, []any)
	// Finish is called once, with the reply or with the reason that there is none. What it returns is the
	// outcome of the run's calls. The script has not run if err is counter.ErrNotSent.
	Finish(reply []byte, err error, sent, received time.Time) error
}

var signals = sync.Pool{New: func() any { return make(chan struct{}, 1) }}

// reject answers a call that has not been sent.
func (c *Call) reject(err error) {
	c.Err, c.unsent = err, true
	c.done <- struct{}{}
}

// group is equal for calls that can share a run.
func (c *Call) group() int {
	group := int(c.Slot)<<9 | int(c.Rank)
	if c.asking {
		group |= 1 << 8
	}
	return group
}

// sendTogether queues every call at its node before it waits for any.
func sendTogether(calls []*Call) {
	if len(calls) == 1 {
		calls[0].node.do(calls[0])
		return
	}
	byNode := map[*node][]*Call{}
	for _, c := range calls {
		byNode[c.node] = append(byNode[c.node], c)
	}
	for n, calls := range byNode {
		if b := n.submit(calls...); b != nil {
			go n.drain(b)
		}
	}
	for _, c := range calls {
		c.node.await(c)
	}
}
