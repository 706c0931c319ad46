// Package chain lets Apollo Router have two coprocessors at one stage. It calls the other one first,
// has the sidecar judge the call as that one left it, and joins the two replies.
//
// The other coprocessor may authenticate, so it is never skipped. A call that it has not answered
// properly fails, in every mode. Names here call its side "theirs", and the sidecar's "ours".
package chain

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"graphquota/internal/graphql/jsonscan"
	"graphquota/internal/overload"
	"graphquota/internal/policy"
	"graphquota/internal/router"
)

// The reasons for which a chained call fails.
const (
	NotChained  = "not_chained"
	TooLarge    = "too_large"
	NoRoom      = "no_room"
	Unreachable = "unreachable"
	Late        = "timeout"
	WrongReply  = "wrong_reply"
	Panic       = "panic"
)

// Reasons lists every reason.
var Reasons = []string{NotChained, TooLarge, NoRoom, Unreachable, Late, WrongReply, Panic}

// lateMargin is how long after the router's timeout a late call is failed, if the router still waits.
const lateMargin = 500 * time.Millisecond

// Monitor is told what happens to chained calls.
type Monitor interface {
	// Forwarding is told of a call to the other coprocessor, whose headers it may change. The function
	// that it returns is called at the end, with the reason for a failure or with "".
	Forwarding(ctx context.Context, stage string, header http.Header) (ended func(reason string))
	// ChainFailed is told of each call that fails while the router still waits for it.
	ChainFailed(failure *router.ChainError)
	// Panicked is told of a panic, from the goroutine that recovered it.
	Panicked(cause error)
}

// Options are the parts of an Adapter.
type Options struct {
	// Chain is nil for a policy without one. Then every call to [router.ChainPath] fails.
	Chain *policy.Chain
	// RouterTimeout is how long the router waits for us under the wiring that we print.
	RouterTimeout time.Duration
	// Next is the sidecar's own adapter.
	Next    router.Adapter
	Room    *overload.ChainRoom
	Monitor Monitor
}

// Adapter answers the calls of chained stages, and hands all others to the next adapter. It is safe
// for concurrent use.
type Adapter struct {
	options Options
	client  *client
}

// New returns an adapter for one version of a policy. It connects to nothing yet.
func New(options Options) *Adapter {
	a := &Adapter{options: options}
	if options.Chain != nil {
		a.client = newClient(options.Chain.URL)
	}
	return a
}

// Reply implements [router.Adapter]. A chained stage is forwarded at any path, so a wiring that lacks
// [router.ChainPath] does not skip the other coprocessor. Such a call must have a Work from a guard.
func (a *Adapter) Reply(ctx context.Context, call router.Call, dst []byte) ([]byte, error) {
	if !call.MustChain && (a.options.Chain == nil || !a.options.Chain.Has(string(router.StageOf(call.Payload)))) {
		return a.options.Next.Reply(ctx, call, dst)
	}
	reply, err := a.chain(ctx, call, dst)
	if failure, ok := errors.AsType[*router.ChainError](err); ok && ctx.Err() == nil {
		a.options.Monitor.ChainFailed(failure)
	}
	return reply, err
}

func (a *Adapter) chain(ctx context.Context, call router.Call, dst []byte) (reply []byte, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = failf(Panic, "chaining a call: %v", cause)
			a.options.Monitor.Panicked(err)
		}
	}()

	stage := string(router.StageOf(call.Payload))
	switch {
	case !a.options.Chain.Has(stage):
		return dst, failf(NotChained, "the router sent %.40q to %s, but the policy's chain.stages lacks it", stage, router.ChainPath)
	case call.Header.Get(forwardedHeader) != "":
		return dst, failf(NotChained, "chain.url leads back to the sidecar")
	case errors.Is(call.Unread, overload.ErrTooLarge):
		return dst, failf(TooLarge, "a call at %s is over %d MiB", stage, router.MaxCallSize>>20)
	case call.Unread != nil, len(call.Payload) > overload.SmallCall && time.Since(call.Now) >= a.options.Chain.Timeout:
		return dst, failf(NoRoom, "too many large calls are in flight")
	}
	if a.options.Room.Crowded() {
		a.Identify(ctx, call)
		call.Work.EndTurn()
	}
	held, ok := a.options.Room.Reserve(call.Work, len(call.Payload))
	if !ok {
		return dst, failf(NoRoom, "too many calls wait for the chained coprocessor")
	}
	defer held.Release()

	text, err := a.forward(ctx, call, stage, &held)
	if err != nil {
		return dst, err
	}
	call.Now = time.Now()
	call.Work.Restart(call.Now)
	return a.conclude(ctx, call, stage, text, dst)
}

// forward returns the other coprocessor's reply. The call holds no turn.
func (a *Adapter) forward(ctx context.Context, call router.Call, stage string, held *overload.Reservation) ([]byte, error) {
	// The router's clock has run since the call arrived, so any wait for room counts too.
	ctx, cancel := context.WithDeadline(ctx, call.Now.Add(a.options.Chain.Timeout))
	defer cancel()
	header := headerToForward(call.Header)
	ended := a.options.Monitor.Forwarding(ctx, stage, header)
	text, err := a.client.post(ctx, header, call, held)

	failure, known := errors.AsType[*router.ChainError](err)
	switch {
	case err == nil:
		ended("")
		return text, nil
	case known:
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		failure = failf(Late, "the chained coprocessor did not answer %s within %s", stage, policy.FormatDuration(a.options.Chain.Timeout))
		// The client then gets the router's own 504, as it did when the router called that coprocessor.
		failure.NotBefore = call.Now.Add(a.options.RouterTimeout + lateMargin)
	default:
		failure = failf(Unreachable, "calling the chained coprocessor at %s: %w", stage, err)
	}
	ended(failure.Reason)
	return nil, failure
}

// Identify implements [router.Identifier], if the next adapter does.
func (a *Adapter) Identify(ctx context.Context, call router.Call) {
	if next, can := a.options.Next.(router.Identifier); can {
		next.Identify(ctx, call)
	}
}

// conclude judges the call as the other coprocessor left it, and appends the joint reply to dst.
func (a *Adapter) conclude(ctx context.Context, call router.Call, stage string, text, dst []byte) ([]byte, error) {
	// Their reply must be read even by a call that gets no turn. The next adapter then finds the call busy.
	busy := !router.MayScan(ctx, a, call, 2*jsonscan.ScanSteps(text)+jsonscan.ScanSteps(call.Payload))
	defer call.Work.EndTurn()
	theirs, err := readReply(text, stage)
	if err != nil {
		return dst, failf(WrongReply, "the chained coprocessor's reply at %s: %w", stage, err)
	}
	sent, err := readMessage(call.Payload)
	if err != nil {
		return dst, err
	}

	x := chainedCall{stage: stage, sent: sent, theirs: theirs}
	if x.concernsUs() {
		if !busy {
			call.Payload = x.changedCall(call.Payload)
		}
		text, err := a.options.Next.Reply(ctx, call, nil)
		if err != nil {
			return dst, err
		}
		if x.ours, err = readMessage(text); err != nil {
			return dst, err
		}
	}
	return x.appendReply(dst), nil
}

func failf(reason, format string, args ...any) *router.ChainError {
	return &router.ChainError{Reason: reason, Cause: fmt.Errorf(format, args...)}
}
