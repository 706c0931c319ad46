package proxy

import (
	"errors"
	"math"
	"net/http"
	"runtime/debug"

	"graphquota/internal/overload"
)

// What is open is weighed by the memory that it can take, garbage included.
const (
	// requestBytes is for a request over HTTP. streamBytes and socketBytes are for one that has been detached.
	requestBytes = 96 << 10
	streamBytes  = 52 << 10
	socketBytes  = 44 << 10
	// operationBytes is for each operation on a WebSocket or on a shared stream.
	operationBytes = 4 << 10
	// lineBytes is what a header takes besides its text.
	lineBytes = 200

	// MaxOpen bounds the requests that are open at once, whatever the memory.
	MaxOpen = 24_000
	// defaultOpenBytes is the bound without a memory limit. One client can take half of it.
	defaultOpenBytes = 1 << 30
)

func newOpenShares() *overload.Shares {
	limit := debug.SetMemoryLimit(-1)
	if limit == math.MaxInt64 {
		limit = defaultOpenBytes
	}
	return overload.NewShares(int(min(limit, MaxOpen*requestBytes, math.MaxInt/4)))
}

// place is what an exchange holds of the bound on all that is open.
type place struct {
	owner overload.Owner
	bytes int
}

func headBytes(r *http.Request) int {
	bytes := len(r.RequestURI)
	for name, lines := range r.Header {
		for _, line := range lines {
			bytes += len(name) + len(line) + lineBytes
		}
	}
	return bytes
}

// movePlace gives the exchange another place. If there is none, it reports false and keeps the one it has.
func (x *exchange) movePlace(owner overload.Owner, bytes int) bool {
	switch open := x.front.open; {
	case owner == x.place.owner && bytes <= x.place.bytes:
		open.Release(owner, x.place.bytes-bytes)
	case open.Take(owner, bytes):
		open.Release(x.place.owner, x.place.bytes)
	default:
		return false
	}
	x.place = place{owner, bytes}
	return true
}

// detach has the exchange go on with sequel once its handler has returned, which frees the HTTP server's buffers
// and stack. Its connection must have been hijacked.
func (x *exchange) detach(bytes int, sequel func()) {
	x.sequel = sequel
	x.movePlace(x.owner, x.place.bytes-requestBytes+bytes)
}

// finish follows the handler.
func (x *exchange) finish() {
	if x.transfer.Pause(); x.sequel == nil {
		defer x.front.exchanges.Done()
		x.release()
		return
	}
	x.w, x.r.Body = nil, nil
	go func() {
		defer x.front.exchanges.Done()
		defer x.front.recoverFrom("relaying a stream")
		defer x.release()
		x.sequel()
	}()
}

var errPanicked = errors.New("the work was cut short by a panic")

// apart does work on a stack of its own. A goroutine that mostly waits then keeps a small one.
func (f *Front) apart(work func() error) error {
	done := make(chan error, 1)
	go func() {
		err := errPanicked
		defer func() { done <- err }()
		defer f.recoverFrom("relaying a message")
		err = work()
	}()
	return <-done
}
