package proxy

import (
	"bytes"
	"context"
	"io"
	"net/http"

	"graphquota/internal/admission"
	"graphquota/internal/graphql"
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

// readReports returns those of a subgraph's response, which is passed on unchanged. Its extensions are read only
// if it is no stream, and can be held.
func (s *Subgraphs) readReports(engine *admission.Engine, held *holding, response *http.Response) (reports pricing.Reports) {
	needs := engine.Needs()
	reports.ReadHeader(needs.Units, response.Header)
	if !needs.ExtensionReports || response.StatusCode == http.StatusSwitchingProtocols || frames.For(response.Header) != nil {
		return reports
	}
	sent, err := held.readAll(response.Body, response.ContentLength)
	response.Body = readCloser{io.MultiReader(bytes.NewReader(sent), response.Body), response.Body}
	call := s.beginFor(context.Background(), held.owner)
	defer call.end()
	if err == nil && call.Work.Spend(jsonscan.ScanSteps(sent)) == nil {
		body, _ := jsonscan.Parse(sent)                  // What is not JSON has no extensions.
		read, _ := graphql.ReadResponse(call.Work, body) // Neither has what gets no turn.
		reports.ReadExtensions(needs.Units, read.Extensions)
	}
	return reports
}
