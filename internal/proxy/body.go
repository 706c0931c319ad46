package proxy

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"graphquota/internal/overload"
)

const (
	// MaxBody is the most that is read of a request, of a message on a WebSocket, or of a response that is measured.
	MaxBody = 8 << 20
	// freeBytes is how much of each body is held without asking for room.
	freeBytes = 8 << 10
	// A client has stallTime to send or take anything at all, and must send leastRate bytes a second on average.
	stallTime = 10 * time.Second
	leastRate = 4 << 10
)

var errTooLarge = fmt.Errorf("it is over %d MiB", MaxBody>>20)

// holding is the memory that one request has taken of the bound on bodies.
type holding struct {
	shares *overload.Shares
	owner  overload.Owner
	bytes  int
}

// readAll reads a body of the expected size, which is negative if it is not known. It takes memory only as the
// bytes arrive. With errTooLarge or overload.ErrBusy, it returns what it has read so far.
func (h *holding) readAll(body io.Reader, expected int64) ([]byte, error) {
	most := MaxBody + 1
	if expected >= 0 && expected < MaxBody {
		most = int(expected) + 1 // With one more byte, the read that finds the end needs no larger buffer.
	}
	size := min(most, freeBytes)
	if expected < 0 {
		size = 1 << 10
	}
	for text, taken := make([]byte, 0, size), 0; ; {
		n, err := body.Read(text[len(text):cap(text)])
		switch text = text[:len(text)+n]; {
		case len(text) > MaxBody:
			return text, errTooLarge
		case errors.Is(err, io.EOF):
			return text, nil
		case err != nil:
			return text, err
		case len(text) == cap(text):
			size = min(4*cap(text), max(most, cap(text)+1))
			if more := size - freeBytes - taken; more > 0 {
				if !h.shares.Take(h.owner, more) {
					return text, overload.ErrBusy
				}
				h.bytes, taken = h.bytes+more, taken+more
			}
			text = append(make([]byte, 0, size), text...)
		}
	}
}

// growTo is for a holding of one buffer. It reports whether there is room for that to have this size.
func (h *holding) growTo(size int) bool {
	more := max(size-freeBytes-h.bytes, 0)
	if more > 0 && !h.shares.Take(h.owner, more) {
		return false
	}
	h.bytes += more
	return true
}

func (h *holding) release() {
	h.shares.Release(h.owner, h.bytes)
	h.bytes = 0
}

// queueFor has a call wait for its turn before a large text is looked at, since even estimating the work on
// that takes a millisecond. The work keeps its error.
func queueFor(work *overload.Work, text []byte) {
	if len(text) > 4*overload.SmallCall {
		_ = work.Spend(overload.FreeSteps + 1)
	}
}

// inTurns is a reader that takes turns with others, once it has moved more than a little.
type inTurns struct {
	from     io.Reader
	transfer *overload.Transfer
}

func (r inTurns) Read(buffer []byte) (int, error) { return r.transfer.Read(r.from, buffer) }

// paced returns a response's body, to be read in the exchange's turns.
func (x *exchange) paced(body io.ReadCloser) io.ReadCloser {
	return readCloser{inTurns{body, &x.transfer}, body}
}

// pacedBody is a request's body that fails if its client stalls or trickles.
type pacedBody struct {
	body       io.Reader
	connection *http.ResponseController
	// credit is how long the client may still keep us waiting.
	credit time.Duration
}

func (b *pacedBody) Read(buffer []byte) (int, error) {
	began := time.Now()
	_ = b.connection.SetReadDeadline(began.Add(b.credit)) // HTTP/1.1 and HTTP/2 both have deadlines.
	n, err := b.body.Read(buffer)
	b.credit = min(b.credit-time.Since(began)+time.Duration(n)*time.Second/leastRate, stallTime)
	if errors.Is(err, io.EOF) {
		_ = b.connection.SetReadDeadline(time.Time{}) // The server goes on reading, to see whether the client hangs up.
	}
	return n, err
}

// pacedWriter is a response that fails if its client stops taking it.
type pacedWriter struct{ http.ResponseWriter }

func (w pacedWriter) Write(text []byte) (int, error) {
	w.allowTime()
	return w.ResponseWriter.Write(text)
}

// allowTime is also called at the end of a response, which may come long after its last part.
func (w pacedWriter) allowTime() {
	_ = http.NewResponseController(w.ResponseWriter).SetWriteDeadline(time.Now().Add(3 * stallTime))
}

func (w pacedWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
