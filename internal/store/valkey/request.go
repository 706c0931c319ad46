package valkey

import (
	"sync"
	"time"

	"graphquota/internal/store/counter"
	"graphquota/internal/store/valkey/transport"
)

// action is what a request does. The numbers are those of adjust.lua.
type action uint8

const (
	take action = iota
	giveBack
	undo
	reset
	renew
	// recheck reads counts again, to keep the copies in refusals fresh.
	recheck
)

const (
	// maxCharges keeps the keys of one script run within what Lua can pass to one command.
	maxCharges = 2048
	// chargesPerRun is where a run of a script stops taking calls, so that none holds the server for long.
	chargesPerRun = 512
	// maxSetSize bounds the charges of one Take. The server could not answer more in time.
	maxSetSize = 4 * maxCharges
	// slotWeight is the server's work for one more script run, counted in charges.
	slotWeight = 4
	// largeWeight is the weight above which a set is large.
	largeWeight = 64
)

// request is work for the servers.
type request struct {
	action   action
	holder   string
	charges  []counter.Charge
	deadline time.Time
}

// call is a request that one script run can take: its charges are in one slot, and not too many.
type call struct {
	request
	transport.Call
}

var calls = sync.Pool{New: func() any { return new(call) }}

// weight estimates the server's work, counted in charges.
func (c *call) weight() int {
	if c.HasSlot {
		return len(c.charges) + slotWeight
	}
	return len(c.charges)
}

// prepare describes the request to the transport. What is given back runs before what is taken.
func (c *call) prepare(large bool) {
	c.Work, c.Deadline, c.Weight, c.Large = c, c.deadline, c.weight(), large
	if c.script() == takeScript {
		c.Rank = 1
	}
}
