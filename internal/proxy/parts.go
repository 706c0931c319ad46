package proxy

import (
	"bytes"
	"compress/gzip"
	"context"
	"io"
	"net/http"
	"slices"

	"graphquota/internal/admission"
	"graphquota/internal/graphql"
	"graphquota/internal/graphql/jsonscan"
	"graphquota/internal/graphql/operation"
	"graphquota/internal/overload"
	"graphquota/internal/pricing"
)

// This file reads the outcome of an operation whose response is never held whole: one that comes in parts,
// or is too large.

// partsRead is what the parts of one operation's response have shown so far.
type partsRead struct {
	increments graphql.Increments
	cost       int64
	reports    pricing.Reports
	// successes is from the first part that has data.
	successes []operation.Success
	hadData   bool
}

// readsParts reports whether anything comes of reading a response that is not held whole.
func (f *flight) readsParts() bool {
	needs := f.engine.Needs()
	return f.admitted && slices.ContainsFunc(f.entries, func(e entry) bool {
		return needs.ExtensionReports || needs.Surcharge && e.document != nil || len(e.ticket.Operation.Proofs) > 0
	})
}

// measuringWork returns the work on which a response's text is measured. Under a surcharge, the call waits for a turn
// but goes on without one, or a client could lower its bill by being busy.
func (f *flight) measuringWork(call *call, e *entry, text jsonscan.Value) *overload.Work {
	if e.document == nil || !f.engine.Needs().Surcharge {
		return call.Work
	}
	_ = call.Work.Spend(9*jsonscan.ScanSteps(text) + jsonscan.CopySteps(e.document))
	return new(overload.Work)
}

// readPart takes one part of an operation's response.
func (f *flight) readPart(e *entry, p part) {
	call := f.front.beginFor(context.Background(), f.owner)
	defer call.end()
	work := f.measuringWork(call, e, p.text)
	response, _ := graphql.ReadResponse(work, p.text) // A part that gets no turn shows only its reports.
	read, pricer := &e.parts, pricerOf(f.engine)
	read.cost = operation.Sum(read.cost, max(pricer.MeasurePart(work, e.document, p.text, &read.increments), p.tally.Cost()))
	read.reports.ReadExtensions(f.engine.Needs().Units, p.text.Get("extensions"))
	// What was left out of a part may have been a failure.
	if response.Data.Present() && !read.hadData && !p.shortened {
		read.successes = operation.Successes(call.Work, e.ticket.Operation.Proofs, response.Data)
	}
	read.hadData = read.hadData || response.Data.Present()
}

// part is one JSON object of a response.
type part struct {
	text jsonscan.Value
	// shortened is true if text lacks some of it. tally, unless it is nil, has then counted all of it.
	shortened bool
	tally     *operation.Tally
}

// partReader passes a response on, and calls found with each of its parts on the way. Of a member that is too large,
// or finds no room, found gets only the beginning. It still gets the other members, so data cannot hide a report.
type partReader struct {
	io.ReadCloser
	found func(part)
	// newTally, unless it is nil, is called with the beginning of a part that has to be shortened.
	newTally  func(beginning []byte) *operation.Tally
	held      holding
	shortener graphql.Shortener
	splitter  graphql.Splitter
	kept      []byte
	current   part
	// needsRoom is true if a response that finds no room is to be broken off, so that no data goes unpaid. The rest is
	// still read, for its reports.
	needsRoom, brokenOff bool
}

func (r *partReader) Read(buffer []byte) (int, error) {
	n, err := r.ReadCloser.Read(buffer)
	for text := buffer[:n]; len(text) > 0; {
		text = text[r.take(text):]
	}
	// Only a server that does not send JSON can get past the shortener with so much.
	if err != nil || len(r.splitter.Held()) > 2*MaxBody {
		r.splitter.Cut(r.endPart)
		r.held.release()
	}
	switch {
	case !r.brokenOff:
		return n, err
	case err != nil:
		return 0, overload.ErrBusy
	default:
		return 0, nil
	}
}

// take reads text up to the end of a part, and returns how many bytes that was.
func (r *partReader) take(text []byte) (used int) {
	limit, held := MaxBody, r.splitter.Held()
	if len(held) > MaxBody || !r.makeRoom(len(held)) {
		limit = freeBytes
	}
	r.kept, used = r.shortener.AppendPart(r.kept[:0], text, limit)
	if !r.current.shortened && !bytes.Equal(r.kept, text[:used]) {
		// The room of a whole part also covers the memory of a tally.
		if r.current.shortened = true; r.newTally != nil && r.makeRoom(MaxBody) {
			r.current.tally = r.newTally(held)
			r.current.tally.Add(held)
		}
	}
	r.current.tally.Add(text[:used])
	r.splitter.Write(r.kept, r.endPart)
	return used
}

