package proxy

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"strconv"

	"graphquota/internal/admission"
	"graphquota/internal/graphql/jsonscan"
	"graphquota/internal/overload"
	"graphquota/internal/proxy/frames"
)

var errBatchUnread = errors.New("the response to a batch could not be read, so our own answers could not be put into it")

// respond settles a request whose response has begun, or arranges that for the end of its stream.
func (x *exchange) respond(response *http.Response) error {
	o := outcome{status: response.StatusCode, header: response.Header, unsent: sendsElsewhere(response)}
	if x.upload != nil && x.upload.Problem() != nil && response.StatusCode >= http.StatusBadRequest {
		x.settle(o)
		return x.upload.Problem()
	}
	if x.answered != nil {
		x.answered(admission.Answer{Status: o.status, Withdrawn: x.running.Refused()}) // A stream is judged by its start.
	}
	if x.joined != nil && o.status == http.StatusAccepted {
		x.joined.adopt(&x.flight)
		x.joined, x.subscription = nil, nil // They are the stream's now.
	}
	x.joined.withdraw()
	x.transfer.Allow(overload.SmallCall)
	format := frames.For(response.Header)
	switch streams := format != nil; {
	case streams && x.mayNeverEnd():
		return x.respondEndlessly(response, format, o)
	case streams:
		x.settleAtEnd(response, o)
	case x.admitted && x.readsResponse():
		if err := x.measure(response, o); err != nil {
			return err
		}
	default:
		x.settle(o)
	}
	if response.ContentLength < 0 || response.ContentLength > overload.SmallCall {
		response.Body = x.paced(response.Body)
	}
	x.addHeaders(response.Header)
	return nil
}

// sendsElsewhere reports whether the client is told to repeat its request at another URL, where it will pay.
// 302 and 303 may follow a mutation that has run.
func sendsElsewhere(response *http.Response) bool {
	status := response.StatusCode
	return status == http.StatusMovedPermanently || status == http.StatusTemporaryRedirect || status == http.StatusPermanentRedirect
}

// addHeaders puts ours among those of the upstream's response.
func (x *exchange) addHeaders(header http.Header) {
	if setHeaders(header, x.headers); header["Access-Control-Allow-Origin"] != nil {
		expose(header, x.headers)
	}
}

// mayNeverEnd is for a response that streams. It is true for a subscription, and for a request with no operation.
func (x *exchange) mayNeverEnd() bool {
	call := x.front.beginFor(context.Background(), x.owner)
	defer call.end()
	x.learnKind(call)
	return len(x.requests) == 0 || x.isSubscription()
}

// measure reads a whole response, settles by it, and puts in its place what the client is to get. A response that
// is too large, or finds no room, streams on as it is.
func (x *exchange) measure(response *http.Response, o outcome) error {
	x.measured = x.holdingForResponse()
	sent, err := x.measured.readAll(inTurns{response.Body, &x.transfer}, response.ContentLength)
	if err != nil && !errors.Is(err, errTooLarge) && !errors.Is(err, overload.ErrBusy) {
		return err
	}
	response.Body = readCloser{io.MultiReader(bytes.NewReader(sent), response.Body), response.Body}
	if err == nil {
		o.bodies = x.splitBodies(sent, response.Header.Get("Content-Encoding"))
	}
	if o.bodies == nil {
		if len(sent) > 0 && x.readsParts() {
			x.settleAtEnd(response, o) // Closing the body reads it to its end, so this holds after an error too.
		} else {
			x.settle(o)
		}
		if x.passedOn() < len(x.entries) && response.StatusCode == http.StatusOK {
			return errBatchUnread
		}
		return nil
	}
	bodies, status := x.settle(o)
	if slices.EqualFunc(o.bodies, bodies, func(a, b jsonscan.Value) bool { return bytes.Equal(a, b) }) {
		return nil
	}
	text := joinBodies(bodies, x.isBatch)
	response.Body, response.ContentLength = readCloser{bytes.NewReader(text), response.Body}, int64(len(text))
	response.Header.Set("Content-Length", strconv.Itoa(len(text)))
	response.Header.Del("Content-Encoding")
	response.Header.Del("Etag")
	if status != 0 {
		response.StatusCode = status
		response.Header.Set("Content-Type", x.refusalType())
		response.Header.Set("Cache-Control", "no-store")
	}
	return nil
}

// holdingForResponse takes from a share that is apart from that of the client's bodies. Otherwise a client could
// fill its share with slow ones, and have its responses go unmeasured.
func (x *exchange) holdingForResponse() holding {
	return holding{shares: x.front.bytes, owner: overload.Owner{Name: x.owner.Name + "\x00responses", Anonymous: x.owner.Anonymous}}
}

// splitBodies returns the response of each operation that was passed on, or nil if it cannot tell them.
func (x *exchange) splitBodies(sent []byte, encoding string) (bodies []jsonscan.Value) {
	call := x.front.beginFor(context.Background(), x.owner)
	defer call.end()
	var err error
	if queueFor(call.Work, sent); encoding == "gzip" {
		sent, err = unpack(call.Work, &x.measured, sent)
	}
	// A batch that we answer in part has run, and its results would be lost.
	if err != nil || call.Work.Spend(2*jsonscan.ScanSteps(sent)) != nil && x.passedOn() == len(x.entries) {
		return nil
	}
	value, _ := jsonscan.Parse(sent) // What is not JSON is neither an object nor a list.
	if value.Kind() == jsonscan.Object && !x.isBatch {
		return []jsonscan.Value{value}
	}
	if bodies = slices.Collect(value.Elements()); !x.isBatch || len(bodies) != x.passedOn() {
		return nil
	}
	return bodies
}

type readCloser struct {
	io.Reader
	io.Closer
}

// streamBody is the response to a query or a mutation that is not held whole. It calls ended before the client has
// the end, so that the client's next request finds its lease free.
type streamBody struct {
	io.ReadCloser
	ended func()
}

func (b *streamBody) Read(buffer []byte) (int, error) {
	n, err := b.ReadCloser.Read(buffer)
	if err != nil {
		b.ended()
	}
	return n, err
}

// Close first waits for the rest, if the client has gone. The exchange's patience bounds that.
func (b *streamBody) Close() error {
	_, _ = io.Copy(io.Discard, b) // An error is an end too.
	return b.ReadCloser.Close()
}
