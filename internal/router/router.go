// Package router says what the sidecar asks of a router's adapter, and what an adapter may report.
// The adapters are in the folders below. Only the code that puts the program together imports one.
package router

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"graphquota/internal/admission"
	"graphquota/internal/overload"
)

// MaxCallSize is the largest stage call that is read. Apollo Router's default limit on a body is
// 2 MB, which JSON's escapes can make six times as long.
const MaxCallSize = 16 << 20

// ErrTooLarge is what a client is told of a call that is over MaxCallSize.
var ErrTooLarge = fmt.Errorf("the router's call to the rate limiter is over %d MiB", MaxCallSize>>20)

// Adapter translates between one router's stage calls and the steps of package admission.
type Adapter interface {
	// Reply answers one stage call, appending to dst. It fails for what is no stage call, and with
	// a [*ChainError].
	Reply(ctx context.Context, call Call, dst []byte) ([]byte, error)
}

// Call is one call from a router.
type Call struct {
	// Now is when the call arrived.
	Now time.Time
	// Payload is the call's body. If Unread is set, it has only the beginning and the end.
	Payload []byte
	// Unread is nil, or says why the call was not read whole, as in [overload.Call].
	Unread error
	// Shortened is true if Payload, though too large, is a call that lacks only the end of a response. See [Shorten].
	Shortened bool
	// Work is nil for a call without a deadline.
	Work *overload.Work
	// Header is that of the router's own HTTP request, not the client's.
	Header http.Header
	// MustChain is true for a call that came to ChainPath.
	MustChain bool
}

// ChainPath is where the router sends the calls that another coprocessor must see first.
const ChainPath = "/chain"

// ChainError says that a call must fail, because another coprocessor had to answer it and has not.
type ChainError struct {
	// Reason is a label for metrics.
	Reason string
	Cause  error
	// NotBefore, unless zero, delays the failure so that the router's own timeout comes first.
	NotBefore time.Time
}

func (e *ChainError) Error() string { return e.Cause.Error() }

// Unwrap returns the cause.
func (e *ChainError) Unwrap() error { return e.Cause }

// NothingDecided is the result of a stage call that took no step. It must not be changed.
var NothingDecided admission.Result

// Monitor is told what happens to stage calls.
type Monitor interface {
	// Answered is told of each reply, with the router's name for the stage. If the stage had nothing
	// to decide, the result is [NothingDecided].
	Answered(ctx context.Context, stage string, arrived time.Time, result *admission.Result)
	// Miswired is told of a call that lacks what a setting of the router would have sent.
	Miswired(setting string)
	// Panicked is told of a panic, from the goroutine that recovered it.
	Panicked(cause error)
}

// NoMonitor is a Monitor that does nothing.
type NoMonitor struct{}

// Answered implements Monitor.
func (NoMonitor) Answered(context.Context, string, time.Time, *admission.Result) {}

// Miswired implements Monitor.
func (NoMonitor) Miswired(string) {}

// Panicked implements Monitor.
func (NoMonitor) Panicked(error) {}
