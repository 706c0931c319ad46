package apollo

import "graphquota/internal/admission"

// While one of these keys is true, the wiring for any policy skips some stages. A missing key causes
// extra calls, but no fetch goes uncounted.
const (
	// KeySkipFetchRequests is for SubgraphRequest and ConnectorRequest.
	KeySkipFetchRequests = "graphquota::skip_fetch_requests"
	// KeySkipFetchResponses is for SubgraphResponse. No condition of ConnectorResponse can read the context.
	KeySkipFetchResponses = "graphquota::skip_fetch_responses"
)

// skips holds, for each stage, the members that its replies add to the context. They depend on the
// policy alone, so nothing that a client sends can change them, and neither can overload or a panic.
type skips [OtherStage + 1]string

// skipsFor has RouterRequest set a key to true if the policy does not need its stages. If it does, later
// stages set the key to false, in case another policy answered RouterRequest: before a reload, or on
// another replica. The router calls ExecutionRequest before an operation's fetches, and again
// for each event of a subscription.
func skipsFor(engine *admission.Engine) (s skips) {
	add := func(stage Stage, member string) {
		if s[stage] != "" {
			s[stage] += ","
		}
		s[stage] += member
	}
	if engine.WatchesFetches() {
		add(ExecutionRequest, `"`+KeySkipFetchRequests+`":false`)
	} else {
		add(RouterRequest, `"`+KeySkipFetchRequests+`":true`)
	}
	if engine.Needs().FetchEnds() {
		add(ExecutionRequest, `"`+KeySkipFetchResponses+`":false`)
		add(SubgraphRequest, `"`+KeySkipFetchResponses+`":false`)
	} else {
		add(RouterRequest, `"`+KeySkipFetchResponses+`":true`)
	}
	return s
}
