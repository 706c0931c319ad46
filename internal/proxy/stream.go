package proxy

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"graphquota/internal/proxy/frames"
	"graphquota/internal/proxy/intake"
)

// idleBytes is the size of a buffer that a connection keeps while it is idle.
const idleBytes = 1 << 10

var (
	// errTakenOver tells ReverseProxy that it has nothing more to do.
	errTakenOver      = errors.New("the response is relayed as a stream")
	errStreamedUpload = &intake.Error{Status: http.StatusBadRequest, Message: "A subscription cannot come with an upload."}
	eventTooLarge     = errorResponse(http.StatusBadGateway, codeUnreachable, "The GraphQL server sent an event for which there is no room.")
)

// stream relays a response that may never end, event by event. It takes over the client's connection, since an
// idle response would hold twice the memory in the HTTP server.
type stream struct {
	x      *exchange
	format frames.Format
	// shared is nil unless the stream carries the results of other requests.
	shared *sharedStream

	client  net.Conn
	writing sync.Mutex
}

// asksForStream reports whether the response is likely to be one that never ends.
func (x *exchange) asksForStream() bool {
	return x.isSubscription() || len(x.requests) == 0 && strings.Contains(x.r.Header.Get("Accept"), "text/event-stream")
}

// respondEndlessly is for a subscription's response, and for one in parts to a request with no operation.
func (x *exchange) respondEndlessly(response *http.Response, format frames.Format, o outcome) error {
	_, isEvents := format.(*frames.Events)
	mayBeShared := isEvents && len(x.requests) == 0 && (x.admitted || x.streamToken != "")
	// `concurrent` holds a subscription only while it is set up.
	x.settle(o)
	x.addHeaders(response.Header)
	if response.Body == http.NoBody || !x.isSubscription() && !mayBeShared {
		context.AfterFunc(x.r.Context(), x.stop)
		response.Body = &closingBody{x.paced(response.Body), x.front.closing, context.AfterFunc(x.front.closing, x.stop)}
		return nil
	} else if x.upload != nil {
		return errStreamedUpload
	}
	client, buffers, err := http.NewResponseController(x.w).Hijack()
	if err != nil {
		return err
	}
	*buffers.Reader, *buffers.Writer = bufio.Reader{}, bufio.Writer{} // The upstream's request still leads to them.
	s, head, body := &stream{x: x, format: format, client: client}, x.headOf(response), response.Body
	if response.Body = http.NoBody; mayBeShared {
		s.shared = x.front.share(s, x.streamToken)
	}
	x.openSubscription().watch(func(*refusal) { x.stop() })
	x.detach(streamBytes, func() { s.relay(head, body) })
	return errTakenOver
}

func (x *exchange) headOf(response *http.Response) []byte {
	var head bytes.Buffer
	fmt.Fprintf(&head, "HTTP/1.1 %03d %s\r\nConnection: close\r\n", response.StatusCode, http.StatusText(response.StatusCode))
	if response.Header.Del("Content-Length"); x.r.ProtoAtLeast(1, 1) {
		head.WriteString("Transfer-Encoding: chunked\r\n")
	}
	_ = response.Header.Write(&head) // A buffer takes everything.
	return append(head.Bytes(), "\r\n"...)
}

func (s *stream) write(texts ...[]byte) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	_ = s.client.SetWriteDeadline(time.Now().Add(3 * stallTime)) // If the connection has closed, writing says so.
	_, err := new(net.Buffers(texts)).WriteTo(s.client)
	if err != nil {
		s.hangUp()
	}
	return err
}

// send writes a piece of the body. An empty one ends it.
func (s *stream) send(piece []byte) error {
	if !s.x.r.ProtoAtLeast(1, 1) {
		return s.write(piece)
	}
	return s.write(fmt.Appendf(nil, "%x\r\n", len(piece)), piece, []byte("\r\n"))
}

// relay returns when the stream has ended.
func (s *stream) relay(head []byte, body io.ReadCloser) {
	x := s.x
	defer s.client.Close()
	defer body.Close()
	defer context.AfterFunc(x.front.closing, x.stop)()
	go func() {
		_, _ = s.client.Read(make([]byte, 1)) // A client has nothing more to say, so this is its hanging up.
		s.hangUp()
	}()
	_ = s.write(head) // A failure stops the upstream's request.
	rest, withheld, err := s.copy(body)

	// The places are free before the client has the end, so that it can subscribe again at once.
	x.subscription.end()
	refused := x.subscription.refusal()
	if errors.Is(err, errTooLarge) {
		refused = eventTooLarge
	}
	switch s.shared.close(refused); {
	case refused != nil && s.shared == nil:
		rest = s.format.Ending(refused.body, withheld)
	case refused != nil || x.front.closing.Err() != nil:
		rest = nil
	case !errors.Is(err, io.EOF):
		return // The client is to see that the stream broke off.
	}
	if len(rest) == 0 || s.send(rest) == nil {
		_ = s.send(nil) // If the client has gone, there is no one to tell.
	}
}

// copy passes pieces on until either side fails, or an event is withheld. It returns what made no whole piece.
func (s *stream) copy(body io.Reader) (text []byte, withheld bool, err error) {
	x, idle := s.x, make([]byte, 0, idleBytes)
	held := holding{shares: x.front.bytes, owner: x.owner}
	defer held.release()
	for text = idle; err == nil && !withheld; {
		var n int
		n, err = x.transfer.Read(body, text[len(text):cap(text)])
		text = text[:len(text)+n]
		filled := len(text) == cap(text)
		if failure := x.front.apart(func() (err error) {
			var rest []byte
			rest, withheld, err = s.pass(text)
			text = text[:copy(text, rest)]
			return err
		}); failure != nil {
			return nil, false, failure
		}
		switch size := min(4*cap(text), MaxBody); {
		case !filled && len(text) == 0:
			text = idle
			held.release()
			x.transfer.Pause()
		case !filled || len(text) < cap(text) && size > freeBytes:
		case size == len(text) || !held.growTo(size):
			return nil, withheld, errTooLarge
		default:
			text = append(make([]byte, 0, size), text...)
		}
	}
	return text, withheld, err
}

// pass sends the whole pieces with which text begins.
func (s *stream) pass(text []byte) (rest []byte, withheld bool, err error) {
	for err == nil {
		size, isEvent := s.format.Next(text)
		switch {
		case size == 0:
			return text, false, nil
		case s.shared != nil:
			s.shared.pass(text[:size], isEvent)
		case isEvent && s.x.subscription.deliver() != nil:
			return nil, true, nil
		default:
			err = s.send(text[:size])
		}
		text = text[size:]
	}
	return nil, false, err
}

// closingBody is a stream that ends in good order when the proxy closes.
type closingBody struct {
	io.ReadCloser
	closing    context.Context
	unregister func() bool
}

func (b *closingBody) Read(buffer []byte) (int, error) {
	n, err := b.ReadCloser.Read(buffer)
	if err != nil && b.closing.Err() != nil {
		err = io.EOF
	}
	return n, err
}

func (b *closingBody) Close() error {
	b.unregister()
	return b.ReadCloser.Close()
}
