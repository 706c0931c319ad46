package router

import (
	"bufio"
	"bytes"
	"io"
	"net/http"

	"graphquota/internal/graphql"
)

// maxShortenedSize leaves room, beside a shortened body, for a context that holds the largest usual operation.
const maxShortenedSize = MaxCallSize + 8<<20

// Shorten returns the request from which a call is to be read, and the most to read of it. That is over MaxCallSize
// only for a larger call that brings a response. The request then gives the beginning of the response's body, and all
// the rest of the call. A client could otherwise avoid what its response costs by making it larger.
func Shorten(r *http.Request) (_ *http.Request, maxSize int) {
	if r.ContentLength <= MaxCallSize {
		return r, MaxCallSize
	}
	body, changed := bufio.NewReaderSize(r.Body, envelopeSize), *r
	head, _ := body.Peek(envelopeSize) // The next read meets the error again.
	if !BringsResponse(head) {
		changed.Body = io.NopCloser(body)
		return &changed, MaxCallSize
	}
	changed.Body, changed.ContentLength = io.NopCloser(&shortReader{from: body}), -1
	return &changed, int(min(r.ContentLength, maxShortenedSize))
}

type shortReader struct {
	from      io.Reader
	shortener graphql.Shortener
	// kept is waiting to be read, and err follows it.
	kept bytes.Buffer
	err  error
}

// Read gives nothing while it passes over the end of a body, so that its caller can take turns with others.
func (r *shortReader) Read(buffer []byte) (n int, err error) {
	if r.kept.Len() == 0 {
		n, r.err = r.from.Read(buffer)
		r.kept.Write(r.shortener.Append(r.kept.AvailableBuffer(), buffer[:n], MaxCallSize))
	}
	if n = copy(buffer, r.kept.Next(len(buffer))); r.kept.Len() > 0 {
		return n, nil
	}
	return n, r.err
}
