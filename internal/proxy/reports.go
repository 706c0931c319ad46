package proxy

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"slices"

	"graphquota/internal/admission"
	"graphquota/internal/graphql/jsonscan"
	"graphquota/internal/graphql/operation"
	"graphquota/internal/pricing"
	"graphquota/internal/proxy/frames"
)

// This file finds what the fetches that come through us hold and report of the policy's own units.

// mayHold reports whether a request's fetches must be priced, to tell which of its holds each is for.
func mayHold(engine *admission.Engine, t *admission.Ticket) bool {
	return engine.Needs().Reports() && t.Operation.Kind != operation.Subscription && (len(t.Operation.Holds) > 0 || t.Size.IsBatch())
}

// readReports returns those of a subgraph's response, which is passed on unchanged. Its extensions are not read if it
// is a stream. If it cannot be held, they are read as they pass, and late then gets all the reports.
func (s *Subgraphs) readReports(engine *admission.Engine, held *holding, response *http.Response, late func(pricing.Reports)) (reports pricing.Reports) {
	needs := engine.Needs()
	reports.ReadHeader(needs.Units, response.Header)
	if !needs.ExtensionReports || response.StatusCode == http.StatusSwitchingProtocols || frames.For(response.Header) != nil {
		return reports
	}
	sent, err := held.readAll(response.Body, response.ContentLength)
	response.Body = readCloser{io.MultiReader(bytes.NewReader(sent), response.Body), response.Body}
	if err != nil {
		response.Body = &partReader{ReadCloser: response.Body, held: holding{shares: held.shares, owner: held.owner}, found: func(body part) {
			all := slices.Clone(reports)
			all.ReadExtensions(needs.Units, body.text.Get("extensions"))
			late(all)
		}}
		return reports
	}
	call := s.beginFor(context.Background(), held.owner)
	defer call.end()
	// The bytes are read whether they get a turn or not, or a client could lose its reports by being busy.
	_ = call.Work.Spend(2 * jsonscan.ScanSteps(sent))
	body, _ := jsonscan.Parse(sent) // What is not JSON has no extensions.
	reports.ReadExtensions(needs.Units, body.Get("extensions"))
	return reports
}
