package apollo

import (
	"bytes"
	"encoding/json"
	"slices"

	"graphquota/internal/admission"
	"graphquota/internal/graphql"
	"graphquota/internal/graphql/jsonscan"
	"graphquota/internal/overload"
	"graphquota/internal/reply"
)

// This file writes the refusal of a fetch as a GraphQL error, and finds it again in the operation's response.

const (
	// fetchMarker is the extension that tells our refusal of a fetch from a subgraph's own error with the
	// same code. It holds the fetch, and is removed before the client sees it.
	fetchMarker = "graphquota.refusedFetch"
	// maxRefusedFetches bounds those that one response is searched for.
	maxRefusedFetches = 500
)

func writeFetchRefusal(w *jsonscan.Writer, refusal *reply.Refusal, fetch admission.Fetch) {
	fetch.ID = ""                    // It holds no lease.
	marker, _ := json.Marshal(fetch) // Strings and numbers always encode.
	refusal.OpenError(w.Literal(`{"errors":[`)).Key(fetchMarker).Raw(marker).Literal("}}]}")
}

// rewriteSteps is the work of looking at each error of a response, or of writing them afresh.
func rewriteSteps(body jsonscan.Value) int { return 8 * jsonscan.ScanSteps(body) }

// findRefusals returns the first-ranking of our refusals among a response's errors, and their fetches.
func findRefusals(work *overload.Work, body jsonscan.Value, response *graphql.Response) (first reply.Refusal, fetches []admission.Fetch) {
	if !response.HasErrors || !bytes.Contains(body, []byte(fetchMarker)) || work.Spend(rewriteSteps(body)) != nil {
		return first, nil
	}
	// The router repeats a fetch's error for each of its entities.
	var previous jsonscan.Value
	for item := range response.Errors() {
		refusal, marker := readRefusal(item)
		if marker == nil {
			continue
		}
		if refusal.Outranks(first) {
			first = refusal
		}
		var fetch admission.Fetch
		if len(fetches) < maxRefusedFetches && !bytes.Equal(marker, previous) && json.Unmarshal(marker, &fetch) == nil {
			fetch.ID = ""
			fetches = append(fetches, fetch)
		}
		previous = marker
	}
	return first, fetches
}

// readRefusal reads a GraphQL error if we wrote it. Otherwise the marker is nil.
func readRefusal(item jsonscan.Value) (refusal reply.Refusal, marker jsonscan.Value) {
	extensions := item.Get("extensions").Index()
	if marker = extensions.Get(fetchMarker); marker == nil {
		return refusal, nil
	}
	if refusal.Code = reply.Code(extensions.Get("code").Text()); !slices.Contains(reply.Codes, refusal.Code) {
		return refusal, nil
	}
	refusal.Message, refusal.Quota = item.Get("message").Text(), extensions.Get("quota").Text()
	refusal.ResetAt = extensions.Get("resetAt").Text()
	refusal.RetryAfter, _ = extensions.Get("retryAfter").Int()
	return refusal, marker
}

// revealRefusals copies a response with our errors written afresh: with the wait for the whole
// operation, and without the router's own extensions, which would have it redact them.
func revealRefusals(body jsonscan.Value, retryAfter int64) jsonscan.Value {
	var w jsonscan.Writer
	graphql.RewriteErrors(&w, body, func(item jsonscan.Value) {
		refusal, marker := readRefusal(item)
		if marker == nil {
			w.Raw(item)
			return
		}
		refusal = refusal.WithWait(retryAfter)
		refusal.OpenError(&w).Literal("}")
		if path := item.Get("path"); path.Present() {
			w.Key("path").Raw(path)
		}
		w.Literal("}")
	})
	return w.Text
}