func (r *partReader) makeRoom(size int) bool {
	hasRoom := !r.brokenOff && r.held.growTo(size)
	r.brokenOff = r.needsRoom && !hasRoom
	return hasRoom
}

func (r *partReader) endPart(text jsonscan.Value) {
	r.current.text = text
	r.found(r.current)
	r.current = part{}
}

// Close gives back the room of a response that was not read to its end.
func (r *partReader) Close() error {
	r.held.release()
	return r.ReadCloser.Close()
}

// settleAtEnd is for a response that is not held whole. It has its parts read as they pass, if anything comes of that.
func (x *exchange) settleAtEnd(response *http.Response, o outcome) {
	if x.readsParts() {
		unzipStream(response)
		var order batchOrder
		for i := range x.entries {
			if x.entries[i].answer == nil {
				order.entries = append(order.entries, &x.entries[i])
			}
		}
		reader := &partReader{ReadCloser: response.Body, held: x.holdingForResponse(), found: func(p part) {
			if e := order.take(p.text); e != nil {
				x.readPart(e, p)
			}
		}}
		if x.engine.Needs().Surcharge {
			reader.needsRoom, reader.newTally = x.engine.BillsByResponse(), func(beginning []byte) *operation.Tally {
				if e, pricer := order.entryOf(beginning), pricerOf(x.engine); e != nil {
					return pricer.Tally(new(overload.Work), e.document, e.parts.hadData)
				}
				return nil
			}
		}
		response.Body = reader
	}
	response.Body = &streamBody{response.Body, func() { x.settle(o) }}
}

// batchOrder says which of the operations that were passed on each part belongs to. Unless a part names its own,
// they are answered one after another.
type batchOrder struct {
	entries []*entry
	next    int64
}

// entryOf takes a part, or its beginning. It returns nil for one that is left over.
func (b *batchOrder) entryOf(part jsonscan.Value) *entry {
	if len(b.entries) == 1 {
		return b.entries[0]
	}
	for key, value := range part.Members() {
		if index, ok := value.Int(); ok && string(key) == "requestIndex" {
			b.next = index
		}
	}
	if b.next < 0 || b.next >= int64(len(b.entries)) {
		return nil
	}
	return b.entries[b.next]
}

// take is entryOf for a whole part. A heartbeat belongs to no operation.
func (b *batchOrder) take(part jsonscan.Value) *entry {
	if len(part) == len("{}") {
		return nil
	}
	e := b.entryOf(part)
	if len(b.entries) > 1 && !part.Get("hasNext").True() {
		b.next++
	}
	return e
}

// unzipStream takes the compression off a response whose parts are to be read.
func unzipStream(response *http.Response) {
	if response.Header.Get("Content-Encoding") == "gzip" {
		response.Body, response.ContentLength = &unzipper{ReadCloser: response.Body}, -1
		response.Header.Del("Content-Encoding")
		response.Header.Del("Content-Length")
	}
}

// unzipper reads nothing until it is asked to, so that the response's head need not wait for its first part.
type unzipper struct {
	io.ReadCloser
	plain *gzip.Reader
}

func (u *unzipper) Read(buffer []byte) (n int, err error) {
	if u.plain == nil {
		if u.plain, err = gzip.NewReader(u.ReadCloser); err != nil {
			return 0, err
		}
	}
	return u.plain.Read(buffer)
}

// unitsOfBatch returns what each operation of a batch has used, as far as its fetches and the header say.
func (f *flight) unitsOfBatch(header pricing.Reports) map[*entry][]admission.UnitUse {
	if !f.engine.Needs().Reports() || len(f.entries) < 2 {
		return nil
	}
	var tickets []*admission.Ticket
	var passed []*entry
	for i := range f.entries {
		if e := &f.entries[i]; e.answer == nil {
			tickets, passed = append(tickets, &e.ticket), append(passed, e)
		}
	}
	units := map[*entry][]admission.UnitUse{}
	for i, used := range f.engine.DivideReports(tickets, f.running.Uses(), header) {
		units[passed[i]] = used
	}
	return units
}

// describeOutcome adds what an operation's response, or its parts, and its fetches say of its units and its fields.
func (f *flight) describeOutcome(call *call, e *entry, response *graphql.Response, settled *admission.Response) {
	if settled.Parts, settled.Successes = e.parts.cost, e.parts.successes; response.Data != nil {
		settled.Successes = operation.Successes(call.Work, e.ticket.Operation.Proofs, response.Data)
	}
	needs := f.engine.Needs()
	if !needs.Reports() {
		return
	}
	settled.Answer.Reports = slices.Concat(settled.Answer.Reports, e.parts.reports)
	settled.Answer.Reports.ReadExtensions(needs.Units, response.Extensions)
	settled.FromOneServer = f.running == nil && len(f.engine.Schemas().Latest().SchemaSubgraphs()) == 0
	if len(f.entries) == 1 {
		settled.FetchUses = f.running.Uses()
	}
}
