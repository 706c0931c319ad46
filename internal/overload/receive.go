package overload

import (
	"errors"
	"io"
	"math/bits"
	"net/http"
	"os"
	"slices"
	"sync"
	"time"
)

const (
	// TransferTimeout bounds the time to drop a call, or to write a reply.
	TransferTimeout = 5 * time.Second

	// unpacedCall is the size up to which a call is read at once. Hundreds of larger ones that arrive
	// together are let in one by one, so that lighter calls can get between them.
	unpacedCall = 16 << 10
	// keptBytes is how much is kept of the beginning and of the end of a call that is not read.
	keptBytes = 8 << 10
	// maxDropped bounds what is read and dropped of such a call. The router reads no reply until it
	// has sent everything.
	maxDropped = 1 << 30
)

// ErrTooLarge is for a call that is over the size given to [Guard.Receive].
var ErrTooLarge = errors.New("the call is too large")

// Call is an HTTP request that the guard has taken in. Its memory goes to another call at [Call.End].
type Call struct {
	Work    Work
	Arrived time.Time
	// Body is the request's body. If Unread is set, it has only the beginning and the end.
	Body []byte
	// Unread is nil, ErrTooLarge, or ErrBusy for a call that got no room or did not arrive in time.
	Unread error
	// Reply is empty, and has room in which to build the reply.
	Reply []byte

	small []byte
	large *[]byte
}

var calls = sync.Pool{New: func() any { return new(Call) }}

// Receive is where every transport starts a call: it starts the deadline, and reads a body of up to
// maxSize bytes if there is room for it. It fails only if the connection does.
func (g *Guard) Receive(w http.ResponseWriter, r *http.Request, maxSize int) (*Call, error) {
	c, _ := calls.Get().(*Call)
	c.Arrived = time.Now()
	c.Work = g.Begin(r.Context(), c.Arrived)
	if err := c.read(w, r, maxSize); err != nil {
		c.End()
		return nil, err
	}
	return c, nil
}

// End gives back all that the call holds.
func (c *Call) End() {
	c.releaseBuffer()
	c.Work.End()
	if cap(c.Reply) > 2*SmallCall {
		c.Reply = nil
	}
	*c = Call{small: c.small, Reply: c.Reply[:0]}
	calls.Put(c)
}

func (c *Call) read(w http.ResponseWriter, r *http.Request, maxSize int) error {
	size := int(r.ContentLength)
	switch {
	case size < 0:
		// Routers send a length. A call without one is small if it ends in time, and else may be of any size.
		if err := c.fill(c.smallBuffer(SmallCall+1), r.Body); err != nil || len(c.Body) <= SmallCall {
			return errors.Join(err, c.Work.MakeRoom(len(c.Body)))
		}
		size = maxSize
	case size <= SmallCall:
		c.Body = c.smallBuffer(size)
		body := io.Reader(r.Body)
		if size > unpacedCall {
			body = &pacedReader{body, c.Work.guard.smallReads, c.Work.guard}
		}
		_, err := io.ReadFull(body, c.Body)
		return errors.Join(err, c.Work.MakeRoom(size))
	case size > maxSize:
		return c.drop(w, r.Body, ErrTooLarge)
	}
	if c.Work.MakeRoom(size) != nil {
		return c.drop(w, r.Body, ErrBusy)
	}

	// A sender that stalls must not keep the room.
	_ = http.NewResponseController(w).SetReadDeadline(c.Work.WaitEnd()) // HTTP/1.1 and HTTP/2 both have deadlines.
	c.large = takeBuffer(size + 1)
	err := c.fill((*c.large)[:size+1], c.Work.Paced(r.Body))
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		CloseAfterReply(w, r) // After a failed read, net/http takes every later call for one whose sender has gone.
		c.Work.GiveUp()
		_ = c.drop(w, r.Body, ErrBusy) // The beginning of the call is enough to answer it.
		return nil
	case len(c.Body) > maxSize:
		return c.drop(w, r.Body, ErrTooLarge)
	}
	return err
}

// CloseAfterReply ends a request's connection, unless that is HTTP/2. There it carries the calls of
// other clients, and one that crossed with the closing would fail.
func CloseAfterReply(w http.ResponseWriter, r *http.Request) {
	if r.ProtoMajor == 1 {
		w.Header().Set("Connection", "close")
	}
}

func (c *Call) smallBuffer(size int) []byte {
	if size > cap(c.small) {
		c.small = make([]byte, size)
	}
	return c.small[:size]
}

// fill moves the body so far to a buffer, and reads on until the body ends or the buffer is full.
func (c *Call) fill(buffer []byte, body io.Reader) error {
	c.Body = buffer[:copy(buffer, c.Body)]
	for len(c.Body) < len(buffer) {
		n, err := body.Read(buffer[len(c.Body):])
		if c.Body = buffer[:len(c.Body)+n]; errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
	}
	return nil
}

// drop reads the rest of a body, and keeps only the beginning and the end of the call, in one of
// which its stage is named.
func (c *Call) drop(w http.ResponseWriter, body io.Reader, cause error) error {
	var kept ends
	_, _ = kept.Write(c.Body) // It never fails.
	c.releaseBuffer()
	c.Work.ReleaseRoom()
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(TransferTimeout))
	_, err := io.CopyBuffer(&kept, io.LimitReader(c.Work.Paced(body), maxDropped), c.smallBuffer(SmallCall))
	c.Body, c.Unread = slices.Concat(kept.first, kept.last), cause
	return err
}

// ends is a writer that keeps the first and the last keptBytes of what it is given.
type ends struct{ first, last []byte }

func (e *ends) Write(data []byte) (int, error) {
	head := min(len(data), keptBytes-len(e.first))
	e.first = append(e.first, data[:head]...)
	e.last = append(e.last, data[max(head, len(data)-keptBytes):]...)
	e.last = slices.Delete(e.last, 0, max(len(e.last)-keptBytes, 0))
	return len(data), nil
}

// largeBuffers holds the buffers of large calls for reuse, in eight sizes for each power of two.
// A new buffer for each call would be cleared, faulted in and collected, at the cost of all other calls.
var largeBuffers [8 * bits.UintSize]sync.Pool

// sizeClass returns the pool for buffers of a size, and the size of the buffers in it.
func sizeClass(size int) (pool *sync.Pool, rounded int) {
	shift := bits.Len(uint(size-1)) - 4
	steps := (size - 1) >> shift
	return &largeBuffers[8*shift+steps], (steps + 1) << shift
}

func takeBuffer(size int) *[]byte {
	pool, rounded := sizeClass(size)
	if buffer, ok := pool.Get().(*[]byte); ok {
		return buffer
	}
	return new(make([]byte, rounded))
}

func (c *Call) releaseBuffer() {
	if c.large != nil {
		pool, _ := sizeClass(len(*c.large))
		pool.Put(c.large)
	}
	c.Body, c.large = nil, nil
}
