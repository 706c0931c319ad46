package transport

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"graphquota/internal/store/counter"
)

// A connection that answered within trustConnectionFor is used without a check, which saves a system call.
const trustConnectionFor = time.Millisecond

// batch is one round trip. It has a run for each script and slot that its calls need.
type batch struct {
	calls      []*Call
	runs       []packed
	queue      *queue
	connection *connection
	weight     int

	started, deadline time.Time
	// timeNeeded and wasHealthy are the node's, as the batch started.
	timeNeeded time.Duration
	wasHealthy bool
}

// packed is a run, with the calls that it serves and the command that carries it.
type packed struct {
	Run
	calls     []*Call
	script    *Script
	arguments []any
	command   *redis.StringCmd
}

func (r *packed) includeSource() { r.arguments[0], r.arguments[1] = "eval", &r.script.source }

var batches = sync.Pool{New: func() any { return new(batch) }}

// send answers every call of the batch, or queues them all again. It then recycles the batch.
func (b *batch) send(n *node) {
	if c := b.connection; b.started.Sub(c.usedAt) > trustConnectionFor && c.socket.dropped() {
		n.putBack(b)
	} else {
		b.plan(n.client.pack)
		b.exchange(n)
		for _, c := range b.calls {
			c.done <- struct{}{}
		}
	}
	b.calls, b.runs, b.queue, b.connection = b.calls[:0], b.runs[:0], nil, nil
	batches.Put(b)
}

func (b *batch) plan(pack Packer) {
	slices.SortStableFunc(b.calls, func(x, y *Call) int { return cmp.Compare(x.group(), y.group()) })
	for start, end := 0, 0; start < len(b.calls); {
		for end < len(b.calls) && b.calls[end].group() == b.calls[start].group() {
			end++
		}
		run, taken := pack(b.calls[start:end])
		r := packed{Run: run, calls: b.calls[start : start+taken]}
		r.script, r.arguments = run.Command()
		r.arguments[0], r.arguments[1] = "evalsha", &r.script.hash
		if b.connection.introduce(r.script.hash) {
			r.includeSource()
		}
		b.runs, start = append(b.runs, r), start+taken
	}
}

func (b *batch) exchange(n *node) {
	ctx, cancel := context.WithDeadline(context.Background(), b.deadline)
	defer cancel()
	b.connection.execute(ctx, b.runs)

	// A server that lacks a script has not run it, so this is no second attempt.
	var unknown []packed
	b.runs = slices.DeleteFunc(b.runs, func(r packed) bool {
		if err := r.command.Err(); err == nil || !redis.HasErrorPrefix(err, "NOSCRIPT") {
			return false
		}
		r.includeSource()
		unknown = append(unknown, r)
		return true
	})
	if unknown != nil {
		b.connection.execute(ctx, unknown)
		b.runs = append(b.runs, unknown...)
	}

	received := time.Now()
	var failure error
	for _, r := range b.runs {
		reply, err := r.command.Bytes()
		if err != nil && Reason(err) == "timeout" && b.causedItsTimeout(n) {
			err = ErrNoTimeLeft
			if b.queue == &n.small && b.connection.socket.wroteAt.Before(b.started) {
				err = counter.ErrNotSent
			}
		}
		err = r.Finish(reply, r.script.nameCommand(err), b.started, received)
		for _, c := range r.calls {
			c.Err = err
		}
		if err != nil && (endsConnection(err, n.address) || failure == nil && !n.client.sendsElsewhere(r.calls[0])) {
			failure = err
		}
	}
	n.finish(b, received, failure)
	if !isStoreFault(failure) {
		failure = nil
	}
	n.client.observe(received.Sub(b.started), failure)
}

// sendsElsewhere reports whether a call that has failed will be sent again, to the right node.
func (c *Client) sendsElsewhere(call *Call) bool {
	if call.HasSlot {
		return isRedirect(call.Err)
	}
	return c.revealsCluster(call.Err)
}

// causedItsTimeout reports whether a timeout says nothing about a server that was healthy. Either the
// batch was large, or this process was too slow to send it while there was time for an answer.
func (b *batch) causedItsTimeout(n *node) bool {
	wroteAt := b.connection.socket.wroteAt
	return b.wasHealthy && (b.queue == &n.large || wroteAt.Before(b.started) || b.deadline.Sub(wroteAt) < b.timeNeeded)
}

// execute leaves each run's outcome in its command.
func (c *connection) execute(ctx context.Context, runs []packed) {
	for i := range runs {
		runs[i].command = redis.NewStringCmd(ctx, runs[i].arguments...)
	}
	if len(runs) == 1 && !runs[0].calls[0].asking {
		_ = c.Process(ctx, runs[0].command)
		return
	}
	pipeline := c.Pipeline()
	for _, r := range runs {
		if r.calls[0].asking {
			pipeline.Do(ctx, "asking")
		}
		_ = pipeline.Process(ctx, r.command)
	}
	if _, err := pipeline.Exec(ctx); err != nil {
		// go-redis does not pass every failure on to the commands. A forbidden ASKING shows as a redirect.
		for _, r := range runs {
			if r.command.Err() == nil && r.command.Val() == "" || r.calls[0].asking && isRedirect(r.command.Err()) && redis.IsPermissionError(err) {
				r.command.SetErr(err)
			}
		}
	}
}
