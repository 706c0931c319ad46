package proxy

import (
	"bytes"
	"compress/gzip"
	"io"
	"net/http"

	"graphquota/internal/graphql/jsonscan"
	"graphquota/internal/overload"
	"graphquota/internal/proxy/intake"
)

// readBody reads the body, or of an upload the operations and the map, whose paths it returns.
func (x *exchange) readBody(passes bool) (paths map[string][]string, err error) {
	x.held = holding{shares: x.front.bytes, owner: x.owner}
	size := x.r.ContentLength
	if size == 0 {
		x.head.Format = intake.Other
		return nil, nil
	} else if size > MaxBody && x.head.Format != intake.Multipart {
		return nil, errTooLarge
	}
	body := inTurns{&pacedBody{x.r.Body, http.NewResponseController(x.w), stallTime}, &x.transfer}
	if x.head.Gzip {
		// It is passed on as we read it, so that a second member of the stream hides nothing.
		x.body, err = x.unzip(body)
		return nil, err
	}
	if x.head.Format != intake.Multipart {
		x.body, err = x.held.readAll(body, size)
		return nil, err
	}
	// Files are still being read when the upstream answers, and perhaps after that.
	_ = http.NewResponseController(x.w).EnableFullDuplex() // HTTP/1.1 supports it.
	overload.CloseAfterReply(x.w, x.r)
	var hasOperations bool
	switch x.upload, hasOperations, err = intake.OpenUpload(body, x.head.Boundary); {
	case err != nil || passes && !hasOperations:
		return nil, err
	case !hasOperations:
		return nil, &intake.Error{Status: http.StatusBadRequest, Message: `The first part of an upload must be "operations".`}
	}
	if x.body, err = x.held.readAll(x.upload.Operations(), -1); err != nil {
		return nil, err
	}
	return x.upload.ReadMap(x.body, func(part io.Reader) ([]byte, error) { return x.held.readAll(part, -1) })
}

// unzip takes turns with other heavy work, since a few bytes can unpack to megabytes.
func (x *exchange) unzip(body io.Reader) ([]byte, error) {
	if x.head.Format == intake.Multipart {
		return nil, &intake.Error{Status: http.StatusUnsupportedMediaType, Message: "An upload must not be compressed as a whole."}
	}
	packed, err := x.held.readAll(body, x.r.ContentLength)
	if err != nil {
		return nil, err
	}
	call := x.front.beginFor(x.r.Context(), x.owner)
	defer call.end()
	return unpack(call.Work, &x.held, packed)
}

// unpack decompresses gzip, as metered work.
func unpack(work *overload.Work, held *holding, packed []byte) ([]byte, error) {
	defer work.EndTurn()
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	return held.readAll(meteredReader{reader, work}, -1)
}

type meteredReader struct {
	io.Reader
	work *overload.Work
}

func (r meteredReader) Read(buffer []byte) (int, error) {
	n, err := r.Reader.Read(buffer)
	r.work.EndLongTurn()
	if stopped := r.work.Spend(jsonscan.CopySteps(buffer[:n])); stopped != nil {
		return n, stopped
	}
	return n, err
}
