package proxy

import (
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
func (f *flight) readPart(e *entry, part jsonscan.Value) {
	call := f.front.beginFor(context.Background(), f.owner)
	defer call.end()
	work := f.measuringWork(call, e, part)
	response, _ := graphql.ReadResponse(work, part) // A part that gets no turn shows only its reports.
	read, pricer := &e.parts, pricerOf(f.engine)
	read.cost = operation.Sum(read.cost, pricer.MeasurePart(work, e.document, part, &read.increments))
	read.reports.ReadExtensions(f.engine.Needs().Units, part.Get("extensions"))
	if response.Data.Present() && !read.hadData {
		read.successes, read.hadData = operation.Successes(call.Work, e.ticket.Operation.Proofs, response.Data), true
	}
}

// partReader passes a response on, and calls found with each of its parts on the way. Of a member that is too large,
// or finds no room, found gets only the beginning. It still gets the other members, so data cannot hide a report.
type partReader struct {
	io.ReadCloser
	found     func(part jsonscan.Value)
	held      holding
	shortener graphql.Shortener
	splitter  graphql.Splitter
	kept      []byte
	// needsRoom is true if a response that finds no room is to be broken off, so that no data goes unpaid.
	needsRoom, brokenOff bool
}

func (r *partReader) Read(buffer []byte) (int, error) {
	limit, size := MaxBody, r.splitter.Held()
	if size > MaxBody || !r.held.growTo(size) {
		limit, r.brokenOff = freeBytes, r.brokenOff || r.needsRoom && size <= MaxBody
	}
	n, err := 0, overload.ErrBusy
	if !r.brokenOff {
		n, err = r.ReadCloser.Read(buffer)
	}
	r.kept = r.shortener.Append(r.kept[:0], buffer[:n], limit)
	// Only a server that does not send JSON can get past the shortener with so much.
	if r.splitter.Write(r.kept, r.found); err != nil || r.splitter.Held() > 2*MaxBody {
		r.splitter.Cut(r.found)
		r.held.release()
	}
	return n, err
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
		// next is the entry whose response is being read. Only in a batch does it move on.
		next, needsRoom := 0, x.engine.Needs().Surcharge && x.engine.BillsByResponse()
		response.Body = &partReader{ReadCloser: response.Body, held: x.holdingForResponse(), needsRoom: needsRoom, found: func(part jsonscan.Value) {
			for next < len(x.entries) && x.entries[next].answer != nil {
				next++
			}
			if next < len(x.entries) {
				x.readPart(&x.entries[next], part)
			}
			if len(x.entries) > 1 {
				next++
			}
		}}
	}
	response.Body = &streamBody{response.Body, func() { x.settle(o) }}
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
