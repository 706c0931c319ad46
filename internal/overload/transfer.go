package overload

import (
	"io"
	"time"
)

const (
	// transferChunk is the most that a large call reads at a time.
	transferChunk = 256 << 10
	// stallTime is how long one read may keep others from reading. It takes that long only if
	// its sender has nothing to send.
	stallTime = time.Millisecond
)

// Paced returns a reader for the body of a large call. Only a few such readers run at a time, a chunk
// each. Otherwise fifty large calls would keep every core busy with copying, and the runtime would
// be slow to notice the small calls that arrive.
func (w *Work) Paced(body io.Reader) io.Reader {
	return &pacedReader{body, w.guard.largeReads, w.guard}
}

type pacedReader struct {
	body io.Reader
	// slots holds a value for each read in progress.
	slots chan struct{}
	guard *Guard
}

func (r *pacedReader) Read(buffer []byte) (int, error) {
	if len(r.slots) == cap(r.slots) {
		r.guard.noteCrowd()
	}
	r.slots <- struct{}{}
	release := func() { <-r.slots }
	stalled := time.AfterFunc(stallTime, release)
	defer func() {
		if stalled.Stop() {
			release()
		}
	}()
	return r.body.Read(buffer[:min(len(buffer), transferChunk)])
}
